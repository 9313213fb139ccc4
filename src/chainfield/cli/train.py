import os
from typing import Any

import click

from chainfield.cli.shared import encoding_option, format_option, refuse_overwriting, threads_option
from chainfield.files import check_writable


@click.command("train")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@click.option("--dev", metavar="FILE", help="Labelled text to score on while training.")
@format_option
@click.option("--label", metavar="COLUMN", help="upos, xpos or feats in CoNLL-U; a number from 0 in columns.")
@click.option("--model", default="crf", metavar="KIND", help="The kind of model: crf.")
@click.option("--template", metavar="FILE", help="A CRF++ template, in place of the default features.")
@click.option("--c1", type=float, metavar="X", help="The L1 penalty. More gives a smaller model.")
@click.option("--c2", type=float, metavar="X", help="The L2 penalty.")
@click.option("--max-iterations", type=int, metavar="N", help="Stop after this many iterations.")
@threads_option
@encoding_option
@click.option("-q", "--quiet", is_flag=True, help="Show no progress.")
def command(files: tuple[str, ...], output: str, quiet: bool, **choices: Any) -> None:
    """Train a tagger on labelled text."""
    refuse_overwriting(output, [*files, choices["dev"], choices["template"]])
    check_writable(output)
    from chainfield.training import train

    train(files, verbose=not quiet, **choices).save(output)
    if not quiet:
        click.echo(f"saved {output} ({os.path.getsize(output) / 1e6:.2f} MB)", err=True)
