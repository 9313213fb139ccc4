"""The labels of a tagger that fills several columns: the combinations that its training data has."""

from collections.abc import Sequence

from chainfield.data.label_columns import join_cells
from chainfield.data.tag_summary import TagSummary
from chainfield.document import Document, joined_labels
from chainfield.errors import LimitError
from chainfield.labels import BETWEEN_COLUMNS, OUTSIDE, LabelSet, Scheme, split_cells
from chainfield.runtime.distributed import Ranks
from chainfield.runtime.limits import MAX_LABELS


def joint_labels(
    documents: Sequence[Document], names: Sequence[str], ranks: Ranks, earlier: LabelSet | None = None
) -> tuple[list[Document], LabelSet]:
    """The documents with every column of span tags well-formed, and their labels. `names` are those of the columns.

    The labels of an `earlier` model come first, and its columns keep their schemes.
    """
    cells = [split_cells(joined_labels([document]), len(names)) for document in documents]
    schemes = []
    for number, name in enumerate(names):
        of_column = [document.with_labels(columns[number]) for document, columns in zip(documents, cells, strict=True)]
        summary = ranks.merged(TagSummary.of(of_column))
        if earlier is not None:
            if earlier.column_schemes[number] is not None:
                summary.refuse_slips()
            schemes.append(earlier.column_schemes[number])
            continue
        if summary.tags == ["_"]:
            raise documents[0].error(f"the column {name} has only _, so there is nothing to learn. Leave it out.")
        schemes.append(summary.label_set().scheme)

    if any(schemes):
        documents = [
            document.with_labels(
                join_cells(
                    [
                        column if scheme is None else scheme.respell(column, document.sentence_bounds)
                        for column, scheme in zip(columns, schemes, strict=True)
                    ]
                )
            )
            for document, columns in zip(documents, cells, strict=True)
        ]
    known = earlier.names if earlier else ()
    tags = [*known, *sorted(set(ranks.union(joined_labels(documents).used_values())).difference(known))]
    if len(tags) >= MAX_LABELS:
        raise LimitError(
            f"the columns {', '.join(names)} occur in {len(tags):,} combinations, and the limit is {MAX_LABELS:,}. "
            "Train a model for some of them, and another for the rest."
        )
    if any(schemes) and not any(_outside_spans(tag, schemes) == tag for tag in tags):
        tags = sorted([*tags, _outside_spans(tags[0], schemes)])  # every length needs a well-formed path
    return list(documents), LabelSet(tuple(tags), column_schemes=tuple(schemes))


def _outside_spans(tag: str, schemes: Sequence[Scheme | None]) -> str:
    """The tag with O in each column of span tags."""
    pairs = zip(tag.split(BETWEEN_COLUMNS), schemes, strict=True)
    return BETWEEN_COLUMNS.join(cell if scheme is None else scheme.tag(OUTSIDE) for cell, scheme in pairs)
