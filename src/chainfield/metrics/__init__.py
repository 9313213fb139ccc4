"""Scores of tags and spans."""

from importlib import import_module
from typing import Any

from chainfield.metrics.evaluation import Evaluation, SpanScore

__all__ = ["Evaluation", "SpanScore"]

# The functions of seqeval and of sklearn-crfsuite load on first use, because they import scikit-learn.
_OF_ENTITIES = (
    "accuracy_score",
    "classification_report",
    "f1_score",
    "get_entities",
    "performance_measure",
    "precision_recall_fscore_support",
    "precision_score",
    "recall_score",
)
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
    if name not in (*_OF_ENTITIES, *_FLAT):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'flat' if name in _FLAT else 'entities'}"), name)
