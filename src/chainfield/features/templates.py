"""Feature templates, expanded on integers.

A template is text with cells in it. Its feature at a token is that text with the cells filled in, but
only the text's fingerprint is ever computed, from the fingerprints of the distinct words.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from chainfield.document import Column
from chainfield.features.matrix import FeatureMatrix, Numbering
from chainfield.features.views import VIEWS, Words
from chainfield.native.fingerprints import fingerprint_strings
from chainfield.native.jit import Array, kernel
from chainfield.runtime.limits import MAX_TEMPLATE_REACH
from chainfield.runtime.store import require

# The fingerprints of this many tokens are made and numbered at a time, while they are in cache.
_RUN_TOKENS = 1024


class Cell(NamedTuple):
    """A view of a column's value, `offset` tokens away. Outside the sentence it reads _B-1, _B+1 and so on."""

    column: str
    view: str
    offset: int


Template = tuple[str | Cell, ...]


class Templates:
    """Templates made ready for the kernel. Never changed, so threads may share them."""

    def __init__(self, templates: Sequence[Template]) -> None:
        self.templates = list(templates)
        heads, cells, tails = [], [], []
        for number, template in enumerate(self.templates):
            texts = [""]
            for piece in template:
                if isinstance(piece, Cell):
                    cells.append((number, piece))
                    texts.append("")
                else:
                    texts[-1] += piece
            heads.append(texts[0])
            tails += texts[1:]
        self.columns = list(dict.fromkeys(cell.column for _, cell in cells))
        self._views = {
            column: list(dict.fromkeys(cell.view for _, cell in cells if cell.column == column))
            for column in self.columns
        }
        views = [(column, view) for column, column_views in self._views.items() for view in column_views]
        self._reach = max((abs(cell.offset) for _, cell in cells), default=0)
        self._heads, self._tails = fingerprint_strings(heads), fingerprint_strings(tails)
        rows = [
            (number, self.columns.index(cell.column), views.index((cell.column, cell.view)), cell.offset)
            for number, cell in cells
        ]
        self._cells = np.array(rows, np.int64).reshape(-1, 4)

    @classmethod
    def from_settings(cls, stored: Any) -> "Templates":
        """The reverse of writing `templates` as JSON."""
        templates = [tuple(piece if isinstance(piece, str) else Cell(*piece) for piece in row) for row in stored]
        for cell in (piece for template in templates for piece in template if isinstance(piece, Cell)):
            near = isinstance(cell.offset, int) and abs(cell.offset) <= MAX_TEMPLATE_REACH
            require(near and isinstance(cell.column, str) and cell.view in VIEWS, "a feature template is invalid")
        return cls(templates)

    def features(self, columns: Mapping[str, Column], sentence_bounds: Array, number: Numbering) -> FeatureMatrix:
        """Every token's attributes, with their fingerprints numbered by `number`."""
        starts = np.zeros(sentence_bounds[-1] + 1, np.int64)
        attributes = np.empty(sentence_bounds[-1] * len(self.templates), np.int32)
        for entries, fingerprints in self._expand(columns, sentence_bounds, starts):
            attributes[entries] = number(fingerprints)
        return FeatureMatrix(sentence_bounds, starts, attributes[: starts[-1]])

    def _expand(self, columns: Mapping[str, Column], bounds: Array, starts: Array) -> Iterator[tuple[slice, Array]]:
        token_count, lengths = len(starts) - 1, np.diff(bounds)
        sentences = np.repeat(np.stack([bounds[:-1], bounds[1:]]), lengths, axis=1)
        codes = np.array([columns[name].codes for name in self.columns], np.int32).reshape(
            len(self.columns), token_count
        )
        # One table: the padding _B-reach to _B+reach, then each view of each distinct value.
        padding = fingerprint_strings([f"_B{step:+}" for step in range(-self._reach, self._reach + 1)])
        sizes = [len(columns[column].values) for column, views in self._views.items() for _ in views]
        view_rows = np.cumsum([len(padding), *sizes], dtype=np.int64)
        table, done = np.empty((view_rows[-1], 2), np.uint64), 0
        table[: len(padding)] = padding
        for column, views in self._views.items():
            column_rows, values = table[view_rows[done] : view_rows[done + len(views)]], columns[column].values
            Words(values).fingerprints(views, out=column_rows.reshape(len(views), len(values), 2))
            done += len(views)

        shape = (len(self.templates), min(_RUN_TOKENS, token_count) + 8)
        work, present, packed = (
            np.empty(shape, np.uint64),
            np.empty(shape, bool),
            np.empty(shape[0] * shape[1], np.uint64),
        )
        for first in range(0, token_count, _RUN_TOKENS):
            stop = min(first + _RUN_TOKENS, token_count)
            layout = self._heads, self._cells, self._tails
            _fill(layout, table, view_rows, self._reach, codes, sentences, first, stop, work, present)
            count = _pack(work, present, starts[first : stop + 1], packed)
            yield slice(starts[first], starts[stop]), packed[:count]


@kernel
def _fill(
    layout: tuple[Array, Array, Array],
    table: Array,
    view_rows: Array,
    reach: int,
    codes: Array,
    sentences: Array,
    first: int,
    stop: int,
    work: Array,
    present: Array,
) -> None:
    """work[template, token - first] = the feature's fingerprint, where it is `present`."""
    heads, cells, tails = layout
    opens, closes = sentences[0][first:stop], sentences[1][first:stop]
    for template in range(len(heads)):
        for token in range(stop - first):
            work[template, token], present[template, token] = heads[template, 0], True
    for cell in range(len(cells)):
        fingerprints, alive, column = work[cells[cell, 0]], present[cells[cell, 0]], codes[cells[cell, 1]]
        view_row, shift = view_rows[cells[cell, 2]], first + cells[cell, 3]
        tail, tail_power = tails[cell, 0], tails[cell, 1]
        if cells[cell, 3] == 0:
            word_codes, view = column[first:stop], table[view_row:]
            for token in range(stop - first):
                row = np.uintp(word_codes[token])
                fingerprints[token] = (fingerprints[token] * view[row, 1] + view[row, 0]) * tail_power + tail
                alive[token] &= view[row, 1] != 0
            continue
        for token in range(stop - first):
            wanted = token + shift
            nearest = min(max(wanted, opens[token]), closes[token] - 1)
            inside = view_row + column[np.uintp(nearest)]
            row = np.uintp(inside if nearest == wanted else reach + wanted - nearest)
            fingerprints[token] = (fingerprints[token] * table[row, 1] + table[row, 0]) * tail_power + tail
            alive[token] &= table[row, 1] != 0


@kernel
def _pack(work: Array, present: Array, starts: Array, packed: Array) -> int:
    count = np.uintp(0)
    for token in range(len(starts) - 1):
        for template in range(len(work)):
            packed[count] = work[template, token]
            count += np.uintp(present[template, token])
        starts[token + 1] = starts[0] + np.intp(count)
    return count  # type: ignore[return-value]
