"""The online trainers, and L-BFGS with 304 labels, beside python-crfsuite. Name parts to run only those.

It takes about two minutes; run nothing else.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import conllu
import pycrfsuite
from crf_speed import TEST, TRAIN, dicts_and_labels
from harness import corpora, heading, row, timed
from seqeval.metrics import f1_score

from chainfield import CRF

ONLINE = ["l2sgd", "ap", "pa", "arow"]
EPOCHS, ITERATIONS = 10, 4


def fit_peer(X: list[Any], y: list[list[str]], model: Path, algorithm: str, iterations: int) -> pycrfsuite.Trainer:
    trainer = pycrfsuite.Trainer(algorithm, {"max_iterations": iterations}, verbose=False)
    for tokens, labels in zip(X, y, strict=True):
        trainer.append(tokens, labels)
    trainer.train(str(model))
    return trainer


def compare_online(algorithms: list[str], model: Path) -> None:
    (X, y), (test_X, test_y) = dicts_and_labels(TRAIN), dicts_and_labels(TEST)

    def compare(algorithm: str) -> None:
        CRF(algorithm=algorithm, max_iterations=1).fit(X[:500], y[:500])  # loads the kernels
        peer_seconds, _ = timed(lambda: fit_peer(X, y, model, algorithm, EPOCHS))
        seconds, crf = timed(lambda: CRF(algorithm=algorithm, max_iterations=EPOCHS).fit(X, y), repeats=3)
        tagger = pycrfsuite.Tagger()
        tagger.open(str(model))
        row(
            f"`{algorithm}`, {EPOCHS} epochs",
            f"{peer_seconds:.1f} s; F1 {100 * f1_score(test_y, list(map(tagger.tag, test_X))):.2f}",
            f"{seconds:.2f} s; F1 {100 * f1_score(test_y, list(crf.predict(test_X))):.2f}",
            f"{peer_seconds / seconds:.1f}x",
        )

    for algorithm in algorithms:
        compare(algorithm)


def czech_tags() -> tuple[list[Any], list[list[str]]]:
    X, y = [], []
    for sentence in conllu.parse((corpora() / "pos-cs" / "train.conllu").read_text(encoding="utf-8")):
        tokens = [token for token in sentence if isinstance(token["id"], int)]
        words = ["<s>", *(token["form"].lower() for token in tokens), "</s>"]
        X.append(
            [
                {"bias": 1.0, "word": word, "before": before, "after": after, "start": word[:3]}
                | {f"end{size}": word[-size:] for size in (1, 2, 3, 4)}
                | {"end before": before[-2:], "end after": after[-2:]}
                for before, word, after in zip(words, words[1:], words[2:], strict=False)
            ]
        )
        y.append([token["xpos"] for token in tokens])
    return X, y


def compare_many_labels(model: Path) -> None:
    X, y = czech_tags()
    # The first iteration also pays for the starting point, so both sides leave it out.
    later = fit_peer(X, y, model, "lbfgs", 1 + ITERATIONS).logparser.iterations[1:]
    peer = sum(iteration["time"] for iteration in later) / len(later)

    def compare(threads: int) -> None:
        short, long = (CRF(max_iterations=count, n_jobs=threads) for count in (1, 1 + ITERATIONS))
        labels = len(short.fit(X, y).classes_)  # loads the kernels
        seconds = (timed(lambda: long.fit(X, y), 3)[0] - timed(lambda: short.fit(X, y), 3)[0]) / ITERATIONS
        name = f"an L-BFGS iteration, {labels} labels, n_jobs = {threads}"
        row(name, f"{peer:.2f} s", f"{seconds:.3f} s", f"{peer / seconds:.1f}x")

    compare(2)
    compare(1)


if __name__ == "__main__":
    parts = sys.argv[1:] or [*ONLINE, "labels"]
    if not set(parts) <= {*ONLINE, "labels"}:
        sys.exit(f"The parts are {', '.join(ONLINE)} and labels.")
    heading("Measure", "CRFsuite", "Chainfield", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        if algorithms := [part for part in parts if part in ONLINE]:
            compare_online(algorithms, Path(folder) / "peer")
        if "labels" in parts:
            compare_many_labels(Path(folder) / "peer")
