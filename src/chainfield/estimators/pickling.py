"""What an estimator's pickle holds: plain values and arrays under a version, so that inner classes may change."""

from dataclasses import astuple
from typing import Any

from chainfield.crfsuite.log import LabelScore, TrainingLog
from chainfield.crfsuite.model import NamedModel
from chainfield.errors import ModelFileError
from chainfield.optimize import Iteration
from chainfield.runtime.store import Contents

STATE_VERSION = 1
_VERSION_KEY = "_state_version"


def versioned(attributes: dict[str, Any]) -> dict[str, Any]:
    """An estimator's attributes as the state to pickle."""
    state = {**attributes, _VERSION_KEY: STATE_VERSION}
    if (model := state.get("_model")) is not None:
        contents = model.contents()
        state["_model"] = contents.settings, contents.arrays
    if (log := state.get("training_log_")) is not None:
        state["training_log_"] = vars(log) | {"iterations": _with_scores_as(tuple, log.iterations)}
    if "iterations_" in state:
        state["iterations_"] = list(map(astuple, state["iterations_"]))
    return state


def restored(state: dict[str, Any]) -> dict[str, Any]:
    """The reverse of `versioned`. A state from 0.2.0 has no version, and holds the attributes as they are."""
    attributes = dict(state)
    if (version := attributes.pop(_VERSION_KEY, None)) is None:
        return attributes
    if version > STATE_VERSION:
        raise ModelFileError("a newer Chainfield pickled this estimator. Upgrade Chainfield.")
    if (model := attributes.get("_model")) is not None:
        attributes["_model"] = NamedModel.restore(Contents(*model))
    if (log := attributes.get("training_log_")) is not None:
        iterations = _with_scores_as(LabelScore._make, log["iterations"])
        attributes["training_log_"] = TrainingLog(**log | {"iterations": iterations})
    if "iterations_" in attributes:
        attributes["iterations_"] = [Iteration(*row) for row in attributes["iterations_"]]
    return attributes


def _with_scores_as(convert: Any, iterations: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [info | {"scores": {name: convert(score) for name, score in info["scores"].items()}} for info in iterations]
