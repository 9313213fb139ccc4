"""The CRF as a scikit-learn estimator, on lists of feature dicts."""

from collections.abc import Iterable, Iterator
from dataclasses import fields
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from chainfield.chain import ChainBatch
from chainfield.document import Column
from chainfield.errors import InputError
from chainfield.features.dicts import learn_attributes, spell
from chainfield.features.matrix import FeatureMatrix
from chainfield.linear.examples import Examples
from chainfield.linear.fitting import choose_pairs, fit_weights
from chainfield.linear.likelihood import crf_loss
from chainfield.native.fingerprints import FingerprintIndex
from chainfield.native.jit import Array
from chainfield.native.threads import thread_count
from chainfield.optimize import Settings


class CRF(BaseEstimator):
    """A linear-chain CRF. Parameters mean what they do in sklearn-crfsuite, where None is the default.

    It minimises the summed negative log-likelihood + c1 * |w|_1 + c2 * |w|^2, on `n_jobs` threads.
    """

    _loss = staticmethod(crf_loss)

    def __init__(
        self,
        *,
        c1: float | None = None,
        c2: float | None = None,
        all_possible_states: bool | None = None,
        all_possible_transitions: bool | None = None,
        max_iterations: int | None = None,
        num_memories: int | None = None,
        epsilon: float | None = None,
        period: int | None = None,
        delta: float | None = None,
        max_linesearch: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.c1 = c1
        self.c2 = c2
        self.all_possible_states = all_possible_states
        self.all_possible_transitions = all_possible_transitions
        self.max_iterations = max_iterations
        self.num_memories = num_memories
        self.epsilon = epsilon
        self.period = period
        self.delta = delta
        self.max_linesearch = max_linesearch
        self.n_jobs = n_jobs

    def fit(self, X: Iterable[Any], y: Iterable[Iterable[str]]) -> Self:
        """Learn from sequences of feature dicts and their sequences of labels."""
        chosen = {field.name: getattr(self, field.name) for field in fields(Settings)}
        settings = Settings(**{name: value for name, value in chosen.items() if value is not None})
        threads, index = thread_count(self.n_jobs), FingerprintIndex()
        features, names = learn_attributes(X, index, threads)
        labels = _labels_for(y, np.diff(features.offsets).tolist())
        examples = Examples(features, len(index), len(labels.values), labels.codes)
        pairs = choose_pairs(examples, bool(self.all_possible_states), settings, threads)
        transitions = examples.seen_transitions() | bool(self.all_possible_transitions)
        fit = fit_weights(examples, pairs, transitions, settings, threads, loss=self._loss)

        self._weights, kept = fit.weights.without_zeros()
        self._index, self._names = FingerprintIndex(index.fingerprints[kept]), names.take(kept)
        self.classes_ = labels.values
        self.iterations_ = fit.minimum.iterations
        return self

    def predict(self, X: Iterable[Any]) -> list[list[str]]:
        """The best labels of each sequence."""
        paths = []
        for chain in self._chains(X):
            labels = list(map(self.classes_.__getitem__, chain.viterbi()[0].tolist()))
            paths += [labels[first:stop] for first, stop in pairwise(chain.offsets.tolist())]
        return paths

    def predict_marginals(self, X: Iterable[Any]) -> list[list[dict[str, float]]]:
        """For each token of each sequence, the probability of every label."""
        return [
            [dict(zip(self.classes_, row, strict=True)) for row in table.tolist()]
            for chain in self._chains(X)
            for table in chain.split(chain.marginals())
        ]

    @property
    def state_features_(self) -> dict[tuple[str, str], float]:
        """{(attribute, label): weight}, for the weights that are not 0."""
        self._check_fitted()
        pairs = self._weights.pairs
        keys = zip(Column(self._names.tolist(), pairs.attributes), Column(self.classes_, pairs.labels), strict=True)
        return dict(zip(keys, self._weights.states.tolist(), strict=True))

    @property
    def transition_features_(self) -> dict[tuple[str, str], float]:
        """{(from, to): weight}, for the weights that are not 0."""
        self._check_fitted()
        weights = self._weights.transitions
        return {(self.classes_[i], self.classes_[j]): float(weights[i, j]) for i, j in np.argwhere(weights)}

    def _chains(self, X: Iterable[Any]) -> Iterator[ChainBatch]:
        self._check_fitted()
        for chunk in spell(X):
            yield self._chain(chunk.numbered(self._index.find(chunk.fingerprints())))

    def _chain(self, features: FeatureMatrix) -> ChainBatch:
        emissions = self._adjust_emissions(
            self._weights.emissions(features), features.offsets, self._weights.transitions
        )
        return ChainBatch(emissions, features.offsets, self._weights.transitions, threads=self.n_jobs)

    @staticmethod
    def _adjust_emissions(emissions: Array, offsets: Array, transitions: Array) -> Array:
        """With `_loss`, all that a model normalised in another way has to replace."""
        return emissions

    def _check_fitted(self) -> None:
        if not hasattr(self, "classes_"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet. Call fit(X, y) first.")


def _labels_for(y: Iterable[Iterable[str]], lengths: list[int]) -> Column:
    rows = list(y)
    if len(rows) != len(lengths):
        raise InputError(f"X has {len(lengths)} sequences but y has {len(rows)}. Give labels for each sequence.")
    labels: list[str] = []
    for number, (row, length) in enumerate(zip(rows, lengths, strict=True)):
        if not np.iterable(row):
            raise InputError(f"sequence {number}: its labels are {row!r}. Give a list with a label for each token.")
        own = list(row)
        if len(own) != length:
            raise InputError(f"sequence {number} has {length} tokens but {len(own)} labels. Give one for each token.")
        for token, label in enumerate(own):
            if not isinstance(label, str):
                raise InputError(f"sequence {number}, token {token}: the label is {label!r}. Give a string.")
        labels += own
    column = Column.of(labels)
    return Column(list(map(str, column.values)), column.codes)
