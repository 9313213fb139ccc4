"""The training tokens of all ranks, cut into runs of equal length. What is learned from tags leaves one run out."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from chainfield.distributed import ALONE, Ranks
from chainfield.native.fingerprints import FingerprintIndex
from chainfield.native.jit import Array


@dataclass(frozen=True, eq=False)
class Tally:
    """How often each of P distinct numbers occurs, over all ranks."""

    values: Array  # (P,) int64
    places: Array  # (C,): for each count, its number's place in `values`
    folds: Array  # (C,)
    counts: Array  # (C,)

    def without(self, fold: int | None) -> Array:
        """(P,) int64: the counts in every fold but this."""
        return np.bincount(self.places, self.counts * (self.folds != fold), len(self.values)).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Folds:
    """Runs, not a random share: a name that recurs within one text is still new to the rest."""

    cuts: Array  # (F + 1,): fold f is this rank's tokens cuts[f]:cuts[f + 1], perhaps none
    ranks: Ranks = ALONE

    @classmethod
    def of(cls, token_count: int, ranks: Ranks, count: int = 10) -> "Folds":
        sizes = ranks.gather(token_count)
        cuts = np.arange(count + 1) * sum(sizes) // count - sum(sizes[: ranks.rank])
        return cls(np.clip(cuts, 0, token_count), ranks)

    @property
    def slices(self) -> list[slice]:
        return [slice(first, stop) for first, stop in pairwise(self.cuts.tolist())]

    def holding(self, tokens: Array) -> Array:
        """The fold of each of this rank's `tokens`."""
        return np.searchsorted(self.cuts[1:], tokens, "right")

    def tally(self, numbers: Array, tokens: Array) -> Tally:
        """Count `numbers`, which stand at `tokens`. Only the distinct ones pass between ranks."""
        count = len(self.cuts) - 1
        own = np.stack(np.unique(numbers.astype(np.int64) * count + self.holding(tokens), return_counts=True), axis=1)
        codes, counts = np.concatenate(self.ranks.gather_arrays(own)).T
        values, places = np.unique(codes // count, return_inverse=True)
        return Tally(values, places, codes % count, counts)


def shared_index(index: FingerprintIndex, numbers: Array, ranks: Ranks) -> tuple[FingerprintIndex, Array]:
    """One index for all ranks, in the order of the ranks; and this rank's `numbers` in it."""
    if ranks.size == 1:
        return index, numbers
    shared = FingerprintIndex(np.concatenate(ranks.gather_arrays(index.fingerprints)))
    return shared, shared.find(index.fingerprints)[numbers]
