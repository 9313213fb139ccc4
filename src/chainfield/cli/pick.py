"""`chainfield pick`."""

from typing import Any

import click

from chainfield.cli.shared import (
    encoding_option,
    format_option,
    load_tagger,
    reading_order_option,
    text_option,
    threads_option,
)
from chainfield.runtime.files import STANDARD_INPUT


@click.command("pick")
@click.argument("model")
@click.argument("files", nargs=-1, metavar="[FILE...]")
@click.option("-n", "--count", type=int, required=True, metavar="N", help="How many texts to choose.")
@click.option("-o", "--output", metavar="OUT", help="Where to write. By default, standard output.")
@click.option("--exclude", multiple=True, metavar="FILE", help="Texts that are already annotated. May be repeated.")
@format_option
@text_option
@click.option("--to", metavar="F", help="The output's format, such as labelstudio or doccano. By default, the input's.")
@reading_order_option
@threads_option
@encoding_option
def command(model: str, files: tuple[str, ...], output: str | None, **choices: Any) -> None:
    """Choose the texts to annotate next, and tag them.

    They are those that would teach the model most for each word read: uncertain, varied, and with no duplicates.
    """
    from chainfield.jobs.pick import pick

    tagger = load_tagger(model, choices.pop("reading_order"), choices["encoding"])
    pick(tagger, files or [STANDARD_INPUT], output or "-", **choices)
