"""The categorical hidden Markov model as a scikit-learn estimator, on sequences of any hashable symbols."""

import warnings
from collections.abc import Hashable, Iterable
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from chainfield.chain import Chain, ChainBatch
from chainfield.errors import DataWarning, InputError
from chainfield.estimators import hmm_learning
from chainfield.estimators.hmm_input import (
    check_names,
    check_probabilities,
    distinct,
    flatten,
    flatten_states,
    numbered,
)
from chainfield.estimators.hmm_learning import UNKNOWN, HmmInference, HmmTables, Sequences, count_known, random_start
from chainfield.estimators.pickling import restored, versioned
from chainfield.native.jit import Array
from chainfield.native.threads import thread_count
from chainfield.runtime.limits import check_label_count, check_memory

Data = Iterable[Iterable[Hashable]]
# Baum-Welch can never raise a 0, so counts that only start it off are always smoothed.
_LEAST_STARTING_SMOOTHING = 0.01


class HMM(BaseEstimator):
    """A categorical hidden Markov model: K hidden states that emit M discrete symbols, not real numbers.

    Its tables are `start_` (K,), `transitions_` (K, K) and `emissions_` (K, M), in the order of `states_` and
    `symbols_`. `X` is always a list of sequences.

    n_states:           how many states to find where no labels name them
    smoothing:          what `fit` adds to every count
    unseen_probability: of a symbol that the model lacks. It is the same in every state, so that the states are
                        judged by the other symbols, and only the likelihood depends on it
    n_restarts:         random starts of Baum-Welch where nothing is labelled; the best is kept
    tolerance:          `fit` stops at a step that gains no more than this, in nats a token
    """

    def __init__(
        self,
        n_states: int | None = None,
        *,
        smoothing: float = 0.01,
        unseen_probability: float = 0.0,
        n_restarts: int = 5,
        max_iterations: int = 500,
        tolerance: float = 1e-7,
        seed: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_states = n_states
        self.smoothing = smoothing
        self.unseen_probability = unseen_probability
        self.n_restarts = n_restarts
        self.max_iterations = max_iterations
        self.tolerance = tolerance
        self.seed = seed
        self.n_jobs = n_jobs

    @classmethod
    def from_probabilities(
        cls,
        start: ArrayLike,
        transitions: ArrayLike,
        emissions: ArrayLike,
        states: Iterable[Hashable] | None = None,
        symbols: Iterable[Hashable] | None = None,
        **parameters: Any,
    ) -> Self:
        """A ready model. States and symbols are numbered from 0, unless they are given names."""
        tables = check_probabilities(start, transitions, emissions)
        state_count, symbol_count = tables.emissions.shape
        check_label_count(state_count)
        model = cls(state_count, **parameters)
        model.states_ = check_names("states", states, state_count)
        model.symbols_ = check_names("symbols", symbols, symbol_count)
        return model._keep(tables, [])

    def fit(self, X: Data, y: Iterable[Iterable[Hashable] | None] | None = None) -> Self:
        """Count where `y` gives every state. Where a state or a whole sequence of them is None, use Baum-Welch."""
        self._check_parameters()
        items, offsets = flatten(X)
        labels = [] if y is None else flatten_states(y, offsets)
        _check_training_data(offsets)
        symbols, named = distinct(items), distinct([label for label in labels if label is not None])
        if named and self.n_states not in (None, len(named)):
            raise InputError(f"n_states is {self.n_states}, but y names {len(named)} states. Leave n_states out.")
        if not named and self.n_states is None:
            raise InputError("no states are named. Give labels as `y`, or say how many to find: HMM(n_states=3).")
        shape = len(named) or self.n_states or 0, len(symbols)
        check_label_count(shape[0])
        needed = 8 * shape[0] * shape[1] * (8 + thread_count(self.n_jobs))
        check_memory(needed, f"an HMM of {shape[0]:,} states and {shape[1]:,} symbols", "Merge rare symbols.")

        data = Sequences(numbered(items, symbols), offsets, numbered(labels, named) if named else None)
        fitted = self._learn(data, *shape)
        self.states_, self.symbols_ = named or list(range(shape[0])), symbols
        return self._keep(*fitted)

    def baum_welch(self, X: Data, iterations: int = 10) -> Self:
        """Take exactly so many steps from the present parameters, with no smoothing. A probability of 0 stays 0."""
        _check_number("iterations", iterations, Integral, 0)
        tables, data = self._prepare(X)
        _check_training_data(data.offsets)
        unseen = self._unseen_scores(data)
        if unseen.min() == -np.inf:
            raise InputError(
                f"sequence {unseen.argmin()} has a symbol that the model lacks, so its likelihood is 0. "
                "Use `fit`, which learns the symbols, or set unseen_probability."
            )
        tables, history = hmm_learning.baum_welch(tables, data, thread_count(self.n_jobs), iterations, 0.0, None)
        return self._keep(tables, (history + unseen.sum()).tolist())

    def log_likelihood(self, X: Data) -> Array:
        """(B,): the log-probability of each sequence, over all paths; -inf if the model cannot produce it."""
        tables, data = self._prepare(X)
        return HmmInference(tables, data, thread_count(self.n_jobs)).log_likelihoods() + self._unseen_scores(data)

    def predict(self, X: Data) -> list[list[Hashable]]:
        """The most probable path of states for each sequence."""
        tables, data = self._prepare(X)
        return _named(HmmInference(tables, data, thread_count(self.n_jobs)).best_paths(), self.states_, data.offsets)

    def score(self, X: Data, y: Iterable[Iterable[Hashable] | None] | None = None) -> float:
        """The share of the states in `y` that `predict` finds; with no `y`, the total log-likelihood."""
        if y is None:
            return float(self.log_likelihood(X).sum())
        predicted, offsets = flatten(self.predict(X))
        pairs = zip(flatten_states(y, offsets), predicted, strict=True)
        hits = [gold == state for gold, state in pairs if gold is not None]
        if not hits:
            raise InputError("there is no labelled token to score. Give at least one, or leave `y` out.")
        return sum(hits) / len(hits)

    def posteriors(self, X: Data) -> list[Array]:
        """For each sequence (n, K): P(state at t | the whole sequence)."""
        batch = self._batch(X)
        return batch.split(batch.marginals())

    def forward(self, X: Data) -> list[Array]:
        """For each sequence (n, K): log P(the symbols up to and with t, state at t)."""
        batch = self._batch(X, with_unseen=True)
        return batch.split(batch.forward())

    def backward(self, X: Data) -> list[Array]:
        """For each sequence (n, K): log P(the symbols after t | state at t)."""
        batch = self._batch(X, with_unseen=True)
        return batch.split(batch.backward())

    def nbest(self, X: Data, count: int) -> list[list[tuple[list[Hashable], float]]]:
        """For each sequence up to `count` pairs (path, log P(path | sequence)), best first."""
        batch = self._batch(X)
        return [
            [([self.states_[state] for state in path], min(score - log_z, 0.0)) for path, score in ranked]
            for ranked, log_z in zip(batch.nbest(count), batch.log_partition().tolist(), strict=True)
        ]

    def chain(self, sequence: Iterable[Hashable]) -> Chain:
        """One sequence's Chain. A path's score is log P(path, sequence), leaving out unseen symbols."""
        logs, _ = self._log_scores([sequence], with_unseen=False)
        return Chain(logs.emissions.T, logs.transitions, logs.start)

    def sample(
        self, lengths: Iterable[int], seed: int | np.random.Generator | None = None
    ) -> tuple[list[list[Hashable]], list[list[Hashable]]]:
        """Draw a sequence of each length. Returns their symbols and their states, as `fit` takes them."""
        tables, generator = self._tables(), np.random.default_rng(seed)
        if not np.iterable(lengths):
            raise InputError(f"lengths is {lengths!r}. Give a length for each sequence: [{lengths!r}] for one.")
        offsets = np.cumsum([0, *(_check_number("a length", length, Integral, 0) for length in lengths)])
        shape, logs = (int(offsets[-1]), len(tables.start)), tables.logs()
        check_memory(40 * shape[0] * (shape[1] + 4), f"drawing {shape[0]:,} symbols", "Draw fewer at a time.")
        # With nothing observed, the chain's distribution is that of the states alone.
        [states] = ChainBatch(np.zeros(shape), offsets, logs.transitions, logs.start).sample(1, generator)
        symbols = np.empty_like(states)
        for state, chances in enumerate(tables.emissions):
            here = np.flatnonzero(states == state)
            symbols[here] = generator.choice(len(chances), len(here), p=chances / chances.sum())
        return _named(symbols, self.symbols_, offsets), _named(states, self.states_, offsets)

    def __getstate__(self) -> dict[str, Any]:
        return versioned(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(restored(state))

    def _learn(self, data: Sequences, state_count: int, symbol_count: int) -> tuple[HmmTables, list[float]]:
        starts: Iterable[HmmTables]
        if data.states is None:
            generator = np.random.default_rng(self.seed)
            starts = (random_start(data, state_count, symbol_count, generator) for _ in range(self.n_restarts))
        else:
            counts = count_known(data, data.states, state_count, symbol_count)
            if data.states.min() != UNKNOWN:
                tables = counts.normalised(self.smoothing)
                return tables, [hmm_learning.objective_of_counts(tables, counts, self.smoothing)]
            starts = [counts.normalised(max(self.smoothing, _LEAST_STARTING_SMOOTHING))]
        settings = thread_count(self.n_jobs), self.max_iterations, self.smoothing, self.tolerance
        return max((hmm_learning.baum_welch(start, data, *settings) for start in starts), key=lambda run: run[1][-1])

    def _keep(self, tables: HmmTables, history: list[float]) -> Self:
        self.start_, self.transitions_, self.emissions_ = tables
        self.history_ = history
        return self

    def _tables(self) -> HmmTables:
        """The probabilities, checked again because users may assign to them."""
        if not hasattr(self, "states_"):
            raise NotFittedError("this HMM is not fitted yet. Call fit, or make it with HMM.from_probabilities.")
        self._check_parameters()
        tables = check_probabilities(self.start_, self.transitions_, self.emissions_)
        if tables.emissions.shape != (len(self.states_), len(self.symbols_)):
            raise InputError("emissions_ must have a row for each of states_, and a column for each of symbols_.")
        return tables

    def _prepare(self, X: Data) -> tuple[HmmTables, Sequences]:
        tables, (items, offsets) = self._tables(), flatten(X)
        return tables, Sequences(numbered(items, self.symbols_), offsets)

    def _log_scores(self, X: Data, with_unseen: bool) -> tuple[HmmTables, Array]:
        """Log-probabilities whose emissions (K, N) have a column for each token; and the offsets."""
        tables, data = self._prepare(X)
        emissions = tables.emissions[:, data.symbols]
        emissions[:, data.symbols == UNKNOWN] = self.unseen_probability if with_unseen else 1.0
        return HmmTables(tables.start, tables.transitions, emissions).logs(), data.offsets

    def _batch(self, X: Data, with_unseen: bool = False) -> ChainBatch:
        logs, offsets = self._log_scores(X, with_unseen)
        return ChainBatch(logs.emissions.T, offsets, logs.transitions, logs.start, threads=self.n_jobs)

    def _unseen_scores(self, data: Sequences) -> Array:
        """(B,): what the symbols that the model lacks add to each log-likelihood."""
        counts = data.unseen_counts()
        return counts * np.log(self.unseen_probability) if self.unseen_probability else np.where(counts, -np.inf, 0.0)

    def _check_parameters(self) -> None:
        _check_number("n_states", 1 if self.n_states is None else self.n_states, Integral, 1)
        _check_number("smoothing", self.smoothing, Real, 0, 1e100)
        _check_number("unseen_probability", self.unseen_probability, Real, 0, 1)
        _check_number("n_restarts", self.n_restarts, Integral, 1)
        _check_number("max_iterations", self.max_iterations, Integral, 0)
        _check_number("tolerance", self.tolerance, Real, 0)
        _check_number("seed", 0 if self.seed is None else self.seed, Integral, 0)


HMM.__module__ = "chainfield"  # the name that pickles hold


def _check_training_data(offsets: Array) -> None:
    if not offsets[-1]:
        raise InputError("there is no training data. Give at least one sequence with a symbol in it.")
    if len(offsets) > 2 and np.all(np.diff(offsets) == 1):
        message = "each sequence has one symbol, so no transition is learned. If X is one sequence, give it as one row."
        warnings.warn(message, DataWarning, stacklevel=3)


def _check_number(name: str, value: Any, kind: type, least: int, most: float = np.inf) -> Any:
    if not isinstance(value, kind) or not least <= value <= most:  # type: ignore[operator]
        span = f"of {least} or more" if most == np.inf else f"from {least} to {most:g}"
        raise InputError(f"{name} is {value!r}. Give a {'whole number' if kind is Integral else 'number'} {span}.")
    return value


def _named(numbers: Array, names: list[Hashable], offsets: Array) -> list[list[Hashable]]:
    are_numbers = all(type(name) is int and name == number for number, name in enumerate(names))
    items = numbers if are_numbers else np.fromiter(names, object).take(numbers)
    return [items[first:stop].tolist() for first, stop in pairwise(offsets.tolist())]
