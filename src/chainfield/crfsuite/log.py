"""The record of a training run, in the shape of python-crfsuite's log parser."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from chainfield.native.jit import Array


class LabelScore(NamedTuple):
    """Tokens with one label: how many were right, predicted and gold. The scores are None if none is gold."""

    match: int
    model: int
    ref: int
    precision: float | None
    recall: float | None
    f1: float | None


@dataclass
class TrainingLog:
    """The figures of each iteration, the printed lines, and the time that each stage took."""

    iterations: list[dict[str, Any]] = field(default_factory=list)
    log: list[str] = field(default_factory=list)
    featgen_num_features: int | None = None
    featgen_seconds: float | None = None
    training_seconds: float | None = None
    storing_seconds: float | None = None

    @property
    def last_iteration(self) -> dict[str, Any] | None:
        """The newest of `iterations`, if any."""
        return self.iterations[-1] if self.iterations else None


def dev_scores(
    labels: list[str], path: Array, right: Array, known: Array, gold_counts: dict[str, int], offsets: Array
) -> dict[str, Any]:
    """An iteration's entries for dev data. `right` and `known` are (N,) bool; a token that is not known is right."""
    matched = np.bincount(path[right & known], minlength=len(labels)).tolist()
    predicted = np.bincount(path[known], minlength=len(labels)).tolist()
    counts = dict(zip(labels, zip(matched, predicted, strict=True), strict=True))
    scores = {label: _score(*counts.get(label, (0, 0)), gold_counts.get(label, 0)) for label in counts | gold_counts}
    means = np.mean([[value or 0.0 for value in score[3:]] for score in scores.values()], axis=0).tolist()
    faultless = np.diff(np.append(0, np.cumsum(~right))[offsets]) == 0
    items, instances = Fraction(sum(matched), sum(predicted)), Fraction(int(faultless.sum()), len(faultless))
    return {
        "scores": scores,
        **dict(zip(("avg_precision", "avg_recall", "avg_f1"), means, strict=True)),
        "item_accuracy": items,
        "item_accuracy_float": float(items),
        "instance_accuracy": instances,
        "instance_accuracy_float": float(instances),
    }


def describe(info: dict[str, Any]) -> str:
    """An iteration as a line."""
    line = "iteration {num:>3}  {time:.2f} s  loss {loss:,.2f}  active {active_features:,}  norm {feature_norm:.2f}"
    if info["scores"]:
        line += "  dev accuracy {item_accuracy_float:.2%}  whole sequences {instance_accuracy_float:.2%}"
        line += "  macro F1 {avg_f1:.2%}"
    return line.format(**info) + "\n"


def _score(match: int, model: int, ref: int) -> LabelScore:
    if not ref:
        return LabelScore(match, model, ref, None, None, None)
    return LabelScore(match, model, ref, match / max(model, 1), match / ref, 2 * match / (model + ref))
