"""The CRF as a tagger's model: templates, the attributes that they gave, and weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from chainfield.document import Column, Document, joined_bounds, joined_labels
from chainfield.features.crfpp import read_template
from chainfield.features.defaults import default_templates
from chainfield.features.matrix import FeatureMatrix
from chainfield.features.templates import Templates
from chainfield.labels import LabelSet
from chainfield.linear.examples import Examples
from chainfield.linear.fitting import choose_pairs, fit_weights
from chainfield.linear.likelihood import crf_loss
from chainfield.linear.objective import Loss
from chainfield.linear.weights import Weights
from chainfield.model import Scores
from chainfield.native.fingerprints import FingerprintIndex
from chainfield.native.threads import thread_count
from chainfield.optimize import Settings
from chainfield.options import Options
from chainfield.progress import Progress
from chainfield.store import Contents, require

# With a template, CRFsuite's settings; with the default features, ones that suit them.
_TEMPLATE_SETTINGS = Settings()
_DEFAULT_SETTINGS = Settings(c1=0.05, c2=0.1, delta=5e-3)


@dataclass(frozen=True, eq=False)
class LinearModel:
    templates: Templates
    index: FingerprintIndex
    weights: Weights

    @property
    def columns(self) -> list[str]:
        return self.templates.columns

    def template_columns(self, documents: Sequence[Document]) -> dict[str, Column]:
        """Every column that `templates` read, for the documents laid end to end."""
        return {name: Column.concatenate([doc.columns[name] for doc in documents]) for name in self.templates.columns}

    def scores(self, documents: Sequence[Document]) -> Scores:
        features = _features(self.templates, documents, self.index)
        return Scores(self.weights.emissions(features), self.weights.transitions)

    def contents(self) -> Contents:
        arrays = {"attributes": self.index.fingerprints, **self.weights.arrays()}
        return Contents({"templates": self.templates.templates}, arrays)


def fit(
    documents: Sequence[Document],
    labels: LabelSet,
    options: Options,
    progress: Progress,
    loss: Loss = crf_loss,
    model_class: type[LinearModel] = LinearModel,
) -> LinearModel:
    columns, threads = list(documents[0].columns), thread_count(options.threads)
    if options.template is None:
        templates, has_transitions, settings = Templates(default_templates(columns)), True, _DEFAULT_SETTINGS
    else:
        file = read_template(options.template, len(columns), options.encoding)
        templates, has_transitions, settings = (Templates(file.unigrams), file.has_transitions, _TEMPLATE_SETTINGS)
    chosen = {"c1": options.c1, "c2": options.c2, "max_iterations": options.max_iterations}
    settings = replace(settings, **{name: value for name, value in chosen.items() if value is not None})  # type: ignore[arg-type]

    index = FingerprintIndex()
    features = _features(templates, documents, index, learn=True)
    examples = Examples(features, len(index), len(labels), labels.encode(joined_labels(documents), features.offsets))
    pairs = choose_pairs(examples, False, settings, threads)
    progress.say(f"{len(index):,} features, {len(pairs):,} weights; c1 = {settings.c1:g}, c2 = {settings.c2:g}")
    result = fit_weights(
        examples,
        pairs,
        np.full((len(labels), len(labels)), has_transitions),
        settings,
        threads,
        # A template means CRFsuite's objective, which knows no tag scheme.
        constraints=labels.constraints if options.template is None else None,
        loss=loss,
        observe=lambda step, weights: progress.step(
            step.number, step.objective, lambda: model_class(templates, index, weights())
        ),
    )
    weights, kept = result.weights.without_zeros()
    model = model_class(templates, FingerprintIndex(index.fingerprints[kept]), weights)
    last = result.minimum.iterations[-1]
    progress.finish(last.number, last.objective, model, result.minimum.reason)
    return model


def restore(contents: Contents, labels: LabelSet, model_class: type[LinearModel] = LinearModel) -> LinearModel:
    fingerprints = contents.array("attributes", np.uint64, None)
    index = FingerprintIndex(fingerprints)
    require(len(index) == len(fingerprints), "an attribute is repeated")
    weights = Weights.restore(contents, len(index), len(labels))
    return model_class(Templates.from_settings(contents.settings["templates"]), index, weights)


def _features(
    templates: Templates, documents: Sequence[Document], index: FingerprintIndex, learn: bool = False
) -> FeatureMatrix:
    columns = {name: Column.concatenate([doc.columns[name] for doc in documents]) for name in templates.columns}
    return templates.features(columns, joined_bounds(documents), index, learn)
