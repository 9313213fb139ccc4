"""What cross-validation found: scores with their spread, a learning curve, and suspects."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import linear_regression, stdev
from typing import Any, NamedTuple, Self

from chainfield.annotation.suspects import VERDICTS, Suspect
from chainfield.errors import counted
from chainfield.metrics.evaluation import SpanScore

LabelScores = Mapping[str, SpanScore]
_SUSPECTS_PRINTED = 20
# The forecast follows the end of the curve, since its slope changes as data grows.
_POINTS_IN_FORECAST = 3
_WORTHWHILE_GAIN = 0.01


@dataclass(frozen=True)
class FoldedScore:
    """Counts over all the folds, and how much their F1 differs between folds. For plain tags, F1 is accuracy."""

    total: SpanScore
    folds: list[float]  # the F1 of each fold that had something to count

    @classmethod
    def of(cls, folds: Iterable[SpanScore]) -> Self:
        """Pool the counts of each fold. A mean of their F1 would be biased (Forman and Scholz, 2010)."""
        scores = [score for score in folds if score.gold or score.predicted]
        return cls(pooled(scores), [score.f1 for score in scores])

    @property
    def spread(self) -> float | None:
        """The standard deviation between folds; None if only one fold had anything to count."""
        return stdev(self.folds) if len(self.folds) > 1 else None


class CurvePoint(NamedTuple):
    """The score of models that learnt from a share of the data."""

    share: float
    score: float


@dataclass(frozen=True)
class CheckResult:
    """What `check` found. Every score is a share, from 0 to 1."""

    files: list[str]
    texts: int  # documents, or sentences where the file marks no documents
    duplicates: int  # texts that repeat an earlier one
    measure: str  # "F1", or "accuracy" for plain tags
    overall: FoldedScore
    labels: dict[str, FoldedScore]
    curve: list[CurvePoint]  # by rising share. The last point is the cross-validation's
    suspects: list[Suspect]  # likeliest first

    @property
    def score(self) -> float:
        """The F1 or accuracy of all texts, each tagged by a model that had not seen it."""
        return self.overall.total.f1

    @property
    def gain_if_doubled(self) -> float | None:
        """What twice the data should add to the score; None if the curve is too short to say."""
        if len(self.curve) < _POINTS_IN_FORECAST:
            return None
        return self.forecast(2.0) - self.forecast(1.0)

    def forecast(self, share: float) -> float:
        """The score with `share` times the data, if errors go on falling by a power law (Hestness and others, 2017)."""
        points = self.curve[-_POINTS_IN_FORECAST:]
        log_errors = [math.log(max(1 - point.score, 1e-6)) for point in points]
        slope = linear_regression([math.log(point.share) for point in points], log_errors).slope
        return 1 - (1 - self.score) * (share / points[-1].share) ** min(slope, 0.0)

    @property
    def advice(self) -> str:
        """Whether more annotation would pay, in a sentence or two."""
        if (gain := self.gain_if_doubled) is None:
            return "There are too few texts for a learning curve. Annotate more."
        if gain >= _WORTHWHILE_GAIN:
            return f"More annotation would pay: twice as much should add about {100 * gain:.1f} points."
        return f"More of the same would add little: about {100 * gain:.1f} points for twice as much."

    def as_dict(self) -> dict[str, Any]:
        """What `chainfield check --json` prints."""
        key, total = self.measure.lower(), self.overall.total
        return {
            **(total.as_dict() if key == "f1" else {key: self.score, "support": total.gold}),
            "spread": self.overall.spread,
            "folds": self.overall.folds,
            "texts": self.texts,
            "duplicates": self.duplicates,
            "labels": {name: {**one.total.as_dict(), "spread": one.spread} for name, one in self.labels.items()},
            "curve": [{"share": point.share, key: point.score} for point in self.curve],
            "gain_if_doubled": self.gain_if_doubled,
            "suspects": list(map(asdict, self.suspects)),
        }

    def table(self, top: int | None = None) -> str:
        """What `chainfield check` prints, with the `top` likeliest suspects: by default 20."""
        top = _SUSPECTS_PRINTED if top is None else top
        summary = f"{self.measure} {self.score:.2%} {_plus_minus(self.overall)}".strip()
        summary += f" over {len(self.overall.folds)} folds of {counted(self.texts, 'text')}"
        if self.duplicates:
            summary += f", with {counted(self.duplicates, 'duplicate')}"
        names = {name: _one_line(name) or "(span)" for name in self.labels}
        width = max(map(len, names.values()))
        lines = [summary, "", f"{'':{width}}  precision   recall       F1   spread  support"]
        for name, one in self.labels.items():
            scores = f"{one.total.precision:9.2%} {one.total.recall:8.2%} {one.total.f1:8.2%}"
            lines.append(f"{names[name]:{width}}  {scores} {_plus_minus(one):>8} {one.total.gold:8,}")
        lines += ["", f"share of the data {self.measure:>9}"]
        lines += [f"{point.share:17.0%} {point.score:9.2%}" for point in self.curve]
        lines += [self.advice, "", counted(len(self.suspects), "suspect")]
        if self.suspects:
            lines[-1] += f"; the likeliest {top}" if top < len(self.suspects) else ", likeliest first"
        return "\n".join([*lines, *(line for suspect in self.suspects[:top] for line in _described(suspect))])


def pooled(scores: Iterable[SpanScore]) -> SpanScore:
    """The counts of several scores, added up."""
    counts = [(score.correct, score.predicted, score.gold) for score in scores]
    return SpanScore(*map(sum, zip((0, 0, 0), *counts, strict=True)))


def scores_by_label(folds: Sequence[LabelScores]) -> dict[str, FoldedScore]:
    """Each label's score over the folds, in the order of their names."""
    names = sorted({name for fold in folds for name in fold})
    return {name: FoldedScore.of(fold[name] for fold in folds if name in fold) for name in names}


def _plus_minus(score: FoldedScore) -> str:
    return "" if score.spread is None else f"± {100 * score.spread:.2f}"


def _described(suspect: Suspect) -> list[str]:
    readings = [f"[{one.text}] {one.label} {one.confidence:.0%}" for one in suspect.reading]
    yours = "nothing" if suspect.label is None else suspect.label or "a span"
    if suspect.problem == "value":
        yours = f"[{suspect.text}] {yours}"
    lines = [
        f"text:  {suspect.before}[{suspect.marked}]{suspect.after}",
        f"yours: {yours}",
        f"model: {', '.join(readings) or 'nothing'}",
    ]
    return ["", _one_line(f"{suspect.place}: {VERDICTS[suspect.problem]}"), *(f"  {_one_line(line)}" for line in lines)]


def _one_line(text: str) -> str:
    """Line breaks would spoil the layout, and a terminal would obey control characters."""
    return "".join(character if character.isprintable() else " " for character in text)
