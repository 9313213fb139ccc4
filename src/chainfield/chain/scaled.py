"""Forward-backward on probabilities that are rescaled at each token: the fast path.

A state can underflow and later turn out to be the only way on. So no positive number may fall below
`floor`: it is rounded up to it. Raising state j at token t by `floor` raises Z by a share of at most
floor * beta[t, j] / sum(alpha[t]), and the backward pass has that number. Where it is not negligible
the sequence's log Z is NaN, and the caller redoes that sequence in log space.
"""

import math
from typing import Any

import numpy as np

from chainfield.native import simd
from chainfield.native.jit import Array, inline, kernel
from chainfield.native.scratch import release, scratch
from chainfield.native.simd import Registers

# Edge marginals are summed in registers over this many tokens, and then in float64.
_EDGE_RUN = 64


@kernel
def posteriors(
    registers: Registers,
    label_count: int,
    offsets: Array,  # (B + 1,)
    sequence_weights: Array,  # (B,)
    scores: Array,  # (N, W), -inf in the padding
    factors: Array,  # (1 or N, 2, K rounded up to even, W): exp(transitions - shift), and its transpose
    shifts: Array,  # (1 or N,)
    floor: float,
    tolerance: float,
    grid: float,  # what is added to `edges` is first rounded to this
    log_z: Array,  # out (B,)
    marginals: Array,  # out (N, W), times the sequence's weight
    edges: Array,  # added to: (0, 1 or N, K rounded up to even, W) float64
    edges_by_sequence: bool,  # edges has B matrices, a sum for each sequence
) -> int:
    """Forward-backward (Rabiner, 1989) on each sequence: its log Z, and the marginals of its labels and transitions.

    Returns how many sequences must be redone.
    """
    longest, underflow_count = longest_of(offsets), 0
    work, inverse_sums = scratch((2, longest, scores.shape[1]), scores.dtype), scratch(longest, scores.dtype)
    alpha, emissions = work[0], work[1]
    for sequence in range(len(log_z)):
        first, length = offsets[sequence], offsets[sequence + 1] - offsets[sequence]
        log_z[sequence] = 0.0
        if length == 0:
            continue
        weight = sequence_weights[sequence]
        shift = exponentiate(registers, scores, first, length, floor, emissions)
        shift += _forward(registers, factors, shifts, first, length, floor, emissions, alpha, inverse_sums)
        risk = _backward(registers, factors, first, length, floor, weight, emissions, alpha, inverse_sums, marginals)
        if risk * floor < tolerance * length and math.isfinite(shift):
            log_z[sequence] = shift
            if len(edges):
                own_edges = edges[sequence : sequence + 1] if edges_by_sequence else edges
                _add_edges(registers, label_count, factors, first, length, weight, grid, alpha, emissions, own_edges)
        else:
            log_z[sequence] = np.nan
            underflow_count += 1
    release(work, inverse_sums)
    return underflow_count


@inline
def longest_of(offsets: Array) -> int:
    """The length of the longest sequence."""
    longest = 0
    for sequence in range(len(offsets) - 1):
        longest = max(longest, offsets[sequence + 1] - offsets[sequence])
    return longest


@inline
def exponentiate(registers: Registers, scores: Array, first: int, length: int, floor: float, emissions: Array) -> float:
    """emissions[t] = exp(scores[t] - its maximum). Returns the sum of the maxima."""
    width, step = scores.shape[1], simd.lanes(registers, scores)
    least = simd.full(registers, scores, math.log(floor))
    shift = 0.0
    for token in range(length):
        row = (first + token) * width
        highest = simd.load(registers, scores, row)
        for lane in range(step, width, step):
            highest = simd.maximum(highest, simd.load(registers, scores, row + lane))
        peak = simd.largest(highest)
        shift += peak
        for lane in range(0, width, step):
            relative = simd.subtract(simd.load(registers, scores, row + lane), simd.full(registers, scores, peak))
            simd.store(emissions, token * width + lane, simd.floored_exp(relative, least))
    return shift


@inline
def _row_times_matrix(registers: Registers, rows: Array, row: int, factors: Array, corner: int) -> Any:
    """One vector of rows[row:] @ the matrix whose columns start at `corner`."""
    width = factors.shape[3]
    # Two sums, so that each multiply-add need not wait for the last.
    even = odd = simd.full(registers, rows, 0.0)
    for pair in range(factors.shape[2] // 2):
        at = corner + 2 * pair * width
        upper, lower = simd.load(registers, factors, at), simd.load(registers, factors, at + width)
        even = simd.multiply_add(simd.broadcast(registers, rows, row + 2 * pair), upper, even)
        odd = simd.multiply_add(simd.broadcast(registers, rows, row + 2 * pair + 1), lower, odd)
    return simd.add(even, odd)


@inline
def _forward(
    registers: Registers,
    factors: Array,
    shifts: Array,
    first: int,
    length: int,
    floor: float,
    emissions: Array,
    alpha: Array,
    inverse_sums: Array,
) -> float:
    """alpha[t] = (alpha[t-1] @ T) * emissions[t] / sum(alpha[t-1]). Returns the log of all the scales.

    Dividing one token late lets the sum and the division overlap the matrix product.
    """
    width, step = alpha.shape[1], simd.lanes(registers, alpha)
    matrix_size = factors.shape[2] * width
    least = simd.full(registers, alpha, floor)
    inverse = simd.full(registers, alpha, 1.0)
    log_scale, scale = 0.0, 1.0
    for token in range(length):
        matrix = first + token if len(factors) > 1 else 0
        sums = simd.full(registers, alpha, 0.0)
        for lane in range(0, width, step):
            state = simd.multiply(simd.load(registers, emissions, token * width + lane), inverse)
            if token:
                corner = 2 * matrix * matrix_size + lane
                arriving = _row_times_matrix(registers, alpha, (token - 1) * width, factors, corner)
                state = simd.floored_product(arriving, state, least)
            simd.store(alpha, token * width + lane, state)
            sums = simd.add(sums, state)
        inverse_sums[token] = np.float32(1.0) / simd.total(sums)
        inverse = simd.broadcast(registers, inverse_sums, token)
        scale *= inverse_sums[token]
        if token:
            log_scale += shifts[matrix]
        if not 1e-100 < scale < 1e100:
            log_scale -= math.log(scale)
            scale = 1.0
    return log_scale - math.log(scale)


@inline
def _backward(
    registers: Registers,
    factors: Array,
    first: int,
    length: int,
    floor: float,
    weight: float,
    emissions: Array,
    alpha: Array,
    inverse_sums: Array,
    marginals: Array,
) -> float:
    """beta[t] = T @ (emissions[t+1] * beta[t+1]) / sum(alpha[t]), and marginals = alpha * beta.

    Leaves alpha with rows that sum to 1, and emissions * beta in `emissions`, for `_add_edges`.
    Returns the sum of all beta, which bounds the error from the floor.
    """
    width, step = alpha.shape[1], simd.lanes(registers, alpha)
    matrix_size = factors.shape[2] * width
    least, weights = simd.full(registers, alpha, floor), simd.full(registers, alpha, weight)
    risk = simd.full(registers, alpha, 0.0)
    mass = simd.total(simd.full(registers, alpha, 0.0)) + np.float32(1.0)
    for token in range(length - 1, -1, -1):
        matrix = first + token + 1 if len(factors) > 1 else 0
        inverse = simd.broadcast(registers, inverse_sums, token)
        # The last row's mass is 1 but for rounding, which would add up over a long sequence.
        rescale = simd.full(registers, alpha, inverse_sums[token] / mass)
        masses = simd.full(registers, alpha, 0.0)
        for lane in range(0, width, step):
            at, beta = token * width + lane, rescale
            if token < length - 1:
                corner = (2 * matrix + 1) * matrix_size + lane
                leaving = _row_times_matrix(registers, emissions, (token + 1) * width, factors, corner)
                beta = simd.multiply(leaving, rescale)
            simd.store(emissions, at, simd.floored_product(simd.load(registers, emissions, at), beta, least))
            state = simd.load(registers, alpha, at)
            posterior = simd.multiply(state, beta)
            simd.store(alpha, at, simd.multiply(state, inverse))
            simd.store(marginals, first * width + at, simd.multiply(posterior, weights))
            masses, risk = simd.add(masses, posterior), simd.add(risk, beta)
        mass = simd.total(masses)
    return simd.total(risk)


@inline
def _add_edges(
    registers: Registers,
    label_count: int,
    factors: Array,
    first: int,
    length: int,
    weight: float,
    grid: float,
    alpha: Array,
    onward: Array,
    edges: Array,
) -> None:
    """edges[i, j] += weight * T[i, j] * the sum over t of alpha[t-1, i] * onward[t, j]."""
    width, step = alpha.shape[1], simd.lanes(registers, alpha)
    matrix_size = factors.shape[2] * width
    weights, grids = simd.full(registers, alpha, weight), simd.full(registers, alpha, grid)
    run = _EDGE_RUN if len(factors) == 1 and len(edges) == 1 else 1
    for start in range(1, length, run):
        source = 2 * (first + start) * matrix_size if len(factors) > 1 else 0
        target = (first + start) * matrix_size if len(edges) > 1 else 0
        for lane in range(0, width, step):
            for label in range(0, label_count, 2):
                upper = lower = simd.full(registers, alpha, 0.0)
                for token in range(start, min(start + run, length)):
                    later, earlier = (simd.load(registers, onward, token * width + lane), (token - 1) * width + label)
                    upper = simd.multiply_add(simd.broadcast(registers, alpha, earlier), later, upper)
                    lower = simd.multiply_add(simd.broadcast(registers, alpha, earlier + 1), later, lower)
                at = label * width + lane
                upper = simd.multiply(upper, simd.load(registers, factors, source + at))
                lower = simd.multiply(lower, simd.load(registers, factors, source + at + width))
                simd.accumulate(edges, target + at, simd.on_grid(simd.multiply(upper, weights), grids))
                simd.accumulate(edges, target + at + width, simd.on_grid(simd.multiply(lower, weights), grids))
