"""Tokens that a treebank takes for several words, such as English `don't` (do, n't) and French `du` (de, le)."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Self

import numpy as np
import regex

from chainfield.data.normalize import normalize
from chainfield.data.wrapping import UNSPACED
from chainfield.document import Document

# An affix is cut from new tokens if it was from so many distinct ones, and from this share of all that have it.
_LEAST_WITH_PREFIX, _LEAST_WITH_SUFFIX, _LEAST_SHARE = 10, 3, 0.6
_LETTER = rf"[\p{{L}}\p{{M}}--{UNSPACED}]"
_PARTS_OF_A_TOKEN = regex.compile(rf"{_LETTER}\0'?{_LETTER}", regex.VERSION1)


@dataclass(frozen=True)
class Multiwords:
    """How to part tokens into their words. All is in lower case."""

    known: tuple[str, ...] = ()  # a token and its words, between tabs; a token of one word is an exception to an affix
    prefixes: tuple[str, ...] = ()
    suffixes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not all("\t" in entry and all(entry.split("\t")) for entry in self.known):
            raise ValueError("its table of multiword tokens is invalid")

    @classmethod
    def learn(cls, counts: Counter[str]) -> Self:
        """From how often each token occurs. One that has several words is followed by them, between tabs."""
        readings = (entry.split("\t") for entry, _ in reversed(counts.most_common()))
        usual = {token: words or [token] for token, *words in readings if token and all(words)}
        joined = [words for token, words in usual.items() if len(words) > 1 and "".join(words) == token]
        all_tokens = "\t".join(["", *usual, ""])

        def productive(affixes: Counter[str], least: int, place: str) -> tuple[str, ...]:
            common = [affix for affix, count in sorted(affixes.items()) if count >= least]
            return tuple(one for one in common if affixes[one] >= _LEAST_SHARE * all_tokens.count(place.format(one)))

        prefixes = productive(Counter(words[0] for words in joined), _LEAST_WITH_PREFIX, "\t{}")
        suffixes = productive(Counter(words[-1] for words in joined), _LEAST_WITH_SUFFIX, "{}\t")
        by_affixes = cls((), prefixes, suffixes)
        known = ["\t".join([token, *words]) for token, words in usual.items() if by_affixes.words_of(token) != words]
        return cls(tuple(sorted(known)), prefixes, suffixes)

    def may_part(self, token: str) -> bool:
        """A quick test, which passes every token that has several words."""
        lower = token.lower()
        return lower in self._known or lower.endswith(self.suffixes) or lower.startswith(self.prefixes)

    def words_of(self, token: str) -> list[str]:
        """The token's words, in its letter case."""
        if not self.may_part(token):
            return [token]
        lower = token.lower()
        words = self._known.get(lower) or self._without_affixes(lower)
        if len(words) == 1:
            return [token]
        if "".join(words) == lower and len(lower) == len(token):
            return [token[start:end] for start, end in word_places(token, words)]
        if token.isupper() and len(token) > 1:
            return [word.upper() for word in words]
        return [words[0].capitalize() if token[0].isupper() else words[0], *words[1:]]

    @cached_property
    def _known(self) -> dict[str, list[str]]:
        return {token: words for token, *words in (entry.split("\t") for entry in self.known)}

    def _without_affixes(self, token: str) -> list[str]:
        suffix = max((suffix for suffix in self.suffixes if token[1:].endswith(suffix)), key=len, default="")
        rest = token.removesuffix(suffix)
        prefix = max((prefix for prefix in self.prefixes if rest[:-1].startswith(prefix)), key=len, default="")
        return [word for word in (prefix, rest.removeprefix(prefix), suffix) if word]


def word_places(token: str, words: list[str]) -> list[tuple[int, int]]:
    """Each word's share of the token's characters. As far as they last, each gets at least one."""
    ends = enumerate(accumulate(map(len, words[:-1])), 1)
    cuts = [min(max(min(end, len(token) - len(words) + number), number), len(token)) for number, end in ends]
    return list(pairwise([0, *cuts, len(token)]))


def multiwords_in(document: Document) -> dict[int, int]:
    """The words of cut text that were written as one token: by the first of them, how many they are."""
    offsets, sizes = document.offsets, {}
    first_of: dict[int, int] = {}
    touching = np.flatnonzero(offsets[1:, 0] == offsets[:-1, 1]) + 1
    for word in np.setdiff1d(touching, document.sentence_bounds).tolist():
        if _PARTS_OF_A_TOKEN.search(normalize(f"{document.tokens[word - 1]}\0{document.tokens[word]}")):
            first = first_of[word] = first_of.get(word - 1, word - 1)
            sizes[first] = word - first + 1
    return sizes
