"""From examples to weights: the one path that every batch trainer takes."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real

from chainfield.errors import ChainfieldError, LimitError
from chainfield.labels import Constraints
from chainfield.linear.examples import Examples, Observations, Pairs
from chainfield.linear.likelihood import crf_loss
from chainfield.linear.objective import Loss, Objective
from chainfield.linear.online_settings import OnlineSettings
from chainfield.linear.weights import Weights
from chainfield.native.jit import Array
from chainfield.optimize import Iteration, Minimum, Settings, minimize
from chainfield.optimize.lbfgs import LossFunction
from chainfield.optimize.team import minimize_together
from chainfield.runtime.checkpoint import Checkpoint
from chainfield.runtime.distributed import ALONE, Ranks
from chainfield.runtime.limits import MAX_WEIGHTS, check_memory

Observer = Callable[[Iteration, Callable[[], Weights]], bool | None]
_FEWER_WEIGHTS = "Use fewer features or labels, or give weights only to the pairs seen in training."


@dataclass(frozen=True, eq=False)
class Fit:
    """Trained weights, and how the search for them went."""

    weights: Weights
    minimum: Minimum


def choose_pairs(
    examples: Examples,
    every_pair: bool,
    settings: Settings | OnlineSettings,
    threads: int,
    *,
    min_freq: float = 0.0,
    start: Weights | None = None,
    ranks: Ranks = ALONE,
) -> Pairs:
    """The pairs that get a weight: those of `start`, and those whose summed |value| * weight reaches `min_freq`.

    Refuses a model that is too large, before allocating it.
    """
    examples.check(ranks)
    earlier = None if start is None else start.pairs
    return _choose(examples.states(), every_pair, min_freq, earlier, settings.bytes_per_weight(), threads, ranks)


def choose_edge_pairs(
    examples: Examples,
    every_pair: bool,
    settings: Settings,
    threads: int,
    *,
    min_freq: float = 0.0,
    start: Weights | None = None,
    ranks: Ranks = ALONE,
) -> Pairs | None:
    """As `choose_pairs`, for the edge attributes. Their labels are from * K + to."""
    if examples.edge_features is None:
        return None
    examples.check(ranks)
    edges = None if start is None else start.edges_among(examples.label_count)
    earlier = None if edges is None else edges.pairs
    return _choose(examples.edges(), every_pair, min_freq, earlier, settings.bytes_per_weight(), threads, ranks)


def choose_transitions(
    examples: Examples,
    every_transition: bool,
    *,
    min_freq: float = 0.0,
    start: Weights | None = None,
    ranks: Ranks = ALONE,
) -> Array:
    """(K, K) bool: as `choose_pairs`, for the shared transitions."""
    _check_min_freq(min_freq)
    counts = ranks.sum(examples.transition_counts())
    free = (counts >= min_freq) & ((counts > 0) | every_transition)
    if start is not None:
        free[: len(start.transitions), : len(start.transitions)] |= start.transitions != 0
    return free


def _choose(
    observed: Observations,
    every_pair: bool,
    min_freq: float,
    earlier: Pairs | None,
    weight_bytes: int,
    threads: int,
    ranks: Ranks,
) -> Pairs:
    _check_min_freq(min_freq)
    pairs = None if every_pair and not min_freq else observed.seen_pairs()
    if pairs is not None and ranks.size > 1:
        codes = ranks.concatenate(pairs.codes(observed.label_count))
        pairs = Pairs.from_codes(codes, observed.attribute_count, observed.label_count)
    if pairs is not None and min_freq:
        pairs = pairs.where(ranks.sum(observed.frequencies(pairs)) >= min_freq)
    if pairs is not None and earlier is not None:
        pairs = pairs.joined(earlier, observed.label_count)
    count = observed.attribute_count * observed.label_count if pairs is None else len(pairs)
    # Each thread has its own gradient and dense tables.
    check_memory(count * (weight_bytes + 24 + 16 * threads), f"a model of {count:,} weights", _FEWER_WEIGHTS)
    if count > MAX_WEIGHTS:
        raise LimitError(f"the model would have {count:,} weights, and the limit is {MAX_WEIGHTS:,}. {_FEWER_WEIGHTS}")
    return Pairs.every(observed.attribute_count, observed.label_count) if pairs is None else pairs


def _check_min_freq(min_freq: float) -> None:
    if not isinstance(min_freq, Real) or not 0 <= float(min_freq) < math.inf:
        raise ChainfieldError(f"min_freq is {min_freq!r}. Give a finite number, 0 or more.")


def fit_weights(
    examples: Examples,
    pairs: Pairs,
    free_transitions: Array,
    settings: Settings,
    threads: int,
    *,
    constraints: Constraints | None = None,
    loss: Loss = crf_loss,
    loss_noise: float = 0.0,
    observe: Observer | None = None,
    start: Weights | None = None,
    start_is_prior: bool = False,
    edge_pairs: Pairs | None = None,
    ranks: Ranks = ALONE,
    reproducible: bool = False,
    checkpoint: Checkpoint | None = None,
) -> Fit:
    """Minimise the penalised loss. `observe` gets each iteration and a way to its weights; True stops.

    `start` numbers its attributes and labels as `examples` does, but may have fewer. Edge features get
    weights for `edge_pairs`, or else for the transitions that they were seen with.
    With `start_is_prior` the penalties are on the distance from `start`, and the minimum's point is that difference.

    All `ranks` number alike, have their own examples, and get the same result. Only the leader observes and saves.
    See `Objective` for `reproducible`. `loss_noise` bounds the jumps of a loss that is not smooth.
    """
    if examples.edge_features is not None and loss is not crf_loss:
        raise ChainfieldError("only a CRF takes transition features. Leave them out, or train a CRF.")
    if edge_pairs is None:
        edge_pairs = choose_edge_pairs(examples, False, settings, threads, start=start, ranks=ranks)
    objective = Objective(
        examples, pairs, free_transitions, threads, constraints, loss, edge_pairs, ranks, reproducible
    )

    prior = objective.layout.parameters(start) if start_is_prior else None

    def parameters_at(point: Array) -> Array:
        return point if prior is None else prior + point

    def weights_at(point: Array) -> Weights:
        return objective.weights(parameters_at(point))

    def search(summed_loss: LossFunction) -> Minimum:
        return minimize(
            lambda point, gradient: summed_loss(parameters_at(point), gradient),
            objective.layout.parameters(None if start_is_prior else start),
            settings,
            curvatures=objective.curvatures(settings.stops_early),
            noise=objective.noise + loss_noise,
            threads=threads,
            observe=observe and (lambda iteration, point: observe(iteration, lambda: weights_at(point))),
            checkpoint=checkpoint,
        )

    minimum = minimize_together(ranks, objective, objective.size, search)
    if minimum.reason == "line search failed" and ranks.leads:
        warnings.warn(
            f"training stopped short of the optimum, at iteration {minimum.iterations[-1].number}: the line "
            "search found no better weights. Raise c2, or bring feature values nearer to 1.",
            RuntimeWarning,
            stacklevel=3,
        )
    return Fit(weights_at(minimum.point), minimum)
