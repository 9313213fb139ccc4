"""The estimator beside python-crfsuite. Name the parts to run: address, export, partial, vectors; by default all."""

import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pycrfsuite
import usaddress
from crf_speed import TEST, TRAIN, dicts_and_labels
from harness import heading, row, timed
from seqeval.metrics import f1_score

from chainfield import CRF, crfsuite

ADDRESS = "123 Main St. Suite 100 Chicago, IL 60601"
# Each address takes one item from each list.
PIECES = [
    ["", "", "Acme Corp.,", "Attn: J. Lee", "PO Box 4410", "Corner of"],
    ["", "7", "123", "9 ½", "10500B", "N1200"],
    ["Main St.", "W 42nd Street", "County Road 9", "N. Old Mill Rd", "5th Ave & Broadway", "Calle Luna"],
    ["", "", "Suite 100", "#3B", "Bldg C, Floor 2"],
    ["", "Chicago, IL", "Santa Fe NM", "New York, New York", "Añasco PR"],
    ["", "60601", "87502-4410", "10036, USA"],
]


def address() -> None:
    crf, peer, rng = CRF.from_crfsuite(usaddress.MODEL_PATH), usaddress.TAGGER, np.random.default_rng(0)
    texts = [" ".join(map(rng.choice, PIECES)) for _ in range(2000)]
    X = [usaddress.tokens2features(usaddress.tokenize(text)) for text in texts]
    same = gap = 0
    for tokens, table in zip(X, crf.predict_marginals(X), strict=True):
        same += crf.predict_single(tokens) == peer.tag(tokens)
        gap = max(gap, *(abs(p - peer.marginal(y, t)) for t, own in enumerate(table) for y, p in own.items()))
    row(f"usaddress, {len(X):,} made-up addresses", "", f"{same:,} with the same tags", f"marginals within {gap:.0e}")

    tagger = crfsuite.Tagger()
    tagger.open(usaddress.MODEL_PATH)
    for text in (ADDRESS, "123 Main St.", "Chicago"):
        tokens = usaddress.tokens2features(usaddress.tokenize(text))
        calls = [partial(tag, tokens) for tag in (peer.tag, crf.predict_single, tagger.tag)]
        # In turns, so that a slow moment falls on all alike.
        theirs, *ours = np.median(
            [[timeit.timeit(call, number=200) / 200 for call in calls] for _ in range(25)], axis=0
        )
        for name, seconds in zip(("predict_single", "Tagger.tag"), ours, strict=True):
            times = (f"{1e6 * own:.1f} µs" for own in (theirs, seconds))
            row(f"`{name}`, {text!r}", *times, f"{theirs / seconds:.1f}x")


def export() -> None:
    crf, peer = CRF(c2=1).fit(*dicts_and_labels(TRAIN)), pycrfsuite.Tagger()
    X = dicts_and_labels(TEST)[0]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        crf.to_crfsuite(path)
        peer.open(str(path))
        peer_seconds, peer_paths = timed(lambda: list(map(peer.tag, X)), repeats=5)
    seconds, paths = timed(lambda: crf.predict(X), repeats=5)
    same = sum(ours == theirs for ours, theirs in zip(paths, peer_paths, strict=True))
    row("a model from here, in python-crfsuite", "", f"{same:,} of {len(X):,} sentences with the same tags", "")
    row("`predict` on them", f"{peer_seconds:.3f} s", f"{seconds:.3f} s", f"{peer_seconds / seconds:.1f}x")


def partial_labels() -> None:
    (X, y), (X_test, y_test), rng = dicts_and_labels(TRAIN), dicts_and_labels(TEST), np.random.default_rng(0)
    hidden = [[label if rng.random() < 0.5 else None for label in labels] for labels in y]
    for name, labels in (("every label", y), ("half of the labels hidden", hidden)):
        seconds, crf = timed(partial(CRF().fit, X, labels))
        row(f"span F1, {name}", "", f"{100 * f1_score(y_test, crf.predict(X_test)):.2f}; {seconds:.1f} s", "")


def vectors() -> None:
    (X, y), rng = (rows[:1000] for rows in dicts_and_labels(TRAIN)), np.random.default_rng(0)
    # CRFsuite drops an attribute whose values sum below 0, so these are positive.
    arrays = [[{**token, "v": rng.random(100, np.float32)} for token in tokens] for tokens in X]
    entries = [
        [{**own, "v": dict(zip(map(str, range(100)), own["v"].tolist(), strict=True))} for own in tokens]
        for tokens in arrays
    ]

    def fit_peer() -> None:
        trainer = pycrfsuite.Trainer(params={"max_iterations": 20}, verbose=False)
        for tokens, labels in zip(entries, y, strict=True):
            trainer.append(tokens, labels)
        trainer.train("")

    theirs, ours = timed(fit_peer)[0], timed(lambda: CRF(max_iterations=20).fit(arrays, y), repeats=3)[0]
    row(
        "20 iterations, 1,000 sentences, 100 numbers a token",
        f"{theirs:.1f} s",
        f"{ours:.2f} s",
        f"{theirs / ours:.1f}x",
    )


if __name__ == "__main__":
    parts = {"address": address, "export": export, "partial": partial_labels, "vectors": vectors}
    heading("Measure", "CRFsuite", "Chainfield", "Ratio")
    for name in sys.argv[1:] or parts:
        parts[name]()
