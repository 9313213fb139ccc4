"""The CRF's loss as a function of the parts' scores.

A class's score is the log of the summed weight of its labels. The probability of a path of labels is that of its
classes, times each label's share of its class.
"""

from dataclasses import replace

import numpy as np

from chainfield.chain.lattice import Lattice
from chainfield.labels import Constraints
from chainfield.linear.likelihood import Targets, crf_loss
from chainfield.linear.parts.label_parts import LabelParts, row_lists, sum_both_ways
from chainfield.linear.parts.shares import REGISTERS, score_classes, spread_residuals
from chainfield.native.grid import on_grid
from chainfield.native.jit import Array, as_kernel_array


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
        gold = as_kernel_array(targets.labels - part_count, np.int32)
        gold_classes = self._parts.classes[gold].astype(np.int32)
        weights = np.repeat(targets.sequence_weights, np.diff(targets.offsets))
        of_labels = self._further, self._labels_of_classes, scores, self._costs, gold, gold_classes

        chain = self._class_lattice(lattice)
        class_scores = np.full((len(gold), chain.width), -np.inf, np.float32)
        totals, within_classes = np.empty((len(gold), class_count), np.float32), np.empty(len(gold))
        score_classes(REGISTERS, *of_labels, self._shared, class_scores, totals, within_classes)
        log_totals = np.log(totals, out=totals)
        class_scores[:, :class_count] += log_totals
        within_classes += log_totals[np.arange(len(gold)), gold_classes]

        if self._constraints is not None:
            filled = np.diff(targets.offsets) > 0
            class_scores[targets.offsets[:-1][filled], :class_count] += self._constraints.start
            class_scores[targets.offsets[1:][filled] - 1, :class_count] += self._constraints.end
        class_residuals, class_edges = np.empty_like(class_scores), chain.zero_edges(1)
        loss = crf_loss(
            chain, replace(targets, labels=gold_classes, masks=None), class_scores, class_residuals, class_edges
        )

        residuals[:, part_count:] = 0.0
        to_parts = self._classes_of_parts, self._labels_of_parts
        spread_residuals(REGISTERS, *of_labels, *to_parts, weights, class_residuals, residuals)
        by_class = class_edges[0, :class_count, :class_count]
        edges[0, :part_count, :part_count] += sum_both_ways(self._classes_of_parts, by_class)
        return loss + float(on_grid(within_classes * weights, lattice.grid).sum())

    def _class_lattice(self, of_parts: Lattice) -> Lattice:
        transitions = sum_both_ways(self._shared, of_parts.transitions[0])
        if self._constraints is not None:
            transitions = transitions + self._constraints.transitions
        return Lattice(transitions, np.float32, of_parts.grid)
