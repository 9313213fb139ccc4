"""Finding a typed value among a scan's tokens."""

import re
from itertools import accumulate

import numpy as np

from chainfield.document import Document
from chainfield.native.jit import Array
from chainfield.scans.geometry.clues import folded

# A value may have one typo for this many letters. Digits must match exactly.
_LETTERS_PER_TYPO = 7
_LONGEST_WITH_TYPOS = 1000
_LONGEST_NUMBER_TOKENS = 9
_DATE = re.compile(r"(\d{4}|\d\d?)([-./])(\d\d?)\2(\d{4}|\d\d?)")
_NUMBER = re.compile(r"(\d{1,18}|\d{1,3}(?:([.,'’])\d{3})(?:\2\d{3}){0,4})(?:(?!\2)[.,](\d{1,2}|\d{4,6}))?")


def number_in(text: str) -> tuple[int, int] | None:
    """A number's digits as a whole number, and how many are decimals. Three digits after a mark are thousands."""
    match = _NUMBER.fullmatch(text)
    return match and (int(re.sub(r"\D", "", text)), len(match[3] or ""))


class Finder:
    """A tokenised scan, without its case and spacing."""

    def __init__(self, document: Document) -> None:
        self._words = list(map(folded, document.tokens))
        self._text, self._edges = "".join(self._words), [0, *accumulate(map(len, self._words))]
        self._token_at = {edge: token for token, edge in enumerate(self._edges)}
        self._pages = document.require_layout().page_of

    def find(self, value: str) -> tuple[list[tuple[int, int]], bool]:
        """The runs of tokens (first, stop) that spell the value, none overlapping; and whether they have typos."""
        value = folded(value)
        exact = self._apart(self._exact(value) + self._same_number(value))
        exact = exact or self._apart(self._same_date(value))
        return (exact, False) if exact else (self._apart(self._nearest(value)), True)

    def _exact(self, value: str) -> list[tuple[int, int]]:
        starts = (match.start() for match in re.finditer(f"(?={re.escape(value)})", self._text))
        ends = ((self._token_at.get(start), self._token_at.get(start + len(value))) for start in starts)
        return [(first, stop) for first, stop in ends if first is not None and stop is not None and first < stop]

    def _same_number(self, value: str) -> list[tuple[int, int]]:
        """A spreadsheet saves `1 234,50` as `1234.5`."""
        sign, wanted = value[:1] == "-", number_in(value.removeprefix("-"))
        found = []
        for first, word in enumerate(self._words if wanted else []):
            if not word[:1].isdecimal() or (sign and self._words[first - 1 : first] != ["-"]):
                continue
            for stop in range(first + 1, min(first + _LONGEST_NUMBER_TOKENS, len(self._words)) + 1):
                last = self._words[stop - 1]
                if stop > first + 1 and not re.fullmatch(r"\d{3}([.,]\d+)?|['’]", last):
                    break
                number = number_in("".join(self._words[first:stop]))
                if (
                    number
                    and wanted
                    and number[1] >= wanted[1]
                    and number[0] == wanted[0] * 10 ** (number[1] - wanted[1])
                ):
                    found.append((first - sign, stop))
        return found

    def _same_date(self, value: str) -> list[tuple[int, int]]:
        """A spreadsheet saves `05.03.24` as `2024-03-05` or `3/5/2024`."""
        wanted = _date_in(value)
        runs = ((first, first + size) for first in range(len(self._words) if wanted else 0) for size in (1, 5))
        fitting = ((first, stop) for first, stop in runs if stop <= len(self._words))
        return [(first, stop) for first, stop in fitting if _date_in("".join(self._words[first:stop])) == wanted]

    def _nearest(self, value: str) -> list[tuple[int, int]]:
        allowed = sum(map(str.isalpha, value)) // _LETTERS_PER_TYPO
        if not allowed or len(value) > _LONGEST_WITH_TYPOS or not self._text:
            return []
        edges, text = np.array(self._edges), _code_points(self._text)
        # Each cost carries the token where its match began, below its units.
        unit = len(edges)
        costs = np.full(len(text) + 1, unit * (len(value) + 1), np.int64)
        costs[edges] = np.arange(unit)
        ramp = unit * np.arange(len(costs))
        costs = np.minimum.accumulate(costs - ramp) + ramp
        for character in _code_points(value):
            replaced = costs[:-1] + unit * (text != character)
            costs = costs + unit
            costs[1:] = np.minimum(costs[1:], replaced)
            costs = np.minimum.accumulate(costs - ramp) + ramp
        typos, firsts = np.divmod(costs[edges], unit)
        best = np.flatnonzero(typos == typos.min()).tolist() if typos.min() <= allowed else []
        return [(int(firsts[stop]), stop) for stop in best]

    def _apart(self, runs: list[tuple[int, int]]) -> list[tuple[int, int]]:
        kept = [(0, 0)]
        for first, stop in sorted(runs):
            if kept[-1][1] <= first < stop and self._pages[first] == self._pages[stop - 1]:
                kept.append((first, stop))
        return kept[1:]


def _date_in(text: str) -> tuple[int, ...] | None:
    """The year in its century, then the day and the month, smaller first: their order depends on the country."""
    if not (match := _DATE.fullmatch(text)):
        return None
    parts = [int(part) for part in match.group(1, 3, 4)]
    year = parts.pop(0 if len(match[1]) == 4 else 2)
    return year % 100, *sorted(parts)


def _code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
