"""A trained linear model: its weights, and the scores that they give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from chainfield.errors import InputError
from chainfield.features.matrix import FeatureMatrix
from chainfield.linear.examples import Pairs
from chainfield.linear.products import add_product
from chainfield.native import simd
from chainfield.native.jit import Array, as_kernel_array, inline, kernel
from chainfield.native.simd import Registers, aligned_zeros, row_layout
from chainfield.runtime.limits import check_memory
from chainfield.runtime.store import Contents, require

_LOOK_AHEAD, _ROWS_AHEAD = 48, 8
_LANES_PER_LABEL = _LANES_PER_CACHE_LINE = 8
_COUNT_TYPES = {"pair": np.uint16, "edge": np.uint32}


@dataclass(frozen=True, eq=False)
class Weights:
    """The weights of one chain, for A attributes and K labels."""

    pairs: Pairs
    states: Array  # (P,) float64: the weight of each pair
    transitions: Array  # (K, K) float64, [from, to]
    edges: "PairWeights | None" = None  # of the edge attributes, whose labels are from * K + to
    dense_count: int = 0  # the first attributes, whose values come as vectors

    @classmethod
    def restore(
        cls, contents: Contents, attribute_count: int, label_count: int, edge_attribute_count: int = 0
    ) -> "Weights":
        """The reverse of `arrays`, with every number checked."""
        states, edges, dense_count = PairWeights.restore(contents, "pair", attribute_count, label_count), None, 0
        if edge_attribute_count or "edge_counts" in contents.arrays:
            edges = PairWeights.restore(contents, "edge", edge_attribute_count, label_count**2)
        if "dense_count" in contents.arrays:
            dense_count = int(contents.array("dense_count", np.int64, 1)[0])
            require(0 <= dense_count <= attribute_count, "the vectors have no weights")
        transitions = contents.array("transitions", np.float64, label_count, label_count)
        return cls(states.pairs, states.values, transitions, edges, dense_count)

    def arrays(self) -> dict[str, Array]:
        """What `restore` reads."""
        arrays = {**self.state_weights.arrays("pair"), "transitions": self.transitions}
        if self.edges is not None:
            arrays |= self.edges.arrays("edge")
        if self.dense_count:
            arrays["dense_count"] = np.array([self.dense_count], np.int64)
        return arrays

    def emissions(self, features: FeatureMatrix) -> Array:
        """(N, K) float64: each token's score for each label."""
        if features.dense_count != self.dense_count and features.token_count:
            raise InputError(
                f"the model was trained with vectors of {self.dense_count} numbers, and these tokens have "
                f"{features.dense_count}. Give vectors like those of training."
            )
        label_count, scores = len(self.transitions), self.state_weights.padded_scores(features)
        if features.dense is not None and self.dense_count:
            registers = row_layout(label_count, np.float64)[0]
            add_product(registers, as_kernel_array(features.dense, np.float32), self._dense_table, scores)
        return scores[:, :label_count]

    def edge_scores(self, edge_features: FeatureMatrix) -> Array:
        """(N, K, K) float64: the score of each transition into each token, the shared ones included."""
        shape = (edge_features.token_count, *self.transitions.shape)
        check_memory(16 * math.prod(shape), "scoring the transitions", "Tag fewer or shorter sequences at a time.")
        if self.edges is None:
            return np.broadcast_to(self.transitions, shape).copy()
        return self.edges.padded_scores(edge_features)[:, : self.transitions.size].reshape(shape) + self.transitions

    def used_attributes(self) -> Array:
        """(A,) bool: the attributes that have a weight other than 0, and those of the vectors."""
        used = self.state_weights.used_attributes()
        used[: self.dense_count] = True
        return used

    def split_off_dense(self) -> tuple[Array, "Weights"]:
        """The weights (D, K) of the vectors' numbers; and those of the other attributes, numbered from 0."""
        starts = self.pairs.starts[self.dense_count :]
        others = Pairs(starts - starts[0], self.pairs.labels[starts[0] :])
        matrix = self.states[: starts[0]].reshape(self.dense_count, len(self.transitions))
        return matrix, replace(self, pairs=others, states=self.states[starts[0] :], dense_count=0)

    def used_edge_attributes(self) -> Array:
        """As `used_attributes`, for the edge attributes."""
        return np.empty(0, bool) if self.edges is None else self.edges.used_attributes()

    def restricted_to(self, kept: Array) -> "Weights":
        """The same model on only the attributes `kept`, renumbered. They rise, and include all that are used."""
        states = self.state_weights.restricted_to(kept)
        return replace(self, pairs=states.pairs, states=states.values)

    def with_edges_restricted_to(self, kept: Array) -> "Weights":
        """As `restricted_to`, for the edge attributes."""
        return replace(self, edges=self.edges and self.edges.restricted_to(kept))

    def edges_among(self, label_count: int) -> "PairWeights | None":
        """`edges`, with the transitions numbered for a model of more labels."""
        if self.edges is None:
            return None
        earlier, later = np.divmod(self.edges.pairs.labels, len(self.transitions))
        pairs = Pairs(self.edges.pairs.starts, (earlier * label_count + later).astype(np.uint16))
        return PairWeights(pairs, self.edges.values, label_count**2)

    @cached_property
    def state_weights(self) -> "PairWeights":
        """The weights of the attributes, as a sparse matrix."""
        return PairWeights(self.pairs, self.states, len(self.transitions))

    @cached_property
    def _dense_table(self) -> Array:
        table = aligned_zeros((self.dense_count, row_layout(len(self.transitions), np.float64)[1]), np.float64)
        starts = self.pairs.starts[: self.dense_count + 1]
        dense_pairs = Pairs(starts, self.pairs.labels[: starts[-1]])
        table[dense_pairs.attributes, dense_pairs.labels] = self.states[: len(dense_pairs)]
        return table


@dataclass(frozen=True, eq=False)
class PairWeights:
    """A sparse matrix of attributes by labels."""

    pairs: Pairs
    values: Array  # (P,) float64
    label_count: int

    @classmethod
    def restore(cls, contents: Contents, name: str, attribute_count: int, label_count: int) -> "PairWeights":
        """The reverse of `arrays`, with every number checked."""
        sizes = contents.array(f"{name}_counts", _COUNT_TYPES[name], attribute_count)
        starts = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
        labels = contents.array(f"{name}_labels", np.uint16, starts[-1])
        require(int(labels.max(initial=0)) < label_count, "a weight has no label")
        return cls(Pairs(starts, labels), contents.array(f"{name}_weights", np.float64, starts[-1]), label_count)

    @classmethod
    def of_codes(cls, codes: Array, values: Array, attribute_count: int, label_count: int) -> "PairWeights":
        """From distinct `Pairs.codes` (P,) in any order, each with its value."""
        return cls(Pairs.from_codes(codes, attribute_count, label_count), values[np.argsort(codes)], label_count)

    @classmethod
    def side_by_side(cls, parts: Sequence["PairWeights"]) -> "PairWeights":
        """Matrices over the same attributes as one, whose labels are those of each part in turn."""
        if len(parts) == 1:
            return parts[0]
        firsts = np.cumsum([0, *(part.label_count for part in parts)])
        order = np.argsort(np.concatenate([part.pairs.attributes for part in parts]), kind="stable")
        labels = np.concatenate([part.pairs.labels + first for part, first in zip(parts, firsts, strict=False)])
        label_type = np.promote_types(np.uint16, np.min_scalar_type(firsts[-1]))
        pairs = Pairs(np.sum([part.pairs.starts for part in parts], axis=0), labels[order].astype(label_type))
        return cls(pairs, np.concatenate([part.values for part in parts])[order], int(firsts[-1]))

    def arrays(self, name: str) -> dict[str, Array]:
        """Its arrays for a model file, whose keys start with `name`."""
        counts = self.pairs.sizes.astype(_COUNT_TYPES[name])
        return {f"{name}_counts": counts, f"{name}_labels": self.pairs.labels, f"{name}_weights": self.values}

    def padded_scores(self, features: FeatureMatrix) -> Array:
        """(N, W) float64, from the entries and bundles of `features`, and not its vectors."""
        registers, width = row_layout(self.label_count, np.float64)
        scores = np.empty((features.token_count, width))
        tokens = features.starts, features.attributes, features.values_or_one
        score_entries(registers, tokens, *self.lookup, self.pairs.labels, self.values, scores)
        if features.bundles is not None:
            add_rows(registers, features.bundles.of_tokens, self.padded_scores(features.bundles.members), scores)
        return scores

    def at(self, pairs: Pairs, label_count: int) -> Array:
        """The weights of other pairs, over as many labels or more: 0 where there is none."""
        codes = self.pairs.codes(label_count)
        _, here, there = np.intersect1d(codes, pairs.codes(label_count), assume_unique=True, return_indices=True)
        values = np.zeros(len(pairs))
        values[there] = self.values[here]
        return values

    def used_attributes(self) -> Array:
        """(A,) bool: the attributes that have a weight other than 0."""
        return self.pairs.where(self.values != 0).sizes > 0

    def restricted_to(self, kept: Array) -> "PairWeights":
        """Without the weights of 0, and with only the attributes `kept`. They rise, and include all that are used."""
        active = self.values != 0
        pairs = self.pairs.where(active)
        starts = np.append(pairs.starts[kept], len(pairs))
        return PairWeights(Pairs(starts, pairs.labels), self.values[active], self.label_count)

    @cached_property
    def lookup(self) -> tuple[Array, Array]:
        """For each attribute its row in a dense table, or else its run of pairs; and that table.

        Row 0 of the table is zeros. The last attribute has neither, and serves the unknown ones.
        """
        sizes, width = self.pairs.sizes, row_layout(self.label_count, np.float64)[1]
        dense = np.flatnonzero(sizes >= max(3, width // _LANES_PER_LABEL))
        places = np.zeros((len(sizes) + 1, 3), np.uint32)
        places[:-1, 1], places[:-1, 2] = self.pairs.starts[:-1], self.pairs.starts[1:]
        places[dense] = 0
        places[dense, 0] = rows = np.arange(1, len(dense) + 1)
        table = aligned_zeros((len(dense) + 1, width), np.float64)
        dense_sizes = sizes[dense]
        pairs = np.arange(dense_sizes.sum()) + np.repeat(
            self.pairs.starts[dense] - (np.cumsum(dense_sizes) - dense_sizes), dense_sizes
        )
        table[np.repeat(rows, dense_sizes), self.pairs.labels[pairs]] = self.values[pairs]
        return places, table


@kernel
def score_entries(
    registers: Registers,
    tokens: tuple[Array, Array, Array],
    places: Array,
    table: Array,
    labels: Array,
    weights: Array,
    emissions: Array,
) -> None:
    """Write each token's emissions: the sum of its attributes' weights, times their values."""
    starts, attributes, values = tokens
    width, step, stride = table.shape[1], simd.lanes(registers, table), int(len(values) > 1)
    # The loop below asks for memory far ahead, which would leave the start of a short sentence waiting for each read.
    for entry in range(min(2 * _LOOK_AHEAD, len(attributes))):
        simd.prefetch(places, 3 * max(attributes[entry], 0))
    for entry in range(min(_LOOK_AHEAD, len(attributes))):
        _prefetch_weights(places[attributes[entry]], table, labels, weights)
    for token in range(len(emissions)):
        for lane in range(0, width, step):
            sums = simd.full(registers, table, 0.0)
            for entry in range(starts[token], starts[token + 1]):
                row = simd.load(registers, table, places[attributes[entry], 0] * width + lane)
                sums = simd.multiply_add(simd.broadcast(registers, values, entry * stride), row, sums)
            simd.store(emissions, token * width + lane, sums)
        token_scores = emissions[token]
        for entry in range(starts[token], starts[token + 1]):
            if entry + 2 * _LOOK_AHEAD < len(attributes):
                simd.prefetch(places, 3 * max(attributes[entry + 2 * _LOOK_AHEAD], 0))
            if entry + _LOOK_AHEAD < len(attributes):
                _prefetch_weights(places[attributes[entry + _LOOK_AHEAD]], table, labels, weights)
            for pair in range(places[attributes[entry], 1], places[attributes[entry], 2]):
                token_scores[labels[pair]] += values[entry * stride] * weights[pair]


@inline
def _prefetch_weights(place: Array, table: Array, labels: Array, weights: Array) -> None:
    for lane in range(0, min(table.shape[1], 32), _LANES_PER_CACHE_LINE):
        simd.prefetch(table, place[0] * table.shape[1] + lane)
    simd.prefetch(labels, place[1])
    simd.prefetch(weights, place[1])


@kernel
def add_rows(registers: Registers, chosen: Array, table: Array, scores: Array) -> None:
    """scores[t] += table[chosen[t, g]], for each g in turn."""
    width = table.shape[1]
    for token in range(len(chosen)):
        for group in range(chosen.shape[1] if token + _ROWS_AHEAD < len(chosen) else 0):
            simd.prefetch(table, chosen[token + _ROWS_AHEAD, group] * width)
        for lane in range(0, width, simd.lanes(registers, table)):
            sums = simd.load(registers, scores, token * width + lane)
            for group in range(chosen.shape[1]):
                sums = simd.add(sums, simd.load(registers, table, chosen[token, group] * width + lane))
            simd.store(scores, token * width + lane, sums)
