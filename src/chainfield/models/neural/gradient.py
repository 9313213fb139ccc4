"""A batch's gradient, summed over its passes and over the ranks."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from torch.nn.parallel import DistributedDataParallel

from chainfield.models.neural.network import Network
from chainfield.models.neural.tokens import Tokens, passes
from chainfield.native.jit import Array
from chainfield.runtime.distributed import Ranks, lost_rank


class Gradient:
    """Computes the loss of batches of the training `tokens`, and adds its gradient to the network's."""

    def __init__(self, network: Network, tokens: Tokens, gold: Array, ranks: Ranks) -> None:
        self._tokens, self._gold, self._ranks = tokens, gold, ranks
        self.sizes = np.add.reduceat(network.scorer.sizes(tokens), tokens.bounds[:-1])
        self._shortest = np.array([self.sizes.argmin()])
        self._network, self._shared = network, None
        if ranks.size > 1:
            # DDP waits for every weight's gradient, and some encoders have weights that tagging never reaches.
            self._backward(self._shortest, 0.0)
            for weight in network.parameters():
                weight.requires_grad_(weight.grad is not None)
            network.zero_grad()
            self._shared = _shared(network, ranks)

    def add(self, batch: Array, scale: float) -> float:
        """Add the gradient of `scale` times the loss of all ranks' batches. Returns that loss, unscaled."""
        # A rank with no sentence in this step still takes part in the sum.
        *earlier, last = list(passes(batch, self.sizes)) or [self._shortest]
        scale = scale * self._ranks.size if len(batch) else 0.0  # DDP takes the mean
        with self._shared.no_sync() if self._shared else nullcontext():
            loss = sum(self._backward(sentences, scale) for sentences in earlier)
        loss += self._backward(last, scale)
        return float(self._ranks.sum(np.array([loss if len(batch) else 0.0]))[0])

    def _backward(self, sentences: Array, scale: float) -> float:
        part, rows = self._tokens.take(sentences)
        with _naming_lost_ranks():
            loss = (self._shared or self._network)(part, self._gold[rows])
            (loss * scale).backward()
        return loss.item()


def _shared(network: Network, ranks: Ranks) -> DistributedDataParallel:
    # No buffer is learnt, so none is sent at each step. PyTorch 2.13 renamed the option, and warns of the old name.
    is_renamed = "forward_sync_buffers" in inspect.signature(DistributedDataParallel).parameters
    choice: Any = {"forward_sync_buffers" if is_renamed else "broadcast_buffers": False}
    with _naming_lost_ranks():
        return DistributedDataParallel(network, process_group=ranks.group, **choice)


@contextmanager
def _naming_lost_ranks() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "gloo" not in str(error).lower():
            raise
        raise lost_rank(error) from None
