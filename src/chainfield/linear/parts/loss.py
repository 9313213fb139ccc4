"""The CRF's loss as a function of the parts' scores.

A class's score is the log of the summed weight of its labels. The probability of a path of labels is that of its
classes, times each label's share of its class.
"""

from dataclasses import replace

import numpy as np

from chainfield.chain.lattice import Lattice
from chainfield.labels import Constraints
from chainfield.linear.likelihood import Targets, crf_loss
from chainfield.linear.parts.label_parts import LabelParts, PartLists, part_lists, sum_both_ways
from chainfield.native.grid import on_grid
from chainfield.native.jit import Array, kernel

# A label whose weight is e to this power of its class's best counts as that much. Less would be a slow denormal.
_LEAST_EXPONENT = -60.0
# A class with a smaller residual passes none on to its parts.
_NEGLIGIBLE = 1e-7


class PartsLoss:
    """A `Loss` for examples whose C "labels" are the parts, and where C + k stands for the real label k."""

    def __init__(self, parts: LabelParts, costs: Array, constraints: Constraints | None) -> None:
        """`costs` (K, K) is the margin, as in `with_margin`. `constraints` are alike for all labels of a class."""
        # The kernels see the labels class by class.
        order = np.argsort(parts.classes, kind="stable")
        self._parts, self._places = parts, np.argsort(order).astype(np.int32)
        self._class_starts = np.append(0, np.cumsum(np.bincount(parts.classes))).astype(np.uint32)
        self._costs = np.ascontiguousarray(costs[np.ix_(order, order)], np.float32)
        self._shared = part_lists(parts.of_classes)
        self._further = part_lists((parts.members & ~parts.of_classes[parts.classes])[order])
        self._classes_of_parts, self._constraints = part_lists(parts.of_classes.T), None
        if constraints is not None:
            firsts = order[self._class_starts[:-1]]
            between = constraints.transitions[np.ix_(firsts, firsts)]
            self._constraints = Constraints(constraints.start[firsts], between, constraints.end[firsts])

    def __call__(self, lattice: Lattice, targets: Targets, scores: Array, residuals: Array, edges: Array) -> float:
        part_count, class_count = len(self._parts), len(self._class_starts) - 1
        labels = targets.labels - part_count
        gold, gold_classes = self._places[labels], self._parts.classes[labels].astype(np.int32)
        layout = self._class_starts, self._shared, self._further

        shares = np.empty((len(labels), len(self._costs)), np.float32)
        peaks, totals = np.empty((2, len(labels), class_count), np.float32)
        gold_scores = np.empty(len(labels), np.float32)
        _score_labels(*layout, self._costs, gold, scores, shares, peaks, gold_scores)
        np.exp(shares, out=shares)
        _sum_classes(self._class_starts, shares, totals)
        log_totals = np.log(totals)
        within_classes = log_totals[np.arange(len(labels)), gold_classes].astype(np.float64) - gold_scores

        chain = self._class_lattice(lattice)
        class_scores, class_edges = chain.pad(peaks + log_totals), chain.zero_edges(1)
        if self._constraints is not None:
            filled = np.diff(targets.offsets) > 0
            class_scores[targets.offsets[:-1][filled], :class_count] += self._constraints.start
            class_scores[targets.offsets[1:][filled] - 1, :class_count] += self._constraints.end
        class_residuals = np.empty_like(class_scores)
        class_targets = replace(targets, labels=gold_classes, masks=None)
        loss = crf_loss(chain, class_targets, class_scores, class_residuals, class_edges)

        weights = np.repeat(targets.sequence_weights, np.diff(targets.offsets))
        _spread_residuals(*layout, gold, weights, shares, totals, class_residuals, residuals)
        by_class = class_edges[0, :class_count, :class_count]
        edges[0, :part_count, :part_count] += sum_both_ways(self._classes_of_parts, by_class)
        return loss + float(on_grid(within_classes * weights, lattice.grid).sum())

    def _class_lattice(self, of_parts: Lattice) -> Lattice:
        transitions = self._parts.class_transitions(of_parts.transitions[0])
        if self._constraints is not None:
            transitions += self._constraints.transitions
        return Lattice(transitions, np.float32, of_parts.grid)


@kernel
def _score_labels(
    class_starts: Array,
    shared: PartLists,  # the parts of each class
    further: PartLists,  # each label's other parts
    costs: Array,
    gold: Array,
    scores: Array,  # (n, W), of the parts
    relative: Array,  # out (n, K): each label's score, less the best of its class
    peaks: Array,  # out (n, Q): the best score in each class
    gold_scores: Array,  # out (n,): the gold label's `relative`, however low
) -> None:
    for token in range(len(gold)):
        of_parts, of_labels, gold_costs = scores[token], relative[token], costs[gold[token]]
        for group in range(len(class_starts) - 1):
            best = np.float32(-np.inf)
            for label in range(class_starts[group], class_starts[group + 1]):
                score = gold_costs[label]
                for entry in range(further[0][label], further[0][label + 1]):
                    score += of_parts[further[1][entry]]
                of_labels[label], best = score, max(best, score)
            if class_starts[group] <= gold[token] < class_starts[group + 1]:
                gold_scores[token] = of_labels[gold[token]] - best
            for label in range(class_starts[group], class_starts[group + 1]):
                of_labels[label] = max(of_labels[label] - best, np.float32(_LEAST_EXPONENT))
            for entry in range(shared[0][group], shared[0][group + 1]):
                best += of_parts[shared[1][entry]]
            peaks[token, group] = best


@kernel
def _sum_classes(class_starts: Array, shares: Array, totals: Array) -> None:
    for token in range(len(totals)):
        for group in range(len(class_starts) - 1):
            total = np.float32(0.0)
            for label in range(class_starts[group], class_starts[group + 1]):
                total += shares[token, label]
            totals[token, group] = total


@kernel
def _spread_residuals(
    class_starts: Array,
    shared: PartLists,
    further: PartLists,
    gold: Array,
    weights: Array,  # (n,): of each token's sequence
    shares: Array,  # (n, K): each label's weight
    totals: Array,  # (n, Q): their sum in each class
    class_residuals: Array,
    residuals: Array,  # out (n, W): each part's probability, less 1 if the gold label has it
) -> None:
    for token in range(len(gold)):
        of_parts, weight = residuals[token], np.float32(weights[token])
        of_parts[:] = 0.0
        for group in range(len(class_starts) - 1):
            residual = class_residuals[token, group]
            has_gold = class_starts[group] <= gold[token] < class_starts[group + 1]
            if residual < _NEGLIGIBLE and not has_gold:
                continue
            for entry in range(shared[0][group], shared[0][group + 1]):
                of_parts[shared[1][entry]] += residual
            scale = (residual + weight if has_gold else residual) / totals[token, group]
            for label in range(class_starts[group], class_starts[group + 1]):
                of_label = shares[token, label] * scale
                if label == gold[token]:
                    of_label -= weight
                if abs(of_label) >= _NEGLIGIBLE:
                    for entry in range(further[0][label], further[0][label + 1]):
                        of_parts[further[1][entry]] += of_label
