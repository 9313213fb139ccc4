"""Raw text into tokens and sentences that keep their offsets."""

import numpy as np
import regex

from chainfield.document import WORD, Column, Document

_TOKEN = regex.compile(r"\d+(?:[.,:]\d+)+|\w+(?:[-'’]\w+)*|\.{2,}|(?!\s)\X")
_SENTENCE_END = regex.compile(r"[\n\r]|[.!?…]\s+(?=\p{Lu})|[。！？]")


def tokenize(text: str) -> Document:
    """Words, numbers and single marks. A line break ends a sentence; so does . ! or ? before a capital."""
    offsets = np.array([match.span() for match in _TOKEN.finditer(text)], np.int64).reshape(-1, 2)
    breaks = np.searchsorted(offsets[:, 0], [match.end() for match in _SENTENCE_END.finditer(text)])
    bounds = np.array(sorted({0, *breaks.tolist(), len(offsets)}), np.int64)
    words = Column.of(text[start:end] for start, end in offsets.tolist())
    return Document({WORD: words}, bounds, raw_text=text, raw_offsets=offsets)
