"""Whether training data has spans that overlap, and what a tagger then needs."""

import warnings
from collections.abc import Sequence

from chainfield.data.tag_summary import TagSummary
from chainfield.document import Document
from chainfield.errors import ChainfieldError, DataWarning
from chainfield.jobs.knowledge.earlier_tagger import labels_after
from chainfield.models.kinds import ModelKind
from chainfield.models.nested.head import INNER_SCHEME, InnerHead
from chainfield.models.nested.layers import layers_of
from chainfield.models.nested.training import inner_sequences
from chainfield.models.tag_head import TagHead
from chainfield.runtime.distributed import Ranks

# A smaller share of overlaps is taken for slips by a model that cannot learn them.
_SLIP_SHARE = 0.01
# Looking for crossing spans in whole sentences more than doubles the work. With more tokens than this for each one,
# there is too little to learn them from.
_MOST_TOKENS_PER_CROSSING = 1000


def needs_inner_chain(given: Sequence[Document], kind: ModelKind, ranks: Ranks) -> bool:
    """Whether some spans overlap, and the model will learn them. Refuses a model that would lose many."""
    overlaps = sum(ranks.gather(sum(map(_overlap_count, given))))
    total = sum(ranks.gather(sum(len(document.spans) for document in given)))
    if not kind.learns_nested_spans and overlaps > _SLIP_SHARE * total:
        raise ChainfieldError(
            f"{overlaps:,} of {total:,} spans overlap or lie inside another, which a model of the kind {kind.name!r} "
            "cannot learn. Train the default CRF on text, or keep only the longest spans with "
            "`chainfield convert --to columns`."
        )
    return kind.learns_nested_spans and overlaps > 0


def inner_head(
    documents: Sequence[Document], outer: TagHead, ranks: Ranks, earlier: InnerHead | None = None
) -> InnerHead | None:
    """The head for those spans of tagged documents that their tags leave out. None if it could learn none.

    It goes on from an `earlier` head, whose labels come first.
    """
    layers, crossing = layers_of(documents, whole_sentences=False)
    crossing, token_count = sum(ranks.gather(crossing)), sum(ranks.gather(sum(map(len, documents))))
    whole_sentences = crossing * _MOST_TOKENS_PER_CROSSING >= token_count
    whole_sentences |= earlier is not None and earlier.whole_sentences
    if whole_sentences:
        layers, _ = layers_of(documents, whole_sentences)
    elif crossing and ranks.leads:
        problem = f"spans that cross the edge of a longer one are too rare to learn ({crossing:,}), and are left out."
        warnings.warn(problem, DataWarning, stacklevel=3)
    depth = max(ranks.gather(len(layers) - 1))
    if not depth:
        return None
    _, _, tags, offsets = inner_sequences(layers, documents, whole_sentences)
    labels = ranks.merged(TagSummary.of_tags(tags, offsets)).label_set(scheme=INNER_SCHEME)
    if earlier is not None:
        labels, depth = labels_after(earlier.labels, labels.names), max(depth, earlier.depth)
    return InnerHead(labels, "inner", outer.least_label_probability, depth, whole_sentences)


def _overlap_count(document: Document) -> int:
    """How many of its spans share characters with an earlier one."""
    count = reached = 0
    for start, end, _ in sorted({(span.start, span.end, span.label) for span in document.spans}):
        if start < min(end, reached):
            count += 1
        reached = max(reached, end)
    return count
