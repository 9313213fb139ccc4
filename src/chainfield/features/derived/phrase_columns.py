"""What a list of phrases says of each token.

`starts`, `ends` and `through` are the longest match that starts at the token, ends there, and passes through it.
`place` is the token's place in the longest match of all.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from chainfield.document import Document, joined_bounds
from chainfield.features.derived.context import Context, Traits
from chainfield.features.derived.letters import LETTER_VIEWS, Letters
from chainfield.features.derived.phrases import NO_MATCH, Phrases
from chainfield.native.jit import Array, inline, kernel

_LONG = 6
# Each kind of phrase has a code for each of these.
_DETAILS = ("only", "first", "inner", "last", *map(str, range(1, _LONG)), f"{_LONG}+")
_CODES_PER_KIND = len(_DETAILS)
_ONLY, _FIRST, _INNER, _LAST, _ONE_TOKEN = range(5)


class PhraseColumns(Context):
    """The columns of one list."""

    fields, trait_views = ("place", "starts", "ends", "through"), LETTER_VIEWS

    def __init__(self, phrases: Phrases) -> None:
        self._phrases, self.spellings = phrases, spellings_of_matches(phrases.kinds)

    def codes(self, traits: Traits, documents: Sequence[Document]) -> Array:
        found = self._phrases.found(Letters(traits, joined_bounds(documents)), documents)
        return codes_of_matches(found, len(traits.words))


def spellings_of_matches(kinds: list[str]) -> list[str]:
    """What `codes_of_matches` stand for."""
    return [NO_MATCH, *(f"{detail} {kind}".strip() for kind in kinds for detail in _DETAILS)]


def codes_of_matches(found: Iterable[Array], token_count: int) -> Array:
    """(4, N) int32, from matches as `Phrases.found` gives them."""
    codes = np.zeros((len(PhraseColumns.fields), token_count), np.int32)
    for matches in found:
        _mark(matches, codes)
    return codes


@kernel
def _mark(matches: Array, codes: Array) -> None:
    first = 0
    for stop in range(1, len(matches) + 1):
        length = matches[first, 1] - matches[first, 0]
        if stop == len(matches) or matches[stop, 1] - matches[stop, 0] != length:
            _mark_one_length(matches[first:stop], length, codes)
            first = stop


@inline
def _mark_one_length(matches: Array, length: int, codes: Array) -> None:
    """Where these matches overlap, a first token wins over a last one, and that over an inner one."""
    place, starts, ends, through = codes[0], codes[1], codes[2], codes[3]
    size = _ONE_TOKEN + min(length, _LONG) - 1
    for turn in range(1, length + 1):
        step = turn % length  # the first token has the last turn
        for match in matches:
            token, kind = match[0] + step, 1 + match[2] * _CODES_PER_KIND
            if step == length - 1:
                ends[token], place[token] = kind + size, kind + _LAST
            elif step:
                through[token], place[token] = kind + size, kind + _INNER
            if step == 0:
                starts[token], place[token] = kind + size, kind + (_FIRST if length > 1 else _ONLY)
