"""A Dataset numbered for the trainers, and their weights as a named model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from chainfield.crfsuite.choices import admitted, members_of
from chainfield.crfsuite.dataset import Dataset
from chainfield.crfsuite.decoder import Adjustment, batch_tokens, chain_of
from chainfield.crfsuite.log import dev_scores
from chainfield.crfsuite.model import NamedModel, Vocabulary
from chainfield.errors import ChainfieldError, InputError
from chainfield.features.dicts import vector_names
from chainfield.features.matrix import FeatureMatrix
from chainfield.linear.examples import Examples, Pairs
from chainfield.linear.weights import Weights
from chainfield.native.jit import Array
from chainfield.native.strings import PackedStrings
from chainfield.native.threads import split_evenly
from chainfield.runtime.limits import check_label_count


class Problem:
    """Attributes are numbered so: the arrays' dimensions, those of `earlier` (a warm start), and the data's."""

    def __init__(self, data: Dataset, edge_keys: Sequence[str] = (), earlier: NamedModel | None = None) -> None:
        if not data.features.token_count:
            raise InputError("there is no training data. Give at least one sequence with a token in it.")
        named = [label for choice in data.choices for label in members_of(choice)]
        self.labels = list(dict.fromkeys(named if earlier is None else earlier.labels + named))
        if not named:
            raise InputError("every label is None, so there is nothing to learn. Label some tokens.")
        check_label_count(len(self.labels))

        self.widths, self.attributes, self.start = data.widths, data.attributes, None
        if data.widths or earlier is not None:
            names = (name for key, width in data.widths.items() for name in vector_names(key, width))
            self.attributes = Vocabulary.of(PackedStrings.of(names))
            if earlier is not None:
                self.start = _renumbered(earlier.weights, self.attributes.add(earlier.attributes.names))
            self.attributes.add(data.attributes.names)

        self.edge_attributes: Vocabulary | None = None
        if earlier is not None and earlier.edge_attributes is not None:
            if not edge_keys:
                raise ChainfieldError("the earlier model has edge features. Keep them, or turn warm_start off.")
            self.edge_attributes = Vocabulary.of(earlier.edge_attributes.names)
        if edge_keys:
            self.edge_attributes = self.edge_attributes or Vocabulary()
            self.edge_attributes.add(_under_keys(data, edge_keys))

        table = admitted(data.choices, self.labels)
        partial = table.sum(axis=1) > 1
        numbers = np.where(partial, len(self.labels) + np.cumsum(partial) - 1, table.argmax(axis=1)).astype(np.int32)
        features, edges = self.features_of(data)
        self.examples = Examples(
            features,
            len(self.attributes),
            len(self.labels),
            numbers[data.codes],
            table[partial] if partial.any() else None,
            None if np.all(data.weights == 1) else data.weights,
            edges,
            len(self.edge_attributes or ()),
        )

    def features_of(self, data: Dataset) -> tuple[FeatureMatrix, FeatureMatrix | None]:
        """Any data's features and edge features, in this problem's numbers."""

        def numbered(vocabulary: Vocabulary) -> FeatureMatrix:
            if vocabulary is data.attributes:
                return data.features
            return replace(data.features, attributes=vocabulary.numbers_of(data.attributes)[data.features.attributes])

        width = sum(self.widths.values())
        dense = np.ascontiguousarray(data.dense[:, :width]) if width else None
        edges = None if self.edge_attributes is None else numbered(self.edge_attributes)
        return replace(numbered(self.attributes), dense=dense), edges

    def model(self, weights: Weights) -> NamedModel:
        """It shares no memory with `weights`, and drops the attributes that have none."""
        # Once trained, an array's dimensions are found by name, as other attributes are.
        weights = replace(weights, transitions=weights.transitions.copy(), dense_count=0)
        kept, kept_edges = np.flatnonzero(weights.used_attributes()), np.flatnonzero(weights.used_edge_attributes())
        weights = weights.restricted_to(kept).with_edges_restricted_to(kept_edges)
        edge_attributes = None if self.edge_attributes is None else self.edge_attributes.take(kept_edges)
        return NamedModel(self.labels, self.attributes.take(kept), weights, edge_attributes, self.widths)


class DevSet:
    """Held-out data, numbered once and scored after each iteration. A label that training lacks is a miss."""

    def __init__(self, data: Dataset, problem: Problem, adjust: Adjustment | None, threads: int) -> None:
        self._data, self._labels, self._adjust, self._threads = data, problem.labels, adjust, threads
        self._admitted = admitted(data.choices, problem.labels)
        self._known = np.array([choice is not None for choice in data.choices], bool)[data.codes]
        if not self._known.any():
            raise InputError("the dev data has no labelled token. Give some, or leave the dev data out.")
        self._features, self._edges = problem.features_of(data)
        batch = batch_tokens(len(problem.labels), self._edges is not None)
        self._runs = split_evenly(data.features.offsets, 1 + data.features.token_count // batch)

    def scores(self, weights: Weights) -> dict[str, Any]:
        """The log's entries for these weights: accuracy, and precision and recall by label."""
        paths = []
        for run in self._runs:
            features, edges = self._features.sequences(*run), self._edges and self._edges.sequences(*run)
            chain = chain_of(weights, weights.emissions(features), features.offsets, edges, self._adjust, self._threads)
            paths.append(chain.viterbi()[0])
        path, codes = np.concatenate(paths), self._data.codes
        right = self._admitted[codes, path]
        # Of several candidates, the predicted one counts as gold, or else the first.
        gold = Counter(dict(zip(self._labels, np.bincount(path[right & self._known]).tolist(), strict=False)))
        for choice, misses in zip(self._data.choices, np.bincount(codes[~right]).tolist(), strict=False):
            if misses:
                gold[members_of(choice)[0]] += misses
        return dev_scores(self._labels, path, right, self._known, gold, self._features.offsets)


def _renumbered(weights: Weights, numbers: Array) -> Weights:
    """The same weights, where attribute a becomes numbers[a]."""
    attributes = numbers[weights.pairs.attributes]
    order = np.argsort(attributes, kind="stable")
    starts = np.append(0, np.cumsum(np.bincount(attributes)))
    return replace(weights, pairs=Pairs(starts, weights.pairs.labels[order]), states=weights.states[order])


def _under_keys(data: Dataset, keys: Sequence[str]) -> PackedStrings:
    """The attributes that come from these keys of the feature dicts."""
    names, chosen = [name + ":" for name in data.attributes.names.tolist()], set()
    for key in keys:
        prefix = key + ":"
        if any((name + ":").startswith(prefix) for name in data.widths):
            raise ChainfieldError(f"{key!r} holds arrays, which cannot be edge features. Give its numbers in a dict.")
        matching = [number for number, name in enumerate(names) if name.startswith(prefix)]
        if not matching:
            raise ChainfieldError(f"edge_features names {key!r}, but no token has that key. Check its spelling.")
        chosen.update(matching)
    return data.attributes.names.take(np.array(sorted(chosen), np.int64))
