"""From scans to a file of their fields or entities, and a page for review and correction."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from chainfield.data.corpus import listed_paths
from chainfield.data.workbooks import is_workbook
from chainfield.errors import ChainfieldError, InputError, OutputError
from chainfield.runtime.distributed import joined, launched_size, threads_for_this_rank
from chainfield.runtime.files import PathLike, open_output, write_atomically
from chainfield.runtime.ledger import keeping_ledger, note_input
from chainfield.scans.documents import check_output
from chainfield.scans.ocr.folders import with_folders_opened
from chainfield.scans.results import Extraction
from chainfield.scans.writing import csv_rows, json_lines, workbook_bytes
from chainfield.tagger import Tagger

_FORMS = ("jsonl", "csv", "xlsx")


@keeping_ledger()
def extract_files(
    tagger: Tagger,
    scans: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    to: str | None = None,
    report: PathLike | None = None,
    ocr: str | None = None,
    lang: str | None = None,
    encoding: str | None = None,
    threads: int | None = None,
    min_confidence: float = 0.0,
    on_error: Callable[[str], object] | None = None,
) -> int:
    """Do what `chainfield extract` does. Returns how many files or records could not be read.

    Under torchrun the ranks share the scans. Rank 0 writes the output and gets the count, and the others get 0.

    Args:
        tagger: A model of fields, or of spans.
        scans: Images, PDFs, OCR files, folders of them, or files of scan records.
        output: The file to write. By default, standard output.
        to: "jsonl", "csv" or "xlsx". By default the output's extension says, or else it is jsonl.
        report: Where to write an HTML page for review.
        ocr: As in `Tagger.extract`.
        lang: As in `Tagger.extract`.
        encoding: As in `Tagger.extract`.
        threads: As in `Tagger.extract`.
        min_confidence: As in `Tagger.extract`.
        on_error: Gets the message of each file or record that cannot be read. The others are still done.
    """
    _check_outputs(output, report)
    form = _form_of(output, to)
    threads, fields = threads_for_this_rank(threads), tagger.field_specs
    for_review: list[Extraction] = []
    counts: Counter[str] = Counter()

    def results(paths: Sequence[str]) -> Iterator[Extraction]:
        extract = partial(tagger.extract, ocr=ocr, lang=lang, encoding=encoding, threads=threads)
        for result in extract(paths, min_confidence=min_confidence):
            counts["read" if result.error is None else "failed"] += 1
            if result.error is not None and on_error is not None:
                on_error(result.error)
            if report is not None:
                for_review.append(result)
            yield result

    with joined() as ranks, open_output(output if ranks.leads else None) as stream:
        paths = with_folders_opened(os.fspath(path) for path in listed_paths(scans))
        for path in filter(None, [tagger.path, *paths]):  # also those that other ranks read
            note_input(path)
        found = results(ranks.share(paths))
        match form:
            case "csv":
                parts = csv_rows(found, fields, ranks.leads)
            case "xlsx":
                parts = workbook_bytes(found, fields)
            case _:
                parts = json_lines(found, bool(fields))
        for part in ranks.in_order(parts):
            stream.write(part)
            stream.flush()
        total = sum(map(Counter, ranks.gather(counts)), Counter[str]())
        if total["failed"] and not total["read"]:
            raise InputError("nothing could be read, so nothing was written.")
    if report is not None:
        from chainfield.report.review import review_parts

        with write_atomically(report) as stream:
            for piece in review_parts(for_review, fields):
                stream.write(piece.encode(errors="backslashreplace"))
    return total["failed"] if ranks.leads else 0


def _form_of(output: PathLike | None, to: str | None) -> str:
    extension = Path(output or "").suffix.lower().removeprefix(".")
    form = to or (extension if extension in _FORMS else "jsonl")
    if form not in _FORMS:
        raise ChainfieldError(f"to is {to!r}. Choose jsonl, csv or xlsx.")
    if output is not None and is_workbook(output) and not form == extension == "xlsx":
        raise OutputError(f"{output}: a spreadsheet program would not open this. For a workbook, end it with .xlsx.")
    if form == "xlsx" and output is None:
        raise OutputError("a workbook needs a file. Name one with -o, such as new.xlsx.")
    if form == "xlsx" and launched_size() > 1:
        raise ChainfieldError("a workbook is written by one process. Write CSV, or run without torchrun.")
    return form


def _check_outputs(output: PathLike | None, report: PathLike | None) -> None:
    for path in filter(None, (output, report)):
        check_output(path)
    if report is not None and (report == "-" or (output and os.path.realpath(report) == os.path.realpath(output))):
        raise OutputError("--report needs a file of its own, such as review.html.")
    if report is not None and launched_size() > 1:
        raise ChainfieldError("--report is written by one process. Leave it out, or run without torchrun.")
