"""How results are laid out as the rows of a table. Training reads each of these layouts back."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Protocol

from chainfield.data.workbooks import Cell
from chainfield.pages import FieldSpec, Finding, ValueType, cells_of
from chainfield.scans.results import Extraction
from chainfield.scans.sheets.headings import FILE, detail_heading, row_heading, value_headings

_PLACE = ("confidence", "page", "bbox")
_MAIN_SHEET = "documents"


class TableLayout(Protocol):
    """The columns of a table, and how a document fills them."""

    def header(self) -> list[str]:
        """The headings."""

    def rows(self, result: Extraction) -> list[list[Cell]]:
        """The document's rows."""


class EntityLayout:
    """A row for each entity."""

    def header(self) -> list[str]:
        return [FILE, "label", "text", *_PLACE]

    def rows(self, result: Extraction) -> list[list[Cell]]:
        return [
            [result.name, entity.label, entity.value, *(_detail([entity], detail) for detail in _PLACE)]
            for entity in result.entities
        ]


@dataclass(frozen=True)
class TextLayout:
    """A row for each line item, with the document's own values in each. Values are the page's text."""

    fields: Sequence[FieldSpec]

    def header(self) -> list[str]:
        values, details = [], []
        for spec in self.fields:
            values += self._leading_headings(spec)
            for heading, value_type in zip(self._value_headings(spec), _types(spec), strict=True):
                values += [heading] * self._width(spec)
                details += [detail_heading(heading, detail) for detail in self._details(value_type)]
        return [FILE, *values, *details]

    def rows(self, result: Extraction) -> list[list[Cell]]:
        counts = [len(result.items(spec.name)) for spec in self.fields if spec.columns]
        return [self._row(result, number) for number in range(max([1, *counts]))]

    def _row(self, result: Extraction, number: int) -> list[Cell]:
        values: list[Cell] = []
        details: list[Cell] = []
        for spec in self.fields:
            columns = _columns(result, spec, number)
            if self._leading_headings(spec):
                values.append(number + 1 if any(columns) else None)
            for findings, value_type in zip(columns, _types(spec), strict=True):
                values += self._cells(spec, findings)
                details += [_detail(findings, detail) for detail in self._details(value_type)]
        return [result.name, *values, *details]

    def _leading_headings(self, spec: FieldSpec) -> list[str]:
        return [row_heading(spec.name)] if spec.columns else []

    def _value_headings(self, spec: FieldSpec) -> list[str]:
        return value_headings(spec)

    def _width(self, spec: FieldSpec) -> int:
        return 1

    def _cells(self, spec: FieldSpec, findings: list[Finding]) -> list[Cell]:
        texts = [finding.value for finding in findings]
        if not texts:
            return [None]
        return [json.dumps(texts, ensure_ascii=False) if spec.is_list and not spec.columns else texts[0]]

    def _details(self, value_type: ValueType) -> list[str]:
        return [*_PLACE, "near match"] if value_type == "text" else [*_PLACE, "near match", "value"]


@dataclass(frozen=True)
class _TypedLayout(TextLayout):
    """Values are real dates and numbers, and each of a field's several values has a column of its own."""

    widths: dict[str, int] = field(default_factory=dict)  # of the fields with several values

    def _width(self, spec: FieldSpec) -> int:
        return self.widths.get(spec.name, 1)

    def _cells(self, spec: FieldSpec, findings: list[Finding]) -> list[Cell]:
        cells: list[Cell] = [finding.value if finding.parsed is None else finding.parsed for finding in findings]
        return cells + [None] * (self._width(spec) - len(cells))

    def _details(self, value_type: ValueType) -> list[str]:
        return [*_PLACE, "near match"] if value_type == "text" else [*_PLACE, "text"]


class _ItemLayout(_TypedLayout):
    """One field's line items on a sheet of their own, whose title names the field."""

    def rows(self, result: Extraction) -> list[list[Cell]]:
        return super().rows(result) if self.fields[0].name in result.fields else []

    def _leading_headings(self, spec: FieldSpec) -> list[str]:
        return []

    def _value_headings(self, spec: FieldSpec) -> list[str]:
        return list(spec.columns)


def workbook_layouts(fields: Sequence[FieldSpec], results: Sequence[Extraction]) -> dict[str, TableLayout]:
    """The layout of each sheet, by its title."""
    if not fields:
        return {"entities": EntityLayout()}
    plain = [spec for spec in fields if not spec.columns]
    if not plain:
        return {_MAIN_SHEET: _TypedLayout(fields)}
    # A list has at least two columns, so that it reads back as a list.
    lists = (spec.name for spec in plain if spec.is_list)
    widths = {name: max([2, *(len(cells_of(result.fields.get(name, []))) for result in results)]) for name in lists}
    item_sheets = {spec.name: _ItemLayout([spec]) for spec in fields if spec.columns}
    title = f"{_MAIN_SHEET} 1" if _MAIN_SHEET in item_sheets else _MAIN_SHEET
    return {title: _TypedLayout(plain, widths), **item_sheets}


def _types(spec: FieldSpec) -> list[ValueType]:
    return list(spec.columns.values()) or [spec.type]


def _columns(result: Extraction, spec: FieldSpec, number: int) -> list[list[Finding]]:
    """What each of a field's columns holds in the document's row of that number."""
    if not spec.columns:
        return [cells_of(result.fields.get(spec.name, []))]
    items = result.items(spec.name)
    item = items[number] if number < len(items) else {}
    return [[item[column]] if column in item else [] for column in spec.columns]


def _detail(findings: list[Finding], detail: str) -> Cell:
    """Of several values, the lowest confidence, by which a table can be sorted; and all of their other details."""
    if not findings:
        return None
    if detail == "confidence":
        return Decimal(f"{min(finding.confidence for finding in findings):.4f}")
    parts = [_details_of(finding)[detail] for finding in findings]
    return parts[0] if len(parts) == 1 else "; ".join(str(part) for part in parts if part) or None


def _details_of(finding: Finding) -> dict[str, Cell]:
    return {
        "page": finding.page,
        "bbox": " ".join(f"{side:g}" for side in finding.bbox),
        "near match": finding.near_match,
        "text": finding.value,
        "value": finding.typed,
    }
