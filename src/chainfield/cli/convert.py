"""`chainfield convert`."""

from typing import Any

import click

from chainfield.cli.shared import (
    encoding_option,
    format_option,
    label_option,
    tag_names_option,
    text_option,
    unit_option,
)


@click.command("convert")
@click.argument("file")
@click.option("--to", required=True, metavar="F", help="The output's format.")
@click.option("-o", "--output", metavar="OUT", help="Where to write. By default, standard output.")
@format_option
@label_option
@text_option
@tag_names_option
@unit_option
@click.option(
    "--scheme",
    type=click.Choice(["IOB1", "IOB2", "BIOES", "BILOU", "BMES"], case_sensitive=False),
    help="Write span tags in this scheme.",
)
@encoding_option
def command(file: str, output: str | None, **choices: Any) -> None:
    """Write labelled text in another format."""
    from chainfield.jobs.convert import convert

    convert(file, output, **choices)
