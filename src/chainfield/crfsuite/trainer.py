"""python-crfsuite's Trainer."""

import os
from collections.abc import Mapping
from functools import cached_property
from operator import index
from typing import Any

import numpy as np

from chainfield.crfsuite import crfsuite_file
from chainfield.crfsuite.dataset import Collector
from chainfield.crfsuite.learner import FitOptions, Learner
from chainfield.errors import InputError
from chainfield.native.threads import thread_count
from chainfield.runtime.files import PathLike, check_writable


class Trainer(Learner):
    """Collects sequences, trains on them, and writes a CRFsuite model file."""

    n_jobs: int | None = None
    seed = 0

    def __init__(
        self,
        algorithm: str | None = None,
        params: Mapping[str, Any] | None = None,
        verbose: bool = True,
        *,
        n_jobs: int | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(algorithm, params, verbose)
        self.n_jobs, self.seed = n_jobs, seed

    @cached_property
    def _collector(self) -> Collector:
        return Collector()

    @cached_property
    def _groups(self) -> list[int]:
        return []

    def clear(self) -> None:
        """Forget every sequence."""
        self._collector, self._groups = Collector(), []

    def append(self, xseq: Any, yseq: Any, group: int = 0, *, weight: float = 1.0) -> None:
        """Add a sequence. A label may also be a set of candidates, or None if it is unknown."""
        group = index(group)
        self._collector.add(xseq, yseq, weight)
        self._groups.append(group)

    def train(self, model: PathLike, holdout: int = -1) -> None:
        """Write the model to the path `model`, unless that is "". The group `holdout` is scored, not trained on."""
        model = os.fsdecode(model)
        if model:
            check_writable(model)
        data, dev = self._collector.dataset(), None
        if holdout >= 0:
            held = np.array(self._groups) == holdout
            if not held.any():
                raise InputError(f"no sequence is in group {holdout}. Append some to it, or leave `holdout` out.")
            data, dev = data.where(~held), data.where(held)
        learned = self.learn(data, dev, FitOptions(thread_count(self.n_jobs), self.seed))
        if model:
            crfsuite_file.save(learned.model, model)


Trainer.__module__ = "chainfield.crfsuite"  # the name that pickles hold, as an estimator's `trainer_cls`
