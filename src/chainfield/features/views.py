"""Ways to look at a word. A view runs once for each distinct word; None means that it has nothing to say.

Saved models name these views, so what an existing one returns must never change.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import cached_property

_REPEATS = re.compile(r"(.)\1+", re.DOTALL)


class Words:
    """Distinct strings, with the forms that several views share."""

    def __init__(self, values: list[str]) -> None:
        self.values = values

    @cached_property
    def lower(self) -> list[str]:
        return list(map(str.lower, self.values))


class _Shapes(dict[int, str]):
    """A table for `str.translate`, filled as characters are met."""

    def __missing__(self, code: int) -> str:
        category = unicodedata.category(chr(code))
        self[code] = {"Lu": "X", "Lt": "X", "Ll": "x", "Nd": "9"}.get(category) or (
            "a" if category[0] in "LM" else chr(code)
        )
        return self[code]


_SHAPES = _Shapes()
View = Callable[[Words], list[str] | list[str | None]]


def _prefix(size: int) -> View:
    return lambda words: [word[:size] if len(word) >= size else None for word in words.lower]


def _suffix(size: int) -> View:
    return lambda words: [word[-size:] if len(word) >= size else None for word in words.lower]


VIEWS: dict[str, View] = {
    "text": lambda words: words.values,
    "lower": lambda words: words.lower,
    "shape": lambda words: [_REPEATS.sub(r"\1", word.translate(_SHAPES)) for word in words.values],
    **{f"prefix{size}": _prefix(size) for size in range(1, 5)},
    **{f"suffix{size}": _suffix(size) for size in range(1, 6)},
}
