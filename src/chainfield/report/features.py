"""A linear model's features by name. The model holds only their fingerprints, so they are spelled again."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice
from typing import Protocol, runtime_checkable

import numpy as np

from chainfield.document import Document
from chainfield.features.dicts import SpelledFeatures, spell
from chainfield.features.templates import Cell
from chainfield.features.views import VIEWS, Words
from chainfield.linear.crf_model import LinearModel
from chainfield.linear.weights import Weights
from chainfield.native.fingerprints import UNKNOWN, FingerprintIndex, fingerprint_strings
from chainfield.native.jit import Array

_Valued = list[tuple[str, float]]


@runtime_checkable
class Weighted(Protocol):
    """A linear model, whether its features come from templates or with the input."""

    index: FingerprintIndex
    weights: Weights


def contributions(model: Weighted, document: Document, tokens: range) -> Iterator[tuple[list[str], Array]]:
    """For each of `tokens`, the names of its F features and what they add to its emissions (F, K)."""
    sources: list[Iterator[_Valued]] = []
    if not isinstance(model, LinearModel):
        sources.append(_entries(document.attributes, tokens))
    else:
        sources.append([(name, 1.0) for name in names] for names in feature_names(model, document, tokens))
        if model.function is not None:
            chunks = spell(
                model.function(document.tokens[rows]) for rows in document.sentences if rows.start < rows.stop
            )
            entries = (own for chunk in chunks for own in _entries(chunk, range(len(chunk.starts) - 1)))
            sources.append(islice(entries, tokens.start, tokens.stop))
    for parts in zip(*sources, strict=True):
        # A run of letters, for one, is the same feature wherever in the word it stands.
        values: defaultdict[str, float] = defaultdict(float)
        for name, value in chain(*parts):
            values[name] += value
        yield list(values), _weights(model, list(values)) * np.array(list(values.values()))[:, None]


def _entries(spelled: SpelledFeatures, tokens: range) -> Iterator[_Valued]:
    names, values = spelled.names.tolist(), spelled.values.tolist()
    for token in tokens:
        own = slice(spelled.starts[token], spelled.starts[token + 1])
        yield list(zip(names[own], values[own], strict=True))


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


def template_names(model: LinearModel) -> list[str]:
    """Each template with dots for its cells."""
    return ["".join("…" if isinstance(piece, Cell) else piece for piece in row) for row in model.templates.templates]


def _weights(model: Weighted, names: list[str]) -> Array:
    """(F, K): each feature's weight for each label; 0 where the model has none."""
    pairs, table = model.weights.pairs, np.zeros((len(names), len(model.weights.transitions)))
    for row, attribute in zip(table, model.index.find(fingerprint_strings(names)[:, 0]).tolist(), strict=True):
        if attribute != UNKNOWN:
            own = slice(pairs.starts[attribute], pairs.starts[attribute + 1])
            row[pairs.labels[own]] = model.weights.states[own]
    return table
