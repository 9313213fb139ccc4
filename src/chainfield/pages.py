"""Text on a page: what OCR gives, and where a scanned document's tokens stand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from itertools import compress
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Box = tuple[float, float, float, float]  # left, top, right, bottom
ValueType = Literal["text", "number", "date"]
Cell = TypeVar("Cell")
Converted = TypeVar("Converted")
# A field holds one value, a list of values, or a list of rows such as an invoice's line items.
Shaped: TypeAlias = Cell | list[Cell] | list[dict[str, Cell]]
FieldValue: TypeAlias = Shaped[str]


def cells_of(shaped: Shaped[Cell]) -> list[Cell]:
    """All the single values that a field holds, in order."""
    items: list[Any] = shaped if isinstance(shaped, list) else [shaped]
    return [cell for item in items for cell in (item.values() if isinstance(item, dict) else [item])]


def has_rows(shaped: Shaped[Any]) -> bool:
    """Whether a field holds a list of rows."""
    return isinstance(shaped, list) and any(isinstance(item, dict) for item in shaped)


def map_cells(convert: Callable[[Cell], Converted], shaped: Shaped[Cell]) -> Shaped[Converted]:
    """The same shape, with each single value converted."""

    def converted(part: Any) -> Any:
        return {column: convert(cell) for column, cell in part.items()} if isinstance(part, dict) else convert(part)

    return list(map(converted, shaped)) if isinstance(shaped, list) else converted(shaped)


@dataclass(frozen=True)
class FieldSpec:
    """What a model knows of one of its fields."""

    name: str
    type: ValueType = "text"  # of its values, unless they are rows
    is_list: bool = False  # it holds several values, or rows
    columns: dict[str, ValueType] = field(default_factory=dict)  # of its rows; none for a field without rows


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
    # (m,): how sure OCR is of each piece, from 0 to 1. By default all are 1, as for text that needed no OCR.
    confidences: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        object.__setattr__(self, "boxes", np.asarray(self.boxes, np.float64).reshape(len(self.texts), 4))
        confidences = self.confidences if len(self.confidences) else np.ones(len(self.texts))
        object.__setattr__(self, "confidences", np.asarray(confidences, np.float64).reshape(len(self.texts)))

    def where(self, is_kept: NDArray[np.bool_]) -> "Page":
        """The page with only some of its pieces."""
        texts = list(compress(self.texts, is_kept))
        return replace(self, texts=texts, boxes=self.boxes[is_kept], confidences=self.confidences[is_kept])

    def as_scanned(self, box: Box) -> Box:
        """Where a box of this page is in its file."""
        return tuple(turned(np.array([box]), self.width, self.height, -self.turns)[0].round(1).tolist())

    def upright(self, box: Box) -> Box:
        """The reverse of `as_scanned`."""
        width, height = (self.height, self.width) if self.turns % 2 else (self.width, self.height)
        return tuple(turned(np.array([box]), width, height, self.turns)[0].tolist())


@dataclass(frozen=True)
class Finding:
    """A field's value, a cell of one of its rows, or an entity. `value` is always text from the page."""

    label: str  # the name of the field or of the row's column, or the entity's type
    value: str
    confidence: float
    page: int  # from 1
    bbox: Box  # on that page as its file has it, upright or not
    near_match: str | None = None  # a value from training that is nearly the same
    parsed: date | Decimal | None = None  # None for text, and for a date or a number that could be read in two ways

    @property
    def typed(self) -> str:
        """An ISO date, a decimal number such as `-1234.50`, or else the page's text."""
        if self.parsed is None:
            return self.value
        return self.parsed.isoformat() if isinstance(self.parsed, date) else f"{self.parsed:f}"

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

    def ocr_confidence(self, first: int, stop: int) -> float:
        """How sure OCR is of the tokens first:stop: as sure as of the piece that it read worst."""
        places = zip(self.page_of[first:stop].tolist(), self.piece_of[first:stop].tolist(), strict=True)
        return min((float(self.pages[page].confidences[piece]) for page, piece in places), default=1.0)

    def place_of(self, first: int, stop: int) -> tuple[int, Box]:
        """The page, counted from 1, of the tokens first:stop; and the box around them, as the page's file has it."""
        left, top = self.boxes[first:stop, :2].min(axis=0).tolist()
        right, bottom = self.boxes[first:stop, 2:].max(axis=0).tolist()
        page = int(self.page_of[first])
        return page + 1, self.pages[page].as_scanned((left, top, right, bottom))
