"""Tables as people save them: the one place that finds a separator and a header, and that cuts and joins cells.

Each kind of table is told by different signs, so a caller says how to recognise its own, as a measure of merit.
"""

import csv
import io
import re
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

from chainfield.data.lines import read_blocks
from chainfield.data.workbooks import WorkbookCell, is_workbook, read_workbook
from chainfield.errors import DataWarning, InputError, LimitError, first_few
from chainfield.runtime.files import PathLike, display_name

Item = TypeVar("Item")
SEPARATORS = "\t,;|"
# A spreadsheet runs these as formulas. A number or a lone mark is harmless.
_FORMULA = r"(?![-+]?[\d.,]*$|[-+=@]+$)\s*[-+=@]"
_NEEDS_GUARD = re.compile(rf"'*{_FORMULA}")
_GUARDED = re.compile(rf"'+{_FORMULA}")
_NEEDS_QUOTES = re.compile(r'["\t\r\n]')
_QUOTED = re.compile(r'"(?:[^"]|"")+"')
_ENDS_IN_OPEN_QUOTE = re.compile(r'(?:^|\t)"(?:[^"\t]|"")*+\Z')
_CLOSES_QUOTE = re.compile(r'(?:[^"]|"")*+"(?=[\t\r\n])')
_LONGEST_CELL = 2**31 - 1
_MOST_CELLS = 50_000_000  # of a workbook's table, with the empty ones


class _TabbedCell(str):
    """A TSV cell with a quotation mark. Only some programs quote these, so it goes back as it came."""

    written: str

    @classmethod
    def read(cls, written: str) -> "_TabbedCell":
        cell = cls(written[1:-1].replace('""', '"') if _QUOTED.fullmatch(written) else written)
        cell.written = written
        return cell


def as_text(cell: str) -> str:
    """The cell with the leading apostrophe that stops a spreadsheet from running it, if it needs one."""
    return f"'{cell}" if _NEEDS_GUARD.match(cell) else cell


def with_workbook_cells_as_text(cells: list[str]) -> list[str]:
    """A row for a text file. A workbook's cell has a type to keep it from being run, which that file lacks."""
    return [as_text(cell) if isinstance(cell, WorkbookCell) else cell for cell in cells]


def from_text(cell: str) -> str:
    """The reverse of `as_text`."""
    return cell[1:] if cell.startswith("'") and _GUARDED.match(cell) else cell


class Row(NamedTuple):
    """A row's cells, the line that it starts on, and the separator that it was cut at: "" in a workbook."""

    line: int
    cells: list[str]
    separator: str


PlainRow = tuple[int, list[str], str]  # a Row's three parts, which are much quicker to make and to unpack


class Table:
    """A text file of cells, read once and as it comes; or a workbook."""

    def __init__(
        self,
        path: PathLike,
        encoding: str | None,
        merit: Callable[[list[Row]], Any],
        separators: str = SEPARATORS,
        sample_lines: int | None = None,
        strip_lines: bool = False,
    ) -> None:
        """Choose the first of `separators` under which the top of the file has the most `merit`.

        That top is `sample_lines` long, or by default the whole file. It is kept as `sample`. Each of its lines is
        cut alone and leniently, since a title may have a stray quotation mark.
        """
        self.source = display_name(path)
        self._workbook_rows = (
            _rows_of_workbook(path, lambda rows: merit(rows[:sample_lines])) if is_workbook(path) else None
        )
        if self._workbook_rows is not None:
            self.separator, self.sample = "", self._workbook_rows[:sample_lines]
            return
        self._later_lines = _lines_with_ends(path, encoding)
        if strip_lines:
            self._later_lines = (text.strip() + "\n" for text in self._later_lines)
        self._top_lines = list(islice(self._later_lines, sample_lines))
        numbered = list(enumerate(self._top_lines, 1))
        samples = ((mark, [Row(line, _cut(text, mark), mark) for line, text in numbered]) for mark in separators)
        self.separator, self.sample = max(samples, key=lambda sample: merit(sample[1]))

    def rows(self, after_line: int = 0, skip_spaces: bool = False) -> Iterator[PlainRow]:
        """The rows below a line. A quoted cell may run over several lines, and keeps their ends as they are.

        `skip_spaces` takes spaces after a separator for part of it, unless that is a tab.
        """
        if self._workbook_rows is not None:
            yield from (row for row in self._workbook_rows if row.line > after_line)
            return
        lines = chain(self._top_lines[after_line:], self._later_lines)
        line, separator = after_line + 1, self.separator
        if separator == "\t":
            for number, text in _joined_where_quoted(enumerate(lines, line)):
                yield number, _cut(text, separator), separator
            return
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=skip_spaces, strict=True)
        try:
            for cells in reader:
                yield line, cells, separator
                line = after_line + reader.line_num + 1
        except csv.Error as error:
            problem = f'the quotation marks do not match ({error}). Write a " that is text as """" in its own cell.'
            raise InputError.at(self.source, line, problem) from None


class Sheet(NamedTuple):
    """All the rows of one table. A text file has one, with no title."""

    source: str  # as messages name it
    title: str
    rows: list[Row]


def read_sheets(path: PathLike, encoding: str | None, merit: Callable[[list[Row]], Any]) -> list[Sheet]:
    """Each sheet of a workbook; or a text file as one sheet, cut as `Table` cuts it."""
    source = display_name(path)
    if not is_workbook(path):
        return [Sheet(source, "", list(map(Row._make, Table(path, encoding, merit).rows())))]
    return [
        Sheet(f"{source}, sheet {title!r}", title, [Row(line, cells, "") for line, cells in rows.items()])
        for title, rows in read_workbook(path).items()
    ]


def find_header(rows: Iterable[Item], merit: Callable[[Item], Any]) -> Item | None:
    """The first of the rows with the most `merit`; None if none has any. All above a header is a title."""
    scored = [(score, row) for row in rows if (score := merit(row))]
    return max(scored, key=lambda pair: pair[0])[1] if scored else None


def _rows_of_workbook(path: PathLike, merit: Callable[[list[Row]], Any]) -> list[Row]:
    """Those of the first sheet with the most `merit`, and of the sheets that start with the same row, at one width."""
    source = display_name(path)
    sheets = {sheet.title: sheet.rows for sheet in read_sheets(path, None, merit)}
    if not sheets:
        return []
    best = max(sheets, key=lambda title: merit(sheets[title]))
    titles = [title for title, rows in sheets.items() if rows[0].cells == sheets[best][0].cells]
    if others := [repr(title) for title in sheets if title not in titles]:
        problem = f"left out the sheets that start unlike {best!r}: {first_few(others, 5)}."
        warnings.warn(f"{source}: {problem} To read one, save it as a file of its own.", DataWarning, stacklevel=3)
    width = max(len(row.cells) for title in titles for row in sheets[title])
    if width * sum(len(sheets[title]) for title in titles) > _MOST_CELLS:
        problem = f"its table is {width:,} columns wide, and has over {_MOST_CELLS:,} cells, the limit."
        raise LimitError(f"{source}: {problem} Delete any stray cells to its right, or save it as CSV.")
    rows: list[Row] = []
    for title in titles:
        lines_before = rows[-1].line if rows else 0
        for number, cells, _ in sheets[title]:
            line = lines_before + number
            if rows and line > rows[-1].line + 1:
                rows.append(Row(line - 1, [], ""))  # a blank row may end a sentence
            rows.append(Row(line, cells + [""] * (width - len(cells)), ""))
    return rows


def _lines_with_ends(path: PathLike, encoding: str | None) -> Iterator[str]:
    blocks = (text for text, _ in read_blocks(path, encoding, whole_sentences=False))
    ended = (text if text.endswith(("\r", "\n")) else text + "\n" for text in blocks)
    return chain.from_iterable(io.StringIO(text, newline="") for text in ended)


def _joined_where_quoted(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Between tabs a quotation mark is often plain text. So lines are joined only to close a cell with no tab in it."""
    ahead: deque[tuple[int, str]] = deque()
    while first := ahead.popleft() if ahead else next(lines, None):
        line, row = first
        while '"' in row and _ENDS_IN_OPEN_QUOTE.search(row):
            # The cell goes on to the next line with a tab or a single quotation mark.
            while not ahead or ("\t" not in ahead[-1][1] and '"' not in ahead[-1][1].replace('""', "")):
                if (following := next(lines, None)) is None:
                    break
                ahead.append(following)
            rest = "".join(text for _, text in ahead)
            closing = _CLOSES_QUOTE.match(rest)
            # Two lines with nothing but a quotation mark are tokens.
            if closing is None or "\t" in closing[0] or row.strip() == '"':
                break
            row += rest
            ahead.clear()
        yield line, row


def _cut(line: str, separator: str) -> list[str]:
    """One line's cells. Quotation marks are text unless they enclose a whole cell."""
    line = line.rstrip("\r\n")
    if '"' not in line:
        return line.split(separator)
    if separator == "\t":
        return [_TabbedCell.read(cell) if '"' in cell else cell for cell in line.split("\t")]
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=separator, strict=True))
    return line.split(separator)


def _between_tabs(cell: str) -> str:
    if isinstance(cell, _TabbedCell):
        return cell.written
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell


def _tabbed_line(cells: Sequence[str]) -> str:
    joined = "".join(cells)
    is_plain = '"' not in joined and joined.isprintable() and _TabbedCell not in map(type, cells)
    return "\t".join(cells if is_plain else map(_between_tabs, cells)) + "\n"


def encode_rows(rows: Iterable[Sequence[str]], separator: str) -> bytes:
    """Rows of cells as UTF-8, quoted where they must be."""
    if separator == "\t":
        return "".join(map(_tabbed_line, rows)).encode()
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, lineterminator="\n").writerows(rows)
    return buffer.getvalue().encode()
