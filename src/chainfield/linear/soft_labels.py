"""Learning from a teacher's distribution over paths, and not only from its best path (Hinton and others, 2015).

A path's score is linear in its labels and transitions. So the cross-entropy with the teacher is the usual loss on its
best path, corrected by how far the teacher's expected counts lie from that path's.
"""

from dataclasses import dataclass

import numpy as np

from chainfield.chain.lattice import Lattice
from chainfield.linear.likelihood import Targets
from chainfield.linear.objective import Loss
from chainfield.native.jit import Array


@dataclass(frozen=True, eq=False)
class SoftLabels:
    """The teacher's expected counts, less the counts of the labels that the examples have."""

    labels: Array  # (N, K) float32; zeros for a token that no teacher labelled
    transitions: Array  # (K, K) float64, summed over all tokens


def with_soft_labels(loss: Loss, soft: SoftLabels, costs: Array) -> Loss:
    """`loss` against the teacher. Inside `with_margin`, each label's head start becomes its expected cost."""
    count, weighed = len(costs), soft.transitions != 0
    extra_costs = soft.labels @ costs

    def soft_loss(lattice: Lattice, targets: Targets, scores: Array, residuals: Array, edges: Array) -> float:
        tokens = slice(targets.first_token, targets.first_token + len(scores))
        shifts = soft.labels[tokens]
        scores[:, :count] += extra_costs[tokens]
        # A forbidden label has the score -inf, and no count.
        correction = np.einsum("nk,nk->", shifts, np.where(shifts != 0, scores[:, :count], 0), dtype=float)
        total = loss(lattice, targets, scores, residuals, edges)
        residuals[:, :count] -= shifts
        if targets.first_token == 0:
            edges[0, :count, :count] -= soft.transitions
            correction += soft.transitions[weighed] @ lattice.transitions[0, :count, :count][weighed]
        return total - float(correction)

    return soft_loss
