r"""CRFsuite's data files: a token a line, its label and then its attributes, between tabs.

An attribute is `name` or `name:value`, with the escapes `\:` and `\\`. `@weight:2.5` weights a sequence.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from chainfield.data.formats.extras import Extras
from chainfield.data.formats.request import ReadRequest, WriteRequest
from chainfield.data.formats.rows import Rows, sentence_bounds
from chainfield.data.lines import read_blocks
from chainfield.document import WORD, Attributes, Column, Document
from chainfield.native.jit import Array, kernel
from chainfield.native.strings import PackedStrings
from chainfield.runtime.files import PathLike, display_name

_COLON, _BACKSLASH = b":\\"
_ESCAPE = re.compile(r"\\([:\\])")
_WEIGHT = "@weight"
# Training multiplies both in float32.
_LARGEST_VALUE, _LARGEST_WEIGHT = 1e15, 1e12


@dataclass(frozen=True, eq=False)
class _Block:
    rows: Rows
    label_fields: Array  # (n,)


def read(path: PathLike, request: ReadRequest) -> Iterator[Document]:
    """A document, with its `attributes`, for each block of whole sequences."""
    has_attributes = False
    for text, first_line in read_blocks(path, request.encoding):
        rows = Rows.scan(text, True, display_name(path), first_line)
        has_attributes = has_attributes or rows.field_counts.max() > 1
        for line in np.flatnonzero(rows.field_counts == 1).tolist():
            # A token may have a label alone, but not in a file of nothing else.
            if " " in (field := rows.fields(line)[0]) or not has_attributes:
                raise rows.error(
                    line,
                    f"{field[:60]!r} has no tab. In a CRFsuite data file, tabs stand between the label and each "
                    "attribute. Use tabs, or name the file's format with --format.",
                )
        yield _document(rows, request.labelled)


def extras(document: Document, request: ReadRequest) -> Extras:
    """Other formats get a token's first attribute as its word."""
    attributes = document.attributes
    assert attributes is not None
    later, weighted = (
        np.maximum(np.diff(attributes.starts) - 1, 0).sum(),
        np.count_nonzero(attributes.sequence_weights != 1),
    )
    return Extras(others=+Counter({"attributes": int(later), "sequence weights": int(weighted)}))


def excerpt(document: Document, tokens: slice) -> object:
    """The block of one sequence."""
    rows = document.original_as(_Block).rows
    assert document.lines is not None
    first, last = document.lines[tokens][[0, -1]] - rows.first_line
    return _document(Rows.scan(rows.paragraph(first, last), True, rows.source, rows.first_line + first), False).original


def write(document: Document, request: WriteRequest) -> bytes:
    """The lines that were read, each with its tag as the label; else a new line with an attribute for each column."""
    tags, block = document.labels or Column.of([]), document.original
    labels = Column([_escaped(tag) for tag in tags.values], tags.codes)
    if isinstance(block, _Block):
        return block.rows.splice(block.rows.starts[block.label_fields], block.rows.ends[block.label_fields], labels)
    columns = [
        Column([_escaped(f"{name}={value}") for value in column.values], column.codes)
        for name, column in document.columns.items()
    ]
    lines = list(map("\t".join, zip(labels, *columns, strict=True)))
    sequences = [lines[rows] for rows in document.sentences if rows.stop > rows.start]
    # CRFsuite has no weights for a sequence's ends, so its own examples mark them with these attributes.
    for sequence in sequences:
        sequence[0] += "\t__BOS__"
        sequence[-1] += "\t__EOS__"
    return "".join("\n".join(sequence) + "\n\n" for sequence in sequences).encode()


def _escaped(name: str) -> str:
    return re.sub(r"[\t\r\n]", " ", name.replace("\\", "\\\\").replace(":", "\\:"))


def _document(rows: Rows, labelled: bool) -> Document:
    lines = np.flatnonzero(rows.field_counts)
    heads = rows.column(lines, 0)
    declares = np.array([head.startswith(_WEIGHT + ":") for head in heads.values], bool)[heads.codes]
    # A declaration stands alone on its line, or before a token's label.
    is_token = ~declares | (rows.field_counts[lines] > 1)
    token_lines, label_fields = lines[is_token], (rows.first_fields[lines] + declares)[is_token]
    bounds = sentence_bounds(token_lines, rows.field_counts == 0)

    is_attribute = rows.ends > rows.starts
    is_attribute[rows.first_fields[lines]] = is_attribute[label_fields] = False
    fields = np.flatnonzero(is_attribute)
    names, values = _split(rows, fields)
    starts = np.append(np.searchsorted(fields, label_fields), len(fields))
    attributes = Attributes(starts, names, values, _weights(rows, lines[declares], token_lines[bounds[:-1]]))

    # The first attribute stands for the word, where the tokens are shown.
    shown = Column.of(_texts(rows, np.append(fields, 0)[starts[:-1]]))
    words = Column([*shown.values, "_"], np.where(np.diff(starts) > 0, shown.codes, len(shown.values)).astype(np.int32))
    return Document(
        {WORD: words},
        bounds,
        _labels(rows, label_fields, token_lines) if labelled else None,
        source=rows.source,
        lines=token_lines + rows.first_line,
        original=_Block(rows, label_fields),
        attributes=attributes,
    )


def _texts(rows: Rows, fields: Array) -> list[str]:
    return PackedStrings.from_slices(rows.data, rows.starts[fields], rows.ends[fields]).tolist()


def _labels(rows: Rows, fields: Array, lines: Array) -> Column:
    for token in np.flatnonzero(rows.ends[fields] == rows.starts[fields])[:1]:
        raise rows.error(lines[token], "there is no label before the first tab. Put one there.")
    return Column.of(_ESCAPE.sub(r"\1", label) if "\\" in label else label for label in _texts(rows, fields))


def _weights(rows: Rows, declaring_lines: Array, opening_lines: Array) -> Array:
    weights, paragraphs = np.ones(len(opening_lines)), np.cumsum(rows.field_counts == 0)
    sequences = dict(zip(paragraphs[opening_lines].tolist(), range(len(weights)), strict=True))
    for line, text in zip(declaring_lines, _texts(rows, rows.first_fields[declaring_lines]), strict=True):
        weight = _number(text.removeprefix(_WEIGHT + ":"))
        if not 0 <= weight <= _LARGEST_WEIGHT:
            raise rows.error(line, f"{text[:60]!r} is no weight. Give a number from 0 to {_LARGEST_WEIGHT:g}.")
        if paragraphs[line] not in sequences:
            raise rows.error(line, "this weight has no sequence. Remove the blank line between them.")
        weights[sequences[paragraphs[line]]] = weight
    return weights


def _split(rows: Rows, fields: Array) -> tuple[PackedStrings, Array]:
    """The names and values of attributes."""
    data, bounds, colons = np.empty_like(rows.data), np.zeros(len(fields) + 1, np.int64), np.empty_like(fields)
    ends = rows.ends[fields]
    _unescape_names(rows.data, rows.starts[fields], ends, data, bounds, colons)
    valued, values = np.flatnonzero(colons + 1 < ends), np.ones(len(fields))
    values[valued] = list(map(_number, PackedStrings.from_slices(rows.data, colons[valued] + 1, ends[valued]).tolist()))
    wrong = fields[~(np.abs(values) <= _LARGEST_VALUE)][:1]
    if len(wrong):
        raise rows.error(
            np.searchsorted(rows.first_fields, wrong[0], "right") - 1,
            f"in {_texts(rows, wrong)[0][:60]!r}, what follows the colon is no finite number within "
            f"±{_LARGEST_VALUE:g}. Write a colon in a name as \\: and a value as in 0.5.",
        )
    return PackedStrings(data[: bounds[-1]], bounds), values


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


@kernel
def _unescape_names(text: Array, starts: Array, ends: Array, data: Array, bounds: Array, colons: Array) -> None:
    """Pack each field up to its first bare colon, whose place, or else the field's end, goes in `colons`."""
    written = 0
    for field in range(len(starts)):
        position, end = starts[field], ends[field]
        while position < end and text[position] != _COLON:
            if text[position] == _BACKSLASH and position + 1 < end:
                position += (text[position + 1] == _COLON) | (text[position + 1] == _BACKSLASH)
            data[written] = text[position]
            written, position = written + 1, position + 1
        bounds[field + 1], colons[field] = written, position
