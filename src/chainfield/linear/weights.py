"""A trained linear model: its weights, and the scores that they give."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chainfield.features.matrix import FeatureMatrix
from chainfield.linear.examples import Pairs
from chainfield.native import simd
from chainfield.native.jit import Array, kernel
from chainfield.native.simd import Registers, aligned_zeros, row_layout
from chainfield.store import Contents, require

_LOOK_AHEAD = 48
_LANES_PER_LABEL = 8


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
        return cls(Pairs(starts, labels), states, contents.array("transitions", np.float64, label_count, label_count))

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
        label_count = len(self.transitions)
        registers, width = row_layout(label_count, np.float64)
        emissions = np.empty((features.token_count, width))
        tokens = features.starts, features.attributes, features.values_or_one
        _add_scores(registers, tokens, *self._lookup, self.pairs.labels, self.states, emissions)
        return emissions[:, :label_count]

    @cached_property
    def _lookup(self) -> tuple[Array, Array]:
        """For each attribute its row in a dense table, or else its run of pairs; and that table.

        Row 0 of the table is zeros. The last attribute has neither, and serves the unknown ones.
        """
        sizes, width = self.pairs.sizes, row_layout(len(self.transitions), np.float64)[1]
        dense = np.flatnonzero(sizes >= max(3, width // _LANES_PER_LABEL))
        places = np.zeros((len(sizes) + 1, 3), np.uint32)
        places[:-1, 1], places[:-1, 2] = self.pairs.starts[:-1], self.pairs.starts[1:]
        places[dense] = 0
        places[dense, 0] = rows = np.arange(1, len(dense) + 1)
        table = aligned_zeros((len(dense) + 1, width), np.float64)
        own = sizes[dense]
        pairs = np.arange(own.sum()) + np.repeat(self.pairs.starts[dense] - (np.cumsum(own) - own), own)
        table[np.repeat(rows, own), self.pairs.labels[pairs]] = self.states[pairs]
        return places, table

    def without_zeros(self) -> tuple["Weights", Array]:
        """The same model with only the attributes that matter, renumbered; and their old numbers."""
        active = self.states != 0
        pairs = self.pairs.where(active)
        kept = np.flatnonzero(pairs.sizes)
        starts = np.append(pairs.starts[kept], len(pairs))
        return Weights(Pairs(starts, pairs.labels), self.states[active], self.transitions), kept


@kernel
def _add_scores(
    registers: Registers,
    tokens: tuple[Array, Array, Array],
    places: Array,
    table: Array,
    labels: Array,
    weights: Array,
    emissions: Array,
) -> None:
    starts, attributes, values = tokens
    width, step, stride = table.shape[1], simd.lanes(registers, table), int(len(values) > 1)
    for token in range(len(emissions)):
        for lane in range(0, width, step):
            sums = simd.full(registers, table, 0.0)
            for entry in range(starts[token], starts[token + 1]):
                row = simd.load(registers, table, places[attributes[entry], 0] * width + lane)
                sums = simd.multiply_add(simd.broadcast(registers, values, entry * stride), row, sums)
            simd.store(emissions, token * width + lane, sums)
        own = emissions[token]
        for entry in range(starts[token], starts[token + 1]):
            if entry + 2 * _LOOK_AHEAD < len(attributes):
                simd.prefetch(places, 3 * max(attributes[entry + 2 * _LOOK_AHEAD], 0))
                upcoming = places[attributes[entry + _LOOK_AHEAD]]
                simd.prefetch(table, upcoming[0] * width)
                simd.prefetch(labels, upcoming[1])
                simd.prefetch(weights, upcoming[1])
            for pair in range(places[attributes[entry], 1], places[attributes[entry], 2]):
                own[labels[pair]] += values[entry * stride] * weights[pair]
