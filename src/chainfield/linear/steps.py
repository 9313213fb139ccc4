"""Transitions that change at every token or sequence, made ready for the chain's kernels in compiled code."""

import math

import numpy as np

from chainfield.chain.lattice import Lattice
from chainfield.native import simd
from chainfield.native.jit import Array, kernel
from chainfield.native.simd import Registers, aligned_zeros


class EdgeLattices:
    """One thread's room for a lattice with a matrix for each token, reused from block to block."""

    def __init__(self, label_count: int, most_tokens: int) -> None:
        self._edges = Lattice(np.zeros((label_count, label_count)), np.float32).zero_edges(most_tokens)
        shape = self._edges.shape
        self._transitions = np.empty((most_tokens, label_count, label_count))
        self._padded = np.full((1, *shape[1:]), -np.inf, np.float32)
        self._factors, self._shifts = aligned_zeros((most_tokens, 2, *shape[1:]), np.float32), np.empty(most_tokens)

    def begin(self, shared: Lattice, edge_scores: Array) -> tuple[Lattice, Array]:
        """The lattice of `shared` plus edge_scores (n, K * K or more), and zeros for its edge marginals."""
        count = len(edge_scores)
        transitions, factors, shifts = self._transitions[:count], self._factors[:count], self._shifts[:count]
        arrays = shared.transitions[0], edge_scores, transitions, self._padded, factors, shifts
        _prepare(shared.registers, shared.floor, *arrays)
        lattice = Lattice(transitions, np.float32, shared.grid)
        lattice.factors_and_shifts = factors, shifts
        return lattice, self._edges[:count]

    def finish(self, residuals: Array, total: Array) -> None:
        """Move the edge marginals to residuals (n, K * K or more), and add their sum to `total`."""
        _move_edges(self._transitions.shape[1], self._edges[: len(residuals)], residuals, total)


@kernel
def exponentiate(registers: Registers, label_count: int, floor: float, transitions: Array, factors: Array) -> float:
    """factors (2, H, W) = exp(transitions (1, H, W) - shift), and its transpose. Returns the shift."""
    step, highest = simd.lanes(registers, factors), simd.load(registers, transitions, 0)
    for at in range(0, transitions.size, step):
        highest = simd.maximum(highest, simd.load(registers, transitions, at))
    shift = simd.largest(highest)
    shifts, least = simd.full(registers, factors, shift), simd.full(registers, factors, math.log(floor))
    for at in range(0, transitions.size, step):
        simd.store(factors, at, simd.floored_exp(simd.subtract(simd.load(registers, transitions, at), shifts), least))
    for earlier in range(label_count):
        for later in range(label_count):
            factors[1, later, earlier] = factors[0, earlier, later]
    return shift


@kernel
def _prepare(
    registers: Registers,
    floor: float,
    shared: Array,
    edge_scores: Array,
    transitions: Array,
    padded: Array,
    factors: Array,
    shifts: Array,
) -> None:
    label_count = len(shared)
    for token in range(len(edge_scores)):
        for i in range(label_count):
            token_scores, common = edge_scores[token, i * label_count :], shared[i]
            rounded, exact = padded[0, i], transitions[token, i]
            for j in range(label_count):
                rounded[j] = exact[j] = np.float32(token_scores[j] + common[j])
        shifts[token] = exponentiate(registers, label_count, floor, padded, factors[token])


@kernel
def _move_edges(label_count: int, edges: Array, residuals: Array, total: Array) -> None:
    for token in range(len(edges)):
        for i in range(label_count):
            source, target, sums = edges[token, i], residuals[token, i * label_count :], total[i]
            for j in range(label_count):
                target[j] = source[j]
                sums[j] += source[j]
                source[j] = 0.0
