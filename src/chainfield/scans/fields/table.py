"""The table of values that someone typed from scans: a row for each scan, a column for each field."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from chainfield.data.tables import Row, Table, find_header, from_text
from chainfield.errors import DataWarning, InputError, first_few
from chainfield.runtime.files import PathLike, display_name

_TOP_LINES = 30
_FILE_HEADING = re.compile(r"(file|scan|image|document|doc|path)[\W_]*(name|path|id)?", re.IGNORECASE)
_EXTENSION = re.compile(r"\.[^\W\d]\w*$")
_Numbered = tuple[int, list[str]]  # a row's line, and its cells
Matcher = Callable[[str], list[str]]


@dataclass(frozen=True)
class ValueTable:
    """A table of values, with its rows matched to scans."""

    fields: list[str]  # its headings
    rows: dict[str, dict[str, str]]  # for each scan that has one, the values that are not absent


def read_values(table: PathLike, scans: Sequence[str], encoding: str | None) -> ValueTable:
    """The rows of `scans`. An empty cell, or a dash, says that the field is absent.

    The column of files is the one whose cells name the scans, so its heading may be in any language.
    """
    source, named = display_name(table), _matcher(scans)
    opened = Table(table, encoding, lambda rows: _fit(rows, named))
    separator, rows = opened.separator, [(row.line, list(map(_clean, row.cells))) for row in opened.rows()]
    rows = [(line, cells) for line, cells in rows if any(cells)]
    hits = Counter(column for _, cells in rows for column, cell in enumerate(cells) if named(cell))
    if not hits:
        example = PurePosixPath(scans[0].replace("\\", "/")).name
        raise InputError.at(source, None, f"no cell names a scan. Add a column of file names, such as {example}.")
    top = _header(rows, hits, named, scans, source)
    header = rows[top][1]
    column = _file_column(rows[top:], hits, named, source)
    names = {position: name for position, name in enumerate(header) if name and position != column}
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise InputError.at(source, rows[top][0], f"two columns are headed {name!r}. Rename one.")

    width = 1 + max([column, *names])
    values: dict[str, dict[str, str]] = {}
    strays = []
    for line, cells in rows[top + 1 :]:
        matches = named(_cell(cells, column))
        if not matches:
            if cells != header:
                strays.append(f"{_cell(cells, column)!r} on line {line}")
            continue
        if len(matches) > 1:
            problem = f"{cells[column]!r} may be {matches[0]} or {matches[1]}. Give its folder and its extension."
            raise InputError.at(source, line, problem)
        if any(cells[width:]):
            remedy = f"Quote values with a {separator!r}, and give each column a heading."
            raise InputError.at(source, line, f"the row has {len(cells)} cells and the header {width}. {remedy}")
        row_values = {name: cells[at] for at, name in names.items() if _cell(cells, at).strip("-–—")}
        if values.setdefault(matches[0], row_values) != row_values:
            raise InputError.at(source, line, f"{cells[column]!r} already has a row, with other values. Keep one.")
    unheaded = (at for at in range(1, width) if at not in (column, *names))  # a first one only numbers the rows
    filled = [f"column {at + 1}" for at in unheaded if any(_cell(cells, at) for _, cells in rows[top:])]
    _warn(source, filled, "columns have no heading")
    _warn(source, strays, "rows name no scan")
    _warn(source, [scan for scan in scans if scan not in values], "scans have no row")
    return ValueTable(list(names.values()), {scan: values[scan] for scan in scans if scan in values})


def _header(rows: list[_Numbered], hits: Counter[int], named: Matcher, scans: Sequence[str], source: str) -> int:
    """The first of the fullest rows above the data. A title has fewer cells, and a lost scan's row names a file."""
    column = hits.most_common(1)[0][0]
    first = next(number for number, (_, cells) in enumerate(rows) if named(_cell(cells, column)))
    extensions = tuple({PurePosixPath(scan).suffix.lower() for scan in scans} - {""})

    def merit(number: int) -> tuple[int, bool, bool] | None:
        cells, heading = rows[number][1], _cell(rows[number][1], column)
        is_data = any(cell.lower().endswith(extensions) for cell in cells)
        others = 0 if is_data else sum(map(bool, cells)) - bool(heading)
        return (others, bool(_FILE_HEADING.fullmatch(heading)), bool(heading)) if others else None

    if (top := find_header(range(first), merit)) is None:
        raise InputError.at(source, rows[first][0], "no header names the fields. Add one, such as file,date,total.")
    return top


def _file_column(rows: list[_Numbered], hits: Counter[int], named: Matcher, source: str) -> int:
    """Where scans are named by numbers, a column of row numbers or of amounts seems to name them too."""
    (line, header), body = rows[0], [cells for _, cells in rows[1:]]

    def merit(at: int) -> tuple[bool, bool, bool, int]:
        has_extensions = any(_EXTENSION.search(_cell(cells, at)) and named(cells[at]) for cells in body)
        heading = _cell(header, at)
        is_id = heading.lower() == "id" and hits[at] == max(hits.values())
        return bool(_FILE_HEADING.fullmatch(heading)), has_extensions, is_id, hits[at]

    best = max(map(merit, hits))
    column, *rivals = (at for at in sorted(hits) if merit(at) == best)
    for rival in rivals:
        if any(named(_cell(cells, column)) != named(_cell(cells, rival)) for cells in body):
            problem = f"both column {column + 1} and column {rival + 1} may name the scans. Head the right one 'file'."
            raise InputError.at(source, line, problem)
    return column


def _matcher(scans: Sequence[str]) -> Matcher:
    """From a cell to the scans that it may name: by any tail of the path, with or without the extension."""
    exact: dict[str, list[str]] = {}
    loose: dict[str, list[str]] = {}
    for scan in scans:
        for tail in _tails(scan):
            exact.setdefault(tail, []).append(scan)
            for key in {_loosened(tail), _loosened(tail.removesuffix(PurePosixPath(tail).suffix))}:
                loose.setdefault(key, []).append(scan)

    def named(cell: str) -> list[str]:
        tails = list(_tails(cell))
        # A path from another computer may have folders of its own; but 1/2/3 is a date.
        tails = tails if _EXTENSION.search(cell) else tails[:1]
        return next((found for tail in tails if (found := exact.get(tail) or loose.get(_loosened(tail)))), [])

    return named


def _tails(path: str) -> Iterator[str]:
    parts = [part for part in unicodedata.normalize("NFC", path).replace("\\", "/").split("/") if part not in ("", ".")]
    return ("/".join(parts[first:]) for first in range(len(parts)))


def _loosened(name: str) -> str:
    """A spreadsheet turns the name 007 into 7."""
    return name.lstrip("0") or "0" if name.isdecimal() else name.casefold()


def _fit(rows: list[Row], named: Matcher) -> tuple[int, int]:
    """The merit of a separator: how many rows name a scan, and how many have the commonest width."""
    naming = sum(len(row.cells) > 1 and any(named(_clean(cell)) for cell in row.cells) for row in rows)
    widths = Counter(len(row.cells) for row in rows[:_TOP_LINES] if len(row.cells) > 1)
    return naming, max(widths.values(), default=0)


def _clean(cell: str) -> str:
    return from_text(cell.strip())


def _cell(cells: list[str], position: int) -> str:
    return cells[position] if position < len(cells) else ""


def _warn(source: str, items: list[str], problem: str) -> None:
    if items:
        message = f"{source}: {len(items):,} {problem} and are left out: {first_few(items, 3)}"
        warnings.warn(message, DataWarning, stacklevel=3)
