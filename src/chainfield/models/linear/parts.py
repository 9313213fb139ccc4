"""Training on labels that have parts: the same examples and features, with weights for the parts."""

from collections import Counter
from dataclasses import replace
from typing import cast

import numpy as np

from chainfield.labels import OUTSIDE, LabelSet, parse_tag
from chainfield.linear.examples import Examples, Pairs
from chainfield.linear.parts.classes import group_labels
from chainfield.linear.parts.label_parts import LabelParts
from chainfield.linear.parts.loss import PartsLoss
from chainfield.linear.parts.spelling import find_parts
from chainfield.linear.weights import PairWeights, Weights
from chainfield.models.linear.model import LinearModel
from chainfield.models.linear.training import ChainProblem, Recipe, fit_linear_model, with_common_features
from chainfield.models.run import Run
from chainfield.native.jit import Array
from chainfield.runtime.limits import check_label_count

_CLASS_COUNT = 64
_ADDED_CLASS_COUNT = 16  # for the labels that an earlier model lacks
# A feature with this many uses gets a weight for every part, so that it can speak against one.
_COMMON_USES = 50
# The margin of a wrong label grows by this for each part that it has too many or too few.
_COST_OF_PART = 1.5
_TEMPERATURE = 1.9


def fit_with_parts(
    untrained: LinearModel, problem: ChainProblem, members: Array, recipe: Recipe, run: Run
) -> LinearModel:
    """As `fit_linear_model` for one chain, whose K labels have the parts in `members` (K, parts) bool."""
    bigrams = run.ranks.sum(problem.examples().transition_counts())
    parts = LabelParts.of(members, group_labels(members, bigrams, _by_span_tags(problem.labels), _CLASS_COUNT))
    return _fit(untrained, problem, members, parts, recipe, run)


def go_on_with_parts(
    untrained: LinearModel, problem: ChainProblem, earlier: LabelParts, recipe: Recipe, run: Run
) -> LinearModel:
    """As `fit_with_parts`, where the problem's prior has weights for the `earlier` parts of its first labels.

    Those labels keep their classes, and so their transitions. A new label starts from the parts that it shares.
    """
    labels, earlier_count = problem.labels, len(earlier.classes)
    if (members := find_parts(labels)) is None:
        members = np.eye(len(labels), dtype=bool)
    bigrams = run.ranks.sum(problem.examples().transition_counts())
    grouped = group_labels(members, bigrams, _by_span_tags(labels), _ADDED_CLASS_COUNT)[earlier_count:]
    classes = np.append(earlier.classes, earlier.classes.max() + 1 + np.unique(grouped, return_inverse=True)[1])
    parts = LabelParts.of(members, classes)
    # With more labels, the spelling of the earlier ones may be cut up in another way.
    lost = earlier.members[:, _same_parts(earlier, parts) < 0]
    parts = LabelParts.of(np.hstack([members, np.pad(lost, [(0, len(labels) - earlier_count), (0, 0)])]), classes)

    prior, numbers = cast(Weights, problem.prior), _same_parts(earlier, parts)
    codes = prior.pairs.attributes * len(parts) + numbers[prior.pairs.labels]
    states = PairWeights.of_codes(codes, prior.states, len(prior.pairs.sizes), len(parts))
    transitions = np.zeros((len(parts), len(parts)))
    transitions[np.ix_(numbers, numbers)] = prior.transitions
    prior = Weights(states.pairs, states.values, transitions)
    return _fit(untrained, replace(problem, prior=prior), members, parts, recipe, run)


def _same_parts(earlier: LabelParts, parts: LabelParts) -> Array:
    """(C,): for each earlier part, the widest of `parts` that just the same of the earlier labels have; or -1."""
    by_width = np.argsort(parts.members.sum(axis=0), kind="stable").tolist()
    numbers = {parts.members[: len(earlier.classes), part].tobytes(): part for part in by_width}
    return np.array([numbers.get(column.tobytes(), -1) for column in earlier.members.T])


def _fit(
    untrained: LinearModel, problem: ChainProblem, members: Array, parts: LabelParts, recipe: Recipe, run: Run
) -> LinearModel:
    examples, labels = problem.examples(), problem.labels
    check_label_count(len(parts))
    # To the engine, a token's label is a set of candidates: its parts. That gives it the pairs that need a weight.
    as_sets = examples.labels + np.int32(len(parts))
    of_parts = replace(examples, label_count=len(parts), labels=as_sets, candidates=parts.members)
    has_transitions = parts.of_classes.any(axis=0)

    def adjust_pairs(pairs: Pairs, examples: Examples) -> Pairs:
        return with_common_features(pairs, examples, np.ones(len(parts), bool), _COMMON_USES, run.ranks.sum)

    free_transitions = np.outer(has_transitions, has_transitions)
    problem = ChainProblem(problem.name, labels, lambda: of_parts, None, free_transitions, adjust_pairs, problem.prior)
    loss = PartsLoss(parts, _costs(labels, members, parts, recipe), labels.constraints)
    recipe = replace(recipe, loss=loss, wrong_cost=0.0, missed_cost=0.0, temperature=_TEMPERATURE)
    return fit_linear_model(replace(untrained, parts=parts), [problem], recipe, run)


def _by_span_tags(labels: LabelSet) -> Array:
    """(K,): one number for labels that agree in every column of span tags, and so are constrained alike."""
    spanned = [codes for column, codes in labels.by_column if column.scheme is not None]
    return np.unique(np.array([np.zeros(len(labels), int), *spanned]), axis=1, return_inverse=True)[1].ravel()


def _costs(labels: LabelSet, members: Array, parts: LabelParts, recipe: Recipe) -> Array:
    """(K, C): the margin, as what each part gains under each gold label."""
    # One of the C parts stands for all those of `members` that the same labels have; a class stands for none.
    stands_for = Counter(column.tobytes() for column in members.T)
    counts = np.array([stands_for[column.tobytes()] for column in parts.members.T])
    costs = _COST_OF_PART * counts * np.where(parts.members, -1.0, 1.0)
    for column, codes in labels.by_column:
        if column.scheme is not None:
            is_outside = np.array([parse_tag(name)[0] == OUTSIDE for name in column.names])[codes]
            is_that_part = (parts.members == is_outside[:, None]).all(axis=0)
            costs += recipe.missed_cost * np.outer(~is_outside, is_that_part)
    return costs
