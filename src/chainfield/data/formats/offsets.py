"""Offsets in UTF-16, as tools that run in a browser may count them."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from chainfield.data.tokenize import count_unspaced

Bounds = tuple[int, int]
_WIDE_CHARACTER = re.compile("[\U00010000-\U0010ffff]")


def to_utf16(text: str, bounds: Sequence[Bounds]) -> list[Bounds]:
    """As JavaScript counts: a character past U+FFFF, such as an emoji, is two."""
    wide = _wide_places(text)
    return [(start + bisect_left(wide, start), end + bisect_left(wide, end)) for start, end in bounds]


def from_utf16(text: str, bounds: Sequence[Bounds]) -> list[Bounds] | None:
    """The bounds in code points; None if they cannot have been counted in UTF-16."""
    wide = [place + number for number, place in enumerate(_wide_places(text))]
    moved = [(start - bisect_left(wide, start), end - bisect_left(wide, end)) for start, end in bounds]
    halves = {place + 1 for place in wide}
    return moved if all(map(halves.isdisjoint, bounds)) and all(end <= len(text) for _, end in moved) else None


def from_crlf_as_one(text: str, bounds: Sequence[Bounds]) -> list[Bounds]:
    """The bounds in the text, if they were counted with each CRLF as one character."""
    breaks = [found.start() - number for number, found in enumerate(re.finditer("\r\n", text))]
    return [(start + bisect_left(breaks, start), end + bisect_left(breaks, end)) for start, end in bounds]


def fit_words(text: str, bounds: Sequence[Bounds]) -> bool:
    """Whether each lies in the text, cuts no word, and has no space at either end."""
    for start, end in bounds:
        if not 0 <= start < end <= len(text):
            return False
        pairs = [text[edge - 1 : edge + 1] for edge in (start, end) if 0 < edge < len(text)]
        cuts_word = any(pair.isalnum() and not count_unspaced(pair) for pair in pairs)
        if cuts_word or text[start].isspace() or text[end - 1].isspace():
            return False
    return True


def has_wide_characters(text: str) -> bool:
    """Whether code points and UTF-16 count the text differently."""
    return not text.isascii() and _WIDE_CHARACTER.search(text) is not None


def _wide_places(text: str) -> list[int]:
    return [] if text.isascii() else [found.start() for found in _WIDE_CHARACTER.finditer(text)]
