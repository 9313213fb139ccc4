"""Raw text, which can be tagged but not trained on; and what the formats of a text a line share."""

import io
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from chainfield.data.formats.request import ReadRequest
from chainfield.data.lines import LINE, lines_of, read_blocks
from chainfield.data.wrapping import ends_inside_word, ends_with_stop, paragraphs, wrapped_lines
from chainfield.document import Document, Span, text_document
from chainfield.errors import InputError
from chainfield.runtime.files import BYTE_ORDER_MARK, PathLike, display_name

# A paragraph is held back for the rest of its lines only while it is shorter than this, so that memory stays bounded.
_MOST_WAITING_LINES = 10_000


class TextLines(NamedTuple):
    """The `original` of a document that is lines of a plain text file."""

    first_line: int
    as_written: tuple[str, ...] = ()  # on request, the lines with their ends and any byte-order mark


def read(path: PathLike, request: ReadRequest) -> Iterator[Document]:
    """The file's lines as raw documents. The lines of a paragraph make one text."""
    if request.labelled:
        raise InputError.at(display_name(path), None, "raw text has no labels. Name another format with --format.")
    written: deque[str] = deque()
    source = display_name(path)
    for texts, first_line in _texts(_runs_of_lines(path, request, written), request):
        for has_lines, run in groupby(texts, lambda text: "\n" in text):
            # Lines that are no whole texts go together as one document, which is quicker.
            is_one_text = has_lines or request.by_line
            for text in run if is_one_text else ["\n".join(run)]:
                line_count = text.count("\n") + 1
                original = TextLines(first_line, tuple(written.popleft() for _ in range(line_count)) if written else ())
                yield text_document(text, source, first_line, original, is_one_text and not text.isspace())
                first_line += line_count


def _runs_of_lines(path: PathLike, request: ReadRequest, written: deque[str]) -> Iterator[list[str]]:
    """The file's lines, as they come. If the request keeps bytes, each is also added to `written` as it stands."""
    for block, first_line in read_blocks(path, request.encoding, False, request.keeps_bytes):
        if request.keeps_bytes:
            written.extend(io.StringIO(block, newline=""))
            block = block.removeprefix(BYTE_ORDER_MARK) if first_line == 1 else block
        yield lines_of(block)


def _texts(runs: Iterable[list[str]], request: ReadRequest) -> Iterator[tuple[list[str], int]]:
    """Runs of texts, and the number of each run's first line."""
    text_ends = request.text_ends
    waiting: list[str] = []
    waiting_since = 1
    for block in runs:
        lines, first_line = waiting + block, waiting_since
        is_filled = [bool(line.strip()) for line in lines]
        if text_ends == "blank line, if any":
            text_ends = "unwrapped line" if all(is_filled) else "blank line"
        if text_ends == "blank line":
            goes_on = [*map(all, pairwise(is_filled)), False]
            is_open = is_filled[-1]
        else:
            goes_on = [False] * len(lines) if text_ends == "line" else wrapped_lines(lines)
            # Only wrapped prose waits, so that whoever writes a line to a pipe gets its answer.
            is_open = any(goes_on) and is_filled[-1] and not ends_with_stop(lines[-1])
            is_open = is_open or (text_ends != "line" and ends_inside_word(lines[-1]))
        texts = [lines[rows] for rows in paragraphs(goes_on)]
        waiting = texts.pop() if is_open and len(texts[-1]) < _MOST_WAITING_LINES else []
        waiting_since = first_line + len(lines) - len(waiting)
        yield list(map("\n".join, texts)), first_line
    if waiting:
        yield ["\n".join(waiting)], waiting_since


def documents_of(
    lines: list[tuple[str, list[Span]]], source: str, first_line: int, request: ReadRequest
) -> Iterator[Document]:
    """Lines and their spans as one raw document, which is quick; or as one each, where a line is a whole text."""
    size = 1 if request.by_line or request.labelled else len(lines)
    for first in range(0, len(lines), size):
        spans, position = [], 0
        for text, line_spans in lines[first : first + size]:
            spans += [Span(span.start + position, span.end + position, span.label) for span in line_spans]
            position += len(text) + 1
        document = Document.from_text("\n".join(text for text, _ in lines[first : first + size]), spans)
        is_one_text = request.by_line or request.labelled
        yield document.replace(is_one_text=is_one_text, source=source, lines=np.array([first_line + first]))


def split_lines(document: Document) -> Iterator[tuple[int, str, list[Span]]]:
    """Each line of a document: where it starts, its text, and its part of the spans, counted from that start."""
    matches = list(LINE.finditer(document.text + "\n"))
    starts = [match.start() for match in matches]
    spans: list[list[Span]] = [[] for _ in matches]
    for span in document.spans:
        for line in range(bisect_right(starts, span.start) - 1, bisect_right(starts, span.end - 1)):
            start, end = max(span.start - starts[line], 0), min(span.end, matches[line].end(1)) - starts[line]
            if start < end:
                spans[line].append(Span(start, end, span.label, span.confidence))
    return zip(starts, (match[1] for match in matches), spans, strict=True)
