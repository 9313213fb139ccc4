"""The layer on the CPU: the kernels of `chain/`, fed from the tensors' own memory a few rows at a time."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from chainfield.chain.lattice import Lattice
from chainfield.native.jit import Array, inline, kernel
from chainfield.native.threads import run_each, split_evenly
from chainfield.torch.scores import IGNORED, LayerScores, Posteriors, posterior_shapes

# Rows are packed in runs of about this many scores, which stay in the cache until they are unpacked.
_RUN_SCORES = 2**17
# PyTorch's threads keep the cores busy for a while after each operation, so ours pay only for this many multiply-adds.
_WORK_PER_THREAD = 50_000_000
_NO_TAGS = np.empty((0, 0), np.int64)


def forward_backward(scores: LayerScores, tags: Tensor | None, summed: bool, with_edges: bool) -> Posteriors:
    """The operator of that name, on the CPU."""
    batch, gold = _Batch(scores), _NO_TAGS if tags is None else np.ascontiguousarray(tags.numpy())
    arrays = [np.empty(shape, batch.memory.dtype) for shape in posterior_shapes(scores, summed, with_edges)]
    values, tokens, edges, borders = arrays
    # Edge marginals have one matrix for all rows (2), one for each row (3), or one for each position (4).
    tag_count, rank = tokens.shape[2], edges.ndim if with_edges else 0

    def work(first: int, stop: int) -> Array | None:
        sums = None
        for rows, lattice, packed, offsets, log_z in batch.runs(first, stop):
            marginals = np.empty_like(packed)
            if sums is None or rank > 2:
                sums = lattice.zero_edges({0: 0, 2: 1, 3: len(log_z), 4: len(packed)}[rank])
            log_z += lattice.posteriors(packed, offsets, marginals, sums, edges_by_sequence=rank == 3)
            if tags is not None:
                _subtract_gold(batch.mask[rows], gold[rows], packed, lattice.transitions, log_z, marginals, sums)
            _unpack(batch.mask[rows], marginals, log_z, tokens[rows], borders[rows])
            values[rows] = log_z
            if rank == 3:
                edges[rows] = sums[:, :tag_count, :tag_count]
            elif rank == 4:
                edges[rows] = 0.0
                edges[rows][batch.mask[rows]] = sums[:, :tag_count, :tag_count]
        return sums

    sums = batch.on_threads(work)
    if rank == 2:
        edges[:] = sum(sums[1:], sums[0])[0, :tag_count, :tag_count]
    return Posteriors(*map(torch.from_numpy, arrays))


def viterbi(scores: LayerScores) -> tuple[Tensor, Tensor]:
    """The best paths (B, T), IGNORED where not kept, and their scores (B,)."""
    batch = _Batch(scores)
    paths, top_scores = np.full(batch.mask.shape, IGNORED, np.int64), np.empty(len(batch.mask), batch.memory.dtype)

    def work(first: int, stop: int) -> None:
        for rows, lattice, packed, offsets, zero_or_nan in batch.runs(first, stop):
            path = np.empty(len(packed), np.int64)
            top_scores[rows] = zero_or_nan + lattice.decode(packed, offsets, path)
            paths[rows][batch.mask[rows]] = path

    batch.on_threads(work)
    return torch.from_numpy(paths), torch.from_numpy(top_scores)


class _Batch:
    """NumPy views of the scores."""

    def __init__(self, scores: LayerScores) -> None:
        emissions = scores.emissions if scores.emissions.stride(2) == 1 else scores.emissions.contiguous()
        (rows, positions, tag_count), self.strides = emissions.shape, emissions.stride()[:2]
        # Flat memory and strides, so that one compiled kernel reads every layout.
        extent = (rows - 1) * self.strides[0] + (positions - 1) * self.strides[1] + tag_count
        self.memory = emissions.as_strided((extent,), (1,)).numpy()
        self.mask = np.ascontiguousarray(scores.mask.numpy())
        self.transitions = scores.transitions.numpy()
        self.start, self.end = (np.ascontiguousarray(border.numpy()) for border in scores[3:])
        self.positional = self.transitions.ndim == 4
        self.offsets = np.zeros(rows + 1, np.int64)
        _count_kept(self.mask, self.offsets)
        self._shared = None if self.positional else self._lattice(self.transitions)

    def on_threads(self, work: Callable[[int, int], Array | None]) -> list:
        """Share the rows out. PyTorch's setting bounds the number of threads."""
        tag_count = len(self.start)
        threads = min(torch.get_num_threads(), 1 + int(self.offsets[-1]) * tag_count**2 // _WORK_PER_THREAD)
        return run_each(lambda part: work(*part), split_evenly(self.offsets, threads))

    def runs(self, first: int, stop: int) -> Iterator[tuple[slice, Lattice, Array, Array, Array]]:
        """For each run: its rows, lattice, packed scores and offsets, and for each row 0, or NaN if it is unusable."""
        # A row may also need a matrix of edge marginals.
        row_size = max(self.mask.shape[1], len(self.start)) * len(self.start)
        step = 1 if self.positional else max(1, _RUN_SCORES // row_size)
        for low, high in pairwise([*range(first, stop, step), stop]):
            lattice, fault = self._shared or self._lattice_of_row(low)
            offsets, faults = self.offsets[low : high + 1] - self.offsets[low], np.full(high - low, fault)
            packed, memory = np.empty((offsets[-1], lattice.width), lattice.dtype), self.memory[low * self.strides[0] :]
            _pack(memory, *self.strides, self.mask[low:high], self.start, self.end, packed, packed.ravel(), faults)
            yield slice(low, high), lattice, packed, offsets, faults

    def _lattice_of_row(self, row: int) -> tuple[Lattice, float]:
        kept = self.transitions[row, self.mask[row]]
        kept[:1] = 0.0
        return self._lattice(kept if len(kept) else np.zeros(kept.shape[1:]))

    def _lattice(self, transitions: Array) -> tuple[Lattice, float]:
        if transitions.max() < np.inf:
            return Lattice(transitions, self.memory.dtype), 0.0
        return Lattice(np.zeros_like(transitions), self.memory.dtype), np.nan


@kernel
def _count_kept(mask: Array, offsets: Array) -> None:
    for row in range(len(mask)):
        count = 0
        for position in range(mask.shape[1]):
            count += mask[row, position]
        offsets[row + 1] = offsets[row] + count


@inline
def _copy(source: Array, target: Array, count: int) -> None:
    for tag in range(count):
        target[tag] = source[tag]


@inline
def _all_below_infinity(scores: Array) -> bool:
    below = True
    for at in range(len(scores)):
        below &= scores[at] < np.inf
    return below


@kernel
def _pack(
    memory: Array,  # emission [b, t, k] is at b * row_stride + t * position_stride + k
    row_stride: int,
    position_stride: int,
    mask: Array,  # (B, T)
    start: Array,  # (K,)
    end: Array,  # (K,)
    packed: Array,  # out (N, W)
    flat: Array,  # the same memory, (N * W,)
    faults: Array,  # (B,): set to NaN for a row with NaN or +inf, whose scores become 0
) -> None:
    tag_count, width, token = len(start), packed.shape[1], 0
    for at in range(len(flat)):
        flat[at] = -np.inf
    for row in range(len(mask)):
        first = token
        for position in range(mask.shape[1]):
            if mask[row, position]:
                _copy(memory[row * row_stride + position * position_stride :], packed[token], tag_count)
                token += 1
        for tag in range(tag_count if token > first else 0):
            packed[first, tag] += start[tag]
            packed[token - 1, tag] += end[tag]
        if not _all_below_infinity(flat[first * width : token * width]):
            faults[row] = np.nan
            packed[first:token, :tag_count] = 0.0


@kernel
def _subtract_gold(
    mask: Array,  # (B, T)
    tags: Array,  # (B, T)
    packed: Array,  # (N, W)
    transitions: Array,  # (1 or N, K, K)
    values: Array,  # (B,); set to NaN for a tag out of range
    marginals: Array,  # (N, W)
    edges: Array,  # (0, 1, B or N, at least K, W); N if the transitions are
) -> None:
    token = 0
    for row in range(len(mask)):
        previous, score = -1, 0.0
        for position in range(mask.shape[1]):
            if mask[row, position]:
                tag, matrix = tags[row, position], token if len(transitions) > 1 else 0
                if not 0 <= tag < transitions.shape[1]:
                    tag, score = 0, np.nan
                score += packed[token, tag]
                marginals[token, tag] -= 1.0
                if previous >= 0:
                    score += transitions[matrix, previous, tag]
                    if len(edges):
                        edges[matrix if len(transitions) > 1 else min(row, len(edges) - 1), previous, tag] -= 1.0
                previous = tag
                token += 1
        values[row] -= score


@kernel
def _unpack(mask: Array, marginals: Array, values: Array, tokens: Array, borders: Array) -> None:
    """Spread packed marginals (N, W) over `tokens` (B, T, K) and `borders` (B, 2, K). NaN spreads too."""
    tag_count, token = tokens.shape[2], 0
    for row in range(len(mask)):
        first, spoiled = token, np.isnan(values[row])
        for position in range(mask.shape[1]):
            if mask[row, position]:
                if spoiled:
                    marginals[token] = np.nan
                _copy(marginals[token], tokens[row, position], tag_count)
                token += 1
            else:
                tokens[row, position] = 0.0
        borders[row] = 0.0
        if token > first:
            _copy(marginals[first], borders[row, 0], tag_count)
            _copy(marginals[token - 1], borders[row, 1], tag_count)
