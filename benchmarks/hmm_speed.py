"""The HMM beside hmmlearn, the three taggers' accuracy, and label bias. Name parts to run only those."""

import logging
import sys

import numpy as np
from harness import corpora, heading, row, timed
from hmmlearn.hmm import CategoricalHMM

from chainfield import CRF, HMM, MEMM
from chainfield.comparison import compare

STATES, SYMBOLS, SEQUENCES, TOKENS, STEPS = 17, 1000, 8000, 200_000, 10


def random_probabilities(generator: np.random.Generator, evenness: float) -> list[np.ndarray]:
    shapes = [(STATES, None), (STATES, STATES), (SYMBOLS, STATES)]
    return [generator.dirichlet(np.full(width, evenness), rows) for width, rows in shapes]


def peer_at(probabilities: list[np.ndarray]) -> CategoricalHMM:
    peer = CategoricalHMM(
        STATES, n_features=SYMBOLS, implementation="scaling", init_params="", n_iter=STEPS, tol=-np.inf
    )
    peer.startprob_, peer.transmat_, peer.emissionprob_ = (table.copy() for table in probabilities)
    return peer


def speed() -> None:
    generator = np.random.default_rng(0)
    lengths = 1 + generator.multinomial(TOKENS - SEQUENCES, generator.dirichlet(np.full(SEQUENCES, 4.0)))
    X, _ = HMM.from_probabilities(*random_probabilities(generator, 0.2)).sample(lengths, generator)
    column, start = np.concatenate(X)[:, None], random_probabilities(generator, 1.0)
    HMM.from_probabilities(*start).baum_welch(X, 1).predict(X)  # loads the kernels

    heading("Measure", "hmmlearn", "Chainfield", "Ratio", "Agreement")
    peer_seconds, peer = timed(lambda: peer_at(start).fit(column, lengths))
    learned = peer.startprob_, peer.transmat_, peer.emissionprob_
    for n in (2, 1):
        seconds, ours = timed(lambda n=n: HMM.from_probabilities(*start, n_jobs=n).baum_welch(X, STEPS), repeats=3)
        pairs = zip(learned, (ours.start_, ours.transitions_, ours.emissions_), strict=True)
        agreement = f"parameters within {max(np.abs(a - b).max() for a, b in pairs):.0e}"
        times = f"{peer_seconds:.2f} s", f"{seconds:.3f} s", f"{peer_seconds / seconds:.1f}x"
        row(f"{STEPS} Baum-Welch steps, n_jobs = {n}", *times, agreement)

    peer_seconds, peer_paths = timed(lambda: peer.predict(column, lengths), repeats=3)
    for n in (2, 1):
        model = HMM.from_probabilities(*learned, n_jobs=n)
        seconds, paths = timed(lambda model=model: model.predict(X), repeats=7)
        times = f"{peer_seconds:.3f} s", f"{seconds:.3f} s", f"{peer_seconds / seconds:.1f}x"
        row(f"Viterbi, n_jobs = {n}", *times, f"{np.sum(np.concatenate(paths) != peer_paths)} states differ")


def accuracy() -> None:
    heading("Corpus", "Model", "Score", "Training", "Tokens/s", "Size")
    for name in ("pos-en", "pos-ru"):
        for one in compare(corpora() / name / "train.conllu", corpora() / name / "test.conllu"):
            costs = f"{one.training_seconds:.2f} s", f"{one.tokens_per_second:,.0f}", f"{one.size_bytes / 1e6:.1f} MB"
            row(name, one.model, f"{100 * one.score:.2f}", *costs)


def bias() -> None:
    """The guide's experiment, on 40 samples of data."""
    emissions = np.full((5, 4), 1 / 32)
    emissions[range(5), [0, 1, 3, 0, 2]] = 29 / 32
    automaton = HMM.from_probabilities([0.5, 0, 0, 0.5, 0], np.eye(5)[[1, 2, 2, 4, 2]], emissions, "12345", "riob")
    heading("Model", "c2", "Median error", "Least", "Most", "Samples under 28%")
    samples = [automaton.sample([3] * 2500, seed) for seed in range(40)]
    for kind, c2 in [(CRF, 0.001), (MEMM, 0.001), (MEMM, 1.0)]:
        errors = []
        for words, y in samples:
            X = [[{"letter": letter} for letter in word] for word in words]
            model = kind(c2=c2, all_possible_transitions=True).fit(X[:2000], y[:2000])
            errors.append(1 - model.score(X[2000:], y[2000:]))
        shown = (f"{error:.1%}" for error in np.quantile(errors, [0.5, 0, 1]))
        row(kind.__name__, c2, *shown, f"{np.sum(np.array(errors) < 0.28)} of {len(errors)}")


if __name__ == "__main__":
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    parts = {"speed": speed, "accuracy": accuracy, "bias": bias}
    for part in sys.argv[1:] or parts:
        parts[part]()
