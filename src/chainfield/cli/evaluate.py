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
    threads_option,
)
from chainfield.files import open_output

if TYPE_CHECKING:
    from chainfield.metrics import Evaluation


@click.command("eval")
@click.argument("model")
@click.argument("file")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with scores from 0 to 1.")
@fields_option
@click.option("--ignore-case", is_flag=True, help="Count a field as right whatever its letter case.")
@reading_order_option
@ocr_option
@lang_option
@format_option
@threads_option
@encoding_option
def command(model: str, file: str, as_json: bool, **choices: Any) -> None:
    """Score a tagger on labelled text.

    Gives token accuracy and, for span tags, precision, recall and F1 by type; then the commonest confusions.
    For a model of fields, F1 by field, and precision against coverage.
    """
    tagger = load_tagger(model, choices.pop("reading_order"))
    for name in ("fields", "ignore_case", "ocr", "lang") if tagger.kind != "fields" else ():
        if choices.pop(name):
            raise click.UsageError(f"--{name.replace('_', '-')} applies only to a model of fields.")
    evaluation = tagger.evaluate(file, **choices)
    with open_output(None) as stream:
        report = json.dumps(evaluation.as_dict(), ensure_ascii=False) if as_json else _table(evaluation)
        stream.write(f"{report}\n".encode())


def _table(evaluation: "Evaluation") -> str:
    if hasattr(evaluation, "table"):
        return evaluation.table()
    lines = [f"accuracy {evaluation.accuracy:.2%} of {evaluation.tokens:,} tokens"]
    if evaluation.has_spans:
        rows = [(name or "(span)", score) for name, score in evaluation.types.items()]
        rows.append(("all spans", evaluation.overall))
        width = max(len(name) for name, _ in rows)
        lines += ["", f"{'':{width}}  precision   recall       F1  support"]
        lines += [f"{name:{width}}  {s.precision:9.2%} {s.recall:8.2%} {s.f1:8.2%} {s.gold:8,}" for name, s in rows]
    if mistakes := evaluation.confusions():
        lines += ["", "commonest confusions (gold -> predicted)"]
        lines += [f"{count:8,}  {gold} -> {predicted}" for gold, predicted, count in mistakes]
    return "\n".join(lines)
