"""Finding phrases among tokens by their letters alone, whatever their case and spaces.

A phrase has no blank token at either end. It takes one more token only while it has fewer than `most_characters`.
"""

from typing import NamedTuple

import numpy as np

from chainfield.document import Column
from chainfield.features.derived.context import Traits
from chainfield.features.view_sets import Length, ViewSet
from chainfield.features.views import Form
from chainfield.native.fingerprints import FINDING, UNKNOWN, FingerprintIndex, probe
from chainfield.native.jit import Array, kernel
from chainfield.native.scratch import release, scratch


def bare(text: str) -> str:
    """What is left of a text to match."""
    return "".join(text.casefold().split())


LETTER_VIEWS = Form(bare), Length(Form(bare))
_LETTER_VIEW_SET = ViewSet(LETTER_VIEWS)


class Letters(NamedTuple):
    """N tokens as phrases are matched against them."""

    traits: Traits  # of LETTER_VIEWS
    sentence_bounds: Array

    @classmethod
    def of(cls, words: Column, bounds: Array) -> "Letters":
        """Prepare the tokens of sentences with these `bounds`."""
        return cls(Traits.of(_LETTER_VIEW_SET, words), bounds)

    def as_phrases(self, starts: Array, ends: Array, most_characters: int) -> tuple[Array, Array]:
        """The fingerprints (M,) of some short runs of tokens, and (M,) bool: which of them could be found again."""
        of_words, first, words = self.traits
        (fingerprints, powers), sizes = of_words[words, first].T, of_words[words, first + 1, 0]
        joined = np.zeros(len(starts), np.uint64)
        for step in range((ends - starts).max(initial=0)):
            [longer] = np.nonzero(starts + step < ends)
            tokens = starts[longer] + step
            joined[longer] = joined[longer] * powers[tokens] + fingerprints[tokens]
        size_before = np.cumsum(sizes) - sizes
        is_short = size_before[ends - 1] - size_before[starts] < most_characters
        return joined, is_short & (sizes[starts] > 0) & (sizes[ends - 1] > 0)

    def matches(self, phrases: FingerprintIndex, kinds: Array, most_tokens: int, most_characters: int) -> Array:
        """(M, 3) int64: the first token, the end and the kind of each match, from the shortest.

        `kinds` (int32) has a number for each of the phrases.
        """
        tokens = *self.traits, self.sentence_bounds
        found = np.empty((len(self.traits.words), 3), np.int64)
        # Seldom are there more matches than tokens. If so, the first search has counted them.
        while (total := _find(*tokens, *phrases.table(), kinds, most_tokens, most_characters, found)) > len(found):
            found = np.empty((total, 3), np.int64)
        return found[:total]


@kernel
def _find(
    of_words: Array,
    first_trait: int,
    words: Array,
    bounds: Array,
    slots: Array,
    shift: int,
    known: Array,
    kinds: Array,
    most_tokens: int,
    most_characters: int,
    found: Array,  # out, as far as there is room
) -> int:
    spellings, word_sizes = of_words[:, first_trait], of_words[:, first_trait + 1, 0]
    # For each run of tokens that may still grow into a phrase: these three, its fingerprint, and its row in the table.
    runs = scratch((3, len(words)), np.int64)
    starts, sentence_ends, sizes = runs[0], runs[1], runs[2]
    joined, rows = scratch(len(words), np.uint64), scratch(len(words), np.int32)
    run_count = total = 0
    for sentence in range(len(bounds) - 1):
        for token in range(bounds[sentence], bounds[sentence + 1]):
            if word_sizes[words[token]]:
                starts[run_count], sentence_ends[run_count] = token, bounds[sentence + 1]
                sizes[run_count] = joined[run_count] = 0
                run_count += 1
    for length in range(1, most_tokens + 1):
        for run in range(run_count):
            word = words[starts[run] + length - 1]
            joined[run] = joined[run] * spellings[word, 1] + spellings[word, 0]
            sizes[run] += np.int64(word_sizes[word])
        probe(slots, shift, known, len(known), joined[:run_count], FINDING, rows)
        growing = 0
        for run in range(run_count):
            start, end = starts[run], starts[run] + length
            if rows[run] != UNKNOWN and word_sizes[words[end - 1]]:
                if total < len(found):
                    found[total, 0], found[total, 1], found[total, 2] = start, end, kinds[rows[run]]
                total += 1
            if end < sentence_ends[run] and sizes[run] < most_characters:
                starts[growing], sentence_ends[growing] = start, sentence_ends[run]
                sizes[growing], joined[growing] = sizes[run], joined[run]
                growing += 1
        run_count = growing
    release(runs, joined, rows)
    return total
