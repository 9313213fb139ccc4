"""The headings that `extract` and the review page write, and that training therefore knows."""

from collections.abc import Sequence

from chainfield.pages import FieldSpec

FILE = "file"
DETAILS = ("confidence", "page", "bbox", "near match", "text", "value")


def detail_heading(heading: str, detail: str) -> str:
    """Of a column that says more about the values under `heading`."""
    return f"{heading} {detail}"


def item_heading(field: str, column: str) -> str:
    """Of one column of a field's line items, such as items.price."""
    return f"{field}.{column}"


def row_heading(field: str) -> str:
    """Of the column that numbers a field's line items. It tells items.price from a plain heading such as Inv.No."""
    return f"{field} row"


def value_headings(field: FieldSpec) -> list[str]:
    """Of the columns that hold a field's values, in a table that has the line items among its rows."""
    return [item_heading(field.name, column) for column in field.columns] or [field.name]


def details_among(headings: Sequence[str]) -> set[str]:
    """The headings of details. Someone's own "first page" is none, since it has no "first confidence" beside it."""
    described = (heading for heading in headings if detail_heading(heading, DETAILS[0]) in headings)
    return {detail_heading(heading, detail) for heading in described for detail in DETAILS}


def line_items_among(headings: Sequence[str]) -> dict[str, dict[str, str]]:
    """For each field of line items that the headings declare, the heading of each of its columns."""
    fields = [heading.removesuffix(row_heading("")) for heading in headings if heading.endswith(row_heading(""))]
    declared = {field: columns_of(field, headings) for field in fields}
    return {field: columns for field, columns in declared.items() if columns}


def columns_of(field: str, headings: Sequence[str]) -> dict[str, str]:
    """The reverse of `item_heading`: the heading of each of a field's columns."""
    prefix = item_heading(field, "")
    return {heading.removeprefix(prefix): heading for heading in headings if heading.startswith(prefix)}
