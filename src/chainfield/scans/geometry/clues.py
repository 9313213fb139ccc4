"""What a token's place on the page says about it.

Its neighbours are found by geometry, not at fixed offsets, so these features are built here and not by templates.
They ignore letter case, and read text by its characters where they can, because OCR changes case and spacing.
Saved models hold their fingerprints. So a change to what a clue means needs a new version of the sources that use it.
"""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
import regex

from chainfield.document import WORD, Column, Document, in_batches, joined_bounds
from chainfield.features.matrix import FeatureMatrix, Numbering
from chainfield.native.fingerprints import BASE, fingerprint_strings
from chainfield.native.jit import Array
from chainfield.scans.geometry.order import heights_of, rows_of

_SHAPES = [(regex.compile(r"[\p{L}\p{M}]+"), "a"), (regex.compile(r"\d"), "9")]
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M}]+")
_ROWS_IN_REACH = 6
_PHRASE_GAP = 1.2
NOWHERE = -1
_BATCH_TOKENS = 8192


class Clues:
    """Features of N tokens, gathered a kind at a time."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._rows: list[Array] = []
        self._present: list[Array | bool] = []

    def add(self, name: str, *parts: Array, where: Array | bool = True) -> None:
        """One feature for each token, made of whole numbers or fingerprints (N,). Equal names share weights."""
        row = parts[0].astype(np.uint64)
        for part in parts[1:]:
            row = (row ^ (row >> np.uint64(29))) * BASE + part.astype(np.uint64)
        self._names.append(name)
        self._rows.append(row)
        self._present.append(where)

    def extend(self, other: "Clues", where: Array) -> None:
        """Add the features of `other`, but only for some tokens."""
        self._names += other._names
        self._rows += other._rows
        self._present += [present & where for present in other._present]

    def matrix(self, bounds: Array, number: Numbering) -> FeatureMatrix:
        """All the features that were added, for tokens in sentences with these `bounds`."""
        table = np.array(self._rows)
        table = (table ^ (table >> np.uint64(31))) * BASE + fingerprints_of(self._names)[:, None]
        present = np.empty(table.shape, bool)
        for row, where in zip(present, self._present, strict=True):
            row[:] = where
        fingerprints = table.T[present.T]
        starts = np.append(0, np.cumsum(present.sum(axis=0)))
        return FeatureMatrix(bounds, starts, number(fingerprints))


def features_of(
    documents: Sequence[Document], clues: Callable[["Geometry"], Clues], number: Numbering
) -> FeatureMatrix:
    """The attributes of tokenised scans, none of them empty."""
    parts = map(Geometry, in_batches(documents, _BATCH_TOKENS))
    return FeatureMatrix.concatenate([clues(part).matrix(part.bounds, number) for part in parts])


def fingerprints_of(strings: Iterable[str]) -> Array:
    """(n,) uint64: the fingerprint of each string."""
    return fingerprint_strings(list(strings))[:, 0]


def at(values: Array, places: Array) -> Array:
    """`values` at other tokens, and a value of its own for NOWHERE."""
    return np.append(values.astype(np.int64), -99)[places]


def binned(values: Array, *edges: float) -> Array:
    """For each value, how many of the rising `edges` it reaches."""
    return np.searchsorted(edges, values, "right")


def folded(text: str) -> str:
    """Text without its letter case, its spacing and its variant forms."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


class Runs:
    """Tokens in groups that follow one another along rows: the rows themselves, or their phrases."""

    def __init__(self, order: Array, opens: Array, words: list[str]) -> None:
        """`opens` (N,) marks the places in `order` where a group starts."""
        self.bounds = np.append(np.flatnonzero(opens), len(order))
        self.of, self.place = np.empty((2, len(order)), np.int64)
        self.of[order] = np.cumsum(opens) - 1
        self.place[order] = np.arange(len(order)) - self.bounds[self.of[order]]
        self.first, self.last = order[self.bounds[:-1]][self.of], order[self.bounds[1:] - 1][self.of]
        self.size = np.diff(self.bounds)[self.of]
        ordered = [words[token] for token in order.tolist()]
        self.words = [ordered[first:stop] for first, stop in pairwise(self.bounds.tolist())]
        self.texts = list(map("".join, self.words))

    @cached_property
    def letters(self) -> list[str]:
        """Each group's text, with all but its letters left out."""
        return [_NOT_LETTERS.sub("", text) for text in self.texts]

    def each(self, strings: Iterable[str]) -> Array:
        """(N,): for each token, the fingerprint of its group's string."""
        return fingerprints_of(strings)[self.of]

    def bag(self, slots: int) -> Array:
        """(slots, N): the beginnings of the first and last words of each token's group; 0 where they run out."""
        cells = []
        for words in self.words:
            beginnings = list(dict.fromkeys(word[:5] for word in words if word[:1].isalpha()))
            cells += (beginnings[: slots // 2] + beginnings[slots // 2 :][-(slots - slots // 2) :] + [""] * slots)[
                :slots
            ]
        return fingerprints_of(cells).reshape(-1, slots).T[:, self.of]


class Geometry:
    """The N tokens of some scans, end to end. Attributes are (N,); one that names a token may be NOWHERE."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self.documents = documents
        self.bounds, words = joined_bounds(documents), Column.concatenate([doc.columns[WORD] for doc in documents])
        self.codes, self.values = words.codes, list(map(folded, words.values))
        self.tokens = np.arange(len(words))
        self.document = np.repeat(np.arange(len(documents)), list(map(len, documents)))
        self.boxes = np.concatenate([document.require_layout().boxes for document in documents])
        self.left, self.top, self.right, self.bottom = self.boxes.T
        self.height = heights_of(self.boxes)
        ranks, rows, self.page, self.unit, self.x, self.x_end, self.y = map(
            np.concatenate, zip(*_pages(documents), strict=True)
        )
        self.order = order = np.lexsort((ranks, self.page))
        self.new_page = np.diff(self.page, prepend=-1) != 0
        opens = self.new_page | (np.diff(rows[order], prepend=-1) != 0)
        self.words = [self.values[code] for code in self.codes.tolist()]
        self.rows = Runs(order, opens, self.words)
        self.before, self.after = np.empty((2, len(order)), np.int64)
        self.before[order] = np.where(opens, NOWHERE, np.roll(order, 1))
        self.after[order] = np.where(np.roll(opens, -1), NOWHERE, np.roll(order, -1))
        self.gap = self.distance(self.before, self.tokens)
        self.phrases = Runs(order, opens | (self.gap[order] > _PHRASE_GAP), self.words)

    def view(self, strings: Iterable[str]) -> Array:
        """(N,): the fingerprints of a string for each of `values`."""
        return fingerprints_of(strings)[self.codes]

    def distance(self, one: Array, other: Array) -> Array:
        """The space between tokens across the page, in the page's usual text heights."""
        return np.maximum(self.left[other] - self.right[one], self.left[one] - self.right[other]) / self.unit

    def in_row(self, step: int) -> Array:
        """The first token of the row `step` rows down the page."""
        row = np.clip(self.rows.of + step, 0, len(self.rows.texts) - 1)
        first = self.order[self.rows.bounds[row]]
        return np.where((row == self.rows.of + step) & (self.page[first] == self.page), first, NOWHERE)

    def nearest(self, direction: int) -> Array:
        """The nearest token that is straight above (-1) or below (1)."""
        keys = self.rows.of + np.clip(self.x + self.x_end, 0, 1.99) / 2
        order = np.argsort(keys, kind="stable")
        found = np.full(len(keys), NOWHERE)
        for step in range(direction * _ROWS_IN_REACH, 0, -direction):
            place = np.searchsorted(keys[order], keys + step)
            best = np.full(len(keys), -0.5)
            for other in (order[np.maximum(place - 1, 0)], order[np.minimum(place, len(keys) - 1)]):
                overlap = -self.distance(other, self.tokens)
                fits = (self.rows.of[other] == self.rows.of + step) & (self.page[other] == self.page) & (overlap > best)
                found, best = np.where(fits, other, found), np.where(fits, overlap, best)
        return found

    @cached_property
    def shapes(self) -> list[str]:
        """For each of `values`: `a` for a run of letters, `9` for each digit, and its marks."""
        return [shape_of(value) for value in self.values]


def shape_of(text: str) -> str:
    """Text with `a` for each run of letters, and `9` for each digit."""
    for pattern, mark in _SHAPES:
        text = pattern.sub(mark, text)
    return text


def outline_of(text: str) -> str:
    """A shape in which a run of digits is one 9."""
    return "9".join(regex.split("9+", shape_of(text)))


def _pages(documents: Sequence[Document]) -> Iterable[tuple[Array, ...]]:
    """For the tokens of each page: their rank and row, the page's number and text height, and their place.

    Places run from 0 to 1 over the part of the page that has text, so margins do not matter.
    """
    count = 0
    for layout in (document.require_layout() for document in documents):
        for first, stop in pairwise(np.flatnonzero(np.diff(layout.page_of, prepend=-1, append=-1)).tolist()):
            page, pieces, boxes = (
                layout.pages[layout.page_of[first]],
                layout.piece_of[first:stop],
                layout.boxes[first:stop],
            )
            rows = rows_of(page)
            ranks = np.argsort(np.concatenate(rows))
            row_of = np.repeat(np.arange(len(rows)), list(map(len, rows)))[ranks]
            corner = boxes[:, :2].min(axis=0)
            places = (boxes - np.tile(corner, 2)) / np.tile(np.maximum(boxes[:, 2:].max(axis=0) - corner, 1e-6), 2)
            number, unit = np.full(len(pieces), count), np.full(len(pieces), np.median(heights_of(boxes)))
            yield ranks[pieces], row_of[pieces], number, unit, places[:, 0], places[:, 2], places[:, 1]
            count += 1
