"""The header of a CSV or TSV file: which row it is, whether the rows are tokens, and what each column holds."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from chainfield.data.formats.headings import (
    LABEL_HEADINGS,
    NUMBER_HEADINGS,
    TEXT_HEADINGS,
    WORD_HEADINGS,
    heading_key,
    token_number,
)
from chainfield.data.formats.request import ReadRequest
from chainfield.data.formats.text_table import cells_of, holds_texts, is_list
from chainfield.data.label_columns import listed_names
from chainfield.data.tables import SEPARATORS, Row, Table, find_header
from chainfield.data.whole_texts import is_whole_text
from chainfield.errors import InputError
from chainfield.runtime.files import PathLike

SENTENCE = re.compile(r"(sentence|sent|sequence|seq)(id|idx|index|no|num|number|nr)?")
DOCUMENT = re.compile(r"(document|doc|text|file)(id|idx|index|no|num|number|nr|name)|document|doc")
_BOOKKEEPING = re.compile(r"(token|word|row)?(id|idx|index|no|num|number)|unnamed\d*|start|end|")
_HEADER_LINES = 20
_LONGEST_HEADING = 20  # of those with several words
# How surely a row is the header, by what it has.
_NOTHING, _ONE_WORD, _SHORT_CELLS, _TEXT_HEADING, _TOKEN_HEADINGS, _NAMED_HEADING = range(6)


@dataclass(frozen=True)
class Header:
    """The headings of a table of tokens."""

    line: int
    cells: list[str]
    separator: str

    def find(self, pattern: re.Pattern[str]) -> list[int]:
        """The positions of the headings whose key matches."""
        return [position for position, cell in enumerate(self.cells) if pattern.fullmatch(heading_key(cell))]

    def positions_of(self, keys: Iterable[str]) -> list[int]:
        """The position of each of the keys that heads a column."""
        headings = list(map(heading_key, self.cells))
        return [headings.index(key) for key in keys if key in headings]


class Numbering(NamedTuple):
    """The columns of a table of tokens that show where a sentence starts."""

    keys: list[int]  # one starts where any of these changes,
    counter: int | None = None  # and where this count of tokens is
    first_count: str = ""  # back at its start


def open_table(path: PathLike, encoding: str | None, text: str | None) -> tuple[Table, Row | None]:
    """The table, cut at the separator that shows the surest header soonest; and that header. `text` is `--text`."""

    def header_of(rows: list[Row]) -> Row | None:
        header = find_header(rows, lambda row: _sureness(row, text))
        if header is None or _sureness(header, text) > _SHORT_CELLS:
            return header
        # Short cells alone do not show that the rows above are a title.
        return header if all(len(_headings(row)) < 2 for row in rows if row.line < header.line) else None

    def merit(rows: list[Row]) -> tuple[int, int]:
        header = header_of(rows)
        return (_NOTHING, 0) if header is None else (_sureness(header, text), -header.line)

    # A single column shows no separator, so the extension says how its cells are quoted.
    separators = SEPARATORS if os.fspath(path).lower().endswith(".tsv") else ",\t;|"
    table = Table(path, encoding, merit, separators, _HEADER_LINES)
    return table, header_of(table.sample)


def is_table(path: PathLike, encoding: str | None) -> bool:
    """Whether a file has headings or whole texts, and so is not bare columns."""
    table, header = open_table(path, encoding, None)
    if header is not None and (_heads_tokens(header) or _has_id_and_text(header)):
        return True
    rows = [row for row in table.sample if not row.cells[0].startswith("#") and row is not header]
    has_id_heading = header is not None and len(header.cells) > 1 and heading_key(header.cells[0]) in NUMBER_HEADINGS
    if has_id_heading and rows and all(cell.isdecimal() for cell in cells_of(rows, 0) if cell):
        return True
    full_rows = [row for row in rows if len(row.cells) > 1]
    if 2 * len(full_rows) <= len(rows):
        return False
    return any(holds_texts(cells_of(full_rows, place)) for place in range(len(full_rows[-1].cells)))


def token_header(row: Row, sample: list[Row], request: ReadRequest) -> Header | None:
    """The header, if each row is a token; None if each may be a whole text. `sample` is the first rows below it."""
    header = Header(row.line, _headings(row), row.separator)
    if request.text is not None and (not request.text_is_optional or header.positions_of([heading_key(request.text)])):
        return None
    if not (_heads_tokens(row) and header.positions_of(WORD_HEADINGS)):
        return None
    word = _word_column(header, sample)
    if heading_key(header.cells[word]) != "text":
        return None if any(map(is_list, cells_of(sample[:1], word))) else header
    if holds_texts(cells_of(sample, word)) or any(is_list(cell) for first in sample[:1] for cell in first.cells):
        return None
    marks_sentences = header.find(SENTENCE) or not all(any(below.cells) for below in sample[:-1])
    if not marks_sentences and 2 * sum(" " in cell.strip() for cell in cells_of(sample, word)) > len(sample):
        return None
    # With no labels and nothing to mark sentences, even a single word under Text is a text.
    is_like_training = [heading_key(name) for name in request.column_names[:1]] == ["text"]
    has_labels = request.labelled or header.positions_of(LABEL_HEADINGS)
    return header if marks_sentences or has_labels or is_like_training else None


def choose_columns(header: Header, sample: list[Row], request: ReadRequest, source: str) -> tuple[list[int], list[int]]:
    """The positions of the word and its features, and of the labels."""

    def named(name: str, remedy: str) -> int:
        if not (positions := header.positions_of([heading_key(name)])):
            raise InputError.at(source, header.line, f"no column is headed {name!r}. {remedy}")
        return positions[0]

    word = _word_column(header, sample)
    numbers = [position for position in header.positions_of(WORD_HEADINGS) if _has_only_numbers(sample, position)]
    spare = [word, *numbers, *header.find(SENTENCE), *header.find(DOCUMENT), *header.find(_BOOKKEEPING)]
    others = [position for position in range(len(header.cells)) if position not in spare]
    labels = []
    if request.labelled and request.label is not None:
        # A heading may itself have a comma in it.
        names = [request.label] if request.label in map(str.strip, header.cells) else listed_names(request.label)
        labels = [named(name, f"Give --label one of {', '.join(header.cells)}.") for name in names]
    elif request.labelled:
        if not (likely := header.positions_of(LABEL_HEADINGS) + others[-1:]):
            raise InputError.at(source, header.line, "there is no column of labels. Add one headed Tag.")
        labels = likely[:1]
    if request.column_names:
        return [word, *(named(name, "The model needs it: add it.") for name in request.column_names[1:])], labels
    # Columns after the label may be other answers, which new text will not have.
    return [word, *(position for position in others if position < min(labels, default=len(header.cells)))], labels


def numbering_of(header: Header, sample: list[Row]) -> Numbering:
    """With no column headed Sentence, one such as ID may count the tokens of each sentence, or number the sentences."""
    keys, word = header.find(DOCUMENT) + header.find(SENTENCE), _word_column(header, sample)
    if header.find(SENTENCE):
        return Numbering(keys)
    for position in header.find(_BOOKKEEPING) + header.positions_of(WORD_HEADINGS):
        cells = [cell for cell in cells_of(sample, position) if cell]
        if (
            position == word
            or not cells
            or not all(cell.isdecimal() and token_number(cell) is not None for cell in cells)
        ):
            continue
        steps = [int(later) - int(earlier) for earlier, later in pairwise(cells)]
        if 2 * steps.count(0) > len(steps) and min(steps) >= 0:
            return Numbering([*keys, position])
        restarts = {cell for cell, step in zip(cells[1:], steps, strict=True) if step != 1}
        if int(cells[0]) <= 1 and restarts == {cells[0]}:
            return Numbering(keys, position, cells[0])
    return Numbering(keys)


def _word_column(header: Header, sample: list[Row]) -> int:
    """A column with a likelier heading may only number the words."""
    positions = header.positions_of(WORD_HEADINGS)
    return next((position for position in positions if not _has_only_numbers(sample, position)), positions[0])


def _has_only_numbers(sample: list[Row], position: int) -> bool:
    return all(token_number(cell) is not None for cell in cells_of(sample, position) if cell)


def _sureness(row: Row, text: str | None) -> int:
    headings = _headings(row)
    if not headings or (len(headings) == 1 and row.separator and any(mark in headings[0] for mark in SEPARATORS)):
        return _NOTHING  # it is blank, or was cut at the wrong separator
    keys = set(map(heading_key, headings)) - {""}
    if text is not None and (text in headings or heading_key(text) in keys):
        return _NAMED_HEADING
    if _heads_tokens(row):
        return _TOKEN_HEADINGS
    if _has_id_and_text(row) or (row.line == 1 and not keys.isdisjoint(TEXT_HEADINGS)):
        return _TEXT_HEADING
    if not all(map(_may_be_heading, headings)):
        return _NOTHING
    if len(headings) == 1:
        return _ONE_WORD if row.line == 1 and headings[0].isidentifier() else _NOTHING
    # Further down, a comma with a space after it is more likely part of a text.
    return _SHORT_CELLS if row.line == 1 or not headings[1].startswith(" ") else _NOTHING


def _heads_tokens(row: Row) -> bool:
    keys = set(map(heading_key, _headings(row)))
    has_word, has_label = not keys.isdisjoint(WORD_HEADINGS), not keys.isdisjoint(LABEL_HEADINGS)
    if has_word + has_label + any(map(SENTENCE.fullmatch, keys)) >= 2:
        return True
    # Between tabs there may be no header, and then the first token may well be "Text" or "Form".
    return has_word and row.line == 1 and (row.separator != "\t" or len(_headings(row)) == 1)


def _has_id_and_text(row: Row) -> bool:
    keys = set(map(heading_key, row.cells))
    return not keys.isdisjoint(TEXT_HEADINGS) and not keys.isdisjoint(NUMBER_HEADINGS)


def _may_be_heading(cell: str) -> bool:
    is_text = cell.endswith((".", "!", "。")) or (len(cell) > _LONGEST_HEADING and is_whole_text(cell))
    return not (is_text or cell.strip()[:1].isdecimal())


def _headings(row: Row) -> list[str]:
    """The cells without the empty ones at the end."""
    return row.cells[: max((place + 1 for place, cell in enumerate(row.cells) if cell.strip()), default=0)]
