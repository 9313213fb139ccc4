"""The softmax-margin loss (Gimpel and Smith, 2010): in training, each wrong label gets a head start."""

import numpy as np

from chainfield.chain.lattice import Lattice
from chainfield.labels import OUTSIDE, LabelSet, parse_tag
from chainfield.linear.likelihood import Targets
from chainfield.linear.objective import Loss
from chainfield.native.jit import Array, kernel


def mistake_costs(labels: LabelSet, wrong: float, missed: float) -> Array:
    """(K, K) float32, [gold, other]: `wrong` for any mistake, and `missed` more for an O within a span."""
    outside = np.array([labels.scheme is not None and parse_tag(name)[0] == OUTSIDE for name in labels.names])
    return ((wrong + missed * outside) * (1 - np.eye(len(labels)))).astype(np.float32)


def with_margin(loss: Loss, costs: Array) -> Loss:
    """`loss` on scores raised by `costs`. The gold path's own score stays as it was."""

    def margin_loss(lattice: Lattice, targets: Targets, scores: Array, residuals: Array, edges: Array) -> float:
        _add_costs(targets.labels, costs, scores)
        return loss(lattice, targets, scores, residuals, edges)

    return margin_loss


@kernel
def _add_costs(labels: Array, costs: Array, scores: Array) -> None:
    for token in range(len(labels)):
        if 0 <= labels[token] < len(costs):
            row, gold_costs = scores[token], costs[labels[token]]
            for label in range(len(gold_costs)):
                row[label] += gold_costs[label]
