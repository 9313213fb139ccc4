"""`chainfield eval`."""

import json
from typing import Any

import click

from chainfield.cli.shared import (
    encoding_option,
    fields_option,
    format_option,
    lang_option,
    load_tagger,
    ocr_option,
    reading_order_option,
    span_confidence_option,
    threads_option,
)
from chainfield.runtime.files import open_output


@click.command("eval")
@click.argument("model")
@click.argument("file")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with scores from 0 to 1.")
@span_confidence_option
@fields_option
@click.option("--ignore-case/--match-case", default=None, help="Whether a field's capitals may differ, as by default.")
@reading_order_option
@ocr_option
@lang_option
@format_option
@threads_option
@encoding_option
def command(model: str, file: str, as_json: bool, **choices: Any) -> None:
    """Score a tagger on labelled text.

    Gives token accuracy and, for span tags, precision, recall and F1 by type and by --min-confidence; then the
    commonest errors, with examples.
    For a model of fields, F1 by field, and precision against coverage.
    """
    tagger = load_tagger(model, choices.pop("reading_order"))
    evaluation = tagger.evaluate(file, **choices)
    with open_output(None) as stream:
        report = json.dumps(evaluation.as_dict(), ensure_ascii=False) if as_json else evaluation.table()
        stream.write(f"{report}\n".encode())
