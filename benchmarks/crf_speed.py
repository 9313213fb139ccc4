"""Chainfield beside python-crfsuite on CoNLL-2000 chunking. It takes about four minutes; run nothing else."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import pycrfsuite
from crfsuite_peer import feature_function, read_sentences
from harness import CHAINFIELD, corpora, heading, row, run_process, timed
from seqeval.metrics import f1_score

from chainfield import CRF, load

FOLDER = corpora() / "chunk-en"
TRAIN, TEST, TEMPLATE = FOLDER / "train.txt", FOLDER / "test.txt", FOLDER / "chunking.template"


def dicts_and_labels(path: Path) -> tuple[list[Any], list[list[str]]]:
    sentences = list(read_sentences(path))
    return list(map(feature_function(TEMPLATE), sentences)), [[row[-1] for row in rows] for rows in sentences]


def fit_peer(X: list[Any], y: list[list[str]], model: Path, **parameters: float) -> dict[str, Any]:
    trainer = pycrfsuite.Trainer(params={"feature.possible_transitions": True, **parameters}, verbose=False)
    for tokens, labels in zip(X, y, strict=True):
        trainer.append(tokens, labels)
    trainer.train(str(model))
    return trainer.logparser.last_iteration


def compare_fits(scratch: Path) -> None:
    X, y = dicts_and_labels(TRAIN)

    def fit(**parameters: float) -> CRF:
        return CRF(all_possible_transitions=True, **parameters).fit(X, y)

    def compare(name: str, peer_seconds: float, peer: dict[str, Any], **parameters: float) -> None:
        seconds, crf = timed(lambda: fit(**parameters), repeats=3)
        row(
            f"`fit`, {name}, n_jobs = {crf.n_jobs}",
            f"{peer_seconds:.1f} s; {peer['loss']:.2f} after {peer['num']} iterations",
            f"{seconds:.2f} s; {crf.iterations_[-1].objective:.2f} after {crf.iterations_[-1].number}",
            f"{peer_seconds / seconds:.1f}x",
        )

    fit(max_iterations=2)  # loads the kernels
    seconds, peer = timed(lambda: fit_peer(X, y, scratch / "peer", c1=0, c2=1))
    for threads in (2, 1):
        compare("c2 = 1", seconds, peer, c1=0, c2=1, n_jobs=threads)
    seconds, peer = timed(lambda: fit_peer(X, y, scratch / "sparse", c1=0.1, c2=0.1, max_iterations=100))
    for threads in (2, 1):
        descent = fit(c1=0.1, c2=0.1, n_jobs=threads, max_iterations=120).iterations_
        needed = next(iteration.number for iteration in descent if iteration.objective <= peer["loss"])
        compare("c1 = c2 = 0.1", seconds, peer, c1=0.1, c2=0.1, n_jobs=threads, max_iterations=needed)


def compare_commands(scratch: Path) -> None:
    model, tagger = scratch / "ours", pycrfsuite.Tagger()
    train = [*CHAINFIELD, "train", TRAIN, "--template", TEMPLATE, "--c1", 0, "--c2", 1, "-o", model]
    cold = run_process(*train, NUMBA_CACHE_DIR=str(scratch / "empty cache"))
    warm = run_process(*train, repeats=3)
    tagger.open(str(scratch / "peer"))
    X, y = dicts_and_labels(TEST)
    peer_f1 = f1_score(y, list(map(tagger.tag, X)))
    row("`chainfield train`: span F1", f"{100 * peer_f1:.2f}", f"{100 * load(model).evaluate(TEST).overall.f1:.2f}", "")
    row("that process, kernels cached", "", f"{warm.seconds:.1f} s; {warm.megabytes:.0f} MB", "")
    row("that process, first run", "", f"{cold.seconds:.1f} s; {cold.megabytes:.0f} MB", "")

    # Text that the model was not trained on, as in real use.
    large, copies = scratch / "large.conll", 22
    large.write_bytes(TEST.read_bytes() * copies)
    tokens = copies * sum(map(len, y))
    peer = run_process(sys.executable, Path(__file__).with_name("crfsuite_peer.py"), TEMPLATE, scratch / "peer", large)
    ours = run_process(*CHAINFIELD, "tag", model, large, repeats=5)
    speeds = (f"{run.seconds:.2f} s; {tokens / run.seconds:,.0f} tokens/s" for run in (peer, ours))
    row(f"`chainfield tag`, {tokens:,} tokens", *speeds, f"{peer.seconds / ours.seconds:.1f}x")

    sentence = TEST.read_text(encoding="utf-8").split("\n\n")[0]
    one = run_process(*CHAINFIELD, "tag", model, "--format", "columns", text=sentence, repeats=9).seconds
    numba = run_process(sys.executable, "-c", "import numba", repeats=9).seconds
    row("`chainfield tag`, one sentence", "", f"{one:.2f} s", f"{one / numba:.2f} times `import numba`")


if __name__ == "__main__":
    heading("Measure", "CRFsuite", "Chainfield", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        compare_fits(Path(folder))
        compare_commands(Path(folder))
