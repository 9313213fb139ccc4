"""The CRF on files that list each token's attributes."""

import numpy as np

from chainfield.document import joined_labels
from chainfield.features.sources.attributes import AttributeSource
from chainfield.linear.examples import Examples
from chainfield.models.linear.continuing import EarlierModel
from chainfield.models.linear.model import LinearModel
from chainfield.models.linear.naming import with_attribute_names
from chainfield.models.linear.training import ChainProblem, Recipe
from chainfield.models.options import Options
from chainfield.models.run import Run, TrainingSet
from chainfield.native.fingerprints import FingerprintIndex
from chainfield.optimize import Settings

_RECIPE = Recipe(Settings())


def fit(training: TrainingSet, options: Options, run: Run) -> LinearModel:
    """Train with CRFsuite's settings, on paths that keep to the tag scheme."""
    documents, labels, source, index = training.documents, training.labels, AttributeSource(), FingerprintIndex()
    features = source.features(documents, index.add)
    gold = labels.encode(joined_labels(documents), features.offsets)
    weights = np.concatenate([document.attributes.sequence_weights for document in documents if document.attributes])
    examples = Examples(features, len(index), len(labels), gold, sequence_weights=weights)
    problem = ChainProblem("tags", labels, lambda: examples, labels.constraints)
    earlier = EarlierModel.of(training.start)
    model = earlier.fit(LinearModel((source,), index), [problem], _RECIPE.with_options(options.linear), run)
    return with_attribute_names(model, documents, features, earlier.linear)
