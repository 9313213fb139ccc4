"""The CRF that tags every token of a scan, from its words and its layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from chainfield.document import WORD, Document, joined_labels
from chainfield.features.layout_clues import features_of
from chainfield.features.layout_spans import span_clues
from chainfield.features.layout_tokens import require_boxes
from chainfield.features.matrix import FeatureMatrix
from chainfield.labels import LabelSet
from chainfield.linear.examples import Examples, Pairs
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
from chainfield.store import Contents, require

OPTIONS = {"c1", "c2", "max_iterations"}
_SETTINGS = Settings(c2=8.0, delta=2e-3)
_COMMON_USES = 5


@dataclass(frozen=True, eq=False)
class LayoutModel:
    clues: FingerprintIndex
    weights: Weights
    extras: list[str]  # the columns that it reads beside the word

    @property
    def columns(self) -> list[str]:
        return [WORD, *self.extras]

    def scores(self, documents: Sequence[Document]) -> Scores:
        require_boxes(documents)
        features = features_of(documents, partial(span_clues, extras=self.extras), self.clues)
        return Scores(self.weights.emissions(features), self.weights.transitions)

    def contents(self) -> Contents:
        return Contents({"extras": self.extras}, {"attributes": self.clues.fingerprints, **self.weights.arrays()})


def fit(documents: Sequence[Document], labels: LabelSet, options: Options, progress: Progress) -> LayoutModel:
    settings, threads = chosen_settings(_SETTINGS, options), thread_count(options.threads)
    index, extras = FingerprintIndex(), list(documents[0].columns)[1:]
    features = features_of(documents, partial(span_clues, extras=extras), index, learn=True)
    examples = Examples(features, len(index), len(labels), labels.encode(joined_labels(documents), features.offsets))
    every_label = np.ones(len(labels), bool)
    pairs = with_common(choose_pairs(examples, False, settings, threads), features, every_label, _COMMON_USES)
    progress.say(f"{len(index):,} features of words and layout; c1 = {settings.c1:g}, c2 = {settings.c2:g}")
    return fit_indexed(examples, index, pairs, labels, settings, options, progress, partial(LayoutModel, extras=extras))


def restore(contents: Contents, labels: LabelSet) -> LayoutModel:
    index, extras = restored_index(contents), contents.settings["extras"]
    require(isinstance(extras, list) and all(isinstance(name, str) for name in extras), "a column has no name")
    return LayoutModel(index, Weights.restore(contents, len(index), len(labels)), extras)


def with_common(pairs: Pairs, features: FeatureMatrix, labels: Array, least_uses: int) -> Pairs:
    """`pairs`, and a pair of each common attribute with each of `labels` (K,) bool: it may speak against a label."""
    common = np.bincount(features.attributes, minlength=len(pairs.sizes)) >= least_uses
    own = np.flatnonzero(labels).astype(np.uint16)
    return pairs.joined(Pairs(np.append(0, np.cumsum(common)) * len(own), np.tile(own, common.sum())), len(labels))
