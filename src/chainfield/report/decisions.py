"""Why each token got its label and not the runner-up.

A marginal is exp(forward + backward) / Z, and the forward score holds the token's emission. So the log of the
odds of two labels is exactly a sum of three differences: from the tokens before, this token, and those after.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chainfield.document import Document
from chainfield.native.jit import Array
from chainfield.report.tables import ChainTables
from chainfield.tagger import Tagger

LISTED_FEATURES = 12
_ROUNDING = 1e-6


class Evidence(NamedTuple):
    """One reason for a label, or against it."""

    name: str
    lead: float  # what it gives the chosen label, less what it gives the runner-up
    weights: tuple[float, float] | None = None  # for each of the two
    parts: tuple["Evidence", ...] = ()  # what it is the sum of


@dataclass(frozen=True)
class Decision:
    """The leads of `features`, `remainder` and `context` add up to `log_odds`."""

    token: str
    label: str
    probability: float
    runner_up: str | None = None  # None where every other label is forbidden
    runner_up_probability: float = 0.0
    log_odds: float = 0.0
    features: tuple[Evidence, ...] = ()
    remainder: tuple[Evidence, ...] = ()  # the rest of the token's emission
    context: tuple[Evidence, ...] = ()


def decisions(tagger: Tagger, document: Document, tables: ChainTables, tokens: range) -> Iterator[Decision]:
    """One for each of `tokens`."""
    model, labels = tagger.model, tagger.labels.names
    forward, backward, marginals = tables.forward, tables.backward, tables.marginals
    by_token = model.contributions(document, tokens) or [None] * len(tokens)
    for token, named in zip(tokens, by_token, strict=False):
        # In logs, since the marginal of a poor runner-up can underflow.
        scores, chosen = forward[token] + backward[token], int(tables.path[token])
        rivals = np.where(np.arange(len(labels)) == chosen, -np.inf, scores)
        rival = int(rivals.argmax())
        choice = document.tokens[token], labels[chosen], float(marginals[token, chosen])
        if rivals[rival] == -np.inf:
            yield Decision(*choice)
            continue
        both = [chosen, rival]
        emissions = tables.scores.emissions[token, both]
        if named is not None:
            features, remainder = _by_feature(named[0], named[1][:, both], emissions)
        else:
            features, remainder = (), (_weighed("this token's scores", emissions),)
        context = (
            Evidence("the labels before it", _lead(forward[token, both] - emissions)),
            Evidence("the labels after it", _lead(backward[token, both])),
        )
        runner_up = labels[rival], float(marginals[token, rival])
        yield Decision(*choice, *runner_up, _lead(scores[both]), features, remainder, context)


def _by_feature(names: list[str], weights: Array, emissions: Array) -> tuple[tuple[Evidence, ...], ...]:
    """The features that part the two labels most, and the rest. `weights` is (F, 2) and `emissions` (2,)."""
    weighted = np.flatnonzero(weights.any(axis=1))
    order = weighted[np.argsort(-np.abs(weights[weighted, 0] - weights[weighted, 1]), kind="stable")]
    listed = len(order) if len(order) <= LISTED_FEATURES + 1 else LISTED_FEATURES
    features, weaker = (
        tuple(sorted((_weighed(names[row], weights[row]) for row in rows), key=lambda row: -row.lead))
        for rows in (order[:listed], order[listed:])
    )
    remainder = []
    if weaker:
        summed = _weighed(f"{len(weaker)} weaker features", weights[order[listed:]].sum(axis=0))
        remainder.append(summed._replace(parts=weaker))
    other = emissions - weights.sum(axis=0)
    if np.abs(other).max() > _ROUNDING:
        remainder.append(_weighed("other", other))
    return features, tuple(remainder)


def _weighed(name: str, pair: Array) -> Evidence:
    return Evidence(name, _lead(pair), (float(pair[0]), float(pair[1])))


def _lead(pair: Array) -> float:
    return float(pair[0] - pair[1])
