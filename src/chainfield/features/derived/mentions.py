"""What the rest of a text says of a word: how its stem is written elsewhere, and what stands beside it there."""

from collections.abc import Sequence

import numpy as np

from chainfield.document import Document, join_offsets, joined_bounds, one_sentence
from chainfield.features.derived.context import Context, Traits
from chainfield.features.view_sets import Measure
from chainfield.features.views import VIEWS
from chainfield.native.fingerprints import number_among_themselves
from chainfield.native.jit import Array, inline, kernel
from chainfield.native.scratch import release, scratch

_NOWHERE = "-"
_SIGNS = ("small", "capital", "after capital", "before capital")
_SIGN_SETS = [
    ", ".join(sign for bit, sign in enumerate(_SIGNS) if bits >> bit & 1) or _NOWHERE
    for bits in range(2 ** len(_SIGNS))
]
_COUNTS = ["0", "1", "2-3", "4+"]
_FIRST_COUNT, _FIRST_WORD = len(_SIGN_SETS), len(_SIGN_SETS) + len(_COUNTS)  # among the codes
_SMALL, _CAPITAL = 1, 2
# A stem's tally has a count for each sign, and then these.
_USES, _FIRST, _SECOND, _TALLY_SIZE = range(len(_SIGNS), len(_SIGNS) + 4)


def _case_of_initial(word: str) -> int:
    return _CAPITAL if word[:1].isupper() else _SMALL if word[:1].islower() else 0


class Mentions(Context):
    """Columns about each token's other mentions: the tokens of its text that share its stem.

    `case` is how they are written, and `count` how many they are. `before` and `after` are the words beside
    the first of them, for a token with a capital.
    """

    fields, trait_views = ("case", "count", "before", "after"), (VIEWS["stem"], Measure(_case_of_initial))
    spellings = _SIGN_SETS + _COUNTS

    def codes(self, traits: Traits, documents: Sequence[Document]) -> Array:
        # Where sentences merely stand side by side, each is a text: tags must not depend on how a file is read.
        texts = join_offsets([one_sentence(len(one)) if one.is_one_text else one.sentence_bounds for one in documents])
        codes = np.empty((len(self.fields), len(traits.words)), np.int32)
        _describe_mentions(*traits, joined_bounds(documents), texts, codes)
        return codes


@kernel
def _describe_mentions(
    of_words: Array,
    first_trait: int,
    words: Array,
    sentence_bounds: Array,
    text_bounds: Array,
    codes: Array,  # out (4, N)
) -> None:
    initials, count = of_words[:, first_trait + 1, 0], len(words)
    fingerprints, stems = scratch(count, np.uint64), scratch(count, np.int32)
    for token in range(count):
        fingerprints[token] = of_words[words[token], first_trait, 0]
    stem_count = number_among_themselves(fingerprints, min(count, len(of_words)), stems)
    tallies, opens = scratch((stem_count, _TALLY_SIZE), np.int64), scratch(count + 1, np.bool_)
    opens.fill(False)
    for bound in sentence_bounds:
        opens[bound] = True
    for text in range(len(text_bounds) - 1):
        first, stop = text_bounds[text], text_bounds[text + 1]
        for token in range(first, stop):
            for item in range(_TALLY_SIZE):
                tallies[stems[token], item] = 0
        for token in range(first, stop):
            tally, signs = tallies[stems[token]], _signs_at(token, words, initials, opens)
            for sign in range(_USES):
                tally[sign] += signs[sign]
            if tally[_USES] < 2:
                tally[_FIRST + tally[_USES]] = token
            tally[_USES] += 1
        for token in range(first, stop):
            tally, signs = tallies[stems[token]], _signs_at(token, words, initials, opens)
            codes[0, token] = 0
            for sign in range(_USES):
                if tally[sign] > signs[sign]:
                    codes[0, token] += 1 << sign
            others = tally[_USES] - 1
            codes[1, token] = _FIRST_COUNT + (3 if others >= 4 else min(others, 2))
            other = tally[_SECOND] if tally[_FIRST] == token else tally[_FIRST]
            is_known = others > 0 and initials[words[token]] == _CAPITAL
            # The code 0, of no signs, is spelled _NOWHERE.
            codes[2, token] = _FIRST_WORD + words[other - 1] if is_known and not opens[other] else 0
            codes[3, token] = _FIRST_WORD + words[other + 1] if is_known and not opens[other + 1] else 0
    release(fingerprints, stems, tallies, opens)


@inline
def _signs_at(token: int, words: Array, initials: Array, opens: Array) -> tuple[bool, bool, bool, bool]:
    """Which of `_SIGNS` a token shows. A capital that opens a sentence says nothing."""
    is_capital = initials[words[token]] == _CAPITAL
    is_telling = is_capital and not opens[token]
    after_capital = is_telling and initials[words[token - 1]] == _CAPITAL
    before_capital = is_capital and not opens[token + 1] and initials[words[token + 1]] == _CAPITAL
    return initials[words[token]] == _SMALL, is_telling, after_capital, before_capital
