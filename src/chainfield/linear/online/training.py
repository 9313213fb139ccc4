"""From examples to weights, a sequence at a time.

l2sgd  stochastic gradient descent, with the learning rate of Pegasos (Shalev-Shwartz, Singer and Srebro, 2007)
ap     the averaged perceptron (Collins, 2002)
pa     passive-aggressive (Crammer, Dekel, Keshet, Shalev-Shwartz and Singer, 2006)
arow   adaptive regularisation of weights (Crammer, Kulesza and Dredze, 2009; for sequences, Mejer and Crammer, 2010)
"""

import math
from functools import partial

import numpy as np

from chainfield.chain.lattice import Lattice
from chainfield.errors import ChainfieldError
from chainfield.linear.design import Design, count_uses
from chainfield.linear.examples import Examples, Pairs
from chainfield.linear.fitting import Fit, Observer
from chainfield.linear.likelihood import Targets, crf_loss
from chainfield.linear.online import updates
from chainfield.linear.online.updates import DECAY, LOSS, STEPS, Data, Rule, State, Work
from chainfield.linear.online_settings import DEFAULTS, OnlineSettings
from chainfield.linear.parameters import ParameterLayout
from chainfield.linear.weights import Weights
from chainfield.native.jit import Array, as_kernel_array
from chainfield.native.simd import aligned_zeros
from chainfield.optimize import Iteration, Minimum
from chainfield.optimize.lbfgs import Reason

__all__ = ["DEFAULTS", "OnlineSettings", "fit_online"]

# The kernel returns after this many sequences, so that Ctrl-C is noticed.
_RUN = 4096


def fit_online(
    examples: Examples,
    pairs: Pairs,
    free_transitions: Array,
    settings: OnlineSettings,
    *,
    start: Weights | None = None,
    observe: Observer | None = None,
) -> Fit:
    """As `fitting.fit_weights`, where an iteration is one pass over the sequences in a seeded order.

    Its objective is the loss summed along the way. It has no gradient, and iteration 0 no loss: those are NaN.
    """
    if examples.edge_features is not None:
        raise ChainfieldError(f"{settings.algorithm} does not take transition features. Leave them out, or use lbfgs.")
    examples.check()
    layout = ParameterLayout(pairs, free_transitions, dense_count=examples.features.dense_count)
    trainer, random = _OnlineTrainer(examples, layout), np.random.default_rng(settings.seed)
    sequences = np.flatnonzero(examples.counted_weights * np.diff(examples.features.offsets))
    kept = first = layout.parameters(start)
    rule = _rule(settings, len(sequences))
    if settings.algorithm == "l2sgd":
        sample = random.permutation(sequences)[: settings["calibration_samples"]]
        rule = rule._replace(rate=_calibrate(trainer, rule, first, sample, settings))
    trainer.reset(first, settings["variance"] or 0.0)

    averaged = settings.algorithm == "ap" or bool(settings["averaging"])
    iterations, least = [Iteration(0, math.nan, math.nan, _norm(first), 0)], math.inf
    while not (reason := _reason_to_stop(iterations, settings, len(sequences))):
        loss, point = trainer.learn(rule, random.permutation(sequences)), trainer.parameters(averaged)
        epoch, norm = len(iterations), _norm(point)
        loss += rule.shrink * len(sequences) * norm**2 / 2
        if not math.isfinite(loss):
            raise ChainfieldError(f"the weights overflowed in epoch {epoch}. Bring feature values nearer to 1.")
        iterations.append(Iteration(epoch, loss, math.nan, norm, epoch))
        if settings.algorithm != "l2sgd" or loss < least:
            kept, least = point, loss
        if observe is not None and observe(iterations[-1], partial(layout.weights, point)):
            reason = "stopped"
            break
    return Fit(layout.weights(kept), Minimum(kept, iterations, reason))


def _rule(settings: OnlineSettings, sequence_count: int) -> Rule:
    rule = Rule(updates.ALGORITHMS.index(settings.algorithm))
    if settings.algorithm == "l2sgd":
        return rule._replace(shrink=2 * float(settings["c2"]) / sequence_count)
    if settings.algorithm == "pa":
        c, kind = float(settings["c"]), settings["pa_type"]
        cap, slack = c if kind == 1 else math.inf, 0.5 / c if kind == 2 else 0.0
        return rule._replace(cap=cap, slack=slack, error_sensitive=bool(settings["error_sensitive"]))
    return rule._replace(slack=float(settings["gamma"])) if settings.algorithm == "arow" else rule


def _reason_to_stop(iterations: list[Iteration], settings: OnlineSettings, sequence_count: int) -> Reason | None:
    last = iterations[-1]
    if settings.algorithm != "l2sgd":
        if last.objective < settings["epsilon"] * sequence_count:
            return "converged"
    elif 0 < settings["period"] < last.number:
        gain = iterations[-1 - settings["period"]].objective - last.objective
        if gain < settings["delta"] * last.objective:
            return "converged"
    return "max_iterations" if last.number >= settings["max_iterations"] else None


def _calibrate(trainer: "_OnlineTrainer", rule: Rule, first: Array, sample: Array, settings: OnlineSettings) -> float:
    """The first learning rate that does best on one pass over `sample`.

    Rates rise from calibration_eta, and then fall from it, until enough have beaten no learning at all.
    Rising ends early at twice the best loss: higher rates only diverge, which is slow to compute.
    """

    def loss_at(rate: float) -> float:
        trainer.reset(first)
        loss = trainer.learn(rule._replace(rate=rate), sample)
        loss += rule.shrink * len(sample) * trainer.squared_norm() / 2
        return loss if math.isfinite(loss) else math.inf

    eta, factor = float(settings["calibration_eta"]), float(settings["calibration_rate"])
    unlearnt, losses = loss_at(0.0), dict[float, float]()
    trials, rate, rising, good = settings["calibration_max_trials"], eta, True, 0
    while trials and good < settings["calibration_candidates"]:
        losses[rate], trials = loss_at(rate), trials - 1
        good += losses[rate] < unlearnt
        hopeless = losses[rate] >= min(unlearnt, 2 * min(losses.values()))
        if rising and (hopeless or good == settings["calibration_candidates"]):
            rate, rising, good = eta, False, 0
        rate = rate * factor if rising else rate / factor
    return min(losses, key=lambda rate: (losses[rate], rate))


def _norm(point: Array) -> float:
    return math.sqrt(np.einsum("i,i", point, point, dtype=np.float64))


class _OnlineTrainer:
    """The arrays that the loop works on."""

    def __init__(self, examples: Examples, layout: ParameterLayout) -> None:
        features, labels = examples.features.without_bundles().without_vectors(), examples.label_count
        design = Design(layout.pairs, count_uses(features, examples.attribute_count)[0], labels)
        lattice, block = Lattice(np.zeros((labels, labels)), np.float32), design.lay_out(features)
        edges, width, offsets = lattice.zero_edges(1), design.width, as_kernel_array(features.offsets, np.int64)
        first_transition = math.prod(design.table_shape)
        first_sparse = first_transition + edges.size
        slots = design.table_cells()
        sparse = np.flatnonzero(slots < 0)
        slots[sparse] = first_sparse + np.arange(len(sparse))
        earlier, later = np.nonzero(layout.free_transitions)
        self._slots = np.append(slots, first_transition + earlier * width + later)
        size = first_sparse + len(sparse)
        free = aligned_zeros((first_sparse,), np.float32)
        free[self._slots[self._slots < first_sparse]] = 1.0

        dense_counts, sparse_counts = (
            np.diff(starts[offsets]).astype(np.int64) for starts in (block.dense_starts, block.sparse_starts)
        )
        masks = examples.masks(width)
        self._registers = design.registers
        self._data = Data(
            offsets,
            examples.counted_weights,
            as_kernel_array(examples.labels, np.int32),
            np.empty((0, width), np.float32) if masks is None else masks,
            lattice.pad(np.zeros((1, labels)))[0],
            block.dense_starts,
            block.dense_rows,
            block.dense_values,
            block.sparse_starts,
            # Both sides wrap at 2**32, so the difference is right for any amount of data.
            block.sparse_cells - np.repeat((offsets[:-1] * width).astype(np.uint32), sparse_counts),
            slots.astype(np.uint32)[block.sparse_pairs],
            block.sparse_values,
            free,
            first_transition,
            labels,
        )
        self._state = State(aligned_zeros((size,), np.float32), np.zeros(size), np.zeros(3))
        longest = int(np.diff(offsets).max())
        most_changes = int((2 * (np.diff(offsets) + dense_counts) + sparse_counts).max()) + 1
        scores = aligned_zeros((2, longest, width), np.float32)
        self._work = Work(
            np.zeros(2, np.int64),
            np.full(edges.shape, -np.inf, np.float32),
            scores,
            scores.reshape(-1),
            np.zeros((3, 1)),
            aligned_zeros((1, 2, *edges.shape[1:]), np.float32),
            lattice.floor,
            lattice.tolerance,
            aligned_zeros((2, longest, width), np.float32),
            edges,
            False,
            np.zeros((2, longest), np.int64),
            np.zeros(size),
            np.zeros(most_changes, np.uint32),
            np.zeros(most_changes),
        )

    def reset(self, parameters: Array, variance: float = 0.0) -> None:
        self._state.weights[self._slots] = parameters
        self._state.history.fill(variance)
        self._state.tally[STEPS] = 0

    def learn(self, rule: Rule, order: Array) -> float:
        """One pass. Returns the sum of the sequences' losses, each taken before its update."""
        tally, arguments = self._state.tally, (self._registers, self._data, rule, self._state, self._work)
        tally[DECAY], tally[LOSS] = 1.0, 0.0
        while len(order) and math.isfinite(tally[LOSS]):
            wanted = min(len(order), _RUN)
            done = updates.run(*arguments, order[:wanted])
            if done < wanted:
                updates.descend(*arguments, order[done], self._log_space_loss(order[done]))
                done += 1
            order = order[done:]
        np.multiply(self._state.weights, np.float32(tally[DECAY]), out=self._state.weights)
        return float(tally[LOSS])

    def parameters(self, averaged: bool) -> Array:
        weights, history, tally = self._state
        return (weights - history / (tally[STEPS] + 1) if averaged else weights).take(self._slots).astype(np.float64)

    def squared_norm(self) -> float:
        return _norm(self._state.weights) ** 2

    def _log_space_loss(self, sequence: int) -> float:
        data, work, labels = self._data, self._work, self._data.label_count
        gold = data.labels[data.offsets[sequence] : data.offsets[sequence + 1]]
        scores, transitions = work.scores[0, : len(gold)], work.transitions[0, :labels, :labels]
        if not (np.isfinite(scores[:, :labels]).all() and np.isfinite(transitions).all()):
            return math.inf
        masks = data.masks if gold.max() >= labels else None
        targets = Targets(work.bounds, data.sequence_weights[sequence : sequence + 1], gold, masks)
        work.edges.fill(0.0)
        return crf_loss(Lattice(transitions, np.float32), targets, scores, work.residuals[0, : len(gold)], work.edges)
