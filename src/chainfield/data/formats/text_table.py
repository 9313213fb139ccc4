"""A table with a whole text in each row. Each row is read as a record."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from chainfield.data.formats.headings import LABEL_HEADINGS, TEXT_HEADINGS, heading_key
from chainfield.data.formats.json_values import Located
from chainfield.data.formats.jsonl import ENCODER, confidence_fields, parts_of, span_object
from chainfield.data.formats.record_reader import TAG_FIELDS, TOKEN_FIELDS, Record, documents_from
from chainfield.data.formats.record_spans import SPAN_FIELDS
from chainfield.data.formats.request import ReadRequest, WriteRequest
from chainfield.data.label_columns import listed_names
from chainfield.data.tables import Row
from chainfield.data.whole_texts import are_whole_texts
from chainfield.document import Document
from chainfield.errors import InputError
from chainfield.labels import is_span_tag

_LIST_FIELDS = {*SPAN_FIELDS, *TAG_FIELDS, *TOKEN_FIELDS}
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_LIST_OF_STRINGS = re.compile(rf"\s*\[(?:\s*(?:{_STRING}),?)+\s*\]\s*")
_LIST_OF_NUMBERS = re.compile(r"\s*\[\s*-?[0-9]{1,9}(?:[\s,]+-?[0-9]{1,9})*\s*\]\s*")


@dataclass(frozen=True, eq=False)
class TextRow(Record):
    """A row to be tagged. Its `fields` are its cells, in their order."""

    header: Row


def text_column(header: Row, sample: Sequence[Row], source: str, request: ReadRequest) -> int | None:
    """The column that --text names, or else the one that holds whole texts; None if there is none."""
    keys = list(map(heading_key, header.cells))
    if request.text is not None:
        for headings, wanted in (header.cells, request.text), (keys, heading_key(request.text)):
            if wanted in headings:
                return headings.index(wanted)
        if not request.text_is_optional:
            problem = f"no column is headed {request.text!r}. Give --text one of {', '.join(header.cells)[:200]}."
            raise InputError.at(source, header.line, problem)
    found = [place for place in range(len(keys)) if holds_texts(cells_of(sample, place))]
    if "text" in keys and keys.index("text") in found:
        return keys.index("text")
    if len(found) > 1:
        headings = [header.cells[place] for place in found]
        raise InputError.at(source, header.line, f"{' and '.join(headings)} hold texts. Choose one with --text.")
    # A column headed Sentence with no texts in it numbers the sentences.
    likely = [key for key in TEXT_HEADINGS if key != "sentence"] + list(TOKEN_FIELDS if request.labelled else ())
    return found[0] if found else next((keys.index(key) for key in likely if key in keys), None)


def cells_of(rows: Iterable[Row], place: int) -> list[str]:
    """The cells of a column, in the rows that reach it."""
    return [row.cells[place] for row in rows if place < len(row.cells)]


def read_rows(header: Row, rows: Iterable[Row], column: int, source: str, request: ReadRequest) -> Iterator[Document]:
    """A raw document for each row, whose text is in that `column`."""
    names = _field_names(header.cells)
    # In a single column, a blank row is an empty text.
    rows = (row for row in rows if (len(names) == 1 or any(map(str.strip, row.cells))) and row.cells != header.cells)
    records = ((dict(zip(names, _cells(row, header, source), strict=True)), row.line) for row in rows)
    if request.labelled and request.label not in names and len(wanted := listed_names(request.label or "")) > 1:
        labels = ",".join(_label_column(names, names[column], name, header, source) or name for name in wanted)
        labelled = _labelled(records, names[column], None, True, source)
        yield from documents_from(labelled, source, replace(request, label=labels, text=None))
        return
    if request.labelled:
        label = _label_column(names, names[column], request.label, header, source)
        labelled = _labelled(records, names[column], label, request.label is not None, source)
        yield from documents_from(labelled, source, replace(request, label=request.label and label, text=None))
        return
    for fields, line in records:
        document = Document.from_text(fields[names[column]])
        yield document.replace(source=source, lines=np.array([line]), original=TextRow(fields, False, header))


def added_cells(document: Document, request: WriteRequest) -> dict[str, str]:
    """What tagging adds to a row, as JSON. Training reads such a table too."""
    spans = [{"text": document.text[span.start : span.end], **span_object(span)} for span in document.spans]
    added = {"spans": spans}
    if request.nbest:
        added["nbest"] = confidence_fields(next(parts_of(document, request)), request)["nbest"]
    return {name: ENCODER.encode(value) for name, value in added.items()}


def holds_texts(cells: list[str]) -> bool:
    """Whether a column holds whole texts. Lists of spans and rows of tags have spaces too, but are none."""
    return are_whole_texts([cell for cell in cells if not is_list(cell) and not all(map(is_span_tag, cell.split()))])


def is_list(cell: str) -> bool:
    """Whether a cell starts as a list of spans or of strings does."""
    return "".join(cell[:20].split())[:2] in ("[]", "[[", "[{", "[(", '["', "['")


def _field_names(headings: list[str]) -> list[str]:
    """A blank or repeated heading gets a name, so that its cells are kept too."""
    names: list[str] = []
    for place, heading in enumerate(headings):
        name = heading if heading.strip() else f"Column {place}"
        while name in names:
            name += f" {place}"
        names.append(name)
    return names


def _cells(row: Row, header: Row, source: str) -> list[str]:
    width = len(header.cells)
    if width == 1:
        return [row.separator.join(row.cells)] if len(row.cells) != 1 else row.cells  # such texts are seldom quoted
    if any(row.cells[width:]):
        problem = f"the row has {len(row.cells)} cells and the header {width}. Quote a text that has a separator in it."
        raise InputError.at(source, row.line, problem)
    return (row.cells + [""] * width)[:width]


def _label_column(names: list[str], text: str, named: str | None, header: Row, source: str) -> str | None:
    """None in Label Studio's export, if that calls the column as the project does."""
    by_key = {heading_key(name): name for name in reversed(names) if name != text}
    wanted = [named] if named is not None else [*SPAN_FIELDS, *LABEL_HEADINGS]
    label = next((by_key[heading_key(name)] for name in wanted if heading_key(name) in by_key), None)
    if label is None and (named is not None or "annotation_id" not in names):
        problem = f"each row holds a whole text, and no column is headed {named or 'spans'!r}."
        raise InputError.at(source, header.line, f"{problem} Name a column of spans or tags with --label.")
    return label


def _labelled(rows: Iterable[Located], text: str, label: str | None, is_named: bool, source: str) -> Iterator[Located]:
    """Each row as the JSON record that it stands for."""
    for cells, line in rows:
        if not any(cell.strip() for cell in cells.values()):
            continue
        fields = {name: _parsed(cell) if is_list(cell) else cell for name, cell in cells.items()}
        words = fields.pop(text)
        for name in fields if label is None else [label]:
            if _LIST_OF_NUMBERS.fullmatch(cells[name]):
                fields[name] = list(map(int, re.findall("-?[0-9]+", cells[name])))
        if isinstance(words, list):
            fields["tokens"] = words
        else:
            fields["text"] = cells[text]
        is_export = "annotation_id" in fields
        if is_export:
            fields["annotation_id"] = fields["annotation_id"] or None
        if label is not None and not isinstance(fields[label], list) and (cells[label].strip() or not is_export):
            fields["tokens"] = words if isinstance(words, list) else cells[text].split()
            fields[label] = cells[label].split()
            if not _are_tags(fields[label], fields["tokens"]):
                problem = f"the {label} cell is {cells[label][:40]!r}, beside a whole text."
                remedy = 'Give spans such as [[0, 3, "PER"]], or [] for none, or a tag for each word.'
                raise InputError.at(source, line, f"{problem} {remedy}")
        if label is not None and isinstance(fields[label], list) and (label not in _LIST_FIELDS or "tokens" in fields):
            # Whatever its heading, the record's reader finds spans or tags under this name.
            fields["labels"] = fields[label] if is_named else fields.pop(label)
        yield fields, line


def _are_tags(tags: list[str], words: list[str]) -> bool:
    return len(tags) == len(words) > 0 and not is_list(tags[0]) and (len(tags) > 1 or is_span_tag(tags[0]))


def _parsed(cell: str) -> Any:
    """A list in JSON, or as pandas writes one. Any other cell stays text."""
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    if _LIST_OF_STRINGS.fullmatch(cell):
        cell = f"[{','.join(re.findall(_STRING, cell))}]"  # NumPy puts no commas between them
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return json.loads(json.dumps(ast.literal_eval(cell.strip())))  # with lists in place of tuples
    return cell
