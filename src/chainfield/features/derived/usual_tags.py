"""The tags that a word had in training, as columns that templates can read."""

import numpy as np

from chainfield.document import Column
from chainfield.features.derived.folds import FOLD_COUNT, Folds
from chainfield.features.derived.lookup import Lookup
from chainfield.native.fingerprints import FingerprintIndex, number_distinct
from chainfield.native.jit import Array

UNSEEN = "?"
# A word's second tag counts if it has this share of the uses.
_LEAST_SHARE = 0.05
_CERTAINTY = ("once", "always", "mostly", "often")


def learn_usual_tags(keys: Array, tags: Column, folds: Folds) -> tuple[Lookup, dict[str, Column]]:
    """From each token's key (N,) uint64 and tag: the table, and what each token finds in one of the other folds.

    The field `tag` is a key's commonest tag. `tags` adds how sure that is, and its runner-up.
    """
    index, tag_count = FingerprintIndex(), len(tags.values)
    index, rows = folds.shared_index(index, index.add(keys))
    tally = folds.tally(rows.astype(np.int64) * tag_count + tags.codes, np.arange(len(rows)))

    def summaries(left_out: int | None) -> Array:
        return _summarize(tally.values, tally.without(left_out), len(index) + 1, tag_count)

    unseen = np.array(list(map(summaries, range(FOLD_COUNT))))[folds.of_tokens, rows]
    return Lookup(index, _spell(summaries(None), tags.values)), _spell(unseen, tags.values)


def _summarize(pairs: Array, counts: Array, key_count: int, tag_count: int) -> Array:
    """(key_count,): one number for a key's first tag, second tag and certainty. `tag_count` stands for no tag."""
    keys, tags = np.divmod(pairs[counts > 0], tag_count)
    counts = counts[counts > 0]
    totals, ranks = np.bincount(keys, counts, key_count), counts * (tag_count + 1) + tags
    first, second = np.full((2, key_count), tag_count)
    np.maximum.at(first, keys, ranks)
    runners = (ranks < first[keys]) & (counts >= _LEAST_SHARE * totals[keys])
    np.maximum.at(second, keys[runners], ranks[runners])
    most, first = np.divmod(first, tag_count + 1)
    certainty = np.select([totals <= 1, second == tag_count, most >= 0.75 * totals], [0, 1, 2], 3)
    return (first * (tag_count + 1) + second % (tag_count + 1)) * len(_CERTAINTY) + certainty


def _spell(summaries: Array, names: list[str]) -> dict[str, Column]:
    distinct, codes = number_distinct(summaries)
    first, second, certainty = np.unravel_index(distinct, (len(names) + 1, len(names) + 1, len(_CERTAINTY)))
    heads, tails = [*names, UNSEEN], [*(f", or {name}" for name in names), ""]
    texts = [
        f"{_CERTAINTY[sure]} {heads[one]}{tails[other]}" if one < len(names) else UNSEEN
        for one, other, sure in zip(first.tolist(), second.tolist(), certainty.tolist(), strict=True)
    ]
    return {"tag": Column(heads, first.astype(np.int32)[codes]), "tags": Column(texts, codes)}
