"""Ways to look at a word. A view runs once for each distinct word; None means that it has nothing to say.

Saved models name these views, as part of the source `templates.v1`. To improve a view, add one with a new name,
and use that in the default templates.
"""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from chainfield.native.fingerprints import BASE, fingerprint_strings
from chainfield.native.jit import Array, kernel

# A word's inner letters count up to this many characters into it.
GRAM_PLACES = 12
_LONGEST_SLICE = 6
_SHORTEST_STEM, _ENDING = 3, 2
# No shape has this letter, so it can stand between shapes.
_BETWEEN = "b"
# The letters that are numbers in Unicode 14. Not `isnumeric`: Python 3.13's has ten more, such as 京.
_NUMERIC_LETTERS = frozenset(
    "㐅㒃㠪㭍一七万三九二五亖亿什仟仨伍佰億兆兩八六十千卄卅卌叁参參叄四壱壹幺廾廿弌弍弎弐拾捌柒漆玖百肆萬貮貳贰阡陆陌陸零"
    "\uf96b\uf973\uf978\uf9b2\uf9d1\uf9d3\uf9fd\U00020001\U00020064\U000200e2\U00020121\U0002092a\U00020983"
    "\U0002098c\U0002099c\U00020aea\U00020afd\U00020b19\U00022390\U00022998\U00023b1b\U0002626d\U0002f890"
)


class Words:
    """Distinct strings, with the forms that several views share."""

    def __init__(self, values: list[str]) -> None:
        self.values = values

    @cached_property
    def lower(self) -> list[str]:
        """Each word in lower case."""
        return list(map(str.lower, self.values))

    @cached_property
    def _classes(self) -> Array:
        """The class of every character as a code point, with `_BETWEEN` after each word."""
        codes = np.frombuffer("".join(self.values).encode("utf-32-le", "surrogatepass"), "<u4")
        classes = np.zeros(codes.max(initial=0) + 1, "<u4")
        classes[codes] = 1
        met = np.flatnonzero(classes)
        classes[met] = list(map(_class_of, met.tolist()))
        ends = np.cumsum(np.fromiter(map(len, self.values), np.int64, len(self.values)))
        return np.insert(classes[codes], ends, ord(_BETWEEN))

    def shapes(self, with_repeats: bool) -> list[str]:
        """X for a capital, x for a small letter, a for any other, 9 for a digit; other characters as they are."""
        classes = self._classes
        if not with_repeats:
            classes = classes[(classes != np.roll(classes, 1)) | (classes == ord(_BETWEEN))]
        return classes.tobytes().decode("utf-32-le", "surrogatepass").split(_BETWEEN)[:-1]

    def fingerprints(self, views: Sequence[str], out: Array | None = None) -> Array:
        """(views, words, 2): what `fingerprint_strings` gives for each view. Slices are never built as strings."""
        table = np.empty((len(views), len(self.values), 2), np.uint64) if out is None else out
        slices = []
        for row, name in enumerate(views):
            if isinstance(view := VIEWS[name], Slice):
                slices.append((row, view.first, view.size, view.is_stem))
            else:
                table[row] = fingerprint_strings(view(self))
        if slices:
            _fingerprint_slices(*self._utf8, np.array(slices, np.int64), table)
        return table

    @cached_property
    def _utf8(self) -> tuple[Array, Array, Array]:
        """The words in lower case as bytes; each character's first byte; each word's first character."""
        try:
            data = np.frombuffer(bytearray("".join(self.lower), "utf-8"), np.uint8)
        except UnicodeError:
            fingerprint_strings(self.values)  # names the word
            raise
        lengths = np.fromiter(map(len, self.lower), np.int64, len(self.lower))
        return data, np.append(np.flatnonzero(data & 0xC0 != 0x80), len(data)), np.append(0, np.cumsum(lengths))


@dataclass(frozen=True)
class Slice:
    """`size` characters of the word in lower case, from `first`, which counts from the end if it is negative."""

    first: int
    size: int
    is_stem: bool = False  # then `size` is only a bound, and the slice stops short of the word's ending

    def __call__(self, words: Words) -> list[str] | list[str | None]:
        if self.is_stem:
            return [word[: min(max(len(word) - _ENDING, _SHORTEST_STEM), self.size)] for word in words.lower]
        parts = (word[self.first :][: self.size] for word in words.lower)
        return [part if len(part) == self.size else None for part in parts]


@kernel
def _fingerprint_slices(data: Array, characters: Array, words: Array, slices: Array, table: Array) -> None:
    for view in range(len(slices)):
        view_rows, first, most, is_stem = table[slices[view, 0]], slices[view, 1], slices[view, 2], slices[view, 3]
        for word in range(len(view_rows)):
            length = words[word + 1] - words[word]
            start = first + length if first < 0 else first
            size = min(max(length - _ENDING, _SHORTEST_STEM), most, length) if is_stem else most
            fingerprint, power = np.uint64(0), np.uint64(0 <= start <= length - size)
            if power:
                for byte in range(characters[words[word] + start], characters[words[word] + start + size]):
                    fingerprint, power = fingerprint * BASE + np.uint64(data[byte] + 1), power * BASE
            view_rows[word, 0], view_rows[word, 1] = fingerprint, power


@cache
def _class_of(code: int) -> int:
    category = unicodedata.category(chr(code))
    return ord({"Lu": "X", "Lt": "X", "Ll": "x", "Nd": "9"}.get(category, "a" if category[0] in "LM" else chr(code)))


def _script(word: str) -> str:
    """The first word of a letter's Unicode name, such as LATIN or CJK; the category of any other character."""
    category = unicodedata.category(word[0]) if word else ""
    if category[:1] != "L":
        return "number" if category[:1] == "N" else category
    return "number" if word[0] in _NUMERIC_LETTERS else unicodedata.name(word[0], "").partition(" ")[0]


View = Callable[[Words], list[str] | list[str | None]]

VIEWS: dict[str, View] = {
    "text": lambda words: words.values,
    "lower": lambda words: words.lower,
    "shape": lambda words: words.shapes(with_repeats=False),
    "pattern": lambda words: [pattern[:8] for pattern in words.shapes(with_repeats=True)],
    "stem": Slice(0, _LONGEST_SLICE, is_stem=True),
    "script": lambda words: list(map(_script, words.values)),
    "category": lambda words: [unicodedata.category(word[0]) if word else "" for word in words.values],
    **{f"prefix{size}": Slice(0, size) for size in range(1, _LONGEST_SLICE + 1)},
    **{f"suffix{size}": Slice(-size, size) for size in range(1, _LONGEST_SLICE + 1)},
    **{f"gram{size}@{first}": Slice(first, size) for size in (1, 3) for first in range(GRAM_PLACES)},
}
