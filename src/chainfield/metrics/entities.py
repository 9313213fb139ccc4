"""seqeval's functions: scores of the entities in two lists of tag lists. scikit-learn does the averaging."""

import re
import warnings
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from sklearn import metrics

from chainfield.errors import InputError
from chainfield.metrics.flat import Sequences, flattened, paired
from chainfield.metrics.tag_lists import LETTERS, Entity, TagLists

SchemeName = str | type | None  # such as "IOB2", or seqeval's class of that name
ZeroDivision = str | int
_NO_ENTITY = ""


def precision_recall_fscore_support(
    y_true: Sequences,
    y_pred: Sequences,
    *,
    average: str | None = None,
    warn_for: Sequence[str] = ("precision", "recall", "f-score"),
    beta: float = 1.0,
    zero_division: ZeroDivision = "warn",
    suffix: bool = False,
    mode: str | None = None,
    scheme: SchemeName = None,
) -> tuple[Any, Any, Any, Any]:
    """Precision, recall, F-score and the number of gold entities.

    Args:
        y_true: A list of gold tags for each sentence. Plain tags, such as NOUN, are scored token by token.
        y_pred: The predicted tags, in the same shape.
        average: "micro", "macro" or "weighted". None gives arrays, with a score for each type in sorted order.
        warn_for: The scores to warn of where they divide by zero.
        beta: How many times as much recall weighs as precision.
        zero_division: The score where there is nothing to divide by: 0, 1, or "warn" for 0 with a warning.
        suffix: The tags are spelt as PER-B.
        mode: "strict" counts only the entities that are well-formed in `scheme`. None reads tags as conlleval does.
        scheme: IOB1, IOB2, IOE1, IOE2, IOBES or BILOU: its name, or seqeval's class.
    """
    if average not in (None, "micro", "macro", "weighted"):
        raise InputError(f"average is {average!r}. Choose micro, macro, weighted or None.")
    if mode == "strict" and scheme is None:
        warnings.warn("strict mode needs a scheme, so this score is lenient, as seqeval's is.", stacklevel=2)
        mode = None
    gold, predicted, types = _types_of_entities(y_true, y_pred, suffix, mode, scheme)
    if not types and average is None:
        return np.empty(0), np.empty(0), np.empty(0), np.empty(0, int)
    labels = types or ["any type"]
    *scores, support = metrics.precision_recall_fscore_support(
        gold,
        predicted,
        labels=labels,
        average=average,
        warn_for=tuple(warn_for),
        beta=beta,
        zero_division=zero_division,
    )
    return *scores, support if average is None else len(gold) - gold.count(_NO_ENTITY)  # type: ignore[return-value]


def precision_score(y_true: Sequences, y_pred: Sequences, *, average: str | None = "micro", **options: Any) -> Any:
    """The share of the predicted entities that are right. It takes `precision_recall_fscore_support`'s options."""
    return precision_recall_fscore_support(y_true, y_pred, average=average, warn_for=["precision"], **options)[0]


def recall_score(y_true: Sequences, y_pred: Sequences, *, average: str | None = "micro", **options: Any) -> Any:
    """The share of the gold entities that were found. It takes `precision_recall_fscore_support`'s options."""
    return precision_recall_fscore_support(y_true, y_pred, average=average, warn_for=["recall"], **options)[1]


def f1_score(y_true: Sequences, y_pred: Sequences, *, average: str | None = "micro", **options: Any) -> Any:
    """The harmonic mean of precision and recall. It takes `precision_recall_fscore_support`'s options."""
    return precision_recall_fscore_support(y_true, y_pred, average=average, warn_for=["f-score"], **options)[2]


def classification_report(
    y_true: Sequences,
    y_pred: Sequences,
    digits: int = 2,
    suffix: bool = False,
    output_dict: bool = False,
    mode: str | None = None,
    *,
    zero_division: ZeroDivision = "warn",
    scheme: SchemeName = None,
) -> Any:
    """Each type's scores and their averages, as a table or a dict. Strict mode can find the scheme itself."""
    gold, predicted, types = _types_of_entities(y_true, y_pred, suffix, mode, scheme)
    report = metrics.classification_report(
        gold,
        predicted,
        labels=types or ["any type"],
        digits=digits,
        output_dict=output_dict,
        zero_division=zero_division,
    )
    if not output_dict:
        return report if types else re.sub(r" *any type .*\n", "", report)
    return {name: {**row, "support": int(row["support"])} for name, row in report.items() if name != "any type"}


def accuracy_score(y_true: Iterable[Any], y_pred: Iterable[Any]) -> float:
    """The share of tokens whose tag is right. Each argument is a list of tags, or a list of such lists."""
    gold, predicted = flattened(_as_sentences(y_true), _as_sentences(y_pred))
    return sum(right == found for right, found in zip(gold, predicted, strict=True)) / max(len(gold), 1)


def performance_measure(y_true: Iterable[Any], y_pred: Iterable[Any]) -> dict[str, int]:
    """How many tokens are true and false positives (TP, FP) and negatives (TN, FN), where O is negative."""
    counts = dict.fromkeys(["TP", "FP", "FN", "TN"], 0)
    for right, found in zip(*flattened(_as_sentences(y_true), _as_sentences(y_pred)), strict=True):
        counts[("T" if right == found else "F") + ("N" if found == "O" else "P")] += 1
    return counts


def get_entities(seq: Iterable[Any], suffix: bool = False) -> list[Entity]:
    """Each entity's type, first token and last token. In a list of sentences, each sentence's end counts as a token."""
    tags = list(chain.from_iterable([*sentence, "O"] for sentence in _as_sentences(seq)))
    return TagLists.of([tags], suffix).entities(None)


def _as_sentences(tags: Iterable[Any]) -> list[Any]:
    items = list(tags)
    return [items] if all(map(np.isscalar, items)) else items


def _types_of_entities(
    y_true: Sequences, y_pred: Sequences, suffix: bool, mode: str | None, scheme: SchemeName
) -> tuple[list[str], list[str], list[str]]:
    """The gold and the predicted type of each entity on either side, as if it were classified; and all types."""
    if mode not in (None, "strict"):
        raise InputError(f'mode is {mode!r}. Give "strict", or leave it out.')
    sides = list(y_true), list(y_pred)
    if any(isinstance(sentence, str) for side in sides for sentence in side):
        raise InputError("the tags are in one flat list. Give a list of tags for each sentence.")
    pairs = list(paired(*sides))
    gold, predicted = (TagLists.of([pair[side] for pair in pairs], suffix) for side in (0, 1))
    if gold.are_plain and mode is None:
        right, found = set(gold.tokens_as_entities()), set(predicted.tokens_as_entities())
    else:
        name = None if mode is None else _scheme_name(scheme or gold.likeliest_scheme())
        right, found = set(gold.entities(name)), set(predicted.entities(name))
        gold.warn_of_ill_formed(name)
    entities = list(right | found)
    # One sample of no entity makes scikit-learn report a micro average, and not an accuracy.
    gold_types, predicted_types = (
        [_NO_ENTITY, *(entity[0] if entity in side else _NO_ENTITY for entity in entities)] for side in (right, found)
    )
    return gold_types, predicted_types, sorted({entity[0] for entity in entities})


def _scheme_name(scheme: str | type) -> str:
    name = (scheme if isinstance(scheme, str) else scheme.__name__).upper().replace("BIOES", "IOBES")
    if name not in LETTERS:
        raise InputError(f"{name} is no scheme. Choose from {', '.join(LETTERS)}.")
    return name
