import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from chainfield.cli.shared import encoding_option, refuse_overwriting
from chainfield.files import check_writable, open_output, write_atomically

if TYPE_CHECKING:
    from chainfield.scans.results import Extraction
    from chainfield.tagger import Tagger

ocr_option = click.option("--ocr", metavar="ENGINE", help="rapidocr or tesseract. By default the script decides.")
lang_option = click.option("--lang", metavar="LANGUAGE", help="The scans' language for OCR, such as eng or rus+eng.")
fields_option = click.option("--fields", metavar="CSV", help="A table of values, with a row for each scan.")
reading_order_option = click.option(
    "--reading-order", is_flag=True, help="Order a scan record's tokens by their boxes, as OCR results are."
)


def load_tagger(model: str, reading_order: bool) -> "Tagger":
    from dataclasses import replace

    from chainfield.tagger import load

    tagger = load(model)
    return replace(tagger, origin=replace(tagger.origin, reading_order=True)) if reading_order else tagger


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

    A file that cannot be read is named, the others are done, and the exit status is 1.
    """
    for path in filter(None, (output, report)):
        refuse_overwriting(path, [model, *scans])
        if path != "-":
            check_writable(path)
    if report is not None and report in (output, "-"):
        raise click.UsageError("--report needs a file of its own, such as review.html.")
    from chainfield.scans.extraction import csv_rows, json_lines

    tagger, kept, failures = load_tagger(model, reading_order), [], 0
    names = getattr(tagger, "fields", None)

    def results() -> Iterator["Extraction"]:
        nonlocal failures
        for result in tagger.extract(scans, **choices):
            if result.error is not None:
                failures += 1
                click.echo(f"chainfield: error: {result.error}", err=True)
            if report is not None:
                kept.append(result)
            yield result

    is_csv = to == "csv" or (to is None and (output or "").lower().endswith(".csv"))
    with open_output(output) as stream:
        for part in csv_rows(results(), names) if is_csv else json_lines(results(), names is not None):
            stream.write(part)
            stream.flush()
    if report is not None:
        from chainfield.report.review import review_page

        with write_atomically(report) as stream:
            stream.write(review_page(kept).encode(errors="backslashreplace"))
    if failures:
        sys.exit(f"chainfield: {failures:,} of the files could not be read.")
