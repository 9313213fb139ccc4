"""A Wapiti model as the parts of a tagger."""

from collections import Counter
from dataclasses import replace

import numpy as np

from chainfield.data.corpus import Origin
from chainfield.data.tag_summary import TagSummary
from chainfield.errors import LimitError
from chainfield.features.dicts import fingerprints_of
from chainfield.features.names import FeatureNames
from chainfield.features.patterns.packing import packed
from chainfield.features.sources.patterns import PatternSource
from chainfield.labels import LabelSet, parse_tags
from chainfield.linear.examples import Pairs
from chainfield.linear.weights import PairWeights, Weights
from chainfield.models.exchange import wapiti_file
from chainfield.models.linear.model import EdgeFeatures, LinearModel
from chainfield.models.tag_head import TagHead
from chainfield.native.fingerprints import FingerprintIndex
from chainfield.native.jit import Array
from chainfield.native.strings import PackedStrings
from chainfield.runtime.files import PathLike, display_name


def open_wapiti(path: PathLike, encoding: str | None) -> tuple[LinearModel, TagHead, Origin]:
    """The model gives the labels that Wapiti gives, so no tag scheme constrains it."""
    file = wapiti_file.read(path, encoding)
    label_count = len(file.labels)
    state_starts, edge_starts = wapiti_file.block_layout(file.features, label_count)
    owners = np.searchsorted(state_starts, file.indexes, "right") - 1
    is_state = file.indexes < edge_starts[owners]
    places = file.indexes - np.where(is_state, state_starts[owners], edge_starts[owners])

    # A pattern without macros has one feature, which every token has. Its weights are the shared transitions.
    of_transitions = [pattern for pattern in file.patterns if pattern.scores_transitions]
    constants = Counter(str(pattern).encode() for pattern in of_transitions if not pattern.macros)
    repeats = np.array([constants.get(name, 0) for name in file.features], np.int64)[owners]
    is_shared, is_edge = ~is_state & (repeats > 0), ~is_state & (repeats == 0)
    transitions = np.zeros((label_count, label_count))
    np.add.at(transitions.reshape(-1), places[is_shared], (repeats * file.values)[is_shared])
    if is_edge.any() and label_count**2 - 1 > np.iinfo(np.uint16).max:
        problem = f"it has features of transitions and {label_count:,} labels, and the limit is 256."
        raise LimitError(f"{display_name(path)}: {problem} Train it with fewer labels, or with only a bare b line.")

    def weights_where(is_chosen: Array, width: int) -> tuple[PackedStrings, FingerprintIndex, PairWeights]:
        kept, sizes = np.unique(owners[is_chosen], return_counts=True)
        names = packed([file.features[number] for number in kept.tolist()])
        index = FingerprintIndex(fingerprints_of(names))
        if len(index) < len(names):
            raise LimitError(f"{display_name(path)}: two of its features share a fingerprint. Rename their patterns.")
        pairs = Pairs(np.append(0, np.cumsum(sizes)), places[is_chosen].astype(np.uint16))
        return names, index, PairWeights(pairs, file.values[is_chosen], width)

    state_names, index, states = weights_where(is_state, label_count)
    edge_names, edge_index, edge_weights = weights_where(is_edge, label_count**2)
    weights, edges = Weights(states.pairs, states.values, transitions), None
    if is_edge.any():
        weights = replace(weights, edges=edge_weights)
        edge_patterns = [pattern for pattern in of_transitions if pattern.macros]
        edges = EdgeFeatures(PatternSource(edge_patterns, file.encoding), edge_index)
    source = PatternSource([pattern for pattern in file.patterns if pattern.scores_labels], file.encoding)
    names = FeatureNames(state_names, edge_names, tuple(file.patterns))
    origin = Origin("columns", column_count=file.last_column + 1, tags=tuple(sorted(file.labels)))
    return LinearModel((source,), index, (weights,), edges, names=names), TagHead(_label_set(file.labels)), origin


def _label_set(tags: list[str]) -> LabelSet:
    scheme = TagSummary(dict.fromkeys(tags, 1)).scheme()
    if scheme is None:
        return LabelSet(tuple(tags))
    inner = scheme.for_labels()
    if inner != scheme:
        tags = [inner.tag(role, span_type) for role, span_type in parse_tags(tags)]
    return LabelSet(tuple(tags), scheme, inner, allows_any_path=True)
