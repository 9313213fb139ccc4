"""Fields or entities from a batch of scans, and the two forms in which they are written."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chainfield.alignment import token_spans
from chainfield.corpus import Data, listed
from chainfield.document import Document
from chainfield.errors import ChainfieldError, InputError, MissingExtraError
from chainfield.features.layout_tokens import require_boxes
from chainfield.files import STANDARD_INPUT, PathLike, display_name
from chainfield.formats.jsonl import encode
from chainfield.formats.records import Record, read_each
from chainfield.formats.request import Request
from chainfield.formats.spreadsheet import as_text, encode_rows
from chainfield.linear.field_model import FieldModel, with_fields
from chainfield.pages import Finding
from chainfield.scans.engines import OcrChoice
from chainfield.scans.folders import scans_in
from chainfield.scans.results import Extraction
from chainfield.scans.sources import ocr_of, read_document

if TYPE_CHECKING:
    from chainfield.tagger import Tagger

_RECORD_EXTENSIONS = (".jsonl", ".ndjson", ".json")
_DETAILS = ("confidence", "page", "bbox")


def extract(
    tagger: "Tagger", scans: Data, ocr: str | None = None, lang: str | None = None, encoding: str | None = None
) -> Iterator[Extraction]:
    """One result for each document, as it is read. A bad file or record gives a result with an `error`."""
    choice = ocr_of(tagger.origin, ocr, lang)
    for item in listed(scans):
        if isinstance(item, Document):
            yield _extraction(tagger, item)
        else:
            yield from _from_path(tagger, item, choice, encoding)


def json_lines(results: Iterable[Extraction], has_fields: bool) -> Iterator[bytes]:
    for result in (result for result in results if result.error is None):
        record: dict[str, Any] = {"file": result.file}
        record |= {key: value for key, value in (("line", result.line), ("id", result.id)) if value is not None}
        record["fields"] = {name: found.value for name, found in result.fields.items()}
        record["details"] = {name: found.details() for name, found in result.fields.items()}
        if not has_fields:
            record["entities"] = [{"label": one.label, "text": one.value, **one.details()} for one in result.entities]
        yield encode(record) + b"\n"


def csv_rows(results: Iterable[Extraction], names: Sequence[str] | None, with_header: bool = True) -> Iterator[bytes]:
    """A row for each document; or with no `names` of fields, for each entity."""
    if names is None:
        header = ["label", "text", *_DETAILS]
    else:
        header = [*names, *(f"{name} {detail}" for name in names for detail in (*_DETAILS, "near match"))]
    if with_header:
        # Without the byte-order mark, Excel does not take the file for UTF-8.
        yield "\ufeff".encode() + _row(["file", *header])
    for result in (result for result in results if result.error is None):
        file = result.file if result.line is None else f"{result.file}:{result.line}"
        if names is None:
            yield b"".join(_row([file, one.label, one.value, *_cells(one)[:3]]) for one in result.entities)
        else:
            found = list(map(result.fields.get, names))
            yield _row([file, *(one.value if one else "" for one in found), *(c for one in found for c in _cells(one))])


def _row(cells: list[str]) -> bytes:
    return encode_rows([[as_text(cell.encode(errors="backslashreplace").decode()) for cell in cells]], ",")


def _cells(found: Finding | None) -> list[str]:
    if found is None:
        return [""] * 4
    return [f"{found.confidence:.4f}", str(found.page), " ".join(f"{x:g}" for x in found.bbox), found.near_match or ""]


def _from_path(tagger: "Tagger", path: PathLike, ocr: OcrChoice | None, encoding: str | None) -> Iterator[Extraction]:
    try:
        if os.path.isdir(path):
            for scan in scans_in(path):
                yield from _from_path(tagger, scan, ocr, encoding)
        elif path == STANDARD_INPUT or Path(path).suffix.lower() in _RECORD_EXTENSIONS:
            for record in read_each(path, Request(labelled=False, encoding=encoding)):
                yield _from_record(tagger, record, display_name(path))
        else:
            yield _extraction(tagger, read_document(os.fspath(path), ocr, encoding))
    except MissingExtraError:
        raise  # every other image would fail in the same way
    except ChainfieldError as error:
        yield Extraction(display_name(path), error=str(error))


def _from_record(tagger: "Tagger", record: Document | InputError, file: str) -> Extraction:
    if isinstance(record, InputError):
        return Extraction(file, error=str(record))
    try:
        return _extraction(tagger, record)
    except InputError as error:
        return Extraction(file, error=str(error))


def _extraction(tagger: "Tagger", document: Document) -> Extraction:
    require_boxes([document])
    result = Extraction(document.source, pages=document.layout.pages)
    if isinstance(document.original, Record) and document.lines is not None:
        result = replace(result, line=int(document.lines[0]), id=document.original.fields.get("id"))
    model = tagger.model
    if not isinstance(model, FieldModel):
        tagged = tagger.tag(document, confidence=True)
        tagged = tagged if tagger.labels.scheme else replace(tagged, spans=token_spans(tagged))
        return replace(result, entities=tagged.layout.findings(tagged))
    tokens = model.tokenized(document)
    choices = model.choose([tokens])[0]
    found = sorted(tokens.layout.findings(with_fields(tokens, choices)), key=lambda one: list(choices).index(one.label))
    return replace(
        result,
        fields={one.label: replace(one, near_match=model.near_match(one.label, one.value)) for one in found},
        absent={name: choice.confidence for name, choice in choices.items() if not choice.stop},
    )
