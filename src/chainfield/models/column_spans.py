"""The spans of a model of several columns, some of which hold span tags."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from chainfield.chain import ChainBatch
from chainfield.document import Column, Document, Span, joined_labels
from chainfield.labels import LabelSet, TokenSpans, split_cells
from chainfield.models.confidence import span_probabilities
from chainfield.native.jit import Array


@dataclass(frozen=True)
class _ColumnLabels(LabelSet):
    """One column's labels, whose masks are over the K labels of the whole chain."""

    codes: Array = field(kw_only=True, compare=False)  # (K,): each whole label's cell

    def masks_by_role(self, span_types: Column) -> tuple[Array, ...]:
        return tuple(mask[:, self.codes] for mask in super().masks_by_role(span_types))


def with_column_spans(
    tagged: Sequence[Document], chain: ChainBatch, labels: LabelSet, confidence: bool
) -> list[Document]:
    """The documents with the spans that their columns spell, in the order of the text and the longer first.

    A span's confidence is its probability whatever the other columns hold.
    """
    if not chain.token_count:
        return list(tagged)
    spans: list[list[Span]] = [[] for _ in tagged]
    cells = split_cells(joined_labels(tagged), len(labels.column_schemes))
    for (column, codes), tags in zip(labels.by_column, cells, strict=True):
        if column.scheme is None:
            continue
        found, probabilities = TokenSpans.from_tags(tags, chain.offsets), None
        if confidence:
            of_column = _ColumnLabels(column.names, column.scheme, column.scheme, codes=codes)
            probabilities = span_probabilities(chain, of_column, found).tolist()
        for of_document, more in zip(spans, found.in_texts(tagged, probabilities), strict=True):
            of_document += more
    in_order = (sorted(found, key=lambda span: (span.start, -span.end)) for found in spans)
    return [document.replace(spans=found) for document, found in zip(tagged, in_order, strict=True)]
