"""The training tokens, cut into folds. A feature that is learnt from tags leaves out its token's own fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from chainfield.native.fingerprints import FingerprintIndex
from chainfield.native.jit import Array

_FOLD_COUNT = 10


@dataclass(frozen=True, eq=False)
class Tally:
    """How often each of P distinct numbers occurs, over all shards."""

    values: Array  # (P,) int64
    places: Array  # (C,): for each count, its number's place in `values`
    folds: Array  # (C,)
    counts: Array  # (C,)

    def without(self, fold: int | None) -> Array:
        """(P,) int64: the counts in every fold but this."""
        counts = np.where(self.folds == fold, 0, self.counts)
        return np.bincount(self.places, counts, len(self.values)).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Folds:
    """Folds are contiguous: in random folds, a name repeated in one article would leak its label.

    The corpus may be in shards, of which this process holds one. Whatever is counted here covers them all.
    """

    cuts: Array  # (F + 1,): fold f is this shard's tokens cuts[f]:cuts[f + 1], perhaps none
    of_all_shards: Callable[[Array], Array] = lambda array: array  # lays every shard's array end to end

    @classmethod
    def of(cls, shard_sizes: Sequence[int], shard: int, of_all_shards: Callable[[Array], Array]) -> "Folds":
        """Ten folds of equal length, as the shard with that number sees them."""
        cuts = np.arange(_FOLD_COUNT + 1) * sum(shard_sizes) // _FOLD_COUNT - sum(shard_sizes[:shard])
        return cls(np.clip(cuts, 0, shard_sizes[shard]), of_all_shards)

    @property
    def slices(self) -> list[slice]:
        """This shard's tokens in each fold."""
        return [slice(first, stop) for first, stop in pairwise(self.cuts.tolist())]

    def holding(self, tokens: Array) -> Array:
        """The fold of each of this shard's `tokens`."""
        return np.searchsorted(self.cuts[1:], tokens, "right")

    def tally(self, numbers: Array, tokens: Array) -> Tally:
        """Count `numbers`, which stand at `tokens`. Only the distinct ones pass between shards."""
        count = len(self.cuts) - 1
        in_shard = np.stack(
            np.unique(numbers.astype(np.int64) * count + self.holding(tokens), return_counts=True), axis=1
        )
        codes, counts = self.of_all_shards(in_shard).T
        values, places = np.unique(codes // count, return_inverse=True)
        return Tally(values, places, codes % count, counts)

    def shared_index(self, index: FingerprintIndex, numbers: Array) -> tuple[FingerprintIndex, Array]:
        """One index for all shards, in their order; and this shard's `numbers` in it."""
        fingerprints = self.of_all_shards(index.fingerprints)
        if len(fingerprints) == len(index):
            return index, numbers  # no other shard has any
        shared = FingerprintIndex(fingerprints)
        return shared, shared.find(index.fingerprints)[numbers]
