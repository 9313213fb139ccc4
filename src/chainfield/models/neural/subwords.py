"""Words as an encoder's sub-words, and long runs of sub-words as overlapping windows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from chainfield.models.neural.tokens import both_ends
from chainfield.native.jit import Array

WORD_START = "\N{LOWER ONE EIGHTH BLOCK}"  # SentencePiece's mark for a space


@dataclass(frozen=True)
class EncoderInput:
    """What an encoder expects around its input."""

    length: int  # the most positions, with `before` and `after`
    before: list[int]
    after: list[int]
    padding: int
    unknown: int  # stands for a word that gives no sub-word
    spaced: bool  # False where the tokens are characters

    @property
    def room(self) -> int:
        """How many sub-words fit in one window."""
        return self.length - len(self.before) - len(self.after)


def split_words(tokenizer: Any, words: Sequence[str], layout: EncoderInput) -> list[list[int]]:
    """Each word's sub-words: at least one."""
    # Byte-level vocabularies spell a word with the space before it. No tokeniser takes a lone surrogate.
    texts = [(" " * layout.spaced + word).encode(errors="replace").decode() for word in words]
    pieces = [tokenizer.encode(text, add_special_tokens=False).ids for text in texts]
    if not layout.spaced:
        word_start = tokenizer.token_to_id(WORD_START)
        pieces = [[piece for piece in word if piece != word_start] for word in pieces]
    return [both_ends(word) or [layout.unknown] for word in pieces]


def windows(first: int, stop: int, room: int) -> Iterator[tuple[int, int, int, int]]:
    """Cover first:stop. Each item is a window's range, then the range within it whose vectors are used.

    A used position has a sixth of a window or more on each side, except near `first` and `stop`.
    """
    margin, covered = room // 6, first
    while covered < stop:
        start = max(first, min(covered - margin, stop - room))
        end = min(start + room, stop)
        used_until = stop if end == stop else end - margin
        yield start, end, covered, used_until
        covered = used_until


def lay_out(pieces: Array, bounds: Array, layout: EncoderInput) -> tuple[Array, Array, Array]:
    """Sentences of sub-words as W windows: ids (W, L), where they are not padding, and where a vector is used.

    The used positions, read row by row, are `pieces` in order.
    """
    ranges = [window for first, stop in pairwise(bounds.tolist()) for window in windows(first, stop, layout.room)]
    width = layout.length - layout.room + max(end - start for start, end, _, _ in ranges)
    ids = np.full((len(ranges), width), layout.padding, np.int64)
    filled, used = np.zeros((2, *ids.shape), bool)
    for row, (start, end, used_from, used_until) in enumerate(ranges):
        window, shift = [*layout.before, *pieces[start:end], *layout.after], len(layout.before) - start
        ids[row, : len(window)], filled[row, : len(window)] = window, True
        used[row, used_from + shift : used_until + shift] = True
    return ids, filled, used
