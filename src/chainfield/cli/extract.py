"""`chainfield extract`."""

import sys
from typing import Any

import click

from chainfield.cli.shared import (
    encoding_option,
    lang_option,
    load_tagger,
    ocr_option,
    reading_order_option,
    threads_option,
)


@click.command("extract")
@click.argument("model")
@click.argument("scans", nargs=-1, required=True, metavar="SCAN...")
@click.option("-o", "--output", metavar="OUT", help="Where to write. By default, standard output.")
@click.option(
    "--to", type=click.Choice(["jsonl", "csv", "xlsx"], case_sensitive=False), help="By default, OUT's extension."
)
@click.option("--report", metavar="PAGE", help="Also write an HTML page to check and correct the values.")
@click.option("--min-confidence", type=float, default=0.0, metavar="P", help="Leave out values that are less sure.")
@ocr_option
@lang_option
@reading_order_option
@threads_option
@encoding_option
def command(model: str, scans: tuple[str, ...], output: str | None, reading_order: bool, **choices: Any) -> None:
    """Extract fields or entities from images, PDFs, OCR files, folders of them, or scan records.

    A file or record that cannot be read is named, the others are done, and the exit status is 1.
    """
    from chainfield.jobs.extract import extract_files

    def show(error: str) -> None:
        click.echo(f"chainfield: error: {error}", err=True)

    if failed := extract_files(load_tagger(model, reading_order), scans, output, on_error=show, **choices):
        sys.exit(f"chainfield: {failed:,} of the files or records could not be read.")
