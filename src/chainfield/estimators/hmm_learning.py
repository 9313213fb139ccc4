"""An HMM on numbered symbols: its scores on the chain, expected counts, and the steps of Baum-Welch.

The algorithm is from Baum, Petrie, Soules and Weiss (1970), and the notation from Rabiner (1989).
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import TypeVar

import numpy as np

from chainfield.chain.lattice import Lattice
from chainfield.errors import InfeasibleError
from chainfield.native import simd
from chainfield.native.jit import Array, kernel
from chainfield.native.simd import Registers, aligned_zeros
from chainfield.native.threads import run_each, split_evenly

Result = TypeVar("Result")
UNKNOWN = -1
# A block's scores and marginals stay in cache between the steps that use them.
_BLOCK_CELLS = 240_000
# With less work than this, a thread costs more than it saves.
_CELLS_PER_THREAD = 60_000


@dataclass(frozen=True, eq=False)
class Sequences:
    """N tokens in B sequences, packed."""

    symbols: Array  # (N,) int64; UNKNOWN for one that the model lacks
    offsets: Array  # (B + 1,) int64
    states: Array | None = None  # (N,) int64; UNKNOWN where it is hidden

    def unseen_counts(self) -> Array:
        """(B,): how many symbols of each sequence the model lacks."""
        return np.diff(np.searchsorted(np.flatnonzero(self.symbols == UNKNOWN), self.offsets))


@dataclass(frozen=True, eq=False)
class HmmTables:
    """Probabilities, or counts, for K states and M symbols."""

    start: Array  # (K,)
    transitions: Array  # (K, K), [from, to]
    emissions: Array  # (K, M)

    def __iter__(self) -> Iterator[Array]:
        return iter((self.start, self.transitions, self.emissions))

    def normalised(self, smoothing: float, fallback: "HmmTables | None" = None) -> "HmmTables":
        """Counts as probabilities. A row with nothing in it is that of `fallback`, or else uniform."""
        tables = []
        for counts, old in zip(self, fallback or [None] * 3, strict=True):
            counts = counts + smoothing
            sums = counts.sum(axis=-1, keepdims=True)
            otherwise = np.full(counts.shape, 1 / counts.shape[-1]) if old is None else np.array(old, np.float64)
            tables.append(np.divide(counts, sums, out=otherwise, where=sums > 0))
        return HmmTables(*tables)

    def logs(self) -> "HmmTables":
        """The logarithms of the tables; -inf for a 0."""
        with np.errstate(divide="ignore"):
            return HmmTables(*map(np.log, self))


def count_steps(states: Array, offsets: Array, state_count: int) -> tuple[Array, Array, Array]:
    """How often each known state opens a sequence (K,), follows each other (K, K), and closes a sequence (K,)."""
    known, breaks = states != UNKNOWN, np.zeros(len(states) + 1, bool)
    breaks[offsets] = True
    later = np.flatnonzero(known & np.roll(known, 1) & ~breaks[:-1])
    start, end = (np.bincount(states[known & at], minlength=state_count) for at in (breaks[:-1], breaks[1:]))
    return (
        start.astype(float),
        _count_pairs(states[later - 1], states[later], state_count, state_count),
        end.astype(float),
    )


def count_known(data: Sequences, states: Array, state_count: int, symbol_count: int) -> HmmTables:
    """The counts of what is labelled in `states` (N,)."""
    known, (start, transitions, _) = states != UNKNOWN, count_steps(states, data.offsets, state_count)
    return HmmTables(start, transitions, _count_pairs(states[known], data.symbols[known], state_count, symbol_count))


def _count_pairs(rows: Array, columns: Array, height: int, width: int) -> Array:
    counts = np.bincount(rows.astype(np.int64) * width + columns, minlength=height * width)
    return counts.reshape(height, width).astype(float)


class HmmInference:
    """Runs the lattice over sequences in blocks, on threads. An unseen symbol scores 0 in every state."""

    def __init__(self, probabilities: HmmTables, data: Sequences, threads: int) -> None:
        logs, self._data = probabilities.logs(), data
        self._lattice, self._start, self._state_count = Lattice(logs.transitions), logs.start, len(logs.start)
        # The last row serves unseen symbols.
        self._table = self._lattice.pad(np.vstack([logs.emissions.T, np.zeros(self._state_count)]))
        self._threads = min(threads, 1 + len(data.symbols) * self._lattice.width // _CELLS_PER_THREAD)

    def log_likelihoods(self) -> Array:
        """(B,): -inf for a sequence that the model cannot produce."""

        def run(blocks: Iterator[_Block]) -> list[Array]:
            edges = self._lattice.zero_edges(0)
            return [self._lattice.posteriors(block.scores, block.offsets, block.spare, edges) for block in blocks]

        return np.concatenate([part for parts in self._on_threads(run) for part in parts])

    def best_paths(self) -> Array:
        """(N,): the most probable states."""
        paths = np.empty(len(self._data.symbols), np.int64)

        def run(blocks: Iterator[_Block]) -> list[Array]:
            return [self._lattice.decode(block.scores, block.offsets, paths[block.rows]) for block in blocks]

        refuse_impossible(np.concatenate([part for parts in self._on_threads(run) for part in parts]))
        return paths

    def expected_counts(self) -> tuple[Array, HmmTables]:
        """Each sequence's log-likelihood (B,), and how often each start, transition and emission is expected."""
        lattice, states = self._lattice, self._state_count

        def run(blocks: Iterator[_Block]) -> tuple[Array, Array, Array, Array]:
            start, edges, log_z = np.zeros(lattice.width), lattice.zero_edges(1), []
            emissions = aligned_zeros(self._table.shape, np.float64)
            for block in blocks:
                log_z.append(lattice.posteriors(block.scores, block.offsets, block.spare, edges))
                start += block.spare[block.firsts].sum(axis=0)
                _add_by_symbol(lattice.registers, self._data.symbols[block.rows], block.spare, emissions)
            return np.concatenate(log_z), start[:states], edges[0, :states, :states], emissions[:-1, :states].T

        log_z, *counts = zip(*self._on_threads(run), strict=True)
        return np.concatenate(log_z), HmmTables(*(sum(parts[1:], parts[0]) for parts in counts))

    def _on_threads(self, run: Callable[[Iterator["_Block"]], Result]) -> list[Result]:
        offsets = self._data.offsets
        shares = [offsets[first : stop + 1] for first, stop in split_evenly(offsets, self._threads)]
        return run_each(lambda share: run(self._blocks(share)), shares)

    def _blocks(self, offsets: Array) -> Iterator["_Block"]:
        data, width = self._data, self._lattice.width
        cuts = split_evenly(offsets, 1 + int(offsets[-1] - offsets[0]) * width // _BLOCK_CELLS)
        room = aligned_zeros((2, max(offsets[stop] - offsets[first] for first, stop in cuts), width), np.float64)
        for first, stop in cuts:
            rows, block_offsets = slice(offsets[first], offsets[stop]), offsets[first : stop + 1] - offsets[first]
            block = _Block(rows, block_offsets, *room[:, : block_offsets[-1]])
            self._table.take(data.symbols[rows], axis=0, out=block.scores, mode="wrap")
            block.scores[block.firsts, : self._state_count] += self._start
            if data.states is not None:
                states = data.states[rows, None]
                block.scores[(states != UNKNOWN) & (states != np.arange(width))] = -np.inf
            yield block


@dataclass(frozen=True, eq=False)
class _Block:
    rows: slice
    offsets: Array  # from 0
    scores: Array  # (n, W)
    spare: Array  # (n, W), for marginals

    @cached_property
    def firsts(self) -> Array:
        return self.offsets[:-1][self.offsets[1:] > self.offsets[:-1]]


def baum_welch(
    probabilities: HmmTables, data: Sequences, threads: int, steps: int, smoothing: float, tolerance: float | None
) -> tuple[HmmTables, list[float]]:
    """Take `steps` steps, or stop at one that gains no more than `tolerance` a token. Also returns the objective
    at the start and after each step: the log-likelihood + smoothing * the sum of the log of every probability.
    """
    history: list[float] = []
    while True:
        scorer, last = HmmInference(probabilities, data, threads), len(history) == steps
        log_likelihoods, counts = (scorer.log_likelihoods(), None) if last else scorer.expected_counts()
        refuse_impossible(log_likelihoods)
        prior = objective_of_counts(probabilities, repeat(0.0, 3), smoothing) if smoothing else 0.0
        history.append(float(log_likelihoods.sum() + prior))
        gain = history[-1] - history[-2] if len(history) > 1 else np.inf
        if counts is None or (tolerance is not None and gain <= tolerance * len(data.symbols)):
            return probabilities, history
        probabilities = counts.normalised(smoothing, probabilities)


def objective_of_counts(probabilities: HmmTables, counts: Iterable[Array | float], smoothing: float) -> float:
    """The sum of (count + smoothing) * log(probability), where 0 * log(0) is 0."""
    pairs = zip(counts, probabilities.logs(), strict=True)
    return float(sum(((count + smoothing) * np.where(count + smoothing, logs, 0.0)).sum() for count, logs in pairs))


def random_start(data: Sequences, state_count: int, symbol_count: int, generator: np.random.Generator) -> HmmTables:
    """States that differ from one another, and on average emit each symbol as often as the data does."""
    frequencies = np.bincount(data.symbols, minlength=symbol_count)
    emissions = frequencies * generator.gamma(1.0, size=(state_count, symbol_count))
    return HmmTables(np.ones(state_count), generator.gamma(4.0, size=(state_count, state_count)), emissions).normalised(
        0
    )


def refuse_impossible(log_likelihoods: Array) -> None:
    """Name the first sequence that the model cannot produce, if there is one."""
    impossible = np.flatnonzero(log_likelihoods == -np.inf)
    if len(impossible):
        raise InfeasibleError(
            f"the model cannot produce sequence {impossible[0]}: every path meets a probability of 0. "
            "Leave the sequence out, or replace the zeros, as fitting with `smoothing` does."
        )


@kernel
def _add_by_symbol(registers: Registers, symbols: Array, marginals: Array, counts: Array) -> None:
    width, step = counts.shape[1], simd.lanes(registers, counts)
    for token in range(len(symbols)):
        row = symbols[token] if symbols[token] >= 0 else len(counts) - 1
        for lane in range(0, width, step):
            simd.accumulate(counts, row * width + lane, simd.load(registers, marginals, token * width + lane))
