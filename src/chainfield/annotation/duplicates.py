"""Texts that are copies of each other, exactly or nearly.

Copies may differ in case, spacing and punctuation. Near copies share most of their pairs of neighbouring words. They
are found by MinHash (Broder, 1997), so the time grows only with the amount of text. Two letters from one template
share most words too, yet each teaches something. So near copies must also agree in the words that are annotated.
"""

from collections.abc import Iterable
from hashlib import blake2b
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

import numpy as np
import regex

from chainfield.data.normalize import fold_case, normalize
from chainfield.native.jit import Array

_LEAST_SIMILARITY = 0.75  # Jaccard's: the share of all their items that two sets have in common
# Two texts are compared if they agree in every hash of some band. At the least similarity, 99.9% of pairs do.
_BANDS, _HASHES_IN_BAND = 16, 3
_MULTIPLIERS = np.random.default_rng(0).integers(2**63, size=(_BANDS * _HASHES_IN_BAND, 1), dtype=np.uint64) * 2 + 1
# In a script without spaces, each character stands for a word.
_UNSPACED = r"[\p{Ideographic}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}]"
_WORD = regex.compile(rf"[\w--{_UNSPACED}]+|{_UNSPACED}", regex.VERSION1)


class _Sketch(NamedTuple):
    pairs: Array  # the sorted hashes of a text's word pairs
    annotated: Array  # and those of its annotated words
    group: int


class DuplicateGroups:
    """Numbers texts as they come, from 0. A copy of an earlier text gets that one's number."""

    def __init__(self) -> None:
        self.count = 0
        self._by_key: dict[bytes, int] = {}
        self._by_band: dict[int, _Sketch] = {}

    def add(self, text: str, annotated: str = "") -> int:
        """The number of a text's group. `annotated` is the text of all its spans or values."""
        words = _words(text)
        key = blake2b(" ".join(words).encode(errors="surrogatepass"), digest_size=16).digest()
        if key not in self._by_key:
            self._by_key[key] = self._group_of_new_text(words, _words(annotated))
        return self._by_key[key]

    def _group_of_new_text(self, words: list[str], annotated_words: list[str]) -> int:
        pairs = _hashes(map(" ".join, pairwise(["", *words, ""])))
        sketch = _Sketch(pairs, _hashes(annotated_words), self.count)
        signature = (_MULTIPLIERS * pairs).min(axis=1).reshape(_BANDS, -1)
        signature[:, 0] ^= (_MULTIPLIERS[:_BANDS] * sketch.annotated).min(axis=1)
        bands = signature.sum(axis=1).tolist()
        for other in filter(None, map(self._by_band.get, bands)):
            if _are_similar(pairs, other.pairs) and _are_similar(sketch.annotated, other.annotated):
                return other.group
        self.count += 1
        for band in bands:
            self._by_band.setdefault(band, sketch)
        return sketch.group


def _words(text: str) -> list[str]:
    return _WORD.findall(fold_case(normalize(text))) or ["".join(text.split())]


def _hashes(strings: Iterable[str]) -> Array:
    return np.array(sorted({crc32(string.encode(errors="surrogatepass")) for string in strings}), np.uint64)


def _are_similar(first: Array, second: Array) -> bool:
    shared = len(np.intersect1d(first, second, assume_unique=True))
    return shared >= _LEAST_SIMILARITY * (len(first) + len(second) - shared)
