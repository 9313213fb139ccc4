import json
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from chainfield.cli.shared import Encoding, Format, ModelPath, Threads, open_output

if TYPE_CHECKING:
    from chainfield.metrics import Evaluation


def command(
    model: ModelPath,
    file: Annotated[str, Argument(metavar="FILE", help="Labelled text that the model was not trained on.")],
    as_json: Annotated[
        bool, Option("--json", help="Print one JSON object, with scores from 0 to 1.")
    ] = False,
    format: Format = None,
    threads: Threads = None,
    encoding: Encoding = None,
) -> None:
    """Score a tagger: token accuracy and, for span tags, precision, recall and F1."""
    from chainfield.tagger import load

    evaluation = load(model).evaluate(file, format=format, encoding=encoding, threads=threads)
    with open_output(None) as stream:
        report = json.dumps(evaluation.as_dict(), ensure_ascii=False) if as_json else _table(evaluation)
        stream.write(f"{report}\n".encode())


def _table(evaluation: "Evaluation") -> str:
    lines = [f"accuracy {evaluation.accuracy:.2%} of {evaluation.tokens:,} tokens"]
    if evaluation.has_spans:
        rows = [(name or "(span)", score) for name, score in evaluation.types.items()]
        rows.append(("all spans", evaluation.overall))
        width = max(len(name) for name, _ in rows)
        lines += ["", f"{'':{width}}  precision   recall       F1  support"]
        lines += [
            f"{name:{width}}  {s.precision:9.2%} {s.recall:8.2%} {s.f1:8.2%} {s.gold:8,}" for name, s in rows
        ]
    return "\n".join(lines)
