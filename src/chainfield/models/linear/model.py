"""The one linear model. A token's score for a label is the sum of its features' weights for that label.

Its features come from any number of sources and are computed once. Each chain has its own weights for them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, chain, pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from chainfield.document import Document
from chainfield.errors import InputError
from chainfield.features.matrix import FeatureMatrix, Numbering
from chainfield.features.names import FeatureNames
from chainfield.features.sources import FeatureFunction, FeatureSource, NamedValues
from chainfield.linear.parts.label_parts import LabelParts
from chainfield.linear.weights import PairWeights, Weights
from chainfield.models.interface import Head, Model, Overview, Scores
from chainfield.models.kinds import FEATURE_SOURCES, stored_class
from chainfield.models.linear.dense import DenseWeights
from chainfield.models.linear.word_scores import WordScorer
from chainfield.native.fingerprints import UNKNOWN, FingerprintIndex, fingerprint_strings
from chainfield.native.jit import Array
from chainfield.native.simd import row_layout
from chainfield.runtime.store import Contents, require

if TYPE_CHECKING:
    from chainfield.features.vectors.table import VectorTable

_Scorer = Callable[[Sequence[Document]], Array]


@dataclass(frozen=True, eq=False)
class EdgeFeatures:
    """Features that score the transition into a token. They are numbered apart from the others."""

    source: FeatureSource
    index: FingerprintIndex


@dataclass(frozen=True, eq=False)
class LinearModel(Model):
    """Before training it has its sources and its index, and no weights."""

    sources: tuple[FeatureSource, ...]
    index: FingerprintIndex  # numbers the features of all sources
    weights: tuple[Weights, ...] = ()  # of each chain
    edges: EdgeFeatures | None = None
    dense: tuple[DenseWeights, ...] = ()  # pretrained vectors, and an encoder's states
    parts: LabelParts | None = None  # if so there is one chain, whose weights are for the parts of its labels
    names: FeatureNames | None = None  # kept where other toolkits could make the same features

    @cached_property
    def columns(self) -> list[str]:
        sources = [*self.sources, self.edges.source] if self.edges else self.sources
        return list(dict.fromkeys(name for source in sources for name in source.columns))

    def scores(self, documents: Sequence[Document]) -> list[Scores]:
        sums = self._summed_weights(documents)
        if self.parts is not None:
            return [self._without_emissions[0].with_padded_emissions(self.parts.padded_emissions(sums))]
        if sums.shape[1] == self._width_of_only_chain:
            return [self._without_emissions[0].with_padded_emissions(sums)]
        emissions = [sums[:, labels] for labels in self._labels_of_chains]
        if self.edges is None:
            return list(map(Scores.with_emissions, self._without_emissions, emissions))
        edge_features = self.edges.source.features(documents, self.edges.index.find)
        return [
            Scores(part, weights.edge_scores(edge_features))
            for part, weights in zip(emissions, self.weights, strict=True)
        ]

    def contents(self) -> Contents:
        arrays = {"attributes": self.index.fingerprints, **arrays_of(self.weights)}

        def stored(source: FeatureSource) -> dict[str, Any]:
            return {"type": source.stored_as, **source.stored(arrays)}

        settings: dict[str, Any] = {"sources": list(map(stored, self.sources)), "edge_source": None}
        if self.parts is not None:
            arrays |= self.parts.arrays()
        if self.dense:
            settings["dense_sources"] = [part.stored(arrays) for part in self.dense]
        if self.edges is not None:
            settings["edge_source"], arrays["edge_attributes"] = (
                stored(self.edges.source),
                self.edges.index.fingerprints,
            )
        contents = Contents(settings, arrays)
        return contents if self.names is None else contents.with_part("names", self.names.contents())

    @property
    def feature_function(self) -> FeatureFunction | None:
        return next((source.function for source in self.sources if source.needs_function), None)

    def with_feature_function(self, function: FeatureFunction | None, file_name: str) -> Self:
        if not any(source.needs_function for source in self.sources):
            return super().with_feature_function(function, file_name)
        if not callable(function):
            problem = "this model was trained with a feature function, and a model file holds no code."
            raise InputError.at(file_name, None, f"{problem} In Python, call load(path, features=that_function).")
        return replace(self, sources=tuple(source.with_function(function) for source in self.sources))

    def with_threads(self, threads: int) -> Self:
        dense = tuple(replace(part, source=part.source.with_threads(threads)) for part in self.dense)
        # A copy would lose the scores that this model has kept for its words.
        is_same = all(new.source is old.source for new, old in zip(dense, self.dense, strict=True))
        return self if is_same else replace(self, dense=dense)

    def vector_table(self) -> "VectorTable | None":
        return self.dense[-1].source.table() if self.dense else None

    def weigh(self, chain: int, features: Callable[[Numbering], FeatureMatrix]) -> Array:
        return self.weights[chain].emissions(features(self.index.find))

    def named_weights(self) -> tuple[FeatureNames, Weights] | None:
        return None if self.names is None else (self.names, self.weights[0])

    def overview(self) -> Overview:
        templates, first = [name for source in self.sources for name in source.template_names()], self.weights[0]
        templates += [f"{name}[{offset}]=…" for part in self.dense for name, offset, _ in part.source.parts]
        transitions = self._without_emissions[0].transitions
        return Overview(len(self.index), len(first.states), templates, transitions, first.edges is not None)

    def contributions(self, document: Document, tokens: range) -> Iterator[tuple[list[str], Array]] | None:
        by_source = (source.named_features(document, tokens) for source in self.sources)
        named = [features for features in by_source if features is not None]
        if not named:
            return None
        dense = [part.contributions(document, tokens) for part in self.dense]
        return map(self._joined, map(self._weigh, zip(*named, strict=True)), *dense)

    def with_weights(self, chains: Sequence[Weights]) -> Self:
        """The untrained model with each chain's weights as the engine has them: the dense sources' come first."""
        if not self.dense:
            return replace(self, weights=tuple(chains))
        matrices, sparse = zip(*(weights.split_off_dense() for weights in chains), strict=True)
        firsts = list(accumulate(part.source.width for part in self.dense))
        by_source = zip(self.dense, np.split(np.hstack(matrices), firsts[:-1]), strict=True)
        dense = tuple(replace(part, matrix=matrix) for part, matrix in by_source)
        return replace(self, index=FingerprintIndex(self.index.fingerprints[firsts[-1] :]), weights=sparse, dense=dense)

    def compacted(self) -> Self:
        """The same model with only the features that have a weight in some chain, and its dense sources folded."""
        kept = np.flatnonzero(np.logical_or.reduce([weights.used_attributes() for weights in self.weights]))
        chains, edges = [weights.restricted_to(kept) for weights in self.weights], self.edges
        if edges is not None:
            kept_edges = np.flatnonzero(np.logical_or.reduce([weights.used_edge_attributes() for weights in chains]))
            chains = [weights.with_edges_restricted_to(kept_edges) for weights in chains]
            edges = replace(edges, index=FingerprintIndex(edges.index.fingerprints[kept_edges]))
        index, dense = FingerprintIndex(self.index.fingerprints[kept]), tuple(part.folded() for part in self.dense)
        return replace(self, index=index, weights=tuple(chains), edges=edges, dense=dense)

    def _summed_weights(self, documents: Sequence[Document]) -> Array:
        """(N, at least L): new scores for the L labels of all the chains, side by side."""
        first, *others = self._scorers
        scores, label_count = first(documents), self._labels_of_chains[-1].stop
        for scorer in others:
            scores = scores[:, :label_count] + scorer(documents)[:, :label_count]
        return scores

    @cached_property
    def _scorers(self) -> list[_Scorer]:
        """Each gives new scores (N, at least L) for the L labels of all the chains, side by side."""
        kept_by_word = [part for scorer in self._word_scorers for part in scorer.dense]
        scorers: list[_Scorer] = [scorer.scores for scorer in self._word_scorers]
        scorers += [part.scores for part in self.dense if part not in kept_by_word]
        if listed := [source for source in self.sources if source.by_word is None]:
            # Not a bound method: a model that held one would keep its memory until the next full garbage collection.
            scorers.append(partial(_scores_of_listed_features, listed, self.index, self.weights))
        return scorers

    @cached_property
    def _word_scorers(self) -> list[WordScorer]:
        """Each scores the labels of all the chains at once."""
        templates = [source.by_word for source in self.sources if source.by_word is not None]
        if not templates:
            return []
        weights = PairWeights.side_by_side([weights.state_weights for weights in self.weights])
        first = WordScorer(templates[0], self.index, weights, self.dense)
        return [first, *(WordScorer(of_source, self.index, weights, ()) for of_source in templates[1:])]

    @cached_property
    def _labels_of_chains(self) -> list[slice]:
        firsts = accumulate((len(weights.transitions) for weights in self.weights), initial=0)
        return [slice(first, stop) for first, stop in pairwise(firsts)]

    @cached_property
    def _width_of_only_chain(self) -> int | None:
        """Rows of so many scores need no copy to become a lattice's. None if the model has more than such a chain."""
        is_plain = len(self.weights) == 1 and self.edges is None
        return row_layout(len(self.weights[0].transitions), np.float64)[1] if is_plain else None

    @cached_property
    def _without_emissions(self) -> list[Scores]:
        matrices = [weights.transitions for weights in self.weights]
        if self.parts is not None:
            matrices = [self.parts.transitions(matrices[0])]
        return [Scores(np.empty((0, len(transitions))), transitions) for transitions in matrices]

    def _weigh(self, by_source: tuple[NamedValues, ...]) -> tuple[list[str], Array]:
        # One feature can occur twice: a run of letters, for one, is the same wherever in the word it stands.
        values: defaultdict[str, float] = defaultdict(float)
        for name, value in chain(*by_source):
            values[name] += value
        names, weights = list(values), self.weights[0]
        table = np.zeros((len(names), len(weights.transitions)))
        attributes = self.index.find(fingerprint_strings(names)[:, 0]).tolist()
        for row, attribute, value in zip(table, attributes, values.values(), strict=True):
            if attribute != UNKNOWN:
                pairs = slice(weights.pairs.starts[attribute], weights.pairs.starts[attribute + 1])
                row[weights.pairs.labels[pairs]] = value * weights.states[pairs]
        return names, table

    def _joined(self, *by_source: tuple[list[str], Array]) -> tuple[list[str], Array]:
        """Several sources' contributions to one token, for the first chain."""
        table = np.concatenate([scores[:, self._labels_of_chains[0]] for _, scores in by_source])
        of_labels = table if self.parts is None else self.parts.emissions(table)
        return [name for names, _ in by_source for name in names], of_labels


def _scores_of_listed_features(
    sources: Sequence[FeatureSource], index: FingerprintIndex, chains: Sequence[Weights], documents: Sequence[Document]
) -> Array:
    features = FeatureMatrix.side_by_side([source.features(documents, index.find) for source in sources])
    by_chain = [weights.emissions(features) for weights in chains]
    return by_chain[0] if len(by_chain) == 1 else np.hstack(by_chain)


def restore(contents: Contents, heads: Sequence[Head]) -> LinearModel:
    """The reverse of `LinearModel.contents`."""

    def source(settings: dict[str, Any]) -> FeatureSource:
        return stored_class(FEATURE_SOURCES, settings["type"]).restore(settings, contents)

    sources, index, edges = tuple(map(source, contents.settings["sources"])), restored_index(contents), None
    require(sources, "it has no features")
    if contents.settings["edge_source"] is not None:
        edges = EdgeFeatures(source(contents.settings["edge_source"]), restored_index(contents, "edge_attributes"))
        require(not edges.source.needs_function, "its transition features are invalid")
    label_counts, parts = [len(head.labels) for head in heads], None
    if "parts/members" in contents.arrays:
        require(len(heads) == 1 and edges is None, "its labels cannot have parts")
        parts = LabelParts.restore(contents, label_counts[0])
        label_counts = [len(parts)]
    weights = restored_weights(contents, label_counts, len(index), len(edges.index) if edges else 0)
    require(not any(part.dense_count for part in weights), "it has weights for vectors that no source gives")
    stored_dense = contents.settings.get("dense_sources", [])
    require(len(stored_dense) == len({settings["type"] for settings in stored_dense}), "a source is repeated")
    dense = tuple(DenseWeights.restore(settings, contents, sum(label_counts)) for settings in stored_dense)
    names = None
    if "names" in contents.settings:
        require(len(heads) == 1 and parts is None and not dense, "its features cannot have names")
        names = FeatureNames.restore(contents.part("names"), len(index), len(edges.index) if edges else 0)
    return LinearModel(sources, index, tuple(weights), edges, dense, parts, names)


def restored_index(contents: Contents, name: str = "attributes") -> FingerprintIndex:
    """A stored array of fingerprints as an index."""
    fingerprints = contents.array(name, np.uint64, None)
    index = FingerprintIndex(fingerprints)
    require(len(index) == len(fingerprints), "an attribute is repeated")
    return index


def arrays_of(chains: Sequence[Weights]) -> dict[str, Array]:
    """The arrays of each chain's weights, named with the chain's number."""
    return {f"{n}/{name}": array for n, weights in enumerate(chains) for name, array in weights.arrays().items()}


def restored_weights(
    contents: Contents, label_counts: Sequence[int], attribute_count: int, edge_attribute_count: int
) -> list[Weights]:
    """The reverse of `arrays_of`, for chains with so many labels."""
    chains = []
    for number, label_count in enumerate(label_counts):
        prefix = f"{number}/"
        arrays = {key.removeprefix(prefix): array for key, array in contents.arrays.items() if key.startswith(prefix)}
        chains.append(Weights.restore(Contents({}, arrays), attribute_count, label_count, edge_attribute_count))
    return chains
