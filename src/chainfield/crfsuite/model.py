"""A trained model whose labels and attributes have names."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from chainfield.document import Column
from chainfield.features.dicts import fingerprints_of
from chainfield.linear.weights import Weights
from chainfield.native.fingerprints import FingerprintIndex, first_uses
from chainfield.native.jit import Array
from chainfield.native.strings import PackedStrings
from chainfield.runtime.store import Contents


class Vocabulary:
    """Attribute names, numbered in order of first sight."""

    def __init__(self) -> None:
        self.index = FingerprintIndex()
        self._parts: list[PackedStrings] = []

    @classmethod
    def of(cls, names: PackedStrings) -> "Vocabulary":
        """The vocabulary of some names."""
        vocabulary = cls()
        vocabulary.add(names)
        return vocabulary

    def __len__(self) -> int:
        return len(self.index)

    @property
    def names(self) -> PackedStrings:
        """The names, by number."""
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
        """The vocabulary of only those names, renumbered."""
        return self.of(self.names.take(numbers))


@dataclass(frozen=True, eq=False)
class NamedModel:
    """Weights, with the names that their numbers stand for."""

    labels: list[str]
    attributes: Vocabulary
    weights: Weights
    edge_attributes: Vocabulary | None = None
    widths: dict[str, int] = field(default_factory=dict)  # the size of each key's arrays in training

    def contents(self) -> Contents:
        """The model as plain values and arrays."""
        arrays = self.weights.arrays()
        for key, vocabulary in (("attributes", self.attributes), ("edge_attributes", self.edge_attributes)):
            if vocabulary is not None:
                arrays |= {f"{key}/data": vocabulary.names.data, f"{key}/bounds": vocabulary.names.bounds}
        return Contents({"labels": self.labels, "widths": self.widths}, arrays)

    @classmethod
    def restore(cls, contents: Contents) -> "NamedModel":
        """The reverse of `contents`."""

        def vocabulary(key: str) -> Vocabulary:
            data, bounds = (
                contents.array(f"{key}/data", np.uint8, None),
                contents.array(f"{key}/bounds", np.int64, None),
            )
            return Vocabulary.of(PackedStrings(data, bounds))

        labels, attributes = contents.settings["labels"], vocabulary("attributes")
        edge_attributes = vocabulary("edge_attributes") if "edge_attributes/data" in contents.arrays else None
        weights = Weights.restore(contents, len(attributes), len(labels), len(edge_attributes or ()))
        return cls(labels, attributes, weights, edge_attributes, contents.settings["widths"])

    @cached_property
    def state_features(self) -> dict[tuple[str, str], float]:
        """{(attribute, label): weight}."""
        pairs, names = self.weights.pairs, self.attributes.names.tolist()
        keys = zip(Column(names, pairs.attributes), Column(self.labels, pairs.labels), strict=True)
        return dict(zip(keys, self.weights.states.tolist(), strict=True))

    @cached_property
    def transition_features(self) -> dict[tuple[str, str], float]:
        """{(from, to): weight}, for the weights that are not 0."""
        weights = self.weights.transitions
        return {(self.labels[i], self.labels[j]): float(weights[i, j]) for i, j in np.argwhere(weights)}

    @cached_property
    def edge_features(self) -> dict[tuple[str, str, str], float]:
        """{(attribute, from, to): weight}."""
        edges = self.weights.edges
        if edges is None or self.edge_attributes is None:
            return {}
        steps = (Column(self.labels, codes) for codes in np.divmod(edges.pairs.labels, len(self.labels)))
        keys = zip(Column(self.edge_attributes.names.tolist(), edges.pairs.attributes), *steps, strict=True)
        return dict(zip(keys, edges.values.tolist(), strict=True))
