"""The forms in which `extract` writes its results."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from chainfield.data.formats.jsonl import encode
from chainfield.data.formats.scan_records import field_objects
from chainfield.data.tables import as_text, encode_rows
from chainfield.data.workbooks import Cell, write_workbook
from chainfield.pages import FieldSpec
from chainfield.scans.results import Extraction
from chainfield.scans.sheets.layouts import EntityLayout, TextLayout, workbook_layouts


def json_lines(results: Iterable[Extraction], has_fields: bool) -> Iterator[bytes]:
    """A record for each document."""
    for result in (result for result in results if result.error is None):
        record: dict[str, Any] = {"file": result.file}
        record |= {key: value for key, value in (("line", result.line), ("id", result.id)) if value is not None}
        record |= field_objects(result.fields)
        if not has_fields:
            record["entities"] = [{"label": one.label, "text": one.value, **one.details()} for one in result.entities]
        yield encode(record) + b"\n"


def csv_rows(results: Iterable[Extraction], fields: Sequence[FieldSpec], with_header: bool = True) -> Iterator[bytes]:
    """A row for each document or line item; or with no `fields`, for each entity."""
    layout = TextLayout(fields) if fields else EntityLayout()
    if with_header:
        # Without the byte-order mark, Excel does not take the file for UTF-8.
        yield "\ufeff".encode() + _encoded([layout.header()])
    for result in (result for result in results if result.error is None):
        yield _encoded(layout.rows(result))


def workbook_bytes(results: Iterable[Extraction], fields: Sequence[FieldSpec]) -> Iterator[bytes]:
    """A sheet of documents, and one for each field of line items; or with no `fields`, a sheet of entities."""
    # A workbook is written whole, so the pages, which take the most memory, are not kept for it.
    read = [replace(result, pages=()) for result in results if result.error is None]
    layouts = workbook_layouts(fields, read)
    sheets: dict[str, list[Sequence[Cell]]] = {
        title: [layout.header(), *(row for result in read for row in layout.rows(result))]
        for title, layout in layouts.items()
    }
    write_workbook(content := io.BytesIO(), sheets)
    yield content.getvalue()


def _encoded(rows: Iterable[Sequence[Cell]]) -> bytes:
    return encode_rows((list(map(_as_text, row)) for row in rows), ",")


def _as_text(cell: Cell) -> str:
    return "" if cell is None else as_text(str(cell).encode(errors="backslashreplace").decode())
