"""Words cut into the pieces of a table, by taking the longest piece at each place.

That serves every family of tokeniser, and whole words too. It needs no library, costs a fraction of a microsecond a
word, and is as good a guide to a word as the table's own tokeniser (Hofmann, Schütze and Pierrehumbert, 2022).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from chainfield.native.fingerprints import BASE, UNKNOWN, FingerprintIndex, fingerprint_slices, probe
from chainfield.native.jit import Array, inline, kernel
from chainfield.native.strings import PackedStrings

_LONGEST_PIECE = 64  # in bytes
_MOST_PIECES = 8  # of one word; the rest of a long address says little
_SPACE = np.uint64(ord(" ") + 1)  # its fingerprint


@dataclass(frozen=True, eq=False)
class Pieces:
    """Word w of W has the pieces in starts[w]:starts[w + 1], and perhaps none."""

    starts: Array  # (W + 1,) int64
    rows: Array  # int32: each piece's row in the table


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The pieces of a table, numbered as its rows are."""

    index: FingerprintIndex
    is_cased: bool

    @classmethod
    def of(cls, pieces: list[bytes], is_cased: bool) -> tuple["Vocabulary", Array]:
        """The vocabulary, and the position in `pieces` of each of its rows."""
        bounds = np.cumsum([0, *map(len, pieces)])
        data = np.frombuffer(bytearray().join(pieces), np.uint8)
        fingerprints, positions = np.unique(fingerprint_slices(data, bounds[:-1], bounds[1:]), return_index=True)
        order = np.argsort(positions)
        return cls(FingerprintIndex(fingerprints[order]), is_cased), positions[order]

    def split(self, words: list[str]) -> Pieces:
        """The pieces of each word. Characters that no piece has are passed over."""
        packed = PackedStrings.of(words if self.is_cased else map(str.lower, words))
        starts = np.zeros(len(words) + 1, np.int64)
        rows = np.empty(_MOST_PIECES * len(words), np.int32)
        scratch = np.empty(_LONGEST_PIECE, np.uint64), np.empty(1, np.int32)
        _split(self.index.table(), packed.data, packed.bounds, scratch, starts, rows)
        return Pieces(starts, rows[: starts[-1]])


@inline
def _longest_piece(table: Any, text: Array, before: Any, least: int, scratch: Any) -> tuple[int, int]:
    """The row and the size of the longest piece, of over `least` bytes, that is `before` and then a start of `text`."""
    (slots, shift, known), (prefixes, found) = table, scratch
    fingerprint, longest = before, min(len(text), _LONGEST_PIECE)
    for position in range(longest):
        fingerprint = fingerprint * BASE + np.uint64(text[position]) + np.uint64(1)
        prefixes[position] = fingerprint
    for size in range(longest, least, -1):
        # A byte-level vocabulary has parts of characters too, but only its single bytes are worth a look-up.
        ends_a_character = size == len(text) or text[size] & 0xC0 != 0x80
        if ends_a_character or size == 1:
            probe(slots, shift, known, len(known), prefixes[size - 1 : size], False, found)
            if found[0] != UNKNOWN:
                return found[0], size
    return UNKNOWN, 0


@kernel
def _split(table: Any, data: Array, bounds: Array, scratch: Any, starts: Array, rows: Array) -> None:
    count = 0
    for word in range(len(bounds) - 1):
        position, end = bounds[word], bounds[word + 1]
        while position < end and count - starts[word] < _MOST_PIECES:
            text, row, size = data[position:end], UNKNOWN, 0
            if position == bounds[word]:
                row, size = _longest_piece(table, text, _SPACE, 0, scratch)
            if size < len(text):
                inner_row, inner_size = _longest_piece(table, text, np.uint64(0), size, scratch)
                if inner_row != UNKNOWN:
                    row, size = inner_row, inner_size
            if row != UNKNOWN:
                rows[count] = row
                count += 1
            position += max(size, 1)
        starts[word + 1] = count
