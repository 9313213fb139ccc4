"""A network and its loss as one module."""

import numpy as np
import torch
from torch import Tensor, nn

from chainfield.labels import LabelSet
from chainfield.models.neural.model import NeuralModel, Scorer
from chainfield.models.neural.tokens import Tokens
from chainfield.native.jit import Array
from chainfield.torch import CRF


class Network(nn.Module):
    """A scorer under a CRF, or under a softmax for each token."""

    def __init__(self, scorer: Scorer, labels: LabelSet, has_crf: bool) -> None:
        super().__init__()
        self.scorer = scorer
        self.crf = CRF(len(labels), batch_first=True, constraints=labels.constraints) if has_crf else None

    def forward(self, batch: Tokens, labels: Array) -> Tensor:
        """The negative log-likelihood of the labels (n,), summed over the sentences."""
        emissions = self.scorer(batch)
        gold = torch.as_tensor(labels, dtype=torch.long, device=emissions.device)
        if not torch.isfinite(emissions).all():
            # The CRF would refuse these scores. The loop says what to do, once every weight has its gradient.
            return torch.nan * torch.stack([weight.sum() for weight in self.parameters()]).sum()
        if self.crf is None:
            return nn.functional.cross_entropy(emissions, gold, reduction="sum")
        mask = torch.as_tensor(batch.mask, device=emissions.device)
        return -self.crf(padded(emissions, mask), padded(gold, mask), mask)

    def model(self) -> NeuralModel:
        """The model as it stands. It shares the scorer, which this puts in evaluation mode."""
        self.eval()
        if self.crf is None:
            count = self.scorer.output.out_features
            return NeuralModel(self.scorer, np.zeros((count, count)), np.zeros(count), np.zeros(count))
        weights = self.crf.transitions, self.crf.start_transitions, self.crf.end_transitions
        transitions, start, end = (weight.detach().cpu().double().numpy() for weight in weights)
        return NeuralModel(self.scorer, transitions, start, end)


def padded(packed: Tensor, mask: Tensor) -> Tensor:
    """(n, ...) as (S, longest, ...), with zeros where the mask is false."""
    return packed.new_zeros(*mask.shape, *packed.shape[1:]).index_put((mask,), packed)
