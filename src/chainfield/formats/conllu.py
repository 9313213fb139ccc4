"""CoNLL-U. Only FORM and the label's column are read; ranges (1-2) and empty nodes (8.1) are no tokens."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from chainfield.document import WORD, Column, Document
from chainfield.errors import InputError
from chainfield.files import PathLike, display_name
from chainfield.formats.request import Request
from chainfield.formats.rows import Rows, read_blocks, sentence_bounds
from chainfield.native.jit import Array

LABEL_POSITIONS = {"upos": 3, "xpos": 4, "feats": 5}
_WIDTH = 10
_ID = re.compile(r"[0-9]+(?:[-.][0-9]+)?")


@dataclass(frozen=True, eq=False)
class _Block:
    rows: Rows
    token_lines: Array


def read(path: PathLike, request: Request) -> Iterator[Document]:
    for text, first_line in read_blocks(path, request.encoding):
        rows = Rows.scan(text, True, display_name(path), first_line)
        lines = np.flatnonzero(rows.field_counts)
        lines = lines[rows.first_bytes(lines) != ord("#")]
        for line in lines[rows.field_counts[lines] != _WIDTH][:1]:
            raise rows.error(
                line,
                f"CoNLL-U has {_WIDTH} fields between tabs, and this line has {rows.field_counts[line]}. "
                "Write _ in an empty field and # before a comment, or name another format with --format.",
            )
        ids = rows.column(lines, 0)
        for code, value in enumerate(ids.values):
            if not _ID.fullmatch(value):
                problem = f"the ID is {value[:20]!r}. Write a number, a range such as 1-2, or a decimal such as 8.1."
                raise rows.error(lines[np.argmax(ids.codes == code)], problem)
        is_word = np.array([value.isdecimal() for value in ids.values], bool)[ids.codes]
        breaks = rows.field_counts == 0
        breaks[lines[ids.numbered_by(["1"]) == 0]] = True  # even where the blank line is lost
        lines = lines[is_word]
        yield Document(
            {WORD: rows.column(lines, 1)},
            sentence_bounds(lines, breaks),
            _labels(rows, lines, request) if request.labelled else None,
            source=rows.source,
            lines=lines + first_line,
            original=_Block(rows, lines),
        )


def write(document: Document, request: Request) -> bytes:
    """The lines that were read, with the label's column filled; else new lines."""
    position, tags, block = _label_position(request), document.labels or Column.of([]), document.original
    if isinstance(block, _Block):
        fields = block.rows.first_fields[block.token_lines] + position
        return block.rows.splice(block.rows.starts[fields], block.rows.ends[fields], tags)
    before, after = "\t_" * (position - 2), "\t_" * (_WIDTH - 1 - position)
    lines = []
    for rows in document.sentences:
        lines.append(f"# text = {' '.join(_sentence_text(document, rows).split())}\n")
        pairs = zip(document.tokens[rows], tags[rows], strict=True)
        lines += [f"{number}\t{word}{before}\t{tag}{after}\n" for number, (word, tag) in enumerate(pairs, 1)]
        lines.append("\n")
    return "".join(lines).encode()


def _labels(rows: Rows, lines: Array, request: Request) -> Column:
    labels = rows.column(lines, _label_position(request))
    for code, value in enumerate(labels.values):
        if not value.strip():
            raise rows.error(lines[np.argmax(labels.codes == code)], "the label's field is empty. Fill it in.")
    return labels


def _sentence_text(document: Document, rows: slice) -> str:
    return document.text[document.offsets[rows.start, 0] : document.offsets[rows.stop - 1, 1]]


def _label_position(request: Request) -> int:
    label = (request.label or "upos").lower()
    if label not in LABEL_POSITIONS:
        raise InputError(f"--label {request.label} is not a CoNLL-U label. Choose from {', '.join(LABEL_POSITIONS)}.")
    return LABEL_POSITIONS[label]
