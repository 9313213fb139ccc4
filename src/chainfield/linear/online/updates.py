"""The online loop: score a sequence, and move the weights by one of four rules.

The weights are one float32 vector, in which a weight's index is its *slot*: the design's table of
dense rows, then the padded transitions, then the other pairs.
"""

import math
from typing import NamedTuple

import numpy as np

from chainfield.chain import scaled, viterbi
from chainfield.linear.design import score_tokens
from chainfield.linear.likelihood import subtract_gold
from chainfield.linear.steps import exponentiate
from chainfield.native import simd
from chainfield.native.jit import Array, inline, kernel
from chainfield.native.simd import Registers

ALGORITHMS = ("l2sgd", "ap", "pa", "arow")
_SGD, _PERCEPTRON, _PASSIVE_AGGRESSIVE, _AROW = range(4)
STEPS, DECAY, LOSS = range(3)


class Data(NamedTuple):
    """All sequences as one `design.Block`, but with cells counted from each sequence's start."""

    offsets: Array  # (B + 1,)
    sequence_weights: Array  # (B,)
    labels: Array  # (N,) int32, as in Examples
    masks: Array  # (K + S, W) float32
    padding: Array  # (W,) float32: 0 for the labels, then -inf
    dense_starts: Array
    dense_rows: Array
    dense_values: Array
    sparse_starts: Array
    sparse_cells: Array
    sparse_slots: Array
    sparse_values: Array
    free: Array  # float32, over the table and the transitions: 1 where a slot has a weight, else 0
    first_transition: int
    label_count: int


class Rule(NamedTuple):
    """How to move the weights after each sequence."""

    algorithm: int  # an index into ALGORITHMS
    rate: float = 0.0  # l2sgd: the first learning rate
    shrink: float = 0.0  # l2sgd: the penalty's curvature for one sequence
    cap: float = math.inf  # pa: the largest step
    slack: float = 0.0  # pa, arow: added to the squared length of the change
    error_sensitive: bool = True


class State(NamedTuple):
    """All that changes as the loop learns."""

    weights: Array  # float32. Times tally[DECAY], they are the model's
    history: Array  # float64, by slot. ap, pa: the sum of each change times its step's number; arow: the variance
    tally: Array  # (3,) float64: STEPS, DECAY, LOSS


class Work(NamedTuple):
    """Room for one sequence of at most n tokens. H is K rounded up to even."""

    bounds: Array  # (2,) int64: 0, and its length
    transitions: Array  # (1, H, W) float32, -inf in the padding
    scores: Array  # (2, n, W) float32: as they are, and with what the labels rule out at -inf
    flat_scores: Array  # the same memory
    totals: Array  # (3, 1) float64: the transitions' shift, a weight, and log Z or a path's score
    factors: Array  # the arguments of scaled.posteriors, from here
    floor: float
    tolerance: float
    residuals: Array  # (2, n, W)
    edges: Array  # (1, H, W) float64
    by_sequence: bool
    paths: Array  # (2, n) int64: the best, and the best that the labels allow
    differences: Array  # float64, by slot; all 0 between sequences
    slots: Array  # those that the two paths differ in
    changes: Array  # and by how much


@kernel
def run(registers: Registers, data: Data, rule: Rule, state: State, work: Work, order: Array) -> int:
    """Learn from the sequences in `order`. Returns how many were done.

    It stops early at a sequence that needs log space, whose scores are then in `work`.
    """
    for position in range(len(order)):
        sequence = order[position]
        partial = _score(registers, data, state, work, sequence)
        if rule.algorithm != _SGD:
            _correct_mistakes(registers, data, rule, state, work, sequence, partial)
            continue
        loss = _find_residuals(registers, data, work, sequence, partial)
        if math.isnan(loss):
            return position
        descend(registers, data, rule, state, work, sequence, loss)
    return len(order)


@kernel
def _score(registers: Registers, data: Data, state: State, work: Work, sequence: int) -> bool:
    """Fill in the scores and transitions. Returns whether some label is partial."""
    first, stop = data.offsets[sequence], data.offsets[sequence + 1]
    weights, scores, width, step = state.weights, work.scores, len(data.padding), simd.lanes(registers, state.weights)
    low, high = np.intp(data.sparse_starts[first]), np.intp(data.sparse_starts[stop])
    dense = data.dense_starts[first : stop + 1], data.dense_rows, data.dense_values
    values = data.sparse_values[low:high] if len(data.sparse_values) > 1 else data.sparse_values
    sparse = data.sparse_cells[low:high], data.sparse_slots[low:high], values
    score_tokens(registers, dense, sparse, data.padding, weights, weights, work.flat_scores)
    work.bounds[1] = stop - first
    decay = simd.full(registers, weights, state.tally[DECAY])
    for row in range(0, data.label_count * width, width):
        for lane in range(0, width, step):
            stored = simd.load(registers, weights, data.first_transition + row + lane)
            padding = simd.load(registers, data.padding, lane)
            simd.store(work.transitions, row + lane, simd.multiply_add(stored, decay, padding))
    partial = False
    for token in range(stop - first):
        partial |= data.labels[first + token] >= data.label_count
    for token in range(stop - first):
        for lane in range(0, width, step):
            decayed = simd.multiply(simd.load(registers, scores, token * width + lane), decay)
            simd.store(scores, token * width + lane, decayed)
            if partial:
                mask = simd.load(registers, data.masks, data.labels[first + token] * width + lane)
                simd.store(scores[1], token * width + lane, simd.add(decayed, mask))
    return partial


@kernel
def _find_residuals(registers: Registers, data: Data, work: Work, sequence: int, partial: bool) -> float:
    """`likelihood.crf_loss` of one sequence, or NaN if it needs log space."""
    transitions, factors, step = work.transitions, work.factors, simd.lanes(registers, work.transitions)
    for at in range(0, transitions.size, step):
        simd.store(work.edges, at, simd.full(registers, transitions, 0.0))
    shift, signed_weight, log_z = work.totals[0], work.totals[1], work.totals[2]
    shift[0] = exponentiate(registers, data.label_count, work.floor, transitions, factors[0])
    loss, weight = 0.0, data.sequence_weights[sequence : sequence + 1]
    for side in range(1 + partial):
        signed_weight[0] = -weight[0] if side else weight[0]
        scaled.posteriors(
            registers,
            data.label_count,
            work.bounds,
            signed_weight,
            work.scores[side],
            factors,
            shift,
            work.floor,
            work.tolerance,
            0.0,
            log_z,
            work.residuals[side],
            work.edges,
            work.by_sequence,
        )
        loss += signed_weight[0] * log_z[0]
    if partial:
        for at in range(0, work.bounds[1] * len(data.padding), step):
            simd.accumulate(work.residuals, at, simd.load(registers, work.residuals[1], at))
        return loss
    labels = data.labels[data.offsets[sequence] :]
    subtract_gold(work.bounds, weight, labels, work.scores[0], transitions, log_z, work.residuals[0], work.edges)
    return weight[0] * log_z[0]


@kernel
def descend(registers: Registers, data: Data, rule: Rule, state: State, work: Work, sequence: int, loss: float) -> None:
    """A step against the gradient in `work`. The penalty only shrinks the factor that all weights share."""
    weights, tally, residuals, free = state.weights, state.tally, work.residuals, data.free
    rate = rule.rate / (1 + rule.rate * rule.shrink * tally[STEPS])
    tally[STEPS] += 1
    tally[DECAY] /= 1 + rate * rule.shrink
    tally[LOSS] += loss
    gain = np.float32(-rate / tally[DECAY])
    first, stop, width = data.offsets[sequence], data.offsets[sequence + 1], len(data.padding)
    stride = np.uintp(len(data.dense_values) > 1)
    for token in range(first, stop):
        for lane in range(0, width, simd.lanes(registers, weights)):
            at = (token - first) * width + lane
            moves = simd.multiply(simd.load(registers, residuals, at), simd.full(registers, weights, gain))
            simd.store(residuals, at, moves)
            for entry in range(data.dense_starts[token], data.dense_starts[token + 1]):
                scaled_moves = simd.multiply(moves, simd.broadcast(registers, data.dense_values, entry * stride))
                slot = data.dense_rows[entry] + lane
                simd.accumulate(weights, slot, simd.multiply(scaled_moves, simd.load(registers, free, slot)))
    cells, stride = residuals.flat, np.uintp(len(data.sparse_values) > 1)
    for entry in range(data.sparse_starts[first], data.sparse_starts[stop]):
        weights[data.sparse_slots[entry]] += cells[data.sparse_cells[entry]] * data.sparse_values[entry * stride]
    for earlier in range(data.label_count):
        row = data.first_transition + earlier * width
        row_weights, row_free, edges = weights[row:], free[row:], work.edges[0, earlier]
        for later in range(width):
            row_weights[later] += gain * row_free[later] * np.float32(edges[later])


@kernel
def _correct_mistakes(
    registers: Registers, data: Data, rule: Rule, state: State, work: Work, sequence: int, partial: bool
) -> None:
    """Move towards the labels and away from the best path. Partial labels stand for the best path they allow."""
    first, length, weight = data.offsets[sequence], work.bounds[1], data.sequence_weights[sequence]
    for token in range(length):
        work.paths[1, token] = data.labels[first + token]
    for side in range(1 + partial):
        scores, top = work.scores[side], work.totals[2]
        path, transitions = work.paths[side], work.transitions
        # The transitions change too often to keep bounds on them.
        viterbi.decode(registers, data.label_count, work.bounds, scores, transitions, None, path, top)
    state.tally[STEPS] += 1
    if not math.isfinite(work.totals[2, 0]):
        state.tally[LOSS] = math.inf
    mistakes, lead, count = _compare_paths(data, work, first, length)
    if mistakes == 0:
        return
    weights, history, slots, changes = state.weights, state.history, work.slots[:count], work.changes[:count]
    if rule.algorithm == _PERCEPTRON:
        state.tally[LOSS] += weight * mistakes / length
        size = weight
    else:
        margin = mistakes if rule.algorithm == _AROW else math.sqrt(mistakes) if rule.error_sensitive else 1.0
        state.tally[LOSS] += weight * (lead + margin)
        squares = rule.slack
        for index in range(count):
            squares += changes[index] ** 2 * (history[slots[index]] if rule.algorithm == _AROW else 1.0)
        if squares == 0.0:
            return  # no weight tells the two paths apart
        # A heavy sequence asks for a wider margin. To undo the lead more than once would diverge.
        size = min((min(weight, 1.0) * lead + weight * margin) / squares, weight * rule.cap)
    for index in range(count):
        slot, change = slots[index], changes[index]
        if rule.algorithm == _AROW:
            weights[slot] += size * history[slot] * change
            history[slot] /= 1 + history[slot] * min(weight, 1.0) * change**2 / rule.slack
        else:
            weights[slot] += size * change
            history[slot] += state.tally[STEPS] * size * change


@inline
def _compare_paths(data: Data, work: Work, first: int, length: int) -> tuple[int, float, int]:
    """Lists in `work` the features of the right path less those of the best one.

    Returns how many labels differ, the best path's lead in score, and the list's length.
    """
    best, right, width = work.paths[0], work.paths[1], len(data.padding)
    dense_stride, sparse_stride = np.uintp(len(data.dense_values) > 1), np.uintp(len(data.sparse_values) > 1)
    mistakes, lead, count = 0, 0.0, 0
    for token in range(length):
        wrong = best[token] != right[token]
        if not (wrong or (token and best[token - 1] != right[token - 1])):
            continue
        mistakes += wrong
        for side in range(2):
            path, sign = work.paths[side], 1.0 if side else -1.0
            if token:
                slot = data.first_transition + path[token - 1] * width + path[token]
                lead -= sign * work.transitions[0, path[token - 1], path[token]]
                count = _note(work, count, slot, sign * data.free[slot])
            if wrong:
                lead -= sign * work.scores[0, token, path[token]]
                for entry in range(data.dense_starts[first + token], data.dense_starts[first + token + 1]):
                    slot, value = data.dense_rows[entry] + path[token], data.dense_values[entry * dense_stride]
                    count = _note(work, count, slot, sign * value * data.free[slot])
                for entry in range(data.sparse_starts[first + token], data.sparse_starts[first + token + 1]):
                    if data.sparse_cells[entry] == token * width + path[token]:
                        value = data.sparse_values[entry * sparse_stride]
                        count = _note(work, count, data.sparse_slots[entry], sign * value)
    # A slot that is listed twice has its whole change the first time.
    for index in range(count):
        work.changes[index], work.differences[work.slots[index]] = work.differences[work.slots[index]], 0.0
    return mistakes, lead, count


@inline
def _note(work: Work, count: int, slot: int, change: float) -> int:
    work.slots[count] = slot
    work.differences[slot] += change
    return count + (change != 0.0)
