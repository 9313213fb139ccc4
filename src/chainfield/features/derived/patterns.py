"""Users' regular expressions, matched against runs of whole tokens, with limits so that none can hang a run."""

import time
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import regex

from chainfield.document import Document
from chainfield.errors import LimitError
from chainfield.native.jit import Array

# The processor time that one pattern may take on one text.
PATTERN_SECONDS, _SECONDS_PER_CHARACTER = 2.0, 1e-5
# Compiling has no time limit, and writes out each repeat that must occur.
MAX_PATTERN_SIZE = 100_000
_BETWEEN_SLASHES = regex.compile(r"/(.+)/(i?)", regex.DOTALL)
_PIECE = regex.compile(r"\\[pPN]\{[^}]*\}|\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]|\{\s*(\d+)[\d\s,]*\}|\S", regex.DOTALL)


def is_pattern(entry: str) -> bool:
    """Whether an entry of a list is written as `/regex/` or `/regex/i`."""
    return _BETWEEN_SLASHES.fullmatch(entry) is not None


@dataclass(frozen=True)
class Pattern:
    """One pattern of a list. Making an invalid one raises ValueError."""

    written: str  # with its slashes
    kind: str
    line: int  # in its list

    def __post_init__(self) -> None:
        self.compiled  # noqa: B018

    @cached_property
    def compiled(self) -> "regex.Pattern[str]":
        """In it, ^ and $ are the ends of a line."""
        if (parts := _BETWEEN_SLASHES.fullmatch(self.written)) is None:
            raise ValueError("it is not between slashes")
        if _written_out_size(parts[1]) > MAX_PATTERN_SIZE:
            raise ValueError(f"its repeats come to over {MAX_PATTERN_SIZE:,} characters")
        try:
            compiled = regex.compile(parts[1], regex.MULTILINE | (regex.IGNORECASE if parts[2] else 0))
        except (regex.error, RecursionError, OverflowError, KeyError) as error:
            raise ValueError(str(error)) from None
        if compiled.flags & regex.REVERSE:
            raise ValueError("it searches backwards")
        return compiled


def pattern_matches(patterns: Sequence[Pattern], documents: Sequence[Document]) -> Array:
    """(M, 3): each match's first token, the token after its last, and its pattern. Documents lie end to end."""
    found: list[tuple[int, int, int]] = []
    first_token = 0
    for document in documents:
        text = _TokenisedText(document)
        for number, pattern in enumerate(patterns):
            try:
                found += [(first_token + first, first_token + stop, number) for first, stop in text.matches(pattern)]
            except (TimeoutError, MemoryError):
                problem = f"the pattern {pattern.written:.80}, on line {pattern.line} of its list, takes too long here."
                remedy = "Rewrite it so that it can match a text in only one way: a+ and not (a|aa)+."
                raise LimitError(str(document.error(f"{problem} {remedy}"))) from None
        first_token += len(document)
    return np.array(found, np.int64).reshape(-1, 3)


class _TokenisedText:
    """A document's text, with the places where its tokens and sentences start and end."""

    def __init__(self, document: Document) -> None:
        self._text, self._bounds = document.text, document.sentence_bounds.tolist()
        self._starts, self._ends = document.offsets.T.tolist()
        self._seconds = PATTERN_SECONDS + _SECONDS_PER_CHARACTER * len(self._text)

    def matches(self, pattern: Pattern) -> Iterator[tuple[int, int]]:
        """The runs of tokens that it matches, from left to right. None runs over the end of a sentence."""
        deadline, position = time.thread_time() + self._seconds, 0
        while match := pattern.compiled.search(self._text, position, timeout=self._seconds, concurrent=False):
            first = bisect_right(self._ends, match.start())
            if first == len(self._ends):
                return
            stop = self._stop_of(match, first) if match.start() <= self._starts[first] else first
            if stop > first:
                yield first, stop
                position = self._ends[stop - 1]
            else:
                # A match in the gap before the token says nothing of the token itself.
                position = self._starts[first] if match.start() < self._starts[first] else self._ends[first]
            if time.thread_time() > deadline:
                raise TimeoutError

    def _stop_of(self, match: "regex.Match[str]", first: int) -> int:
        """The token after the last of a match that starts at token `first`; no more than `first` if it does not fit."""
        start, end = match.span()
        sentence_end = self._ends[self._bounds[bisect_right(self._bounds, first)] - 1]
        if end > sentence_end:
            shorter = match.re.match(self._text, start, sentence_end, timeout=self._seconds)
            end = start if shorter is None else shorter.end()
        stop = bisect_left(self._starts, end)
        if stop <= first or self._ends[stop - 1] <= end:
            return stop
        # It ends inside a token, but another of its choices may not: /Ann|Anna/ finds Ann first.
        return stop if match.re.fullmatch(self._text, start, self._ends[stop - 1], timeout=self._seconds) else first


def _written_out_size(expression: str) -> int:
    """About how many pieces a regular expression has, once its repeats are written out."""
    open_groups, latest = [0], 0
    for piece in _PIECE.finditer(expression):
        if piece[0] == "(":
            open_groups.append(0)
            continue
        if piece[1] is not None or piece[0] == "+":
            added = latest * int(piece[1] or 1)
            latest += added
        elif piece[0] == ")" and len(open_groups) > 1:
            added = latest = open_groups.pop()
        else:
            added = latest = 1
        open_groups[-1] += added
    return sum(open_groups)
