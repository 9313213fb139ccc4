from typing import Any

import click

from chainfield.cli.shared import encoding_option, format_option, open_output, refuse_overwriting, threads_option
from chainfield.files import STANDARD_INPUT


@click.command("tag")
@click.argument("model")
@click.argument("files", nargs=-1, metavar="[FILE...]")
@click.option("-o", "--output", metavar="OUT", help="Where to write. By default, standard output.")
@format_option
@click.option("--to", metavar="F", help="The output's format. By default, the input's.")
@threads_option
@encoding_option
def command(model: str, files: tuple[str, ...], output: str | None, **choices: Any) -> None:
    """Tag files, or raw text on standard input."""
    refuse_overwriting(output, [model, *files])
    from chainfield.tagger import load
    from chainfield.tagging import tag_files

    tagger = load(model)
    with open_output(output) as stream:
        for part in tag_files(tagger, files or [STANDARD_INPUT], **choices):
            stream.write(part)
            stream.flush()
