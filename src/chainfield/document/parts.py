"""The small records that a Document holds."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from chainfield.pages import Finding, Shaped

if TYPE_CHECKING:
    from chainfield.native.strings import PackedStrings


@dataclass(frozen=True, slots=True)
class Span:
    """A labelled part of a document. Its `text` is `document.text[start:end]`. Offsets count code points, from 0."""

    start: int
    end: int
    label: str
    confidence: float | None = None
    text: str = field(default="", compare=False)  # a Document fills it in

    def as_dict(self) -> dict[str, Any]:
        """Its start, end, label and text, and its confidence if it has one."""
        described = {"start": self.start, "end": self.end, "label": self.label, "text": self.text}
        return described if self.confidence is None else {**described, "confidence": self.confidence}


@dataclass(frozen=True, slots=True)
class Alternative:
    """One way to tag a sentence."""

    tags: list[str]
    probability: float
    spans: list[Span]


@dataclass(frozen=True, slots=True)
class FieldDetail:
    """What a tagger says of a scan's field, beside its text."""

    found: Shaped[Finding]  # an empty list where the field is absent
    absence: float = 0.0  # the probability that the scan has no value for the field
    rival_page: int | None = None  # another page, from 1, that has a different value nearly as surely


@dataclass(frozen=True, eq=False)
class Attributes:
    """Features that came ready with the input. Token t has the entries starts[t]:starts[t + 1]."""

    starts: NDArray[np.int64]  # (n + 1,)
    names: "PackedStrings"
    values: NDArray[np.float64]  # (entries,)
    sequence_weights: NDArray[np.float64]  # (S,)


@dataclass(frozen=True, eq=False)
class Spacing:
    """How the n words of a treebank stood in its raw text."""

    has_space_after: NDArray[np.bool_]  # (n,)
    multiwords: dict[
        int, tuple[int, str]
    ]  # by its first word: how many words a token such as `don't` has, and its text
