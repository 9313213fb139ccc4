"""Field values against the true ones: precision, recall and F1, and how much may be accepted unchecked."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from chainfield.metrics.evaluation import SpanScore, score_lines

THRESHOLDS = (0.0, 0.5, 0.8, 0.9, 0.95, 0.99)


@dataclass
class FieldEvaluation:
    """Counts values; and rows, each of which is right only as a whole. Every score is a share, from 0 to 1."""

    documents: int = 0
    gold: Counter[str] = field(default_factory=Counter)
    answers: list[tuple[str, float, bool]] = field(default_factory=list)  # field, confidence, whether it is right

    def add(self, gold: Mapping[str, int], answers: Iterable[tuple[str, float, bool]]) -> None:
        """Count one document: how many true values each field has, and what was extracted, as in `answers`."""
        self.documents += 1
        self.gold.update(gold)
        self.answers += answers

    @property
    def fields(self) -> dict[str, SpanScore]:
        """The score of each field."""
        given, right = Counter(name for name, _, _ in self.answers), Counter(a[0] for a in self.answers if a[2])
        return {name: SpanScore(right[name], given[name], self.gold[name]) for name in self.gold + given}

    @property
    def by_label(self) -> dict[str, SpanScore]:
        """`fields`, under the name that `Evaluation` has for such scores."""
        return self.fields

    @property
    def overall(self) -> SpanScore:
        """The score of all fields together."""
        return self.at_least(0.0)

    @property
    def headline(self) -> tuple[str, float]:
        """The one score that matters most, and its name."""
        return "F1", self.overall.f1

    def at_least(self, threshold: float) -> SpanScore:
        """The score if only values with so much confidence are kept."""
        kept = [is_right for _, confidence, is_right in self.answers if confidence >= threshold]
        return SpanScore(sum(kept), len(kept), self.gold.total())

    def coverage(self) -> list[dict[str, Any]]:
        """For each threshold, the share of extracted values that reach it, and their precision, if there are any."""
        return [
            {
                "confidence": threshold,
                "coverage": kept.predicted / max(len(self.answers), 1),
                "precision": kept.precision if kept.predicted else None,
            }
            for threshold in THRESHOLDS
            for kept in [self.at_least(threshold)]
        ]

    def as_dict(self) -> dict[str, Any]:
        """What `chainfield eval --json` prints."""
        fields = {name: score.as_dict() for name, score in self.fields.items()}
        return {"documents": self.documents, **self.overall.as_dict(), "fields": fields, "coverage": self.coverage()}

    def table(self) -> str:
        """What `chainfield eval` prints."""
        rows = [*self.fields.items(), ("all fields", self.overall)]
        lines = [f"{self.documents:,} documents", "", *score_lines(rows)]
        lines += ["", "confidence   coverage  precision"]
        for row in self.coverage():
            precision = "-" if row["precision"] is None else f"{row['precision']:.2%}"
            lines.append(f"{row['confidence']:.2f} or more {row['coverage']:8.2%} {precision:>10}")
        return "\n".join(lines)
