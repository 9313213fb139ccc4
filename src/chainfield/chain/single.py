"""Exact inference on one sequence."""

import numpy as np
from numpy.typing import ArrayLike

from chainfield.chain.batch import ChainBatch
from chainfield.chain.validation import check_scores
from chainfield.native.jit import Array


class Chain:
    """Scores for n tokens and K labels. A path's score is the sum of those that it meets.

    emissions:   (n, K)
    transitions: (K, K), or (n - 1, K, K) for a matrix at each step; [from, to]
    start, end:  (K,) or None

    A score of -inf forbids. The inputs are copied, never changed.
    """

    def __init__(
        self, emissions: ArrayLike, transitions: ArrayLike, start: ArrayLike | None = None, end: ArrayLike | None = None
    ) -> None:
        emissions = check_scores("emissions", emissions, ("tokens", "labels"))
        tokens, labels = emissions.shape
        transitions = check_scores("transitions", transitions, (labels, labels), (max(tokens - 1, 0), labels, labels))
        if transitions.ndim == 3 and tokens:
            transitions = np.concatenate([np.zeros((1, labels, labels)), transitions])
        self._batch = ChainBatch(emissions, [0, tokens], transitions, start, end, threads=1)

    def forward(self) -> Array:
        """(n, K): log weight of the prefixes that end in each label, with its emission and the start score."""
        return self._batch.forward()

    def backward(self) -> Array:
        """(n, K): log weight of the suffixes that follow each label, with the end score."""
        return self._batch.backward()

    def log_partition(self) -> float:
        """log Z, the log of the summed weight of every path."""
        return float(self._batch.log_partition()[0])

    def marginals(self) -> Array:
        """(n, K): the probability of each label at each token."""
        return self._batch.marginals()

    def edge_marginals(self) -> Array:
        """(n - 1, K, K): [t, i, j] is the probability of label i at token t and j at token t + 1."""
        return self._batch.edge_marginals()[1:]

    def entropy(self) -> float:
        """The entropy of the distribution over paths, in nats."""
        return float(self._batch.entropy()[0])

    def viterbi(self) -> tuple[Array, float]:
        """The best path (n,) and its score. A tie goes to the lower label."""
        path, scores = self._batch.viterbi()
        return path, float(scores[0])

    def nbest(self, count: int) -> list[tuple[Array, float]]:
        """Up to `count` pairs (path, score), best first, feasible paths only."""
        return self._batch.nbest(count)[0]

    def sample(self, count: int, seed: int | np.random.Generator | None = None) -> Array:
        """(count, n): paths drawn in proportion to their probability."""
        return self._batch.sample(count, seed)

    def score(self, path: ArrayLike) -> float:
        """The score of a path (n,); -inf for a forbidden one."""
        return float(self._batch.score(path)[0])

    def log_prob(self, path: ArrayLike) -> float:
        """The log-probability of a path (n,)."""
        return float(self._batch.log_prob(path)[0])
