"""Fields or entities from a batch of scans."""

import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from chainfield.data.corpus import Data, listed
from chainfield.data.formats.record_reader import Record, read_each
from chainfield.data.formats.request import ReadRequest
from chainfield.document import Document, FieldDetail
from chainfield.errors import ChainfieldError, DataWarning, InputError, MissingExtraError
from chainfield.pages import Finding, Shaped, has_rows, map_cells
from chainfield.runtime.files import STANDARD_INPUT, PathLike, display_name
from chainfield.scans.documents import holds_records, read_document
from chainfield.scans.ocr.engines import OcrChoice
from chainfield.scans.ocr.folders import scans_in
from chainfield.scans.results import Extraction

# Where a file seems to hold two documents, a value is at best as likely to be of the one as of the other.
_ONE_OF_TWO = 0.5


@dataclass(frozen=True)
class Extractor:
    """Reads scans, and reports what a tagger finds in each."""

    find_spans: Callable[[Document], Document]  # tags a scan, with confidences
    ocr: OcrChoice | None
    encoding: str | None
    min_confidence: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.min_confidence <= 1:
            raise ChainfieldError(f"--min-confidence is {self.min_confidence}. Give a probability, from 0 to 1.")

    def extract(self, scans: Data) -> Iterator[Extraction]:
        """One result for each document, as it is read. A bad file or record gives a result with an `error`."""
        for item in listed(scans):
            if isinstance(item, Document):
                yield self._from_document(item)
            else:
                yield from self._from_path(item)

    def _from_path(self, path: PathLike) -> Iterator[Extraction]:
        try:
            if os.path.isdir(path):
                for scan in scans_in(path):
                    yield from self._from_path(scan)
            elif path == STANDARD_INPUT or holds_records(path):
                for record in read_each(path, ReadRequest(labelled=False, encoding=self.encoding)):
                    yield self._from_record(record, display_name(path))
            else:
                yield self._from_document(read_document(os.fspath(path), self.ocr, self.encoding))
        except MissingExtraError:
            raise  # every other image would fail in the same way
        except ChainfieldError as error:
            yield Extraction(display_name(path), error=str(error))

    def _from_record(self, record: Document | InputError, file: str) -> Extraction:
        if isinstance(record, InputError):
            return Extraction(file, error=str(record))
        try:
            return self._from_document(record)
        except InputError as error:
            return Extraction(file, error=str(error))

    def _from_document(self, document: Document) -> Extraction:
        result = Extraction(document.source, pages=document.require_layout().pages)
        if isinstance(document.original, Record) and document.lines is not None:
            result = replace(result, line=int(document.lines[0]), id=document.original.fields.get("id"))
        tagged = self.find_spans(document)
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


def _page_of_second_document(details: dict[str, FieldDetail]) -> int | None:
    """One field may well have a rival on another page, as a sum carried forward is. Several seldom have."""
    pages = [detail.rival_page for detail in details.values() if detail.rival_page is not None]
    return max(pages) if len(pages) >= (1 if len(details) <= 2 else 2) else None


def _doubted(found: Shaped[Finding], factor: float) -> Shaped[Finding]:
    return map_cells(lambda one: replace(one, confidence=factor * one.confidence), found)
