"""From a scan's several rows to its values: which columns are the document's own, and which are line items."""

import json
import re
from collections.abc import Sequence

from chainfield.data.normalize import fold_case, normalize
from chainfield.errors import InputError
from chainfield.pages import FieldValue, cells_of
from chainfield.scans.sheets.entries import Entries, Entry
from chainfield.scans.sheets.headings import columns_of, line_items_among, row_heading

LINE_ITEMS = "items"  # the field's name, where the table gives none
# Where fewer scans than this have differing rows, someone typed a scan twice.
_LEAST_REPEATED_SCANS, _LEAST_REPEATED_SHARE = 2, 0.1
_DEFAULT_TITLE = re.compile(r"sheet|[^\W\d]+ ?\d", re.IGNORECASE)  # Sheet2, Tabelle2, Лист2

Values = dict[str, dict[str, FieldValue]]  # for each scan, the fields that it has
_Groups = dict[str, dict[str, str]]  # for each field that takes several rows, the heading of each of its columns


def values_of_document_sheet(entries: Entries) -> tuple[list[str], Values]:
    """The names of the fields, and their values. Columns that change within a scan's rows are line items."""
    groups = line_items_among(entries.headings) or _changing_columns(entries)
    grouped = {heading for field, columns in groups.items() for heading in (row_heading(field), *columns.values())}
    single = [heading for heading in entries.headings if heading not in grouped]
    if clash := set(single) & set(groups):
        entry = next(iter(entries.by_scan.values()))[0]
        raise InputError.at(entry.source, None, f"{min(clash)!r} names a column and also the line items. Rename it.")
    values = {scan: _single_values(rows, single) | _grouped(rows, groups) for scan, rows in entries.by_scan.items()}
    return [*single, *groups], values


def values_of_item_sheet(entries: Entries, known: Values) -> tuple[list[str], Values]:
    """The sheet's title names its line items. Columns that repeat `known` values are left out."""
    groups = line_items_among(entries.headings)
    if not groups:
        rows = [(known[scan], entry) for scan, rows in entries.by_scan.items() if scan in known for entry in rows]
        new = [name for name in entries.headings if any(_adds(entry, values, name) for values, entry in rows)]
        title = LINE_ITEMS if _DEFAULT_TITLE.fullmatch(entries.title) else entries.title
        groups = _group_of(new, title) if new else {}
    return list(groups), {scan: _grouped(rows, groups) for scan, rows in entries.by_scan.items()}


def _adds(entry: Entry, known: dict[str, FieldValue], heading: str) -> bool:
    return heading in entry.values and entry.values[heading] != known.get(heading)


def _changing_columns(entries: Entries) -> _Groups:
    repeated = [rows for rows in entries.by_scan.values() if any(row.values != rows[0].values for row in rows)]
    changing = [heading for heading in entries.headings if _changes(heading, repeated)]
    if not changing:
        return {}
    field = changing[0].partition(".")[0]
    if len(changing) > 1 and set(changing) <= set((declared := columns_of(field, entries.headings)).values()):
        return {field: declared}
    if len(repeated) < max(_LEAST_REPEATED_SCANS, _LEAST_REPEATED_SHARE * len(entries.by_scan)):
        return {}
    return _group_of(changing, LINE_ITEMS)


def _changes(heading: str, repeated: list[list[Entry]]) -> bool:
    """A document's own value is in all its rows, or else always in the first alone, or always in the last."""
    spellings = [{_spelling(row.values[heading]) for row in rows if heading in row.values} for rows in repeated]
    if differing := sum(len(of_scan) > 1 for of_scan in spellings):
        # A total that differs within one scan of many is a slip, and a count that is nearly always 1 is not.
        is_mostly_distinct = len(set().union(*spellings)) > len(repeated) / 2
        return differing >= _LEAST_REPEATED_SHARE * len(repeated) or not is_mostly_distinct
    patterns = set()
    for rows in repeated:
        filled = [number for number, row in enumerate(rows) if heading in row.values]
        if 0 < len(filled) < len(rows):
            patterns.add("first" if filled == [0] else "last" if filled == [len(rows) - 1] else "other")
    return "other" in patterns or len(patterns) > 1


def _spelling(value: FieldValue) -> tuple[str, ...]:
    """The same for a value that was typed again with other capitals, or with a full stop."""
    return tuple(fold_case(normalize(cell)).rstrip(".") for cell in cells_of(value))


def _group_of(headings: Sequence[str], field: str) -> _Groups:
    """One column alone is a field with several values, which has no named columns."""
    if len(headings) == 1:
        return {headings[0]: {"": headings[0]}}
    return {field: {heading: heading for heading in headings}}


def _single_values(rows: list[Entry], headings: list[str]) -> dict[str, FieldValue]:
    values: dict[str, FieldValue] = {}
    for row in rows:
        for heading in (heading for heading in headings if heading in row.values):
            if _spelling(values.setdefault(heading, row.values[heading])) != _spelling(row.values[heading]):
                problem = f"this scan already has a row, on line {rows[0].line}, with another {heading!r}. Keep one."
                remedy = "Put line items on a second sheet, and several values in columns with the same heading."
                raise InputError.at(row.source, row.line, f"{problem} {remedy}")
    return values


def _grouped(rows: list[Entry], groups: _Groups) -> dict[str, FieldValue]:
    values: dict[str, FieldValue] = {}
    for field, columns in groups.items():
        items = [
            {column: _text(row, heading) for column, heading in columns.items() if heading in row.values}
            for row in rows
        ]
        if items := list(filter(None, items)):
            values[field] = list(dict.fromkeys(item[""] for item in items)) if "" in columns else items
    return values


def _text(row: Entry, heading: str) -> str:
    value = row.values[heading]
    if not isinstance(value, str):
        problem = f"{heading!r} is {json.dumps(value, ensure_ascii=False):.40}, but a line item has one value a column."
        raise InputError.at(row.source, row.line, f"{problem} Give each column its own heading, and each item a row.")
    return value
