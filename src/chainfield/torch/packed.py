"""The questions that `ChainBatch` answers, on the CPU and in float64, for padded scores on any device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from chainfield.chain import ChainBatch
from chainfield.errors import ChainfieldError
from chainfield.torch import operators
from chainfield.torch.checks import refuse_tracing
from chainfield.torch.scores import IGNORED, LayerScores

TaggedSpan = tuple[int, int, Sequence[int]]  # row, first position, tags


def nbest(scores: LayerScores, count: int) -> list[list[tuple[list[int], float]]]:
    """For each row up to `count` pairs of a path and its log-probability, best first."""
    chains = _chains(scores)
    return [
        [(path.tolist(), min(score - log_z, 0.0)) for path, score in ranked]
        for ranked, log_z in zip(chains.nbest(count), chains.log_partition().tolist(), strict=True)
    ]


def sample(scores: LayerScores, count: int, generator: torch.Generator | None) -> Tensor:
    """(count, B, T), IGNORED where not kept."""
    seed = torch.randint(2**62, (), generator=generator, device=generator.device if generator else "cpu")
    drawn = torch.from_numpy(_chains(scores).sample(count, int(seed)))
    paths = scores.mask.new_full((count, *scores.mask.shape), IGNORED, dtype=torch.int64)
    paths[:, scores.mask] = drawn.to(paths.device)
    return paths


def span_probabilities(scores: LayerScores, spans: Sequence[TaggedSpan]) -> Tensor:
    """The probability of each span's tags, from its position on."""
    chains, mask = _chains(scores), scores.mask.numpy(force=True)
    ranks = mask.cumsum().reshape(mask.shape) - 1
    starts, lengths = [], []
    tags: list[int] = []
    for number, (row, position, own_tags) in enumerate(spans):
        own_tags = own_tags.tolist() if isinstance(own_tags, Tensor) else own_tags
        if not (0 <= row < len(mask) and 0 <= position < mask.shape[1] and mask[row, position]):
            raise ChainfieldError(f"span {number} starts at row {row}, position {position}, which is not kept.")
        if not 0 < len(own_tags) <= chains.offsets[row + 1] - ranks[row, position]:
            raise ChainfieldError(f"span {number} must have one or more tags, and end within row {row}.")
        if not all(isinstance(tag, int | np.integer) and 0 <= tag < chains.label_count for tag in own_tags):
            raise ChainfieldError(f"span {number} has a tag out of range. Give 0 to {chains.label_count - 1}.")
        starts.append(ranks[row, position])
        lengths.append(len(own_tags))
        tags.extend(own_tags)
    allowed = np.array(tags, np.int64)[:, None] == np.arange(chains.label_count)
    return scores.emissions.new_tensor(chains.window_probabilities(starts, lengths, allowed))


def _chains(scores: LayerScores) -> ChainBatch:
    refuse_tracing("a method that runs on the CPU")
    # This refuses NaN and rows with no path in the layer's own terms, not in those of packed arrays.
    operators.viterbi(scores)
    emissions, mask, transitions, start, end = (tensor.numpy(force=True) for tensor in scores)
    if transitions.ndim == 4:
        transitions = transitions[mask]
        transitions[mask.cumsum(1)[mask] == 1] = 0.0
    offsets = np.concatenate([[0], mask.sum(1).cumsum()])
    return ChainBatch(emissions[mask], offsets, transitions, start, end, threads=torch.get_num_threads())
