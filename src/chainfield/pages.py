"""Text on a page: what OCR gives, and where a scanned document's tokens stand."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Box = tuple[float, float, float, float]  # left, top, right, bottom


@dataclass(frozen=True, eq=False)
class Page:
    """m pieces of text, each a word or a whole line, in any order. The origin is the top left corner."""

    width: float
    height: float
    texts: list[str]
    boxes: NDArray[np.float64]  # (m, 4): left, top, right, bottom

    def __post_init__(self) -> None:
        object.__setattr__(self, "boxes", np.asarray(self.boxes, np.float64).reshape(len(self.texts), 4))


@dataclass(frozen=True, eq=False)
class Layout:
    """Where each of a document's n tokens stands. A sentence is a page."""

    pages: Sequence[Page]
    page_of: NDArray[np.int64]  # (n,): from 0
    piece_of: NDArray[np.int64]  # (n,): which of its page's texts the token is, or was cut from
    boxes: NDArray[np.float64]  # (n, 4)

    def box_around(self, first: int, stop: int) -> Box:
        """Around tokens first:stop, which are on one page."""
        boxes = self.boxes[first:stop]
        left, top = boxes[:, :2].min(axis=0).round(1).tolist()
        right, bottom = boxes[:, 2:].max(axis=0).round(1).tolist()
        return left, top, right, bottom
