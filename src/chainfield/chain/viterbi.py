"""The best path.

The forward pass keeps only maxima, which vectorises well. The way back finds each choice again, at
the cost of one row a token.

Of hundreds of labels, few are in play at a token. A label is skipped if it trails the leading label by more than its
*reach*: the most that it can gain on the leader in the next transition. That changes no maximum, so the paths are
exact, ties included.

The reaches against a label are worked out when it first leads. Until then they are +inf, which skips nothing. So
threads may fill and read one table of them without a lock.
"""

from typing import Any

import numpy as np

from chainfield.chain.scaled import longest_of
from chainfield.native import simd
from chainfield.native.jit import Array, inline, kernel
from chainfield.native.scratch import release, scratch
from chainfield.native.simd import Registers

# Bounds are widened by this share, which is well above the rounding error of float32.
_ROUNDING = 2.0**-20
# For a plain 0, Numba would compile each function that gets it once more.
_FIRST_LABEL: Any = np.intp(0)


@kernel
def decode(
    registers: Registers,
    label_count: int,
    offsets: Array,  # (B + 1,)
    scores: Array,  # (N, W), -inf in the padding
    transitions: Array,  # (1 or N, K rounded up to even, W), -inf in the padding
    reaches: Array | None,  # (K, W), [leader, label], +inf at first and filled in here; None skips no label
    paths: Array,  # out (N,)
    path_scores: Array,  # out (B,) float64; -inf where no path is feasible
) -> None:
    """Each sequence's best path, and its score."""
    best = scratch((longest_of(offsets), scores.shape[1]), scores.dtype)
    for sequence in range(len(path_scores)):
        first, stop = offsets[sequence], offsets[sequence + 1]
        table = best[: stop - first]
        path_scores[sequence] = best_path(registers, label_count, scores, transitions, reaches, first, table, paths)
    release(best)


@inline
def best_path(
    registers: Registers,
    label_count: int,
    scores: Array,  # these three and `paths` as in `decode`
    transitions: Array,
    reaches: Array | None,
    first: int,  # the sequence's first row
    best: Array,  # out (its length, W): the table of `_maxima`
    paths: Array,
) -> float:
    """The Viterbi algorithm (Viterbi, 1967) on one sequence. Returns the path's score."""
    length = len(best)
    if length == 0:
        return 0.0
    if reaches is not None:  # Numba compiles this branch only for an array
        top_score = _pruned_maxima(registers, scores, transitions, reaches, first, best, paths)
        _pruned_trace_back(registers, transitions[0], reaches, best, paths[first : first + length])
        return top_score
    top_score, last = _maxima(registers, scores, transitions, first, length, best), 0
    for label in range(label_count):
        if best[length - 1, label] > best[length - 1, last]:
            last = label
    paths[first + length - 1] = last
    trace_back(label_count, transitions, best, first, length - 1, paths)
    return top_score


@inline
def _maxima(registers: Registers, scores: Array, transitions: Array, first: int, length: int, best: Array) -> float:
    """best[t, j] = scores[t, j] + max_i(best[t-1, i] + T[i, j]) - max(best[t-1]). Returns the top score.

    Taking out each row's maximum keeps float32 precise over long sequences.
    """
    width, step = best.shape[1], simd.lanes(registers, best)
    nothing, peaks = simd.full(registers, best, -np.inf), simd.full(registers, best, 0.0)
    top_score = 0.0
    for token in range(length):
        corner = (first + token) * transitions.shape[1] * width if len(transitions) > 1 else 0
        highest = nothing
        for lane in range(0, width, step):
            state = simd.load(registers, scores, (first + token) * width + lane)
            if token:
                even = odd = nothing
                for pair in range(transitions.shape[1] // 2):
                    earlier, at = (token - 1) * width + 2 * pair, corner + 2 * pair * width + lane
                    upper, lower = (
                        simd.load(registers, transitions, at),
                        simd.load(registers, transitions, at + width),
                    )
                    even = simd.maximum(even, simd.add(simd.broadcast(registers, best, earlier), upper))
                    odd = simd.maximum(odd, simd.add(simd.broadcast(registers, best, earlier + 1), lower))
                state = simd.add(state, simd.subtract(simd.maximum(even, odd), peaks))
            simd.store(best, token * width + lane, state)
            highest = simd.maximum(highest, state)
        peak = simd.largest(highest)
        top_score += peak
        peaks = simd.full(registers, best, peak if peak > -np.inf else 0.0)
    return top_score


@inline
def trace_back(label_count: int, transitions: Array, best: Array, first: int, known: int, paths: Array) -> None:
    """Fill in the best labels before token `known`. A tie goes to the lower label."""
    label = paths[first + known]
    for token in range(known, 0, -1):
        matrix = transitions[first + token if len(transitions) > 1 else 0]
        later = np.uintp(label)
        label, highest = 0, best[token - 1, 0] + matrix[0, later]
        for earlier in range(1, label_count):
            candidate = best[token - 1, earlier] + matrix[earlier, later]
            label = earlier if candidate > highest else label
            highest = candidate if candidate > highest else highest
        paths[first + token - 1] = label


@inline
def _pruned_maxima(
    registers: Registers, scores: Array, transitions: Array, reaches: Array, first: int, best: Array, leaders: Array
) -> float:
    """The same table as `_maxima`, for one matrix of transitions. Writes each token's leading label."""
    width, step = best.shape[1], simd.lanes(registers, best)
    nothing, peaks = simd.full(registers, best, -np.inf), simd.full(registers, best, 0.0)
    top_score, leader = 0.0, _FIRST_LABEL
    for token in range(len(best)):
        row = best[token]
        if token:
            if reaches[leader, leader] == np.inf:
                _fill_reaches(registers, transitions[0], leader, reaches)
            for lane in range(0, width, step):
                simd.store(row, lane, nothing)
            earlier = best[token - 1]
            label = _next_in_play(registers, earlier, reaches, leader, _FIRST_LABEL)
            while label < len(reaches):
                source = simd.broadcast(registers, earlier, label)
                for lane in range(0, width, step):
                    arriving = simd.add(source, simd.load(registers, transitions, label * width + lane))
                    simd.store(row, lane, simd.maximum(simd.load(registers, row, lane), arriving))
                label = _next_in_play(registers, earlier, reaches, leader, label + 1)
        peak, leader = -np.inf, _FIRST_LABEL
        for lane in range(0, width, step):
            state = simd.load(registers, scores, (first + token) * width + lane)
            if token:
                state = simd.add(state, simd.subtract(simd.load(registers, row, lane), peaks))
            simd.store(row, lane, state)
            highest = simd.largest(state)
            leader = lane if highest > peak else leader
            peak = highest if highest > peak else peak
        while row[leader] < peak:
            leader += 1
        leaders[first + token] = leader
        top_score += peak
        peaks = simd.full(registers, best, peak if peak > -np.inf else 0.0)
    return top_score


@inline
def _pruned_trace_back(registers: Registers, matrix: Array, reaches: Array, best: Array, path: Array) -> None:
    """The same path as `trace_back`. `path` comes with each token's leading label."""
    for token in range(len(path) - 1, 0, -1):
        earlier, leader, later = best[token - 1], path[token - 1], path[token]
        highest = -np.inf
        label = _next_in_play(registers, earlier, reaches, leader, _FIRST_LABEL)
        while label < len(reaches):
            if earlier[label] + matrix[label, later] > highest:
                path[token - 1], highest = label, earlier[label] + matrix[label, later]
            label = _next_in_play(registers, earlier, reaches, leader, label + 1)


@inline
def _next_in_play(registers: Registers, row: Array, reaches: Array, leader: int, first: int) -> int:
    """The lowest label from `first` on that is within reach of the row's leader; K if there is none."""
    step, nothing = simd.lanes(registers, row), simd.full(registers, row, -np.inf)
    reach, needed = reaches[leader], row[leader] - _ROUNDING * abs(row[leader])
    for lane in range(first - first % step, len(row), step):
        # The maximum drops the NaN of -inf + inf.
        hopes = simd.maximum(simd.add(simd.load(registers, row, lane), simd.load(registers, reach, lane)), nothing)
        if simd.largest(hopes) >= needed:
            for label in range(np.uintp(max(lane, first)), np.uintp(min(lane + step, len(reaches)))):
                if row[label] + reach[label] >= needed:
                    return np.intp(label)  # type: ignore[return-value]
    return len(reaches)


@inline
def _fill_reaches(registers: Registers, matrix: Array, leader: int, reaches: Array) -> None:
    """reaches[leader, i] = max_j(T[i, j] - T[leader, j]), rounded up."""
    width, step = matrix.shape[1], simd.lanes(registers, matrix)
    zeros, rounding = simd.full(registers, matrix, 0.0), simd.full(registers, matrix, _ROUNDING)
    for label in range(len(reaches)):
        gains = simd.full(registers, matrix, -np.inf)
        for lane in range(0, width, step):
            steps, leading = simd.load(registers, matrix[label], lane), simd.load(registers, matrix[leader], lane)
            sizes = simd.maximum(simd.maximum(steps, leading), simd.subtract(zeros, simd.add(steps, leading)))
            # A step that is forbidden to the label gives NaN, which the maximum drops.
            gains = simd.maximum(simd.multiply_add(sizes, rounding, simd.subtract(steps, leading)), gains)
        reaches[leader, label] = simd.largest(gains)
