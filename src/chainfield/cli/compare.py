"""`chainfield compare`."""

import json
from dataclasses import asdict
from typing import Any

import click

from chainfield.cli.shared import encoding_option, format_option, label_option, threads_option, unit_option

_ROW = "{:<5}  {:>8}  {:>9}  {:>10}  {:>9}"


@click.command("compare")
@click.argument("train")
@click.argument("test")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with scores from 0 to 1.")
@format_option
@label_option
@unit_option
@threads_option
@encoding_option
def command(train: str, test: str, as_json: bool, **choices: Any) -> None:
    """Compare an HMM, a MEMM and a CRF.

    Trains each on TRAIN, and prints its score on TEST, training time, tagging speed and size.
    """
    from chainfield.comparison import compare

    outcomes = compare(train, test, **choices)
    if as_json:
        click.echo(json.dumps({fields.pop("model"): fields for fields in map(asdict, outcomes)}))
        return
    for number, one in enumerate(outcomes):
        if number == 0:
            click.echo(_ROW.format("model", one.measure, "training", "tokens/s", "size"))
        seconds, speed = f"{one.training_seconds:.2f} s", f"{round(one.tokens_per_second, -2):,.0f}"
        click.echo(_ROW.format(one.model, f"{one.score:.2%}", seconds, speed, f"{one.size_bytes / 1e6:.2f} MB"))
