"""Fields or entities from a batch of scans."""

import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from chainfield.data.corpus import Data, listed
from chainfield.data.formats.record_reader import Record, read_each
from chainfield.data.formats.request import ReadRequest
from chainfield.document import Document, FieldDetail, in_batches
from chainfield.errors import ChainfieldError, DataWarning, InputError, MissingExtraError
from chainfield.pages import Finding, Shaped, has_rows, map_cells
from chainfield.runtime.files import STANDARD_INPUT, PathLike, display_name
from chainfield.scans.documents import holds_records, read_document
from chainfield.scans.ocr.engines import OcrChoice
from chainfield.scans.ocr.folders import scans_in
from chainfield.scans.results import Extraction

# Where a file seems to hold two documents, a value is at best as likely to be of the one as of the other.
_ONE_OF_TWO = 0.5
# Most of the work on one small scan is a fixed cost, which the scans of a batch share.
_BATCH_TOKENS = 8192


@dataclass(frozen=True)
class Extractor:
    """Reads scans, and reports what a tagger finds in each."""

    find_spans: Callable[[list[Document]], list[Document]]  # tags scans, with confidences
    ocr: OcrChoice | None
    encoding: str | None
    min_confidence: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.min_confidence <= 1:
            raise ChainfieldError(f"--min-confidence is {self.min_confidence}. Give a probability, from 0 to 1.")

    def extract(self, scans: Data) -> Iterator[Extraction]:
        """One result for each document, as it is read. A bad file or record gives a result with an `error`."""
        for _, run in groupby(listed(scans), lambda item: isinstance(item, Document)):
            items = list(run)
            for batch in in_batches([item for item in items if isinstance(item, Document)], _BATCH_TOKENS):
                yield from self._from_documents(batch)
            for path in (item for item in items if not isinstance(item, Document)):
                yield from self._from_path(path)

    def _from_path(self, path: PathLike) -> Iterator[Extraction]:
        try:
            if os.path.isdir(path):
                for scan in scans_in(path):
                    yield from self._from_path(scan)
            elif path == STANDARD_INPUT or holds_records(path):
                records = read_each(path, ReadRequest(labelled=False, encoding=self.encoding))
                # Whoever writes a record to a pipe may wait for its answer.
                for batch in in_batches(records, 0 if path == STANDARD_INPUT else _BATCH_TOKENS, _size_of):
                    yield from self._from_records(batch, display_name(path))
            else:
                yield from self._from_documents([read_document(os.fspath(path), self.ocr, self.encoding)])
        except MissingExtraError:
            raise  # every other image would fail in the same way
        except ChainfieldError as error:
            yield Extraction(display_name(path), error=str(error))

    def _from_records(self, records: list[Document | InputError], file: str) -> Iterator[Extraction]:
        """If some record is bad, each half is tried alone, until that record is found."""
        try:
            results = self._from_documents(list(map(_unless_error, records)))
        except ChainfieldError as error:
            if len(records) > 1:
                yield from self._from_records(records[: len(records) // 2], file)
                yield from self._from_records(records[len(records) // 2 :], file)
            elif isinstance(error, InputError):
                yield Extraction(file, error=str(error))
            else:
                raise
        else:
            yield from results

    def _from_documents(self, documents: list[Document]) -> Iterator[Extraction]:
        for document in documents:
            document.require_layout()
        return map(self._result, documents, self.find_spans(documents))

    def _result(self, document: Document, tagged: Document) -> Extraction:
        result = Extraction(document.source, pages=document.require_layout().pages)
        if isinstance(document.original, Record) and document.lines is not None:
            result = replace(result, line=int(document.lines[0]), id=document.original.fields.get("id"))
        details, doubt = tagged.field_details, 1.0
        if (page := _page_of_second_document(details)) is not None:
            problem = f"page {page} has other values, so this seems to be two documents. Split it, or check its values."
            warnings.warn(f"{result.name}: {problem}", DataWarning, stacklevel=2)
            doubt = _ONE_OF_TWO
        fields = {name: self._sure_enough(_doubted(detail.found, doubt)) for name, detail in details.items()}
        entities = [] if details else tagged.findings()
        return replace(
            result,
            fields={name: found for name, found in fields.items() if found},
            absent={name: details[name].absence for name, found in fields.items() if not found},
            entities=[entity for entity in entities if entity.confidence >= self.min_confidence],
        )

    def _sure_enough(self, found: Shaped[Finding]) -> Shaped[Finding]:
        """A row stays whole, or goes."""
        if isinstance(found, Finding):
            return found if found.confidence >= self.min_confidence else []
        if has_rows(found):
            rows = (row for row in found if isinstance(row, dict))
            return [row for row in rows if all(cell.confidence >= self.min_confidence for cell in row.values())]
        return [one for one in found if isinstance(one, Finding) and one.confidence >= self.min_confidence]


def _size_of(record: Document | InputError) -> int:
    return record.size if isinstance(record, Document) else 0


def _unless_error(record: Document | InputError) -> Document:
    if isinstance(record, InputError):
        raise record
    return record


def _page_of_second_document(details: dict[str, FieldDetail]) -> int | None:
    """One field may well have a rival on another page, as a sum carried forward is. Several seldom have."""
    pages = [detail.rival_page for detail in details.values() if detail.rival_page is not None]
    return max(pages) if len(pages) >= (1 if len(details) <= 2 else 2) else None


def _doubted(found: Shaped[Finding], factor: float) -> Shaped[Finding]:
    return map_cells(lambda one: replace(one, confidence=factor * one.confidence), found)
