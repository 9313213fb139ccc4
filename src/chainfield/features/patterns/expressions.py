"""Wapiti's regular expressions, which work on bytes.

Nothing backtracks. From the last step of an expression to its first, every position of every value learns where the
rest of the match would end. So the time is the expression's length times that of the values, whatever they hold.
"""

import re
import string
from dataclasses import dataclass
from typing import Self

import numpy as np

from chainfield.errors import InputError
from chainfield.native.jit import Array

_STEP = re.compile(rb"(\\.|[^\\*?])([*?]?)", re.DOTALL)
_CLASSES = {
    rb"\a": string.ascii_letters,
    rb"\d": string.digits,
    rb"\l": string.ascii_lowercase,
    rb"\p": string.punctuation,
    rb"\s": string.whitespace,
    rb"\u": string.ascii_uppercase,
    rb"\w": string.ascii_letters + string.digits,
}
_NO_MATCH = -1


@dataclass(frozen=True, eq=False)
class Expression:
    """A row of steps. Each is the bytes that it accepts, (256,) bool, and what follows it: `*`, `?` or nothing."""

    steps: list[tuple[Array, bytes]]
    at_start: bool
    at_end: bool

    @classmethod
    def parse(cls, text: str) -> Self:
        """The expression that stands between the quotes of a macro."""
        body = text.removeprefix("^").encode()
        if _STEP.sub(b"", body):
            raise InputError(f"in {text[:40]!r}, a * or ? follows no character. To match one, put \\ before it.")
        steps = _STEP.findall(body)
        at_end = steps[-1:] == [(b"$", b"")]
        if at_end:
            steps.pop()
        return cls([(_accepted_by(atom), repeat) for atom, repeat in steps], text.startswith("^"), at_end)

    def first_matches(self, values: list[bytes]) -> list[bytes | None]:
        """The leftmost match in each value, or None. `*` takes as few bytes as it can, and `?` as many."""
        text = b"\0".join([*values, b""])
        data, positions = np.frombuffer(text, np.uint8), np.arange(len(text))
        lengths = np.array(list(map(len, values)), np.int64)
        stops = np.cumsum(lengths + 1) - 1
        is_stop = np.zeros(len(data), bool)
        is_stop[stops] = True

        ends = np.where(is_stop, positions, _NO_MATCH) if self.at_end else positions
        for accepted, repeat in reversed(self.steps):
            fits = accepted[data] & ~is_stop
            if repeat == b"*":
                ends = ends[_next_where((ends != _NO_MATCH) | ~fits)]
            else:
                taken = np.where(fits, np.roll(ends, -1), _NO_MATCH)
                ends = np.where(taken == _NO_MATCH, ends, taken) if repeat == b"?" else taken

        starts = stops - lengths
        if not self.at_start:
            starts = _next_where((ends != _NO_MATCH) | is_stop)[starts]
        matches = zip(starts.tolist(), ends[starts].tolist(), strict=True)
        return [None if end == _NO_MATCH else text[start:end] for start, end in matches]


def _accepted_by(atom: bytes) -> Array:
    if atom == b".":
        return np.ones(256, bool)
    if atom.lower() not in _CLASSES:
        return np.arange(256) == atom[-1]
    members = np.isin(np.arange(256), list(_CLASSES[atom.lower()].encode()))
    return members if atom.islower() else ~members


def _next_where(is_marked: Array) -> Array:
    """For each position the first marked one, from there on. The last position must be marked."""
    marked = np.where(is_marked, np.arange(len(is_marked)), len(is_marked))
    return np.minimum.accumulate(marked[::-1])[::-1]
