"""Training on labels that have parts: the same examples and features, with weights for the parts."""

from collections import Counter
from dataclasses import replace

import numpy as np

from chainfield.labels import OUTSIDE, LabelSet, parse_tag
from chainfield.linear.examples import Examples, Pairs
from chainfield.linear.parts.classes import group_labels
from chainfield.linear.parts.label_parts import LabelParts
from chainfield.linear.parts.loss import PartsLoss
from chainfield.models.linear.model import LinearModel
from chainfield.models.linear.training import ChainProblem, Recipe, fit_linear_model, with_common_features
from chainfield.models.run import Run
from chainfield.native.jit import Array
from chainfield.runtime.limits import check_label_count

_CLASS_COUNT = 64
# A feature with this many uses gets a weight for every part, so that it can speak against one.
_COMMON_USES = 50
# The margin of a wrong label grows by this for each part that it has too many or too few.
_COST_OF_PART = 1.5
_TEMPERATURE = 1.9


def fit_with_parts(
    untrained: LinearModel, problem: ChainProblem, members: Array, recipe: Recipe, run: Run
) -> LinearModel:
    """As `fit_linear_model` for one chain, whose K labels have the parts in `members` (K, parts) bool."""
    examples, labels = problem.examples(), problem.labels
    bigrams = run.ranks.sum(examples.transition_counts())
    parts = LabelParts.of(members, group_labels(members, bigrams, _by_span_tags(labels), _CLASS_COUNT))
    check_label_count(len(parts))
    # To the engine, a token's label is a set of candidates: its parts. That gives it the pairs that need a weight.
    as_sets = examples.labels + np.int32(len(parts))
    of_parts = replace(examples, label_count=len(parts), labels=as_sets, candidates=parts.members)
    has_transitions = parts.of_classes.any(axis=0)

    def adjust_pairs(pairs: Pairs, examples: Examples) -> Pairs:
        return with_common_features(pairs, examples, np.ones(len(parts), bool), _COMMON_USES, run.ranks.sum)

    free_transitions = np.outer(has_transitions, has_transitions)
    problem = ChainProblem(problem.name, labels, lambda: of_parts, None, free_transitions, adjust_pairs)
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
