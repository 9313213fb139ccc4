"""Cutting a scan's text so that each amount and each date is one token. No value can then be a part of one."""

from dataclasses import replace
from functools import cache

import numpy as np
import regex

from chainfield.data.normalize import normalize_with_offsets
from chainfield.document import WORD, Column, Document
from chainfield.scans.values.amounts import amount_pattern
from chainfield.scans.values.dates import find_dates
from chainfield.scans.values.text import UNSPACED


def cut_into_units(document: Document, spaces_group: bool = True) -> Document:
    """Raw text as one sentence. The tokens have their plain spelling, and their offsets are those of the text."""
    plain = normalize_with_offsets(document.text)
    spans = _spans(plain.text, _token(spaces_group))
    words = Column.of([plain.text[start:end] for start, end in spans])
    offsets = plain.original_offsets(np.array(spans, np.int64).reshape(-1, 2))
    return replace(document, columns={WORD: words}, raw_offsets=offsets, sentence_bounds=np.array([0, len(words)]))


def _spans(text: str, token: regex.Pattern[str]) -> list[tuple[int, int]]:
    spans, position = [], 0
    for start, end in find_dates(text):
        spans += [*map(regex.Match.span, token.finditer(text, position, start)), (start, end)]
        position = end
    return [*spans, *map(regex.Match.span, token.finditer(text, position))]


@cache
def _token(spaces_group: bool) -> regex.Pattern[str]:
    word = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+"
    joined_digits = r"\d+(?:[-/:.,]\d+)*"  # a time of day, or an id such as 2024-0017
    return regex.compile(rf"(?V1)(?=\S)(?:{word}|{amount_pattern(spaces_group)}|{joined_digits}|\.{{2,}}|\S\p{{M}}*)")
