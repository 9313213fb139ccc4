"""Training by CRFsuite's parameters, with its log and its hooks. The estimator and `crfsuite.Trainer` both use it."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import Any

import numpy as np

from chainfield.crfsuite import parameters
from chainfield.crfsuite.dataset import Dataset
from chainfield.crfsuite.decoder import Adjustment
from chainfield.crfsuite.log import TrainingLog, describe
from chainfield.crfsuite.model import NamedModel
from chainfield.crfsuite.problem import DevSet, Problem
from chainfield.errors import ChainfieldError
from chainfield.linear import fitting
from chainfield.linear.likelihood import crf_loss
from chainfield.linear.objective import Loss
from chainfield.linear.online.training import OnlineSettings, fit_online
from chainfield.linear.weights import Weights
from chainfield.optimize import Iteration, Settings


@dataclass(frozen=True)
class FitOptions:
    """What CRFsuite has no parameter for."""

    threads: int
    seed: int = 0
    earlier: NamedModel | None = None  # a warm start
    patience: int | None = None  # iterations without a better dev accuracy before training stops
    edge_keys: Sequence[str] = ()
    loss: Loss = crf_loss
    adjust: Adjustment | None = None


@dataclass(frozen=True, eq=False)
class Learned:
    """A trained model, each iteration of its training, and the number of the one that it comes from."""

    model: NamedModel
    iterations: list[Iteration]
    chosen_iteration: int


class Learner:
    """An algorithm and its parameters. If `verbose`, each stage's text goes to its `on_` method, which prints it."""

    # python-crfsuite's subclasses need not call __init__, so every attribute has a default here.
    logparser: TrainingLog | None = None
    verbose = False
    _algorithm = "lbfgs"
    _chosen: Mapping[str, Any] = MappingProxyType({})
    _hook: Callable[[], None] | None = None

    def __init__(self, algorithm: str | None = None, params: Mapping[str, Any] | None = None, verbose: bool = True):
        self.verbose = verbose
        self.select("lbfgs" if algorithm is None else algorithm)
        self.set_params(params or {})

    def select(self, algorithm: str, type: str = "crf1d") -> None:
        """Choose lbfgs, l2sgd, ap, pa or arow. Every parameter returns to its default."""
        if type != "crf1d":
            raise ChainfieldError(f"the type of model is {type!r}. Give crf1d, the only one.")
        self._algorithm = parameters.algorithm_named(algorithm)
        self._chosen = {}

    def params(self) -> list[str]:
        """The names of the algorithm's parameters."""
        return list(parameters.DEFAULTS[self._algorithm])

    def get_params(self) -> dict[str, Any]:
        """Every parameter's value, defaults included."""
        return {**parameters.DEFAULTS[self._algorithm], **self._chosen}

    def set_params(self, params: Mapping[str, Any]) -> None:
        """Set several parameters by name."""
        for name, value in params.items():
            self.set(name, value)

    def get(self, name: str) -> Any:
        """One parameter's value."""
        parameters.check_name(self._algorithm, name)
        return self.get_params()[name]

    def set(self, name: str, value: Any) -> None:
        """Set one parameter. A name or a value that the algorithm cannot take is an error."""
        self._chosen = {**self._chosen, name: parameters.cast(self._algorithm, name, value)}

    def help(self, name: str) -> str:
        """What a parameter means."""
        parameters.check_name(self._algorithm, name)
        return parameters.HELP[name]

    def settings(self, seed: int = 0) -> Settings | OnlineSettings:
        """The parameters for the engine, checked."""
        chosen = {parameters.keyword_of(name): value for name, value in self._chosen.items() if "feature." not in name}
        if self._algorithm != "lbfgs":
            return OnlineSettings(self._algorithm, **chosen, seed=seed)
        # For CRFsuite's L-BFGS, 0 iterations means no limit.
        if chosen.get("max_iterations") == 0:
            del chosen["max_iterations"]
        return Settings(**chosen)

    def learn(self, data: Dataset, dev: Dataset | None, options: FitOptions) -> Learned:
        """Train on `data`, and score each iteration on `dev` if there is any."""
        settings, started = self.settings(options.seed), time.perf_counter()
        self.logparser = log = TrainingLog()
        sizes = data.features.token_count, len(data.weights)
        self._report(self.on_start, "{:,} tokens, {:,} sequences\n".format(*sizes))
        problem = Problem(data, options.edge_keys, options.earlier)
        dev_set = None if dev is None else DevSet(dev, problem, options.adjust, options.threads)
        run, log.featgen_num_features = self._prepare(problem, settings, options)
        log.featgen_seconds = time.perf_counter() - started
        self._report(self.on_featgen_progress, "", 100)
        self._report(self.on_featgen_end, f"{len(problem.labels):,} labels, {log.featgen_num_features:,} weights\n")
        shown = ", ".join(f"{name} = {value}" for name, value in self._chosen.items())
        self._report(self.on_prepared, f"{self._algorithm}: {shown or 'default parameters'}\n")

        started = last_time = time.perf_counter()
        best: tuple[float, int, NamedModel] | None = None
        evaluations = 1

        def observe(step: Iteration, current: Callable[[], Weights]) -> bool:
            nonlocal best, last_time, evaluations
            weights = current()
            info = {"num": step.number, "loss": step.objective, "feature_norm": step.weight_norm, "scores": {}}
            info |= {"active_features": _active(weights), "time": time.perf_counter() - last_time}
            if not math.isnan(step.gradient_norm):
                info |= {"error_norm": step.gradient_norm, "linesearch_trials": step.evaluations - evaluations}
            scores = {} if dev_set is None else dev_set.scores(weights)
            log.iterations.append(info | scores)
            self._report(self.on_iteration, describe(log.iterations[-1]), log.iterations[-1])
            if options.patience and (best is None or scores["item_accuracy"] > best[0]):
                best = scores["item_accuracy"], step.number, problem.model(weights)
            last_time, evaluations = time.perf_counter(), step.evaluations
            return best is not None and step.number - best[1] == options.patience

        fit = run(observe=observe)
        log.training_seconds = time.perf_counter() - started
        number, model = (fit.minimum.iterations[-1].number, problem.model(fit.weights)) if best is None else best[1:]
        log.storing_seconds = time.perf_counter() - started - log.training_seconds
        self._report(self.on_optimization_end, f"{fit.minimum.reason}, after {log.training_seconds:.1f} s\n")
        self._report(self.on_end, f"kept iteration {number}, with {_active(model.weights):,} active weights\n")
        return Learned(model, fit.minimum.iterations, number)

    def message(self, message: str) -> None:
        """Gets every piece of the log, whether `verbose` or not."""
        if self.verbose and self._hook is not None:
            self._hook()

    def on_start(self, log: str) -> None:
        """Called with the text of a stage. Override it, or any other `on_` method, to handle the log yourself."""
        print(log, end="")

    # python-crfsuite calls on_prepare_error where Chainfield raises.
    on_featgen_end = on_prepared = on_prepare_error = on_optimization_end = on_end = on_start

    def on_iteration(self, log: str, info: Any) -> None:
        """Called after each iteration, with its line of text and its entry in the log."""
        print(log, end="", flush=True)

    def on_featgen_progress(self, log: str, percent: int) -> None:
        """Called once, when the features have been counted."""
        print(log, end="")

    def _report(self, hook: Callable[..., None], text: str, *details: Any) -> None:
        assert self.logparser is not None
        self.logparser.log.append(text)
        self._hook = partial(hook, text, *details)
        self.message(text)
        self._hook = None

    def _prepare(
        self, problem: Problem, settings: Settings | OnlineSettings, options: FitOptions
    ) -> tuple[Callable[..., fitting.Fit], int]:
        """The trainer with all but `observe`, and how many weights it has."""
        examples, threads, every_state = problem.examples, options.threads, self.get("feature.possible_states")
        # A negative minimum is how CRFsuite's users keep negative features, which 0 does here.
        shared = {"min_freq": max(self.get("feature.minfreq"), 0.0), "start": problem.start}
        pairs = fitting.choose_pairs(examples, every_state, settings, threads, **shared)
        transitions = fitting.choose_transitions(examples, self.get("feature.possible_transitions"), **shared)
        count = len(pairs) + int(transitions.sum())
        if isinstance(settings, OnlineSettings):
            return partial(fit_online, examples, pairs, transitions, settings, start=problem.start), count
        edge_pairs = fitting.choose_edge_pairs(examples, every_state, settings, threads, **shared)
        run = partial(fitting.fit_weights, examples, pairs, transitions, settings, threads, loss=options.loss)
        return partial(run, start=problem.start, edge_pairs=edge_pairs), count + len(edge_pairs or ())


def _active(weights: Weights) -> int:
    parts = [weights.states, weights.transitions, *([] if weights.edges is None else [weights.edges.values])]
    return sum(int(np.count_nonzero(part != 0)) for part in parts)
