"""The CRF that tags every token of a scan, from its words and its layout."""

from functools import partial

import numpy as np

from chainfield.document import joined_labels
from chainfield.linear.examples import Examples
from chainfield.models.linear.continuing import EarlierModel
from chainfield.models.linear.dense import DenseFeatures
from chainfield.models.linear.model import LinearModel
from chainfield.models.linear.training import ChainProblem, Recipe, with_common_features
from chainfield.models.options import Options
from chainfield.models.run import Run, TrainingSet
from chainfield.optimize import Settings
from chainfield.scans.geometry.span_clues import LayoutSource

_RECIPE = Recipe(Settings(c2=8.0, delta=2e-3))
_COMMON_USES = 5


def fit(training: TrainingSet, options: Options, run: Run) -> LinearModel:
    """Train on tagged tokens with boxes."""
    documents, labels, earlier = training.documents, training.labels, EarlierModel.of(training.start)
    dense = DenseFeatures.learn(documents, options.pretrained, run, earlier.dense_sources)
    source = earlier.linear.sources[0] if earlier.linear else LayoutSource(tuple(documents[0].columns)[1:])
    index = dense.new_index()
    features = dense.added_to(source.features(documents, index.add))
    examples = Examples(features, len(index), len(labels), labels.encode(joined_labels(documents), features.offsets))
    add_common = partial(with_common_features, labels=np.ones(len(labels), bool), least_uses=_COMMON_USES)
    problem = ChainProblem("tags", labels, lambda: examples, labels.constraints, adjust_pairs=add_common)
    untrained = LinearModel((source,), index, dense=dense.untrained())
    return earlier.fit(untrained, [problem], _RECIPE.with_options(options.linear), run)
