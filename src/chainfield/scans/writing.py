"""The forms in which `extract` writes its results."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from chainfield.data.formats.jsonl import encode
from chainfield.data.formats.scan_records import field_objects
from chainfield.data.tables import as_text, encode_rows
from chainfield.pages import Finding, cells_of
from chainfield.scans.results import Extraction

_DETAILS = ("confidence", "page", "bbox")


def json_lines(results: Iterable[Extraction], has_fields: bool) -> Iterator[bytes]:
    """A record for each document."""
    for result in (result for result in results if result.error is None):
        record: dict[str, Any] = {"file": result.file}
        record |= {key: value for key, value in (("line", result.line), ("id", result.id)) if value is not None}
        record |= field_objects(result.fields)
        if not has_fields:
            record["entities"] = [{"label": one.label, "text": one.value, **one.details()} for one in result.entities]
        yield encode(record) + b"\n"


def csv_rows(results: Iterable[Extraction], names: Sequence[str], with_header: bool = True) -> Iterator[bytes]:
    """A row for each document; or with no `names` of fields, for each entity."""
    if not names:
        header = ["label", "text", *_DETAILS]
    else:
        header = [*names, *(f"{name} {detail}" for name in names for detail in (*_DETAILS, "near match"))]
    if with_header:
        # Without the byte-order mark, Excel does not take the file for UTF-8.
        yield "\ufeff".encode() + _row(["file", *header])
    for result in (result for result in results if result.error is None):
        file = result.file if result.line is None else f"{result.file}:{result.line}"
        if not names:
            yield b"".join(_row([file, one.label, one.value, *_cells(one)[:3]]) for one in result.entities)
        else:
            found = [next(iter(cells_of(result.fields.get(name, []))), None) for name in names]
            yield _row([file, *(one.value if one else "" for one in found), *(c for one in found for c in _cells(one))])


def _row(cells: list[str]) -> bytes:
    return encode_rows([[as_text(cell.encode(errors="backslashreplace").decode()) for cell in cells]], ",")


def _cells(found: Finding | None) -> list[str]:
    if found is None:
        return [""] * 4
    return [f"{found.confidence:.4f}", str(found.page), " ".join(f"{x:g}" for x in found.bbox), found.near_match or ""]
