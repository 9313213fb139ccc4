"""A pretrained table as features: the vector of a token's word, and shorter ones of its two neighbours.

A word's vector is a weighted sum of its pieces' rows, so its scores are linear in the table. After training, the table
is therefore cut down to the few directions that the weights use. Every piece keeps its row, seen in training or not.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from chainfield.document import WORD, Document, joined_bounds, joined_columns
from chainfield.errors import InputError
from chainfield.features.sources.dense import DenseSource
from chainfield.features.vectors.table import VectorTable, letters_by_script
from chainfield.features.vectors.vocabulary import Vocabulary
from chainfield.linear.products import product
from chainfield.models.run import Run
from chainfield.native.fingerprints import FingerprintIndex
from chainfield.native.jit import Array, kernel
from chainfield.runtime.files import PathLike
from chainfield.runtime.store import Contents, require

_COMPONENTS, _NEIGHBOUR_COMPONENTS = 512, 64
# Longer vectors are penalised less. At this length they carry about as much as the other features.
_LENGTH = 3.0
# The first piece is mostly the stem. It counts this much on top of its share of the mean.
_FIRST_PIECE_WEIGHT = 0.5
# A folded table has at most so many numbers, a byte each. With many labels, its weakest directions are dropped.
_MOST_NUMBERS = 16_000_000
_SAMPLE_ROWS = 20_000
_LARGEST_INT8, _TINY = 127, 1e-20


@dataclass(frozen=True, eq=False)
class VectorSource(DenseSource):
    """A table of V pieces by R numbers, in 8 bits."""

    stored_as = "vectors.v1"
    word_offsets = (0, -1, 1)
    vocabulary: Vocabulary
    rows: Array  # (V, R) int8
    scales: Array  # (V,) float32: what 1 stands for in each row
    neighbour_width: int  # a neighbour gives only its first so many numbers

    @classmethod
    def learn(cls, given: PathLike | VectorTable, documents: Sequence[Document], run: Run) -> Self:
        """Reduce a table to the principal components of the pieces that the training data has."""
        table = given if isinstance(given, VectorTable) else VectorTable.read(given)
        table.check_script(run.ranks.gather(letters_by_script(documents)))
        pieces = table.vocabulary.split(joined_columns(documents, [WORD])[WORD].used_values())
        used = table.rows[np.unique(run.ranks.concatenate(np.unique(pieces.rows)))]
        if len(used) < 2:
            problem = "it has no vectors for the words of the training data. Choose one for their language."
            raise InputError.at(table.name, None, problem)
        mean = used.mean(axis=0)
        # Another machine's library may turn a component round, so all ranks take the leader's.
        basis = run.ranks.broadcast(_principal_axes(_unit_rows(used - mean), _COMPONENTS))
        rows = _LENGTH * _unit_rows(table.rows @ basis - mean @ basis)
        return cls(table.vocabulary, *_in_8_bits(rows), min(_NEIGHBOUR_COMPONENTS, rows.shape[1]))

    @property
    def width(self) -> int:
        return self.parts[-1][2].stop

    @property
    def parts(self) -> list[tuple[str, int, slice]]:
        bounds = np.cumsum([0, self.rows.shape[1], self.neighbour_width, self.neighbour_width]).tolist()
        return [("vector", offset, slice(*bounds[n : n + 2])) for n, offset in enumerate(self.word_offsets)]

    def vectors(self, documents: Sequence[Document]) -> Array:
        words, bounds = joined_columns(documents, [WORD])[WORD], joined_bounds(documents)
        by_word, tokens = self._word_vectors(words.values), np.arange(len(words))
        vectors = np.zeros((len(words), self.width), np.float32)
        for _, offset, numbers in self.parts:
            in_sentence = bounds.searchsorted(tokens + offset, "right") == bounds.searchsorted(tokens, "right")
            having = tokens[in_sentence]
            vectors[having, numbers] = by_word[words.codes[having + offset], : numbers.stop - numbers.start]
        return vectors

    def word_scores(self, words: list[str], weights: Array) -> Array:
        scores = product(self._word_vectors(words), self._by_offset(weights))
        return scores.reshape(len(words), len(self.word_offsets), weights.shape[1])

    def folded(self, weights: Array) -> tuple[Self, Array]:
        rows, by_offset = self.table().rows, self._by_offset(weights).astype(np.float32)
        rank = min(*by_offset.shape, max(1, _MOST_NUMBERS // len(rows)))
        if rank == rows.shape[1]:
            return self, weights
        basis = _principal_axes(rows[:: 1 + len(rows) // _SAMPLE_ROWS] @ by_offset, rank)
        integers, scales = _in_8_bits(rows @ (by_offset @ basis))
        source = replace(self, rows=integers, scales=scales, neighbour_width=rank)
        return source, np.concatenate(np.split(basis.T, len(self.word_offsets), axis=1))

    def table(self) -> VectorTable:
        return VectorTable("the teacher's vectors", self.vocabulary, self.rows * self.scales[:, None])

    def stored(self, arrays: dict[str, Array]) -> dict[str, Any]:
        arrays["vectors.pieces"] = self.vocabulary.index.fingerprints
        arrays["vectors.rows"], arrays["vectors.scales"] = self.rows, self.scales
        return {"is_cased": self.vocabulary.is_cased, "neighbour_width": self.neighbour_width}

    @classmethod
    def restore(cls, settings: dict[str, Any], contents: Contents) -> Self:
        index = FingerprintIndex(contents.array("vectors.pieces", np.uint64, None))
        rows, width = contents.array("vectors.rows", np.int8, len(index), None), settings["neighbour_width"]
        require(type(width) is int and 0 < width <= rows.shape[1], "its vectors have an invalid length")
        scales = contents.array("vectors.scales", np.float32, len(index))
        return cls(Vocabulary(index, bool(settings["is_cased"])), rows, scales, width)

    def _word_vectors(self, words: list[str]) -> Array:
        """(W, R) float32; zeros for a word that has no piece."""
        pieces, vectors = self.vocabulary.split(words), np.zeros((len(words), self.rows.shape[1]), np.float32)
        _pool(pieces.starts, pieces.rows, self.rows, self.scales, vectors)
        return vectors

    def _by_offset(self, weights: Array) -> Array:
        """Weights (D, L) as (R, offsets * L), which a word's vector is multiplied by."""
        by_offset = np.zeros((self.rows.shape[1], len(self.word_offsets), weights.shape[1]))
        for place, (_, _, numbers) in enumerate(self.parts):
            by_offset[: numbers.stop - numbers.start, place] = weights[numbers]
        return by_offset.reshape(len(by_offset), -1)


def _principal_axes(rows: Array, count: int) -> Array:
    """(D, count) float32: the directions along which rows (n, D) reach furthest, the first first."""
    axes = np.linalg.eigh((rows.T @ rows).astype(np.float64)).eigenvectors
    return np.ascontiguousarray(axes[:, ::-1][:, :count], np.float32)


def _unit_rows(rows: Array) -> Array:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), _TINY)


def _in_8_bits(rows: Array) -> tuple[Array, Array]:
    scales = np.maximum(np.abs(rows).max(axis=1), _TINY) / _LARGEST_INT8
    return np.rint(rows / scales[:, None]).astype(np.int8), scales


@kernel
def _pool(starts: Array, pieces: Array, rows: Array, scales: Array, vectors: Array) -> None:
    for word in range(len(vectors)):
        first, stop, vector = starts[word], starts[word + 1], vectors[word]
        for place in range(first, stop):
            share = 1 / (stop - first) + (_FIRST_PIECE_WEIGHT if place == first else 0.0)
            factor, row = np.float32(share * scales[pieces[place]]), rows[pieces[place]]
            for column in range(len(vector)):
                vector[column] += factor * np.float32(row[column])
