"""A trained model whose labels and attributes have names."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from chainfield.document import Column
from chainfield.features.dicts import fingerprints_of
from chainfield.linear.weights import Weights
from chainfield.native.fingerprints import FingerprintIndex, first_uses
from chainfield.native.jit import Array
from chainfield.native.strings import PackedStrings


class Vocabulary:
    """Attribute names, numbered in order of first sight."""

    def __init__(self) -> None:
        self.index = FingerprintIndex()
        self._parts: list[PackedStrings] = []

    @classmethod
    def of(cls, names: PackedStrings) -> "Vocabulary":
        vocabulary = cls()
        vocabulary.add(names)
        return vocabulary

    def __len__(self) -> int:
        return len(self.index)

    @property
    def names(self) -> PackedStrings:
        if len(self._parts) != 1:
            self._parts = [PackedStrings.concatenate(self._parts)]
        return self._parts[0]

    def add(self, names: PackedStrings) -> Array:
        """(n,) int32: each name's number, new ones included."""
        known = len(self)
        numbers = self.index.add(fingerprints_of(names))
        self._parts.append(names.take(first_uses(numbers, known)))
        return numbers

    def numbers_of(self, other: "Vocabulary") -> Array:
        """(len(other),) int32: the number here of each of its names, or -1."""
        return self.index.find(other.index.fingerprints)

    def take(self, numbers: Array) -> "Vocabulary":
        return self.of(self.names.take(numbers))


@dataclass(frozen=True, eq=False)
class NamedModel:
    labels: list[str]
    attributes: Vocabulary
    weights: Weights
    edge_attributes: Vocabulary | None = None
    widths: dict[str, int] = field(default_factory=dict)  # the size of each key's arrays in training

    def __reduce__(self) -> tuple[Any, ...]:
        # `replace` leaves out the tables that the weights have cached.
        return NamedModel, (self.labels, self.attributes, replace(self.weights), self.edge_attributes, self.widths)

    @cached_property
    def state_features(self) -> dict[tuple[str, str], float]:
        pairs, names = self.weights.pairs, self.attributes.names.tolist()
        keys = zip(Column(names, pairs.attributes), Column(self.labels, pairs.labels), strict=True)
        return dict(zip(keys, self.weights.states.tolist(), strict=True))

    @cached_property
    def transition_features(self) -> dict[tuple[str, str], float]:
        weights = self.weights.transitions
        return {(self.labels[i], self.labels[j]): float(weights[i, j]) for i, j in np.argwhere(weights)}

    @cached_property
    def edge_features(self) -> dict[tuple[str, str, str], float]:
        edges = self.weights.edges
        if edges is None or self.edge_attributes is None:
            return {}
        steps = (Column(self.labels, codes) for codes in np.divmod(edges.pairs.labels, len(self.labels)))
        keys = zip(Column(self.edge_attributes.names.tolist(), edges.pairs.attributes), *steps, strict=True)
        return dict(zip(keys, edges.values.tolist(), strict=True))
