"""The CRF as a tagger's model: templates, the attributes that they gave, and weights."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from chainfield.distributed import Ranks
from chainfield.document import WORD, Column, Document, joined_bounds, joined_labels
from chainfield.errors import ChainfieldError, InputError
from chainfield.features.crfpp import TemplateFile, read_template
from chainfield.features.custom import with_custom_features
from chainfield.features.defaults import default_templates, list_templates
from chainfield.features.derived import DerivedColumns
from chainfield.features.folds import shared_index
from chainfield.features.matrix import FeatureMatrix
from chainfield.features.phrases import NO_MATCH, read_phrases
from chainfield.features.templates import Templates
from chainfield.files import display_name
from chainfield.labels import LabelSet
from chainfield.linear.examples import Examples
from chainfield.linear.fitting import choose_edge_pairs, choose_pairs, fit_weights
from chainfield.linear.indexed import chosen_settings, restored_index
from chainfield.linear.likelihood import crf_loss
from chainfield.linear.margin import mistake_costs, with_margin
from chainfield.linear.objective import Loss
from chainfield.linear.weights import Weights
from chainfield.model import Scores
from chainfield.native.fingerprints import FingerprintIndex
from chainfield.native.threads import thread_count
from chainfield.optimize import Settings
from chainfield.options import FeatureFunction, Options
from chainfield.progress import Progress
from chainfield.store import Contents

OPTIONS = {"lexicon", "features", "all_possible_states", "template", "c1", "c2", "max_iterations"}
# With a template, CRFsuite's settings; with the default features, ones that suit them.
_TEMPLATE_SETTINGS = Settings()
_DEFAULT_SETTINGS = Settings(c1=0.05, c2=0.5, delta=3e-2)
_WRONG_COST, _MISSED_COST = 2.0, 2.0
# A margin makes the model too sure of itself. Dividing all weights by one of these undoes that, and moves no best path.
_TAG_TEMPERATURE, _SPAN_TEMPERATURE = 1.6, 2.0


@dataclass(frozen=True, eq=False)
class LinearModel:
    templates: Templates
    index: FingerprintIndex
    weights: Weights
    derived: DerivedColumns = field(default_factory=DerivedColumns)
    edges: tuple[Templates, FingerprintIndex] | None = None  # the features of transitions
    needs_function: bool = False
    function: FeatureFunction | None = None

    @property
    def columns(self) -> list[str]:
        read = [WORD, *self.templates.columns, *(self.edges[0].columns if self.edges else ())]
        return [name for name in dict.fromkeys(read) if name not in self.derived.names]

    def template_columns(self, documents: Sequence[Document]) -> dict[str, Column]:
        """Every column that `templates` read, for the documents laid end to end."""
        columns = _joined_columns(documents, self.columns)
        return columns | self.derived.columns(columns[WORD], documents)

    def scores(self, documents: Sequence[Document]) -> Scores:
        columns, bounds = self.template_columns(documents), joined_bounds(documents)
        features, transitions = self.templates.features(columns, bounds, self.index), self.weights.transitions
        if self.function is not None:
            features = with_custom_features(features, self.function, documents, self.index)
        if self.edges is not None:
            transitions = self.weights.edge_scores(self.edges[0].features(columns, bounds, self.edges[1]))
        return Scores(self.weights.emissions(features), transitions)

    def with_features(self, function: FeatureFunction | None, file_name: str) -> Self:
        """A loaded model, with the feature function that its file cannot hold."""
        if self.needs_function and not callable(function):
            problem = "this model was trained with a feature function, and a model file holds no code."
            raise InputError.at(file_name, None, f"{problem} In Python, call load(path, features=that_function).")
        if function is not None and not self.needs_function:
            problem = "this model was trained without a feature function. Leave `features` out."
            raise InputError.at(file_name, None, problem)
        return replace(self, function=function)

    def contents(self) -> Contents:
        arrays = {"attributes": self.index.fingerprints, **self.weights.arrays()}
        settings: dict[str, object] = {"templates": self.templates.templates}
        if self.derived.names:
            settings["derived"] = self.derived.stored(arrays)
        if self.edges is not None:
            settings["edge_templates"], arrays["edge_attributes"] = self.edges[0].templates, self.edges[1].fingerprints
        if self.needs_function:
            settings["needs_function"] = True
        return Contents(settings, arrays)

    def without_zeros(self) -> Self:
        """The same model with only the features that have a weight."""
        weights, kept = self.weights.without_zeros()
        weights, kept_edges = weights.without_zero_edges()
        edges = self.edges and (self.edges[0], FingerprintIndex(self.edges[1].fingerprints[kept_edges]))
        return replace(self, index=FingerprintIndex(self.index.fingerprints[kept]), weights=weights, edges=edges)


def fit(
    documents: Sequence[Document],
    labels: LabelSet,
    options: Options,
    progress: Progress,
    loss: Loss = crf_loss,
    model_class: Callable[..., LinearModel] = LinearModel,
) -> LinearModel:
    if options.features is not None and not callable(options.features):
        raise ChainfieldError(f"features is {options.features!r:.60}. Give a function from tokens to feature dicts.")
    first, threads, is_default = documents[0], thread_count(options.threads), options.template is None
    ranks = options.ranks
    if options.template is not None:
        file = read_template(options.template, len(first.columns), options.encoding)
    else:
        file = TemplateFile(default_templates(documents, labels.scheme is not None, ranks), True)
    settings = chosen_settings(_DEFAULT_SETTINGS if is_default else _TEMPLATE_SETTINGS, options)
    examples, untrained = training_examples(documents, labels, file, options)
    temperature = _TAG_TEMPERATURE if labels.scheme is None else _SPAN_TEMPERATURE

    def model_with(weights: Weights) -> LinearModel:
        if is_default:
            weights = replace(
                weights, states=weights.states / temperature, transitions=weights.transitions / temperature
            )
        return model_class(weights=weights, **untrained)

    pairs = choose_pairs(examples, options.all_possible_states, settings, threads, ranks=ranks)
    edge_pairs = choose_edge_pairs(examples, options.all_possible_states, settings, threads, ranks=ranks)
    progress.say(
        f"{examples.attribute_count + examples.edge_attribute_count:,} features, "
        f"{len(pairs) + len(edge_pairs or ()):,} weights; c1 = {settings.c1:g}, c2 = {settings.c2:g}"
    )
    result = fit_weights(
        examples,
        pairs,
        np.full((len(labels), len(labels)), file.has_transitions),
        settings,
        threads,
        # A template means CRFsuite's objective, which knows no tag scheme and no margin.
        constraints=labels.constraints if is_default else None,
        loss=with_margin(loss, mistake_costs(labels, _WRONG_COST, _MISSED_COST)) if is_default else loss,
        observe=lambda step, weights: progress.step(step.number, step.objective, lambda: model_with(weights())),
        edge_pairs=edge_pairs,
        ranks=ranks,
        # The defaults stop short of the optimum, where the least rounding would grow into another model.
        reproducible=is_default,
        checkpoint=options.checkpoint,
    )
    model, last = model_with(result.weights).without_zeros(), result.minimum.iterations[-1]
    progress.finish(last.number, last.objective, model, result.minimum.reason)
    return model


def restore(contents: Contents, labels: LabelSet, model_class: Callable[..., LinearModel] = LinearModel) -> LinearModel:
    settings, index, edges = contents.settings, restored_index(contents, "attributes"), None
    if "edge_templates" in settings:
        edges = Templates.from_settings(settings["edge_templates"]), restored_index(contents, "edge_attributes")
    return model_class(
        Templates.from_settings(settings["templates"]),
        index,
        Weights.restore(contents, len(index), len(labels), len(edges[1]) if edges else 0),
        DerivedColumns.restore(settings["derived"], contents) if "derived" in settings else DerivedColumns(),
        edges,
        bool(settings.get("needs_function")),
    )


def training_examples(
    documents: Sequence[Document], labels: LabelSet, file: TemplateFile, options: Options
) -> tuple[Examples, dict[str, object]]:
    """The training data as integers, and every field of the model but its weights."""
    paths = [options.lexicon] if isinstance(options.lexicon, str | os.PathLike) else options.lexicon
    lists = {f"lexicon{number}": read_phrases(path, options.encoding) for number, path in enumerate(paths, 1)}
    templates = Templates([*file.unigrams, *(own for name in lists for own in list_templates(name, documents[0].unit))])
    columns, bounds = _joined_columns(documents, list(documents[0].columns)), joined_bounds(documents)
    gold = Column(list(labels.names), labels.encode(joined_labels(documents), bounds))
    wanted = [name for name in templates.columns if name not in columns]
    derived, derived_columns = DerivedColumns.learn(wanted, columns[WORD], gold, documents, lists, options.ranks)
    columns |= derived_columns
    for name, path in zip(lists, paths, strict=True):
        if not any(options.ranks.gather(columns[f"{name}.place"].values != [NO_MATCH])):
            problem = "nothing in this list is in the training data, so the model cannot learn to use it."
            warnings.warn(
                f"{display_name(path)}: {problem} Give a phrase a line, with any kind after a tab.", stacklevel=2
            )

    index, function = FingerprintIndex(), options.features
    features = templates.features(columns, bounds, index, learn=True)
    if function is not None:
        features = with_custom_features(features, function, documents, index, learn=True)
    features, index = _shared(features, index, options.ranks)
    examples, edges = Examples(features, len(index), len(labels), gold.codes), None
    if file.bigrams:
        edge_templates, edge_index = Templates(file.bigrams), FingerprintIndex()
        edge_features = edge_templates.features(columns, bounds, edge_index, learn=True)
        edge_features, edge_index = _shared(edge_features, edge_index, options.ranks)
        examples = replace(examples, edge_features=edge_features, edge_attribute_count=len(edge_index))
        edges = edge_templates, edge_index
    parts = {"templates": templates, "index": index, "derived": derived, "edges": edges}
    return examples, {**parts, "needs_function": function is not None, "function": function}


def _shared(features: FeatureMatrix, index: FingerprintIndex, ranks: Ranks) -> tuple[FeatureMatrix, FingerprintIndex]:
    index, attributes = shared_index(index, features.attributes, ranks)
    return replace(features, attributes=attributes), index


def _joined_columns(documents: Sequence[Document], names: Sequence[str]) -> dict[str, Column]:
    return {name: Column.concatenate([document.columns[name] for document in documents]) for name in names}
