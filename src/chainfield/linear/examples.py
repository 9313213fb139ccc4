"""Training data as integers, and the pairs in it that get a weight."""

from dataclasses import dataclass

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from chainfield.features.matrix import FeatureMatrix
from chainfield.limits import check_memory
from chainfield.native.jit import Array, kernel


@dataclass(frozen=True, eq=False)
class Examples:
    """N tokens in B sequences, with A attributes and K labels."""

    features: FeatureMatrix
    attribute_count: int
    label_count: int
    labels: Array  # (N,) int32; K + s means "one of candidates[s]"
    candidates: Array | None = None  # (S, K) bool; a row that is all True means "unknown"
    sequence_weights: Array | None = None  # (B,) float64

    def evidence(self) -> Array:
        """(K + S, K) bool: the labels that each value of `labels` speaks for. "Unknown" speaks for none."""
        known = np.eye(self.label_count, dtype=bool)
        if self.candidates is None:
            return known
        return np.concatenate([known, self.candidates & ~self.candidates.all(axis=1, keepdims=True)])

    def seen_transitions(self) -> Array:
        """(K, K) bool: the label pairs that stand side by side somewhere."""
        evidence = self.evidence().astype(np.float32)
        follows = np.ones(len(self.labels) + 1, bool)
        follows[self.features.offsets] = False
        later = np.flatnonzero(follows)
        adjacent = np.zeros((len(evidence), len(evidence)), np.float32)
        adjacent[self.labels[later - 1], self.labels[later]] = 1
        return adjacent > 0 if self.candidates is None else evidence.T @ adjacent @ evidence > 0


@dataclass(frozen=True, eq=False)
class Pairs:
    """The (attribute, label) pairs that have a weight: attribute a has labels[starts[a]:starts[a + 1]]."""

    starts: Array  # (A + 1,) int64
    labels: Array  # (P,) uint16

    @classmethod
    def every(cls, attribute_count: int, label_count: int) -> "Pairs":
        starts = np.arange(attribute_count + 1, dtype=np.int64) * label_count
        return cls(starts, np.tile(np.arange(label_count, dtype=np.uint16), attribute_count))

    @classmethod
    def seen(cls, examples: Examples) -> "Pairs":
        """The pairs that occur together on some token, even with the value 0."""
        label_bits = np.packbits(examples.evidence(), axis=1, bitorder="little")
        label_bits = np.pad(label_bits, [(0, 0), (0, -label_bits.shape[1] % 8)]).view(np.uint64)
        shape = (examples.attribute_count, label_bits.shape[1])
        check_memory(8 * shape[0] * shape[1], "listing the weights", "Use fewer features or labels.")
        seen = np.zeros(shape, np.uint64)
        _mark_seen(examples.features.starts, examples.features.attributes, examples.labels, label_bits, seen)
        starts = np.zeros(len(seen) + 1, np.int64)
        np.cumsum(np.bitwise_count(seen).sum(axis=1), out=starts[1:])
        labels = np.empty(starts[-1], np.uint16)
        _list_bits(seen, labels)
        return cls(starts, labels)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def sizes(self) -> Array:
        """(A,): how many labels each attribute has."""
        return np.diff(self.starts)

    @property
    def attributes(self) -> Array:
        """(P,): the attribute of each pair."""
        return np.repeat(np.arange(len(self.starts) - 1), self.sizes)

    def where(self, keep: Array) -> "Pairs":
        """The pairs that a (P,) bool mask keeps. Attributes keep their numbers."""
        return Pairs(np.concatenate([[0], np.cumsum(keep)])[self.starts], self.labels[keep])


@kernel
def _mark_seen(starts: Array, attributes: Array, labels: Array, label_bits: Array, seen: Array) -> None:
    for token in range(len(labels)):
        for word in range(seen.shape[1]):
            bits = label_bits[labels[token], word]
            if bits:
                for entry in range(starts[token], starts[token + 1]):
                    if attributes[entry] >= 0:
                        seen[attributes[entry], word] |= bits


@kernel
def _list_bits(seen: Array, labels: Array) -> None:
    pair = 0
    for attribute in range(len(seen)):
        for word in range(seen.shape[1]):
            bits = seen[attribute, word]
            while bits:
                labels[pair] = 64 * word + np.intp(trailing_zeros(bits))
                pair += 1
                bits &= bits - np.uint64(1)
