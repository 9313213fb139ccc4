"""sklearn-crfsuite's metrics: scikit-learn's, over the tokens of all sequences. Other arguments pass through."""

from collections.abc import Iterable, Iterator
from typing import Any

from sklearn import metrics

from chainfield.errors import InputError

Sequences = Iterable[Iterable[Any]]


def flat_accuracy_score(y_true: Sequences, y_pred: Sequences) -> float:
    """The share of tokens whose label is right."""
    return metrics.accuracy_score(*flattened(y_true, y_pred))


def flat_precision_score(y_true: Sequences, y_pred: Sequences, **kwargs: Any) -> Any:
    """scikit-learn's `precision_score` over all tokens."""
    return metrics.precision_score(*flattened(y_true, y_pred), **kwargs)


def flat_recall_score(y_true: Sequences, y_pred: Sequences, **kwargs: Any) -> Any:
    """scikit-learn's `recall_score` over all tokens."""
    return metrics.recall_score(*flattened(y_true, y_pred), **kwargs)


def flat_f1_score(y_true: Sequences, y_pred: Sequences, **kwargs: Any) -> Any:
    """scikit-learn's `f1_score` over all tokens."""
    return metrics.f1_score(*flattened(y_true, y_pred), **kwargs)


def flat_fbeta_score(y_true: Sequences, y_pred: Sequences, beta: float, **kwargs: Any) -> Any:
    """scikit-learn's `fbeta_score` over all tokens."""
    return metrics.fbeta_score(*flattened(y_true, y_pred), beta=beta, **kwargs)


def flat_classification_report(y_true: Sequences, y_pred: Sequences, labels: Any = None, **kwargs: Any) -> Any:
    """scikit-learn's `classification_report` over all tokens."""
    return metrics.classification_report(*flattened(y_true, y_pred), labels=labels, **kwargs)


def sequence_accuracy_score(y_true: Sequences, y_pred: Sequences) -> float:
    """The share of sequences with every label right; 0 if there are none."""
    matches = [gold == predicted for gold, predicted in paired(y_true, y_pred)]
    return sum(matches) / max(len(matches), 1)


def flattened(y_true: Sequences, y_pred: Sequences) -> tuple[list[Any], list[Any]]:
    """The labels of all sequences, on each side."""
    pairs = list(paired(y_true, y_pred))
    return [label for gold, _ in pairs for label in gold], [label for _, predicted in pairs for label in predicted]


def paired(y_true: Sequences, y_pred: Sequences) -> Iterator[tuple[list[Any], list[Any]]]:
    """Each sequence's gold and predicted labels, which must be as many."""
    gold, predicted = list(map(list, y_true)), list(map(list, y_pred))
    if len(gold) != len(predicted):
        raise InputError(f"y_true has {len(gold)} sequences but y_pred has {len(predicted)}. Give as many of each.")
    for number, (expected, guessed) in enumerate(zip(gold, predicted, strict=True)):
        if len(expected) != len(guessed):
            raise InputError(
                f"sequence {number} has {len(expected)} labels in y_true but {len(guessed)} in y_pred. "
                "Give a list for each sequence, with a label for each token."
            )
        yield expected, guessed
