"""The CRF that tags every token of a scan, from its words and its layout."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from chainfield.document import WORD, Document, joined_labels
from chainfield.features.layout_clues import features_of
from chainfield.features.layout_spans import span_clues
from chainfield.features.layout_tokens import require_boxes
from chainfield.features.matrix import FeatureMatrix
from chainfield.labels import LabelSet
from chainfield.linear.examples import Examples, Pairs
from chainfield.linear.fitting import choose_pairs, fit_weights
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
    result = fit_weights(
        examples,
        pairs,
        np.ones((len(labels), len(labels)), bool),
        settings,
        threads,
        constraints=labels.constraints,
        observe=lambda step, weights: progress.step(
            step.number, step.objective, lambda: LayoutModel(index, weights(), extras)
        ),
    )
    weights, kept = result.weights.without_zeros()
    model = LayoutModel(FingerprintIndex(index.fingerprints[kept]), weights, extras)
    last = result.minimum.iterations[-1]
    progress.finish(last.number, last.objective, model, result.minimum.reason)
    return model


def restore(contents: Contents, labels: LabelSet) -> LayoutModel:
    index, extras = restored_index(contents), contents.settings["extras"]
    require(isinstance(extras, list) and all(isinstance(name, str) for name in extras), "a column has no name")
    return LayoutModel(index, Weights.restore(contents, len(index), len(labels)), extras)


def with_common(pairs: Pairs, features: FeatureMatrix, labels: Array, least_uses: int) -> Pairs:
    """`pairs`, and a pair of each common attribute with each of `labels` (K,) bool: it may speak against a label."""
    common = np.bincount(features.attributes, minlength=len(pairs.sizes)) >= least_uses
    own = np.flatnonzero(labels).astype(np.uint16)
    return pairs.joined(Pairs(np.append(0, np.cumsum(common)) * len(own), np.tile(own, common.sum())), len(labels))


def restored_index(contents: Contents) -> FingerprintIndex:
    fingerprints = contents.array("attributes", np.uint64, None)
    index = FingerprintIndex(fingerprints)
    require(len(index) == len(fingerprints), "an attribute is repeated")
    return index


def chosen_settings(defaults: Settings, options: Options) -> Settings:
    chosen = {"c1": options.c1, "c2": options.c2, "max_iterations": options.max_iterations}
    return replace(defaults, **{name: value for name, value in chosen.items() if value is not None})  # type: ignore[arg-type]
