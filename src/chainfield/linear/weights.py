"""A trained linear model: its weights, and the scores that they give."""

from dataclasses import dataclass

import numpy as np

from chainfield.features.matrix import FeatureMatrix
from chainfield.linear.examples import Pairs
from chainfield.native.jit import Array, kernel
from chainfield.native.simd import prefetch
from chainfield.store import Contents, require

_LOOK_AHEAD = 16


@dataclass(frozen=True, eq=False)
class Weights:
    pairs: Pairs
    states: Array  # (P,) float64: the weight of each pair
    transitions: Array  # (K, K) float64, [from, to]

    @classmethod
    def restore(cls, contents: Contents, attribute_count: int, label_count: int) -> "Weights":
        sizes = contents.array("pair_counts", np.uint16, attribute_count)
        starts = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
        labels = contents.array("pair_labels", np.uint16, starts[-1])
        require(labels.max(initial=0) < label_count, "a weight has no label")
        states = contents.array("pair_weights", np.float64, starts[-1])
        return cls(
            Pairs(starts, labels), states, contents.array("transitions", np.float64, label_count, label_count)
        )

    def arrays(self) -> dict[str, Array]:
        """What `restore` reads."""
        return {
            "pair_counts": self.pairs.sizes.astype(np.uint16),
            "pair_labels": self.pairs.labels,
            "pair_weights": self.states,
            "transitions": self.transitions,
        }

    def emissions(self, features: FeatureMatrix) -> Array:
        """(N, K) float64: each token's score for each label."""
        emissions = np.zeros((features.token_count, len(self.transitions)))
        _add_scores(
            features.starts,
            features.attributes,
            features.values_or_one,
            self.pairs.starts,
            self.pairs.labels,
            self.states,
            emissions,
        )
        return emissions

    def without_zeros(self) -> tuple["Weights", Array]:
        """The same model with only the attributes that matter, renumbered; and their old numbers."""
        active = self.states != 0
        pairs = self.pairs.where(active)
        kept = np.flatnonzero(pairs.sizes)
        starts = np.append(pairs.starts[kept], len(pairs))
        return Weights(Pairs(starts, pairs.labels), self.states[active], self.transitions), kept


@kernel
def _add_scores(
    starts: Array,
    attributes: Array,
    values: Array,
    pair_starts: Array,
    labels: Array,
    weights: Array,
    emissions: Array,
) -> None:
    for token in range(len(emissions)):
        row = emissions[token]
        for entry in range(starts[token], starts[token + 1]):
            if entry + 2 * _LOOK_AHEAD < len(attributes):
                prefetch(pair_starts, max(attributes[entry + 2 * _LOOK_AHEAD], 0))
                upcoming = pair_starts[max(attributes[entry + _LOOK_AHEAD], 0)]
                prefetch(labels, upcoming)
                prefetch(weights, upcoming)
            attribute = attributes[entry]
            if attribute >= 0:
                value = values[entry if len(values) > 1 else 0]
                for pair in range(np.uintp(pair_starts[attribute]), np.uintp(pair_starts[attribute + 1])):
                    row[labels[pair]] += value * weights[pair]
