"""The CRF that tags every token of a scan, from its words and its layout."""

from functools import partial

import numpy as np

from chainfield.document import joined_labels
from chainfield.linear.examples import Examples
from chainfield.models.linear.model import LinearModel
from chainfield.models.linear.training import ChainProblem, Recipe, fit_linear_model, with_common_features
from chainfield.models.options import Options
from chainfield.models.run import Run, TrainingSet
from chainfield.native.fingerprints import FingerprintIndex
from chainfield.optimize import Settings
from chainfield.scans.geometry.span_clues import LayoutSource

_RECIPE = Recipe(Settings(c2=8.0, delta=2e-3))
_COMMON_USES = 5


def fit(training: TrainingSet, options: Options, run: Run) -> LinearModel:
    """Train on tagged tokens with boxes."""
    documents, labels, index = training.documents, training.labels, FingerprintIndex()
    source = LayoutSource(tuple(documents[0].columns)[1:])
    features = source.features(documents, index.add)
    examples = Examples(features, len(index), len(labels), labels.encode(joined_labels(documents), features.offsets))
    add_common = partial(with_common_features, labels=np.ones(len(labels), bool), least_uses=_COMMON_USES)
    problem = ChainProblem("tags", labels, lambda: examples, labels.constraints, adjust_pairs=add_common)
    return fit_linear_model(LinearModel((source,), index), [problem], _RECIPE.with_options(options.linear), run)
