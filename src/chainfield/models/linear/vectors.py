"""A pretrained table as features: a word's vector, and shorter ones of its other letter cases and its two neighbours.

A word's vector is a weighted sum of its pieces' rows, so its scores are linear in the table. After training, the table
is therefore cut down to the few directions that the weights use. Every piece keeps its row, seen in training or not.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import accumulate, compress, pairwise
from typing import Any, Self

import numpy as np

from chainfield.document import WORD, Document, joined_bounds, joined_columns
from chainfield.errors import InputError
from chainfield.features.sources.dense import DenseSource
from chainfield.features.vectors.table import VectorTable, letters_by_script
from chainfield.features.vectors.vocabulary import Vocabulary
from chainfield.linear.products import add_product
from chainfield.models.run import Run
from chainfield.native.fingerprints import FingerprintIndex
from chainfield.native.jit import Array, kernel
from chainfield.native.simd import aligned_zeros, prefetch, row_layout
from chainfield.runtime.files import PathLike
from chainfield.runtime.store import Contents, record, require

# Longer vectors are penalised less. At this length they carry about as much as the other features.
_LENGTH = 3.6
# The first piece is mostly the stem, and the last the ending. Each counts this much on top of its share of the mean.
_END_WEIGHTS = (0.25, 0.25)
# A folded table has at most so many numbers, a byte each. With many labels, its weakest directions are dropped.
_MOST_NUMBERS = 16_000_000
_LEAST_CASED_SHARE = 0.25
_PIECES_AHEAD = 8
_SAMPLE_ROWS = 20_000
_LARGEST_INT8, _TINY = 127, 1e-20


@dataclass(frozen=True)
class VectorPart:
    """One part of a token's vector: the first `width` numbers for the word at `offset`, times `weight`."""

    spelling: str  # one of `_SPELLINGS`
    offset: int
    width: int
    weight: float = 1.0


_AS_WRITTEN = "vector"
# For each other spelling: whether a word has it already, and how to give it that.
_RESPELLINGS = {"vector.lower": (str.islower, str.lower), "vector.title": (str.istitle, str.title)}
_SPELLINGS = (_AS_WRITTEN, *_RESPELLINGS)
_WORD_PART = VectorPart(_AS_WRITTEN, 0, 512)
# More numbers for the neighbours pay only where there is enough data to learn their weights.
_NARROW_CONTEXT = tuple(VectorPart(_AS_WRITTEN, offset, 64, 0.6) for offset in (-1, 1))
_WIDE_CONTEXT = tuple(VectorPart(_AS_WRITTEN, offset, 128) for offset in (-1, 1))
_TOKENS_FOR_WIDE_CONTEXT = 50_000
# "Bath" in small letters is a common word, and "tbilisi" with a capital is a city.
_CASE_PARTS = (VectorPart("vector.lower", 0, 128, 0.7), VectorPart("vector.title", 0, 128, 0.7))


@dataclass(frozen=True, eq=False)
class VectorSource(DenseSource):
    """A table of V pieces by R numbers, in 8 bits."""

    stored_as = "vectors.v2"
    word_offsets = (0, -1, 1)  # tagging keeps a word's scores only for these, so any other would halve its speed
    vocabulary: Vocabulary
    rows: Array  # (V, R) int8
    scales: Array  # (V,) float32: what 1 stands for in each row
    vector_parts: tuple[VectorPart, ...]
    end_weights: tuple[float, float]  # of a word's first and last piece

    @classmethod
    def learn(cls, given: PathLike | VectorTable, documents: Sequence[Document], run: Run) -> Self:
        """Reduce a table to the principal components of the pieces that the training data has."""
        table = given if isinstance(given, VectorTable) else VectorTable.read(given)
        table.check_script(run.ranks.gather(letters_by_script(documents)))
        words = joined_columns(documents, [WORD])[WORD].used_values()
        pieces = table.vocabulary.split(words)
        used = table.rows[np.unique(run.ranks.concatenate(np.unique(pieces.rows)))]
        if len(used) < 2:
            problem = "it has no vectors for the words of the training data. Choose one for their language."
            raise InputError.at(table.name, None, problem)
        mean = used.mean(axis=0)
        # Another machine's library may turn a component round, so all ranks take the leader's.
        basis = run.ranks.broadcast(_principal_axes(_unit_rows(used - mean), _WORD_PART.width))
        rows = _LENGTH * _unit_rows(table.rows @ basis - mean @ basis)
        wanted = _parts_for(words, sum(map(len, documents)), table.vocabulary, run)
        parts = tuple(replace(part, width=min(part.width, rows.shape[1])) for part in wanted)
        return cls(table.vocabulary, *_in_8_bits(rows), parts, _END_WEIGHTS)

    @property
    def width(self) -> int:
        return sum(part.width for part in self.vector_parts)

    @property
    def parts(self) -> list[tuple[str, int, slice]]:
        return [(part.spelling, part.offset, numbers) for part, numbers in self._placed_parts()]

    def vectors(self, documents: Sequence[Document]) -> Array:
        words, bounds = joined_columns(documents, [WORD])[WORD], joined_bounds(documents)
        by_spelling, tokens = self._by_spelling(words.values), np.arange(len(words))
        vectors = np.zeros((len(words), self.width), np.float32)
        for part, numbers in self._placed_parts():
            having = tokens[bounds.searchsorted(tokens + part.offset, "right") == bounds.searchsorted(tokens, "right")]
            by_word = part.weight * by_spelling[part.spelling][:, : part.width]
            vectors[having, numbers] = by_word[words.codes[having + part.offset]]
        return vectors

    def word_scores(self, words: list[str], weights: Array) -> Array:
        by_spelling = self._by_spelling(words)
        registers, width = row_layout(weights.shape[1], np.float32)
        scores = np.zeros((len(self.word_offsets), len(words), width), np.float32)
        for part, matrix in zip(self.vector_parts, self._by_part(weights, width), strict=True):
            add_product(registers, by_spelling[part.spelling], matrix, scores[self.word_offsets.index(part.offset)])
        return scores[:, :, : weights.shape[1]].swapaxes(0, 1)

    def folded(self, weights: Array) -> tuple[Self, Array]:
        rows, side_by_side = self.table().rows, np.hstack(list(self._by_part(weights, weights.shape[1])))
        rank = min(*side_by_side.shape, max(1, _MOST_NUMBERS // len(rows)))
        if rank == rows.shape[1]:
            return self, weights
        basis = _principal_axes(rows[:: 1 + len(rows) // _SAMPLE_ROWS] @ side_by_side, rank)
        integers, scales = _in_8_bits(rows @ (side_by_side @ basis))
        parts = tuple(VectorPart(part.spelling, part.offset, rank) for part in self.vector_parts)
        source = replace(self, rows=integers, scales=scales, vector_parts=parts)
        return source, np.concatenate(np.split(basis.T, len(parts), axis=1))

    def table(self) -> VectorTable:
        return VectorTable("the teacher's vectors", self.vocabulary, self.rows * self.scales[:, None])

    def stored(self, arrays: dict[str, Array]) -> dict[str, Any]:
        arrays["vectors.pieces"] = self.vocabulary.index.fingerprints
        arrays["vectors.rows"], arrays["vectors.scales"] = self.rows, self.scales
        parts = list(map(asdict, self.vector_parts))
        return {"is_cased": self.vocabulary.is_cased, "layout": parts, "end_weights": list(self.end_weights)}

    @classmethod
    def restore(cls, settings: dict[str, Any], contents: Contents) -> Self:
        index = FingerprintIndex(contents.array("vectors.pieces", np.uint64, None))
        rows = contents.array("vectors.rows", np.int8, len(index), None)
        scales = contents.array("vectors.scales", np.float32, len(index))
        if settings["type"] == "vectors.v1":
            settings = _as_version_2(settings, rows.shape[1])
        parts = tuple(record(VectorPart, stored) for stored in settings["layout"])
        first, last = map(float, settings["end_weights"])
        factors = [first, last, *(part.weight for part in parts)]
        require(0 < len(parts) <= len(_SPELLINGS) * len(cls.word_offsets), "its vectors have too many parts, or none")
        require(all(0 <= factor <= 1 for factor in factors), "its vectors have an invalid weight")
        for part in parts:
            require(part.spelling in _SPELLINGS and part.offset in cls.word_offsets, "a vector is of no known word")
            require(0 < part.width <= rows.shape[1], "its vectors have an invalid length")
        return cls(Vocabulary(index, bool(settings["is_cased"])), rows, scales, parts, (first, last))

    def _placed_parts(self) -> list[tuple[VectorPart, slice]]:
        """Each part, and where its numbers stand in a token's vector."""
        bounds = pairwise(accumulate((part.width for part in self.vector_parts), initial=0))
        return [(part, slice(*ends)) for part, ends in zip(self.vector_parts, bounds, strict=True)]

    def _by_spelling(self, words: list[str]) -> dict[str, Array]:
        """The words' vectors (W, R) in each spelling that a part has. Only a word of letters alone is respelled."""
        texts, places = list(words), {}
        is_letters = np.fromiter(map(str.isalpha, words), bool, len(words))
        for name in {part.spelling for part in self.vector_parts} & _RESPELLINGS.keys():
            has_spelling, respell = _RESPELLINGS[name]
            changes = is_letters & ~np.fromiter(map(has_spelling, words), bool, len(words))
            places[name] = np.where(changes, len(texts) + changes.cumsum() - 1, np.arange(len(words)))
            texts += map(respell, compress(words, changes.tolist()))
        vectors = self._word_vectors(texts)
        return {_AS_WRITTEN: vectors[: len(words)]} | {name: vectors.take(rows, 0) for name, rows in places.items()}

    def _word_vectors(self, words: list[str]) -> Array:
        """(W, R) float32; zeros for a word that has no piece."""
        pieces, vectors = self.vocabulary.split(words), np.zeros((len(words), self.rows.shape[1]), np.float32)
        _pool(pieces.starts, pieces.rows, self.rows, self.scales, self.end_weights, vectors)
        return vectors

    def _by_part(self, weights: Array, width: int) -> Array:
        """Weights (D, L) as float32 (parts, R, width), which a word's whole vector is multiplied by."""
        by_part = aligned_zeros((len(self.vector_parts), self.rows.shape[1], width), np.float32)
        for matrix, (part, numbers) in zip(by_part, self._placed_parts(), strict=True):
            matrix[: part.width, : weights.shape[1]] = part.weight * weights[numbers]
        return by_part


def _parts_for(words: list[str], token_count: int, vocabulary: Vocabulary, run: Run) -> list[VectorPart]:
    """The parts that suit the training data, of which this rank has these distinct words and so many tokens."""
    cased_count = sum(word.lower() != word.upper() for word in words)
    all_tokens, all_words, all_cased = run.ranks.sum(np.array([token_count, len(words), cased_count]))
    parts = [_WORD_PART, *(_WIDE_CONTEXT if all_tokens >= _TOKENS_FOR_WIDE_CONTEXT else _NARROW_CONTEXT)]
    # In a script with no letter case, the other spellings would only repeat the word.
    if vocabulary.is_cased and all_cased > _LEAST_CASED_SHARE * all_words:
        parts += _CASE_PARTS
    return parts


def _as_version_2(settings: dict[str, Any], row_width: int) -> dict[str, Any]:
    """Version 1 read each word only as it is written, and gave more weight to its first piece alone."""
    widths = {0: row_width, -1: settings["neighbour_width"], 1: settings["neighbour_width"]}
    parts = [asdict(VectorPart(_AS_WRITTEN, offset, width)) for offset, width in widths.items()]
    return settings | {"layout": parts, "end_weights": [0.5, 0.0]}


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
def _pool(
    starts: Array, pieces: Array, rows: Array, scales: Array, end_weights: tuple[float, float], vectors: Array
) -> None:
    for word in range(len(vectors)):
        first, stop, vector = starts[word], starts[word + 1], vectors[word]
        for place in range(first, stop):
            # The table is far larger than the cache.
            coming = pieces[min(place + _PIECES_AHEAD, len(pieces) - 1)]
            prefetch(rows[coming], 0)
            prefetch(scales, coming)
            share = 1 / (stop - first)
            if place == first:
                share += end_weights[0]
            if place == stop - 1:
                share += end_weights[1]
            factor, row = np.float32(share * scales[pieces[place]]), rows[pieces[place]]
            for column in range(len(vector)):
                vector[column] += factor * np.float32(row[column])
