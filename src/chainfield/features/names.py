"""The names of a model's features. Tagging needs only their fingerprints, but other toolkits' files hold names."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from chainfield.features.patterns.filling import extends_ascii
from chainfield.features.patterns.syntax import Pattern
from chainfield.native.jit import Array
from chainfield.native.strings import PackedStrings
from chainfield.runtime.store import Contents, require

# In a name, this stands for the _B of CRF++'s padding. No UTF-8 text has that byte, so it can be respelt safely.
PADDING_MARK = b"\xff"


@dataclass(frozen=True, eq=False)
class FeatureNames:
    """The names, in the order of the model's indexes, and what makes those features."""

    states: PackedStrings
    edges: PackedStrings
    patterns: tuple[Pattern, ...] = ()  # none for ready attributes
    follows_crfpp: bool = False  # if so, the names have PADDING_MARK
    # Ready attributes that only the first, and only the last, token of every training sequence had.
    first_marker: str | None = None
    last_marker: str | None = None
    file_encoding: str | None = None  # of the training files, where that was not the UTF-8 that the names are in

    def contents(self) -> Contents:
        """Its part of the model file."""
        settings = {
            "patterns": list(map(str, self.patterns)),
            "follows_crfpp": self.follows_crfpp,
            "markers": [self.first_marker, self.last_marker],
            "file_encoding": self.file_encoding,
        }
        arrays: dict[str, Array] = {}
        for key, names in {"states": self.states, "edges": self.edges}.items():
            arrays |= {f"{key}/text": names.data, f"{key}/lengths": np.diff(names.bounds).astype(np.uint32)}
        return Contents(settings, arrays)

    @classmethod
    def restore(cls, contents: Contents, state_count: int, edge_count: int) -> Self:
        """The reverse of `contents`, checked."""

        def names(key: str, count: int) -> PackedStrings:
            bounds = np.append(0, np.cumsum(contents.array(f"{key}/lengths", np.uint32, count), dtype=np.int64))
            return PackedStrings(contents.array(f"{key}/text", np.uint8, bounds[-1]), bounds)

        settings = contents.settings
        first, last = settings["markers"]
        require(all(isinstance(marker, str | None) for marker in (first, last)), "a feature's name is not text")
        patterns, follows_crfpp = tuple(map(Pattern.parse, settings["patterns"])), bool(settings["follows_crfpp"])
        encoding = settings.get("file_encoding")
        require(encoding is None or extends_ascii(encoding), "its encoding is invalid")
        states, edges = names("states", state_count), names("edges", edge_count)
        return cls(states, edges, patterns, follows_crfpp, first, last, encoding)
