"""Every feature through every interface, on small and large inputs, beside release 0.2.0 and python-crfsuite.

With no arguments it times the main rows, in about four minutes. Name rows to time only those, or pass `new` or `all`.
Run it in a git checkout, from which it takes the old release. Each release trains its own models.
"""

import argparse
import io
import json
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import CHAINFIELD, Run, heading, row, run_process
from interfaces_inputs import MODELS, Inputs
from interfaces_peer import Peer

OLD_COMMIT = "ecadd13"
REPOSITORY = Path(__file__).resolve().parent.parent
SMALL_TOKENS = 20


@dataclass(frozen=True)
class Row:
    action: str  # "train", a command with its options, or a function of interfaces_calls.py
    model: str  # a key of MODELS
    input: str = ""  # a key of `interfaces_inputs.WRITERS`
    tokens: int = 0  # in the large input
    peer: str | None = None  # the method of Peer that does the same work


MAIN_ROWS = {
    "train": Row("train", "pos-en", peer="train"),
    "train-304-labels": Row("train", "pos-cs", peer="train"),
    "columns": Row("tag", "pos-en", "columns.conll", 3_000_000, "tokens"),
    "jsonl-texts": Row("tag", "ner-en", "texts.jsonl", 1_000_000, "texts"),
    "jsonl-tokens": Row("tag", "pos-en", "tokens.jsonl", 1_000_000, "tokens"),
    "three-word-lines": Row("tag", "ner-ru", "three-words.txt", 300_000, "texts"),
    "csv": Row("tag", "pos-en", "tokens.csv", 1_000_000, "tokens"),
    "raw-text": Row("tag", "ner-en", "lines.txt", 1_000_000, "texts"),
    "304-labels": Row("tag", "pos-cs", "columns.conll", 500_000, "tokens"),
    "nbest-30": Row("tag --nbest 30", "ner-ru", "one-text.jsonl", 50_000),
    "tag-loop": Row("tag_loop", "ner-en", "lines.txt", 60_000, "texts"),
    "tag-all": Row("tag_all", "ner-en", "lines.txt", 300_000, "texts"),
}
OTHER_ROWS = {
    "train-spans": Row("train", "ner-ru", peer="train"),
    "train-hmm": Row("train", "hmm"),
    "train-fields": Row("train", "receipts"),
    "jsonl-texts-pos": Row("tag", "pos-en", "texts.jsonl", 500_000, "texts"),
    "raw-text-pos": Row("tag", "pos-en", "lines.txt", 1_000_000, "texts"),
    "tsv": Row("tag", "pos-en", "tokens.tsv", 1_000_000, "tokens"),
    "confidence": Row("tag --confidence", "ner-en", "columns.conll", 300_000, "marginals"),
    "nbest-3": Row("tag --nbest 3", "ner-ru", "one-text.jsonl", 50_000),
    "nbest-10": Row("tag --nbest 10", "ner-ru", "one-text.jsonl", 50_000),
    "hmm": Row("tag", "hmm", "columns.conll", 3_000_000),
    "jsonl-texts-ru": Row("tag", "ner-ru", "texts.jsonl", 200_000, "texts"),
    "tag-loop-ru": Row("tag_loop", "ner-ru", "lines.txt", 60_000, "texts"),
    "tag-loop-again": Row("tag_again_loop", "ner-en", "lines.txt", 60_000, "texts"),
    "tag-loop-pos": Row("tag_loop", "pos-en", "lines.txt", 60_000, "texts"),
    "tag-loop-tokens": Row("tag_tokens_loop", "pos-en", "lines.txt", 60_000, "tokens"),
    "tag-loop-confidence": Row("tag_confidence_loop", "ner-en", "lines.txt", 30_000, "marginals"),
    "estimator-fit": Row("estimator_fit", "pos-en", "features.jsonl", 50_000, "fit"),
    "estimator-predict": Row("estimator_predict", "pos-en", "features.jsonl", 50_000, "predict"),
    "estimator-predict-single": Row("estimator_predict_single", "pos-en", "features.jsonl", 50_000, "predict"),
    "extract": Row("extract", "receipts", "scans.jsonl", 60_000),
    "extract-in-python": Row("extract_all", "receipts", "scans.jsonl", 60_000),
}
# 0.2.0 has none of these.
NEW_ROWS = {
    "min-confidence": Row("tag --min-confidence 0.3", "ner-ru", "texts.jsonl", 200_000, "texts"),
    "to-records": Row("tag --to records", "ner-ru", "texts.jsonl", 200_000, "texts"),
    "to-redacted": Row("tag --to redacted", "ner-ru", "lines.txt", 200_000, "texts"),
    "to-xml": Row("tag --to xml", "ner-ru", "texts.jsonl", 200_000, "texts"),
    "to-parquet": Row("tag --to parquet", "ner-ru", "texts.jsonl", 200_000, "texts"),
    "table-of-texts": Row("tag --text text", "ner-ru", "texts.csv", 200_000, "texts"),
    "rules": Row("tag", "rules", "texts.jsonl", 200_000),
    "rules-loop": Row("tag_loop", "rules", "lines.txt", 60_000),
    "vectors": Row("tag", "vectors", "texts.jsonl", 200_000),
    "vectors-loop": Row("tag_loop", "vectors", "lines.txt", 60_000),
    "nested": Row("tag", "nested", "texts.jsonl", 200_000),
    "nested-loop": Row("tag_loop", "nested", "lines.txt", 60_000),
    "two-columns": Row("tag", "two-columns", "columns.conll", 500_000),
    "two-columns-loop": Row("tag_tokens_loop", "two-columns", "lines.txt", 60_000),
    "wapiti": Row("tag", "wapiti", "wapiti.data", 200_000),
    "pick": Row("pick -n 100", "ner-ru", "texts.jsonl", 200_000),
    "frame": Row("tag_frame", "ner-ru", "lines.txt", 200_000, "texts"),
    "spacy": Row("spacy_pipe", "ner-ru", "lines.txt", 100_000, "texts"),
    "line-items": Row("extract", "line-items", "scans.jsonl", 30_000),
}
ROWS = MAIN_ROWS | OTHER_ROWS | NEW_ROWS


class Release:
    """Runs the package that is in `source`, and keeps its models in `folder`."""

    def __init__(self, source: Path, folder: Path, inputs: Inputs) -> None:
        self.source, self.folder, self.inputs = source, folder, inputs
        folder.mkdir()

    def run(self, *command: object) -> Run:
        return run_process(*command, PYTHONPATH=str(self.source))

    def train(self, name: str, is_small: bool = False) -> Run:
        model = self.folder / ("small" if is_small else name)
        options = self.inputs.options(name)
        return self.run(*CHAINFIELD, "train", self.inputs.training(name, is_small), *options, "-o", model)

    def model(self, name: str) -> Path:
        if MODELS[name].is_ready:
            return MODELS[name].file("grobid-date")
        if not (self.folder / name).exists():
            self.train(name)
        return self.folder / name

    def call(self, function: str, model: str, file: Path) -> list[float]:
        """What a function of interfaces_calls.py reports."""
        needs_model, report = not function.startswith("estimator"), self.folder / "report"
        program = Path(__file__).with_name("interfaces_calls.py")
        self.run(sys.executable, program, function, self.model(model) if needs_model else "", file, report)
        return json.loads(report.read_text())

    def time(self, case: Row, is_small: bool) -> Run:
        if case.action == "train":
            return self.train(case.model, is_small)
        file = self.inputs.file(case.input, case.model, SMALL_TOKENS if is_small else case.tokens)
        command, *options = case.action.split()
        if is_command(case):
            return self.run(*CHAINFIELD, command, self.model(case.model), file, *options, "-o", self.folder / "out")
        seconds, processor_seconds = self.call(command, case.model, file)
        return Run(seconds, 0.0, processor_seconds)


def is_command(case: Row) -> bool:
    return case.action.split()[0] in ("train", "tag", "extract", "pick")


def old_source() -> Path:
    """The old release, unpacked under build/, where its compiled kernels last from run to run."""
    folder = REPOSITORY / "build" / OLD_COMMIT
    if not folder.exists():
        done = subprocess.run(["git", "-C", REPOSITORY, "archive", OLD_COMMIT, "src"], capture_output=True)
        if done.returncode:
            sys.exit(f"Commit {OLD_COMMIT} is not in this checkout. Run `git fetch --unshallow`.")
        with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
            archive.extractall(folder, filter="data")
    return folder / "src"


def remark(case: Row, releases: list[Release], runs: list[Run], spent: float) -> str:
    """What a row's times do not show."""
    old, new = releases[0], releases[-1]
    if case.action == "train":
        memory, test = f"{runs[0].megabytes:.0f} and {runs[1].megabytes:.0f} MB", MODELS[case.model].file("test")
        if not MODELS[case.model].has_plain_tags:
            return memory
        scores = [release.call("accuracy", case.model, test)[0] for release in releases]
        return f"{memory}; accuracy {scores[0]:.2%} and {scores[1]:.2%}"
    file = new.inputs.file(case.input, case.model, case.tokens)
    if case.action.endswith("loop"):
        return f"{1e6 * spent / len(file.read_bytes().splitlines()):.0f} µs a call"
    speed = f"{new.inputs.scaled(case.tokens) / spent:,.0f} tokens/s"
    if case.model != "pos-cs":
        return speed
    # The old release has no bounds in Viterbi, so with its model the outputs must be equal.
    new.run(*CHAINFIELD, "tag", old.model(case.model), file, "-o", new.folder / "out")
    is_same = (old.folder / "out").read_bytes() == (new.folder / "out").read_bytes()
    return f"{speed}; {'the same' if is_same else 'OTHER'} paths from the old model"


def compare(name: str, releases: list[Release], peer: Peer | None, by_processor: bool, repeats: int) -> None:
    case, releases = ROWS[name], releases[-1:] if name in NEW_ROWS else releases

    def spent(run: Run) -> float:
        return run.processor_seconds if by_processor else run.seconds

    def fastest(is_small: bool, count: int) -> list[Run]:
        """The releases take turns, so that a slow spell of the machine falls on both."""
        rounds = [[release.time(case, is_small) for release in releases] for _ in range(count)]
        return [min(runs, key=spent) for runs in zip(*rounds, strict=True)]

    def cells(runs: list[Run]) -> list[str]:
        return ["", "", *(f"{spent(run):.2f}" for run in runs)][-2:]

    small_runs = []
    if is_command(case):
        # The first run compiles kernels.
        small_runs = fastest(is_small=True, count=1 + repeats)
    # A large corpus needs some kernels that a small one does not.
    runs = fastest(is_small=False, count=max(repeats, 2) if case.action == "train" else repeats)
    new = spent(runs[-1])
    ratio = f"{spent(runs[0]) / new:.1f}x" if len(runs) > 1 else ""
    beside_peer = "", ""
    if peer is not None and case.peer is not None:
        peer_seconds = getattr(peer, case.peer)(case.model, case.input, case.tokens)
        beside_peer = f"{peer_seconds:.1f}", f"{peer_seconds / new:.1f}x"
    row(name, *cells(small_runs), *cells(runs), ratio, *beside_peer, remark(case, releases, runs, new))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"all, new, or some of: {', '.join(ROWS)}")
    parser.add_argument("--scale", type=float, default=1.0, help="use only this share of each large input")
    parser.add_argument("--processor-time", action="store_true", help="in place of wall time, for a busy machine")
    parser.add_argument("--repeats", type=int, default=1, help="keep the fastest of so many runs")
    parser.add_argument("--no-peer", action="store_true", help="leave CRFsuite out")
    options = parser.parse_args()
    if unknown := set(options.rows) - {"all", "new", *ROWS}:
        parser.error(f"there is no row {min(unknown)}. Choose from all, new, {', '.join(ROWS)}.")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        inputs = Inputs(folder, options.scale)
        releases = [Release(old_source(), folder / "old", inputs), Release(REPOSITORY / "src", folder / "new", inputs)]
        peer = None if options.no_peer else Peer(inputs)
        heading("Seconds", "Small: 0.2.0", "now", "Large: 0.2.0", "now", "Ratio", "CRFsuite", "Ratio", "Remarks")
        groups = {"all": ROWS, "new": NEW_ROWS}
        for row_name in [one for given in options.rows for one in groups.get(given, [given])] or MAIN_ROWS:
            compare(row_name, releases, peer, options.processor_time, options.repeats)


if __name__ == "__main__":
    main()
