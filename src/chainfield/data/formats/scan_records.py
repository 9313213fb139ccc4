"""The JSON records of scans: {"tokens", "bboxes", "width", "height"}, and {"lines", "fields"}."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from operator import attrgetter
from typing import Any

import numpy as np

from chainfield.document import Document
from chainfield.errors import InputError
from chainfield.pages import FieldValue, Finding, Layout, Page, Shaped, map_cells

_LARGEST_COORDINATE = 1e9


def scan_document(pages: Sequence[Page], fields: Mapping[str, FieldValue] | None = None) -> Document:
    """Pages of text, with the values of their fields if they are for training. The tagger will cut it into tokens."""
    text = "\n".join(piece for page in pages for piece in page.texts)
    return replace(Document.from_text(text), layout=Layout.of(pages), fields=None if fields is None else dict(fields))


def is_lines_record(record: dict[str, Any]) -> bool:
    """Whether a record is a scan's lines of text with their boxes."""
    lines = record.get("lines")
    if not isinstance(lines, list) or "tokens" in record:
        return False
    return "text" not in record or any(isinstance(line, dict) and "bbox" in line for line in lines)


def lines_document(record: dict[str, Any], labelled: bool) -> Document:
    """A line may have a "page", counted from 1."""
    by_page: dict[int, list[dict[str, Any]]] = {}
    for line in record["lines"]:
        if not isinstance(line, dict) or not isinstance(line.get("text"), str) or "bbox" not in line:
            raise InputError(f'the line {json.dumps(line):.60} is incomplete. Give it a "text" and a "bbox".')
        number = line.get("page", 1)
        if type(number) not in (int, float) or number not in range(1, 10_001):  # pandas writes 1.0
            raise InputError(f'a line\'s "page" is {number!r:.20}. Give a whole number from 1 to 10,000.')
        by_page.setdefault(int(number), []).append(line)
    lines_of_pages = (by_page.get(number, []) for number in range(1, max(by_page, default=1) + 1))
    pages = [
        _page(record, [line["text"] for line in lines], [line["bbox"] for line in lines]) for lines in lines_of_pages
    ]
    return scan_document(pages, _values(record) if labelled else None)


def with_boxes(document: Document, record: dict[str, Any]) -> Document:
    """A document of a record's tokens, with their boxes if the record has them."""
    if record.get("bboxes") is None:
        return document
    if not isinstance(record["bboxes"], list) or len(record["bboxes"]) != len(document):
        raise InputError(f'"bboxes" is not a list of {len(document)}, one for each token. Make them match.')
    page = _page(record, document.tokens, record["bboxes"])
    return replace(document, layout=Layout([page], np.zeros(len(document), int), np.arange(len(document)), page.boxes))


def predictions(document: Document, with_details: bool) -> dict[str, Any]:
    """What tagging adds to a scan's record: its fields, or from a span model its entities."""
    if document.fields is None:
        hidden = () if with_details else ("confidence",)
        entities = ({"label": one.label, "text": one.value, **one.details()} for one in document.findings())
        return {"entities": [{key: value for key, value in one.items() if key not in hidden} for one in entities]}
    found = {name: document.field_details[name].found for name in document.fields}
    return field_objects(found, with_details)


def field_objects(found: Mapping[str, Shaped[Finding]], with_details: bool = True) -> dict[str, Any]:
    """A record's "fields", "values" and "details". They have the same keys, and each field the same shape in all."""
    parts: dict[str, Callable[[Finding], object]] = {"fields": attrgetter("value"), "values": attrgetter("typed")}
    if with_details:
        parts["details"] = Finding.details
    return {key: {name: map_cells(part, value) for name, value in found.items()} for key, part in parts.items()}


def _values(record: dict[str, Any]) -> dict[str, FieldValue]:
    fields = record.get("fields")
    if not isinstance(fields, dict):
        raise InputError('the record has "lines" but no "fields". Give an object of each field\'s name and value.')
    values = {name: _value(name, value) for name, value in fields.items()}
    return {name: value for name, value in values.items() if value}


def _value(name: str, value: Any) -> FieldValue:
    """Without its empty cells and rows."""
    if not isinstance(value, list):
        return _cell(name, value)
    if not all(isinstance(item, dict) for item in value):
        return [cell for item in value if (cell := _cell(name, item))]
    rows = ({column: cell for column in row if (cell := _cell(name, row[column]))} for row in value)
    return [row for row in rows if row]


def _cell(name: str, value: Any) -> str:
    if value is None:
        return ""
    if type(value) not in (str, int, float):
        remedy = "Give its text, a list of texts, a list of rows whose cells are texts, or null if it is absent."
        raise InputError(f"the field {name!r} holds {json.dumps(value):.40}. {remedy}")
    text = value if isinstance(value, str) else f"{Decimal(str(value)):f}"
    return text if text.strip() else ""


def _page(record: dict[str, Any], texts: list[str], boxes: list[Any]) -> Page:
    for box in boxes:
        if not isinstance(box, list) or len(box) != 4 or not all(map(_is_coordinate, box)):
            raise InputError(f"the box {json.dumps(box):.60} is not four numbers. Give [left, top, right, bottom].")
    corners = np.array(boxes, float).reshape(-1, 2, 2)
    # [left, top, width, height] is the usual mistake, and turns most boxes inside out.
    if np.count_nonzero((corners[:, 1] < corners[:, 0]).any(axis=1)) > len(boxes) / 2:
        raise InputError("most boxes end before they start. Give [left, top, right, bottom], with y growing downwards.")
    try:
        "".join(texts).encode()
    except UnicodeError:
        raise InputError("a line holds half a surrogate pair, which is not text. Remove it.") from None
    size = corners.max(axis=(0, 1), initial=1.0).tolist()
    for axis, name in enumerate(("width", "height")):
        if record.get(name) is not None:
            if not _is_coordinate(record[name]) or record[name] <= 0:
                raise InputError(f'"{name}" is {json.dumps(record[name]):.20}. Give a number above 0, or leave it out.')
            size[axis] = record[name]
    return Page(size[0], size[1], texts, np.sort(corners, axis=1))


def _is_coordinate(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= _LARGEST_COORDINATE
