"""The CRF as a tagger's model, for files that list each token's attributes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from chainfield.document import Document, joined_labels
from chainfield.features.dicts import SpelledFeatures
from chainfield.features.matrix import FeatureMatrix
from chainfield.labels import LabelSet
from chainfield.linear.examples import Examples
from chainfield.linear.fitting import choose_pairs
from chainfield.linear.indexed import chosen_settings, fit_indexed, restored_index
from chainfield.linear.weights import Weights
from chainfield.model import Scores
from chainfield.native.fingerprints import FingerprintIndex
from chainfield.native.jit import Array
from chainfield.native.threads import thread_count
from chainfield.optimize import Settings
from chainfield.options import Options
from chainfield.progress import Progress
from chainfield.store import Contents

OPTIONS = {"c1", "c2", "max_iterations", "all_possible_states"}


@dataclass(frozen=True, eq=False)
class AttributeModel:
    index: FingerprintIndex
    weights: Weights

    @property
    def columns(self) -> list[str]:
        return []

    def scores(self, documents: Sequence[Document]) -> Scores:
        return Scores(self.weights.emissions(_features(documents, self.index.find)), self.weights.transitions)

    def contents(self) -> Contents:
        return Contents({}, {"attributes": self.index.fingerprints, **self.weights.arrays()})


def fit(documents: Sequence[Document], labels: LabelSet, options: Options, progress: Progress) -> AttributeModel:
    settings = chosen_settings(Settings(), options)
    index, threads = FingerprintIndex(), thread_count(options.threads)
    features = _features(documents, index.add)
    codes = labels.encode(joined_labels(documents), features.offsets)
    sequence_weights = np.concatenate([document.attributes.sequence_weights for document in documents])
    examples = Examples(features, len(index), len(labels), codes, sequence_weights=sequence_weights)
    pairs = choose_pairs(examples, options.all_possible_states, settings, threads)
    progress.say(f"{len(index):,} attributes, {len(pairs):,} weights; c1 = {settings.c1:g}, c2 = {settings.c2:g}")
    return fit_indexed(examples, index, pairs, labels, settings, options, progress, AttributeModel)


def restore(contents: Contents, labels: LabelSet) -> AttributeModel:
    index = restored_index(contents)
    return AttributeModel(index, Weights.restore(contents, len(index), len(labels)))


def _features(documents: Sequence[Document], number: Callable[[Array], Array]) -> FeatureMatrix:
    parts = []
    for document in documents:
        own = document.attributes
        spelled = SpelledFeatures(document.sentence_bounds, own.starts, own.names, own.values)
        parts.append(spelled.numbered(number(spelled.fingerprints())))
    return FeatureMatrix.concatenate(parts)
