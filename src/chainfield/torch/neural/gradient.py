"""A batch's gradient, summed over its passes and over the ranks."""

from contextlib import nullcontext

import numpy as np
from torch.nn.parallel import DistributedDataParallel

from chainfield.distributed import Ranks
from chainfield.errors import ChainfieldError
from chainfield.native.jit import Array
from chainfield.torch.neural.network import Network
from chainfield.torch.neural.tokens import Tokens, passes


class Gradient:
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
            self._shared = DistributedDataParallel(network, process_group=ranks.group, broadcast_buffers=False)

    def add(self, batch: Array, scale: float) -> float:
        """Add the gradient of `scale` times the loss of all ranks' batches. Returns that loss, unscaled."""
        # A rank with no sentence in this step still takes part in the sum.
        *earlier, last = list(passes(batch, self.sizes)) or [self._shortest]
        scale *= self._ranks.size * bool(len(batch))  # DDP takes the mean
        with self._shared.no_sync() if self._shared else nullcontext():
            loss = sum(self._backward(sentences, scale) for sentences in earlier)
        loss += self._backward(last, scale)
        return float(self._ranks.sum(np.array([loss * bool(len(batch))]))[0])

    def _backward(self, sentences: Array, scale: float) -> float:
        part, rows = self._tokens.take(sentences)
        try:
            loss = (self._shared or self._network)(part, self._gold[rows])
            (loss * scale).backward()
        except RuntimeError as error:
            if "gloo" not in str(error).lower():
                raise
            raise ChainfieldError("another rank stopped. See its messages, then run the same command again.") from None
        return loss.item()
