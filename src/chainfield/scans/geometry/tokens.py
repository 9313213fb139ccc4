"""A scan's text as tokens that keep their boxes, and ready tokens in reading order and back."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import regex

from chainfield.document import WORD, Alternative, Column, Document
from chainfield.labels import Scheme, TokenSpans
from chainfield.native.jit import Array
from chainfield.pages import Layout, Page
from chainfield.scans.geometry.order import blocks_of, rows_of, runs_right_to_left
from chainfield.scans.values.text import UNSPACED

# A year that OCR has joined to a time of day, as in 201814:30, ends a number.
_NUMBER = r"(?:\d{1,4}\.){0,2}(?:\d{4}|\d\d)(?=\d\d?:\d\d)|\d+(?:[.,]\d+)*"
# A model stores the name of its pattern. To cut scans otherwise, add the next version.
TOKEN_PATTERNS = {
    # Fine tokens are the same however OCR spaces `No.7` or `USD9.90`.
    "fine.v1": rf"(?V1){_NUMBER}|[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+|\.{{2,}}|\S\p{{M}}*",
    "words.v1": rf"(?:[^\s{UNSPACED}](?<!\p{{L}}:))+(?:(?<=\p{{L}}):)?|\S\p{{M}}*",
}
# These tokens have no single pattern: each amount and each date is one. They need to know of wide gaps.
UNITS = "units.v1"
# The same, for tables in which a single space parts a count from a price: `2 450.00` is then two amounts.
UNITS_APART = "units-apart.v1"
UNIT_TOKENS = (UNITS, UNITS_APART)
# A gap between pieces is wide if it is more than so many of their characters.
_WIDEST_SPACE = 1.5
_WIDE_SPACE = regex.compile(r"\s{2,}|\t")


@cache
def cut_by(name: str) -> Callable[[Document], Document]:
    """A function that cuts raw text into the tokens of one of `UNIT_TOKENS` or `TOKEN_PATTERNS`, as one sentence."""
    if name in UNIT_TOKENS:
        from chainfield.scans.geometry.units import cut_into_units  # only models of fields need it

        return partial(cut_into_units, spaces_group=name == UNITS)
    pattern = regex.compile(TOKEN_PATTERNS[name])

    def cut(document: Document) -> Document:
        offsets = np.array([match.span() for match in pattern.finditer(document.text)], np.int64).reshape(-1, 2)
        words = Column.of(pattern.findall(document.text))
        return replace(document, columns={WORD: words}, raw_offsets=offsets, sentence_bounds=np.array([0, len(words)]))

    return cut


def read_pages(
    document: Document, cut: Callable[[Document], Document], by_blocks: bool, marks_gaps: bool = False
) -> Document:
    """A scan's text in reading order, `cut` into tokens. Each token gets its share of its piece's box.

    With `marks_gaps` the text has a tab for each wide gap within a line, and a form feed after each page.
    """
    pages, texts, owners, boxes = document.require_layout().pages, [], [], []
    for number, page in enumerate(pages):
        lines = blocks_of(page) if by_blocks else rows_of(page)
        if marks_gaps:
            texts += _with_gaps(page, lines)
        else:
            texts += [
                " ".join(page.texts[piece].split()) + " \n"[piece == line[-1]] for line in lines for piece in line
            ]
        pieces = [piece for line in lines for piece in line]
        owners += [(number, piece) for piece in pieces]
        boxes.append(page.boxes[pieces])
    blank = replace(document, columns={}, labels=None, spans=[], raw_text="".join(texts)[:-1], raw_offsets=None)
    tokens = cut(replace(blank, sentence_bounds=np.zeros(1, np.int64)))

    lengths = np.array(list(map(len, texts)), np.int64)
    starts, piece_boxes = np.cumsum(lengths) - lengths, np.concatenate([np.empty((0, 4)), *boxes])
    is_mirrored = np.array(list(map(runs_right_to_left, texts)), bool)

    def share_of(piece: Array) -> Array:
        """(n, 4): the part of a piece's box that each token covers."""
        shares = np.clip((tokens.offsets - starts[piece, None]) / np.maximum(lengths[piece, None] - 1, 1), 0.0, 1.0)
        shares[is_mirrored[piece]] = 1 - shares[is_mirrored[piece], ::-1]
        parts = piece_boxes[piece]
        parts[:, ::2] = parts[:, :1] + shares * (parts[:, 2:3] - parts[:, :1])
        return parts

    piece, last_piece = np.searchsorted(starts, tokens.offsets - [0, 1], "right").T - 1
    token_boxes = share_of(piece)
    if marks_gaps:  # an amount or a date may be made of several pieces
        ends = share_of(last_piece)
        token_boxes = np.hstack([np.minimum(token_boxes, ends)[:, :2], np.maximum(token_boxes, ends)[:, 2:]])
    page_of, piece_of = np.array(owners, np.int64).reshape(-1, 2)[piece].T
    bounds = np.union1d(tokens.sentence_bounds, np.searchsorted(page_of, range(len(pages))))
    return replace(tokens, sentence_bounds=bounds, layout=Layout(pages, page_of, piece_of, token_boxes))


def lines_of(document: Document) -> Array:
    """(n,): the line of its text on which each token of a scan starts, counted through all its pages."""
    breaks = [match.start() for match in regex.finditer(r"[\n\f]", document.text)]
    return np.searchsorted(breaks, document.offsets[:, 0])


def _with_gaps(page: Page, lines: list[list[int]]) -> list[str]:
    """The text of each piece of the lines, with the white space that follows it."""
    if not lines:
        return []
    pieces = np.concatenate(lines)
    texts = [_tidied(page.texts[piece]) for piece in pieces.tolist()]
    left, right = page.boxes[pieces, 0], page.boxes[pieces, 2]
    widths, lengths = right - left, np.array(list(map(len, texts)))
    character = (widths[1:] + widths[:-1]) / np.maximum(lengths[1:] + lengths[:-1], 1)
    is_wide = np.maximum(left[1:] - right[:-1], left[:-1] - right[1:]) > _WIDEST_SPACE * character
    spaces = np.where(np.append(is_wide, False), "\t", " ")
    spaces[np.cumsum(list(map(len, lines))) - 1] = "\n"
    spaces[-1] = "\f"
    return list(map(str.__add__, texts, spaces.tolist()))


def _tidied(text: str) -> str:
    """With a tab for each wide space, and a plain space for any other."""
    return text if text.isalnum() else "\t".join(" ".join(part.split()) for part in _WIDE_SPACE.split(text.strip()))


def in_reading_order(document: Document, scheme: Scheme | None) -> Document:
    """A page of ready tokens, reordered. A span that the order cuts becomes several."""
    layout = document.require_layout()
    if len(layout.pages) != 1 or not 0 < len(document) == len(layout.pages[0].texts):
        return document  # it is, or will be, cut from OCR's pieces in that order
    pieces = [piece for phrase in blocks_of(layout.pages[0]) for piece in phrase]
    return _reordered(document, np.argsort(layout.piece_of)[pieces], scheme)


def in_given_order(tagged: Document, given: Document, scheme: Scheme | None) -> Document:
    """The reverse of `in_reading_order`, for all that tagging has filled in."""
    if given.is_raw or tagged.layout is given.layout or not len(given):
        return tagged
    order = np.argsort(tagged.require_layout().piece_of)[given.require_layout().piece_of]
    restored = given.with_labels(_retagged(tagged.labels or Column.of([]), order, scheme))

    def alternative(other: Alternative) -> Alternative:
        tags = _retagged(Column.of(other.tags), order, scheme)
        spans = TokenSpans.from_tags(tags, given.sentence_bounds).in_text(given) if scheme else []
        return Alternative(list(tags), other.probability, spans)

    if tagged.spans:
        parts = TokenSpans.from_tags(restored.labels or Column.of([]), given.sentence_bounds)
        wholes = np.searchsorted([span.end for span in tagged.spans], tagged.offsets[order[parts.starts], 1])
        pairs = zip(parts.in_text(given), wholes, strict=True)
        restored = replace(restored, spans=[replace(s, confidence=tagged.spans[n].confidence) for s, n in pairs])
    return replace(
        restored,
        confidences=None if tagged.confidences is None else tagged.confidences[order],
        alternatives=tagged.alternatives and [list(map(alternative, ranking)) for ranking in tagged.alternatives],
    )


def _reordered(document: Document, order: Array, scheme: Scheme | None) -> Document:
    layout = document.require_layout()
    return replace(
        document,
        columns={name: column[order] for name, column in document.columns.items()},
        labels=document.labels and _retagged(document.labels, order, scheme),
        raw_text=None,
        raw_offsets=None,
        layout=Layout(layout.pages, layout.page_of[order], layout.piece_of[order], layout.boxes[order]),
    )


def _retagged(tags: Column, order: Array, scheme: Scheme | None) -> Column:
    if scheme is None or not len(tags):
        return tags[order]
    bounds = np.array([0, len(tags)])
    spans, tokens = TokenSpans.from_tags(tags, bounds), np.arange(len(tags))
    owners = np.searchsorted(spans.starts, tokens, "right") - 1
    owners = np.where(owners == np.searchsorted(spans.ends, tokens, "right"), owners, -1)[order]
    cuts = np.flatnonzero(np.diff(owners, prepend=-2, append=-2))
    starts, ends = cuts[:-1][owners[cuts[:-1]] >= 0], cuts[1:][owners[cuts[:-1]] >= 0]
    types = spans.types[owners[starts]]
    return scheme.tags_for(TokenSpans(starts, ends, types), bounds)
