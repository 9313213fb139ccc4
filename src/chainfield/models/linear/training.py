"""The one route from features to weights. Every kind of linear tagger describes its chains, and trains them here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from chainfield.labels import Constraints, LabelSet
from chainfield.linear import beam
from chainfield.linear.design import count_uses
from chainfield.linear.examples import Examples, Pairs
from chainfield.linear.fitting import Fit, Observer, choose_edge_pairs, choose_pairs, fit_weights
from chainfield.linear.likelihood import crf_loss
from chainfield.linear.margin import mistake_costs, with_margin
from chainfield.linear.objective import Loss
from chainfield.linear.soft_labels import with_soft_labels
from chainfield.linear.weights import Weights
from chainfield.models.linear.checkpoint import ChainsCheckpoint
from chainfield.models.linear.model import LinearModel
from chainfield.models.options import LinearOptions
from chainfield.models.run import Run
from chainfield.native.jit import Array
from chainfield.native.threads import thread_count
from chainfield.optimize import Iteration, Settings


@dataclass(frozen=True)
class Recipe:
    """How a kind of linear tagger trains, unless the user's options say otherwise."""

    settings: Settings
    loss: Loss = crf_loss
    # Softmax-margin gives each wrong label this head start in training, and an O within a span `missed_cost` more.
    wrong_cost: float = 0.0
    missed_cost: float = 0.0
    # A margin makes the model too sure of itself. Dividing all weights by this undoes that, and moves no best path.
    temperature: float = 1.0
    every_pair: bool = False  # a weight for every feature and label, and not only for the pairs seen together
    reproducible: bool = False  # exact sums, so that any number of threads or ranks gives the same weights

    def with_options(self, options: LinearOptions) -> "Recipe":
        """The recipe with the user's choices in place of its own."""
        chosen = {name: getattr(options, name) for name in ("c1", "c2", "max_iterations")}
        settings = replace(self.settings, **{name: value for name, value in chosen.items() if value is not None})
        return replace(self, settings=settings, every_pair=options.all_possible_states)


@dataclass(frozen=True, eq=False)
class ChainProblem:
    """What one chain learns from, and which weights it has."""

    name: str
    labels: LabelSet
    examples: Callable[[], Examples]  # called when the chain's turn comes, so that one is in memory at a time
    constraints: Constraints | None  # the paths that training sums over; None for all
    free_transitions: Array | bool = True  # (K, K) bool, or one value for all: the transitions that have a weight
    adjust_pairs: Callable[[Pairs, Examples], Pairs] = lambda pairs, examples: pairs
    prior: Weights | None = None  # an earlier model's: training starts there, and the penalties pull toward it


def fit_linear_model(
    untrained: LinearModel, chains: Sequence[ChainProblem | Weights], recipe: Recipe, run: Run
) -> LinearModel:
    """Learn the weights of each chain that does not come with them, and drop the features that get none."""
    problems = [chain for chain in chains if isinstance(chain, ChainProblem)]
    if len(chains) == len(problems) == 1:
        return _fit_only_chain(untrained, problems, recipe, run)
    learnt = iter(_fit_chains(untrained, problems, recipe, run))
    model = untrained.with_weights([one if isinstance(one, Weights) else next(learnt) for one in chains]).compacted()
    run.progress.report_dev_score(model)
    return model


def with_common_features(
    pairs: Pairs,
    examples: Examples,
    labels: Array,
    least_uses: int,
    sum_over_shards: Callable[[Array], Array] = np.asarray,
) -> Pairs:
    """`pairs`, and a pair of each common feature with each of `labels` (K,) bool, so that it can speak against one.

    A vector's numbers have all labels, as the engine requires.
    """
    common = sum_over_shards(count_uses(examples.features, len(pairs.sizes))[0]) >= least_uses
    chosen = np.flatnonzero(labels).astype(np.uint16)
    added = Pairs(np.append(0, np.cumsum(common)) * len(chosen), np.tile(chosen, common.sum()))
    return pairs.joined(added, len(labels)).joined(Pairs.every(examples.features.dense_count, len(labels)), len(labels))


def _fit_only_chain(untrained: LinearModel, problems: Sequence[ChainProblem], recipe: Recipe, run: Run) -> LinearModel:
    """With one chain there is a whole model at every iteration, which progress can score on the dev data."""
    labels = problems[0].labels
    if run.teacher is not None and (soft := run.teacher(labels)) is not None:
        loss = with_soft_labels(recipe.loss, soft, mistake_costs(labels, recipe.wrong_cost, recipe.missed_cost))
        recipe = replace(recipe, loss=loss, reproducible=False)
    is_slow = any(part.source.is_slow for part in untrained.dense)

    def observe(step: Iteration, weights: Callable[[], Weights]) -> None:
        model = None if is_slow else lambda: untrained.with_weights([_divided(weights(), recipe.temperature)])
        run.progress.step(step.number, step.objective, model)

    result = _fit_chain(problems[0], recipe, run, observe)
    model, last = untrained.with_weights([result.weights]).compacted(), result.minimum.iterations[-1]
    run.progress.finish(last.number, last.objective, model, result.minimum.reason)
    return model


def _fit_chains(untrained: LinearModel, problems: Sequence[ChainProblem], recipe: Recipe, run: Run) -> list[Weights]:
    finished: list[Weights] = []
    if run.checkpoint is not None:
        checkpoint = ChainsCheckpoint(run.checkpoint, untrained, [len(problem.labels) for problem in problems])
        finished, run = checkpoint.finished, replace(run, checkpoint=checkpoint)
    for problem in problems[len(finished) :]:
        result = _fit_chain(problem, recipe, run, None)
        finished.append(result.weights)
        last, reason = result.minimum.iterations[-1], result.minimum.reason
        run.progress.say(f"{problem.name}: {last.number} iterations, objective {last.objective:,.2f} ({reason})")
    return finished


def _fit_chain(problem: ChainProblem, recipe: Recipe, run: Run, observe: Observer | None) -> Fit:
    examples, settings, threads = problem.examples(), recipe.settings, thread_count(run.threads)
    prior = problem.prior and _divided(problem.prior, 1 / recipe.temperature)
    pairs = problem.adjust_pairs(
        choose_pairs(examples, recipe.every_pair, settings, threads, start=prior, ranks=run.ranks), examples
    )
    edge_pairs = choose_edge_pairs(examples, recipe.every_pair, settings, threads, start=prior, ranks=run.ranks)
    if observe is not None:
        run.progress.say(
            f"{examples.attribute_count + examples.edge_attribute_count:,} features, "
            f"{len(pairs) + len(edge_pairs or ()):,} weights; c1 = {settings.c1:g}, c2 = {settings.c2:g}"
        )
    loss, loss_noise = recipe.loss, 0.0
    if loss is crf_loss and settings.stops_early and all(run.ranks.gather(beam.suits(examples, problem.constraints))):
        loss, loss_noise = beam.beam_loss, beam.NOISE * sum(run.ranks.gather(examples.features.token_count))
    if recipe.wrong_cost or recipe.missed_cost:
        loss = with_margin(loss, mistake_costs(problem.labels, recipe.wrong_cost, recipe.missed_cost))
    result = fit_weights(
        examples,
        pairs,
        np.full((examples.label_count, examples.label_count), problem.free_transitions),
        settings,
        threads,
        constraints=problem.constraints,
        loss=loss,
        loss_noise=loss_noise,
        observe=observe,
        start=prior,
        start_is_prior=prior is not None,
        edge_pairs=edge_pairs,
        ranks=run.ranks,
        reproducible=recipe.reproducible,
        checkpoint=run.checkpoint,
    )
    return replace(result, weights=_divided(result.weights, recipe.temperature))


def _divided(weights: Weights, scale: float) -> Weights:
    edges = weights.edges and replace(weights.edges, values=weights.edges.values / scale)
    return replace(weights, states=weights.states / scale, transitions=weights.transitions / scale, edges=edges)
