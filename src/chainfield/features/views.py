"""Ways to look at a word. A view runs once for each distinct word; None means that it has nothing to say.

Calling a view gives its strings, which `explain` shows. Models need only their fingerprints: see `view_sets.py`.

Saved models name these views, as part of the source `templates.v1`. To improve a view, add one with a new name,
and use that in the default templates.
"""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import groupby

# A word's inner letters count up to this many characters into it.
GRAM_PLACES = 12
_LONGEST_SLICE = 6
SHORTEST_STEM, ENDING_LENGTH = 3, 2
as_typed = str.__str__  # not `str`, which gives a subclass's own spelling, such as the name of an enum
# The letters that are numbers in Unicode 14. Not `isnumeric`: Python 3.13's has ten more, such as 京.
_NUMERIC_LETTERS = frozenset(
    "㐅㒃㠪㭍一七万三九二五亖亿什仟仨伍佰億兆兩八六十千卄卅卌叁参參叄四壱壹幺廾廿弌弍弎弐拾捌柒漆玖百肆萬貮貳贰阡陆陌陸零"
    "\uf96b\uf973\uf978\uf9b2\uf9d1\uf9d3\uf9fd\U00020001\U00020064\U000200e2\U00020121\U0002092a\U00020983"
    "\U0002098c\U0002099c\U00020aea\U00020afd\U00020b19\U00022390\U00022998\U00023b1b\U0002626d\U0002f890"
)


@dataclass(frozen=True)
class Form:
    """Any function of a word."""

    of_word: Callable[[str], str]

    def __call__(self, words: list[str]) -> list[str]:
        return list(map(self.of_word, words))


@dataclass(frozen=True)
class Slice:
    """`size` characters of the word in lower case, from `first`, which counts from the end if it is negative."""

    first: int
    size: int
    is_stem: bool = False  # then `size` is only a bound, and the slice stops short of the word's ending

    def __call__(self, words: list[str]) -> list[str] | list[str | None]:
        lower = map(str.lower, words)
        if self.is_stem:
            return [word[: min(max(len(word) - ENDING_LENGTH, SHORTEST_STEM), self.size)] for word in lower]
        parts = (word[self.first :][: self.size] for word in lower)
        return [part if len(part) == self.size else None for part in parts]


@dataclass(frozen=True)
class Shape:
    """The `class_of` a word's first `size` characters; or with no size, that of each run of one class."""

    size: int = 0

    def __call__(self, words: list[str]) -> list[str]:
        if self.size:
            return ["".join(map(class_of, word[: self.size])) for word in words]
        return ["".join([name for name, _ in groupby(word, class_of)]) for word in words]


@cache
def class_of(character: str) -> str:
    """X for a capital, x for a small letter, a for any other, 9 for a digit; other characters as they are."""
    category = unicodedata.category(character)
    return {"Lu": "X", "Lt": "X", "Ll": "x", "Nd": "9"}.get(category, "a" if category[0] in "LM" else character)


def _category(word: str) -> str:
    return unicodedata.category(word[0]) if word else ""


def _script(word: str) -> str:
    """The first word of a letter's Unicode name, such as LATIN or CJK; the category of any other character."""
    category = _category(word)
    if category[:1] != "L":
        return "number" if category[:1] == "N" else category
    return "number" if word[0] in _NUMERIC_LETTERS else unicodedata.name(word[0], "").partition(" ")[0]


View = Form | Slice | Shape

VIEWS: dict[str, View] = {
    "text": Form(as_typed),
    "lower": Form(str.lower),
    "shape": Shape(),
    "pattern": Shape(8),
    "stem": Slice(0, _LONGEST_SLICE, is_stem=True),
    "script": Form(_script),
    "category": Form(_category),
    **{f"prefix{size}": Slice(0, size) for size in range(1, _LONGEST_SLICE + 1)},
    **{f"suffix{size}": Slice(-size, size) for size in range(1, _LONGEST_SLICE + 1)},
    **{f"gram{size}@{first}": Slice(first, size) for size in (1, 3) for first in range(GRAM_PLACES)},
}
