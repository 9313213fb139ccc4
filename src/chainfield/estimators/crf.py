"""The CRF as a scikit-learn estimator, with sklearn-crfsuite's interface."""

import os
import warnings
from collections.abc import Collection, Iterable, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from chainfield.crfsuite import crfsuite_file, parameters
from chainfield.crfsuite.dataset import collect
from chainfield.crfsuite.decoder import Adjustment, Decoder
from chainfield.crfsuite.learner import FitOptions, Learner
from chainfield.crfsuite.log import TrainingLog
from chainfield.crfsuite.model import NamedModel
from chainfield.errors import ChainfieldError, InputError
from chainfield.estimators.pickling import restored, versioned
from chainfield.estimators.predictor import Predictor
from chainfield.linear.likelihood import crf_loss
from chainfield.native.jit import Array
from chainfield.native.threads import thread_count
from chainfield.optimize import Settings
from chainfield.runtime.files import PathLike, check_writable

_DEFAULT_PATIENCE = 10


class CRF(Predictor, BaseEstimator):
    """A linear-chain CRF. Parameters up to `trainer_cls` are sklearn-crfsuite's, where None is the default.

    n_jobs:          threads; by default one a core
    random_state:    the seed of the online trainers, or a NumPy generator; by default 0
    warm_start:      `fit` begins from the present weights, and may add features and labels
    early_stopping:  stop after this many iterations (True: 10) with no better dev accuracy, and keep the best
    edge_features:   keys of the feature dicts whose attributes also score the transition into their token
    """

    _loss = staticmethod(crf_loss)
    _model: NamedModel | None = None
    _cached_decoder: Decoder | None = None
    training_log_: TrainingLog | None = None

    def __init__(
        self,
        algorithm: str | None = None,
        min_freq: float | None = None,
        all_possible_states: bool | None = None,
        all_possible_transitions: bool | None = None,
        c1: float | None = None,
        c2: float | None = None,
        max_iterations: int | None = None,
        num_memories: int | None = None,
        epsilon: float | None = None,
        period: int | None = None,
        delta: float | None = None,
        linesearch: str | None = None,
        max_linesearch: int | None = None,
        calibration_eta: float | None = None,
        calibration_rate: float | None = None,
        calibration_samples: int | None = None,
        calibration_candidates: int | None = None,
        calibration_max_trials: int | None = None,
        pa_type: int | None = None,
        c: float | None = None,
        error_sensitive: bool | None = None,
        averaging: bool | None = None,
        variance: float | None = None,
        gamma: float | None = None,
        verbose: bool = False,
        model_filename: PathLike | None = None,
        keep_tempfiles: bool = False,
        trainer_cls: type[Learner] | None = None,
        *,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        warm_start: bool = False,
        early_stopping: bool | int = False,
        edge_features: str | Sequence[str] | None = None,
    ) -> None:
        self.algorithm = algorithm
        self.min_freq = min_freq
        self.all_possible_states = all_possible_states
        self.all_possible_transitions = all_possible_transitions
        self.c1 = c1
        self.c2 = c2
        self.max_iterations = max_iterations
        self.num_memories = num_memories
        self.epsilon = epsilon
        self.period = period
        self.delta = delta
        self.linesearch = linesearch
        self.max_linesearch = max_linesearch
        self.calibration_eta = calibration_eta
        self.calibration_rate = calibration_rate
        self.calibration_samples = calibration_samples
        self.calibration_candidates = calibration_candidates
        self.calibration_max_trials = calibration_max_trials
        self.pa_type = pa_type
        self.c = c
        self.error_sensitive = error_sensitive
        self.averaging = averaging
        self.variance = variance
        self.gamma = gamma
        self.verbose = verbose
        self.model_filename = model_filename
        self.keep_tempfiles = keep_tempfiles
        self.trainer_cls = trainer_cls
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.warm_start = warm_start
        self.early_stopping = early_stopping
        self.edge_features = edge_features

    @classmethod
    def from_crfsuite(cls, path: PathLike, **params: Any) -> Self:
        """A fitted estimator from a CRFsuite model file. The file holds no parameters, so `params` gives any."""
        estimator = cls(**params)
        estimator._require_crf("read a CRFsuite model file")
        estimator._model = crfsuite_file.load(path)
        return estimator

    def to_crfsuite(self, path: PathLike) -> None:
        """Write a model file that CRFsuite opens. A model that the format cannot hold is refused."""
        self._require_crf("be written as a CRFsuite model file")
        crfsuite_file.save(self._decoder.model, path)

    def fit(
        self,
        X: Iterable[Any],
        y: Iterable[Any],
        X_dev: Iterable[Any] | None = None,
        y_dev: Iterable[Any] | None = None,
        *,
        sample_weight: Iterable[float] | None = None,
    ) -> Self:
        """Learn from sequences of feature dicts. A label is a string, a set of candidates, or None if unknown.

        Each argument is read once, a sequence at a time. `sample_weight` has a weight for each sequence.
        """
        if (X_dev is None) != (y_dev is None):
            raise ChainfieldError("only one of X_dev and y_dev is given. Pass both, or neither.")
        learner, options = self._learner(), self._fit_options(has_dev=X_dev is not None)
        if not isinstance(learner.settings(options.seed), Settings):
            self._require_crf("use an online trainer; leave `algorithm` out")
            if options.edge_keys:
                raise ChainfieldError("the online trainers take no edge features. Choose the algorithm lbfgs.")
        self._check_files()
        data, dev = collect(X, y, sample_weight, options.earlier.widths if options.earlier else None), None
        if X_dev is not None and y_dev is not None:
            try:
                dev = collect(X_dev, y_dev, None, data.widths)
            except InputError as error:
                raise InputError(f"in the dev data, {error}") from None
        learned = learner.learn(data, dev, options)

        self._model, self._cached_decoder, self._tagger = learned.model, None, None
        self.iterations_, self.best_iteration_ = learned.iterations, learned.chosen_iteration
        self.training_log_ = learner.logparser
        if self.model_filename is not None:
            self.to_crfsuite(self.model_filename)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return self._model is not None or (self.model_filename is not None and os.path.exists(self.model_filename))

    def __getstate__(self) -> dict[str, Any]:
        return versioned({**super().__getstate__(), "_cached_decoder": None, "_tagger": None})

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(restored(state))

    @staticmethod
    def _adjust_emissions(emissions: Array, offsets: Array, transitions: Array) -> Array:
        """With `_loss`, all that a model normalised in another way has to replace."""
        return emissions

    @property
    def _adjustment(self) -> Adjustment | None:
        return None if self._adjust_emissions is CRF._adjust_emissions else self._adjust_emissions

    @property
    def _decoder(self) -> Decoder:
        if self._cached_decoder is None:
            if not self.__sklearn_is_fitted__():
                absent = "" if self.model_filename is None else f", and there is no file {self.model_filename}"
                raise NotFittedError(f"this {type(self).__name__} is not fitted yet{absent}. Call fit(X, y) first.")
            if self._model is None:
                self._require_crf("read a CRFsuite model file")
                self._model = crfsuite_file.load(self.model_filename or "")
            self._cached_decoder = Decoder(self._model, self._adjustment)
        return self._cached_decoder

    def _learner(self) -> Learner:
        kind = self.trainer_cls or Learner
        if not (isinstance(kind, type) and issubclass(kind, Learner)):
            raise ChainfieldError(f"trainer_cls is {kind!r}. Give a subclass of chainfield.crfsuite.Trainer.")
        for ancestor in kind.__mro__:
            if not ancestor.__module__.startswith("chainfield.") and {"append", "train"} & vars(ancestor).keys():
                raise ChainfieldError(
                    f"{ancestor.__name__} replaces `append` or `train`, which the estimator never calls. "
                    "Change the data before `fit`, or use the trainer directly."
                )
        return kind(algorithm=self.algorithm, params=parameters.from_keywords(vars(self)), verbose=self.verbose)

    def _fit_options(self, has_dev: bool) -> FitOptions:
        patience = _DEFAULT_PATIENCE if self.early_stopping is True else self.early_stopping or 0
        seed = 0 if self.random_state is None else self.random_state
        if isinstance(seed, np.random.RandomState | np.random.Generator):
            seed = int.from_bytes(seed.bytes(4))
        for name, value in (("early_stopping", patience), ("random_state", seed)):
            if not (isinstance(value, Integral) and value >= 0):
                raise ChainfieldError(f"{name} is {value!r}. Give a whole number, 0 or more.")
        if patience and not has_dev:
            raise ChainfieldError("early_stopping needs dev data. Give X_dev and y_dev to `fit`.")
        keys = [self.edge_features] if isinstance(self.edge_features, str) else self.edge_features or []
        if not (isinstance(keys, Collection) and all(isinstance(key, str) for key in keys)):
            raise ChainfieldError(f"edge_features is {keys!r}. Give a list of keys of the feature dicts.")
        if keys:
            self._require_crf("take edge features")
        earlier = self._decoder.model if self.warm_start and self.__sklearn_is_fitted__() else None
        threads = thread_count(self.n_jobs)
        return FitOptions(threads, int(seed), earlier, int(patience), keys, self._loss, self._adjustment)

    def _check_files(self) -> None:
        if self.model_filename is not None:
            self._require_crf("be written to model_filename, a CRFsuite model file")
            if self.edge_features:
                raise ChainfieldError("a CRFsuite model file cannot hold edge features. Leave model_filename out.")
            check_writable(self.model_filename)
        elif self.keep_tempfiles:
            warnings.warn("there is no temporary file to keep. Pass model_filename to get a file.", stacklevel=3)

    def _require_crf(self, action: str) -> None:
        if self._loss is not crf_loss or self._adjustment is not None:
            raise ChainfieldError(f"{type(self).__name__} is not normalised as a CRF is, so it cannot {action}.")


CRF.__module__ = "chainfield"  # the name that pickles hold
