"""The best path.

The forward pass keeps only maxima, which vectorises well. The way back finds each choice again, at
the cost of one row a token.

Of hundreds of labels, few are in play at a token. A label is skipped if its best transition cannot beat the worst one
of the leading label. That changes no maximum, so the paths are exact, ties included.
"""

import numpy as np

from chainfield.native import simd
from chainfield.native.jit import Array, inline, kernel
from chainfield.native.simd import Registers


@kernel
def decode(
    registers: Registers,
    label_count: int,
    offsets: Array,  # (B + 1,)
    scores: Array,  # (N, W), -inf in the padding
    transitions: Array,  # (1 or N, K rounded up to even, W), -inf in the padding
    extremes: Array,  # (2, K): the lowest and the highest transition from each label; (2, 0) skips no label
    best: Array,  # (longest, W); left holding the last sequence's table
    paths: Array,  # out (N,)
    path_scores: Array,  # out (B,) float64; -inf where no path is feasible
) -> None:
    """The Viterbi algorithm (Viterbi, 1967): each sequence's best path, and its score."""
    for sequence in range(len(path_scores)):
        first, length = offsets[sequence], offsets[sequence + 1] - offsets[sequence]
        path_scores[sequence] = 0.0
        if length and extremes.size:
            table = best[:length]
            path_scores[sequence] = _pruned_maxima(registers, scores, transitions, extremes, first, table, paths)
            _pruned_trace_back(transitions[0], extremes[1], table, paths[first : first + length])
        elif length:
            path_scores[sequence] = _maxima(registers, scores, transitions, first, length, best)
            last = 0
            for label in range(label_count):
                if best[length - 1, label] > best[length - 1, last]:
                    last = label
            paths[first + length - 1] = last
            trace_back(label_count, transitions, best, first, length - 1, paths)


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
    registers: Registers, scores: Array, transitions: Array, extremes: Array, first: int, best: Array, leaders: Array
) -> float:
    """The same table as `_maxima`, for one matrix of transitions. Writes each token's leading label."""
    width, step = best.shape[1], simd.lanes(registers, best)
    worst_step, best_step = extremes[0], extremes[1]
    nothing, peaks = simd.full(registers, best, -np.inf), simd.full(registers, best, 0.0)
    top_score, leader = 0.0, 0
    for token in range(len(best)):
        if token:
            earlier = best[token - 1]
            assured = earlier[leader] + worst_step[leader]
            for lane in range(0, width, step):
                simd.store(best, token * width + lane, nothing)
            for label in range(len(best_step)):
                if earlier[label] + best_step[label] >= assured:
                    source = simd.broadcast(registers, earlier, label)
                    for lane in range(0, width, step):
                        at, steps = token * width + lane, simd.load(registers, transitions, label * width + lane)
                        simd.store(best, at, simd.maximum(simd.load(registers, best, at), simd.add(source, steps)))
        highest = nothing
        for lane in range(0, width, step):
            state = simd.load(registers, scores, (first + token) * width + lane)
            if token:
                state = simd.add(state, simd.subtract(simd.load(registers, best, token * width + lane), peaks))
            simd.store(best, token * width + lane, state)
            highest = simd.maximum(highest, state)
        peak, row, leader = simd.largest(highest), best[token], 0
        for label in range(len(best_step)):
            if row[label] == peak:
                leader = label
                break
        leaders[first + token] = leader
        top_score += peak
        peaks = simd.full(registers, best, peak if peak > -np.inf else 0.0)
    return top_score


@inline
def _pruned_trace_back(matrix: Array, best_step: Array, best: Array, path: Array) -> None:
    """The same path as `trace_back`. `path` comes with each token's leading label."""
    for token in range(len(path) - 1, 0, -1):
        earlier, leader, later = best[token - 1], path[token - 1], path[token]
        assured, highest = earlier[leader] + matrix[leader, later], -np.inf
        for label in range(len(best_step)):
            if earlier[label] + best_step[label] >= assured and earlier[label] + matrix[label, later] > highest:
                path[token - 1], highest = label, earlier[label] + matrix[label, later]
