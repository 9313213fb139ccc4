"""CoNLL-U. Only FORM and the label's column are read; ranges (1-2) and empty nodes (8.1) are no tokens."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from chainfield.document import WORD, Alternative, Column, Document
from chainfield.errors import InputError
from chainfield.files import PathLike, display_name
from chainfield.formats.predictions import predicted_columns, spell_probability
from chainfield.formats.request import Request
from chainfield.formats.rows import Rows, as_field, keeping_apart, read_blocks, sentence_bounds
from chainfield.native.jit import Array

LABEL_POSITIONS = {"upos": 3, "xpos": 4, "feats": 5}
_WIDTH = 10
_MISC = 9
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


def write_all(documents: Iterable[Document], request: Request) -> Iterator[bytes]:
    """The lines that were read, or new ones, with the label's column filled.

    Confidences go in MISC, and alternatives in comments.
    """
    return keeping_apart(documents, lambda document: _write(document, request))


def _write(document: Document, request: Request) -> bytes:
    if not len(document) and not isinstance(document.original, _Block):
        return b""
    block = document.original if isinstance(document.original, _Block) else _blank_block(document)
    rows, fields, added = block.rows, block.rows.first_fields[block.token_lines], predicted_columns(document, request)
    tags, label = added.pop("Tag"), fields + _label_position(request)
    edits = [(rows.starts[label], rows.ends[label], Column(list(map(as_field, tags.values)), tags.codes))]
    if added:
        notes = Column.of(map(_misc, rows.column(block.token_lines, _MISC), *added.values()))
        edits.append((rows.starts[fields + _MISC], rows.ends[fields + _MISC], notes))
    if document.alternatives:
        # Comments go before a sentence's first line, which may be a range.
        firsts = block.token_lines[document.sentence_bounds[:-1]].tolist()
        starts = rows.starts[rows.first_fields[[_opening_line(rows, line) for line in firsts]]]
        edits.append((starts, starts, Column.of(map(_comments, document.alternatives))))
    starts, ends, cells = zip(*edits, strict=True)
    return rows.splice(np.concatenate(starts), np.concatenate(ends), Column.concatenate(cells))


def _blank_block(document: Document) -> _Block:
    lines, token_lines, rest = [], [], "\t_" * (_WIDTH - 3)
    touching = [*(document.offsets[1:, 0] == document.offsets[:-1, 1]).tolist(), False]
    for rows in document.sentences:
        lines.append(f"# text = {' '.join(_sentence_text(document, rows).split())}")
        for number, token in enumerate(range(rows.start, rows.stop), 1):
            token_lines.append(len(lines))
            misc = "SpaceAfter=No" if touching[token] else "_"
            lines.append(f"{number}\t{as_field(document.tokens[token])}{rest}\t{misc}")
        lines.append("")
    return _Block(Rows.scan("\n".join(lines) + "\n", True, document.source, 1), np.array(token_lines))


def _misc(given: str, confidence: str, span_confidence: str = "_") -> str:
    notes = [note for note in given.split("|") if note.split("=")[0] not in ("_", "Confidence", "SpanConfidence")]
    notes += [f"Confidence={confidence}", *[f"SpanConfidence={span_confidence}"] * (span_confidence != "_")]
    return "|".join(notes)


def _opening_line(rows: Rows, line: int) -> int:
    while line and rows.fields(line - 1)[:1] and _ID.fullmatch(rows.fields(line - 1)[0]):
        if rows.fields(line - 1)[0].isdecimal():
            break
        line -= 1
    return line


def _comments(ranked: list[Alternative]) -> str:
    spelled = (" ".join([spell_probability(one.probability), *map(as_field, one.tags)]) for one in ranked)
    return "".join(f"# nbest_{rank} = {text}\n" for rank, text in enumerate(spelled, 1))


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
