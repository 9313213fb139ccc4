"""Find the names of a trained model's features in its training data, so that the model can be exported."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chainfield.document import Document
from chainfield.features.crfpp import TemplateFile
from chainfield.features.dicts import fingerprints_of
from chainfield.features.matrix import FeatureMatrix
from chainfield.features.names import PADDING_MARK, FeatureNames
from chainfield.features.patterns.filling import WAPITI_PADDING, Filler
from chainfield.features.patterns.packing import packed
from chainfield.features.patterns.syntax import Pattern
from chainfield.models.linear.model import LinearModel
from chainfield.models.run import Run
from chainfield.native.fingerprints import UNKNOWN, FingerprintIndex, first_uses
from chainfield.native.jit import Array
from chainfield.native.strings import PackedStrings
from chainfield.runtime.limits import MAX_TEMPLATE_REACH

_STEPS_OUTSIDE = [step for step in range(-MAX_TEMPLATE_REACH, MAX_TEMPLATE_REACH + 1) if step]


def with_template_names(model: LinearModel, file: TemplateFile, documents: Sequence[Document], run: Run) -> LinearModel:
    """The model with its names. It gets none if it has features besides the template's, as from a word list."""
    if model.dense or model.feature_function is not None:
        return model
    finder = speller = Filler(file.patterns, documents, WAPITI_PADDING)
    if file.follows_crfpp:
        finder = Filler(file.patterns, documents, [b"_B%+d" % step for step in _STEPS_OUTSIDE])
        speller = Filler(file.patterns, documents, [PADDING_MARK + b"%+d" % step for step in _STEPS_OUTSIDE])

    def names_in(index: FingerprintIndex, patterns: list[Pattern]) -> PackedStrings | None:
        names: list[bytes] = []
        places = np.full(len(index), UNKNOWN)
        for pattern in patterns:
            fingerprints = finder.fingerprints(pattern)
            tokens = first_uses(FingerprintIndex().add(fingerprints))
            numbers = index.find(fingerprints[tokens])
            is_kept = numbers != UNKNOWN
            places[numbers[is_kept]] = len(names) + np.arange(np.count_nonzero(is_kept))
            names += speller.names(pattern, tokens[is_kept])
        if run.ranks.size > 1:
            names, places = _of_all_ranks(names, places, run)
        return None if np.any(places == UNKNOWN) else packed(names).take(places)

    states = names_in(model.index, [pattern for pattern in file.patterns if pattern.scores_labels])
    edges = names_in(model.edges.index if model.edges else FingerprintIndex(), file.edge_patterns)
    if states is None or edges is None:
        return model
    return replace(model, names=FeatureNames(states, edges, file.patterns, file.follows_crfpp))


def with_attribute_names(model: LinearModel, documents: Sequence[Document], features: FeatureMatrix) -> LinearModel:
    """The model with its names. `features` are those of the documents, numbered in order of first sight."""
    entries, parts, first_entry = first_uses(features.attributes), [], 0
    for listed in (document.attributes.names for document in documents if document.attributes):
        first, stop = np.searchsorted(entries, [first_entry, first_entry + len(listed)])
        parts.append(listed.take(entries[first:stop] - first_entry))
        first_entry += len(listed)
    names = PackedStrings.concatenate(parts)
    uses = np.bincount(features.attributes, minlength=len(names))

    def marker_of(tokens: Array) -> str | None:
        marked = features.rows(tokens)
        counted = marked.attributes if marked.values is None else marked.attributes[marked.values == 1]
        found = np.flatnonzero((np.bincount(counted, minlength=len(names)) == len(tokens)) & (uses == len(tokens)))
        return names.take(found[:1]).tolist()[0] if len(found) else None

    bounds = np.unique(features.offsets)
    kept = names.take(FingerprintIndex(fingerprints_of(names)).find(model.index.fingerprints))
    first_marker, last_marker = marker_of(bounds[:-1]), marker_of(bounds[1:] - 1)
    return replace(model, names=FeatureNames(kept, PackedStrings.of([]), (), False, first_marker, last_marker))


def _of_all_ranks(names: list[bytes], places: Array, run: Run) -> tuple[list[bytes], Array]:
    """Each rank has seen only some of the features. Latin-1 lets any bytes travel as text."""
    joined: list[bytes] = []
    for shard_names, shard_places in run.ranks.gather([[name.decode("latin-1") for name in names], places.tolist()]):
        found = np.array(shard_places, np.int64)
        places = np.where(found == UNKNOWN, places, found + len(joined))
        joined += [name.encode("latin-1") for name in shard_names]
    return joined, places
