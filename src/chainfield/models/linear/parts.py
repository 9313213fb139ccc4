"""Training on labels that have parts: the same examples and features, with weights for the parts."""

from dataclasses import replace

import numpy as np

from chainfield.labels import LabelSet
from chainfield.linear.examples import Examples, Pairs
from chainfield.linear.margin import mistake_costs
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
_TEMPERATURE = 3.0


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
    loss = PartsLoss(parts, _costs(labels, members, recipe), labels.constraints)
    recipe = replace(recipe, loss=loss, wrong_cost=0.0, missed_cost=0.0, temperature=_TEMPERATURE)
    return fit_linear_model(replace(untrained, parts=parts), [problem], recipe, run)


def _by_span_tags(labels: LabelSet) -> Array:
    """(K,): one number for labels that agree in every column of span tags, and so are constrained alike."""
    spanned = [codes for column, codes in labels.by_column if column.scheme is not None]
    return np.unique(np.array([np.zeros(len(labels), int), *spanned]), axis=1, return_inverse=True)[1].ravel()


def _costs(labels: LabelSet, members: Array, recipe: Recipe) -> Array:
    """(K, K), [gold, other]: the margin."""
    has_part = members.astype(np.float32)
    lacking = has_part @ (1 - has_part).T
    costs = _COST_OF_PART * (lacking + lacking.T)
    for column, codes in labels.by_column:
        costs += mistake_costs(column, 0.0, recipe.missed_cost)[np.ix_(codes, codes)]
    return costs
