"""Words cut into the pieces of a table, by taking the longest piece at each place.

That serves every family of tokeniser, and whole words too. It needs no library, costs a fraction of a microsecond a
word, and is as good a guide to a word as the table's own tokeniser (Hofmann, Schütze and Pierrehumbert, 2022).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from chainfield.native.fingerprints import BASE, FINDING, UNKNOWN, FingerprintIndex, fingerprint_slices, probe
from chainfield.native.jit import Array, inline, kernel
from chainfield.native.strings import PackedStrings

_LONGEST_PIECE = 64  # in bytes
_NO_CEILING = 2 * _LONGEST_PIECE + 2
_MOST_PIECES = 8  # of one word; the rest of a long address says little
_SPACE = np.uint64(ord(" ") + 1)  # its fingerprint
# Most prefixes of a word are no piece. A filter with a bit for each hash says so, and is small enough to stay in cache.
_FILTER_HASH_BITS = 21
_FILTER_FACTOR, _FILTER_SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(64 - _FILTER_HASH_BITS)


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
        rows, starts = np.full((len(words), _MOST_PIECES), UNKNOWN, np.int32), np.zeros(len(words) + 1, np.int64)
        scratch = np.empty((4, len(words)), np.int64), np.empty(len(words), np.uint64), np.empty(len(words), np.int32)
        _split(self.index.table(), self._filter, packed.data, packed.bounds, scratch, starts[1:], rows)
        return Pieces(starts.cumsum(), rows[rows != UNKNOWN])

    @cached_property
    def _filter(self) -> Array:
        """Bits in uint8, set for the hashes of all the pieces (Bloom, 1970)."""
        bits = np.zeros(2**_FILTER_HASH_BITS, bool)
        bits[self.index.fingerprints * _FILTER_FACTOR >> _FILTER_SHIFT] = True
        return np.packbits(bits, bitorder="little")


@inline
def _best_guess(filter_bits: Array, text: Array, has_space: int, ceiling: int) -> tuple[int, Any]:
    """The merit and the fingerprint of the longest start of `text` that passes the filter; a merit of 0 if none does.

    A merit is twice the size, and one more with the space in front. Only those below `ceiling` count.
    """
    fingerprint = _SPACE if has_space else np.uint64(0)
    best_merit, best_fingerprint = 0, fingerprint
    for size in range(1, min(len(text), (ceiling - has_space - 1) // 2) + 1):
        fingerprint = fingerprint * BASE + np.uint64(text[size - 1]) + np.uint64(1)
        # A byte-level vocabulary has parts of characters too, but only its single bytes are worth a look-up.
        if size == len(text) or size == 1 or text[size] & 0xC0 != 0x80:
            bit = fingerprint * _FILTER_FACTOR >> _FILTER_SHIFT
            if filter_bits[bit >> np.uint64(3)] >> (bit & np.uint64(7)) & np.uint64(1):
                best_merit, best_fingerprint = 2 * size + has_space, fingerprint
    return best_merit, best_fingerprint


@kernel
def _split(
    table: Any, filter_bits: Array, data: Array, bounds: Array, scratch: Any, counts: Array, rows: Array
) -> None:
    """In each round every unfinished word guesses its next piece. One search checks them all, so its waits overlap."""
    slots, shift, known = table
    state, guesses, found = scratch
    unfinished, positions, ceilings, merits = state[0], state[1], state[2], state[3]
    count = 0
    for word in range(len(counts)):
        positions[word], ceilings[word] = bounds[word], _NO_CEILING
        if bounds[word] < bounds[word + 1]:
            unfinished[count] = word
            count += 1
    while count:
        for place in range(count):
            word = unfinished[place]
            text = data[positions[word] : bounds[word + 1]]
            merits[place], guesses[place] = _best_guess(filter_bits, text, 0, ceilings[word])
            if positions[word] == bounds[word]:
                merit, guess = _best_guess(filter_bits, text, 1, ceilings[word])
                if merit > merits[place]:
                    merits[place], guesses[place] = merit, guess
        probe(slots, shift, known, len(known), guesses[:count], FINDING, found)
        remaining = 0
        for place in range(count):
            word = unfinished[place]
            if merits[place] == 0:
                positions[word] += 1
                ceilings[word] = _NO_CEILING
            elif found[place] == UNKNOWN:
                ceilings[word] = merits[place]
            else:
                rows[word, counts[word]] = found[place]
                counts[word] += 1
                positions[word] += merits[place] // 2
                ceilings[word] = _NO_CEILING
            if positions[word] < bounds[word + 1] and counts[word] < _MOST_PIECES:
                unfinished[remaining] = word
                remaining += 1
        count = remaining
