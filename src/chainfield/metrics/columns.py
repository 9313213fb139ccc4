"""The scores of a tagger that fills several columns."""

from dataclasses import dataclass, field
from typing import Any

from chainfield.document import Column
from chainfield.labels import split_cells
from chainfield.metrics.evaluation import Evaluation
from chainfield.native.jit import Array


@dataclass
class ColumnsEvaluation(Evaluation):
    """Its own scores count a token as right if all its columns are. `columns` has those of each, by name."""

    columns: dict[str, Evaluation] = field(default_factory=dict)

    def add(self, gold: Column, predicted: Column, sentence_bounds: Array) -> None:
        super().add(gold, predicted, sentence_bounds)
        cells = (split_cells(tags, len(self.columns)) for tags in (gold, predicted))
        for evaluation, right, found in zip(self.columns.values(), *cells, strict=True):
            evaluation.add(right, found, sentence_bounds)

    def as_dict(self) -> dict[str, Any]:
        return {**super().as_dict(), "columns": {name: scores.as_dict() for name, scores in self.columns.items()}}

    def table(self) -> str:
        rows = [(name, *scores.headline) for name, scores in self.columns.items()] + [("all columns", *self.headline)]
        rows.append(("whole sentences", "accuracy", self.wholly_right))
        width = max(len(name) for name, _, _ in rows)
        summary = "\n".join(f"{name:{width}}  {measure:>8} {value:7.2%}" for name, measure, value in rows)
        return "\n\n".join([summary, *(f"{name}: {scores.table()}" for name, scores in self.columns.items())])
