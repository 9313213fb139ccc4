"""CSV and TSV with a header: a token a row, as in the common `Sentence #,Word,POS,Tag` layout.

A table with a whole text in each row is read by `text_table`.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain, compress, islice
from operator import itemgetter

import numpy as np

from chainfield.data.formats import record_reader, text_table
from chainfield.data.formats.extras import Extras
from chainfield.data.formats.headings import DOCUMENT_START, WORD_HEADINGS, document_start, heading_key
from chainfield.data.formats.predictions import alternative_columns, predicted_columns
from chainfield.data.formats.request import ReadRequest, WriteRequest
from chainfield.data.formats.table_header import (
    SENTENCE,
    Header,
    Numbering,
    choose_columns,
    numbering_of,
    open_table,
    token_header,
)
from chainfield.data.label_columns import join_cells
from chainfield.data.tables import PlainRow, Row, as_text, encode_rows, from_text, with_workbook_cells_as_text
from chainfield.document import Column, Document, column_name
from chainfield.errors import InputError
from chainfield.runtime.files import PathLike, display_name

_Cells = tuple[list[str], Iterable[list[str]]]  # a header and its rows
_DOCUMENT_STARTS = (DOCUMENT_START, as_text(DOCUMENT_START))
_SAMPLE_ROWS = 200
_BLOCK_ROWS = 20_000
_NO_HEADER = (
    "no heading says Word or Token. Add a header, such as Sentence,Word,Tag. "
    "For a table of whole texts, give their column a heading and name it with --text."
)


@dataclass(eq=False)
class _Block:
    header: Header
    inputs: list[int]  # the positions of the word and its features,
    labels: list[int]  # and of the labels
    rows: list[list[str]] = field(default_factory=list)  # blank ones too
    lines: list[int] = field(default_factory=list)  # of the tokens
    bounds: list[int] = field(default_factory=list)
    # -DOCSTART- and repeated headers, by their place in `rows`.
    markers: dict[int, list[str]] = field(default_factory=dict)


def read(path: PathLike, request: ReadRequest) -> Iterator[Document]:
    """A document for each block of whole sentences, or for each row that holds a whole text."""
    source, (table, header) = display_name(path), open_table(path, request.encoding, request.text)
    if header is None:
        if any(cell.strip() for row in table.sample for cell in row.cells):
            raise InputError.at(source, 1, _NO_HEADER)
        return
    # A space after each separator would shift the offsets in a text. Tokens are stripped later, and go back unchanged.
    is_spaced = len(header.cells) > 1 and all(cell.startswith(" ") for cell in header.cells[1:])
    if skip_spaces := is_spaced and set(map(heading_key, header.cells)).isdisjoint(set(WORD_HEADINGS) - {"text"}):
        header = header._replace(cells=[cell.lstrip(" ") for cell in header.cells])
    later_rows = table.rows(header.line, skip_spaces)
    sample = list(map(Row._make, islice(later_rows, _SAMPLE_ROWS)))
    rows = chain(sample, later_rows)
    if (of_tokens := token_header(header, sample, request)) is not None:
        inputs, labels = choose_columns(of_tokens, sample, request, source)
        yield from _read_tokens(of_tokens, rows, inputs, labels, numbering_of(of_tokens, sample), source)
    elif (column := text_table.text_column(header, sample, source, request)) is not None:
        yield from text_table.read_rows(header, map(Row._make, rows), column, source, request)
    else:
        raise InputError.at(source, header.line, _NO_HEADER)


def _read_tokens(
    header: Header, rows: Iterable[PlainRow], inputs: list[int], labels: list[int], numbering: Numbering, source: str
) -> Iterator[Document]:
    keys, width = numbering.keys, len(header.cells)
    block, current, after_blank = _Block(header, inputs, labels), [""] * len(keys), True
    is_numbered, word = bool(header.find(SENTENCE)), inputs[0]
    marker_words = {*_DOCUMENT_STARTS, header.cells[word]}
    key_cells = itemgetter(*keys) if keys else lambda _: None
    earlier_key_cells = None
    for line, cells, _ in rows:
        text = "".join(cells)
        if not text.strip(" \t"):
            # Where rows are numbered by sentence, a blank one means nothing.
            after_blank = after_blank or not is_numbered
            block.rows.append([])
            continue
        # Nearly every row passes this one test, and needs no closer look.
        if len(cells) != width or cells[word] in marker_words or "\n" in text or "\r" in text:
            if cells[:width] == header.cells or (len(cells) > word and cells[word] in _DOCUMENT_STARTS):
                block.markers[len(block.rows)], after_blank = (cells + [""] * width)[:width], True
                block.rows.append([])
                continue
            _check_row(cells, width, inputs, source, line)
            cells = cells[:width]
        for label in labels:
            if not cells[label].strip():
                raise InputError.at(source, line, f"the {header.cells[label]} cell is empty. Fill it in.")
        if numbering.counter is not None and cells[numbering.counter] == numbering.first_count:
            after_blank = True
        if after_blank or key_cells(cells) != earlier_key_cells:
            key = [_number(cells[position]) or earlier for position, earlier in zip(keys, current, strict=True)]
            if after_blank or key != current:
                if len(block.rows) >= _BLOCK_ROWS:
                    yield _document(block, source)
                    block = _Block(header, inputs, labels)
                block.bounds.append(len(block.lines))
            current, earlier_key_cells, after_blank = key, key_cells(cells), False
        block.rows.append(cells)
        block.lines.append(line)
    yield _document(block, source)


def _check_row(cells: list[str], width: int, inputs: list[int], source: str, line: int) -> None:
    if len(cells) < width or any(cells[width:]):
        problem = f"the row has {len(cells)} cells and the header {width}. Fill it, and quote separators in text."
        raise InputError.at(source, line, problem)
    if any("\n" in cells[position] or "\r" in cells[position] for position in inputs):
        raise InputError.at(source, line, 'a token runs over two lines. Write a " that is text as """".')


def extras(document: Document, request: ReadRequest) -> Extras:
    """A block's document starts, and the columns that are neither features nor the label."""
    if isinstance(document.original, record_reader.Record):
        return record_reader.extras(document, request)
    block = document.original_as(_Block)
    header, found = block.header, Extras()
    tokens_before = np.cumsum([bool(row) for row in block.rows])
    starts = [place for place, cells in block.markers.items() if cells != header.cells]
    found.document_starts = set(np.searchsorted(document.sentence_bounds, tokens_before[starts]).tolist())
    unnamed = [position for position, heading in enumerate(header.cells) if not heading_key(heading)]
    for position, heading in enumerate(header.cells):
        if position not in (*block.inputs, *block.labels, *header.find(SENTENCE)):
            name = f"Column {position}" if position in unnamed or heading in found.other_columns else heading
            found.other_columns[name] = _column(block, position)
    return found


def excerpt(document: Document, tokens: slice) -> object:
    """The block of one sentence."""
    block = document.original_as(_Block)
    rows = list(islice(filter(None, block.rows), tokens.start, tokens.stop))
    if not block.header.find(SENTENCE):
        rows.append([])  # only a blank row then ends the sentence
    return replace(block, rows=rows, lines=block.lines[tokens], bounds=[0], markers={})


def write_all(documents: Iterable[Document], request: WriteRequest, separator: str = ",") -> Iterator[bytes]:
    """One table. It has the first input's separator, unless only one of the two is a tab."""
    for number, (rows, given_separator) in enumerate(rows_of(documents, request)):
        if number == 0 and given_separator and (separator == "\t") == (given_separator == "\t"):
            separator = given_separator
        yield encode_rows(map(with_workbook_cells_as_text, rows) if given_separator == "" else rows, separator)


def rows_of(documents: Iterable[Document], request: WriteRequest) -> Iterator[tuple[Iterable[list[str]], str | None]]:
    """The rows that were read, tagged in more columns or converted in place; else new rows, numbered by sentence.

    Each document's come with the separator that they were read with, if they are to keep it.
    """
    first_header: list[str] | None = None
    rows: Iterable[list[str]]
    sentences = 0
    for document in documents:
        original, given_separator = document.original, None
        if isinstance(original, text_table.TextRow):
            cells = text_table.added_cells(document, request)
            header = _extended(tuple(original.header.cells), tuple(cells))
            rows, given_separator = [[*original.fields.values(), *cells.values()]], original.header.separator
        else:
            added = predicted_columns(document, request) | alternative_columns(document, request)
            if not isinstance(original, _Block):
                header, rows = _new_rows(document, added, sentences + 1)
                sentences += len(document.sentences)
            elif request.labelled:
                header, rows = _converted_rows(original, added)
            else:
                (header, rows), given_separator = _tagged_rows(original, added), original.header.separator
        if first_header is None:
            first_header, rows = header, chain([header], rows)
        elif header != first_header:
            rows = _under_header(rows, header, first_header, document)
        yield rows, given_separator


def _under_header(
    rows: Iterable[list[str]], header: list[str], first_header: list[str], document: Document
) -> list[list[str]]:
    """The rows of a later input, with their cells in the order of the one header that the output has."""
    keys, wanted = list(map(heading_key, header)), list(map(heading_key, first_header))
    if sorted(keys) != sorted(wanted) or len(set(keys)) < len(keys):
        raise document.error(
            f"its columns would be {', '.join(header)[:100]}, but the output has {', '.join(first_header)[:100]}. "
            "Tag this file alone, or pass --to jsonl."
        )
    order = list(map(keys.index, wanted))
    return [first_header if row == header else row and [row[place] for place in order] for row in rows]


def _new_rows(document: Document, added: dict[str, Column], first_number: int) -> _Cells:
    kept = Extras.of(document)
    features = document.column_names[1:] or [f"Column {n}" for n in range(1, len(document.columns))]
    header = ["Sentence #", "Word", *features]
    header = [*_extended(tuple(header), tuple(added)), *kept.other_columns]
    columns = [*document.columns.values(), *added.values(), *kept.other_columns.values()]
    tokens, rows = list(zip(*map(_as_texts, columns), strict=True)), []
    for sentence, token_rows in enumerate(document.sentences):
        number = str(first_number + sentence)
        if sentence in kept.document_starts:
            marker = map(as_text, document_start(len(document.columns) + 1))
            rows.append([number, *marker, *[""] * len(kept.other_columns)])
        rows += [[number, *cells] for cells in tokens[token_rows]]
    return list(map(as_text, header)), rows


def _converted_rows(block: _Block, added: dict[str, Column]) -> _Cells:
    def guarded(cells: list[str]) -> list[str]:
        return [as_text(from_text(cell)) for cell in cells]

    rows = [guarded(block.markers.get(place, row)) for place, row in enumerate(block.rows)]
    for position, tags in zip(block.labels, added.values(), strict=True):
        for row, tag in zip(compress(rows, block.rows), tags, strict=True):
            row[position] = as_text(tag)
    return guarded(block.header.cells), rows


def _tagged_rows(block: _Block, added: dict[str, Column]) -> _Cells:
    header = _extended(tuple(block.header.cells), tuple(added))
    more = zip(*map(_as_texts, added.values()), strict=True)
    markers = {
        place: header if cells == block.header.cells else [*cells, *"O" * len(added)]
        for place, cells in block.markers.items()
    }
    return header, ([*row, *next(more)] if row else markers.get(place, []) for place, row in enumerate(block.rows))


def _as_texts(column: Column) -> Column:
    return Column(list(map(as_text, column.values)), column.codes)


@lru_cache(16)
def _extended(headings: tuple[str, ...], names: tuple[str, ...]) -> list[str]:
    """A header with more columns, whose names must differ from those that it has. It is not to be changed."""
    taken = set(map(heading_key, headings))
    return [*headings, *(f"Predicted {name}" if heading_key(name) in taken else name for name in names)]


@lru_cache(1024)
def _number(cell: str) -> str:
    """A sentence's number, however it is spelled; empty where the cell is blank or stands for one."""
    if cell.isascii() and cell.isdigit():
        return cell
    plain = unicodedata.normalize("NFKC", cell).strip().lower()
    return re.sub(r"^(?:nan|n/?a|null|none)$|^sentence:? *|(?<=\d)\.0$", "", plain)


def _column(block: _Block, position: int) -> Column:
    cells = Column.of(map(itemgetter(position), filter(None, block.rows)))
    spellings = [str(cell if cell.isalnum() else from_text(cell.strip(" \t") or cell)) for cell in cells.values]
    if spellings == cells.values:
        return Column(spellings, cells.codes)
    return Column.of(spellings)[cells.codes]


def _document(block: _Block, source: str) -> Document:
    return Document(
        {column_name(number): _column(block, position) for number, position in enumerate(block.inputs)},
        np.array([*block.bounds, len(block.lines)], np.int64),
        join_cells([_column(block, position) for position in block.labels]) if block.labels else None,
        column_names=tuple(block.header.cells[position].strip() for position in block.inputs),
        source=source,
        lines=np.array(block.lines, np.int64),
        original=block,
    )
