"""Ways to look at a word. A view runs once for each distinct word; None means that it has nothing to say.

Saved models name these views, as part of the source `templates.v1`. To improve a view, add one with a new name,
and use that in the default templates.
"""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate, groupby, pairwise
from operator import itemgetter

import numpy as np

from chainfield.native import cpython
from chainfield.native.fingerprints import BASE, fingerprint_list, fingerprint_strings
from chainfield.native.jit import Array, inline, kernel_with_gil
from chainfield.native.scratch import release, scratch

# A word's inner letters count up to this many characters into it.
GRAM_PLACES = 12
_LONGEST_SLICE = 6
_SHORTEST_STEM, _ENDING = 3, 2
_STRINGS, _NUMBERS = 0, -1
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
        self._lower: list[str] | None = None
        self._classes: list[str] | None = None

    @property
    def lower(self) -> list[str]:
        """Each word in lower case."""
        if self._lower is None:
            self._lower = list(map(str.lower, self.values))
        return self._lower

    def shapes(self, with_repeats: bool) -> list[str]:
        """X for a capital, x for a small letter, a for any other, 9 for a digit; other characters as they are."""
        if self._classes is None:
            joined, bounds = "".join(self.values).translate(_CLASSES), accumulate(map(len, self.values), initial=0)
            self._classes = [joined[start:end] for start, end in pairwise(bounds)]
        return self._classes if with_repeats else list(map(_without_repeats, self._classes))

    def fingerprints(self, views: Sequence[str]) -> Array:
        """(views, words, 2): what `fingerprint_strings` gives for each of the views with these names."""
        return _views_named(tuple(views)).fingerprints(self)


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


@dataclass(frozen=True)
class Measure:
    """A whole number for each word, which stands in place of a fingerprint. No template can read it."""

    of_word: Callable[[str], int]

    def __call__(self, words: Words) -> list[int]:
        return list(map(self.of_word, words.values))


class ViewSet:
    """Views and measures that are taken together, in one call of a kernel. Slices are never built as strings."""

    def __init__(self, views: Sequence["View | Measure"]) -> None:
        self._listed = [view for view in views if not isinstance(view, Slice)]
        self._has_slices = len(self._listed) < len(views)
        self._kinds = np.array(list(map(_kind_of, views)), np.int64).reshape(-1, 3)

    def fingerprints(self, words: Words) -> Array:
        """(views, words, 2)."""
        table = np.empty((len(self._kinds), len(words.values), 2), np.uint64)
        listed, lower = [view(words) for view in self._listed], words.lower if self._has_slices else []
        if not _fingerprint_views(id(listed), id(lower), cpython.KNOWN_OBJECTS, self._kinds, table):
            fingerprint_strings(words.values)  # raises an error that names the word
        return table


def _kind_of(view: "View | Measure") -> tuple[int, int, int]:
    """For a slice, its fields. For any other, _STRINGS or _NUMBERS in place of the size."""
    if isinstance(view, Slice):
        return view.first, view.size, view.is_stem
    return 0, _NUMBERS if isinstance(view, Measure) else _STRINGS, False


@cache
def _views_named(names: tuple[str, ...]) -> ViewSet:
    return ViewSet([VIEWS[name] for name in names])


@kernel_with_gil
def _fingerprint_views(listed: int, lower: int, known: Array, slices: Array, table: Array) -> bool:
    """`listed` is a list with a list for each view that is no slice. False if a string is not valid Unicode."""
    done = 0
    for view in range(len(slices)):
        if slices[view, 1] > 0:
            continue
        values = cpython.list_item(listed, done)
        done += 1
        if slices[view, 1] == _NUMBERS:
            for word in range(table.shape[1]):
                table[view, word, 0] = table[view, word, 1] = cpython.integer_of(cpython.list_item(values, word))
        elif fingerprint_list(values, known, table[view]) < table.shape[1]:
            return False
    for word in range(cpython.list_size(lower)):
        address, byte_count = cpython.utf8_span(cpython.list_item(lower, word))
        if address == 0:
            cpython.clear_error()
            return False
        _fingerprint_slices(address, byte_count, slices, table[:, word])
    return True


@inline
def _fingerprint_slices(address: int, byte_count: int, slices: Array, pairs: Array) -> None:
    """Of one word in UTF-8."""
    characters = scratch(byte_count + 1, np.intp)  # the address of each
    length = 0
    for position in range(address, address + byte_count):
        if cpython.byte_at(position) & 0xC0 != 0x80:
            characters[length] = position
            length += 1
    characters[length] = address + byte_count
    for view in range(len(slices)):
        first, most, is_stem = slices[view, 0], slices[view, 1], slices[view, 2]
        if most <= 0:
            continue
        start = first + length if first < 0 else first
        size = min(max(length - _ENDING, _SHORTEST_STEM), most, length) if is_stem else most
        fingerprint, power = np.uint64(0), np.uint64(0 <= start <= length - size)
        if power:
            for position in range(characters[start], characters[start + size]):
                fingerprint = fingerprint * BASE + np.uint64(cpython.byte_at(position)) + np.uint64(1)
                power *= BASE
        pairs[view, 0], pairs[view, 1] = fingerprint, power
    release(characters)


class _Classes(dict[int, str]):
    """A table for `str.translate`, filled as characters are met."""

    def __missing__(self, code: int) -> str:
        category = unicodedata.category(chr(code))
        other = "a" if category[0] in "LM" else chr(code)
        self[code] = {"Lu": "X", "Lt": "X", "Ll": "x", "Nd": "9"}.get(category, other)
        return self[code]


_CLASSES = _Classes()
_FIRST_CLASSES = itemgetter(slice(8))


@lru_cache(1024)
def _without_repeats(classes: str) -> str:
    return "".join(letter for letter, _ in groupby(classes))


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
    "pattern": lambda words: list(map(_FIRST_CLASSES, words.shapes(with_repeats=True))),
    "stem": Slice(0, _LONGEST_SLICE, is_stem=True),
    "script": lambda words: list(map(_script, words.values)),
    "category": lambda words: [unicodedata.category(word[0]) if word else "" for word in words.values],
    **{f"prefix{size}": Slice(0, size) for size in range(1, _LONGEST_SLICE + 1)},
    **{f"suffix{size}": Slice(-size, size) for size in range(1, _LONGEST_SLICE + 1)},
    **{f"gram{size}@{first}": Slice(first, size) for size in (1, 3) for first in range(GRAM_PLACES)},
}
