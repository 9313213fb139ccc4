"""Inference on packed, padded arrays, with nothing checked: what every model's inner loop calls.

`scores` is (N, W): the rows of all sequences end to end, start and end scores added in, and -inf in
the W - K columns of padding. `offsets` is (B + 1,) int64, and may cover only some of the rows.
"""

from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import DTypeLike

from chainfield.chain import logspace, nbest, scaled, viterbi
from chainfield.native.grid import on_grid
from chainfield.native.jit import Array, as_kernel_array
from chainfield.native.simd import aligned_zeros, row_layout

# By item size: the floor, whose square must not underflow, and the error that it may cause a token.
_FLOOR_AND_TOLERANCE = {4: (1e-18, 1e-7), 8: (1e-150, 1e-18)}
# With fewer labels than this, Viterbi is quicker without looking for those that it can skip.
_LABELS_FOR_PRUNING = 48


class Lattice:
    """Transitions made ready for the kernels. Threads may share it."""

    def __init__(self, transitions: Array, dtype: DTypeLike = np.float64, grid: float = 0.0) -> None:
        """`transitions` is (K, K), or (N, K, K) where [t] leads into row t; [from, to].

        A float32 lattice may have a `grid`, on which it sums the edge marginals: see `native/grid.py`.
        """
        self.label_count = transitions.shape[-1]
        self.transitions = as_kernel_array(transitions, np.float64).reshape(-1, self.label_count, self.label_count)
        self.dtype, self.grid = np.dtype(dtype), grid
        self.registers, self.width = row_layout(self.label_count, self.dtype)
        self._height = self.label_count + self.label_count % 2
        self._no_edges = np.empty((0, self._height, self.width))
        self.floor, self.tolerance = _FLOOR_AND_TOLERANCE[self.dtype.itemsize]

    def pad(self, emissions: Array) -> Array:
        """A copy (N, W) of emissions (N, K)."""
        scores = np.empty((len(emissions), self.width), self.dtype)
        scores[:, self.label_count :] = -np.inf
        scores[:, : self.label_count] = emissions
        return scores

    def zero_edges(self, count: int) -> Array:
        """Room for edge marginals, in [:, :K, :K]: 1 sums them all, N keeps each token's, 0 skips them."""
        return aligned_zeros((count, self._height, self.width), np.float64) if count else self._no_edges

    def posteriors(
        self,
        scores: Array,
        offsets: Array,
        marginals: Array,
        edges: Array,
        weights: Array | None = None,
        edges_by_sequence: bool = False,
    ) -> Array:
        """Each sequence's log Z (B,). Writes `marginals` (N, W) and adds to `edges`, both times `weights` (B,).

        A sequence with no feasible path has log Z = -inf and marginals of 0. With `edges_by_sequence`,
        `edges` holds a sum for each sequence.
        """
        log_z = np.empty(len(offsets) - 1)
        weights = _ones(len(log_z)) if weights is None else weights
        underflow_count = scaled.posteriors(
            self.registers,
            self.label_count,
            offsets,
            weights,
            scores,
            *self.factors_and_shifts,
            self.floor,
            self.tolerance,
            self.grid,
            log_z,
            marginals,
            edges,
            edges_by_sequence,
        )
        if not underflow_count:
            return log_z
        for sequence in np.isnan(log_z).nonzero()[0]:
            rows = slice(offsets[sequence], offsets[sequence + 1])
            own_edges = edges[sequence : sequence + 1] if edges_by_sequence else edges
            redo = self._log_space_posteriors if self.dtype == np.float64 else self._float64_posteriors
            log_z[sequence] = redo(scores, rows, weights[sequence], marginals, own_edges)
        return log_z

    def decode(self, scores: Array, offsets: Array, paths: Array) -> Array:
        """Each sequence's top score (B,), -inf if it has no feasible path. Writes `paths` (N,) int64."""
        top_scores, transitions = np.empty(len(offsets) - 1), self.padded_transitions
        viterbi.decode(self.registers, self.label_count, offsets, scores, transitions, self.reaches, paths, top_scores)
        return top_scores

    def rank_paths(self, scores: Array, offsets: Array, count: int) -> tuple[Array, Array]:
        """The `count` best paths (count, N) and their scores (count, B): see `nbest.rank_paths`."""
        paths, path_scores = np.empty((count, len(scores)), np.int64), np.empty((count, len(offsets) - 1))
        chain = offsets, scores, self.padded_transitions, self.reaches
        nbest.rank_paths(self.registers, self.label_count, *chain, paths, path_scores)
        return paths, path_scores

    def log_table(self, scores: Array, rows: slice, backward: bool = False) -> tuple[Array, Array]:
        """`logspace.sweep` of the sequence in `rows`: the table (n, K) and its shifts (n,)."""
        own_scores = as_kernel_array(scores[rows, : self.label_count], np.float64)
        table, shifts = np.empty_like(own_scores), np.empty(len(own_scores))
        logspace.sweep(own_scores, self.transitions_of(rows), backward, table, shifts)
        return table, shifts

    def transitions_of(self, rows: slice) -> Array:
        """(1 or n, K, K) for the sequence in `rows`."""
        return _rows_of(self.transitions, rows)

    def _float64_posteriors(self, scores: Array, rows: slice, weight: float, marginals: Array, edges: Array) -> float:
        """What underflows in float32 seldom does in float64, which is far quicker than log space."""
        labels, edges = self.label_count, _rows_of(edges, rows)
        wide = self._in_float64 if len(self.transitions) == 1 else Lattice(self.transitions_of(rows))
        own_scores, own_edges = wide.pad(scores[rows, :labels]), wide.zero_edges(len(edges))
        own_marginals, offsets = np.empty_like(own_scores), np.array([0, len(own_scores)], np.int64)
        log_z = wide.posteriors(own_scores, offsets, own_marginals, own_edges, np.array([weight], np.float64))
        marginals[rows] = 0.0
        marginals[rows, :labels] = own_marginals[:, :labels]
        edges[:, :labels, :labels] += on_grid(own_edges[:, :labels, :labels], self.grid)
        return float(log_z[0])

    def _log_space_posteriors(self, scores: Array, rows: slice, weight: float, marginals: Array, edges: Array) -> float:
        own_scores = scores[rows, : self.label_count]
        alpha, shifts = self.log_table(scores, rows)
        alpha += own_scores
        log_z = shifts[-1] + np.logaddexp.reduce(alpha[-1])
        marginals[rows] = 0.0
        if log_z > -np.inf:
            beta = self.log_table(scores, rows, backward=True)[0]
            joint = alpha + beta
            joint = np.exp(joint - joint.max(axis=1, keepdims=True))
            marginals[rows, : self.label_count] = joint * (weight / joint.sum(axis=1, keepdims=True))
            if len(edges):
                own_edges = _rows_of(edges, rows)
                logspace.add_edges(alpha, beta + own_scores, self.transitions_of(rows), weight, own_edges)
        return float(log_z)

    @cached_property
    def _in_float64(self) -> "Lattice":
        return Lattice(self.transitions)

    @cached_property
    def factors_and_shifts(self) -> tuple[Array, Array]:
        """The transitions as `scaled.posteriors` takes them."""
        labels = self.label_count
        shifts = self.transitions.max(axis=(1, 2))
        shifts[shifts == -np.inf] = 0.0
        exponents = np.maximum(self.transitions - shifts[:, None, None], np.log(self.floor))
        factors = aligned_zeros((len(shifts), 2, self._height, self.width), self.dtype)
        factors[:, 0, :labels, :labels] = np.exp(exponents) * (self.transitions > -np.inf)
        factors[:, 1, :labels, :labels] = factors[:, 0, :labels, :labels].transpose(0, 2, 1)
        return factors, shifts

    @cached_property
    def padded_transitions(self) -> Array:
        """The transitions as `viterbi.decode` takes them."""
        padded = aligned_zeros((len(self.transitions), self._height, self.width), self.dtype)
        padded[:] = -np.inf
        padded[:, : self.label_count, : self.label_count] = self.transitions
        return padded

    @cached_property
    def reaches(self) -> Array | None:
        """The bounds by which `viterbi.decode` skips labels, where that pays. It fills them in as it needs them."""
        if len(self.transitions) > 1 or self.label_count < _LABELS_FOR_PRUNING:
            return None
        return np.full((self.label_count, self.width), np.inf, self.dtype)


@lru_cache(1)
def _ones(count: int) -> Array:
    return np.ones(count)


def _rows_of(matrices: Array, rows: slice) -> Array:
    return matrices[rows] if len(matrices) > 1 and rows.stop > rows.start else matrices[:1]
