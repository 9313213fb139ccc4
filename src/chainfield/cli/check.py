"""`chainfield check`."""

import json
from dataclasses import replace
from typing import Any

import click

from chainfield.cli import train
from chainfield.runtime.files import open_output

_ONLY_IN_TRAIN = {"output", "dev", "checkpoint_every"}


@click.command("check", params=[one for one in train.command.params if one.name not in _ONLY_IN_TRAIN])
@click.option("--folds", type=int, default=5, metavar="K", help="How many parts to cut the data into: 5 by default.")
@click.option("--top", type=click.IntRange(0), metavar="N", help="How many suspects to print: 20, or all with --json.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with scores from 0 to 1.")
@click.option("--report", metavar="PAGE", help="Also write an HTML page, with plots.")
def command(files: tuple[str, ...], top: int | None, as_json: bool, quiet: bool, **choices: Any) -> None:
    """Score labelled data by cross-validation, and find its mistakes.

    Gives the score with its spread, for each label too; a learning curve; and the annotations most likely to be wrong
    or missing. Takes the options of `train`.
    """
    from chainfield.jobs.check import check

    if not files:
        raise click.UsageError("Missing argument 'FILE...'.")
    result = check(files, verbose=not quiet, **choices)
    if as_json:
        shown = json.dumps(replace(result, suspects=result.suspects[:top]).as_dict(), ensure_ascii=False)
    else:
        shown = result.table(top)
    with open_output(None) as stream:
        stream.write(f"{shown}\n".encode(errors="backslashreplace"))
