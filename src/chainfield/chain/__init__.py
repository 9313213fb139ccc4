"""Scores on a chain of labels, and exact inference on them."""

from chainfield.chain.batch import ChainBatch
from chainfield.chain.single import Chain

__all__ = ["Chain", "ChainBatch"]
