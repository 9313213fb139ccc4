"""Lists of phrases, and where they stand in a text: users' word lists, and the spans of the training data.

A phrase matches a run of whole tokens that spells it, ignoring case and spaces. So a list needs no tokeniser,
and serves words and characters alike.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from chainfield.data.normalize import normalize
from chainfield.data.tables import Row, Table
from chainfield.document import Column
from chainfield.errors import InputError
from chainfield.features.derived.lookup import Lookup
from chainfield.native.fingerprints import FingerprintIndex, fingerprint_strings
from chainfield.native.jit import Array
from chainfield.runtime.files import PathLike, display_name
from chainfield.runtime.store import Contents, require

MAX_PHRASE_CHARACTERS = 256
PHRASE_FIELDS = ("place", "starts", "ends", "through")
_LONG = 6
NO_MATCH = "-"
_PLACES = ("only", "first", "inner", "last")

Matches = tuple[int, Array, Array]  # a length in tokens, where matches of it start, and their rows in a table


@dataclass(frozen=True, eq=False)
class Letters:
    """N tokens as phrases are matched against them."""

    fingerprints: Array  # (N, 2)
    sizes: Array  # (N,) in characters
    room: Array  # (N,): the tokens from each to the end of its sentence

    @classmethod
    def of(cls, words: Column, bounds: Array) -> "Letters":
        """Prepare the tokens of sentences with these `bounds`."""
        bare = list(map(_bare, words.values))
        sizes = np.fromiter(map(len, bare), np.int64, len(bare))
        room = np.repeat(bounds[1:], np.diff(bounds)) - np.arange(len(words))
        return cls(fingerprint_strings(bare)[words.codes], sizes[words.codes], room)

    def runs(self, most_tokens: int, most_characters: int) -> Iterator[tuple[int, Array, Array]]:
        """For each length in tokens: where the runs start, and their fingerprints. None has a space at an end."""
        starts = np.flatnonzero(self.sizes)
        joined, sizes = np.zeros(len(starts), np.uint64), np.zeros(len(starts), np.int64)
        for length in range(1, most_tokens + 1):
            last = starts + (length - 1)
            joined, sizes = joined * self.fingerprints[last, 1] + self.fingerprints[last, 0], sizes + self.sizes[last]
            solid = self.sizes[last] > 0
            yield length, starts[solid], joined[solid]
            goes_on = (self.room[starts] > length) & (sizes < most_characters)
            starts, joined, sizes = starts[goes_on], joined[goes_on], sizes[goes_on]
            if not len(starts):
                return


@dataclass(frozen=True, eq=False)
class Phrases:
    """A list of phrases, each with its kind, and the length of the longest."""

    table: Lookup  # its one field is `kind`
    most_tokens: int
    most_characters: int

    def matches(self, letters: Letters) -> Iterator[Matches]:
        """For each length in tokens, where phrases of the list stand."""
        for length, starts, fingerprints in letters.runs(self.most_tokens, self.most_characters):
            rows = self.table.keys.find(fingerprints)
            yield length, starts[rows >= 0], rows[rows >= 0]

    def columns(self, letters: Letters) -> dict[str, Column]:
        """The columns of `describe_matches`, for this list."""
        kinds = self.table.fields["kind"]
        found = ((length, starts, kinds.codes[rows]) for length, starts, rows in self.matches(letters))
        return describe_matches(found, kinds.values, len(letters.sizes))

    def stored(self, name: str, arrays: dict[str, Array]) -> dict[str, Any]:
        """Add its arrays, and return its settings."""
        return {"fields": self.table.stored(name, arrays), "reach": [self.most_tokens, self.most_characters]}

    @classmethod
    def restore(cls, name: str, settings: Any, contents: Contents) -> "Phrases":
        """The reverse of `stored`."""
        within = all(isinstance(most, int) and 0 <= most <= 2 * MAX_PHRASE_CHARACTERS for most in settings["reach"])
        require(within and "kind" in settings["fields"], f"the list {name} is invalid")
        return cls(Lookup.restore(name, settings["fields"], contents), *settings["reach"])


def read_phrases(path: PathLike, encoding: str | None) -> Phrases:
    """A word or phrase on each line. The next cell, after a tab or in a CSV file, is its kind."""
    name = display_name(path)
    kinds: dict[str, set[str]] = {}
    separators = "\t;," if os.fspath(path).lower().endswith(".csv") else "\t"
    for number, cells, _ in Table(path, encoding, _cuts_most_rows, separators, strip_lines=True).sample:
        phrase, kind, *_ = *cells, ""
        # A model with a template reads words as they are typed, and any other in their plain spelling.
        spellings = dict.fromkeys([_bare(phrase), _bare(normalize(phrase))])
        if max(map(len, spellings)) > MAX_PHRASE_CHARACTERS:
            problem = f"the line has over {MAX_PHRASE_CHARACTERS} characters. Give one word or phrase a line."
            raise InputError.at(name, number, problem)
        for spelling in filter(None, spellings):
            kinds.setdefault(spelling, set()).add(kind.strip())
    if not kinds:
        raise InputError.at(name, None, "the word list is empty. Give one word or phrase a line.")
    keys, longest = FingerprintIndex(fingerprint_strings(list(kinds))[:, 0]), max(map(len, kinds))
    field = Column.of([*("|".join(sorted(phrase_kinds)) for phrase_kinds in kinds.values()), ""])
    return Phrases(Lookup(keys, {"kind": field}), 2 * longest, longest)


def _cuts_most_rows(rows: list[Row]) -> float:
    """How well a separator suits a word list. A comma that cuts only a few of the lines is part of their phrases."""
    filled = [row for row in rows if any(map(str.strip, row.cells))]
    cut = sum(len(row.cells) > 1 for row in filled)
    return cut if 2 * cut > len(filled) else 0


def _bare(text: str) -> str:
    return "".join(text.casefold().split())


def describe_matches(found: Iterable[Matches], kinds: list[str], token_count: int) -> dict[str, Column]:
    """Of the matches (shortest first, with their kinds): the longest that `starts` at each token, that `ends`
    there and that passes `through` it; and the token's `place` in the longest of all.
    """
    starts, ends, through, place = np.zeros((4, token_count), np.int64)
    for length, firsts, codes in found:
        if not len(firsts):
            continue
        starts[firsts] = ends[firsts + (length - 1)] = described = 1 + codes * _LONG + (min(length, _LONG) - 1)
        for step in range(1, length - 1):
            through[firsts + step], place[firsts + step] = described, 3 + codes * len(_PLACES)
        place[firsts + (length - 1)] = 4 + codes * len(_PLACES)
        place[firsts] = 1 + (length > 1) + codes * len(_PLACES)
    sizes = [*map(str, range(1, _LONG)), f"{_LONG}+"]
    named = {"starts": starts, "ends": ends, "through": through}
    return {"place": _spell(place, kinds, _PLACES)} | {key: _spell(codes, kinds, sizes) for key, codes in named.items()}


def _spell(numbers: Array, kinds: list[str], details: Sequence[str]) -> Column:
    used = np.flatnonzero(np.bincount(numbers))
    parts = (divmod(number - 1, len(details)) for number in used.tolist())
    values = [f"{details[detail]} {kinds[kind]}".strip() if kind >= 0 else NO_MATCH for kind, detail in parts]
    return Column(values, np.searchsorted(used, numbers).astype(np.int32))
