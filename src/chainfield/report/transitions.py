"""A model's transition scores, as a heat map and as each label's best and worst successors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chainfield.document import WORD, Column, Document
from chainfield.native.jit import Array
from chainfield.tagger import Tagger

HEAT_MAP_LABELS = 48
_SUCCESSORS = 3


class Successors(NamedTuple):
    """The labels that score best and worst after one label."""

    label: str
    best: list[tuple[str, float]]
    worst: list[tuple[str, float]]


@dataclass(frozen=True)
class HeatMap:
    """What `transitions.html` needs."""

    labels: list[str]  # H of the model's K
    cells: list[list[tuple[float, float] | None]]  # [from][to]: the score and its heat in -1..1; None if forbidden
    scale: tuple[float, float, float]  # the scores whose heat is -1, 0 and 1
    stand_in: str | None  # what the cells are, where the model scores transitions anew at each token
    successors: list[Successors]  # of all K


def heat_map(tagger: Tagger, document: Document | None, usage: Array | None) -> HeatMap:
    """With too many labels it keeps those that have the most `usage` (K,), or else the strongest transitions."""
    scores, stand_in = _transitions(tagger, document)
    names, rules = tagger.labels.names, tagger.labels.constraints
    if rules is not None:
        scores = scores + rules.transitions
    allowed = np.isfinite(scores)
    values = scores[allowed] if allowed.any() else np.zeros(1)
    # Log-probabilities are all negative, and would all be of one colour around 0.
    middle = 0.0 if values.max() > 0 else float(np.median(values))
    offsets = np.where(allowed, scores - middle, 0.0)
    if usage is None:
        usage = np.abs(offsets).sum(axis=0) + np.abs(offsets).sum(axis=1)
    kept = np.sort(np.argsort(-usage, kind="stable")[:HEAT_MAP_LABELS])
    reach = float(np.abs(offsets[np.ix_(kept, kept)]).max()) or 1.0
    cells = [[(scores[i, j], offsets[i, j] / reach) if allowed[i, j] else None for j in kept] for i in kept]
    successors = [_successors(name, row, names, middle) for name, row in zip(names, scores, strict=True)]
    return HeatMap([names[k] for k in kept], cells, (middle - reach, middle, middle + reach), stand_in, successors)


def _transitions(tagger: Tagger, document: Document | None) -> tuple[Array, str | None]:
    """(K, K), and what it is if the model has no one such matrix."""
    model, stand_in = tagger.model, "their means over the first text"
    if document is None or np.diff(document.sentence_bounds).max() < 2:
        if (overview := model.overview()) is not None:
            return overview.transitions, "the part that all tokens share" if overview.has_edge_features else None
        unknown, stand_in = Column.of("\ufffd\ufffd"), "those for two unknown words"
        document = Document(dict.fromkeys([WORD, *model.columns], unknown), np.array([0, 2], np.int64))
    scores = model.scores([document])[0].transitions
    if scores.ndim == 2:
        return scores, None
    return scores[np.setdiff1d(np.arange(len(document)), document.sentence_bounds)].mean(axis=0), stand_in


def _successors(label: str, scores: Array, names: Sequence[str], middle: float) -> Successors:
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(np.isfinite(scores))]
    best = [(names[k], float(scores[k])) for k in order[:_SUCCESSORS] if scores[k] > middle]
    worst = [(names[k], float(scores[k])) for k in order[::-1][:_SUCCESSORS] if scores[k] < middle]
    return Successors(label, best, worst)
