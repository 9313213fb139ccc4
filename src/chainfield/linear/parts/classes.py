"""Classes of labels that have like neighbours: the leaves of a regression tree that asks after a label's parts."""

import heapq

import numpy as np

from chainfield.native.jit import Array

# Keeps the rarest parts of neighbours from deciding the classes.
_SMOOTHING = 20.0


def group_labels(members: Array, bigrams: Array, first_classes: Array, wanted: int) -> Array:
    """(K,): a class for each label, made by splitting `first_classes` (K,) until there are `wanted`.

    `members` (K, parts) says which parts each label has, and `bigrams` (K, K) how often one follows another.
    """
    if len(members) <= wanted:
        return np.arange(len(members))
    has_part = members.astype(np.float64)
    counts = (bigrams.sum(axis=0) + bigrams.sum(axis=1)) / 2 + 1
    neighbours = np.hstack([bigrams @ has_part, bigrams.T @ has_part])
    weights = (neighbours.sum(axis=0) + _SMOOTHING) ** -0.5

    def with_best_split(labels: Array) -> tuple[float, list[int], int]:
        """Less the gain, so that a heap gives the largest first; the labels; and the part to ask after."""
        asked, total, count = has_part[labels], neighbours[labels].sum(axis=0), counts[labels].sum()
        sums_with, counts_with = asked.T @ neighbours[labels], counts[labels] @ asked
        gains = (sums_with**2 * weights).sum(axis=1) / np.maximum(counts_with, 1)
        gains += ((total - sums_with) ** 2 * weights).sum(axis=1) / np.maximum(count - counts_with, 1)
        gains -= (total**2 * weights).sum() / count
        gains[~asked.any(axis=0) | asked.all(axis=0)] = -np.inf
        return -gains.max(), labels.tolist(), int(gains.argmax())

    leaves = sorted(with_best_split(np.flatnonzero(first_classes == number)) for number in np.unique(first_classes))
    while len(leaves) < wanted:
        _, labels, part = heapq.heappop(leaves)
        for side in (members[labels, part], ~members[labels, part]):
            heapq.heappush(leaves, with_best_split(np.array(labels)[side]))
    classes = np.empty(len(members), np.int64)
    for number, (_, labels, _) in enumerate(leaves):
        classes[labels] = number
    return classes
