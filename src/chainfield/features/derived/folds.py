"""The training tokens, cut into folds. A feature that is learnt from tags leaves out its token's own fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from chainfield.native.fingerprints import BASE, FingerprintIndex
from chainfield.native.jit import Array

FOLD_COUNT = 10
# Sentences with fewer words than this outside their spans are alike by chance.
_LEAST_CONTEXT_WORDS = 2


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

    of_tokens: Array  # (N,): the fold of each of this shard's tokens, from 0 to FOLD_COUNT - 1
    of_all_shards: Callable[[Array], Array] = lambda array: array  # lays every shard's array end to end

    @classmethod
    def of(cls, shard_sizes: Sequence[int], shard: int, of_all_shards: Callable[[Array], Array]) -> "Folds":
        """Ten folds of equal length, as the shard with that number sees them."""
        cuts = np.arange(FOLD_COUNT + 1) * sum(shard_sizes) // FOLD_COUNT - sum(shard_sizes[:shard])
        sizes: Array = np.diff(np.clip(cuts, 0, shard_sizes[shard]))
        return cls(np.repeat(np.arange(FOLD_COUNT, dtype=np.int8), sizes), of_all_shards)

    def keeping_contexts_together(self, words: Array, is_context: Array, sentence_bounds: Array) -> "Folds":
        """The folds with all sentences in one that are the same outside their spans.

        Form letters and generated data repeat their wording. If it were in every fold, only the spans would ever have
        new words, and the model would take any new word for a span. `words` (N,) are the tokens' fingerprints, and
        `is_context` (N,) says which lie outside the spans.
        """
        mixed = (words ^ (words >> np.uint64(29))) * BASE  # so that sums of different words differ
        sums = np.append(np.uint64(0), np.cumsum(np.where(is_context, mixed, np.uint64(0)), dtype=np.uint64))
        contexts = np.diff(sums[sentence_bounds])
        is_long = np.diff(np.append(0, np.cumsum(is_context))[sentence_bounds]) >= _LEAST_CONTEXT_WORDS
        distinct, counts = np.unique(self.of_all_shards(contexts[is_long]), return_counts=True)
        is_repeated = is_long & np.isin(contexts, distinct[counts > 1])
        lengths, chosen = np.diff(sentence_bounds), ((contexts >> np.uint64(32)) % FOLD_COUNT).astype(np.int8)
        return replace(
            self, of_tokens=np.where(np.repeat(is_repeated, lengths), np.repeat(chosen, lengths), self.of_tokens)
        )

    def tally(self, numbers: Array, tokens: Array) -> Tally:
        """Count `numbers`, which stand at `tokens`. Only the distinct ones pass between shards."""
        in_shard = np.stack(
            np.unique(numbers.astype(np.int64) * FOLD_COUNT + self.of_tokens[tokens], return_counts=True), axis=1
        )
        codes, counts = self.of_all_shards(in_shard).T
        values, places = np.unique(codes // FOLD_COUNT, return_inverse=True)
        return Tally(values, places, codes % FOLD_COUNT, counts)

    def shared_index(self, index: FingerprintIndex, numbers: Array) -> tuple[FingerprintIndex, Array]:
        """One index for all shards, in their order; and this shard's `numbers` in it."""
        fingerprints = self.of_all_shards(index.fingerprints)
        if len(fingerprints) == len(index):
            return index, numbers  # no other shard has any
        shared = FingerprintIndex(fingerprints)
        return shared, shared.find(index.fingerprints)[numbers]
