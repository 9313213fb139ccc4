"""What the rest of a text says of a word: how its stem is written elsewhere, and what stands beside it there."""

import numpy as np

from chainfield.document import Column
from chainfield.features.views import VIEWS, Words
from chainfield.native.jit import Array, as_kernel_array, inline, kernel

_NOWHERE = "-"
_SIGNS = ("small", "capital", "after capital", "before capital")
_SIGN_SETS = [
    ", ".join(sign for bit, sign in enumerate(_SIGNS) if bits >> bit & 1) or _NOWHERE
    for bits in range(2 ** len(_SIGNS))
]
_COUNTS = ["0", "1", "2-3", "4+"]
_SMALL, _CAPITAL = 1, 2
# A stem's tally has a count for each sign, and then these.
_USES, _FIRST, _SECOND, _TALLY_SIZE = range(len(_SIGNS), len(_SIGNS) + 4)
MENTION_FIELDS = ("case", "count", "before", "after")


def mention_columns(words: Column, sentence_bounds: Array, text_bounds: Array) -> dict[str, Column]:
    """Columns about each token's other mentions: the tokens of its text that share its stem.

    `case` is how they are written, and `count` how many they are. `before` and `after` are the words beside
    the first of them, for a token with a capital.
    """
    views = Words(words.values)
    numbers: dict[str | None, int] = {}
    stems = [numbers.setdefault(stem, len(numbers)) for stem in VIEWS["stem"](views)]
    initials = [_CAPITAL if word[:1].isupper() else _SMALL if word[:1].islower() else 0 for word in words.values]
    opens = np.zeros(len(words.codes) + 1, bool)
    opens[sentence_bounds] = True
    tallies, codes = np.empty((len(numbers), _TALLY_SIZE), np.int64), np.empty((4, len(words.codes)), np.int32)
    tokens = as_kernel_array(words.codes, np.int32)
    _describe_mentions(tokens, np.array([stems, initials], np.int64), opens, text_bounds, tallies, codes)
    beside = [*views.lower, _NOWHERE]
    return {
        "case": Column(_SIGN_SETS, codes[0]),
        "count": Column(_COUNTS, codes[1]),
        "before": Column(beside, codes[2]),
        "after": Column(beside, codes[3]),
    }


@kernel
def _describe_mentions(
    words: Array,  # (N,): each token's distinct word
    traits: Array,  # (2, distinct words): the number of its stem, and the case of its initial
    opens: Array,  # (N + 1,) bool: where sentences open
    text_bounds: Array,
    tallies: Array,  # room for each stem
    codes: Array,  # out (4, N), in the order of MENTION_FIELDS
) -> None:
    stems, initials, nowhere = traits[0], traits[1], traits.shape[1]
    for text in range(len(text_bounds) - 1):
        first, stop = text_bounds[text], text_bounds[text + 1]
        for token in range(first, stop):
            for item in range(_TALLY_SIZE):
                tallies[stems[words[token]], item] = 0
        for token in range(first, stop):
            tally, signs = tallies[stems[words[token]]], _signs_at(token, words, initials, opens)
            for sign in range(_USES):
                tally[sign] += signs[sign]
            if tally[_USES] < 2:
                tally[_FIRST + tally[_USES]] = token
            tally[_USES] += 1
        for token in range(first, stop):
            tally, signs = tallies[stems[words[token]]], _signs_at(token, words, initials, opens)
            codes[0, token] = 0
            for sign in range(_USES):
                if tally[sign] > signs[sign]:
                    codes[0, token] += 1 << sign
            others = tally[_USES] - 1
            codes[1, token] = 3 if others >= 4 else min(others, 2)
            other = tally[_SECOND] if tally[_FIRST] == token else tally[_FIRST]
            is_known = others > 0 and initials[words[token]] == _CAPITAL
            codes[2, token] = words[other - 1] if is_known and not opens[other] else nowhere
            codes[3, token] = words[other + 1] if is_known and not opens[other + 1] else nowhere


@inline
def _signs_at(token: int, words: Array, initials: Array, opens: Array) -> tuple[bool, bool, bool, bool]:
    """Which of `_SIGNS` a token shows. A capital that opens a sentence says nothing."""
    is_capital = initials[words[token]] == _CAPITAL
    is_telling = is_capital and not opens[token]
    after_capital = is_telling and initials[words[token - 1]] == _CAPITAL
    before_capital = is_capital and not opens[token + 1] and initials[words[token + 1]] == _CAPITAL
    return initials[words[token]] == _SMALL, is_telling, after_capital, before_capital
