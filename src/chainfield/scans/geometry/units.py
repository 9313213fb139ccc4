"""Cutting a scan's text so that each amount and each date is one token. No value can then be a part of one."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import regex

from chainfield.data.normalize import normalize_with_offsets
from chainfield.document import WORD, Column, Document
from chainfield.scans.values.amounts import amount_pattern
from chainfield.scans.values.dates import find_dates
from chainfield.scans.values.text import UNSPACED


def cut_into_units(document: Document) -> Document:
    """Raw text as one sentence. The tokens have their plain spelling, and their offsets are those of the text."""
    plain = normalize_with_offsets(document.text)
    spans = list(_spans(plain.text))
    words = Column.of(plain.text[start:end] for start, end in spans)
    offsets = plain.original_offsets(np.array(spans, np.int64).reshape(-1, 2))
    return replace(document, columns={WORD: words}, raw_offsets=offsets, sentence_bounds=np.array([0, len(words)]))


def _spans(text: str) -> Iterator[tuple[int, int]]:
    position = 0
    for start, end in find_dates(text):
        yield from (match.span() for match in _token().finditer(text, position, start))
        yield start, end
        position = end
    yield from (match.span() for match in _token().finditer(text, position))


@cache
def _token() -> regex.Pattern[str]:
    word = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+"
    joined_digits = r"\d+(?:[-/:.,]\d+)*"  # a time of day, or an id such as 2024-0017
    return regex.compile(rf"(?V1)(?=\S)(?:{word}|{amount_pattern()}|{joined_digits}|\.{{2,}}|\S\p{{M}}*)")
