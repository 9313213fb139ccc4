"""A linear model's features by name. The model holds only their fingerprints, so they are spelled again."""

from collections.abc import Iterator

import numpy as np

from chainfield.document import Document
from chainfield.features.templates import Cell
from chainfield.features.views import VIEWS, Words
from chainfield.linear.crf_model import LinearModel
from chainfield.native.fingerprints import UNKNOWN, fingerprint_strings
from chainfield.native.jit import Array


def feature_names(model: LinearModel, document: Document, tokens: range) -> Iterator[list[str]]:
    """For each of `tokens`, its features in the order of the templates. One that two templates give counts twice."""
    columns, bounds = model.template_columns([document]), document.sentence_bounds
    words = {name: Words(column.values) for name, column in columns.items()}
    cells = {piece for template in model.templates.templates for piece in template if isinstance(piece, Cell)}
    views = {(column, view): VIEWS[view](words[column]) for column, view in {cell[:2] for cell in cells}}

    def read(cell: Cell, token: int, first: int, last: int) -> str | None:
        wanted = token + cell.offset
        nearest = min(max(wanted, first), last)
        if nearest != wanted:
            return f"_B{wanted - nearest:+}"
        return views[cell.column, cell.view][columns[cell.column].codes[wanted]]

    for token, after in zip(tokens, np.searchsorted(bounds, tokens, "right"), strict=True):
        first, last = int(bounds[after - 1]), int(bounds[after]) - 1
        values: dict[str | Cell, str | None] = {cell: read(cell, token, first, last) for cell in cells}
        filled = ([values.get(piece, piece) for piece in template] for template in model.templates.templates)
        yield ["".join(pieces) for pieces in filled if None not in pieces]  # type: ignore[arg-type]


def feature_weights(model: LinearModel, names: list[str]) -> Array:
    """(F, K): each feature's weight for each label; 0 where the model has none."""
    pairs, table = model.weights.pairs, np.zeros((len(names), len(model.weights.transitions)))
    for row, attribute in zip(table, model.index.find(fingerprint_strings(names)[:, 0]).tolist(), strict=True):
        if attribute != UNKNOWN:
            own = slice(pairs.starts[attribute], pairs.starts[attribute + 1])
            row[pairs.labels[own]] = model.weights.states[own]
    return table
