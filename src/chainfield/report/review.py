"""A page on which people check and correct what was extracted: each scan beside its values, least confident first."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from chainfield.pages import Box, FieldSpec, Finding, cells_of
from chainfield.report.rendering import environment
from chainfield.report.scan_view import scan_views
from chainfield.scans.results import Extraction
from chainfield.scans.sheets.headings import FILE, row_heading, value_headings

_LEVELS = {"low": 0.6, "middle": 0.9}  # each level lies under its bound, and "high" above both


@dataclass(frozen=True)
class _Cell:
    """One answer, which may be that there is no value."""

    confidence: float | None = None  # None where the model says nothing
    found: Finding | None = None
    box: Box = (0, 0, 0, 0)  # on the upright page

    @property
    def level(self) -> str:
        if self.confidence is None:
            return "unknown"
        return next((name for name, bound in _LEVELS.items() if self.confidence < bound), "high")

    def around(self, margin: float) -> Box:
        """The left, top, width and height of the value's box, with a margin in parts of its shorter side."""
        left, top, right, bottom = self.box
        more = margin * max(min(bottom - top, right - left), 1e-3)
        return left - more, top - more, right - left + 2 * more, bottom - top + 2 * more


@dataclass(frozen=True)
class _Field:
    spec: FieldSpec
    rows: list[list[_Cell]]  # one for each value or line item; only a line item has several cells

    @property
    def confidence(self) -> float:
        return min((cell.confidence for row in self.rows for cell in row if cell.confidence is not None), default=1.0)


@dataclass(frozen=True)
class _Card:
    result: Extraction
    fields: list[_Field]

    @property
    def cells(self) -> list[_Cell]:
        return [cell for field in self.fields for row in field.rows for cell in row if cell.confidence is not None]

    @property
    def storage_key(self) -> str:
        """Under which the browser keeps corrections. They come back only for the same answers on the same scan."""
        answers = [(field.spec, [[cell.found for cell in row] for row in field.rows]) for field in self.fields]
        texts = [page.texts for page in self.result.pages]
        return "chainfield-" + hashlib.sha256(ascii([self.result.name, answers, texts]).encode()).hexdigest()[:24]


def review_parts(results: Sequence[Extraction], fields: Sequence[FieldSpec] = ()) -> Iterator[str]:
    """One HTML file that holds the scans themselves and loads nothing. `fields` are the model's `field_specs`.

    It comes in pieces, so that only one document's pictures are in memory at a time.
    """
    read = [result for result in results if result.error is None]
    specs = list(fields) or _specs_shown_by(read)
    # A scan in which nothing was read or found comes before all others.
    cards = sorted(
        (_card(result, specs) for result in read),
        key=lambda card: min((cell.confidence or 0 for cell in card.cells), default=-1),
    )
    views = scan_views(card.result for card in cards)
    return environment.get_template("review.html").generate(
        title="Review",
        documents=zip(cards, views, strict=True),
        count=len(cards),
        specs=specs,
        blank=_Cell(),
        table={"file": FILE, "fields": list(map(_columns_to_save, specs))},
        order={result.name: number for number, result in enumerate(read)},
        failures=[result for result in results if result.error is not None],
        levels=[cell.level for card in cards for cell in card.cells],
        bounds=_LEVELS,
    )


def _columns_to_save(spec: FieldSpec) -> dict[str, object]:
    numbering = row_heading(spec.name) if spec.columns else None
    return {"isList": spec.is_list, "rowHeading": numbering, "headings": value_headings(spec)}


def _specs_shown_by(results: Sequence[Extraction]) -> list[FieldSpec]:
    """Each type of entity is a field with several values."""
    specs = {name: FieldSpec(name) for result in results for name in result.absent}
    for result in results:
        specs |= {entity.label: FieldSpec(entity.label, is_list=True) for entity in result.entities}
        for name, found in result.fields.items():
            columns = specs[name].columns if name in specs else {}
            columns |= {column: "text" for item in result.items(name) for column in item}
            specs[name] = FieldSpec(name, is_list=isinstance(found, list), columns=columns)
    return list(specs.values())


def _card(result: Extraction, specs: Sequence[FieldSpec]) -> _Card:
    fields = [_Field(spec, _rows(result, spec)) for spec in specs]
    return _Card(result, sorted(fields, key=lambda field: (bool(field.spec.columns), field.confidence)))


def _rows(result: Extraction, spec: FieldSpec) -> list[list[_Cell]]:
    def cell(found: Finding | None) -> _Cell:
        if found is None:
            return _Cell()
        return _Cell(found.confidence, found, result.pages[found.page - 1].upright(found.bbox))

    if spec.columns:
        rows = [[cell(item.get(column)) for column in spec.columns] for item in result.items(spec.name)]
    else:
        entities = (entity for entity in result.entities if entity.label == spec.name)
        rows = [[cell(found)] for found in (*cells_of(result.fields.get(spec.name, [])), *entities)]
    # The model is sure that a blank page has no values, but OCR may have failed.
    absence = result.absent.get(spec.name) if any(page.texts for page in result.pages) else None
    return rows or [[_Cell(absence), *[_Cell()] * (len(spec.columns) - 1)]]
