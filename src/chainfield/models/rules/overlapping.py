"""Every match as a span, for results whose spans may overlap: those of a nested model, and what redaction removes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from chainfield.data.alignment import token_ranges, with_tags
from chainfield.document import Document, Span, joined_labels
from chainfield.labels import LabelSet
from chainfield.models.nested.layers import Regions
from chainfield.models.rules.labelling import NO_SPAN, values_by_column


def with_matches_added(tagged: Document, matches: Iterable[Span], labels: LabelSet) -> Document:
    """The document with a span for each match beside all its others, so that redaction leaves nothing of either.

    Of a rule that fills several columns, only the columns of spans count.
    """
    added = [
        replace(match, label=value)
        for match in matches
        for place, value in values_by_column(match.label, labels).items()
        if labels.by_column[place][0].scheme is not None and value != NO_SPAN
    ]
    return tagged.replace(spans=[*tagged.spans, *added])


def with_matches_nested(tagged: Document, matches: Sequence[Span], labels: LabelSet) -> Document:
    """The document with each match as a span, and with those of the model's that hold a match or lie inside one."""
    if not matches:
        return tagged
    assert labels.scheme is not None
    outermost = tagged.replace(spans=_obeying(labels.spans(tagged), matches))
    tags = joined_labels([with_tags(outermost, Counter(), labels.scheme)])
    confidences, alternatives = tagged.confidences, tagged.alternatives
    if confidences is not None:
        # A threshold dropped the span round a match, whose tags now show.
        in_match = Regions(*token_ranges(tagged, matches)).tokens
        is_changed = joined_labels([tagged]).numbered_by(tags.values) != tags.codes
        confidences = confidences.copy()
        confidences[in_match[is_changed[in_match]]] = 1.0
    if alternatives is not None:
        first_characters = tagged.offsets[np.minimum(tagged.sentence_bounds[:-1], len(tagged) - 1), 0]
        by_sentence: list[list[Span]] = [[] for _ in alternatives]
        for match in matches:
            by_sentence[first_characters.searchsorted(match.start, "right") - 1].append(match)
        alternatives = [
            [replace(one, spans=_obeying(one.spans, in_sentence)) for one in ranking]
            for ranking, in_sentence in zip(alternatives, by_sentence, strict=True)
        ]
    certain = matches if confidences is None else [replace(match, confidence=1.0) for match in matches]
    spans = _obeying(tagged.spans, certain)
    return tagged.replace(labels=tags, spans=spans, confidences=confidences, alternatives=alternatives)


def _obeying(spans: list[Span], matches: Sequence[Span]) -> list[Span]:
    """The matches, and the spans that agree with them; in the order of the text, each before those inside it."""
    starts, ends = np.array([(match.start, match.end) for match in matches], np.int64).reshape(-1, 2).T
    is_kept_clear = np.array([match.label == NO_SPAN for match in matches], bool)
    longest = int((ends - starts).max(initial=0))

    def agrees(span: Span) -> bool:
        near = slice(*starts.searchsorted([span.start - longest, span.end]).tolist())
        holds = (span.start <= starts[near]) & (ends[near] <= span.end)
        is_held = (starts[near] <= span.start) & (span.end <= ends[near])
        # Where both are true it has a match's own bounds, and the rule's label replaces the model's.
        is_nested = (holds != is_held) & ~is_kept_clear[near]
        return bool(np.all(is_nested | (ends[near] <= span.start)))

    kept = [*filter(agrees, spans), *(match for match in matches if match.label != NO_SPAN)]
    return sorted(kept, key=lambda span: (span.start, -span.end))
