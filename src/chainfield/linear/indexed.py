"""What the linear models of a tagger share: weights for an index of attributes, trained by the user's options."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from chainfield.labels import LabelSet
from chainfield.linear.examples import Examples, Pairs
from chainfield.linear.fitting import fit_weights
from chainfield.linear.weights import Weights
from chainfield.native.fingerprints import FingerprintIndex
from chainfield.native.threads import thread_count
from chainfield.optimize import Settings
from chainfield.options import Options
from chainfield.progress import Progress
from chainfield.store import Contents, require

Model = TypeVar("Model")


def chosen_settings(defaults: Settings, options: Options) -> Settings:
    chosen: dict[str, Any] = {"c1": options.c1, "c2": options.c2, "max_iterations": options.max_iterations}
    return replace(defaults, **{name: value for name, value in chosen.items() if value is not None})


def fit_indexed(
    examples: Examples,
    index: FingerprintIndex,
    pairs: Pairs,
    labels: LabelSet,
    settings: Settings,
    options: Options,
    progress: Progress,
    build: Callable[[FingerprintIndex, Weights], Model],
) -> Model:
    """Train a CRF whose paths keep to the tag scheme, and `build` a model of the attributes that matter."""
    result = fit_weights(
        examples,
        pairs,
        np.ones((len(labels), len(labels)), bool),
        settings,
        thread_count(options.threads),
        constraints=labels.constraints,
        observe=lambda step, weights: progress.step(step.number, step.objective, lambda: build(index, weights())),
        checkpoint=options.checkpoint,
    )
    weights, kept = result.weights.without_zeros()
    model, last = build(FingerprintIndex(index.fingerprints[kept]), weights), result.minimum.iterations[-1]
    progress.finish(last.number, last.objective, model, result.minimum.reason)
    return model


def restored_index(contents: Contents, name: str = "attributes") -> FingerprintIndex:
    fingerprints = contents.array(name, np.uint64, None)
    index = FingerprintIndex(fingerprints)
    require(len(index) == len(fingerprints), "an attribute is repeated")
    return index
