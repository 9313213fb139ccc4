"""Extracted fields against the values that someone typed."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from chainfield.document import Document
from chainfield.errors import DataWarning
from chainfield.metrics.field_scores import FieldEvaluation
from chainfield.pages import Cell, Finding, Shaped, cells_of, has_rows
from chainfield.runtime.files import PathLike, display_name
from chainfield.scans.fields.table import ValueTable
from chainfield.scans.values.columns import TypedColumn, readings_of, same_text


class Comparison(NamedTuple):
    """What was found for one field of a scan, against its true values. A single value is a row of one cell."""

    right: list[dict[str, Finding]]
    wrong: list[dict[str, Finding]]
    missed: list[dict[str, str]]


def score_fields(
    batches: Iterable[tuple[list[Document], list[Document]]], names: list[str], ignore_case: bool
) -> FieldEvaluation:
    """Score the fields `names` by value, on batches of gold documents, each with its tagged copies."""
    pairs = (pair for batch in batches for pair in zip(*batch, strict=True))
    evaluation = FieldEvaluation()
    for comparisons in compare_fields(pairs, names, ignore_case):
        answers = [
            (name, min(found.confidence for found in row.values()), is_right)
            for name, one in comparisons.items()
            for rows, is_right in ((one.right, True), (one.wrong, False))
            for row in rows
        ]
        evaluation.add(+Counter({name: len(one.right) + len(one.missed) for name, one in comparisons.items()}), answers)
    return evaluation


def compare_fields(
    pairs: Iterable[tuple[Document, Document]], names: list[str], ignore_case: bool
) -> Iterator[dict[str, Comparison]]:
    """For each gold document and its tagged copy: the fields `names`, and any others that have a true value."""
    true_rows: list[dict[str, list[dict[str, str]]]] = []
    found_rows: list[dict[str, list[dict[str, Finding]]]] = []
    for gold, tagged in pairs:
        true_rows.append({_spelled_as(name, names): _as_rows(value) for name, value in (gold.fields or {}).items()})
        found_rows.append({name: _as_rows(tagged.field_details[name].found) for name in names})
    # How a cell is to be read may show only in the rest of its column.
    cells = defaultdict(list)
    for name, rows in (item for fields in true_rows for item in fields.items()):
        for label, cell in (item for row in rows for item in row.items()):
            cells[name, label].append(cell)
    columns = {key: TypedColumn.of(column) for key, column in cells.items()}

    def is_right(name: str, found: dict[str, Finding], true: dict[str, str]) -> bool:
        return found.keys() == true.keys() and all(
            is_same_value(found[label], cell, columns[name, label], ignore_case) for label, cell in true.items()
        )

    def compared(name: str, true: list[dict[str, str]], found: list[dict[str, Finding]]) -> Comparison:
        comparison = Comparison([], [], list(true))
        for row in found:
            match = next((one for one in comparison.missed if is_right(name, row, one)), None)
            if match is None:
                comparison.wrong.append(row)
            else:
                comparison.missed.remove(match)
                comparison.right.append(row)
        return comparison

    for true, found in zip(true_rows, found_rows, strict=True):
        yield {name: compared(name, true.get(name, []), found.get(name, [])) for name in {**true, **found}}


def is_same_value(found: Finding, cell: str, column: TypedColumn, ignore_case: bool) -> bool:
    """Dates and numbers compare by what they mean, and text by its letters and digits."""
    if values := column.possible_values(cell):
        value = readings_of(found.value, column.type).chosen() if found.parsed is None else found.parsed
        return value in values or "".join(found.value.split()) == "".join(cell.split())
    if not ignore_case and list(filter(str.isupper, found.value)) != list(filter(str.isupper, cell)):
        return False
    return same_text(found.value, cell)


def _as_rows(value: Shaped[Cell]) -> list[dict[str, Cell]]:
    """A single value is a row of one cell. One that was typed twice counts once."""
    if isinstance(value, list) and has_rows(value):
        return [row for row in value if isinstance(row, dict)]
    return [{"": cell} for cell in dict.fromkeys(cells_of(value))]


def fields_in_table(names: list[str], table: ValueTable, path: PathLike) -> list[str]:
    """Those of a model's fields that the table has a column for. Warns of the others."""
    headings = {_spelled_as(heading, names) for heading in table.fields}
    if unknown := ", ".join(repr(name) for name in names if name not in headings):
        message = f"{display_name(path)}: it has no column for {unknown}, so that is not scored."
        warnings.warn(message, DataWarning, stacklevel=4)
    return [name for name in names if name in headings]


def _spelled_as(heading: str, names: list[str]) -> str:
    """The model's field that a heading names, in whatever letter case; else the heading itself."""
    if heading in names:
        return heading
    return next((name for name in names if name.casefold() == heading.casefold()), heading)


def having_values(documents: Iterable[Document]) -> Iterator[Document]:
    """The documents, which must all have the values of their fields."""
    for document in documents:
        if document.fields is None:
            raise document.error('this has no "lines" with "fields", which a model of fields needs. Give them.')
        yield document
