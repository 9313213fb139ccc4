"""The head of a field that holds rows, such as line items. Its chain marks cells, and the cells are then put in rows.

Text that wraps within its column comes back after the other cells of its line. So a column of text has a second kind
of span, which goes on with the cell before it. That is also how a cell crosses a page.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from chainfield.chain import ChainBatch
from chainfield.document import Document
from chainfield.labels import Constraints, LabelSet, constraints_for
from chainfield.native.jit import Array
from chainfield.pages import FieldSpec
from chainfield.runtime.store import require
from chainfield.scans.fields.heads.base import (
    FIRST,
    LAST,
    ONLY,
    OUTSIDE,
    Answer,
    FieldHead,
    Pick,
    absences,
    run_probabilities,
)
from chainfield.scans.fields.heads.spelling import Spelling
from chainfield.scans.geometry.tokens import lines_of


class Part(NamedTuple):
    """A kind of span."""

    column: str
    goes_on: bool  # it is a further line of a cell


@dataclass(frozen=True, eq=False)
class RowsHead(FieldHead):
    """A row ends where a column comes again."""

    stored_as = "rows"
    name: str
    columns: dict[str, Spelling]
    wrapping: tuple[str, ...]  # the columns whose cells may have further lines
    required: tuple[str, ...]  # those that nearly every row had in training

    @cached_property
    def parts(self) -> list[Part]:
        """The kinds of span. The labels of kind k are its roles plus 4 k."""
        return [*(Part(column, False) for column in self.columns), *(Part(column, True) for column in self.wrapping)]

    @cached_property
    def labels(self) -> LabelSet:  # type: ignore[override]
        """O; then B, I, E and S for each of `parts`; and then for each of those, the tokens that follow it."""
        names = [f"{number} {part.column}" for number, part in enumerate(self.parts)]
        return LabelSet(
            ("O", *(f"{role}-{name}" for name in names for role in "BIES"), *(f"after {name}" for name in names))
        )

    @property
    def marks_values(self) -> Array:
        numbers = np.arange(len(self.labels))
        return (numbers != OUTSIDE) & (numbers <= ONLY * len(self.parts))

    @cached_property
    def constraints(self) -> Constraints:  # type: ignore[override]
        """Spans are well-formed. The tokens between them remember the last, so the chain learns the columns' order."""
        spans = constraints_for([name if name[1:2] == "-" else "O" for name in self.labels.names], "BIOES")
        outside = np.flatnonzero(~self.marks_values)
        start, transitions = spans.start.copy(), spans.transitions.copy()
        start[outside[1:]] = transitions[:, outside] = -np.inf
        transitions[outside, outside] = 0.0
        for kind, follower in enumerate(outside[1:]):
            transitions[[ONLY * kind + LAST, ONLY * kind + ONLY], follower] = 0.0
        return Constraints(start, transitions, spans.end)

    @property
    def fields(self) -> list[FieldSpec]:
        return [FieldSpec(self.name, is_list=True, columns={name: one.type for name, one in self.columns.items()})]

    def spelling_of(self, label: str) -> Spelling:
        return self.columns[label]

    def after(self, earlier: Self) -> Self:
        columns = {name: spelling.after(earlier.columns[name]) for name, spelling in self.columns.items()}
        return replace(self, columns=columns, required=tuple(one for one in self.required if one in earlier.required))

    def answers(self, documents: Sequence[Document], chain: ChainBatch) -> Iterator[Answer]:
        parts = zip(documents, chain.split(chain.viterbi()[0]), chain.offsets.tolist(), absences(chain), strict=False)
        for document, path, offset, absence in parts:
            kinds, roles = np.divmod(path - 1, ONLY)
            roles = np.where(self.marks_values[path], roles + 1, OUTSIDE)
            firsts, stops = (
                np.flatnonzero(np.isin(roles, (FIRST, ONLY))),
                1 + np.flatnonzero(np.isin(roles, (LAST, ONLY))),
            )
            in_chain = list(zip((offset + firsts).tolist(), (offset + stops).tolist(), strict=True))
            probabilities = run_probabilities(chain, in_chain, (ONLY * kinds[firsts]).tolist()).tolist()
            spans = [
                (self.parts[kind], Pick(self.parts[kind].column, [(first, stop)], probability))
                for kind, first, stop, probability in zip(
                    kinds[firsts], firsts.tolist(), stops.tolist(), probabilities, strict=True
                )
            ]
            yield Answer(self._rows(_cells(spans), lines_of(document).tolist()), absence)

    def settings(self) -> dict[str, Any]:
        columns = [{"name": name, **spelling.settings()} for name, spelling in self.columns.items()]
        return {"name": self.name, "columns": columns, "wrapping": self.wrapping, "required": self.required}

    @classmethod
    def restore(cls, settings: dict[str, Any]) -> Self:
        columns = {column["name"]: Spelling.restore(column) for column in settings["columns"]}
        head = cls(settings["name"], columns, tuple(settings["wrapping"]), tuple(settings["required"]))
        require(columns and all(isinstance(text, str) for text in (head.name, *columns)), "a field is not text")
        require(all(name in columns for name in head.wrapping + head.required), "a field lacks one of its columns")
        return head

    def _rows(self, cells: list[Pick], lines: list[int]) -> list[dict[str, Pick]]:
        rows: list[dict[str, Pick]] = [{}]
        for cell in cells:
            if cell.label in rows[-1]:
                # The new row also takes the cells before it on its line, if the old row can do without them.
                line = lines[cell.runs[0][0]]
                beside = [name for name, other in rows[-1].items() if lines[other.runs[0][0]] == line]
                can_move = cell.label not in beside and not set(beside) & set(self.required)
                rows.append({name: rows[-1].pop(name) for name in beside} if can_move else {})
            rows[-1][cell.label] = cell
        return [{name: row[name] for name in self.columns if name in row} for row in rows if self._is_row(row)]

    def _is_row(self, row: dict[str, Pick]) -> bool:
        """A stray cell is not."""
        return len(row) >= max(1, min(2, len(self.required)))


def _cells(spans: list[tuple[Part, Pick]]) -> list[Pick]:
    """The spans, with each further line joined to the last cell of its column."""
    cells: list[Pick] = []
    last_of: dict[str, int] = {}
    for part, span in spans:
        if part.goes_on and part.column in last_of:
            cell = cells[last_of[part.column]]
            confidence = cell.confidence * span.confidence
            cells[last_of[part.column]] = replace(cell, runs=cell.runs + span.runs, confidence=confidence)
        else:
            last_of[part.column] = len(cells)
            cells.append(span)
    return cells
