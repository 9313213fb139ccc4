"""Raw text, which can be tagged but not trained on; and what the formats of a text a line share."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from chainfield.data.formats.request import ReadRequest
from chainfield.data.lines import LINE, read_lines
from chainfield.document import Document, Span
from chainfield.errors import InputError
from chainfield.runtime.files import PathLike, display_name


def read(path: PathLike, request: ReadRequest) -> Iterator[Document]:
    """The file's lines as raw documents."""
    if request.labelled:
        raise InputError.at(display_name(path), None, "raw text has no labels. Name another format with --format.")
    for lines, first_line in read_lines(path, request.encoding):
        yield from documents_of([(line, []) for line in lines], display_name(path), first_line, request)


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
        yield replace(document, is_one_text=is_one_text, source=source, lines=np.array([first_line + first]))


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
