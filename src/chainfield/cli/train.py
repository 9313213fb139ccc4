import os
import sys
from typing import Annotated

from typer import Argument, Option

from chainfield.cli.shared import Encoding, Format, Threads, refuse_overwriting
from chainfield.files import check_writable


def command(
    files: Annotated[list[str], Argument(metavar="FILE...", help="Labelled text.")],
    output: Annotated[str, Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    dev: Annotated[
        str | None, Option(metavar="FILE", help="Labelled text to score on while training.")
    ] = None,
    format: Format = None,
    label: Annotated[
        str | None,
        Option(metavar="COLUMN", help="upos, xpos or feats in CoNLL-U; a number from 0 in columns."),
    ] = None,
    model: Annotated[str, Option(metavar="KIND", help="The kind of model.")] = "crf",
    template: Annotated[
        str | None, Option(metavar="FILE", help="A CRF++ template, in place of the default features.")
    ] = None,
    c1: Annotated[
        float | None, Option(metavar="X", help="The L1 penalty. More gives a smaller model.")
    ] = None,
    c2: Annotated[float | None, Option(metavar="X", help="The L2 penalty.")] = None,
    max_iterations: Annotated[
        int | None, Option(metavar="N", help="Stop after this many iterations.")
    ] = None,
    threads: Threads = None,
    encoding: Encoding = None,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no progress.")] = False,
) -> None:
    """Train a tagger on labelled text."""
    refuse_overwriting(output, [*files, dev, template])
    check_writable(output)
    from chainfield.training import train

    tagger = train(
        files,
        dev=dev,
        format=format,
        label=label,
        model=model.lower(),
        template=template,
        c1=c1,
        c2=c2,
        max_iterations=max_iterations,
        threads=threads,
        encoding=encoding,
        verbose=not quiet,
    )
    tagger.save(output)
    if not quiet:
        print(f"saved {output} ({os.path.getsize(output) / 1e6:.2f} MB)", file=sys.stderr)
