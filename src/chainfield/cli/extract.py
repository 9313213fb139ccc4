import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from chainfield.cli.shared import (
    encoding_option,
    lang_option,
    load_tagger,
    ocr_option,
    reading_order_option,
    refuse_overwriting,
)
from chainfield.errors import InputError, OutputError
from chainfield.files import check_writable, open_output, write_atomically

if TYPE_CHECKING:
    from chainfield.scans.results import Extraction


@click.command("extract")
@click.argument("model")
@click.argument("scans", nargs=-1, required=True, metavar="SCAN...")
@click.option("-o", "--output", metavar="OUT", help="Where to write. By default, standard output.")
@click.option("--to", type=click.Choice(["jsonl", "csv"], case_sensitive=False), help="By default, csv if OUT ends so.")
@click.option("--report", metavar="PAGE", help="Also write an HTML page for review, least confident first.")
@ocr_option
@lang_option
@reading_order_option
@encoding_option
def command(
    model: str,
    scans: tuple[str, ...],
    output: str | None,
    to: str | None,
    report: str | None,
    reading_order: bool,
    **choices: Any,
) -> None:
    """Extract fields or entities from images, PDFs, OCR files, folders of them, or scan records.

    A file or record that cannot be read is named, the others are done, and the exit status is 1.
    """
    from chainfield.scans.reading import is_scan

    for path in filter(None, (output, report)):
        refuse_overwriting(path, [model, *scans])
        # `--report new/*.pdf` takes the first scan for the page's name.
        if os.path.isfile(path) and is_scan(path):
            raise OutputError(f"{path}: this is a scan, and would be lost. Choose another output path.")
        if path != "-":
            check_writable(path)
    if report is not None and (report == "-" or (output and os.path.realpath(report) == os.path.realpath(output))):
        raise click.UsageError("--report needs a file of its own, such as review.html.")
    from chainfield.distributed import joined, launched_size
    from chainfield.scans.extraction import csv_rows, json_lines
    from chainfield.scans.folders import with_folders_opened

    if report is not None and launched_size() > 1:
        raise click.UsageError("--report is written by one process. Leave it out, or run without torchrun.")
    tagger, kept, counts = load_tagger(model, reading_order), [], Counter[str]()
    names = getattr(tagger, "fields", None)
    is_csv = to == "csv" or (to is None and (output or "").lower().endswith(".csv"))

    def results(paths: Sequence[str]) -> Iterator["Extraction"]:
        for result in tagger.extract(paths, **choices):
            counts["read" if result.error is None else "failed"] += 1
            if result.error is not None:
                click.echo(f"chainfield: error: {result.error}", err=True)
            if report is not None:
                kept.append(result)
            yield result

    with joined() as ranks, open_output(output if ranks.leads else None) as stream:
        own = results(ranks.share(with_folders_opened(scans)))
        for part in ranks.in_order(csv_rows(own, names, ranks.leads) if is_csv else json_lines(own, names is not None)):
            stream.write(part)
            stream.flush()
        total = sum(map(Counter, ranks.gather(counts)), Counter[str]())
        if total["failed"] and not total["read"]:
            raise InputError("nothing could be read, so nothing was written.")
    if report is not None:
        from chainfield.report.review import review_page

        with write_atomically(report) as stream:
            stream.write(review_page(kept).encode(errors="backslashreplace"))
    if total["failed"] and ranks.leads:
        sys.exit(f"chainfield: {total['failed']:,} of the files or records could not be read.")
