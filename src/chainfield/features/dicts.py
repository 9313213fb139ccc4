"""Tokens given as feature dicts or lists, with CRFsuite's meaning.

{k: "v"}         k:v = 1           {k: 2.5}, {k: True}   k = 2.5, k = 1
{k: ["a", "b"]}  k:a = 1, k:b = 1  {k: {j: ...}}         the same, under the prefix k:
["a", "b"]       a = 1, b = 1; repeats add up
{k: array}       k:0, k:1, ... = its numbers; a token that is itself an array has the key "vector"
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from chainfield.errors import InputError
from chainfield.features.dict_walk import DEEPEST, DONE, KNOWN_OBJECTS, LARGEST_VALUE, NO_ROOM, walk
from chainfield.features.matrix import FeatureMatrix
from chainfield.native.fingerprints import fingerprint_slices
from chainfield.native.jit import Array
from chainfield.native.strings import PackedStrings

CHUNK_TOKENS = 4096
_BARE_VECTOR = "vector"
_VALUE_RULE = f"A value must be finite and within ±{LARGEST_VALUE:g}."


@dataclass(frozen=True, eq=False)
class Vectors:
    """The arrays that m tokens have under one key."""

    key: str
    tokens: Array  # (m,) int64, rising
    rows: Array  # (m, D)


@dataclass(frozen=True, eq=False)
class NamedFeatures:
    """A FeatureMatrix whose attributes are still names."""

    offsets: Array
    starts: Array
    names: PackedStrings
    values: Array
    vectors: tuple[Vectors, ...] = ()

    def fingerprints(self) -> Array:
        """(entries,) uint64: of each entry's name."""
        return fingerprints_of(self.names)

    def by_token(self, tokens: range) -> Iterator[list[tuple[str, float]]]:
        """The name and value of each entry, for each of `tokens`."""
        entries = list(zip(self.names.tolist(), self.values.tolist(), strict=True))
        return (entries[self.starts[token] : self.starts[token + 1]] for token in tokens)

    def numbered(self, attributes: Array) -> FeatureMatrix:
        """Without `vectors`."""
        return FeatureMatrix(self.offsets, self.starts, attributes, None if np.all(self.values == 1.0) else self.values)


class ItemSequence:
    """One sequence's features, read once and held as arrays. It stands wherever a list of dicts does."""

    def __init__(self, pyseq: Any) -> None:
        reader = FeatureDictReader()
        reader.add(pyseq)
        self.features = reader.take()

    def __len__(self) -> int:
        return len(self.features.starts) - 1

    def __repr__(self) -> str:
        return f"<ItemSequence of size {len(self)}>"

    def items(self) -> list[dict[str, float]]:
        """For each token, {attribute: value}."""
        return list(map(_summed, self.features.by_token(range(len(self)))))


class FeatureDictReader:
    """Reads each sequence into growing arrays as it comes, and keeps none of the caller's objects.

    Given `widths`, it keeps arrays as Vectors, checks their sizes against it, and adds new keys to it.
    Otherwise each number in an array is an entry.
    """

    def __init__(self, widths: dict[str, int] | None = None) -> None:
        self.widths, self.offsets = widths, [0]
        self.vectors: list[Vectors] = []
        self.starts, self.bounds = np.zeros(64, np.int64), np.zeros(1024, np.int64)
        self.data, self.values = np.empty(16384, np.uint8), np.empty(1023)
        self._scratch = np.empty((DEEPEST + 1, 4), np.intp)

    def add(self, sequence: Any, number: int = 0) -> int:
        """Read a sequence, which errors call `number`. Returns its length. After an error nothing is added."""
        base = self.offsets[-1]
        if type(sequence) is ItemSequence:
            return self._copy(sequence.features, base)
        tokens = sequence if type(sequence) is list else _tokens(sequence, number)
        count, token = len(tokens), 0
        if base + count >= len(self.starts):
            self.starts = _grown(self.starts, base + count + 1)
        arrays: dict[str, dict[int, Array]] = {}
        while True:
            token, status = walk(
                id(tokens), token, base, KNOWN_OBJECTS, self._scratch, self.starts, self.data, self.bounds, self.values
            )
            if status == DONE:
                break
            if status == NO_ROOM:
                self._grow(0, 0)
                continue
            tokens = list(tokens) if tokens is sequence else tokens
            try:
                tokens[token] = self._simplified(tokens[token], token, arrays)
            except InputError as error:
                raise InputError(f"sequence {number}, token {token}: {error}") from None
        if arrays and self.widths is not None:
            stacked = [_stacked(key, by_token, self.widths.get(key), base, number) for key, by_token in arrays.items()]
            self.widths.update((vectors.key, vectors.rows.shape[1]) for vectors in stacked)
            self.vectors += stacked
        self.offsets.append(base + count)
        return count

    def drop_last(self) -> None:
        """Forget the sequence that was read last."""
        self.offsets.pop()
        self.vectors = [part for part in self.vectors if part.tokens[0] < self.offsets[-1]]

    def clear(self) -> None:
        """Forget every sequence, but keep the memory."""
        self.offsets, self.vectors = [0], []

    def take(self) -> NamedFeatures:
        """`features`, and then `clear`."""
        features = self.features()
        self.clear()
        return features

    def features(self) -> NamedFeatures:
        """A copy of what it holds."""
        starts = self.starts[: self.offsets[-1] + 1].copy()
        bounds = self.bounds[: starts[-1] + 1].copy()
        names, values = PackedStrings(self.data[: bounds[-1]].copy(), bounds), self.values[: starts[-1]].copy()
        vectors = []
        for key in dict.fromkeys(part.key for part in self.vectors):
            tokens, rows = zip(*((part.tokens, part.rows) for part in self.vectors if part.key == key), strict=True)
            vectors.append(Vectors(key, np.concatenate(tokens), np.concatenate(rows)))
        return NamedFeatures(np.array(self.offsets, np.int64), starts, names, values, tuple(vectors))

    def _grow(self, entries: int, size: int) -> None:
        self.values, self.data = _grown(self.values, entries), _grown(self.data, size)
        self.bounds = _grown(self.bounds, len(self.values) + 1)

    def _copy(self, features: NamedFeatures, base: int) -> int:
        count, entry = len(features.starts) - 1, self.starts[base]
        stop, byte, data = entry + len(features.values), self.bounds[entry], features.names.data
        if base + count >= len(self.starts):
            self.starts = _grown(self.starts, base + count + 1)
        if stop > len(self.values) or byte + len(data) > len(self.data):
            self._grow(stop, byte + len(data))
        self.starts[base : base + count + 1] = features.starts + entry
        self.bounds[entry : stop + 1] = features.names.bounds + byte
        self.values[entry:stop], self.data[byte : byte + len(data)] = features.values, data
        self.offsets.append(base + count)
        return count

    def _simplified(self, token: Any, position: int, arrays: dict[str, dict[int, Array]]) -> dict[Any, Any]:
        """A token that the kernel stopped at, in plainer types. Its arrays move to `arrays`."""
        if isinstance(token, str | bytes) or not np.iterable(token):
            raise InputError(f"the token is {token!r:.60}. Give a dict of features, such as {{'word': 'Paris'}}.")
        if _is_vector(token):
            token = {_BARE_VECTOR: token}
        found: list[tuple[str, Any]] = []
        if self.widths is not None and type(token) is dict:
            # The usual case: leave the other entries to the kernel.
            keys = [key for key, value in token.items() if type(value) is np.ndarray and _is_vector(value)]
            token = token.copy()
            found = [(_text(key), token.pop(key)) for key in keys]
        if not found:
            token = _summed(_entries(token, "", 0, None if self.widths is None else found))
        for key, array in found:
            if position in arrays.setdefault(key, {}):
                raise InputError(f"two arrays are named {key!r}. Rename one.")
            arrays[key][position] = array
        return token


def fingerprints_of(names: PackedStrings) -> Array:
    """(n,) uint64: the fingerprint of each name."""
    return fingerprint_slices(names.data, names.bounds[:-1], names.bounds[1:])


def text_of(value: Any) -> str | None:
    """A name as a plain str; None unless it is a string of valid Unicode, or its UTF-8 bytes."""
    if isinstance(value, str | bytes):
        with suppress(UnicodeError):
            return (value if isinstance(value, bytes) else value.encode()).decode()
    return None


def vector_names(key: str, width: int) -> list[str]:
    """The attributes that an array stands for."""
    return [f"{key}:{position}" for position in range(width)]


def read_in_chunks(sequences: Iterable[Any]) -> Iterator[NamedFeatures]:
    """Read sequences a few thousand tokens at a time, so that a generator is never held whole."""
    reader = FeatureDictReader()
    for number, sequence in enumerate(sequences):
        reader.add(sequence, number)
        if reader.offsets[-1] >= CHUNK_TOKENS:
            yield reader.take()
    if len(reader.offsets) > 1:
        yield reader.take()


def _grown(array: Array, least: int) -> Array:
    grown = np.empty(max(2 * len(array), least), array.dtype)
    grown[: len(array)] = array
    return grown


def _tokens(sequence: Any, number: int) -> list[Any]:
    if type(sequence).__name__ == "ItemSequence":  # python-crfsuite's, or a subclass of ours
        return sequence.items()
    if isinstance(sequence, str | bytes | Mapping) or not np.iterable(sequence):
        raise InputError(
            f"sequence {number} is a {type(sequence).__name__}. "
            "Give each sequence as a list that has a feature dict for each token."
        )
    return list(sequence)


def _is_vector(value: Any) -> bool:
    return hasattr(value, "__array__") and np.ndim(value) == 1 and np.asarray(value).dtype.kind in "fiub"


def _stacked(key: str, arrays: dict[int, Array], width: int | None, base: int, number: int) -> Vectors:
    width = len(next(iter(arrays.values()))) if width is None else width
    for token, array in arrays.items():
        if len(array) != width:
            raise InputError(
                f"sequence {number}, token {token}: feature {key!r} has {len(array)} numbers, but had {width} before. "
                "Give arrays of one size."
            )
    tokens, rows = np.fromiter(arrays, np.int64), np.array(list(arrays.values()))
    rows = rows.astype(np.promote_types(rows.dtype, np.float32), copy=False)
    if not np.abs(rows).max(initial=0) <= LARGEST_VALUE:
        row, column = np.argwhere(~(np.abs(rows) <= LARGEST_VALUE))[0]
        problem = f"feature '{key}:{column}' is {rows[row, column]}. {_VALUE_RULE}"
        raise InputError(f"sequence {number}, token {tokens[row]}: {problem}")
    return Vectors(key, tokens + base, rows)


def _summed(entries: Iterable[tuple[str, float]]) -> dict[str, float]:
    features: dict[str, float] = {}
    for name, value in entries:
        features[name] = features.get(name, 0.0) + value
        if not abs(features[name]) <= LARGEST_VALUE:
            raise InputError(f"feature {name!r} is {value}. {_VALUE_RULE}")
    return features


def _entries(
    container: Any, prefix: str, depth: int, arrays: list[tuple[str, Any]] | None
) -> Iterator[tuple[str, float]]:
    if depth > 4 * DEEPEST:
        raise InputError("the features nest without end. Give a dict that does not contain itself.")
    if not isinstance(container, Mapping):
        names = [prefix + _text(item) for item in container]
        # A set's order changes from run to run, and the model must not.
        yield from ((name, 1.0) for name in (sorted(names) if isinstance(container, set | frozenset) else names))
        return
    for key, value in container.items():
        name = prefix + _text(key)
        if isinstance(value, str | bytes):
            yield f"{name}:{_text(value)}", 1.0
        elif not np.iterable(value):
            yield name, _number(name, value)
        elif not _is_vector(value):
            yield from _entries(value, f"{name}:", depth + 1, arrays)
        elif arrays is None:
            numbers = np.asarray(value, float).tolist()
            yield from zip(vector_names(name, len(numbers)), numbers, strict=True)
        else:
            arrays.append((name, np.asarray(value)))


def _number(name: str, value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf
    except (TypeError, ValueError):
        raise InputError(f"feature {name!r} is {value!r}. Give a string or a number, or leave it out.") from None


def _text(value: Any) -> str:
    if (text := text_of(value)) is not None:
        return text
    raise InputError(
        f"{value!r:.60} stands where a feature's name must. "
        "Give a string of valid Unicode; give a vector as a NumPy array of one dimension."
    )
