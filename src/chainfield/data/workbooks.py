"""Excel workbooks, read and written through openpyxl, which is loaded only for them."""

import datetime
import os
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from decimal import Decimal
from typing import Any, BinaryIO

from chainfield.errors import ChainfieldError, InputError, LimitError, OutputError
from chainfield.runtime.files import PathLike, open_input
from chainfield.runtime.ledger import note_input

Cell = str | int | float | Decimal | datetime.date | None
MAX_UNPACKED_BYTES = 500_000_000
_EXTENSIONS = (".xlsx", ".xlsm")
_OTHER_EXTENSIONS = (".xls", ".xlsb", ".ods", ".numbers")
# Excel's own limits.
MOST_CHARACTERS = 32_767
_MOST_ROWS, _MOST_DIGITS, _LONGEST_TITLE = 1_048_576, 15, 31
_FIRST_DATE = datetime.date(1900, 3, 1)
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NOT_IN_TITLE = re.compile(r"[\\/*?:\[\]']")
_WIDEST_COLUMN = 50


class WorkbookCell(str):
    """A cell as text. It remembers its value and its format, so that it goes back into a workbook as it came."""

    value: Any
    number_format: str

    @classmethod
    def read(cls, cell: Any) -> "WorkbookCell":
        """From a cell of openpyxl."""
        text = cls(_text_of(cell))
        text.value, text.number_format = cell.value, cell.number_format
        return text


def is_workbook(path: PathLike) -> bool:
    """Whether a file's name is that of a spreadsheet program's own format."""
    return os.fspath(path).lower().endswith(_EXTENSIONS + _OTHER_EXTENSIONS)


def read_workbook(path: PathLike) -> dict[str, dict[int, list[str]]]:
    """For each visible sheet, by its title, the cells of each row that is not empty, by its number from 1.

    A date is in ISO form, a number has a decimal point and no separators, and a formula gives its saved result.
    """
    name = os.fspath(path)
    note_input(name)
    if name.lower().endswith(_OTHER_EXTENSIONS):
        raise InputError.at(name, None, "this kind of workbook cannot be read. Save it as .xlsx or as CSV.")
    try:
        with open_input(name) as stream, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # of features that only saving it again would lose
            if sum(part.file_size for part in zipfile.ZipFile(stream).infolist()) > MAX_UNPACKED_BYTES:
                raise LimitError(f"{name}: it unpacks to over {MAX_UNPACKED_BYTES:,} bytes, the limit. Save it as CSV.")
            return _sheets(stream, name)
    except ChainfieldError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError.at(name, None, f"cannot read it ({error.strerror}). Check the path.") from None
    except Exception:  # a damaged file raises errors of many kinds
        problem = "this is not a workbook, or it is damaged or has a password. Save it again as .xlsx, with none."
        raise InputError.at(name, None, problem) from None


def _sheets(stream: BinaryIO, name: str) -> dict[str, dict[int, list[str]]]:
    sheets: dict[str, dict[int, list[str]]] = {}
    formulas: set[tuple[str, int, int]] = set()
    for title, cell in _cells(stream, with_results=False):
        if cell.data_type == "f":
            formulas.add((title, cell.row, cell.column))
        if cell.value is not None:
            cells = sheets.setdefault(title, {}).setdefault(cell.row, [])
            cells += [""] * (cell.column - 1 - len(cells)) + [WorkbookCell.read(cell)]
    # openpyxl gives either the formulas or their results.
    for title, cell in _cells(stream, with_results=True) if formulas else ():
        if (title, cell.row, cell.column) in formulas:
            if cell.value is None and cell.data_type == "n":
                problem = "has no saved result. Open the workbook in a spreadsheet program, and save it."
                raise InputError.at(name, None, f"the formula in {cell.coordinate} of sheet {title!r} {problem}")
            sheets[title][cell.row][cell.column - 1] = WorkbookCell.read(cell)
    return sheets


def _cells(stream: BinaryIO, with_results: bool) -> Iterator[tuple[str, Any]]:
    """The cells that the file holds, each with its sheet's title."""
    import openpyxl
    from openpyxl.cell.read_only import EMPTY_CELL

    with closing(openpyxl.load_workbook(stream, read_only=True, data_only=with_results, keep_links=False)) as workbook:
        for sheet in (sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"):
            sheet.reset_dimensions()  # some programs state a wrong size
            for row in sheet.iter_rows(max_row=_MOST_ROWS):
                yield from ((sheet.title, cell) for cell in row if cell is not EMPTY_CELL)


def _text_of(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.datetime):
        shows_time = value.time() != datetime.time() and "h" in cell.number_format.lower()
        return value.isoformat(" ", "minutes") if shows_time else value.date().isoformat()
    if isinstance(value, datetime.time):
        return value.isoformat("seconds" if value.second else "minutes")
    if type(value) in (int, float):
        return _number_text(value, cell.number_format)
    # Excel spells a carriage return so, and openpyxl leaves it.
    return "" if value is None else str(value).replace("_x000D_", "\r")


def _number_text(value: float, number_format: str) -> str:
    """All of a number's digits, with the zeros and the percent sign that its format shows."""
    if abs(value) >= 10**_MOST_DIGITS:
        return f"{value:.{_MOST_DIGITS - 1}E}"  # a spreadsheet has dropped the other digits
    number = Decimal(f"{value:.{_MOST_DIGITS}g}")
    pattern = re.sub(r'"[^"]*"|\[[^]]*]|[\\_*].', "", number_format).partition(";")[0]
    suffix = "%" if "%" in pattern else ""
    number = number.scaleb(2) if suffix else number
    whole_pattern, _, fraction_pattern = pattern.partition(".")
    whole, _, fraction = f"{abs(number):f}".partition(".")
    whole, fraction = whole.zfill(whole_pattern.count("0")), fraction.ljust(fraction_pattern.count("0"), "0")
    sign = "-" if number < 0 else ""
    return f"{sign}{whole}.{fraction}{suffix}" if fraction else f"{sign}{whole}{suffix}"


def write_workbook(stream: BinaryIO, sheets: Mapping[str, Sequence[Sequence[Cell]]]) -> None:
    """Write a sheet for each title, whose first row is its header. Text stays text, whatever it looks like."""
    import openpyxl
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    if max(map(len, sheets.values())) > _MOST_ROWS:
        raise OutputError(f"a sheet of a workbook holds at most {_MOST_ROWS:,} rows. Write CSV or JSON Lines.")
    workbook = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(_NOT_IN_TITLE.sub("_", _NOT_IN_XML.sub("_", title))[:_LONGEST_TITLE])
        sheet.freeze_panes = "B2"
        for number, column in enumerate(zip(*rows, strict=True), 1):
            sheet.column_dimensions[get_column_letter(number)].width = _width_for(column)
        header = [_written(sheet, value) for value in rows[0]]
        for cell in header:
            cell.font = Font(bold=True)
        sheet.append(header)
        for row in rows[1:]:
            sheet.append([_written(sheet, value) for value in row])
    workbook.save(stream)


def _width_for(column: Iterable[Cell]) -> int:
    return min(3 + max(len(str(value or "")) for value in column), _WIDEST_COLUMN)


def _written(sheet: Any, value: Cell) -> Any:
    """A value as a cell of its own type; or as text, if a workbook could not hold it exactly."""
    from openpyxl.cell import WriteOnlyCell

    if isinstance(value, WorkbookCell) and not isinstance(value.value, str):
        cell = WriteOnlyCell(sheet, value.value)
        cell.number_format = value.number_format
        return cell
    if isinstance(value, Decimal) and len(value.as_tuple().digits) > _MOST_DIGITS:
        value = f"{value:f}"
    if isinstance(value, datetime.date) and value < _FIRST_DATE:
        value = value.isoformat()
    if isinstance(value, str):
        cell = WriteOnlyCell(sheet, _NOT_IN_XML.sub("\ufffd", value)[:MOST_CHARACTERS])
        cell.data_type = "s"  # openpyxl takes text that starts with = for a formula
        cell.number_format = "@"  # so that it stays text when it is edited
        return cell
    cell = WriteOnlyCell(sheet, value)
    if isinstance(value, Decimal):
        decimals = len(f"{value:f}".partition(".")[2])
        cell.number_format = f"0.{'0' * decimals}" if decimals else "0"
    return cell
