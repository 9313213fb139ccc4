"""What the rest of a text says of a word: how its stem is written elsewhere, and what stands beside it there."""

import numpy as np

from chainfield.document import Column
from chainfield.features.views import VIEWS, Words
from chainfield.native.jit import Array

_NOWHERE = "-"
_SIGNS = ("small", "capital", "after capital", "before capital")
_SIGN_SETS = [
    ", ".join(sign for bit, sign in enumerate(_SIGNS) if bits >> bit & 1) or _NOWHERE
    for bits in range(2 ** len(_SIGNS))
]
MENTION_FIELDS = ("case", "count", "before", "after")


def mention_columns(words: Column, sentence_bounds: Array, text_bounds: Array) -> dict[str, Column]:
    """Columns about each token's other mentions: the tokens of its text that share its stem.

    `case` is how they are written, and `count` how many they are. `before` and `after` are the words beside
    the first of them, for a token with a capital.
    """
    views, count = Words(words.values), len(words)
    stems = Column.of(VIEWS["stem"](views))  # type: ignore[arg-type]
    texts = np.repeat(np.arange(len(text_bounds) - 1), np.diff(text_bounds))
    _, firsts, groups = np.unique(texts * len(stems.values) + stems.codes[words.codes], True, True)
    opens = np.zeros(count + 1, bool)
    opens[sentence_bounds] = True
    capital = np.array([word[:1].isupper() for word in words.values], bool)[words.codes]
    small = np.array([word[:1].islower() for word in words.values], bool)[words.codes]
    # A capital that opens a sentence says nothing.
    telling = capital & ~opens[:-1]
    signs = small, telling, telling & np.roll(capital, 1), capital & np.roll(telling, -1)
    case = np.zeros(count, np.int32)
    for bit, sign in enumerate(signs):
        case[np.bincount(groups, sign)[groups] > sign] += 1 << bit
    others = np.searchsorted([1, 2, 4], np.bincount(groups)[groups] - 1, "right").astype(np.int32)

    tokens, seconds = np.arange(count), np.full(len(firsts), count)
    is_first = firsts[groups] == tokens
    np.minimum.at(seconds, groups[~is_first], tokens[~is_first])
    other = np.where(is_first, seconds[groups], firsts[groups])
    known, other = capital & (other < count), np.minimum(other, count - 1)
    beside, nowhere = [*views.lower, _NOWHERE], np.int32(len(words.values))
    return {
        "case": Column(_SIGN_SETS, case),
        "count": Column(["0", "1", "2-3", "4+"], others),
        "before": Column(beside, np.where(known & ~opens[other], words.codes[other - 1], nowhere)),
        "after": Column(beside, np.where(known & ~opens[other + 1], words.codes[(other + 1) % max(count, 1)], nowhere)),
    }
