"""Which row of a table is its header, which column names the scans, and which scan a cell names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePosixPath

from chainfield.data.tables import Row, Sheet, find_header, from_text
from chainfield.errors import InputError

_TOP_LINES = 30
_FILE_HEADING = re.compile(r"(file|scan|image|document|doc|path)[\W_]*(name|path|id)?", re.IGNORECASE)
_EXTENSION = re.compile(r"\.[^\W\d]\w*(:\d+)?$")  # a record's name ends with its line
Matcher = Callable[[str], list[str]]  # from a cell to the scans that it may name


def header_and_file_column(sheet: Sheet, named: Matcher, scans: Sequence[str]) -> tuple[int, int] | None:
    """Their positions; or None if no cell names a scan. The cells tell, so headings may be in any language."""
    hits = Counter(column for row in sheet.rows for column, cell in enumerate(row.cells) if named(cell))
    if not hits:
        return None
    top = _header(sheet.rows, hits, named, scans, sheet.source)
    return top, _file_column(sheet.rows[top:], hits, named, sheet.source)


def names_by_numbers_alone(sheet: Sheet, named: Matcher) -> bool:
    """Whether only bare numbers seem to name scans, under no heading such as `file`. They may be quantities."""
    cells = [cell for row in sheet.rows for cell in row.cells]
    return not any(_FILE_HEADING.fullmatch(cell) or (named(cell) and not cell.isdecimal()) for cell in cells)


def _header(rows: list[Row], hits: Counter[int], named: Matcher, scans: Sequence[str], source: str) -> int:
    """The first of the fullest rows above the data. A title has fewer cells, and a lost scan's row names a file."""
    column = hits.most_common(1)[0][0]
    first = next(number for number, row in enumerate(rows) if named(cell_at(row.cells, column)))
    extensions = tuple({PurePosixPath(scan).suffix.lower() for scan in scans} - {""})

    def merit(number: int) -> tuple[int, bool, bool] | None:
        cells, heading = rows[number].cells, cell_at(rows[number].cells, column)
        is_data = any(cell.lower().endswith(extensions) for cell in cells)
        others = 0 if is_data else sum(map(bool, cells)) - bool(heading)
        return (others, bool(_FILE_HEADING.fullmatch(heading)), bool(heading)) if others else None

    if (top := find_header(range(first), merit)) is None:
        raise InputError.at(source, rows[first].line, "no header names the fields. Add one, such as file,date,total.")
    return top


def _file_column(rows: list[Row], hits: Counter[int], named: Matcher, source: str) -> int:
    """Where scans are named by numbers, a column of row numbers or of amounts seems to name them too."""
    header, body = rows[0].cells, [row.cells for row in rows[1:]]

    def merit(at: int) -> tuple[bool, bool, bool, int]:
        has_extensions = any(_EXTENSION.search(cell_at(cells, at)) and named(cells[at]) for cells in body)
        heading = cell_at(header, at)
        is_id = heading.lower() == "id" and hits[at] == max(hits.values())
        return bool(_FILE_HEADING.fullmatch(heading)), has_extensions, is_id, hits[at]

    best = max(map(merit, hits))
    column, *rivals = (at for at in sorted(hits) if merit(at) == best)
    for rival in rivals:
        if any(named(cell_at(cells, column)) != named(cell_at(cells, rival)) for cells in body):
            problem = f"both column {column + 1} and column {rival + 1} may name the scans. Head the right one 'file'."
            raise InputError.at(source, rows[0].line, problem)
    return column


def scan_matcher(scans: Sequence[str]) -> Matcher:
    """From a cell to the scans that it may name: by any tail of the path, with or without the extension."""
    exact: dict[str, list[str]] = {}
    loose: dict[str, list[str]] = {}
    for scan in scans:
        for tail in _tails(scan):
            exact.setdefault(tail, []).append(scan)
            for key in {_loosened(tail), _loosened(_without_extension(tail))}:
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


def _without_extension(name: str) -> str:
    return name if ":" in PurePosixPath(name).suffix else name.removesuffix(PurePosixPath(name).suffix)


def _loosened(name: str) -> str:
    """A spreadsheet turns the name 007 into 7."""
    return name.lstrip("0") or "0" if name.isdecimal() else name.casefold()


def separator_merit(rows: list[Row], named: Matcher) -> tuple[int, int]:
    """How many rows name a scan, and how many have the commonest width."""
    # A line that ends inside a quoted cell is cut with its quotation marks left in.
    naming = sum(len(row.cells) > 1 and any(named(cleaned(cell).strip('"')) for cell in row.cells) for row in rows)
    widths = Counter(len(row.cells) for row in rows[:_TOP_LINES] if len(row.cells) > 1)
    return naming, max(widths.values(), default=0)


def cleaned(cell: str) -> str:
    """A cell as it was meant."""
    return from_text(cell.strip())


def cell_at(cells: list[str], position: int) -> str:
    """A row may leave off its empty cells."""
    return cells[position] if position < len(cells) else ""
