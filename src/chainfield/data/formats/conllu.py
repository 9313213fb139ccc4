"""CoNLL-U. Only FORM and the label are read; ranges (1-2) and empty nodes (8.1) are no tokens.

The format has no column for span tags, so they stand in MISC, as NE=B-PER.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from chainfield.data.formats.extras import Extras
from chainfield.data.formats.predictions import predicted_columns, spell_probability
from chainfield.data.formats.request import ReadRequest, WriteRequest
from chainfield.data.formats.rows import Rows, as_field, keeping_apart, sentence_bounds
from chainfield.data.lines import read_blocks
from chainfield.document import WORD, Alternative, Column, Document
from chainfield.errors import InputError
from chainfield.native.jit import Array
from chainfield.runtime.files import PathLike, display_name

_FIELDS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
_POSITIONS = {name.lower(): _FIELDS.index(name) for name in ("UPOS", "XPOS", "FEATS")}
_SPAN_ATTRIBUTES = ("NE", "NER", "name")  # as treebanks spell it; the first is ours
_WIDTH, _MISC = len(_FIELDS), _FIELDS.index("MISC")
_ID = re.compile(r"[0-9]+(?:[-.][0-9]+)?")


@dataclass(frozen=True, eq=False)
class _Block:
    rows: Rows
    token_lines: Array
    label: str | None = None  # where its labels were read


def read(path: PathLike, request: ReadRequest) -> Iterator[Document]:
    """A document for each block of whole sentences."""
    label = _named_label(request) if request.labelled else None
    lacks_attribute = label in _SPAN_ATTRIBUTES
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
        if request.labelled and label is None and len(lines):
            label = _usual_label(rows, lines, request)
        lacks_attribute = lacks_attribute and label not in _attributes(rows, lines)
        yield Document(
            {WORD: rows.column(lines, 1)},
            sentence_bounds(lines, breaks),
            _labels(rows, lines, label or "upos") if request.labelled else None,
            label_name=label if label in _SPAN_ATTRIBUTES else None,
            source=rows.source,
            lines=lines + first_line,
            original=_Block(rows, lines, label),
        )
    if lacks_attribute:
        problem = f"no word has {label}= in MISC. Give a file that has span tags there, such as {label}=B-PER."
        raise InputError.at(display_name(path), None, problem)


def extras(document: Document, request: ReadRequest) -> Extras:
    """A count of all that only CoNLL-U can hold."""
    block = document.original_as(_Block)
    rows, words, found = block.rows, block.token_lines, Extras()
    lines = np.flatnonzero(rows.field_counts)
    comments = int(np.count_nonzero(rows.first_bytes(lines) == ord("#")))
    found.others += Counter({"comments": comments, "ranges and empty nodes": len(lines) - comments - len(words)})
    for position, name in enumerate(_FIELDS[2:], 2):
        values = _attributes(rows, words) - {block.label} if position == _MISC else rows.column(words, position).values
        if name.lower() != block.label and set(values) - {"_"}:
            found.others[f"the column {name}"] = 0
    return found


def write_all(documents: Iterable[Document], request: WriteRequest) -> Iterator[bytes]:
    """The lines that were read, or new ones, with the label's column filled.

    Span tags and confidences go in MISC, and alternatives in comments.
    """
    return keeping_apart(documents, lambda document: _write(document, request))


def _write(document: Document, request: WriteRequest) -> bytes:
    if not len(document) and not isinstance(document.original, _Block):
        return b""
    block = document.original if isinstance(document.original, _Block) else _blank_block(document)
    rows, fields, added = block.rows, block.rows.first_fields[block.token_lines], predicted_columns(document, request)
    label = block.label or _named_label(request) or (_SPAN_ATTRIBUTES[0] if request.has_spans else "upos")
    tags, edits = added.pop("Tag"), []
    noted = {name.title().replace(" ", ""): column for name, column in added.items()}  # such as SpanConfidence
    if label in _POSITIONS:
        label_fields = fields + _POSITIONS[label]
        # Only FORM, LEMMA and MISC may hold a space.
        cells = [as_field(tag).replace(" ", "_") for tag in tags.values]
        edits.append((rows.starts[label_fields], rows.ends[label_fields], Column(cells, tags.codes)))
    else:
        noted = {label: Column([as_field(tag).replace("|", "\\p") for tag in tags.values], tags.codes), **noted}
    if noted:
        misc = rows.column(block.token_lines, _MISC)
        for name, values in noted.items():
            misc = _with_attribute(misc, name, values)
        edits.append((rows.starts[fields + _MISC], rows.ends[fields + _MISC], misc))
    if document.alternatives:
        # Comments go before a sentence's first line, which may be a range.
        firsts = block.token_lines[document.sentence_bounds[:-1]].tolist()
        starts = rows.starts[rows.first_fields[[_opening_line(rows, line) for line in firsts]]]
        edits.append((starts, starts, Column.of(map(_comments, document.alternatives))))
    starts, ends, texts = zip(*edits, strict=True)
    return rows.splice(np.concatenate(starts), np.concatenate(ends), Column.concatenate(texts))


def _blank_block(document: Document) -> _Block:
    lines, token_lines, rest = [], [], "\t_" * (_WIDTH - 3)
    touching = [*(document.offsets[1:, 0] == document.offsets[:-1, 1]).tolist(), False]
    kept = Extras.of(document)
    for sentence, rows in enumerate(document.sentences):
        comments = kept.comments.get(sentence, [])
        keys = {comment.lstrip("# ").split()[0] for comment in comments}
        if sentence in kept.document_starts and "newdoc" not in keys:
            lines.append("# newdoc")
        lines += comments
        if "text" not in keys:
            lines.append(f"# text = {' '.join(_sentence_text(document, rows).split())}")
        for number, token in enumerate(range(rows.start, rows.stop), 1):
            token_lines.append(len(lines))
            misc = "SpaceAfter=No" if touching[token] else "_"
            lines.append(f"{number}\t{as_field(document.tokens[token])}{rest}\t{misc}")
        lines.append("")
    return _Block(Rows.scan("\n".join(lines) + "\n", True, document.source, 1), np.array(token_lines))


def _with_attribute(misc: Column, name: str, values: Column) -> Column:
    """MISC with one attribute set, or removed where its value is _."""

    def spelled(given: str, value: str) -> str:
        others = [note for note in given.split("|") if note.partition("=")[0] not in ("", "_", name)]
        return "|".join([*others, f"{name}={value}"] if value != "_" else others) or "_"

    width = len(values.values)
    pairs, codes = np.unique(misc.codes.astype(np.int64) * width + values.codes, return_inverse=True)
    cells = Column.of(spelled(misc.values[pair // width], values.values[pair % width]) for pair in pairs.tolist())
    return Column(cells.values, cells.codes[codes])


def _attributes(rows: Rows, lines: Array) -> set[str]:
    """The names in MISC."""
    return {note.partition("=")[0] for misc in rows.column(lines, _MISC).values for note in misc.split("|")} - {"_"}


def _opening_line(rows: Rows, line: int) -> int:
    while line and rows.fields(line - 1)[:1] and _ID.fullmatch(rows.fields(line - 1)[0]):
        if rows.fields(line - 1)[0].isdecimal():
            break
        line -= 1
    return line


def _comments(ranked: list[Alternative]) -> str:
    spelled = (" ".join([spell_probability(one.probability), *map(as_field, one.tags)]) for one in ranked)
    return "".join(f"# nbest_{rank} = {text}\n" for rank, text in enumerate(spelled, 1))


def _labels(rows: Rows, lines: Array, label: str) -> Column:
    if label in _SPAN_ATTRIBUTES:
        misc, attribute = rows.column(lines, _MISC), re.compile(rf"(?:^|\|){label}=([^|]+)")
        tags = Column.of(found[1].replace("\\p", "|") if found else "O" for found in map(attribute.search, misc.values))
        return Column(tags.values, tags.codes[misc.codes])
    labels = rows.column(lines, _POSITIONS[label])
    for code, value in enumerate(labels.values):
        if not value.strip():
            raise rows.error(lines[np.argmax(labels.codes == code)], "the label's field is empty. Fill it in.")
    return labels


def _sentence_text(document: Document, rows: slice) -> str:
    return document.text[document.offsets[rows.start, 0] : document.offsets[rows.stop - 1, 1]]


def _named_label(request: ReadRequest | WriteRequest) -> str | None:
    if request.label is None:
        return None
    names = {name.lower(): name for name in (*_POSITIONS, *_SPAN_ATTRIBUTES)}
    if request.label.lower() not in names:
        raise InputError(f"--label {request.label} is not a CoNLL-U label. Choose from {', '.join(names.values())}.")
    return names[request.label.lower()]


def _usual_label(rows: Rows, lines: Array, request: ReadRequest) -> str:
    """UPOS; but span tags, if there are any, for a model of spans or where UPOS is blank."""
    if not request.has_spans and rows.column(lines, _POSITIONS["upos"]).values != ["_"]:
        return "upos"
    present = _attributes(rows, lines)
    return next((name for name in _SPAN_ATTRIBUTES if name in present), "upos")
