"""CQDB, the table of strings inside a CRFsuite model file. All numbers are little-endian uint32.

header   "CQDB", size, flag, byte-order mark, length and offset of the list by id
         256 pairs (offset of a hash table, its slot count)
records  id, length of the key with its NUL, key
tables   slots of (hash, offset of a record), half of them empty
list     the offset of each id's record
"""

import struct
from typing import Any

import numpy as np

from chainfield.native.jit import Array, inline, kernel
from chainfield.native.strings import PackedStrings
from chainfield.runtime.store import require

_HEADER = struct.Struct("<4s5I")
_BYTE_ORDER = 0x62445371
_TABLES = 256
_RECORDS = _HEADER.size + 8 * _TABLES
_LOW = 0xFFFFFFFF


def size_of(strings: PackedStrings) -> int:
    """The length in bytes of the strings' table."""
    return _RECORDS + len(strings.data) + (9 + 16 + 4) * len(strings)


def encode(strings: PackedStrings) -> bytes:
    """The table of the strings, whose ids are their positions."""
    count, sizes = len(strings), np.diff(strings.bounds)
    places = strings.bounds + 9 * np.arange(count + 1)
    heads = np.stack([np.arange(count), sizes + 1], axis=1).astype("<u4")
    records, is_key = np.zeros(places[-1], np.uint8), np.ones(places[-1], bool)
    head_bytes = places[:-1, None] + np.arange(8)
    is_key[head_bytes] = is_key[places[1:] - 1] = False
    records[head_bytes], records[is_key] = heads.view(np.uint8), strings.data

    hashes = np.empty(count, np.int64)
    _hash_each(records, places[:-1] + 8, sizes + 1, hashes)
    slot_counts = 2 * np.bincount(hashes % _TABLES, minlength=_TABLES)
    firsts, slots = np.cumsum(slot_counts) - slot_counts, np.zeros((2 * count, 2), np.int64)
    offsets = _RECORDS + places[:-1]
    _fill_slots(hashes, offsets, firsts, slot_counts, slots)

    tables = _RECORDS + len(records)
    directory = np.stack([np.where(slot_counts, tables + 8 * firsts, 0), slot_counts], axis=1)
    header = _HEADER.pack(b"CQDB", size_of(strings), 0, _BYTE_ORDER, count, tables + 16 * count if count else 0)
    parts = directory.astype("<u4"), records, slots.astype("<u4"), offsets.astype("<u4")
    return header + b"".join(part.tobytes() for part in parts)


def decode(content: bytes, start: int, count: int) -> PackedStrings:
    """The `count` strings of the table at content[start], by id. Raises ValueError or struct.error if it is damaged."""
    magic, size, _, byte_order, listed, list_offset = _HEADER.unpack_from(content, start)
    require((magic, byte_order) == (b"CQDB", _BYTE_ORDER) and listed == count, "a table of names has a wrong header")
    outside = "a name lies outside its table"
    require(start + size <= len(content) and list_offset + 4 * count <= size, outside)
    table = np.frombuffer(content, np.uint8, size, start)
    offsets = np.frombuffer(content, "<u4", count, start + list_offset).astype(np.int64)
    require(np.all((offsets >= _RECORDS) & (offsets + 8 <= size)), outside)
    ids, sizes = table[offsets[:, None] + np.arange(8)].view("<u4").astype(np.int64).T
    ends = offsets + 7 + sizes
    require(np.all((sizes > 0) & (ends < size)) and sizes.sum() <= size, outside)
    require(np.array_equal(ids, np.arange(count)), "the names are out of order")
    strings = PackedStrings.from_slices(table, offsets + 8, ends)
    require(strings.data.all() and not table[ends].any(), "a name has a wrong length")
    return strings


@kernel
def _fill_slots(hashes: Array, offsets: Array, firsts: Array, slot_counts: Array, slots: Array) -> None:
    for index in range(len(hashes)):
        first, slot_count = firsts[hashes[index] % _TABLES], slot_counts[hashes[index] % _TABLES]
        slot = (hashes[index] >> 8) % slot_count
        while slots[first + slot, 1]:
            slot = (slot + 1) % slot_count
        slots[first + slot, 0], slots[first + slot, 1] = hashes[index], offsets[index]


@inline
def _word(data: Array, start: int, end: int) -> Any:
    """The four bytes at `start`, with zeros from `end` on."""
    word = 0
    for position in range(start, min(start + 4, end)):
        word |= int(np.int64(data[position])) << 8 * (position - start)
    return word


@inline
def _rotated(word: int, bits: int) -> int:
    return ((word << bits) | ((word & _LOW) >> (32 - bits))) & _LOW


@kernel
def _hash_each(data: Array, starts: Array, sizes: Array, hashes: Array) -> None:
    """Bob Jenkins's lookup3 (`hashlittle`) with the seed 0, for keys of one byte or more. Only 32 bits count."""
    for index in range(len(hashes)):
        end = starts[index] + sizes[index]
        a = b = c = 0xDEADBEEF + sizes[index]
        for at in range(starts[index], end, 12):
            a, b, c = a + _word(data, at, end), b + _word(data, at + 4, end), c + _word(data, at + 8, end)
            if at + 12 < end:
                for bits in (4, 6, 8, 16, 19, 4):
                    a, b, c = b, (c + b) & _LOW, (a - c) ^ _rotated(c, bits)
        for bits in (14, 11, 25, 16, 4, 14, 24):
            a, b, c = b, (c ^ b) - _rotated(b, bits), a
        hashes[index] = b & _LOW
