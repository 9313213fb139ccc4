"""A sheet's rows as entries: what each says of the scan that it names."""

import json
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from chainfield.data.tables import Row, Sheet
from chainfield.errors import DataWarning, InputError, first_few
from chainfield.pages import FieldValue
from chainfield.scans.sheets.headings import details_among
from chainfield.scans.sheets.naming import Matcher, cell_at

_SCIENTIFIC = re.compile(r"\d(?:[.,]\d+)?E\+[1-9]\d+", re.IGNORECASE)
_RENAMED_REPEAT = re.compile(r"(.+)\.\d+")  # pandas saves a second "party" as "party.1"
_LEAST_CONTINUED_SHARE = 0.25


@dataclass(frozen=True)
class Entry:
    """One row."""

    source: str
    line: int
    values: dict[str, FieldValue]  # by heading, without those that are absent


@dataclass(frozen=True)
class Entries:
    """The rows of a sheet."""

    title: str
    headings: list[str]
    by_scan: dict[str, list[Entry]]


def entries_of(sheet: Sheet, top: int, file_column: int, named: Matcher, is_first: bool) -> Entries:
    """The rows below the header, which is row `top` of the sheet."""
    header = sheet.rows[top].cells
    body = [row for row in sheet.rows[top + 1 :] if row.cells != header]
    columns = _columns(header, file_column)
    _warn_of_lost_cells(sheet.source, header, body, [file_column, *(at for ats in columns.values() for at in ats)])
    width = max(at + 1 for at, heading in enumerate(header) if heading or at == file_column)
    continues = _names_each_scan_once(body, file_column, width, is_first)
    by_scan: dict[str, list[Entry]] = {}
    strays, name = [], ""
    for row in body:
        name = cell_at(row.cells, file_column) or (name if continues else "")
        matches = named(name)
        if not matches:
            strays.append(f"{name!r} on line {row.line}")
            continue
        if len(matches) > 1:
            problem = f"{name!r} may be {matches[0]} or {matches[1]}. Give its folder and its extension."
            raise InputError.at(sheet.source, row.line, problem)
        # In a text file, the usual cause is a separator inside a value, which has shifted the cells.
        if row.separator and any(row.cells[width:]):
            remedy = f"Quote values with a {row.separator!r}, and give each column a heading."
            problem = f"the row has {len(row.cells)} cells and the header {width}. {remedy}"
            raise InputError.at(sheet.source, row.line, problem)
        values = {heading: _value(row, positions, sheet.source) for heading, positions in columns.items()}
        present = {heading: value for heading, value in values.items() if value}
        by_scan.setdefault(matches[0], []).append(Entry(sheet.source, row.line, present))
    warn_left_out(sheet.source, strays, "rows name no scan")
    return Entries(sheet.title, list(columns), by_scan)


def warn_left_out(source: str, items: list[str], problem: str) -> None:
    """Name some parts of a table that are not used, if there are any."""
    if items:
        message = f"{source}: {len(items):,} {problem} and are left out: {first_few(items, 3)}"
        warnings.warn(message, DataWarning, stacklevel=3)


def _columns(header: list[str], file_column: int) -> dict[str, list[int]]:
    """The positions of each field's columns."""
    columns: dict[str, list[int]] = {}
    details = details_among(header)
    for position, heading in enumerate(header):
        if heading and position != file_column and heading not in details:
            repeat = _RENAMED_REPEAT.fullmatch(heading)
            columns.setdefault(repeat[1] if repeat and repeat[1] in columns else heading, []).append(position)
    return columns


def _names_each_scan_once(body: list[Row], file_column: int, width: int, is_first: bool) -> bool:
    """Whether a row with no file goes on from the one above, as under a merged cell.

    A few such rows are sums. On the first sheet, rows that fill every column are documents that have no scan.
    """
    unnamed = [row for row in body if not cell_at(row.cells, file_column)]
    if len(unnamed) < max(2, _LEAST_CONTINUED_SHARE * len(body)):
        return False

    def filled(rows: list[Row]) -> set[int]:
        return {at for row in rows for at, cell in enumerate(row.cells[:width]) if cell and at != file_column}

    return not is_first or filled(unnamed) < filled(body)


def _value(row: Row, positions: list[int], source: str) -> FieldValue:
    """An empty cell, or a dash, says that the field is absent."""
    cells = [cell for cell in (cell_at(row.cells, at) for at in positions) if cell.strip("-–—")]
    if len(positions) > 1 or not cells:
        return cells
    parsed = None
    with suppress(ValueError, RecursionError):
        parsed = json.loads(cells[0], parse_float=str, parse_int=str) if cells[0].startswith("[") else None
    if parsed is None:
        return cells[0]
    parts = [part for part in parsed if part]
    if all(isinstance(part, str) for part in parts):
        return parts
    if all(isinstance(part, dict) and all(isinstance(cell, str | None) for cell in part.values()) for part in parts):
        return [{column: cell for column, cell in part.items() if cell} for part in parts]
    problem = f'{cells[0]!r:.40} is a list of unlike things. Give texts, as ["a", "b"], or rows, as [{{"name": "a"}}].'
    raise InputError.at(source, row.line, problem)


def _warn_of_lost_cells(source: str, header: list[str], body: list[Row], used: Sequence[int]) -> None:
    # A first column with no heading only numbers the rows. Cells past a text file's header are an error.
    filled = {at for row in body for at, cell in enumerate(row.cells) if cell and (at < max(used) or not row.separator)}
    unheaded = [f"column {at + 1}" for at in sorted(filled - {0, *used}) if not cell_at(header, at)]
    warn_left_out(source, unheaded, "columns have no heading")
    cells = ((row, at) for row in body for at in used if _SCIENTIFIC.fullmatch(cell_at(row.cells, at)))
    if rounded := [f"{row.cells[at]} under {cell_at(header, at)!r} on line {row.line}" for row, at in cells]:
        problem = f"a spreadsheet has turned ids into scientific notation, and lost their digits ({len(rounded):,})"
        remedy = "They teach nothing. Format the column as text, and enter them again."
        warnings.warn(f"{source}: {problem}: {first_few(rounded, 5)}. {remedy}", DataWarning, stacklevel=3)
