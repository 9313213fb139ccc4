"""The kernels of `PartsLoss`: from the parts' scores to the classes', and from the classes' residuals to the parts'.

Tokens are taken a vector at a time, and transposed. A table then has a row for each part, label or class, so that one
instruction serves several tokens. Both kernels weigh the labels, which is quicker than keeping their weights in memory.
"""

import math

import numpy as np

from chainfield.linear.parts.label_parts import RowLists, sum_of_rows, write_run
from chainfield.native import simd
from chainfield.native.jit import Array, inline, kernel
from chainfield.native.scratch import release, scratch
from chainfield.native.simd import Registers, row_layout

REGISTERS, _RUN_TOKENS = row_layout(32, np.float32)
# A label counts for at least e to this power of its class's best. Less would lead to slow denormal numbers.
_LEAST_EXPONENT = -25.0
_LEAST_PROBABILITY = math.exp(_LEAST_EXPONENT)


@kernel
def score_classes(
    registers: Registers,
    further: RowLists,  # the parts that each of the K labels has beyond its class's
    labels_of_classes: RowLists,
    scores: Array,  # (n, C or more) float32, of the parts
    costs: Array,  # (K, C): each part's head start under each gold label
    gold: Array,  # (n,)
    gold_classes: Array,  # (n,)
    shared: RowLists,  # the parts of each of the Q classes
    class_scores: Array,  # out (n, Q or more): the score of each class's best label
    class_totals: Array,  # out (n, Q): the summed weight of its labels, where the best has 1
    gold_gaps: Array,  # out (n,): how far the gold label is behind the best of its class
) -> None:
    """A class's whole score is that of its best label, plus the log of its total."""
    by_part, by_label, peaks, totals = _new_tables(costs, labels_of_classes)
    starts, parts = further
    for first in range(0, len(gold), _RUN_TOKENS):
        count = min(_RUN_TOKENS, len(gold) - first)
        _read_run(scores, costs, gold, first, count, by_part)
        _weigh_labels(registers, further, labels_of_classes, by_part, by_label, peaks, totals)
        for lane in range(count):
            token, gold_score = first + lane, np.float32(0.0)
            for entry in range(starts[gold[token]], starts[gold[token] + 1]):
                gold_score += by_part[parts[entry], lane]
            gold_gaps[token] = peaks[gold_classes[token], lane] - gold_score
        for number in range(len(peaks)):
            simd.accumulate(peaks, number * _RUN_TOKENS, sum_of_rows(registers, shared, number, by_part))
        write_run(peaks, first, count, class_scores)
        write_run(totals, first, count, class_totals)
    release(by_part, by_label, peaks, totals)


@kernel
def spread_residuals(
    registers: Registers,
    further: RowLists,
    labels_of_classes: RowLists,
    scores: Array,
    costs: Array,
    gold: Array,
    gold_classes: Array,  # this and all above as in `score_classes`
    classes_of_parts: RowLists,  # the reverse of `shared`
    labels_of_parts: RowLists,  # the reverse of `further`
    weights: Array,  # (n,): of each token's sequence
    class_residuals: Array,  # (n, Q or more)
    residuals: Array,  # out (n, C or more)
) -> None:
    """A label's probability is its share of its class's. A part's residual is the sum of its labels'."""
    by_part, by_label, by_class, totals = _new_tables(costs, labels_of_classes)
    starts, labels = labels_of_classes
    for first in range(0, len(gold), _RUN_TOKENS):
        count = min(_RUN_TOKENS, len(gold) - first)
        _read_run(scores, costs, gold, first, count, by_part)
        _weigh_labels(registers, further, labels_of_classes, by_part, by_label, by_class, totals)
        for lane in range(count):
            for number in range(len(by_class)):
                by_class[number, lane] = class_residuals[first + lane, number]
        for part in range(len(by_part)):
            simd.store(by_part, part * _RUN_TOKENS, sum_of_rows(registers, classes_of_parts, part, by_class))
        for lane in range(count):
            by_class[gold_classes[first + lane], lane] += weights[first + lane]  # which leaves each class's probability
        for number in range(len(by_class)):
            row, total = by_class[number], totals[number]
            for lane in range(_RUN_TOKENS):
                row[lane] = row[lane] / total[lane] if row[lane] >= _LEAST_PROBABILITY else np.float32(0.0)
            factors = simd.load(registers, by_class, number * _RUN_TOKENS)
            for entry in range(starts[number], starts[number + 1]):
                at = labels[entry] * _RUN_TOKENS
                simd.store(by_label, at, simd.multiply(factors, simd.load(registers, by_label, at)))
        for lane in range(count):
            by_label[gold[first + lane], lane] -= weights[first + lane]
        for part in range(len(by_part)):
            simd.accumulate(by_part, part * _RUN_TOKENS, sum_of_rows(registers, labels_of_parts, part, by_label))
        write_run(by_part, first, count, residuals)
    release(by_part, by_label, by_class, totals)


@inline
def _new_tables(costs: Array, labels_of_classes: RowLists) -> tuple[Array, Array, Array, Array]:
    """Scratch tables for the parts and the labels, and two for the classes."""
    (label_count, part_count), class_count = costs.shape, len(labels_of_classes[0]) - 1
    by_part, by_label = scratch((part_count, _RUN_TOKENS), np.float32), scratch((label_count, _RUN_TOKENS), np.float32)
    by_class, totals = scratch((class_count, _RUN_TOKENS), np.float32), scratch((class_count, _RUN_TOKENS), np.float32)
    return by_part, by_label, by_class, totals


@inline
def _read_run(scores: Array, costs: Array, gold: Array, first: int, count: int, by_part: Array) -> None:
    """The lanes past `count` repeat the last token, so that they hold ordinary numbers."""
    for lane in range(_RUN_TOKENS):
        token = first + min(lane, count - 1)
        row, head_starts = scores[token], costs[gold[token]]
        for part in range(len(by_part)):
            by_part[part, lane] = row[part] + head_starts[part]


@inline
def _weigh_labels(
    registers: Registers,
    further: RowLists,
    labels_of_classes: RowLists,
    by_part: Array,
    by_label: Array,  # out: each label's weight, where the best of its class has 1
    peaks: Array,  # out: the score of each class's best label, from its further parts
    totals: Array,  # out: the sum of each class's weights
) -> None:
    starts, labels = labels_of_classes
    least = simd.full(registers, by_part, _LEAST_EXPONENT)
    for number in range(len(peaks)):
        peak, total = simd.full(registers, by_part, -np.inf), simd.full(registers, by_part, 0.0)
        for entry in range(starts[number], starts[number + 1]):
            score = sum_of_rows(registers, further, labels[entry], by_part)
            simd.store(by_label, labels[entry] * _RUN_TOKENS, score)
            peak = simd.maximum(peak, score)
        for entry in range(starts[number], starts[number + 1]):
            at = labels[entry] * _RUN_TOKENS
            weight = simd.floored_exp(simd.subtract(simd.load(registers, by_label, at), peak), least)
            simd.store(by_label, at, weight)
            total = simd.add(total, weight)
        simd.store(peaks, number * _RUN_TOKENS, peak)
        simd.store(totals, number * _RUN_TOKENS, total)
