"""From typed values to what each field's chain is taught: its head, and the labels that its tokens may have.

No one has marked where a value stands. Where it stands in several places, training raises the summed probability of
all of them, as partial labels (Tsuboi and others, 2008).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chainfield.document import Document
from chainfield.native.jit import Array
from chainfield.pages import FieldValue, cells_of, has_rows
from chainfield.scans.fields.finder import Finder
from chainfield.scans.fields.heads.base import ONLY, OUTSIDE, FieldHead, roles_in
from chainfield.scans.fields.heads.captions import Captions
from chainfield.scans.fields.heads.one_span import AFTER, BEFORE, ROLES
from chainfield.scans.fields.heads.rows import Part, RowsHead
from chainfield.scans.fields.heads.spelling import Run, Spelling
from chainfield.scans.fields.heads.values import ValueHead, ValuesHead
from chainfield.scans.fields.row_placing import PlacedRow, place_rows
from chainfield.scans.geometry.tokens import lines_of
from chainfield.scans.values.columns import TypedColumn, readings_of

# A field has several values if more than this share of the documents that have any have two.
_SHARE_WITH_SEVERAL = 0.02
_REQUIRED_SHARE = 0.95
_ERASED_WEIGHT = 0.08
_SEVERAL_WEIGHT = 4.0
_ROWS_WEIGHT = 2.0
# Every set of roles, by its bits.
ROLE_SETS = (np.arange(2**ROLES)[:, None] >> np.arange(ROLES) & 1).astype(bool)
ROLE_SETS[0] = True


class Sighting(NamedTuple):
    """A typed value, and where it was found."""

    document: Document
    label: str  # its field, or for a row's cell its column
    cell: str
    runs: list[Run]  # none if it was not found
    has_typos: bool = False


class Target(NamedTuple):
    """What a document of n tokens teaches a chain of K labels."""

    labels: Array  # (n,): a label; or K + s for any of the lesson's `label_sets[s]`
    is_value: Array  # (n,) bool


@dataclass(frozen=True, eq=False)
class Lesson:
    """How one field is taught."""

    head: FieldHead
    sightings: list[Sighting]
    targets: list[Target | None]  # of each document; None if it teaches nothing, as its values were not found
    label_sets: Array  # (S, K) bool
    weight: float = 1.0  # of each document, against the penalty on the weights
    erased_weight: float = 0.0  # of a document's copy without the value, which teaches what absence is like


def lesson_for(name: str, finders: Sequence[Finder]) -> Lesson:
    """Look for a field's values. Their shape decides the kind of chain."""
    values = [(finder.document.fields or {}).get(name, []) for finder in finders]
    if not any(map(has_rows, values)):
        return _lesson_of_values(name, finders, values)
    for finder, value in zip(finders, values, strict=True):
        if value and not has_rows(value):
            raise finder.document.error(f"the field {name!r} holds rows elsewhere, but not here. Give a list of rows.")
    return _lesson_of_rows(name, finders, [[row for row in value if isinstance(row, dict)] for value in values])


def allowed_roles(token_count: int, places: list[Run]) -> Array:
    """(n,): bits that allow just the paths through one of `places`; or, with none, the path that marks nothing."""
    roles = np.full(token_count, 1 << BEFORE | 1 << AFTER if places else 1 << BEFORE)
    for first, stop in places:
        roles[first:stop] |= 1 << np.array(roles_in(stop - first))
    if places:
        roles[-1] &= ~(1 << BEFORE)
    return roles


def _lesson_of_values(name: str, finders: Sequence[Finder], values: list[FieldValue]) -> Lesson:
    cells = [list(dict.fromkeys(cells_of(value))) for value in values]
    column = TypedColumn.of([cell for group in cells for cell in group])
    groups = [
        [Sighting(finder.document, name, cell, *_find(finder, cell, column)) for cell in group]
        for finder, group in zip(finders, cells, strict=True)
    ]
    sightings = [sighting for group in groups for sighting in group]
    found = [sighting for sighting in sightings if sighting.runs]
    beside = {token for one in found for run in one.runs for token in one.document.tokens[slice(*run)]}
    affixes = [] if column.type == "text" else [one for one in beside if not readings_of(one, column.type).values]
    has_several = sum(len(group) > 1 for group in cells) > _SHARE_WITH_SEVERAL * sum(map(bool, cells))
    head = (ValuesHead if has_several else ValueHead)(
        name,
        _spelling(column, sightings),
        any(isinstance(value, list) for value in values if value),
        tuple(sorted(affixes)),
        Captions() if has_several else Captions.learn((one.document, [run[0] for run in one.runs]) for one in found),
    )
    targets: list[Target | None] = []
    for finder, group in zip(finders, groups, strict=True):
        runs = _longest_first([run for sighting in group for run in sighting.runs])
        target = _marking(len(finder.document), [(run, 0) for run in runs])
        if not has_several:
            target = Target(ROLES + allowed_roles(len(finder.document), runs), target.is_value)
        targets.append(None if group and not runs else target)
    if has_several:
        return Lesson(head, sightings, targets, np.ones((1, len(head.labels)), bool), _SEVERAL_WEIGHT)
    return Lesson(head, sightings, targets, ROLE_SETS, erased_weight=_ERASED_WEIGHT)


def _find(finder: Finder, cell: str, column: TypedColumn) -> tuple[list[Run], bool]:
    """A note in a column of dates or numbers is no value that the field could give."""
    is_readable = column.type == "text" or column.possible_values(cell)
    return finder.find(cell, column) if is_readable else ([], False)


def _longest_first(runs: list[Run]) -> list[Run]:
    """Without those that overlap a longer one, as `Oak Bank` may within `Oak Bank Holdings`."""
    kept, taken = [], set[int]()
    for run in sorted(runs, key=lambda run: run[0] - run[1]):
        if taken.isdisjoint(range(*run)):
            kept.append(run)
            taken.update(range(*run))
    return kept


def _lesson_of_rows(name: str, finders: Sequence[Finder], tables: list[list[dict[str, str]]]) -> Lesson:
    rows = [row for table in tables for row in table]
    names = dict.fromkeys(column for row in sorted(rows, key=len, reverse=True) for column in row)
    columns = {column: TypedColumn.of([row[column] for row in rows if column in row]) for column in names}
    placed = place_rows(finders, tables, columns)
    sightings = [
        Sighting(finder.document, column, cell, places.get(column, []))
        for finder, table, placed_rows in zip(finders, tables, placed, strict=True)
        for row, places in zip(table, placed_rows, strict=True)
        for column, cell in row.items()
    ]
    head = RowsHead(
        name,
        {column: _spelling(columns[column], [one for one in sightings if one.label == column]) for column in names},
        tuple(column for column in names if any(one.label == column and len(one.runs) > 1 for one in sightings)),
        tuple(column for column in names if sum(column in row for row in rows) >= _REQUIRED_SHARE * len(rows)),
    )
    targets = [
        _target_of_rows(head, finder.document, table, placed_rows)
        for finder, table, placed_rows in zip(finders, tables, placed, strict=True)
    ]
    return Lesson(
        head, sightings, targets, np.array([np.ones(len(head.labels), bool), ~head.marks_values]), _ROWS_WEIGHT
    )


def _target_of_rows(
    head: RowsHead, document: Document, table: list[dict[str, str]], placed: list[PlacedRow]
) -> Target | None:
    """A cell that was not found may be any free token on the lines between the rows around its own."""
    if table and not any(placed):
        return None
    spans = [
        (run, ONLY * head.parts.index(Part(column, number > 0)))
        for row in placed
        for column, runs in row.items()
        for number, run in enumerate(runs)
    ]
    target, lines = _marking(len(document), spans), lines_of(document)
    any_label, any_outside = len(head.labels), len(head.labels) + 1
    target.labels[~target.is_value] = any_outside
    row_lines = [[lines[first] for runs in row.values() for first, _ in runs] for row in placed]
    for number in (number for number, row in enumerate(table) if len(placed[number]) < len(row)):
        near = row_lines[number] or [line for others in row_lines[max(number - 1, 0) : number + 2] for line in others]
        is_near = (lines >= min(near, default=0) - 1) & (lines <= max(near, default=lines[-1]) + 1)
        target.labels[is_near & ~target.is_value] = any_label
    return target


def _marking(token_count: int, spans: list[tuple[Run, int]]) -> Target:
    """The path that marks every one of the runs, each with its roles plus a shift."""
    labels = np.full(token_count, OUTSIDE)
    for (first, stop), shift in spans:
        labels[first:stop] = shift + np.array(roles_in(stop - first))
    return Target(labels, labels != OUTSIDE)


def _spelling(column: TypedColumn, sightings: list[Sighting]) -> Spelling:
    return Spelling.learn(column, [(one.document, one.cell, one.runs) for one in sightings])
