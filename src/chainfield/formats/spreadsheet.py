"""What every CSV file that people open in a spreadsheet needs."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

from chainfield.errors import InputError
from chainfield.files import PathLike, display_name
from chainfield.formats.request import Request
from chainfield.formats.text import read_lines

SEPARATORS = "\t,;|"
# A spreadsheet runs these as formulas. A number or a lone mark is harmless.
_FORMULA = r"(?![-+]?[\d.,]*$|[-+=@]+$)\s*[-+=@]"
_NEEDS_GUARD = re.compile(rf"'*{_FORMULA}")
_GUARDED = re.compile(rf"'+{_FORMULA}")
_NEEDS_QUOTES = re.compile(r'["\t\r\n]')
_QUOTED = re.compile(r'"(?:[^"]|"")+"')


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


def from_text(cell: str) -> str:
    return cell[1:] if _GUARDED.match(cell) else cell


def numbered_lines(path: PathLike, encoding: str | None) -> Iterator[tuple[int, str]]:
    runs = read_lines(path, Request(encoding=encoding))
    return (pair for lines, first in runs for pair in enumerate(lines, first))


def read_rows(lines: Iterable[tuple[int, str]], separator: str, path: PathLike) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line and its cells. Between tabs, a lone quotation mark is text."""
    if separator == "\t":
        for number, line in lines:
            yield number, [_TabbedCell.read(cell) if '"' in cell else cell for cell in line.split("\t")]
        return
    numbers: list[int] = []

    def counted() -> Iterator[str]:
        for number, line in lines:
            numbers.append(number)
            yield line + "\n"

    try:
        for cells in csv.reader(counted(), delimiter=separator, strict=True):
            yield numbers[0], cells
            numbers.clear()
    except csv.Error as error:
        problem = f'the quotation marks do not match ({error}). Write a " that is text as """" in its own cell.'
        raise InputError.at(display_name(path), numbers[0], problem) from None


def _between_tabs(cell: str) -> str:
    if isinstance(cell, _TabbedCell):
        return cell.written
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell


def encode_rows(rows: Iterable[Sequence[str]], separator: str) -> bytes:
    if separator == "\t":
        return "".join("\t".join(map(_between_tabs, row)) + "\n" for row in rows).encode()
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, lineterminator="\n").writerows(rows)
    return buffer.getvalue().encode()
