"""Tokens given as feature dicts or lists, with CRFsuite's meaning.

{k: "v"}         k:v = 1           {k: 2.5}, {k: True}   k = 2.5, k = 1
{k: ["a", "b"]}  k:a = 1, k:b = 1  {k: {j: ...}}         the same, under the prefix k:
["a", "b"]       a = 1, b = 1; repeats add up
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from chainfield.errors import InputError
from chainfield.features.matrix import FeatureMatrix
from chainfield.native import cpython
from chainfield.native.fingerprints import FingerprintIndex, fingerprint_slices, first_uses
from chainfield.native.jit import Array, inline, kernel_with_gil
from chainfield.native.strings import PackedStrings
from chainfield.native.threads import map_ahead

_CHUNK_TOKENS = 4096
_DEEPEST = 16
# Training multiplies values in float32.
_LARGEST_VALUE = 1e15
_DONE, _NO_ROOM, _UNUSUAL = range(3)
_COLON = ord(":")


@dataclass(frozen=True, eq=False)
class SpelledFeatures:
    """A FeatureMatrix whose attributes are still names."""

    offsets: Array
    starts: Array
    names: PackedStrings
    values: Array

    def fingerprints(self) -> Array:
        return fingerprint_slices(self.names.data, self.names.bounds[:-1], self.names.bounds[1:])

    def numbered(self, attributes: Array) -> FeatureMatrix:
        values = None if np.all(self.values == 1.0) else self.values.copy()
        return FeatureMatrix(self.offsets, self.starts, attributes, values)


def learn_attributes(
    sequences: Iterable[Any], index: FingerprintIndex, threads: int = 1
) -> tuple[FeatureMatrix, PackedStrings]:
    """Number the attributes of training sequences. Returns them, and the names that `index` gained."""
    parts, names = [], []
    for chunk, fingerprints in map_ahead(lambda chunk: (chunk, chunk.fingerprints()), spell(sequences), threads):
        known = len(index)
        attributes = index.add(fingerprints)
        names.append(chunk.names.take(first_uses(attributes, known)))
        parts.append(chunk.numbered(attributes))
    return FeatureMatrix.concatenate(parts), PackedStrings.concatenate(names)


def spell(sequences: Iterable[Any]) -> Iterator[SpelledFeatures]:
    """Read sequences a few thousand tokens at a time, so that a generator is never held whole."""
    tokens: list[Any] = []
    offsets, first_sequence = [0], 0
    for number, sequence in enumerate(sequences):
        if type(sequence) is not list and (isinstance(sequence, str | bytes | Mapping) or not np.iterable(sequence)):
            raise InputError(
                f"sequence {number} is a {type(sequence).__name__}. "
                "Give each sequence as a list that has a feature dict for each token."
            )
        tokens += sequence if type(sequence) is list else list(sequence)
        offsets.append(len(tokens))
        if len(tokens) >= _CHUNK_TOKENS:
            yield _spell_chunk(tokens, offsets, first_sequence)
            tokens, offsets, first_sequence = [], [0], number + 1
    if len(offsets) > 1:
        yield _spell_chunk(tokens, offsets, first_sequence)


def _spell_chunk(tokens: list[Any], offsets: list[int], first_sequence: int) -> SpelledFeatures:
    starts, scratch = np.zeros(len(tokens) + 1, np.int64), np.empty((_DEEPEST + 1, 4), np.intp)
    room = 48 * len(tokens) + 16
    data, bounds, values = np.empty(24 * room, np.uint8), np.empty(room + 1, np.int64), np.empty(room)
    bounds[0] = token = 0
    while True:
        token, status = _walk(id(tokens), token, cpython.KNOWN_OBJECTS, scratch, starts, data, bounds, values)
        if status == _DONE:
            names = PackedStrings(data[: bounds[starts[-1]]], bounds[: starts[-1] + 1])
            return SpelledFeatures(np.array(offsets, np.int64), starts, names, values[: starts[-1]])
        if status == _NO_ROOM:
            data, bounds, values = np.tile(data, 2), np.tile(bounds, 2), np.tile(values, 2)
            continue
        sequence = bisect_right(offsets, token) - 1
        try:
            tokens[token] = _flatten(tokens[token])
        except InputError as error:
            where = f"sequence {first_sequence + sequence}, token {token - offsets[sequence]}"
            raise InputError(f"{where}: {error}") from None


def _flatten(token: Any) -> dict[str, float]:
    """A token with types that the kernel does not read, as plain names and numbers; or what is wrong with it."""
    if isinstance(token, str | bytes) or not np.iterable(token):
        raise InputError(f"the token is {token!r}. Give a dict of features, such as {{'word': 'Paris'}}.")
    features: dict[str, float] = {}
    for name, value in _entries(token, "", 0):
        features[name] = features.get(name, 0.0) + value
        if not abs(features[name]) <= _LARGEST_VALUE:
            raise InputError(f"feature {name!r} is {value}. A value must be finite and within ±{_LARGEST_VALUE:g}.")
    return features


def _entries(container: Any, prefix: str, depth: int) -> Iterator[tuple[str, float]]:
    if depth > 4 * _DEEPEST:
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
        elif np.iterable(value):
            yield from _entries(value, f"{name}:", depth + 1)
        else:
            yield name, _number(name, value)


def _number(name: str, value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf
    except (TypeError, ValueError):
        raise InputError(f"feature {name!r} is {value!r}. Give a string or a number, or leave it out.") from None


def _text(value: Any) -> str:
    if isinstance(value, str | bytes):
        with suppress(UnicodeError):
            return (value if isinstance(value, bytes) else value.encode()).decode()
    raise InputError(f"{value!r} stands where a feature's name must. Give a string of valid Unicode.")


@inline
def _append(string: int, size: Array, data: Array, end: int) -> int:
    """Write a str and a colon at data[end]. Returns the end of the str, or minus the status."""
    address = cpython.utf8_of(string, cpython.address_of(size, 0))
    if address == 0:
        cpython.clear_error()
        return -_UNUSUAL
    if end + size[0] >= len(data):
        return -_NO_ROOM
    cpython.copy_bytes(cpython.address_of(data, end), address, size[0])
    data[end + size[0]] = _COLON
    return end + size[0]


@kernel_with_gil
def _walk(
    tokens: int, first: int, known: Array, scratch: Array, starts: Array, data: Array, bounds: Array, values: Array
) -> tuple[int, int]:
    """Write out each entry's name and value, from token `first`. Returns where it stopped, and why.

    Each row of `scratch` but the last is an open container: the object, the position in it, and the
    start and length of its prefix in `data`.
    """
    found = scratch[_DEEPEST]
    for token in range(first, len(starts) - 1):
        entry, depth = starts[token], 0
        scratch[0, 0], scratch[0, 1], scratch[0, 2], scratch[0, 3] = cpython.list_item(tokens, token), 0, 0, 0
        while depth >= 0:
            container, kind = scratch[depth, 0], cpython.type_of(scratch[depth, 0])
            key = value = 0
            if kind == known[cpython.DICT]:
                position = cpython.address_of(scratch, 4 * depth + 1)
                if cpython.dict_next(container, position, cpython.address_of(found, 1), cpython.address_of(found, 2)):
                    key, value = found[1], found[2]
            elif kind != known[cpython.LIST]:
                return token, _UNUSUAL
            elif scratch[depth, 1] < cpython.list_size(container):
                key = cpython.list_item(container, scratch[depth, 1])
                scratch[depth, 1] += 1
            if key == 0:
                depth -= 1
                continue

            start, prefix_size = bounds[entry], scratch[depth, 3]
            if entry == len(values) or start + prefix_size > len(data):
                return token, _NO_ROOM
            # The first entry under a prefix finds it already in place.
            if prefix_size and scratch[depth, 2] != start:
                cpython.copy_bytes(
                    cpython.address_of(data, start), cpython.address_of(data, scratch[depth, 2]), prefix_size
                )
            end, number = _append(key, found, data, start + prefix_size), 1.0
            if end >= 0 and value != 0:
                kind = cpython.type_of(value)
                if kind == known[cpython.STR]:
                    end = _append(value, found, data, end + 1)
                elif kind == known[cpython.BOOL] or kind == known[cpython.FLOAT] or kind == known[cpython.INT]:
                    number = cpython.float_of(value)
                    if not abs(number) <= _LARGEST_VALUE or (number == -1.0 and cpython.error_occurred()):
                        cpython.clear_error()
                        return token, _UNUSUAL
                elif depth + 1 == _DEEPEST:
                    return token, _UNUSUAL
                else:
                    depth += 1
                    scratch[depth, 0], scratch[depth, 1] = value, 0
                    scratch[depth, 2], scratch[depth, 3] = start, end + 1 - start
                    continue
            if end < 0:
                return token, -end
            values[entry] = number
            entry += 1
            bounds[entry] = end
        starts[token + 1] = entry
    return len(starts) - 1, _DONE
