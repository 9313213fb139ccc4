"""Ready OCR output: Tesseract's TSV, hOCR and ALTO. Each reader takes a file's content and its name."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from html.parser import HTMLParser
from itertools import zip_longest
from xml.parsers import expat

import numpy as np

from chainfield.errors import InputError
from chainfield.pages import Page

_TSV_COLUMNS = ("level", "page_num", "left", "top", "width", "height", "text")
_HOCR_WORDS = {"ocrx_word", "ocr_word"}
_HOCR_LINES = {"ocr_line", "ocrx_line", "ocr_header", "ocr_footer", "ocr_pageno", "ocr_caption", "ocr_textfloat"}
_HOCR_TEXT = _HOCR_WORDS | _HOCR_LINES
_HOCR_BOX = re.compile(r"(?:^|;)\s*bbox\s+([^;]*)")
_HOCR_CONFIDENCE = re.compile(r"(?:^|;)\s*x_wconf\s+([^;]*)")
_ALTO_BOX = ("HPOS", "VPOS", "WIDTH", "HEIGHT")
_LARGEST_COORDINATE = 1e9


@dataclass
class _Draft:
    """A page while it is read. A size of 0 is not known."""

    width: float = 0
    height: float = 0
    texts: list[str] = field(default_factory=list)
    boxes: list[Sequence[float]] = field(default_factory=list)
    confidences: list[float] = field(default_factory=list)

    def add(self, text: str, box: Sequence[float], confidence: float) -> None:
        if text.strip():
            # OCR reports only what it saw, so a soft hyphen is one that was printed.
            self.texts.append(" ".join(text.replace("\xad", "-").split()))
            self.boxes.append(box)
            self.confidences.append(confidence)

    def page(self) -> Page:
        corners = np.sort(np.array(self.boxes, float).reshape(-1, 2, 2), axis=1)
        right, bottom = corners.max(axis=(0, 1), initial=1.0).tolist()
        width, height = self.width if self.width > 0 else right, self.height if self.height > 0 else bottom
        return Page(width, height, self.texts, corners, confidences=np.array(self.confidences))


def _confidence(cell: str | None, whole: float) -> float:
    """From 0 to 1, of a number from 0 to `whole`. Text that comes with none, or with -1, is taken as it is."""
    try:
        share = float((cell or "").replace(",", ".")) / whole
    except ValueError:
        return 1.0
    return share if 0 <= share <= 1 else 1.0


def _numbers(cells: Sequence[str | None], count: int, name: str, line: int) -> list[float]:
    try:
        numbers = [float(cell or "nan") for cell in cells]
    except ValueError:
        numbers = [math.nan]
    if len(numbers) != count or not all(abs(number) <= _LARGEST_COORDINATE for number in numbers):
        raise InputError.at(name, line, "a position or size is missing or is not a number. Export the file again.")
    return numbers


def read_tesseract_tsv(text: str, name: str) -> list[Page]:
    """Tesseract quotes nothing, so a `"` is a character like any other."""
    pages: dict[float, _Draft] = {}
    header: list[str] = []
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        cells = line.split("\t")
        if set(_TSV_COLUMNS) <= set(names := [cell.strip().lower() for cell in cells]):
            if pages:
                raise InputError.at(name, number, "a second header starts here. Keep each scan in a file of its own.")
            header = names
        elif header and line.strip():
            row = dict(zip(header, cells, strict=False))
            level, page, left, top, width, height = _numbers([row.get(c) for c in _TSV_COLUMNS[:6]], 6, name, number)
            draft = pages.setdefault(page, _Draft())
            if level == 1:
                draft.width, draft.height = width, height
            elif level == 5:
                draft.add(
                    row.get("text", ""), (left, top, left + width, top + height), _confidence(row.get("conf"), 100)
                )
    if not pages:
        problem = f"this is not Tesseract's TSV, which has rows of {', '.join(_TSV_COLUMNS)}, unquoted, between tabs."
        raise InputError.at(name, None, f"{problem} Make one with `tesseract IMAGE OUT tsv`.")
    return [pages[number].page() for number in sorted(pages)]


def read_hocr(text: str, name: str) -> list[Page]:
    """The pages of an hOCR file, in words or in lines as it has them."""
    parser = _HocrParser(name)
    try:
        parser.feed(text)
        parser.close()
    except AssertionError:  # how html.parser refuses a broken declaration
        raise InputError.at(name, parser.getpos()[0], "the markup is damaged. Export the file again.") from None
    if not parser.pages:
        raise InputError.at(name, None, "this is not hOCR: it has no ocr_page. Give the OCR's own output.")
    if parser.open:
        raise InputError.at(name, None, "it ends in the middle of a page. Copy or export the file again.")
    return [draft.page() for draft in parser.pages]


@dataclass
class _Element:
    tag: str
    box: list[float] | None  # of a word or a line; the text of any other element is dropped
    is_word: bool = False
    confidence: float = 1.0
    is_rejected: bool = False  # a reading that the engine did not choose
    depth: int = 1  # counts plain elements of the same tag inside it
    parts: list[str] = field(default_factory=list)


class _HocrParser(HTMLParser):
    """Text belongs to the nearest word or line around it. An HTML parser knows no entities but HTML's own."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.pages: list[_Draft] = []
        self.open: list[_Element] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        classes = set((attributes.get("class") or "").split())
        title = re.sub(r'"[^"]*"', "", attributes.get("title") or "")
        box = _HOCR_BOX.search(title)
        if "ocr_page" in classes:
            size = _numbers(box[1].split(), 4, self.name, self.getpos()[0])[2:] if box else (0, 0)
            self.pages.append(_Draft(size[0], size[1]))
            self.open.append(_Element(tag, None))
        elif self.open and self.open[-1].is_rejected:
            self.open[-1].depth += tag == self.open[-1].tag
        elif self.open and _is_rejected(tag, classes, attributes.get("id") or ""):
            self.open.append(_Element(tag, None, is_rejected=True))
        elif self.open and classes & _HOCR_TEXT and (box or self.open[-1].box is None):
            corners = _numbers(box[1].split() if box else [], 4, self.name, self.getpos()[0])
            stated = _HOCR_CONFIDENCE.search(title)
            confidence = _confidence(stated[1] if stated else None, 100)
            self.open.append(_Element(tag, corners, bool(classes & _HOCR_WORDS), confidence))
        elif self.open and tag == self.open[-1].tag:
            self.open[-1].depth += 1

    def handle_data(self, data: str) -> None:
        # Between the boxes of single characters, Tesseract breaks and indents lines.
        if self.open and not (data.isspace() and self.open[-1].is_word):
            self.open[-1].parts.append(data)

    def handle_endtag(self, tag: str) -> None:
        if self.open and tag == self.open[-1].tag:
            self.open[-1].depth -= 1
            if not self.open[-1].depth and (element := self.open.pop()).box is not None:
                self.pages[-1].add("".join(element.parts), element.box, element.confidence)


def _is_rejected(tag: str, classes: set[str], name: str) -> bool:
    """The standard's way to mark another reading, and Tesseract's own under `lstm_choice_mode`."""
    return (tag == "del" and "alt" in classes) or ("ocrx_cinfo" in classes and name.startswith("choice_"))


def read_alto(content: bytes, name: str) -> list[Page]:
    """Expat fetches nothing by itself, and a file that declares an entity is refused."""
    parser = expat.ParserCreate(namespace_separator=" ")
    pages: list[_Draft] = []
    line_cells: list[str | None] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        tag, line = tag.rpartition(" ")[2], parser.CurrentLineNumber
        if tag == "Page":
            width, height = _numbers([attributes.get(key, "0") for key in ("WIDTH", "HEIGHT")], 2, name, line)
            pages.append(_Draft(width, height))
        elif tag == "TextLine":
            line_cells[:] = map(attributes.get, _ALTO_BOX)
        elif tag == "String" and pages:
            # A word's position is optional. Words that have only their line's are one piece.
            cells = [attributes.get(key, of_line) for key, of_line in zip_longest(_ALTO_BOX, line_cells)]
            left, top, width, height = _numbers(cells, 4, name, line)
            text, box = attributes.get("CONTENT", ""), (left, top, left + width, top + height)
            confidence = _confidence(attributes.get("WC"), 1)
            if "HPOS" not in attributes and pages[-1].boxes[-1:] == [box]:
                text = f"{pages[-1].texts.pop()} {text}"
                confidence = min(confidence, pages[-1].confidences.pop())
                pages[-1].boxes.pop()
            pages[-1].add(text, box, confidence)
        elif tag == "HYP" and pages and pages[-1].texts:
            pages[-1].texts[-1] += "-"

    def refuse_entity(*_: object) -> None:
        problem = "it declares an XML entity, which ALTO has no use for. Remove its DOCTYPE."
        raise InputError.at(name, parser.CurrentLineNumber, problem)

    parser.StartElementHandler, parser.EntityDeclHandler = start, refuse_entity
    try:
        parser.Parse(content, True)
    except InputError:
        raise
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise InputError.at(name, None, f"its XML cannot be read ({error}). Export it again, as UTF-8.") from None
    if not pages:
        raise InputError.at(name, None, "this is not ALTO: it has no Page. Give the OCR's own output.")
    return [draft.page() for draft in pages]
