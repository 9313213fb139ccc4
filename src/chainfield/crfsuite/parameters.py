"""CRFsuite's training parameters, by their dotted names."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from chainfield.errors import ChainfieldError
from chainfield.linear import online_settings
from chainfield.optimize import Settings

HELP = {
    "feature.minfreq": "A pair whose values sum to less than this in training gets no weight.",
    "feature.possible_states": "Give a weight to every pair of attribute and label, seen or not.",
    "feature.possible_transitions": "Give a weight to every pair of labels, seen or not.",
    "c1": "The L1 penalty.",
    "c2": "The L2 penalty.",
    "max_iterations": "The most iterations, or passes over the data.",
    "num_memories": "How many steps L-BFGS remembers.",
    "epsilon": "Stop when the gradient (L-BFGS) or the mean loss (the others) is this small.",
    "period": "The number of iterations over which `delta` is measured.",
    "delta": "Stop when the objective gains a smaller share than this over `period` iterations.",
    "linesearch": "MoreThuente, Backtracking or StrongBacktracking.",
    "max_linesearch": "The most tries in one line search.",
    "calibration.eta": "The first learning rate that is tried.",
    "calibration.rate": "The factor between the learning rates that are tried.",
    "calibration.samples": "How many sequences each learning rate is tried on.",
    "calibration.candidates": "How many working learning rates are compared.",
    "calibration.max_trials": "The most learning rates that are tried.",
    "type": "0 for plain passive-aggressive steps, 1 for PA-I, 2 for PA-II.",
    "c": "The aggressiveness of PA-I and PA-II.",
    "error_sensitive": "Ask for a wider margin where more labels are wrong.",
    "averaging": "Return the mean of the weights over all steps.",
    "variance": "Each weight's variance at the start.",
    "gamma": "The balance between the loss and changes to the weights.",
}
_LONG_NAMES = {"averaged-perceptron": "ap", "passive-aggressive": "pa"}
_KEYWORDS = {
    "feature.minfreq": "min_freq",
    "feature.possible_states": "all_possible_states",
    "feature.possible_transitions": "all_possible_transitions",
    "type": "pa_type",
}


def keyword_of(name: str) -> str:
    """The estimator's spelling of a parameter."""
    return _KEYWORDS.get(name, name.replace(".", "_"))


_SHARED = {"min_freq": 0.0, "all_possible_states": False, "all_possible_transitions": False}
# Where Settings has None, these are the values that CRFsuite reports.
_LBFGS = asdict(Settings()) | {"max_iterations": 2**31 - 1, "linesearch": "MoreThuente"}
# A default's type is its parameter's type.
DEFAULTS: dict[str, dict[str, Any]] = {
    algorithm: {name: (_SHARED | defaults)[keyword_of(name)] for name in HELP if keyword_of(name) in _SHARED | defaults}
    for algorithm, defaults in {"lbfgs": _LBFGS, **online_settings.DEFAULTS}.items()
}


def algorithm_named(name: Any) -> str:
    """An algorithm's short name, from any spelling that CRFsuite takes."""
    short = _LONG_NAMES.get(str(name).lower(), str(name).lower())
    if short not in DEFAULTS:
        raise ChainfieldError(f"the algorithm is {name!r}. Give one of {', '.join(DEFAULTS)}.")
    return short


def check_name(algorithm: str, name: str) -> None:
    """Refuse a parameter that the algorithm lacks."""
    if name not in DEFAULTS[algorithm]:
        owners = " or ".join(other for other, defaults in DEFAULTS.items() if name in defaults)
        remedy = f"Leave it out, or choose {owners}." if owners else f"Give one of {', '.join(DEFAULTS[algorithm])}."
        raise ChainfieldError(f"Parameter not found: {name} is not a parameter of {algorithm}. {remedy}")


def cast(algorithm: str, name: str, value: Any) -> Any:
    """A value in its parameter's type. CRFsuite takes numbers as strings too."""
    check_name(algorithm, name)
    kind = type(DEFAULTS[algorithm][name])
    if kind is str:
        return str(value)
    with suppress(TypeError, ValueError, OverflowError):
        if kind is float or kind(float(value)) == float(value):
            return kind(float(value))
    wanted = {float: "a number", int: "a whole number", bool: "True or False"}[kind]
    raise ChainfieldError(f"{name} is {value!r}. Give {wanted}.")


def from_keywords(values: Mapping[str, Any]) -> dict[str, Any]:
    """CRFsuite's parameters among the estimator's, by their dotted names. None leaves the default."""
    return {name: values[keyword_of(name)] for name in HELP if values.get(keyword_of(name)) is not None}
