"""What tagging adds to a format of one token a row."""

import numpy as np

from chainfield.data.formats.request import WriteRequest
from chainfield.data.label_columns import in_single_cells
from chainfield.document import Column, Document
from chainfield.labels import split_cells

_NOTHING = "_"


def tag_columns(document: Document, request: WriteRequest) -> dict[str, Column]:
    """The tags under the heading Tag; or, where they stand for several columns, each of those under its name."""
    tags, names = document.labels or Column.of([]), request.label_columns
    return dict(zip(names, split_cells(tags, len(names)), strict=True)) if names else {"Tag": tags}


def predicted_columns(document: Document, request: WriteRequest) -> dict[str, Column]:
    """The tags and, if they were asked for, the probability of each tag and of the span that it is in."""
    columns = tag_columns(document, request)
    if document.confidences is not None:
        columns["Confidence"] = Column.of(map(spell_probability, document.confidences.tolist()))
    if document.confidences is not None and request.has_spans:
        cells = [_NOTHING] * len(document)
        bounds = np.searchsorted(document.offsets[:, 0], [[span.start, span.end] for span in document.spans])
        for span, (first, stop) in zip(document.spans, bounds.tolist(), strict=True):
            cells[first:stop] = [spell_probability(span.confidence or 0.0)] * (stop - first)
        columns["Span confidence"] = Column.of(cells)
    return columns


def alternative_columns(document: Document, request: WriteRequest) -> dict[str, Column]:
    """For each rank, a column of its tags and one of its sentence's probability."""
    columns: dict[str, Column] = {}
    for rank in range(request.nbest):
        tags: list[str] = []
        chances: list[str] = []
        for ranked in document.alternatives or []:
            length, exists = len(ranked[0].tags), rank < len(ranked)
            tags += in_single_cells(ranked[rank].tags, request.label_columns) if exists else [_NOTHING] * length
            chances += [spell_probability(ranked[rank].probability) if exists else _NOTHING] * length
        columns |= {f"Rank {rank + 1}": Column.of(tags), f"Rank {rank + 1} probability": Column.of(chances)}
    return columns


def spell_probability(probability: float) -> str:
    """A probability as text, with six significant digits."""
    return f"{probability:.6g}"
