"""Lists of phrases, and where they stand in a text: users' word lists, and the spans of the training data.

A phrase matches a run of whole tokens that spells it, ignoring case and spaces. So a list needs no tokeniser,
and serves words and characters alike. A user's list may hold patterns too.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from chainfield.data.normalize import normalize
from chainfield.data.tables import Row, Table
from chainfield.document import Column, Document
from chainfield.errors import InputError
from chainfield.features.derived.letters import Letters, bare
from chainfield.features.derived.lookup import Lookup
from chainfield.features.derived.patterns import Pattern, is_pattern, pattern_matches
from chainfield.native.fingerprints import FingerprintIndex, fingerprint_strings
from chainfield.native.jit import Array, as_kernel_array
from chainfield.runtime.files import PathLike, display_name
from chainfield.runtime.store import Contents, record, require

MAX_PHRASE_CHARACTERS = 256
NO_MATCH = "-"


class Entry(NamedTuple):
    """One line of a user's list."""

    line: int
    text: str
    kind: str


@dataclass(frozen=True, eq=False)
class Phrases:
    """A list of phrases, each with its kind, and the length of the longest."""

    table: Lookup  # its one field is `kind`
    most_tokens: int
    most_characters: int
    patterns: tuple[Pattern, ...] = ()

    @classmethod
    def of(cls, entries: Iterable[Entry], file_name: str) -> "Phrases":
        """The list of a user's phrases and patterns. A bad one is named with its line."""
        kinds: dict[str, set[str]] = {}
        patterns = []
        for line, text, kind in entries:
            if is_pattern(text):
                try:
                    patterns.append(Pattern(text, kind, line))
                except ValueError as error:
                    problem = f"the pattern {text:.80} is invalid: {error}."
                    raise InputError.at(file_name, line, f"{problem} Write it as for Python's re module.") from None
                continue
            for spelling in spellings_of(text):
                if len(spelling) > MAX_PHRASE_CHARACTERS:
                    problem = f"the line has over {MAX_PHRASE_CHARACTERS} characters. Give one word or phrase a line."
                    raise InputError.at(file_name, line, problem)
                kinds.setdefault(spelling, set()).add(kind)
        keys, longest = FingerprintIndex(fingerprint_strings(list(kinds))[:, 0]), max(map(len, kinds), default=0)
        field = Column.of([*("|".join(sorted(phrase_kinds)) for phrase_kinds in kinds.values()), ""])
        return cls(Lookup(keys, {"kind": field}), 2 * longest, longest, tuple(patterns))

    @cached_property
    def kinds(self) -> list[str]:
        """Those of the phrases, and then those that only patterns have."""
        of_phrases = self.table.fields["kind"].values
        return [*of_phrases, *sorted({pattern.kind for pattern in self.patterns}.difference(of_phrases))]

    @cached_property
    def _kind_codes(self) -> Array:
        return as_kernel_array(self.table.fields["kind"].codes, np.int32)

    @cached_property
    def _kind_codes_of_patterns(self) -> Array:
        return Column.of(pattern.kind for pattern in self.patterns).numbered_by(self.kinds)

    @property
    def has_kinds(self) -> bool:
        """Whether every phrase and pattern has a kind."""
        return all(self.table.fields["kind"][:-1].used_values()) and all(pattern.kind for pattern in self.patterns)

    def followed_by(self, other: "Phrases") -> "Phrases":
        """Both lists as one. A phrase that is in both has its kind from this one."""
        reach = max(self.most_tokens, other.most_tokens), max(self.most_characters, other.most_characters)
        return Phrases(self.table.followed_by(other.table), *reach, self.patterns + other.patterns)

    def found(self, letters: Letters, documents: Sequence[Document]) -> list[Array]:
        """The matches of phrases and patterns, in groups (M, 3): each one's first token, end, and number in `kinds`.

        The shortest come first. Within one length come the patterns, from the last to the first, and then the phrases.
        """
        of_phrases = letters.matches(self.table.keys, self._kind_codes, self.most_tokens, self.most_characters)
        if not self.patterns or not len(of_patterns := pattern_matches(self.patterns, documents)):
            return [of_phrases]
        of_patterns = of_patterns[np.argsort(-of_patterns[:, 2], kind="stable")]
        of_patterns[:, 2] = self._kind_codes_of_patterns[of_patterns[:, 2]]
        both = [(matches, matches[:, 1] - matches[:, 0]) for matches in (of_patterns, of_phrases)]
        all_lengths = np.union1d(both[0][1], both[1][1])
        return [matches[lengths == length] for length in all_lengths for matches, lengths in both]

    def stored(self, name: str, arrays: dict[str, Array]) -> dict[str, Any]:
        """Add its arrays, and return its settings."""
        settings = {"fields": self.table.stored(name, arrays), "reach": [self.most_tokens, self.most_characters]}
        return settings | {"patterns": list(map(asdict, self.patterns))} if self.patterns else settings

    @classmethod
    def restore(cls, name: str, settings: Any, contents: Contents) -> "Phrases":
        """The reverse of `stored`."""
        within = all(isinstance(most, int) and 0 <= most <= 2 * MAX_PHRASE_CHARACTERS for most in settings["reach"])
        require(within and "kind" in settings["fields"], f"the list {name} is invalid")
        most_tokens, most_characters = settings["reach"]
        patterns = tuple(record(Pattern, stored) for stored in settings.get("patterns", ()))
        return cls(Lookup.restore(name, settings["fields"], contents), most_tokens, most_characters, patterns)


def read_phrases(path: PathLike, encoding: str | None) -> Phrases:
    """A word list, which must not be empty."""
    entries = [entry for entry in read_entries(path, encoding) if spellings_of(entry.text)]
    if not entries:
        raise InputError.at(display_name(path), None, "the word list is empty. Give one word or phrase a line.")
    return Phrases.of(entries, display_name(path))


def read_entries(path: PathLike, encoding: str | None, kind_cells: int = 1) -> list[Entry]:
    """A word, a phrase or a /regex/ on each line. The next cell, after tabs or in a CSV file, is its kind.

    A kind may have up to `kind_cells` cells, which it keeps with tabs between them.
    """
    separators = "\t;," if os.fspath(path).lower().endswith(".csv") else "\t"
    entries = []
    for line, cells, _ in Table(path, encoding, _cuts_most_rows, separators, strip_lines=True).sample:
        text, *others = map(str.strip, cells or [""])
        kind = "\t".join([*filter(None, others)][:kind_cells])
        if text or kind:
            entries.append(Entry(line, text, kind))
    return entries


def spellings_of(phrase: str) -> list[str]:
    """What a phrase is matched as. A model with a template reads words as typed, and any other in plain spelling."""
    return list(filter(None, dict.fromkeys([bare(phrase), bare(normalize(phrase))])))


def _cuts_most_rows(rows: list[Row]) -> float:
    """How well a separator suits a word list. A comma that cuts only a few of the lines is part of their phrases."""
    filled = [row for row in rows if any(map(str.strip, row.cells))]
    cut = sum(len(row.cells) > 1 for row in filled)
    return cut if 2 * cut > len(filled) else 0
