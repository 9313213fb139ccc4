"""The parameters of the online trainers. Names and defaults are CRFsuite's."""

import math
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

import numpy as np

from chainfield.errors import ChainfieldError

_UNTIL_RIGHT = {"max_iterations": 100, "epsilon": 0.0}
DEFAULTS: dict[str, dict[str, Any]] = {
    "l2sgd": {
        "c2": 1.0,
        "max_iterations": 1000,
        "period": 10,
        "delta": 1e-6,
        "calibration_eta": 0.1,
        "calibration_rate": 2.0,
        "calibration_samples": 1000,
        "calibration_candidates": 10,
        "calibration_max_trials": 20,
    },
    "ap": _UNTIL_RIGHT,
    "pa": {**_UNTIL_RIGHT, "pa_type": 1, "c": 1.0, "error_sensitive": True, "averaging": True},
    "arow": {**_UNTIL_RIGHT, "variance": 1.0, "gamma": 1.0},
}
_MAY_BE_ZERO = {"c2", "max_iterations", "period", "delta", "epsilon", "pa_type", "seed"}


@dataclass(frozen=True)
class OnlineSettings:
    """None stands for the algorithm's default. Read the values in force with `settings[name]`."""

    algorithm: str
    c2: float | None = None
    max_iterations: int | None = None  # epochs
    period: int | None = None  # stop when over this many epochs
    delta: float | None = None  # the loss gains a smaller share than this,
    epsilon: float | None = None  # or when the loss of a mean sequence is below this
    calibration_eta: float | None = None
    calibration_rate: float | None = None
    calibration_samples: int | None = None
    calibration_candidates: int | None = None
    calibration_max_trials: int | None = None
    pa_type: int | None = None
    c: float | None = None
    error_sensitive: bool | None = None
    averaging: bool | None = None
    variance: float | None = None
    gamma: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.algorithm not in list(DEFAULTS):
            raise ChainfieldError(f"algorithm is {self.algorithm!r}. Give one of {', '.join(DEFAULTS)}.")
        defaults = DEFAULTS[self.algorithm]
        for name in (field.name for field in fields(self)[1:-1] if getattr(self, field.name) is not None):
            if name not in defaults:
                raise ChainfieldError(f"{self.algorithm} has no parameter {name}. It has {', '.join(defaults)}.")
            _check(name, getattr(self, name), type(defaults[name]))
        _check("seed", self.seed, int)

    def __getitem__(self, name: str) -> Any:
        value = getattr(self, name)
        return DEFAULTS[self.algorithm].get(name) if value is None else value

    def bytes_per_weight(self) -> int:
        """About how much memory the trainer needs for each weight."""
        return 64


def _check(name: str, value: Any, kind: type) -> None:
    if kind is bool:
        fits, wanted = isinstance(value, Integral | np.bool_) and value in (0, 1), "True or False"
    elif name == "pa_type":
        fits, wanted = isinstance(value, Integral) and value in (0, 1, 2), "0, 1 or 2"
    else:
        fits = isinstance(value, Integral if kind is int else Real) and 0 <= float(value) < math.inf
        wanted = "a whole number" if kind is int else "a finite number"
        if name in _MAY_BE_ZERO:
            wanted += ", 0 or more"
        else:
            fits, wanted = fits and value != 0, wanted + " above 0"
    if not fits:
        raise ChainfieldError(f"{name} is {value!r}. Give {wanted}.")
