"""Fields or entities from a batch of scans."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from chainfield.data.corpus import Data, listed
from chainfield.data.formats.records import Record, read_each
from chainfield.data.formats.request import ReadRequest
from chainfield.document import Document
from chainfield.errors import ChainfieldError, InputError, MissingExtraError
from chainfield.runtime.files import STANDARD_INPUT, PathLike, display_name
from chainfield.scans.documents import holds_records, read_document
from chainfield.scans.ocr.engines import OcrChoice
from chainfield.scans.ocr.folders import scans_in
from chainfield.scans.results import Extraction


@dataclass(frozen=True)
class Extractor:
    """Reads scans, and reports what a tagger finds in each."""

    find_spans: Callable[[Document], Document]  # tags a scan, with confidences
    ocr: OcrChoice | None
    encoding: str | None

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
        details = tagged.field_details
        return replace(
            result,
            fields={name: detail.found for name, detail in details.items() if detail.found},
            absent={name: detail.absence for name, detail in details.items() if not detail.found},
            entities=[] if details else tagged.findings(),
        )
