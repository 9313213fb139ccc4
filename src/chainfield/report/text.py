"""A document's text with its spans or tags marked."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from chainfield.document import Document, Span
from chainfield.report.rendering import is_right_to_left, render
from chainfield.runtime.limits import MAX_SPAN_LAYERS

NOTEBOOK_TOKENS, NOTEBOOK_CHARACTERS = 1000, 6000


class Piece(NamedTuple):
    """A token, or the part of one that is on one side of a span's edge; or else what lies between tokens."""

    text: str
    token: int | None = None
    tag: str | None = None
    confidence: float | None = None


class Stretch(NamedTuple):
    """The pieces of one span, or of the text between two."""

    span: Span | None
    pieces: list[Piece]
    inner: list["Stretch"]  # in place of the pieces, where the span has others inside


class _Nest(NamedTuple):
    span: Span
    inner: list["_Nest"]


class Line(NamedTuple):
    """One sentence, and the direction that it is written in."""

    right_to_left: bool
    runs: list[Stretch]


@dataclass(frozen=True)
class MarkedText:
    """What the macro in `text.html` needs."""

    lines: list[Line]
    shows_tags: bool  # under each token; otherwise spans are marked
    overlapping: list[tuple[Span, str]]  # spans that cannot be marked, with their text


def document_html(document: Document) -> str:
    """A piece of HTML for a notebook: no script, and colours that suit a light or a dark theme."""
    stop = min(len(document), NOTEBOOK_TOKENS)
    # Without spans, tags that are all O have nothing to show.
    shows_tags = not document.spans and document.labels is not None and document.labels.used_values() != ["O"]
    text = mark(document, range(stop), shows_tags)
    left_out = len(document.text) - NOTEBOOK_CHARACTERS if document.is_raw else len(document) - stop
    unit = "character" if document.is_raw else "token"
    return render("document.html", text=text, hues=hues_of([text]), left_out=left_out, unit=unit)


def mark(document: Document, tokens: range, shows_tags: bool, first_number: int = 0) -> MarkedText:
    """A line for each sentence of some of a document's tokens, which are numbered from `first_number`.

    A document that has no tokens yet gets the first lines of its text.
    """
    text, (starts, ends) = document.text, document.offsets.T
    bounds = np.unique(np.clip(document.sentence_bounds, tokens.start, tokens.stop)).tolist()
    edges = [(int(starts[first]), int(ends[stop - 1])) for first, stop in pairwise(bounds)]
    if document.is_raw:
        edges = [line.span() for line in re.finditer(r"[^\r\n]+", text[:NOTEBOOK_CHARACTERS])]

    def pieces(start: int, end: int) -> Iterator[Piece]:
        for token in range(np.searchsorted(ends, start, "right"), np.searchsorted(starts, end)):
            if starts[token] > start:
                yield Piece(text[start : starts[token]])
            token_text, start = text[max(start, starts[token]) : min(end, ends[token])], min(end, ends[token])
            tag = None if document.labels is None else document.labels[token]
            confidence = None if document.confidences is None else float(document.confidences[token])
            yield Piece(token_text, first_number + token - tokens.start, tag, confidence)
        if start < end:
            yield Piece(text[start:end])

    def stretches(start: int, end: int, nests: list[_Nest]) -> Iterator[Stretch]:
        for nest, at in _cut(start, end, nests):
            if nest is not None and nest.inner:
                yield Stretch(nest.span, [], list(stretches(*at, nest.inner)))
            else:
                yield Stretch(None if nest is None else nest.span, list(pieces(*at)), [])

    in_view = (span for span in document.spans if edges and span.end > edges[0][0] and span.start < edges[-1][1])
    outermost, overlapping = _nested(in_view)
    lines = [Line(is_right_to_left(text[start:end]), list(stretches(start, end, outermost))) for start, end in edges]
    return MarkedText(lines, shows_tags, [(span, text[span.start : span.end]) for span in overlapping])


def hues_of(texts: Iterable[MarkedText]) -> Mapping[str, int]:
    """An angle on the colour wheel for each label. Steps of the golden angle keep a few of them far apart."""
    names: set[str] = set()
    for text in texts:
        runs = [run for line in text.lines for run in line.runs]
        while runs:
            run = runs.pop()
            runs += run.inner
            if run.span is not None:
                names.add(run.span.label)
            if text.shows_tags:
                names.update(piece.tag for piece in run.pieces if piece.tag is not None)
    return {name: round(215 + 137.5 * number) % 360 for number, name in enumerate(sorted(names))}


def _nested(spans: Iterable[Span]) -> tuple[list[_Nest], list[Span]]:
    """The outermost spans with those inside them; and the spans that cross the end of another, and cannot be marked."""
    outermost: list[_Nest] = []
    open_nests: list[_Nest] = []
    others: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        while open_nests and open_nests[-1].span.end <= span.start:
            open_nests.pop()
        if open_nests and (span.end > open_nests[-1].span.end or len(open_nests) == MAX_SPAN_LAYERS):
            others.append(span)
            continue
        nest = _Nest(span, [])
        (open_nests[-1].inner if open_nests else outermost).append(nest)
        open_nests.append(nest)
    return outermost, others


def _cut(start: int, end: int, nests: list[_Nest]) -> Iterator[tuple[_Nest | None, tuple[int, int]]]:
    """The characters start:end, cut at the edges of spans, which are in order and do not overlap."""
    for index in range(bisect_right(nests, start, key=lambda nest: nest.span.end), len(nests)):
        span = nests[index].span
        if span.start >= end:
            break
        if span.start > start:
            yield None, (start, span.start)
        yield nests[index], (max(start, span.start), min(end, span.end))
        start = min(end, span.end)
    if start < end:
        yield None, (start, end)
