"""Labelled sequences, turned into arrays one at a time."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from chainfield.crfsuite.choices import Choice, checked_weight, choice_of, in_step, listed
from chainfield.crfsuite.model import Vocabulary
from chainfield.errors import InputError
from chainfield.features.dicts import CHUNK_TOKENS, FeatureDictReader, Vectors
from chainfield.features.matrix import FeatureMatrix
from chainfield.native.jit import Array
from chainfield.runtime.limits import check_memory


@dataclass(frozen=True, eq=False)
class Dataset:
    """N tokens in B sequences, with attributes and labels numbered for this data alone."""

    attributes: Vocabulary
    features: FeatureMatrix  # without the arrays
    widths: dict[str, int]
    dense: Array  # (N, D) float32: the arrays side by side, in the order of `widths`
    choices: list[Choice]
    codes: Array  # (N,) int32 into `choices`
    weights: Array  # (B,)

    def where(self, keep: Array) -> "Dataset":
        """The sequences that a (B,) bool mask keeps."""
        lengths, sizes, values = np.diff(self.features.offsets), np.diff(self.features.starts), self.features.values
        tokens = np.repeat(keep, lengths)
        entries = np.repeat(tokens, sizes)
        offsets, starts = (np.append(0, np.cumsum(counts)) for counts in (lengths[keep], sizes[tokens]))
        features = FeatureMatrix(
            offsets, starts, self.features.attributes[entries], None if values is None else values[entries]
        )
        weights = self.weights[keep]
        return replace(self, features=features, dense=self.dense[tokens], codes=self.codes[tokens], weights=weights)


class Collector:
    """Builds a Dataset. `widths` are the sizes that arrays must have, where they are already known."""

    def __init__(self, widths: dict[str, int] | None = None) -> None:
        self._widths, self._attributes = dict(widths or {}), Vocabulary()
        self._reader = FeatureDictReader(self._widths)
        self._parts: list[FeatureMatrix] = []
        self._vectors: list[Vectors] = []
        self._choices: dict[Choice, int] = {}
        self._codes, self._weights = array("i"), array("d")

    def add(self, xseq: Any, yseq: Any, weight: Any = 1.0) -> None:
        """After an error nothing is added."""
        number = len(self._weights)
        weight = checked_weight(weight, number)
        length = self._reader.add(xseq, number)
        try:
            codes = self._encode(listed(yseq, length, number), number)
        except InputError:
            self._reader.drop_last()
            raise
        self._codes.extend(codes)
        self._weights.append(weight)
        if self._reader.offsets[-1] >= CHUNK_TOKENS:
            self._flush()

    def dataset(self) -> Dataset:
        """All that was added so far."""
        self._flush()
        self._parts = [FeatureMatrix.concatenate(self._parts)]
        shape = len(self._codes), sum(self._widths.values())
        check_memory(8 * shape[0] * shape[1], "holding the dense features", "Use shorter arrays or fewer tokens.")
        dense = np.zeros(shape, np.float32)
        ends = dict(zip(self._widths, np.cumsum(list(self._widths.values())).tolist(), strict=True))
        for part in self._vectors:
            dense[part.tokens, ends[part.key] - self._widths[part.key] : ends[part.key]] = part.rows
        codes, weights = np.array(self._codes, np.int32), np.array(self._weights)
        return Dataset(self._attributes, self._parts[0], dict(self._widths), dense, list(self._choices), codes, weights)

    def _encode(self, labels: list[Any], number: int) -> list[int]:
        try:
            return list(map(self._choices.__getitem__, labels))
        except (KeyError, TypeError):
            choices = [choice_of(label, number, token) for token, label in enumerate(labels)]
            return [self._choices.setdefault(choice, len(self._choices)) for choice in choices]

    def _flush(self) -> None:
        chunk = self._reader.take()
        first = len(self._codes) - chunk.offsets[-1]
        self._parts.append(chunk.numbered(self._attributes.add(chunk.names)))
        self._vectors += [
            Vectors(part.key, part.tokens + first, part.rows.astype(np.float32, copy=False)) for part in chunk.vectors
        ]


def collect(
    X: Iterable[Any], y: Iterable[Any], weights: Iterable[float] | None = None, widths: dict[str, int] | None = None
) -> Dataset:
    """Read sequences, their labels and their weights in step, into a Dataset."""
    collector = Collector(widths)
    for xseq, yseq, weight in in_step(X=X, y=y, sample_weight=weights):
        collector.add(xseq, yseq, 1.0 if weights is None else weight)
    return collector.dataset()
