"""The table of values that someone typed from scans: a row for each scan, a column for each field."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from chainfield.data.tables import Sheet, read_sheets
from chainfield.document import Document
from chainfield.errors import InputError
from chainfield.runtime.files import PathLike, display_name
from chainfield.scans.sheets.entries import Entries, entries_of, warn_left_out
from chainfield.scans.sheets.grouping import Values, values_of_document_sheet, values_of_item_sheet
from chainfield.scans.sheets.headings import line_items_among
from chainfield.scans.sheets.naming import (
    Matcher,
    cell_at,
    cleaned,
    header_and_file_column,
    names_by_numbers_alone,
    scan_matcher,
    separator_merit,
)


@dataclass(frozen=True)
class ValueTable:
    """A table of values, with its rows matched to scans."""

    fields: list[str]
    rows: Values  # for each scan that has one, the values that are not absent
    records: dict[str, Document] = field(default_factory=dict)  # those scans that are no files of their own
    lines: dict[str, int] = field(default_factory=dict)  # where each scan's first row stands


def read_values(table: PathLike, scans: Sequence[str], encoding: str | None) -> ValueTable:
    """The values of `scans`, from a text file or a workbook. docs/value-tables.md has the forms that it may take."""
    source, named = display_name(table), scan_matcher(scans)
    sheets = [_tidied(sheet) for sheet in read_sheets(table, encoding, lambda rows: separator_merit(rows, named))]
    parts, others = _sheets_that_name_scans(sheets, named, scans)
    if not any(part.by_scan for part in parts):
        example = PurePosixPath(scans[0].replace("\\", "/")).name
        problem = f"no cell names a scan. Add a column of file names, formatted as text, such as {example}."
        raise InputError.at(source, None, problem)

    fields, values, item_parts = _documents(parts)
    linked = {sheet.title: _linked(sheet, values) for sheet in others}
    for part in [*item_parts, *filter(None, linked.values())]:
        more_fields, more_values = values_of_item_sheet(part, values)
        fields += more_fields
        for scan in values.keys() & more_values.keys():
            if clash := values[scan].keys() & more_values[scan].keys():
                problem = f"sheet {part.title!r} gives {min(clash)!r} of {scan} a second time. Keep one."
                raise InputError.at(source, None, problem)
            values[scan] |= more_values[scan]
    warn_left_out(source, [repr(title) for title, part in linked.items() if part is None], "sheets name no scan")
    warn_left_out(source, [scan for scan in scans if scan not in values], "scans have no row")
    rows = {scan: values[scan] for scan in scans if scan in values}
    lines = {scan: entries[0].line for part in reversed(parts) for scan, entries in part.by_scan.items()}
    return ValueTable(list(dict.fromkeys(fields)), _with_even_shapes(rows, source), lines=lines)


def _tidied(sheet: Sheet) -> Sheet:
    rows = (row._replace(cells=list(map(cleaned, row.cells))) for row in sheet.rows)
    return sheet._replace(rows=[row for row in rows if any(row.cells)])


def _sheets_that_name_scans(
    sheets: list[Sheet], named: Matcher, scans: Sequence[str]
) -> tuple[list[Entries], list[Sheet]]:
    """Their entries; and the other sheets."""
    parts: list[Entries] = []
    others: list[Sheet] = []
    file_headings: set[str] = set()
    for sheet in sorted(sheets, key=lambda sheet: names_by_numbers_alone(sheet, named)):
        # Where scans are called 1.pdf and 2.pdf, a quantity seems to name one. A shared invoice number is surer.
        has_file_heading = any(not file_headings.isdisjoint(row.cells) for row in sheet.rows)
        known = {scan: entries[0].values for part in parts for scan, entries in part.by_scan.items()}
        is_linked = not has_file_heading and names_by_numbers_alone(sheet, named) and _link(sheet, known)
        if not is_linked and (place := header_and_file_column(sheet, named, scans)):
            top, column = place
            file_headings.update(filter(None, [cell_at(sheet.rows[top].cells, column)]))
            _add(entries_of(sheet, top, column, named, is_first=not parts), parts)
        else:
            others.append(sheet)
    return parts, others


def _add(entries: Entries, parts: list[Entries]) -> None:
    """A sheet with mostly the same headings as an earlier one goes on from it, as with a sheet for each month."""
    for part in parts:
        ours, theirs = set(entries.headings), set(part.headings)
        is_laid_out_alike = line_items_among(entries.headings) == line_items_among(part.headings)
        if is_laid_out_alike and 2 * len(ours & theirs) > len(ours | theirs):
            part.headings.extend(heading for heading in entries.headings if heading not in theirs)
            for scan, rows in entries.by_scan.items():
                part.by_scan.setdefault(scan, []).extend(rows)
            return
    parts.append(entries)


def _documents(parts: list[Entries]) -> tuple[list[str], Values, list[Entries]]:
    """The fields and values of the sheets that bring new documents; and the other sheets, which hold line items."""
    fields: list[str] = []
    values: Values = {}
    item_parts = []
    # A sheet with one row for each scan is the documents' own, wherever it stands.
    for part in sorted(parts, key=lambda part: any(len(rows) > 1 for rows in part.by_scan.values())):
        if values.keys().isdisjoint(part.by_scan):
            more_fields, more_values = values_of_document_sheet(part)
            fields += more_fields
            values |= more_values
        else:
            item_parts.append(part)
    return fields, values, item_parts


def _linked(sheet: Sheet, values: Values) -> Entries | None:
    """The entries of a sheet that names its documents by a field of the first sheet, such as the invoice number."""
    link = _link(sheet, values)
    return entries_of(sheet, *link, is_first=False) if link else None


def _link(sheet: Sheet, values: Values) -> tuple[int, int, Matcher] | None:
    """The header's row, the column that holds a unique field of the documents, and the scans that its cells name."""
    scans_by_value: dict[str, dict[str, list[str]]] = {}
    for scan, fields in values.items():
        for name, value in fields.items():
            if isinstance(value, str):
                scans_by_value.setdefault(name, {}).setdefault(value, []).append(scan)
    keys = {name: scans for name, scans in scans_by_value.items() if max(map(len, scans.values())) == 1}
    for top, header in enumerate(sheet.rows):
        for column, heading in enumerate(header.cells):
            if heading in keys and any(cell_at(row.cells, column) in keys[heading] for row in sheet.rows[top + 1 :]):
                scans = keys[heading]
                return top, column, lambda cell: scans.get(cell, [])  # noqa: B023
    return None


def _with_even_shapes(values: Values, source: str) -> Values:
    """A field that has a list in one row has a list in all."""
    lists = [(name, value) for fields in values.values() for name, value in fields.items() if isinstance(value, list)]
    with_several = {name for name, _ in lists}
    with_items = {name for name, value in lists if isinstance(value[0], dict)}
    for scan, fields in values.items():
        for name in with_several & fields.keys():
            value = fields[name]
            if name in with_items and not isinstance(value[0], dict):
                raise InputError.at(source, None, f"{name!r} has line items, but for {scan} it has text. Give rows.")
            fields[name] = [value] if isinstance(value, str) else value
    return values
