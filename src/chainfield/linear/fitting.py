"""From examples to weights: the one path that every batch trainer takes."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from chainfield.errors import InputError, LimitError
from chainfield.labels import Constraints
from chainfield.limits import MAX_WEIGHTS, check_label_count, check_memory
from chainfield.linear.examples import Examples, Pairs
from chainfield.linear.likelihood import crf_loss
from chainfield.linear.objective import Loss, Objective
from chainfield.linear.weights import Weights
from chainfield.native.jit import Array
from chainfield.optimize import Iteration, Minimum, Settings, minimize

_FEWER_WEIGHTS = "Use fewer features or labels, or give weights only to the pairs seen in training."


@dataclass(frozen=True, eq=False)
class Fit:
    weights: Weights
    minimum: Minimum


def choose_pairs(examples: Examples, every_pair: bool, settings: Settings, threads: int) -> Pairs:
    """The pairs that get a weight. Refuses a model that is too large, before allocating it."""
    if examples.features.token_count == 0:
        raise InputError("there is no training data. Give at least one sequence with a token in it.")
    check_label_count(examples.label_count)
    seen = None if every_pair else Pairs.seen(examples)
    count = examples.attribute_count * examples.label_count if seen is None else len(seen)
    # Each thread has its own gradient and dense tables.
    needed = count * (settings.bytes_per_weight() + 24 + 16 * threads)
    check_memory(needed, f"a model of {count:,} weights", _FEWER_WEIGHTS)
    if count > MAX_WEIGHTS:
        raise LimitError(f"the model would have {count:,} weights, and the limit is {MAX_WEIGHTS:,}. {_FEWER_WEIGHTS}")
    return Pairs.every(examples.attribute_count, examples.label_count) if seen is None else seen


def fit_weights(
    examples: Examples,
    pairs: Pairs,
    free_transitions: Array,
    settings: Settings,
    threads: int,
    *,
    constraints: Constraints | None = None,
    loss: Loss = crf_loss,
    observe: Callable[[Iteration, Callable[[], Weights]], bool | None] | None = None,
) -> Fit:
    """Minimise the penalised loss. `observe` gets each iteration and a way to its weights; True stops."""
    objective = Objective(examples, pairs, free_transitions, threads, constraints, loss)
    minimum = minimize(
        objective,
        np.zeros(objective.size),
        settings,
        curvatures=objective.curvatures(),
        noise=objective.noise,
        threads=threads,
        observe=observe and (lambda iteration, point: observe(iteration, lambda: objective.weights(point))),
    )
    if minimum.reason == "line search failed":
        warnings.warn(
            f"training stopped short of the optimum, at iteration {minimum.iterations[-1].number}: the line "
            "search found no better weights. Raise c2, or bring feature values nearer to 1.",
            RuntimeWarning,
            stacklevel=3,
        )
    return Fit(objective.weights(minimum.point), minimum)
