"""Strings as 64-bit fingerprints, and a table that numbers them.

A fingerprint is a polynomial in the string's UTF-8 bytes, modulo 2**64. With BASE**length beside it,
the fingerprint of joined strings costs one multiply and one add, and no string is built:

    fingerprint(a + b) = fingerprint(a) * power(b) + fingerprint(b)

Model files hold fingerprints, so BASE and the polynomial are part of their format.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from chainfield.errors import InputError
from chainfield.native import cpython
from chainfield.native.jit import Array, as_kernel_array, inline, kernel, kernel_with_gil
from chainfield.native.scratch import release, scratch
from chainfield.native.simd import prefetch

BASE = np.uint64(0xD6E8FEB86659FD93)
_SPREAD = np.uint64(0x9E3779B97F4A7C15)
_LOOK_AHEAD = 16
UNKNOWN = -1
# The `adding` of `probe`, for other kernels. For a plain True or False, Numba would compile it once more.
ADDING, FINDING = np.True_, np.False_
Pair = tuple[np.uint64, np.uint64]  # a fingerprint and its power
NO_TEXT = np.uint64(0), np.uint64(1)


@inline
def with_byte(pair: Pair, byte: Any) -> Pair:
    """A text's pair after one more byte. A byte counts as its value + 1, so that leading NULs matter."""
    return pair[0] * BASE + (np.uint64(byte) + np.uint64(1)), pair[1] * BASE


@inline
def extended(pair: Pair, start: int, stop: int) -> Pair:
    """The same after the bytes between two addresses."""
    for position in range(start, stop):
        pair = with_byte(pair, cpython.byte_at(position))
    return pair


@inline
def fingerprint_at(address: int, size: int) -> Any:
    """The fingerprint of so many bytes."""
    return extended(NO_TEXT, address, address + size)[0]


def fingerprint_slices(data: Array, starts: Array, ends: Array) -> Array:
    """(n,) uint64: the fingerprint of each data[start:end], where `data` is UTF-8 bytes."""
    fingerprints = np.empty(len(starts), np.uint64)
    _fingerprint_slices(data, as_kernel_array(starts, np.int64), as_kernel_array(ends, np.int64), fingerprints)
    return fingerprints


@kernel
def _fingerprint_slices(data: Array, starts: Array, ends: Array, fingerprints: Array) -> None:
    for index in range(len(starts)):
        fingerprints[index] = fingerprint_at(cpython.address_of(data, starts[index]), ends[index] - starts[index])


def fingerprint_strings(strings: list[str] | list[str | None]) -> Array:
    """(n, 2) uint64: each string's fingerprint and power. None gives the power 0, which no string has."""
    pairs = np.empty((len(strings), 2), np.uint64)
    done = _fingerprint_list(id(strings), cpython.KNOWN_OBJECTS, pairs)
    if done < len(strings):
        raise InputError(f"{strings[done]!r} is not valid Unicode text. Remove or replace it.")
    return pairs


@kernel_with_gil
def _fingerprint_list(strings: int, known: Array, pairs: Array) -> int:
    """Returns how many strings were valid."""
    for index in range(len(pairs)):
        pairs[index, 0] = pairs[index, 1] = 0
        string = cpython.list_item(strings, index)
        if string != known[cpython.NONE]:
            address, size = cpython.utf8_span(string)
            if address == 0:
                cpython.clear_error()
                return index
            pairs[index, 0], pairs[index, 1] = extended(NO_TEXT, address, address + size)
    return len(pairs)


class FingerprintIndex:
    """Numbers fingerprints from 0, in order of first sight. `find` is safe in threads; `add` is not."""

    def __init__(self, fingerprints: Array | None = None) -> None:
        self._reserve(256 if fingerprints is None else len(fingerprints))
        if fingerprints is not None:
            self.add(fingerprints)

    def __len__(self) -> int:
        return self._count

    def __reduce__(self) -> tuple[Any, ...]:
        return FingerprintIndex, (self.fingerprints,)

    @property
    def fingerprints(self) -> Array:
        """(len,) uint64, by number."""
        return self._fingerprints[: self._count]

    def find(self, fingerprints: Array) -> Array:
        """(n,) int32: each fingerprint's number, or UNKNOWN."""
        numbers = np.empty(len(fingerprints), np.int32)
        self._look_up(as_kernel_array(fingerprints, np.uint64), numbers, adding=False)
        return numbers

    def add(self, fingerprints: Array) -> Array:
        """(n,) int32: each fingerprint's number, new ones included."""
        fingerprints = as_kernel_array(fingerprints, np.uint64)
        numbers = np.empty(len(fingerprints), np.int32)
        done = 0
        while True:
            taken, self._count = self._look_up(fingerprints[done:], numbers[done:], adding=True)
            done += taken
            if done == len(numbers):
                return numbers
            known = self.fingerprints
            self._reserve(2 * len(known))
            self.add(known)

    def table(self) -> tuple[Array, int, Array]:
        """The first arguments of `probe`, for a kernel that finds fingerprints itself."""
        return self._slots, self._shift, self.fingerprints

    def _reserve(self, count: int) -> None:
        slot_count, self._shift = table_shape(count)
        self._slots, self._fingerprints = np.full(slot_count, UNKNOWN, np.int32), np.empty(slot_count // 2, np.uint64)
        self._count = 0

    def _look_up(self, fingerprints: Array, numbers: Array, adding: bool) -> tuple[int, int]:
        return probe(self._slots, self._shift, self._fingerprints, self._count, fingerprints, adding, numbers)


@register_jitable
def table_shape(count: int) -> tuple[int, int]:
    """For a table of so many fingerprints, the number of slots, and the `shift` that `probe` takes."""
    bits = 4
    while 1 << bits < 2 * count:
        bits += 1
    return 1 << bits, 64 - bits


@inline
def number_among_themselves(fingerprints: Array, most: int, numbers: Array) -> int:
    """`FingerprintIndex().add` for kernels, where no more than `most` are distinct. Returns how many are."""
    slot_count, shift = table_shape(most)
    slots, known = scratch(slot_count, np.int32), scratch(most, np.uint64)
    slots.fill(UNKNOWN)
    count = probe(slots, shift, known, np.intp(0), fingerprints, ADDING, numbers)[1]
    release(slots, known)
    return count


def number_distinct(values: Array) -> tuple[Array, Array]:
    """As `np.unique(values, return_inverse=True)` for int64, but in order of first sight, and far quicker."""
    index = FingerprintIndex()
    numbers = index.add(values.view(np.uint64))
    return index.fingerprints.view(np.int64), numbers


def first_uses(numbers: Array, known_before: int = 0) -> Array:
    """Where each new number first stands in the result of `FingerprintIndex.add`."""
    positions = np.empty(len(numbers), np.int64)
    return positions[: _find_first_uses(numbers, known_before, positions)]


@kernel
def _find_first_uses(numbers: Array, known_before: int, positions: Array) -> int:
    found = 0
    for index in range(len(numbers)):
        positions[found] = index
        found += numbers[index] == known_before + found
    return found


@inline
def _home_slot(fingerprint: Any, shift: int) -> int:
    return np.intp(((fingerprint ^ (fingerprint >> np.uint64(29))) * _SPREAD) >> np.uint64(shift))  # type: ignore[return-value]


@kernel
def probe(
    slots: Array, shift: int, known: Array, count: int, wanted: Array, adding: bool, numbers: Array
) -> tuple[int, int]:
    """Linear probing. Returns (how many of `wanted` were done before the table filled, new count)."""
    # Large tables miss the cache twice a lookup: ask early for the slot, then for its fingerprint.
    for index in range(min(2 * _LOOK_AHEAD, len(wanted))):
        prefetch(slots, _home_slot(wanted[index], shift))
    for index in range(len(wanted)):
        if index + 2 * _LOOK_AHEAD < len(wanted):
            prefetch(slots, _home_slot(wanted[index + 2 * _LOOK_AHEAD], shift))
        if index + _LOOK_AHEAD < len(wanted):
            prefetch(known, max(slots[_home_slot(wanted[index + _LOOK_AHEAD], shift)], 0))
        slot = _home_slot(wanted[index], shift)
        while slots[slot] != UNKNOWN and known[slots[slot]] != wanted[index]:
            slot = (slot + 1) & (len(slots) - 1)
        if adding and slots[slot] == UNKNOWN:
            if count == len(known):
                return index, count
            slots[slot] = count
            known[count] = wanted[index]
            count += 1
        numbers[index] = slots[slot]
    return len(wanted), count
