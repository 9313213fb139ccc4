"""Scores of tags and spans."""

from importlib import import_module
from typing import Any

from chainfield.metrics.evaluation import Evaluation, SpanScore

__all__ = ["Evaluation", "SpanScore"]

# sklearn-crfsuite's metrics load on first use, because they import scikit-learn.
_FLAT = (
    "flat_accuracy_score",
    "flat_classification_report",
    "flat_f1_score",
    "flat_fbeta_score",
    "flat_precision_score",
    "flat_recall_score",
    "sequence_accuracy_score",
)


def __getattr__(name: str) -> Any:
    if name not in _FLAT:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.flat"), name)
