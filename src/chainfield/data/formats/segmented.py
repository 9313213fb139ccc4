"""A sentence a line, with spaces between its words. The tokens are its characters, and each word is a span."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from chainfield.data.formats.request import ReadRequest, WriteRequest
from chainfield.data.formats.text import split_lines
from chainfield.data.lines import read_lines
from chainfield.document import WORD, Column, Document
from chainfield.labels import Scheme, TokenSpans
from chainfield.runtime.files import PathLike, display_name


def read(path: PathLike, request: ReadRequest) -> Iterator[Document]:
    """A document for each block of lines. Its tokens are characters or words, as the request says."""
    by_character = request.unit == "char"
    for lines, first_line in read_lines(path, request.encoding):
        sentences = [line.split() for line in lines]
        rows = ["".join(words) for words in sentences] if by_character else sentences
        line_of_token = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        bounds = np.unique(np.cumsum([0, *map(len, rows)]))
        tokens = [token for row in rows for token in row]
        sizes = np.array(list(map(len, tokens)), np.int64)
        # Each token comes after one space or line break, but for characters within a line.
        ends = np.cumsum(sizes) + line_of_token
        if not by_character:
            ends += np.arange(len(tokens)) - (np.searchsorted(bounds, np.arange(len(tokens)), "right") - 1)
        lengths = np.array([len(word) for words in sentences for word in words], np.int64)
        words = TokenSpans(np.cumsum(lengths) - lengths, np.cumsum(lengths), Column.of([""] * len(lengths)))
        yield Document(
            {WORD: Column.of(tokens)},
            bounds,
            Scheme("BMES").tags_for(words, bounds) if request.labelled and by_character else None,
            raw_text="\n".join(rows if by_character else map(" ".join, rows)),  # type: ignore[arg-type]
            raw_offsets=np.stack([ends - sizes, ends], axis=1),
            unit=request.unit,
            source=display_name(path),
            lines=line_of_token + first_line,
        )


def write(document: Document, request: WriteRequest) -> bytes:
    """A line for each sentence, with spaces between its words."""
    if document.unit == "word":
        return "".join(" ".join(document.tokens[rows]) + "\n" for rows in document.sentences).encode()
    lines = []
    for _, text, spans in split_lines(document):
        cuts = [0, *(end for span in spans for end in (span.start, span.end)), len(text)]
        pieces = (text[start:end] for start, end in pairwise(cuts))
        lines.append(" ".join(word for piece in pieces for word in piece.split()) + "\n")
    return "".join(lines).encode()
