"""The CRF's loss as a function of the parts' scores.

A class's score is the log of the summed weight of its labels. The probability of a path of labels is that of its
classes, times each label's share of its class.

Arrays here have a row for each part, label or class, and a column for each token, so that sums run along whole rows.
"""

from dataclasses import replace

import numpy as np

from chainfield.chain.lattice import Lattice
from chainfield.labels import Constraints
from chainfield.linear.likelihood import Targets, crf_loss
from chainfield.linear.parts.label_parts import LabelParts, RowLists, row_lists, sum_both_ways, sum_rows
from chainfield.native.grid import on_grid
from chainfield.native.jit import Array, kernel

# A label counts for at least e to this power of its class's best. Less would lead to slow denormal numbers.
_LEAST_EXPONENT = -25.0
# The labels' scores for so many tokens stay in cache.
_RUN_TOKENS = 256


class PartsLoss:
    """A `Loss` for examples whose C "labels" are the parts, and where C + k stands for the real label k."""

    def __init__(self, parts: LabelParts, costs: Array, constraints: Constraints | None) -> None:
        """`costs` (K, C) is each part's head start under each gold label. `constraints` are alike within a class."""
        self._parts, self._costs = parts, costs.astype(np.float32)
        further = parts.members & ~parts.of_classes[parts.classes]  # the parts that a label has beyond its class's
        self._further, self._labels_of_parts = row_lists(further), row_lists(further.T)
        self._shared, self._classes_of_parts = row_lists(parts.of_classes), row_lists(parts.of_classes.T)
        self._labels_of_classes = row_lists(parts.classes == np.arange(len(parts.of_classes))[:, None])
        self._constraints = None
        if constraints is not None:
            firsts = np.unique(parts.classes, return_index=True)[1]
            between = constraints.transitions[np.ix_(firsts, firsts)]
            self._constraints = Constraints(constraints.start[firsts], between, constraints.end[firsts])

    def __call__(self, lattice: Lattice, targets: Targets, scores: Array, residuals: Array, edges: Array) -> float:
        part_count, class_count = len(self._parts), len(self._parts.of_classes)
        gold = targets.labels - part_count
        gold_classes = self._parts.classes[gold].astype(np.int32)
        weights = np.repeat(targets.sequence_weights, np.diff(targets.offsets))
        runs = [slice(first, first + _RUN_TOKENS) for first in range(0, len(gold), _RUN_TOKENS)]

        chain = self._class_lattice(lattice)
        class_scores = np.full((len(gold), chain.width), -np.inf, np.float32)
        within_classes, kept = np.empty(len(gold)), []
        for run in runs:
            of_parts = np.ascontiguousarray((scores[run, :part_count] + self._costs[gold[run]]).T)
            tokens, of_labels = np.arange(of_parts.shape[1]), sum_rows(self._further, of_parts)
            gold_scores = of_labels[gold[run], tokens]
            peaks = np.empty((class_count, len(tokens)), np.float32)
            _subtract_peaks(self._labels_of_classes, of_labels, peaks)
            totals = sum_rows(self._labels_of_classes, np.exp(of_labels, out=of_labels))
            of_classes = np.log(totals) + peaks
            within_classes[run] = of_classes[gold_classes[run], tokens] - gold_scores
            class_scores[run, :class_count] = (of_classes + sum_rows(self._shared, of_parts)).T
            kept.append((of_labels, totals))

        if self._constraints is not None:
            filled = np.diff(targets.offsets) > 0
            class_scores[targets.offsets[:-1][filled], :class_count] += self._constraints.start
            class_scores[targets.offsets[1:][filled] - 1, :class_count] += self._constraints.end
        class_residuals, class_edges = np.empty_like(class_scores), chain.zero_edges(1)
        loss = crf_loss(
            chain, replace(targets, labels=gold_classes, masks=None), class_scores, class_residuals, class_edges
        )

        residuals[:, part_count:] = 0.0
        for run, (of_labels, totals) in zip(runs, kept, strict=True):
            of_classes, tokens = np.ascontiguousarray(class_residuals[run, :class_count].T), np.arange(totals.shape[1])
            of_parts = sum_rows(self._classes_of_parts, of_classes)
            of_classes[gold_classes[run], tokens] += weights[run]  # which leaves each class's probability
            of_classes[of_classes < np.exp(_LEAST_EXPONENT)] = 0.0
            _scale_rows(self._parts.classes, of_classes / totals, of_labels)
            of_labels[gold[run], tokens] -= weights[run]
            residuals[run, :part_count] = (of_parts + sum_rows(self._labels_of_parts, of_labels)).T
        by_class = class_edges[0, :class_count, :class_count]
        edges[0, :part_count, :part_count] += sum_both_ways(self._classes_of_parts, by_class)
        return loss + float(on_grid(within_classes * weights, lattice.grid).sum())

    def _class_lattice(self, of_parts: Lattice) -> Lattice:
        transitions = sum_both_ways(self._shared, of_parts.transitions[0])
        if self._constraints is not None:
            transitions = transitions + self._constraints.transitions
        return Lattice(transitions, np.float32, of_parts.grid)


@kernel
def _subtract_peaks(labels_of_classes: RowLists, scores: Array, peaks: Array) -> None:
    """Write the best of `scores` (K, n) in each class to `peaks` (Q, n), and take it from them."""
    starts, labels = labels_of_classes
    for number in range(len(peaks)):
        best = peaks[number]
        best[:] = -np.inf
        for entry in range(starts[number], starts[number + 1]):
            row = scores[labels[entry]]
            for token in range(len(row)):
                best[token] = row[token] if row[token] > best[token] else best[token]
        least = np.float32(_LEAST_EXPONENT)
        for entry in range(starts[number], starts[number + 1]):
            row = scores[labels[entry]]
            for token in range(len(row)):
                relative = row[token] - best[token]
                row[token] = relative if relative > least else least


@kernel
def _scale_rows(classes: Array, factors: Array, of_labels: Array) -> None:
    """Multiply each label's row (K, n) by its class's (Q, n)."""
    for label in range(len(of_labels)):
        row, of_class = of_labels[label], factors[classes[label]]
        for token in range(len(row)):
            row[token] *= of_class[token]
