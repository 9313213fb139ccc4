"""The CRF's loss on a block of scores: log Z of all paths, less that of the paths which the labels allow.

The CRF is from Lafferty, McCallum and Pereira (2001).
"""

from dataclasses import dataclass

import numpy as np

from chainfield.chain.lattice import Lattice
from chainfield.native.grid import on_grid
from chainfield.native.jit import Array, kernel


@dataclass(frozen=True, eq=False)
class Targets:
    """What is known of the labels of a block's n tokens."""

    offsets: Array  # (B + 1,)
    sequence_weights: Array  # (B,)
    labels: Array  # (n,) int32, as in Examples
    masks: Array | None  # (K + S, W) float32, 0 or -inf for each value of `labels`; None if all are known
    first_token: int = 0  # where the block starts in the examples


def crf_loss(lattice: Lattice, targets: Targets, scores: Array, residuals: Array, edges: Array) -> float:
    """The negative log-likelihood. Its gradient by `scores` (n, W) is written to `residuals`, and by
    the transitions added to `edges`, which has a matrix for each of the lattice's. `scores` may be overwritten.
    """
    offsets, weights = targets.offsets, targets.sequence_weights
    losses = lattice.posteriors(scores, offsets, residuals, edges, weights)
    if targets.masks is None:
        subtract_gold(offsets, weights, targets.labels, scores, lattice.transitions, losses, residuals, edges)
    else:
        scores += targets.masks[targets.labels]
        allowed = np.empty_like(scores)
        losses -= lattice.posteriors(scores, offsets, allowed, edges, -weights)
        residuals += allowed
    return float(on_grid(losses * weights, lattice.grid).sum())


@kernel
def subtract_gold(
    offsets: Array,
    weights: Array,
    labels: Array,
    scores: Array,
    transitions: Array,
    losses: Array,
    residuals: Array,
    edges: Array,
) -> None:
    """The case of one allowed path, which needs no recurrence. Its score is taken from `losses` (B,)."""
    for sequence in range(len(weights)):
        weight, score = weights[sequence], 0.0
        for token in range(offsets[sequence], offsets[sequence + 1]):
            label = labels[token]
            score += scores[token, label]
            residuals[token, label] -= weight
            if token > offsets[sequence]:
                matrix = token if len(transitions) > 1 else 0
                score += transitions[matrix, labels[token - 1], label]
                edges[matrix, labels[token - 1], label] -= weight
        losses[sequence] -= score
