"""`chainfield tag`."""

from typing import Any

import click

from chainfield.cli.shared import (
    encoding_option,
    format_option,
    load_tagger,
    reading_order_option,
    span_confidence_option,
    text_option,
    threads_option,
)
from chainfield.runtime.files import STANDARD_INPUT


@click.command("tag")
@click.argument("model")
@click.argument("files", nargs=-1, metavar="[FILE...]")
@click.option("-o", "--output", metavar="OUT", help="Where to write. By default, standard output.")
@format_option
@text_option
@click.option("--to", metavar="F", help="The output's format. By default, the input's.")
@click.option("--confidence", is_flag=True, help="Add the probability of each tag and each span.")
@span_confidence_option
@click.option("--nbest", type=click.IntRange(1), metavar="N", help="Add the N likeliest taggings of each sentence.")
@reading_order_option
@threads_option
@encoding_option
def command(model: str, files: tuple[str, ...], output: str | None, **choices: Any) -> None:
    """Tag files, or raw text on standard input."""
    from chainfield.jobs.tag import tag_files

    tagger = load_tagger(model, choices.pop("reading_order"), choices["encoding"])
    tag_files(tagger, files or [STANDARD_INPUT], output, nbest=choices.pop("nbest") or 0, **choices)
