"""CSV and TSV with a header: a token a row, as in the common `Sentence #,Word,POS,Tag` layout."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import compress

import numpy as np

from chainfield.data.formats.extras import Extras
from chainfield.data.formats.headings import DOCUMENT_START, LABEL_HEADINGS, WORD_HEADINGS, document_start, heading_key
from chainfield.data.formats.predictions import alternative_columns, predicted_columns
from chainfield.data.formats.request import ReadRequest, WriteRequest
from chainfield.data.tables import SEPARATORS, Row, Table, as_text, encode_rows, find_header, from_text
from chainfield.document import Column, Document, column_name
from chainfield.errors import InputError
from chainfield.runtime.files import PathLike, display_name

_Cells = tuple[list[str], list[list[str]]]  # a header and its rows
_DOCUMENT_STARTS = (DOCUMENT_START, as_text(DOCUMENT_START))
_HEADER_LINES = 20
_BLOCK_ROWS = 20_000
_SENTENCE = re.compile(r"(sentence|sent|sequence|seq)(id|idx|index|no|num|number|nr)?")
_DOCUMENT = re.compile(r"(document|doc|text|file)(id|idx|index|no|num|number|nr|name)|document|doc")
_BOOKKEEPING = re.compile(r"(token|word|row)?(id|idx|index|no|num|number)|unnamed\d*|start|end|")


@dataclass(frozen=True)
class _Header:
    line: int
    cells: list[str]
    separator: str

    def find(self, pattern: re.Pattern[str]) -> list[int]:
        return [position for position, cell in enumerate(self.cells) if pattern.fullmatch(heading_key(cell))]

    def first_of(self, keys: Iterable[str]) -> int | None:
        headings = list(map(heading_key, self.cells))
        return next((headings.index(key) for key in keys if key in headings), None)


@dataclass(eq=False)
class _Block:
    header: _Header
    inputs: list[int]  # the positions of the word and its features,
    label: int | None  # and of the label
    rows: list[list[str]] = field(default_factory=list)  # blank ones too
    lines: list[int] = field(default_factory=list)  # of the tokens
    bounds: list[int] = field(default_factory=list)
    # -DOCSTART- and repeated headers, by their place in `rows`.
    markers: dict[int, list[str]] = field(default_factory=dict)


def has_header(path: PathLike, encoding: str | None) -> bool:
    """Whether a file is a table with headings, and not bare columns."""
    return _open(path, encoding)[1] is not None


def read(path: PathLike, request: ReadRequest) -> Iterator[Document]:
    """A document for each block of whole sentences."""
    source, (table, header) = display_name(path), _open(path, request.encoding)
    if header is None:
        if any(cell.strip() for row in table.sample for cell in row.cells):
            raise InputError.at(source, 1, "no heading says Word or Token. Add a header, such as Sentence,Word,Tag.")
        return
    inputs, label = _choose_columns(header, request, source)
    keys, width = header.find(_DOCUMENT) + header.find(_SENTENCE), len(header.cells)
    block, current, after_blank = _Block(header, inputs, label), [""] * len(keys), True
    for line, cells, _ in table.rows(after_line=header.line):
        if not any(cell.strip(" \t") for cell in cells):
            # Where rows are numbered by sentence, a blank one means nothing.
            after_blank = after_blank or not header.find(_SENTENCE)
            block.rows.append([])
            continue
        if cells[:width] == header.cells or (len(cells) > inputs[0] and cells[inputs[0]] in _DOCUMENT_STARTS):
            block.markers[len(block.rows)], after_blank = (cells + [""] * width)[:width], True
            block.rows.append([])
            continue
        if len(cells) < width or any(cells[width:]):
            problem = f"the row has {len(cells)} cells and the header {width}. Fill it, and quote separators in text."
            raise InputError.at(source, line, problem)
        if any("\n" in cells[position] for position in inputs):
            raise InputError.at(source, line, 'a token runs over two lines. Write a " that is text as """".')
        if label is not None and not cells[label].strip():
            raise InputError.at(source, line, f"the {header.cells[label]} cell is empty. Fill it in.")
        key = [_number(cells[position]) or earlier for position, earlier in zip(keys, current, strict=True)]
        if after_blank or key != current:
            if len(block.rows) >= _BLOCK_ROWS:
                yield _document(block, source)
                block = _Block(header, inputs, label)
            block.bounds.append(len(block.lines))
        current, after_blank = key, False
        block.rows.append(cells[:width])
        block.lines.append(line)
    yield _document(block, source)


def extras(document: Document, request: ReadRequest) -> Extras:
    """A block's document starts, and the columns that are neither features nor the label."""
    block = document.original_as(_Block)
    header, found = block.header, Extras()
    tokens_before = np.cumsum([bool(row) for row in block.rows])
    starts = [place for place, cells in block.markers.items() if cells != header.cells]
    found.document_starts = set(np.searchsorted(document.sentence_bounds, tokens_before[starts]).tolist())
    unnamed = [position for position, heading in enumerate(header.cells) if not heading_key(heading)]
    for position, heading in enumerate(header.cells):
        if position not in (*block.inputs, block.label, *header.find(_SENTENCE)):
            name = f"Column {position}" if position in unnamed or heading in found.other_columns else heading
            found.other_columns[name] = _column(block, position)
    return found


def write_all(documents: Iterable[Document], request: WriteRequest, separator: str = ",") -> Iterator[bytes]:
    """The rows that were read, tagged in more columns or converted in place; else new rows, numbered by sentence."""
    written_header, sentences = None, 0
    for document in documents:
        block, added = document.original, predicted_columns(document, request) | alternative_columns(document, request)
        if not isinstance(block, _Block):
            header, rows = _new_rows(document, added, sentences + 1)
            sentences += len(document.sentences)
        elif request.labelled:
            header, rows = _converted_rows(block, added["Tag"])
        else:
            header, rows = _tagged_rows(block, added)
            separator = block.header.separator if (separator == "\t") == (block.header.separator == "\t") else separator
        yield encode_rows(rows if header == written_header else [header, *rows], separator)
        written_header = header


def _new_rows(document: Document, added: dict[str, Column], first_number: int) -> _Cells:
    kept = Extras.of(document)
    features = document.column_names[1:] or [f"Column {n}" for n in range(1, len(document.columns))]
    header = ["Sentence #", "Word", *features]
    header += [*_free_names(added, header), *kept.other_columns]
    columns = [*document.columns.values(), *added.values(), *kept.other_columns.values()]
    tokens, rows = list(zip(*(map(as_text, column) for column in columns), strict=True)), []
    for sentence, token_rows in enumerate(document.sentences):
        number = str(first_number + sentence)
        if sentence in kept.document_starts:
            marker = map(as_text, document_start(len(document.columns) + 1))
            rows.append([number, *marker, *[""] * len(kept.other_columns)])
        rows += [[number, *cells] for cells in tokens[token_rows]]
    return list(map(as_text, header)), rows


def _converted_rows(block: _Block, tags: Column) -> _Cells:
    def guarded(cells: list[str]) -> list[str]:
        return [as_text(from_text(cell)) for cell in cells]

    rows = [guarded(block.markers.get(place, row)) for place, row in enumerate(block.rows)]
    for row, tag in zip(compress(rows, block.rows), tags, strict=True):
        row[block.label or 0] = as_text(tag)
    return guarded(block.header.cells), rows


def _tagged_rows(block: _Block, added: dict[str, Column]) -> _Cells:
    header = [*block.header.cells, *_free_names(added, block.header.cells)]
    more = zip(*(map(as_text, column) for column in added.values()), strict=True)
    rows = [[*row, *next(more)] if row else [] for row in block.rows]
    for place, cells in block.markers.items():
        rows[place] = header if cells == block.header.cells else [*cells, *"O" * len(added)]
    return header, rows


def _free_names(names: Iterable[str], headings: list[str]) -> list[str]:
    return [f"Predicted {name}" if name.lower() in map(heading_key, headings) else name for name in names]


@lru_cache(1024)
def _number(cell: str) -> str:
    """A sentence's number, however it is spelled; empty where the cell is blank or stands for one."""
    plain = unicodedata.normalize("NFKC", cell).strip().lower()
    return re.sub(r"^(?:nan|n/?a|null|none)$|^sentence:? *|(?<=\d)\.0$", "", plain)


def _open(path: PathLike, encoding: str | None) -> tuple[Table, _Header | None]:
    """The table, cut at the separator that shows a header soonest; and that header."""

    def merit(rows: list[Row]) -> float:
        header = find_header(rows, _is_header)
        return -np.inf if header is None else -header.line

    table = Table(path, encoding, merit, sample_lines=_HEADER_LINES)
    if (row := find_header(table.sample, _is_header)) is None:
        return table, None
    header = _Header(row.line, _headings(row), table.separator)
    if header.first_of(WORD_HEADINGS) is None:
        raise InputError.at(table.source, row.line, "no heading says Word or Token. Give the words one.")
    return table, header


def _is_header(row: Row) -> bool:
    if len(row.cells) == 1 and any(mark in row.cells[0] for mark in SEPARATORS):
        return False  # it was cut at the wrong separator
    keys = set(map(heading_key, _headings(row)))
    has_word, has_label = not keys.isdisjoint(WORD_HEADINGS), not keys.isdisjoint(LABEL_HEADINGS)
    if has_word + has_label + any(map(_SENTENCE.fullmatch, keys)) >= 2:
        return True
    # Between tabs there may be no header, and then the first token may well be "Text" or "Form".
    return has_word and row.line == 1 and (row.separator != "\t" or len(_headings(row)) == 1)


def _headings(row: Row) -> list[str]:
    """The cells without the empty ones at the end."""
    return row.cells[: max((place + 1 for place, cell in enumerate(row.cells) if cell.strip()), default=0)]


def _choose_columns(header: _Header, request: ReadRequest, source: str) -> tuple[list[int], int | None]:
    """The positions of the word and its features, and of the label."""

    def named(name: str, remedy: str) -> int:
        position = header.first_of([heading_key(name)])
        if position is None:
            raise InputError.at(source, header.line, f"no column is headed {name!r}. {remedy}")
        return position

    word = header.first_of(WORD_HEADINGS) or 0
    spare = [word, *header.find(_SENTENCE), *header.find(_DOCUMENT), *header.find(_BOOKKEEPING)]
    others = [position for position in range(len(header.cells)) if position not in spare]
    label = None
    if request.labelled and request.label is not None:
        label = named(request.label, f"Give --label one of {', '.join(header.cells)}.")
    elif request.labelled:
        label = header.first_of(LABEL_HEADINGS)
        label = others[-1] if others and label is None else label
        if label is None:
            raise InputError.at(source, header.line, "there is no column of labels. Add one headed Tag.")
    if request.column_names:
        return [word, *(named(name, "The model needs it: add it.") for name in request.column_names[1:])], label
    # Columns after the label may be other answers, which new text will not have.
    return [word, *(position for position in others if label is None or position < label)], label


def _column(block: _Block, position: int) -> Column:
    cells = Column.of(row[position] for row in block.rows if row)
    cleaned = Column.of(from_text(str(cell.strip(" \t") or cell)) for cell in cells.values)
    return Column(cleaned.values, cleaned.codes[cells.codes])


def _document(block: _Block, source: str) -> Document:
    return Document(
        {column_name(number): _column(block, position) for number, position in enumerate(block.inputs)},
        np.array([*block.bounds, len(block.lines)], np.int64),
        None if block.label is None else _column(block, block.label),
        column_names=tuple(block.header.cells[position].strip() for position in block.inputs),
        source=source,
        lines=np.array(block.lines, np.int64),
        original=block,
    )
