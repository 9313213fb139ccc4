"""Feature templates, expanded on integers.

A template is text with cells in it. Its feature at a token is that text with the cells filled in, but
only the text's fingerprint is ever computed, from the fingerprints of the distinct words.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from chainfield.document import Column
from chainfield.features.matrix import FeatureMatrix, Numbering
from chainfield.features.view_sets import view_fingerprints
from chainfield.features.views import VIEWS
from chainfield.native.fingerprints import fingerprint_strings
from chainfield.native.jit import Array, as_kernel_array, inline, kernel
from chainfield.native.threads import split_evenly
from chainfield.runtime.limits import MAX_TEMPLATE_REACH
from chainfield.runtime.store import require

# About this many fingerprints are made and numbered at a time, while they are in cache.
_RUN_FEATURES = 65_536


class Cell(NamedTuple):
    """A view of a column's value, `offset` tokens away. Outside the sentence it reads _B-1, _B+1 and so on."""

    column: str
    view: str
    offset: int


Template = tuple[str | Cell, ...]


class Templates:
    """Templates made ready for the kernel. Never changed, so threads may share them."""

    def __init__(self, templates: Sequence[Template], group_sizes: Sequence[int] | None = None) -> None:
        """With `group_sizes`, the templates are cut into groups, and a token has a row of features for each."""
        self.templates = list(templates)
        group_sizes = [len(templates)] if group_sizes is None else group_sizes
        self.group_count = len(group_sizes)
        cells = [cell for template in self.templates for cell in cells_of(template)]
        # The views that are read of each column. Tables of views have them in this order, column after column.
        self.views: dict[str, list[str]] = {}
        for column, view in dict.fromkeys((cell.column, cell.view) for cell in cells):
            self.views.setdefault(column, []).append(view)
        self.view_names = [(column, view) for column, views in self.views.items() for view in views]
        self.columns = list(self.views)

        texts = list(map(_texts_around_cells, self.templates))
        heads = fingerprint_strings([around[0] for around in texts])
        tails = fingerprint_strings([text for around in texts for text in around[1:]])
        group_starts = np.array([0, *accumulate(group_sizes)], np.int64)
        cell_starts = np.array([0, *accumulate(len(around) - 1 for around in texts)], np.int64)
        reads = [(self.view_names.index((cell.column, cell.view)), cell.offset) for cell in cells]
        padding = padding_within(max((abs(cell.offset) for cell in cells), default=0))
        # The first argument of `expand`.
        self.layout = group_starts, cell_starts, np.array(reads, np.int64).reshape(-1, 2), heads, tails, padding

    @classmethod
    def from_settings(cls, stored: Any) -> "Templates":
        """The reverse of writing `templates` as JSON."""
        templates = [tuple(piece if isinstance(piece, str) else Cell(*piece) for piece in row) for row in stored]
        for cell in (cell for template in templates for cell in cells_of(template)):
            near = isinstance(cell.offset, int) and abs(cell.offset) <= MAX_TEMPLATE_REACH
            require(near and isinstance(cell.column, str) and cell.view in VIEWS, "a feature template is invalid")
        return cls(templates)

    def features(self, columns: Mapping[str, Column], sentence_bounds: Array, number: Numbering) -> FeatureMatrix:
        """Every token's attributes, with their fingerprints numbered by `number`."""
        tables = {name: view_fingerprints(columns[name].values, views) for name, views in self.views.items()}
        token_count, parts = int(sentence_bounds[-1]), []
        for first, stop in split_evenly(sentence_bounds, 1 + token_count * len(self.templates) // _RUN_FEATURES):
            bounds = sentence_bounds[first : stop + 1]
            tokens = slice(bounds[0], bounds[-1])
            by_column = [table.take(columns[name].codes[tokens], axis=1) for name, table in tables.items()]
            views = np.concatenate([np.empty((0, bounds[-1] - bounds[0], 2), np.uint64), *by_column])
            parts.append(self.features_from_views(views, bounds - bounds[0], number))
        return FeatureMatrix.concatenate(parts)

    def features_from_views(self, views: Array, sentence_bounds: Array, number: Numbering) -> FeatureMatrix:
        """As `features`, from the fingerprints (view_names, N, 2) of what each token shows."""
        token_count, bounds = views.shape[1], as_kernel_array(sentence_bounds, np.int64)
        starts = np.empty(token_count * self.group_count + 1, np.int64)
        fingerprints = np.empty(token_count * len(self.templates), np.uint64)
        count = expand(self.layout, views, bounds, 0, token_count, starts, fingerprints)
        return FeatureMatrix(bounds * self.group_count, starts, number(fingerprints[:count]))


def cells_of(template: Template) -> list[Cell]:
    """A template without its text."""
    return [piece for piece in template if isinstance(piece, Cell)]


def padding_within(reach: int) -> Array:
    """(2 * reach + 1, 2): the fingerprints of _B-reach to _B+reach, which cells read outside the sentence."""
    return fingerprint_strings([f"_B{step:+}" for step in range(-reach, reach + 1)])


def _texts_around_cells(template: Template) -> list[str]:
    texts = [""]
    for piece in template:
        if isinstance(piece, Cell):
            texts.append("")
        else:
            texts[-1] += piece
    return texts


@kernel
def expand(
    layout: tuple[Array, ...],  # of a `Templates`
    views: Array,  # (view_names, N, 2)
    bounds: Array,  # (S + 1,)
    first: int,
    stop: int,
    starts: Array,  # out: where each row's fingerprints start, from 0
    fingerprints: Array,  # out
) -> int:
    """The fingerprints of the features of the tokens first:stop. Returns how many there are."""
    group_starts, cell_starts, cells, heads, tails, padding = layout
    sentence = _sentence_of(first, bounds)
    row = count = starts[0] = 0
    for token in range(first, stop):
        while bounds[sentence + 1] <= token:
            sentence += 1
        opening, closing = bounds[sentence], bounds[sentence + 1] - 1
        for group in range(len(group_starts) - 1):
            for template in range(np.uintp(group_starts[group]), np.uintp(group_starts[group + 1])):
                fingerprint, is_present = heads[template, 0], True
                for cell in range(np.uintp(cell_starts[template]), np.uintp(cell_starts[template + np.uintp(1)])):
                    wanted = token + cells[cell, 1]
                    if opening <= wanted <= closing:
                        shown = views[np.uintp(cells[cell, 0]), np.uintp(wanted)]
                    else:
                        shown = padding[len(padding) // 2 + wanted - min(max(wanted, opening), closing)]
                    fingerprint = (fingerprint * shown[1] + shown[0]) * tails[cell, 1] + tails[cell, 0]
                    is_present &= shown[1] != 0
                fingerprints[np.uintp(count)] = fingerprint
                count += is_present
            row += 1
            starts[row] = count
    return count


@inline
def _sentence_of(token: int, bounds: Array) -> int:
    low, high = 0, len(bounds) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if bounds[middle] <= token else (low, middle)
    return low
