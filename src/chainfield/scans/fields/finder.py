"""Finding a typed value among a scan's tokens."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import cached_property
from itertools import accumulate

import numpy as np
import regex

from chainfield.data.normalize import fold_case, normalize
from chainfield.document import WORD, Document
from chainfield.native.jit import Array
from chainfield.pages import ValueType
from chainfield.scans.fields.heads.spelling import Run, loose_dash
from chainfield.scans.geometry.tokens import lines_of
from chainfield.scans.values.amounts import beside_digits
from chainfield.scans.values.columns import TypedColumn, readings_of, without_conjunctions
from chainfield.scans.values.readings import Value
from chainfield.scans.values.text import letters_and_digits

# A value may have one typo for this many letters. Digits must match exactly.
_LETTERS_PER_TYPO = 7
_LONGEST_WITH_TYPOS = 1000
_LEAST_LETTERS_ON_A_LINE = 2
# A cell goes on within so many lines. At the end of a page, a footer and a header may come between.
_LINES_TO_NEXT_PART, _LINES_TO_NEXT_PAGE = 3, 25
_OUTER_MARKS = regex.compile(r"^([^\p{L}\p{M}\p{N}]*).*?([^\p{L}\p{M}\p{N}]*)$", regex.DOTALL)


class Finder:
    """A tokenised scan, without its case, spacing and punctuation."""

    def __init__(self, document: Document) -> None:
        self.document, self._pages = document, document.require_layout().page_of
        words = document.columns[WORD]
        keys = list(map(letters_and_digits, words.values))
        # Only the m tokens that have letters or digits take part.
        self._tokens = np.flatnonzero(np.array(list(map(bool, keys)), bool)[words.codes]).tolist()
        self._keys = [keys[code] for code in words.codes[self._tokens].tolist()]
        self._text, self._edges = "".join(self._keys), [0, *accumulate(map(len, self._keys))]
        self._by_value: dict[ValueType, dict[Value, list[int]]] = {}

    def find(self, cell: str, column: TypedColumn) -> tuple[list[Run], bool]:
        """The runs of tokens that spell a cell's value, none overlapping; and whether they have typos."""
        if values := column.possible_values(cell):
            return self._apart(self._same_value(cell, values, column.type)), False
        keys = {letters_and_digits(cell), letters_and_digits(without_conjunctions(cell))} - {""}
        exact = [run for key in sorted(keys) for run in self._exact(key)]
        runs = exact or self._nearest(letters_and_digits(cell))
        return self._apart([self._with_marks(self._in_tokens(run), cell) for run in runs]), not exact

    def find_wrapped(self, cell: str) -> list[list[Run]]:
        """The ways to spell a text as runs on successive lines, with other tokens between them."""
        key, found = letters_and_digits(cell), []
        for start in (start for start, part in enumerate(self._keys) if key.startswith(part)):
            if runs := list(map(self._in_tokens, self._line_by_line(key, start))):
                first, stop = self._with_marks((runs[0][0], runs[-1][1]), cell)
                runs[0] = (first, runs[0][1])
                runs[-1] = (runs[-1][0], stop)
                found.append(runs)
        return found

    def _line_by_line(self, key: str, start: int) -> list[Run]:
        """The runs that spell the key from `start`, taking the most that each line has; none if they fall short."""
        runs: list[Run] = []
        firsts: Iterable[int] = [start]
        while key:
            run = max(filter(None, (self._longest_run(key, first) for first in firsts)), key=self._length, default=None)
            if run is None:
                return []
            runs.append(run)
            key, firsts = key[self._length(run) :], self._on_next_lines(run[1] - 1)
        return runs

    def _same_value(self, cell: str, values: set[Value], kind: ValueType) -> list[Run]:
        tokens = self._tokens_by_value(kind)
        found = [token for value in values for token in tokens.get(value, ())]
        if kind == "date":
            return [(token, token + 1) for token in found]
        for value in (value for value in values if isinstance(value, Decimal) and value < 0):
            found += [token for token in tokens.get(-value, ()) if loose_dash(self.document, token) is not None]
        # A typed 3.00 is not the count of 3, if the page also has it with its decimals.
        words, digits = self.document.tokens, sum(map(str.isdecimal, cell))
        in_full = [token for token in found if sum(map(str.isdecimal, words[token])) >= digits]
        before, after = (fold_case(affix.strip(" -()")) for affix in beside_digits(normalize(cell)))
        return [self._with_affix(token, before, after) for token in in_full or found]

    def _tokens_by_value(self, kind: ValueType) -> dict[Value, list[int]]:
        if kind not in self._by_value:
            tokens = self._by_value[kind] = defaultdict(list)
            words = self.document.columns[WORD]
            values = [set(readings_of(word, kind).values.values()) for word in words.values]
            for token in np.flatnonzero(np.array(list(map(bool, values)))[words.codes]).tolist():
                for value in values[words.codes[token]]:
                    tokens[value].append(token)
        return self._by_value[kind]

    def _with_affix(self, token: int, before: str, after: str) -> Run:
        """An amount with the currency or unit beside it, if that was typed too."""
        words = self.document.tokens
        if token and fold_case(words[token - 1]) == before:
            return token - 1, token + 1
        return token, token + (2 if token + 1 < len(words) and fold_case(words[token + 1]) == after else 1)

    def _with_marks(self, run: Run, cell: str) -> Run:
        """A run with the punctuation around it that was typed too, such as the stop of `Inc.`"""
        (first, stop), words = run, self.document.tokens
        match = _OUTER_MARKS.match(normalize(cell))
        assert match is not None
        before, after = ("".join(marks.split()) for marks in match.groups())
        while first and before.endswith(words[first - 1]):
            first, before = first - 1, before.removesuffix(words[first - 1])
        while stop < len(words) and after.startswith(words[stop]):
            stop, after = stop + 1, after.removeprefix(words[stop])
        return first, stop

    def _exact(self, key: str) -> Iterator[Run]:
        start = self._text.find(key)
        while start >= 0:
            first, stop = bisect_right(self._edges, start) - 1, bisect_right(self._edges, start + len(key)) - 1
            if (self._edges[first], self._edges[stop]) == (start, start + len(key)):
                yield first, stop
            start = self._text.find(key, start + 1)

    def _nearest(self, key: str) -> list[Run]:
        """The runs with the fewest typos, by edit distance (Sellers, 1980)."""
        allowed = sum(map(str.isalpha, key)) // _LETTERS_PER_TYPO
        if not allowed or len(key) > _LONGEST_WITH_TYPOS or not self._text:
            return []
        edges, text = np.array(self._edges), _code_points(self._text)
        # Each cost carries the token where its match began, below its units.
        unit = len(edges)
        costs = np.full(len(text) + 1, unit * (len(key) + 1), np.int64)
        costs[edges] = np.arange(unit)
        ramp = unit * np.arange(len(costs))
        costs = np.minimum.accumulate(costs - ramp) + ramp
        for character in _code_points(key):
            replaced = costs[:-1] + unit * (text != character)
            costs = costs + unit
            costs[1:] = np.minimum(costs[1:], replaced)
            costs = np.minimum.accumulate(costs - ramp) + ramp
        typos, firsts = np.divmod(costs[edges], unit)
        best = np.flatnonzero(typos == typos.min()).tolist() if typos.min() <= allowed else []
        runs = ((int(firsts[stop]), stop) for stop in best)
        return [run for run in runs if _digits("".join(self._keys[slice(*run)])) == _digits(key)]

    @cached_property
    def _lines(self) -> list[int]:
        return lines_of(self.document)[self._tokens].tolist()

    def _longest_run(self, key: str, first: int) -> Run | None:
        """The most of the key's beginning that stands on one line from `first`."""
        stop = first
        while stop < len(self._keys) and self._lines[stop] == self._lines[first]:
            if not key.startswith(self._keys[stop], self._length((first, stop))):
                break
            stop += 1
        return (first, stop) if self._length((first, stop)) >= min(_LEAST_LETTERS_ON_A_LINE, len(key)) else None

    def _on_next_lines(self, last: int) -> Iterator[int]:
        line, page = self._lines[last], self._pages[self._tokens[last]]
        for other in range(bisect_right(self._lines, line), bisect_right(self._lines, line + _LINES_TO_NEXT_PAGE)):
            if self._lines[other] <= line + _LINES_TO_NEXT_PART or self._pages[self._tokens[other]] > page:
                yield other

    def _length(self, run: Run) -> int:
        return self._edges[run[1]] - self._edges[run[0]]

    def _in_tokens(self, run: Run) -> Run:
        """A run of the tokens that take part, counted among all tokens."""
        return self._tokens[run[0]], self._tokens[run[1] - 1] + 1

    def _apart(self, runs: list[Run]) -> list[Run]:
        kept = [(0, 0)]
        for first, stop in sorted(runs):
            if kept[-1][1] <= first < stop and self._pages[first] == self._pages[stop - 1]:
                kept.append((first, stop))
        return kept[1:]


def _digits(text: str) -> list[str]:
    return list(filter(str.isdecimal, text))


def _code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
