"""From what the user names, such as folders, images and records, to documents."""

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from chainfield.corpus import Data, Origin, listed
from chainfield.document import Document, joined_bounds, joined_labels
from chainfield.errors import ChainfieldError, DataWarning, InputError, MissingExtraError
from chainfield.features.layout_tokens import in_reading_order
from chainfield.files import PathLike
from chainfield.formats.scan_records import scan_document
from chainfield.labels import Scheme
from chainfield.options import Options
from chainfield.progress import Progress
from chainfield.scans.engines import TESSERACT, OcrChoice, choose_ocr
from chainfield.scans.folders import scans_in
from chainfield.scans.reading import is_scan, needs_ocr, read_scan
from chainfield.scans.values import ValueTable, read_values

_SAMPLE_DOCUMENTS = 200


def read_document(path: str, ocr: OcrChoice | None, encoding: str | None = None) -> Document:
    return replace(scan_document(read_scan(path, ocr, encoding)), source=path)


def ocr_of(origin: Origin, engine: str | None, language: str | None) -> OcrChoice | None:
    """The model's own choice of OCR, unless the user names another engine or language."""
    if engine is None and language is None:
        return OcrChoice(origin.ocr, origin.lang) if origin.ocr and origin.lang else None
    # Tesseract reads every language, so another language is no reason to leave it.
    return choose_ocr([], engine or (TESSERACT if origin.ocr == TESSERACT else None), language or origin.lang)


def ocr_for(documents: Sequence[Document], engine: str | None, language: str | None) -> OcrChoice | None:
    """What will read images for a model that was trained without any. With no script to go by, `extract` will ask."""
    sample = documents[:: 1 + len(documents) // _SAMPLE_DOCUMENTS]
    try:
        return choose_ocr(_texts(sample), engine, language)
    except ChainfieldError:
        if engine or language:
            raise
        return None


def ready_for_training(documents: list[Document], options: Options, origin: Origin) -> tuple[list[Document], Origin]:
    """Tagged tokens with boxes, in the order that the options ask for; and what the model must remember of that."""
    for document in (document for document in documents if document.layout is None):
        problem = 'this has no "bboxes". Give them in every record; or in none, without --reading-order, --ocr, --lang.'
        raise document.error(problem)
    if options.reading_order:
        scheme = Scheme.of(joined_labels(documents), joined_bounds(documents))
        documents = [in_reading_order(document, scheme) for document in documents]
    ocr = ocr_for(documents, options.ocr, options.lang)
    return documents, replace(remembering(origin, ocr), reading_order=options.reading_order)


def remembering(origin: Origin, ocr: OcrChoice | None) -> Origin:
    return origin if ocr is None else replace(origin, ocr=ocr.engine, lang=ocr.language)


def refuse_scans(data: Data, remedy: str = "Name the table of their values with --fields.") -> None:
    for path in (item for item in listed(data) if not isinstance(item, Document)):
        if os.path.isdir(path) or is_scan(path):
            raise InputError.at(os.fspath(path), None, f"scans have no labels of their own. {remedy}")


def with_values(data: Data, table: PathLike, encoding: str | None, format: str | None) -> ValueTable:
    """The scans that `data` names, each with its row of the table."""
    if format is not None:
        raise ChainfieldError("--format does not apply to scans. Leave it out.")
    paths: list[str] = []
    for item in listed(data):
        if isinstance(item, Document) or not (os.path.isdir(item) or is_scan(item)):
            name = item.source if isinstance(item, Document) else os.fspath(item)
            problem = "there is no such file or folder" if not os.path.exists(name) else "this is not a scan"
            raise InputError.at(name, None, f"{problem}. With --fields, give images, PDFs, OCR files or their folders.")
        paths += scans_in(item) if os.path.isdir(item) else [os.fspath(item)]
    if not paths:
        raise InputError("there are no scans. Give images, PDFs, OCR files or their folders.")
    return read_values(table, list(dict.fromkeys(paths)), encoding)


def read_for_training(
    values: dict[str, dict[str, str]], options: Options, progress: Progress
) -> tuple[list[Document], OcrChoice | None]:
    """The scans with their values, and the OCR that their script calls for. An unreadable one is left out."""
    images = dict.fromkeys(path for path in values if _needs_ocr(path))
    documents = list(_labelled((path for path in values if path not in images), values, None))
    if not images:
        ocr = ocr_for(documents, options.ocr, options.lang)
    else:
        texts = [*_texts(documents), *(value for path in images for value in values[path].values())]
        ocr = replace(choose_ocr(texts, options.ocr, options.lang), threads=options.threads)
        progress.say(f"reading {len(images):,} scans with {ocr.engine} ({ocr.language})")
        for number, document in enumerate(_labelled(images, values, ocr), 1):
            documents.append(document)
            if number % 10 == 0:
                progress.say(f"read {number:,} of {len(images):,}")
    if not documents:
        raise InputError("no scan could be read. Mend the files that the warnings name.")
    return documents, ocr


def read_for_scoring(values: dict[str, dict[str, str]], ocr: OcrChoice | None) -> Iterator[Document]:
    """The scans with their values. An unreadable one is a blank page, so that its values count as missed."""
    for path, own in values.items():
        yield next(_labelled([path], values, ocr, "Its values count as missed."), scan_document([], own))


def _labelled(
    paths: Iterable[str],
    values: dict[str, dict[str, str]],
    ocr: OcrChoice | None,
    outcome: str = "It is left out of training.",
) -> Iterator[Document]:
    for path in paths:
        try:
            yield replace(read_document(path, ocr), fields=values[path])
        except MissingExtraError:
            raise
        except ChainfieldError as error:
            warnings.warn(f"{error} {outcome}", DataWarning, stacklevel=2)


def _needs_ocr(path: str) -> bool:
    try:
        return needs_ocr(path)
    except MissingExtraError:
        raise
    except ChainfieldError:
        return False  # reading it will say what is wrong


def _texts(documents: Iterable[Document]) -> list[str]:
    return [text for document in documents for text in (document.text, *(document.fields or {}).values())]
