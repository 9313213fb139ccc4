"""Test scores of `chainfield train` with no options. Name corpora to run only those; all take about a minute."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import CHAINFIELD, corpora, heading, row, run_process

# The extension, what must be said of the file, the measure, and CRFsuite's score with carefully made features.
CORPORA = {
    "pos-en": ("conllu", [], "accuracy", 95.3),
    "pos-ru": ("conllu", [], "accuracy", 93.9),
    "pos-zh": ("conllu", [], "accuracy", 84.2),
    "pos-cs": ("conllu", ["--label", "xpos"], "accuracy", 81.1),
    "chunk-en": ("txt", [], "f1", 94.1),
    "ner-en": ("conll", [], "f1", 20.2),
    "ner-ru": ("jsonl", [], "f1", 66.4),
    "segment-zh": ("txt", ["--format", "segmented"], "f1", 94.5),
    "kaomoji": ("txt", ["--format", "inline"], "f1", 96.0),
}


def report(name: str, model: Path) -> None:
    extension, options, measure, expert = CORPORA[name]
    train, test = (corpora() / name / f"{part}.{extension}" for part in ("train", "test"))
    run = run_process(*CHAINFIELD, "train", train, *options, "-o", model)
    command = [*CHAINFIELD, "eval", str(model), str(test), "--json", *(options if "--format" in options else [])]
    score = 100 * json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)[measure]
    cut, size = (score - expert) / (100 - expert), model.stat().st_size / 1e6
    row(
        name,
        measure.replace("f1", "F1"),
        expert,
        f"{score:.2f}",
        f"{cut:.0%}",
        f"{run.seconds:.1f} s",
        f"{size:.1f} MB",
    )


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(CORPORA):
        sys.exit(f"There is no corpus {unknown.pop()}. Choose from {', '.join(CORPORA)}.")
    heading("Corpus", "Measure", "Expert", "Chainfield", "Errors cut", "Training", "Model")
    with tempfile.TemporaryDirectory() as folder:
        for corpus in sys.argv[1:] or CORPORA:
            report(corpus, Path(folder) / corpus)
