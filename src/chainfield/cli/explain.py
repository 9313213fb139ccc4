"""`chainfield explain`."""

import os
import re
import sys
import warnings

import click

from chainfield.cli.shared import encoding_option, format_option
from chainfield.runtime.files import STANDARD_INPUT, display_name, open_output
from chainfield.runtime.ledger import keeping_ledger, note_input


def _first_and_last(_: click.Context, __: click.Parameter, value: str | None) -> tuple[int, int] | None:
    if value is None:
        return None
    match = re.fullmatch(r"([0-9]{1,15})(?:-([0-9]{1,15}))?", value)
    if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]):
        raise click.BadParameter("give a number or a range, counted from 1, such as 7 or 1-20.")
    return int(match[1]), int(match[2] or match[1])


@click.command("explain")
@click.argument("model")
@click.argument("text", required=False)
@click.option("-o", "--output", metavar="PAGE", help="The HTML file to write. By default, standard output.")
@click.option("--file", metavar="FILE", help="Explain a file that `tag` can read, in place of TEXT.")
@click.option("--sentences", metavar="A-B", callback=_first_and_last, help="Only these, counted from 1.")
@format_option
@encoding_option
@keeping_ledger()
def command(
    model: str,
    text: str | None,
    output: str | None,
    file: str | None,
    sentences: tuple[int, int] | None,
    format: str | None,
    encoding: str | None,
) -> None:
    """Write a page that shows why TEXT gets its labels.

    Without TEXT the page is about the model alone. A TEXT of - reads standard input.
    """
    if text is not None and file is not None:
        raise click.UsageError("give TEXT or --file, not both.")
    if text == STANDARD_INPUT:
        text, file = None, text
    if file is None and (format or encoding):
        raise click.UsageError("--format and --encoding describe a file. Name one with --file.")
    if text is None and file is None and sentences:
        raise click.UsageError("--sentences picks from a text. Give TEXT or --file.")
    if output is None and sys.stdout.isatty():
        raise click.UsageError("the page is HTML. Name a file for it, as in -o page.html.")
    if text and os.path.isfile(text):
        warnings.warn(f"explaining the words {text!r}. For the file of that name, pass --file.", stacklevel=1)
        note_input(text)
    from chainfield.jobs.tag import read_to_tag
    from chainfield.report import explain_html
    from chainfield.tagger import load

    tagger = load(model)
    given = text if file is None else read_to_tag(tagger, file, format, encoding)
    source = "the text" if file is None else display_name(file)
    page = explain_html(tagger, given, sentences=sentences, title=os.path.basename(model), source=source)
    with open_output(output) as stream:
        stream.write(page.encode())
