"""The words that introduce a value, such as `PO number`.

Where training saw only a few captions, nothing in it shows what a value under another caption is: any number in that
place would be taken. So the chance of a new caption is estimated from how rarely training met one, as in Witten and
Bell (1991), and a span under a new caption starts with those odds.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Self

import numpy as np

from chainfield.document import Document
from chainfield.native.jit import Array
from chainfield.scans.geometry.tokens import lines_of
from chainfield.scans.values import cldr
from chainfield.scans.values.text import letters_and_digits

_CAPTION_WORDS = 2
_CAPTION_CHARACTERS = 4
_MOST_CAPTIONS = 3
_LEAST_DOCUMENTS = 10
_MISREAD_LIKENESS = 0.8
# The first caption is no sign that there are others, so it counts for this much.
_FIRST_CAPTION = 0.02


@dataclass(frozen=True)
class Captions:
    """The few captions that a field's values had in training."""

    texts: tuple[str, ...] = ()  # none if there were many
    documents: int = 0

    @classmethod
    def learn(cls, places: Iterable[tuple[Document, Sequence[int]]]) -> Self:
        """From documents, each with the first tokens of its value's occurrences."""
        texts: set[str] = set()
        count = 0
        for document, firsts in places:
            captions = captions_of(document)
            texts.update(captions[first] for first in firsts)
            count += 1
            if len(texts) > _MOST_CAPTIONS:
                return cls()
        return cls(tuple(sorted(texts)), count) if count >= _LEAST_DOCUMENTS and all(texts) else cls()

    def after(self, earlier: Self) -> Self:
        """Those of both, if each has only a few."""
        texts = {*earlier.texts, *self.texts}
        if not (earlier.texts and self.texts) or len(texts) > _MOST_CAPTIONS:
            return type(self)()
        return type(self)(tuple(sorted(texts)), earlier.documents + self.documents)

    def log_odds(self, document: Document) -> Array | float:
        """(n,): of a value that starts at each token."""
        if not self.texts:
            return 0.0
        captions = captions_of(document)
        is_known = {caption: any(_is_like(caption, text) for text in self.texts) for caption in set(captions)}
        novelty = (len(self.texts) - 1 + _FIRST_CAPTION) / self.documents
        return np.where([is_known[caption] for caption in captions], 0.0, math.log(novelty))


def captions_of(document: Document) -> list[str]:
    """For each token, the letters of the last words before it that share a line. A currency is no such word."""
    captions: list[str] = []
    words: list[str] = []
    caption, caption_line, currencies = "", 0, cldr.currencies()
    for token, line in zip(document.tokens, lines_of(document).tolist(), strict=True):
        captions.append(caption)
        if token[0].isalpha() and token not in currencies:
            if line != caption_line:
                words, caption_line = [], line
            words.append(letters_and_digits(token))
            # Scripts without spaces have a token for each character.
            caption = "".join(words[-_CAPTION_WORDS:] if len(token) > 1 else words[-_CAPTION_CHARACTERS:])
    return captions


def _is_like(caption: str, known: str) -> bool:
    """Whether a caption is the known one with more or fewer words, or misread."""
    if caption and (caption in known or known in caption):
        return True
    return abs(len(caption) - len(known)) < 2 and SequenceMatcher(None, caption, known).ratio() >= _MISREAD_LIKENESS
