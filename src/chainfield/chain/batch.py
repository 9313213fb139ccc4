"""Exact inference on many sequences of any lengths at once."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from chainfield.chain import logspace
from chainfield.chain.lattice import Lattice
from chainfield.chain.transitions import Transitions
from chainfield.chain.validation import LARGEST_SCORE, check_labels, check_offsets, check_scores, check_shape
from chainfield.errors import ChainfieldError, InfeasibleError
from chainfield.native.jit import Array, as_kernel_array, kernel
from chainfield.native.threads import run_each, split_evenly, thread_count
from chainfield.runtime.limits import check_memory

# Waking a thread costs about as much as this many multiply-adds.
_WORK_PER_THREAD = 2_000_000
_FIRST_RANKS = 128


class ChainBatch:
    """Scores for B sequences with N tokens in all and K labels, packed end to end.

    emissions:   (N, K)
    offsets:     (B + 1,): sequence b is rows offsets[b]:offsets[b + 1], and may be empty
    transitions: (K, K), or (N, K, K) where [t] leads into row t; [from, to]
    start, end:  (K,) or None

    A score of -inf forbids. Results for tokens are packed in the same way: `split` cuts them up.
    """

    def __init__(
        self,
        emissions: ArrayLike,
        offsets: ArrayLike,
        transitions: ArrayLike,
        start: ArrayLike | None = None,
        end: ArrayLike | None = None,
        *,
        threads: int | None = None,
    ) -> None:
        emissions = check_shape("emissions", emissions, ("tokens", "labels"))
        tokens, labels = emissions.shape
        self._take(emissions, check_offsets(offsets, tokens), Transitions(tokens, labels, transitions, start, end))
        self._threads = min(thread_count(threads), 1 + tokens * labels**2 // _WORK_PER_THREAD)

    @classmethod
    def with_transitions(
        cls, emissions: Array, offsets: Array, transitions: Transitions, padded: Array | None = None
    ) -> "ChainBatch":
        """A batch on one thread, for a model that has checked its transitions once for all calls.

        `offsets` are int64. The batch may share `padded` (N, W): the emissions, as wide as `Lattice.pad` makes them.
        """
        batch = cls.__new__(cls)
        batch._take(emissions, offsets, transitions, padded)
        batch._threads = 1
        return batch

    @classmethod
    def from_sequences(
        cls,
        emissions: Iterable[ArrayLike],
        transitions: ArrayLike,
        start: ArrayLike | None = None,
        end: ArrayLike | None = None,
    ) -> "ChainBatch":
        """Pack a list of (n, K) arrays that share one (K, K) transition matrix."""
        transitions = check_scores("transitions", transitions, ("labels", "labels"))
        labels = len(transitions)
        parts = [check_scores(f"emissions[{b}]", part, ("tokens", labels)) for b, part in enumerate(emissions)]
        offsets = np.cumsum([0, *map(len, parts)])
        return cls(np.concatenate([np.empty((0, labels)), *parts]), offsets, transitions, start, end)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def split(self, packed: Array) -> list[Array]:
        """Cut a result with a row for each token into one array for each sequence."""
        return [packed[rows] for rows in self._sequences()]

    def forward(self) -> Array:
        """(N, K): log weight of the prefixes that end in each label, with its emission and the start score."""
        table = self._log_tables(backward=False)
        last_rows = table[self._lasts] + self._last_rows[np.diff(self.offsets) > 0]
        table += self._scores[:, : self.label_count]
        table[self._lasts] = last_rows
        return table

    def backward(self) -> Array:
        """(N, K): log weight of the suffixes that follow each label, with the end score."""
        table = self._log_tables(backward=True)
        table[self._lasts] = self._end
        return table

    def log_partition(self) -> Array:
        """(B,): log Z, the log of the summed weight of every path."""
        return self._posteriors(0)[0]

    def marginals(self) -> Array:
        """(N, K): the probability of each label at each token."""
        return np.minimum(self.padded_marginals()[:, : self.label_count], 1.0)

    def padded_marginals(self) -> Array:
        """`marginals` as kernels read them: (N, W), with rounding errors that may pass 1."""
        return self._posteriors(0)[1]

    def edge_marginals(self) -> Array:
        """(N, K, K): [t, i, j] is the probability of i at row t - 1 and j at row t; 0 where t is a first row."""
        check_memory(
            8 * self.token_count * self._lattice.width**2,
            "a matrix of edge marginals for each token",
            "Use smaller batches.",
        )
        return np.minimum(self._posteriors(self.token_count)[2][:, : self.label_count, : self.label_count], 1.0)

    def viterbi(self) -> tuple[Array, Array]:
        """The best paths (N,) and their scores (B,). A tie goes to the lower label."""
        paths = np.empty(self.token_count, np.int64)
        return paths, self._on_threads(self._lattice.decode, paths)

    def nbest(self, count: int) -> list[list[tuple[Array, float]]]:
        """For each sequence up to `count` pairs (path, score), best first, feasible paths only."""
        paths, scores = self.ranked_paths(count)
        return [
            [(path, score) for path, score in zip(paths[:, rows], ranked, strict=True) if score > -np.inf]
            for rows, ranked in zip(self._sequences(), scores.T.tolist(), strict=True)
        ]

    def ranked_paths(self, count: int) -> tuple[Array, Array]:
        """`nbest`, packed: paths (R, N) and scores (R, B), where R is the most that any sequence has.

        A sequence with fewer repeats its best path, with the score -inf.
        """
        _check_count(count)
        # A count may be far more than there are paths, so the room grows as it is filled.
        room = min(max(count, 1), _FIRST_RANKS)
        while True:
            check_memory(8 * room * (self.token_count + len(self)), f"listing {room:,} paths", "Ask for fewer.")
            paths, scores = self._lattice.rank_paths(self._scores, self.offsets, room)
            self._require_feasible(scores[0])
            found = int((scores > -np.inf).any(axis=1).sum())
            if found < room or room >= count:
                return paths[: min(found, count)], scores[: min(found, count)]
            room = min(8 * room, count)

    def sample(self, count: int, seed: int | np.random.Generator | None = None) -> Array:
        """(count, N): paths drawn in proportion to their probability."""
        _check_count(count)
        check_memory(24 * count * self.token_count, f"drawing {count:,} samples", "Draw fewer at a time.")
        generator = np.random.default_rng(seed)
        paths = np.empty((count, self.token_count), np.int64)
        for _, rows, alpha in self._feasible_alphas():
            drawn = np.empty((count, len(alpha)), np.int64)
            transitions = self._lattice.transitions_of(rows)
            logspace.sample(alpha, transitions, generator.random(drawn.shape), np.empty(self.label_count), drawn)
            paths[:, rows] = drawn
        return paths

    def entropy(self) -> Array:
        """(B,): the entropy of the distribution over paths, in nats."""
        nats = np.zeros(len(self))
        for sequence, rows, alpha in self._feasible_alphas():
            work = np.zeros((3, self.label_count))
            nats[sequence] = logspace.entropy(alpha, self._lattice.transitions_of(rows), work)
        return nats

    def score(self, paths: ArrayLike) -> Array:
        """(B,): the scores of packed paths (N,); -inf for a forbidden one."""
        labels, rows = check_labels(paths, self.token_count, self.label_count), np.arange(self.token_count)
        transitions = self._lattice.transitions
        steps = transitions[rows if len(transitions) > 1 else 0, np.roll(labels, 1), labels]
        steps[self._firsts] = 0.0
        gains = self._scores[rows, labels] + steps
        return np.bincount(np.repeat(np.arange(len(self)), np.diff(self.offsets)), gains, len(self)).astype(float)

    def log_prob(self, paths: ArrayLike) -> Array:
        """(B,): the log-probabilities of packed paths (N,)."""
        return np.minimum(self.score(paths) - self.log_partition(), 0.0)

    def window_probabilities(self, starts: ArrayLike, lengths: ArrayLike, allowed: ArrayLike) -> Array:
        """(M,): the probability that every label in a window of tokens is an allowed one.

        Window m covers `lengths[m]` rows from row `starts[m]`, inside one sequence. `allowed` is
        (sum of lengths, K) bool, window after window. With one label a row, this is a span's probability.
        """
        starts, lengths = as_kernel_array(starts, np.int64), as_kernel_array(lengths, np.int64)
        allowed = np.asarray(allowed, bool)
        if starts.ndim != 1 or starts.shape != lengths.shape or allowed.shape != (lengths.sum(), self.label_count):
            raise ChainfieldError("give a start and a length for each window, and a row of `allowed` for each token.")
        ends = starts + lengths
        owners = np.searchsorted(self.offsets, starts, "right") - 1
        if np.any((lengths < 1) | (starts < 0) | (ends > self.offsets[np.minimum(owners + 1, len(self))])):
            raise ChainfieldError("each window must cover one or more tokens of a single sequence.")
        log_z, sequences = self._kept_log_partition, np.unique(owners)
        # A window is itself a chain, whose start and end scores stand for all that lies outside it.
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        rows = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)
        inside = np.where(allowed, self._scores[rows, : self.label_count], -np.inf)
        inside[offsets[:-1]] += self._log_tables(backward=False, sequences=sequences)[starts]
        inside[offsets[1:] - 1] += self._log_tables(backward=True, sequences=sequences)[ends - 1]
        transitions = self._lattice.transitions
        lattice = Lattice(transitions[rows]) if len(transitions) > 1 and len(rows) else self._lattice
        scores = lattice.pad(inside)
        log_inside = lattice.posteriors(scores, offsets, np.empty_like(scores), lattice.zero_edges(0))
        return np.exp(np.minimum(log_inside - log_z[owners], 0.0))

    def _take(self, emissions: Array, offsets: Array, transitions: Transitions, padded: Array | None = None) -> None:
        self.token_count, self.label_count = len(emissions), transitions.lattice.label_count
        self.offsets, self._lattice, self._end = offsets, transitions.lattice, transitions.end
        if padded is None:
            self._scores = padded = self._lattice.pad(emissions)
        else:
            # Start and end scores are added in, so only where there are none can the caller's array serve.
            self._scores = np.empty(padded.shape) if transitions.scores_ends else padded
        # The forward table leaves out the end score, and -inf cannot be subtracted again.
        self._last_rows = np.empty((len(offsets) - 1, self.label_count))
        if not _add_ends(offsets, transitions.start, transitions.end, padded, self._scores, self._last_rows):
            check_offsets(offsets, self.token_count)
            check_scores("emissions", emissions, emissions.shape)

    @cached_property
    def _kept_log_partition(self) -> Array:
        return self.log_partition()

    @cached_property
    def _firsts(self) -> Array:
        return self.offsets[:-1][np.diff(self.offsets) > 0]

    @cached_property
    def _lasts(self) -> Array:
        return self.offsets[1:][np.diff(self.offsets) > 0] - 1

    def _sequences(self) -> Iterator[slice]:
        return (slice(first, stop) for first, stop in pairwise(self.offsets.tolist()))

    def _log_tables(self, backward: bool, sequences: Array | slice = slice(None)) -> Array:
        """(N, K), in which only the rows of those sequences are filled."""
        tables = np.empty((self.token_count, self.label_count))
        for rows in map(slice, self.offsets[:-1][sequences].tolist(), self.offsets[1:][sequences].tolist()):
            table, shifts = self._lattice.log_table(self._scores, rows, backward)
            tables[rows] = table + shifts[:, None]
        return tables

    def _feasible_alphas(self) -> Iterator[tuple[int, slice, Array]]:
        for sequence, rows in enumerate(self._sequences()):
            if rows.stop > rows.start:
                alpha = self._lattice.log_table(self._scores, rows)[0] + self._scores[rows, : self.label_count]
                if alpha[-1].max() == -np.inf:
                    raise self._infeasible(sequence)
                yield sequence, rows, alpha

    def _posteriors(self, edge_count: int) -> tuple[Array, Array, Array]:
        """log Z (B,), and the padded marginals of labels and of edges."""
        marginals, edges = np.empty(self._scores.shape), self._lattice.zero_edges(edge_count)
        return self._on_threads(self._lattice.posteriors, marginals, edges), marginals, edges

    def _on_threads(self, run: Callable[..., Array], *outputs: Array) -> Array:
        """Share the sequences out. `run(scores, offsets, *outputs)` gives each a score, -inf if it has no path."""
        if self._threads == 1:
            scores = run(self._scores, self.offsets, *outputs)
        else:
            parts = [self.offsets[first : stop + 1] for first, stop in split_evenly(self.offsets, self._threads)]
            scores = np.concatenate(run_each(lambda offsets: run(self._scores, offsets, *outputs), parts))
        self._require_feasible(scores)
        return scores

    def _require_feasible(self, scores: Array) -> None:
        if -np.inf in scores.tolist():
            raise self._infeasible(int(scores.argmin()))

    def _infeasible(self, sequence: int) -> InfeasibleError:
        which = f"sequence {sequence}" if len(self) > 1 else "the chain"
        return InfeasibleError(f"{which} has no feasible path: each meets a score of -inf. Forbid less.")


@kernel
def _add_ends(offsets: Array, start: Array, end: Array, emissions: Array, scores: Array, last_rows: Array) -> bool:
    """Make the `scores` of padded `emissions`, which may be the same array. Keeps each last row without its end scores.

    False if `check_offsets` or `check_scores` would raise an error.
    """
    faults = np.intp(offsets[0] != 0 or offsets[-1] != len(scores))
    for sequence in range(len(offsets) - 1):
        faults += offsets[sequence + 1] < offsets[sequence]
    is_copy = scores.ctypes.data != emissions.ctypes.data
    for token in range(len(scores)):
        row, given = scores[token], emissions[token]
        for label in range(len(start) if is_copy else 0):
            row[label] = given[label]
        for label in range(len(start), len(row)):
            row[label] = -np.inf
        for label in range(len(row)):
            faults += (not abs(row[label]) <= LARGEST_SCORE) & (row[label] != -np.inf)
    if faults:
        return False
    for sequence in range(len(offsets) - 1):
        first, last = offsets[sequence], offsets[sequence + 1] - 1
        for label in range(len(start) if last >= first else 0):
            scores[first, label] += start[label]
            last_rows[sequence, label] = scores[last, label]
            scores[last, label] += end[label]
    return True


def _check_count(count: int) -> None:
    if not isinstance(count, Integral) or count < 0:
        raise ChainfieldError(f"the number of paths is {count!r}. Give a whole number, 0 or more.")
