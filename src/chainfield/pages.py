"""Text on a page: what OCR gives, and where a scanned document's tokens stand."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Box = tuple[float, float, float, float]  # left, top, right, bottom


def turned(boxes: NDArray[np.float64], width: float, height: float, turns: int) -> NDArray[np.float64]:
    """Where `boxes` (m, 4) are once their page, of this size, is turned clockwise by so many quarters."""
    across, down = boxes[:, ::2], boxes[:, 1::2]
    for _ in range(turns % 4):
        across, down, width, height = height - down, across, height, width
    return np.sort(np.stack([across, down], axis=2), axis=1).reshape(-1, 4)


@dataclass(frozen=True, eq=False)
class Page:
    """m pieces of text, each a word or a whole line, in any order, on an upright page whose origin is its top left."""

    width: float
    height: float
    texts: list[str]
    boxes: NDArray[np.float64]  # (m, 4): left, top, right, bottom
    turns: int = 0  # the clockwise quarter turns that set the scan upright

    def __post_init__(self) -> None:
        object.__setattr__(self, "boxes", np.asarray(self.boxes, np.float64).reshape(len(self.texts), 4))

    def as_scanned(self, box: Box) -> Box:
        """Where a box of this page is in its file."""
        return tuple(turned(np.array([box]), self.width, self.height, -self.turns)[0].round(1).tolist())

    def upright(self, box: Box) -> Box:
        """The reverse of `as_scanned`."""
        width, height = (self.height, self.width) if self.turns % 2 else (self.width, self.height)
        return tuple(turned(np.array([box]), width, height, self.turns)[0].tolist())


@dataclass(frozen=True)
class Finding:
    """A field's value, or an entity. The value is always text from the page."""

    label: str  # the field's name, or the entity's type
    value: str
    confidence: float
    page: int  # from 1
    bbox: Box  # on that page as its file has it, upright or not
    near_match: str | None = None  # a value from training that is nearly the same

    def details(self) -> dict[str, Any]:
        """Its confidence and its place, as JSON holds them."""
        details = {"confidence": round(self.confidence, 6), "page": self.page, "bbox": list(self.bbox)}
        return details if self.near_match is None else {**details, "near_match": self.near_match}


@dataclass(frozen=True, eq=False)
class Layout:
    """Where each of a document's n tokens stands. Until its text is cut into tokens, n is 0."""

    pages: Sequence[Page]
    page_of: NDArray[np.int64]  # (n,): from 0
    piece_of: NDArray[np.int64]  # (n,): which of its page's texts the token is, or was cut from
    boxes: NDArray[np.float64]  # (n, 4)

    @classmethod
    def of(cls, pages: Sequence[Page]) -> "Layout":
        """The layout of pages whose text is not yet cut into tokens."""
        return cls(pages, np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 4)))

    def place_of(self, first: int, stop: int) -> tuple[int, Box]:
        """The page, counted from 1, of the tokens first:stop; and the box around them, as the page's file has it."""
        left, top = self.boxes[first:stop, :2].min(axis=0).tolist()
        right, bottom = self.boxes[first:stop, 2:].max(axis=0).tolist()
        page = int(self.page_of[first])
        return page + 1, self.pages[page].as_scanned((left, top, right, bottom))
