"""`chainfield eval`."""

import json
from typing import TYPE_CHECKING, Any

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
    tag_names_option,
    threads_option,
)
from chainfield.runtime.files import open_output

if TYPE_CHECKING:
    from chainfield.metrics import Evaluation
    from chainfield.metrics.field_scores import FieldEvaluation


@click.command("eval")
@click.argument("model")
@click.argument("file")
@click.option("--predictions", is_flag=True, help="The first argument is a file of predictions, and not a model.")
@click.option("--label", metavar="COLUMN", help="With --predictions, the column or field of gold labels.")
@click.option("--predicted-label", metavar="COLUMN", help="That of the predictions, if not the one that `tag` writes.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with scores from 0 to 1.")
@span_confidence_option
@fields_option
@click.option("--ignore-case/--match-case", default=None, help="Whether a field's capitals may differ, as by default.")
@reading_order_option
@ocr_option
@lang_option
@format_option
@tag_names_option
@threads_option
@encoding_option
def command(model: str, file: str, as_json: bool, predictions: bool, **choices: Any) -> None:
    """Score a tagger on labelled text.

    Gives token accuracy and, for span tags, precision, recall and F1 by type and by --min-confidence; then the
    commonest errors, with examples.
    For a model of fields, F1 by field, and precision against coverage.
    """
    columns = {name: choices.pop(name) for name in ("label", "predicted_label")}
    evaluation: Evaluation | FieldEvaluation
    if predictions:
        from chainfield.jobs.score import evaluate_predictions

        reading = {name: choices.pop(name) for name in ("format", "tag_names", "encoding")}
        for name, value in choices.items():
            if value not in (None, False):
                raise click.UsageError(f"--{name.replace('_', '-')} needs a model. Leave it out.")
        evaluation = evaluate_predictions(model, file, **reading, **columns)
    elif any(columns.values()):
        raise click.UsageError("--label and --predicted-label need --predictions. A model knows its column.")
    else:
        evaluation = load_tagger(model, choices.pop("reading_order"), choices["encoding"]).evaluate(file, **choices)
    with open_output(None) as stream:
        report = json.dumps(evaluation.as_dict(), ensure_ascii=False) if as_json else evaluation.table()
        stream.write(f"{report}\n".encode())
