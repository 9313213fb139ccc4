"""From what the user names, such as folders, images and records, to documents."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from chainfield.data.corpus import Data, listed
from chainfield.data.formats.record_reader import read_each
from chainfield.data.formats.request import ReadRequest
from chainfield.data.formats.scan_records import scan_document
from chainfield.data.tag_summary import scheme_of
from chainfield.document import Document
from chainfield.errors import ChainfieldError, DataWarning, InputError, MissingExtraError, OutputError
from chainfield.models.options import ScanOptions
from chainfield.pages import FieldValue, cells_of
from chainfield.runtime.files import PathLike, check_writable
from chainfield.runtime.ledger import note_input
from chainfield.runtime.progress import Progress
from chainfield.scans.fields.table import ValueTable, read_values
from chainfield.scans.geometry.reader import ScanReader
from chainfield.scans.geometry.tokens import in_reading_order
from chainfield.scans.ocr.engines import TESSERACT, OcrChoice, choose_ocr
from chainfield.scans.ocr.folders import scans_in
from chainfield.scans.ocr.reading import NeedsOcrError, is_scan, read_scan
from chainfield.scans.results import scan_name

_SAMPLE_DOCUMENTS = 200
_RECORD_EXTENSIONS = (".jsonl", ".ndjson", ".json")


def read_document(path: str, ocr: OcrChoice | None, encoding: str | None = None) -> Document:
    """One scan as a raw document with its pages."""
    return replace(scan_document(read_scan(path, ocr, encoding)), source=path)


def ocr_of(reader: ScanReader, engine: str | None, language: str | None, threads: int | None) -> OcrChoice | None:
    """The model's choice of OCR, unless the user names another engine or language."""
    if engine is None and language is None:
        return OcrChoice(reader.ocr, reader.lang, threads) if reader.ocr and reader.lang else None
    # Tesseract reads every language, so another language is no reason to leave it.
    engine = engine or (TESSERACT if reader.ocr == TESSERACT else None)
    return replace(choose_ocr([], engine, language or reader.lang), threads=threads)


def ocr_for(documents: Sequence[Document], engine: str | None, language: str | None) -> OcrChoice | None:
    """What will read images for a model that was trained without any. With no script to go by, `extract` will ask."""
    sample = documents[:: 1 + len(documents) // _SAMPLE_DOCUMENTS]
    try:
        return choose_ocr(_texts(sample), engine, language)
    except ChainfieldError:
        if engine or language:
            raise
        return None


def ready_for_training(
    documents: list[Document], options: ScanOptions, reader: ScanReader
) -> tuple[list[Document], ScanReader]:
    """Tagged tokens with boxes, in the order that the options ask for; and the reader that will do the same."""
    for document in (document for document in documents if document.layout is None):
        problem = 'this has no "bboxes". Give them in every record; or in none, without --reading-order, --ocr, --lang.'
        raise document.error(problem)
    if options.reading_order:
        scheme = scheme_of(documents)
        documents = [in_reading_order(document, scheme) for document in documents]
    ocr = ocr_for(documents, options.ocr, options.lang)
    return documents, replace(with_ocr_settings(reader, ocr), reading_order=options.reading_order)


def with_ocr_settings(reader: ScanReader, ocr: OcrChoice | None) -> ScanReader:
    """The reader that remembers this engine and language."""
    return reader if ocr is None else replace(reader, ocr=ocr.engine, lang=ocr.language)


def refuse_scans(data: Data, remedy: str = "Name the table of their values with --fields.") -> None:
    """Refuse scans where labelled records are needed."""
    for path in (item for item in listed(data) if not isinstance(item, Document)):
        if os.path.isdir(path) or is_scan(path):
            raise InputError.at(os.fspath(path), None, f"scans have no labels of their own. {remedy}")


def check_output(path: PathLike) -> None:
    """Fail now if a file cannot be written, or is a scan: `--report new/*.pdf` takes the first for its own name."""
    if os.path.isfile(path) and is_scan(path):
        raise OutputError(f"{path}: this is a scan, and would be lost. Choose another output path.")
    if path != "-":
        check_writable(path)


def with_values(data: Data, table: PathLike, encoding: str | None, format: str | None) -> ValueTable:
    """The scans that `data` names, each with its row of the table."""
    if format is not None:
        raise ChainfieldError("--format does not apply to scans. Leave it out.")
    paths: list[str] = []
    records: dict[str, Document] = {}
    for item in listed(data):
        if not isinstance(item, Document) and holds_records(item):
            records |= _records_in(item)
        elif not isinstance(item, Document) and (os.path.isdir(item) or is_scan(item)):
            paths += scans_in(item) if os.path.isdir(item) else [os.fspath(item)]
        else:
            name = item.source if isinstance(item, Document) else os.fspath(item)
            problem = "there is no such file or folder" if not os.path.exists(name) else "this is not a scan"
            raise InputError.at(name, None, f"{problem}. With --fields, give images, PDFs, OCR files or their folders.")
    if not paths and not records:
        raise InputError("there are no scans. Give images, PDFs, OCR files or their folders.")
    for path in paths:
        note_input(path)
    return replace(read_values(table, [*dict.fromkeys(paths), *records], encoding), records=records)


def holds_records(path: PathLike) -> bool:
    """Whether a file's name is that of JSON records, each of which is a scan."""
    return Path(path).suffix.lower() in _RECORD_EXTENSIONS


def _records_in(path: PathLike) -> dict[str, Document]:
    records = {}
    for record in read_each(path, ReadRequest(labelled=False)):
        if isinstance(record, InputError):
            raise record
        line = None if record.lines is None else int(record.lines[0])
        scan = scan_document(record.require_layout().pages)
        records[scan_name(record.source, line)] = replace(scan, source=record.source, lines=record.lines)
    return records


def read_for_training(
    table: ValueTable, options: ScanOptions, threads: int | None, progress: Progress
) -> tuple[list[Document], OcrChoice | None]:
    """The scans with their values, and the OCR that their script calls for. An unreadable one is left out."""
    documents: list[Document] = []
    images = []
    for path in table.rows:
        try:
            documents += _labelled([path], table, None)
        except NeedsOcrError:
            images.append(path)
    if not images:
        ocr = ocr_for(documents, options.ocr, options.lang)
    else:
        texts = [*_texts(documents), *(value for path in images for value in _cells(table.rows[path]))]
        ocr = replace(choose_ocr(texts, options.ocr, options.lang), threads=threads)
        progress.say(f"reading {len(images):,} scans with {ocr.engine} ({ocr.language})")
        for number, document in enumerate(_labelled(images, table, ocr), 1):
            documents.append(document)
            if number % 10 == 0:
                progress.say(f"read {number:,} of {len(images):,}")
    if not documents:
        raise InputError("no scan could be read. Mend the files that the warnings name.")
    return documents, ocr


def read_for_scoring(table: ValueTable, ocr: OcrChoice | None) -> Iterator[Document]:
    """The scans with their values. An unreadable one is a blank page, so that its values count as missed."""
    for path, fields in table.rows.items():
        yield next(_labelled([path], table, ocr, "Its values count as missed."), scan_document([], fields))


def _labelled(
    paths: Iterable[str], table: ValueTable, ocr: OcrChoice | None, outcome: str = "It is left out of training."
) -> Iterator[Document]:
    for path in paths:
        try:
            scan = table.records[path] if path in table.records else read_document(path, ocr)
            yield replace(scan, fields=table.rows[path])
        except (MissingExtraError, NeedsOcrError):
            raise
        except ChainfieldError as error:
            warnings.warn(f"{error} {outcome}", DataWarning, stacklevel=2)


def _texts(documents: Iterable[Document]) -> list[str]:
    return [text for document in documents for text in (document.text, *_cells(document.fields or {}))]


def _cells(fields: Mapping[str, FieldValue]) -> list[str]:
    return [cell for value in fields.values() for cell in cells_of(value)]
