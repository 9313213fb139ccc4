"""What every implementation of the layer takes and gives, for B rows, T positions and K tags."""

from typing import NamedTuple

from torch import Tensor

IGNORED = -100


class LayerScores(NamedTuple):
    """Each row's chain is its kept positions. All scores are float32, or all float64; strides are free."""

    emissions: Tensor  # (B, T, K)
    mask: Tensor  # (B, T) bool
    transitions: Tensor  # (K, K), or (B, T, K, K) where [b, t] leads into position t; [from, to]
    start: Tensor  # (K,)
    end: Tensor  # (K,)


class Posteriors(NamedTuple):
    """log Z and its gradient, the marginals. Given tags, their score and its gradient are subtracted.

    A row's value is NaN if it has a score of NaN or +inf, or a tag out of range. It is not finite either
    if the tags, or all paths, are forbidden.
    """

    values: Tensor  # (B,)
    tokens: Tensor  # (B, T, K); 0 where not kept
    edges: Tensor  # shaped like the transitions, but (B, K, K) for (K, K) unless `summed`; empty unless `with_edges`
    borders: Tensor  # (B, 2, K): `tokens` at the first and at the last kept position


def posterior_shapes(scores: LayerScores, summed: bool, with_edges: bool) -> tuple[tuple[int, ...], ...]:
    """The shapes of the fields of `Posteriors`."""
    rows, _, tag_count = tokens = scores.emissions.shape
    edges = scores.transitions.shape if summed or scores.transitions.dim() == 4 else (rows, tag_count, tag_count)
    return (rows,), tokens, edges if with_edges else (0, tag_count, tag_count), (rows, 2, tag_count)
