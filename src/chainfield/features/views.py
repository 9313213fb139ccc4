"""Ways to look at a word. A view runs once for each distinct word; None means that it has nothing to say.

Saved models name these views, so what an existing one returns must never change.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chainfield.native.fingerprints import BASE, fingerprint_slices, fingerprint_strings
from chainfield.native.jit import Array

# A word's inner letters count up to this many characters into it.
GRAM_PLACES = 12
_LONGEST_SLICE = 6
_POWERS = BASE ** np.arange(4 * _LONGEST_SLICE + 1, dtype=np.uint64)
_REPEATED = re.compile(r"(.)(?=\1)", re.DOTALL)


class Words:
    """Distinct strings, with the forms that several views share."""

    def __init__(self, values: list[str]) -> None:
        self.values = values

    @cached_property
    def lower(self) -> list[str]:
        return list(map(str.lower, self.values))

    @cached_property
    def patterns(self) -> list[str]:
        return [word.translate(_SHAPES) for word in self.values]

    @cached_property
    def shapes(self) -> list[str]:
        short = {pattern: _REPEATED.sub("", pattern) for pattern in set(self.patterns)}
        return list(map(short.__getitem__, self.patterns))

    def fingerprints(self, views: Sequence[str]) -> Array:
        """(views, words, 2): what `fingerprint_strings` gives for each view. Slices are never built as strings."""
        table = np.zeros((len(views), len(self.values), 2), np.uint64)
        slices = {row: view for row, name in enumerate(views) if isinstance(view := VIEWS[name], Slice)}
        for row, name in enumerate(views):
            if row not in slices:
                table[row] = fingerprint_strings(VIEWS[name](self))
        if slices:
            self._fill_slices(slices, table)
        return table

    def _fill_slices(self, slices: dict[int, "Slice"], table: Array) -> None:
        try:
            data = np.frombuffer(bytearray("".join(self.lower), "utf-8"), np.uint8)
        except UnicodeError:
            fingerprint_strings(self.values)  # names the word
            raise
        characters = np.append(np.flatnonzero(data & 0xC0 != 0x80), len(data))
        lengths = np.fromiter(map(len, self.lower), np.int64, len(self.lower))
        word_ends, (first, size) = np.cumsum(lengths), np.array([(own.first, own.size) for own in slices.values()]).T
        views, words = np.nonzero(np.where(first < 0, -first, first + size)[:, None] <= lengths)
        opens = (word_ends - lengths * (first >= 0)[:, None])[views, words] + first[views]
        starts, ends = characters[opens], characters[opens + size[views]]
        cells = 2 * (np.array(list(slices))[views] * len(lengths) + words)
        table.reshape(-1)[cells] = fingerprint_slices(data, starts, ends)
        table.reshape(-1)[cells + 1] = _POWERS[ends - starts]


@dataclass(frozen=True)
class Slice:
    """`size` characters of the word in lower case, from `first`, which counts from the end if it is negative."""

    first: int
    size: int

    def __call__(self, words: Words) -> list[str | None]:
        parts = (word[self.first :][: self.size] for word in words.lower)
        return [part if len(part) == self.size else None for part in parts]


class _Shapes(dict[int, str]):
    """A table for `str.translate`, filled as characters are met."""

    def __missing__(self, code: int) -> str:
        category = unicodedata.category(chr(code))
        self[code] = {"Lu": "X", "Lt": "X", "Ll": "x", "Nd": "9"}.get(category) or (
            "a" if category[0] in "LM" else chr(code)
        )
        return self[code]


def _script(word: str) -> str:
    """The first word of a letter's Unicode name, such as LATIN or CJK; the category of any other character."""
    category = unicodedata.category(word[0]) if word else ""
    if category[:1] != "L":
        return "number" if category[:1] == "N" else category
    return "number" if word[0].isnumeric() else unicodedata.name(word[0], "").partition(" ")[0]


_SHAPES = _Shapes()
View = Callable[[Words], list[str] | list[str | None]]

VIEWS: dict[str, View] = {
    "text": lambda words: words.values,
    "lower": lambda words: words.lower,
    "shape": lambda words: words.shapes,
    "pattern": lambda words: [pattern[:8] for pattern in words.patterns],
    "stem": lambda words: [word[: max(3, min(len(word) - 2, 6))] for word in words.lower],
    "script": lambda words: list(map(_script, words.values)),
    "category": lambda words: [unicodedata.category(word[0]) if word else "" for word in words.values],
    **{f"prefix{size}": Slice(0, size) for size in range(1, _LONGEST_SLICE + 1)},
    **{f"suffix{size}": Slice(-size, size) for size in range(1, _LONGEST_SLICE + 1)},
    **{f"gram{size}@{first}": Slice(first, size) for size in (1, 3) for first in range(GRAM_PLACES)},
}
