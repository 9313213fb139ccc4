"""Which of their many occurrences the cells of typed rows are. A row's cells stand near one another, and a column's
cells stand under one another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from chainfield.document import Document
from chainfield.scans.fields.finder import Finder
from chainfield.scans.fields.heads.spelling import Run
from chainfield.scans.geometry.tokens import lines_of
from chainfield.scans.values.columns import TypedColumn

Place = list[Run]  # a run for each of a cell's lines
PlacedRow = dict[str, Place]  # without the cells that were not found
_LINES_IN_REACH = 3
# Costs are in lines of distance. A cell that is above its row's longest text is a little less likely than one below.
_COST_ABOVE = 1.2
_COST_OF_PAGE_WIDTH = 1.5
_COST_OF_WRAPPING = 0.3
_COST_OF_GOING_BACK = 0.5
_COST_OF_MISSING = 5.0


def place_rows(
    finders: Sequence[Finder], tables: Sequence[list[dict[str, str]]], columns: Mapping[str, TypedColumn]
) -> list[list[PlacedRow]]:
    """For each document and each of its typed rows, the places of the cells."""
    documents = [_Occurrences.of(finder, rows, columns) for finder, rows in zip(finders, tables, strict=True)]
    # Until cells show where a column stands, the page is taken to have the table's order.
    across = {name: (number + 1) / len(columns) for number, name in enumerate(columns)}
    shown: dict[str, list[float]] = {name: [] for name in columns}
    for document in documents:
        for options, placed in zip(document.rows, document.placed(across), strict=True):
            for name, place in placed.items():
                if sum(document.distance(other, place) < 1 for other in options[name]) == 1:
                    shown[name].append(document.across(place))
    across |= {name: median(places) for name, places in shown.items() if places}
    return [document.placed(across) for document in documents]


@dataclass(frozen=True)
class _Occurrences:
    """Everywhere that each cell of one document's rows may be."""

    rows: list[dict[str, list[Place]]]
    lines: list[int]  # of each token
    right_edges: list[float]  # of each token, from 0 to 1 across the text

    @classmethod
    def of(cls, finder: Finder, rows: list[dict[str, str]], columns: Mapping[str, TypedColumn]) -> "_Occurrences":
        def places(cell: str, column: TypedColumn) -> list[Place]:
            by_lines = finder.find_wrapped(cell) if column.type == "text" else []
            return by_lines or [[run] for run in finder.find(cell, column)[0]]

        document: Document = finder.document
        boxes = document.require_layout().boxes
        left, width = boxes[:, 0].min(), max(np.ptp(boxes[:, ::2]), 1e-6)
        options = [{name: places(cell, columns[name]) for name, cell in row.items()} for row in rows]
        return cls(options, lines_of(document).tolist(), ((boxes[:, 2] - left) / width).tolist())

    def across(self, place: Place) -> float:
        return self.right_edges[place[0][1] - 1]

    def distance(self, place: Place, anchor: Place) -> float:
        """How many lines a cell is from those of another."""
        line, top, bottom = self.lines[place[0][0]], self.lines[anchor[0][0]], self.lines[anchor[-1][0]]
        return max(_COST_ABOVE * (top - line), line - bottom, 0)

    def placed(self, across: Mapping[str, float]) -> list[PlacedRow]:
        """Each row in turn takes the cheapest places that are still free."""
        placed: list[PlacedRow] = []
        taken: set[int] = set()
        for options in self.rows:
            # The others gather around the cell that is the least likely to occur by chance.
            found = [name for name, places in options.items() if places]
            anchor = max(found, key=lambda name: (_size(options[name][0]), -len(options[name])), default=None)
            reached = max(taken, default=-1)
            trials = [
                self._around(anchor, place, options, taken, across, reached)
                for place in (options[anchor] if anchor else ())
                if anchor and taken.isdisjoint(_tokens(place))
            ]
            row = min(trials, key=lambda trial: trial[0])[1] if trials else {}
            taken.update(token for place in row.values() for token in _tokens(place))
            placed.append(row)
        return placed

    def _around(
        self,
        anchor: str,
        anchor_place: Place,
        options: dict[str, list[Place]],
        taken: set[int],
        across: Mapping[str, float],
        reached: int,
    ) -> tuple[float, PlacedRow]:
        """The cost of the best row that has this place for its anchor, and that row."""
        row, used = {anchor: anchor_place}, set(_tokens(anchor_place))
        total = _COST_OF_WRAPPING * len(anchor_place) + (_COST_OF_GOING_BACK if anchor_place[0][0] < reached else 0)
        # Longer cells choose first, so that a count is not taken from within a description.
        for name in sorted(
            options.keys() - {anchor}, key=lambda name: (-max(map(_size, options[name]), default=0), name)
        ):
            costs = [
                (distance + _COST_OF_PAGE_WIDTH * abs(self.across(place) - across[name]), place)
                for place in options[name]
                if (distance := self.distance(place, anchor_place)) <= _LINES_IN_REACH
                and taken.isdisjoint(_tokens(place))
                and used.isdisjoint(_tokens(place))
            ]
            cost, place = min(costs, default=(_COST_OF_MISSING, []))
            total += cost
            if place:
                row[name] = place
                used.update(_tokens(place))
        return total, row


def _tokens(place: Place) -> list[int]:
    return [token for first, stop in place for token in range(first, stop)]


def _size(place: Place) -> int:
    return len(_tokens(place))
