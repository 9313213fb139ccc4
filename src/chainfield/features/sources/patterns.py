"""Features from Wapiti's patterns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from chainfield.document import Document
from chainfield.features.matrix import FeatureMatrix, Numbering
from chainfield.features.patterns.filling import WAPITI_PADDING, Filler, columns_of, extends_ascii
from chainfield.features.patterns.syntax import Pattern
from chainfield.features.sources import FeatureSource, NamedValues
from chainfield.native.jit import Array
from chainfield.runtime.store import Contents, require


@dataclass(frozen=True, eq=False)
class PatternSource(FeatureSource):
    """Each pattern gives each token one feature, with the name that Wapiti would give it."""

    stored_as = "patterns.v1"
    patterns: Sequence[Pattern]
    encoding: str | None = None  # of the text that Wapiti was trained on, if that was not UTF-8

    @property
    def columns(self) -> list[str]:
        return columns_of(self.patterns)

    def features(self, documents: Sequence[Document], number: Numbering) -> FeatureMatrix:
        filler = Filler(self.patterns, documents, WAPITI_PADDING, self.encoding)
        token_count = int(filler.bounds[-1])
        by_pattern = np.empty((len(self.patterns), token_count), np.uint64)
        for fingerprints, pattern in zip(by_pattern, self.patterns, strict=True):
            fingerprints[:] = filler.fingerprints(pattern)
        starts = np.arange(token_count + 1) * len(self.patterns)
        return FeatureMatrix(filler.bounds, starts, number(by_pattern.T.ravel()))

    def named_features(self, document: Document, tokens: range) -> Iterator[NamedValues]:
        """A match may cut a character in two. Such a name is not text, and `explain` finds no weight for it."""
        filler = Filler(self.patterns, [document], WAPITI_PADDING, self.encoding)
        by_pattern = [filler.names(pattern, np.array(tokens, np.int64)) for pattern in self.patterns]
        for place in range(len(tokens)):
            yield [(names[place].decode(self.encoding or "utf-8", "replace"), 1.0) for names in by_pattern]

    def template_names(self) -> list[str]:
        return [pattern.filled(["…"] * len(pattern.macros)) for pattern in self.patterns]

    def stored(self, arrays: dict[str, Array]) -> dict[str, Any]:
        settings = {"patterns": list(map(str, self.patterns))}
        return settings if self.encoding is None else {**settings, "encoding": self.encoding}

    @classmethod
    def restore(cls, settings: dict[str, Any], contents: Contents) -> Self:
        encoding = settings.get("encoding")
        require(encoding is None or extends_ascii(encoding), "its encoding is invalid")
        return cls(list(map(Pattern.parse, settings["patterns"])), encoding)
