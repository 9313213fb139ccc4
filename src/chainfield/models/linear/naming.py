"""Find the names of a trained model's features in its training data, so that the model can be exported."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chainfield.document import Document
from chainfield.features.crfpp import TemplateFile
from chainfield.features.dicts import fingerprints_of
from chainfield.features.matrix import FeatureMatrix
from chainfield.features.names import PADDING_MARK, FeatureNames
from chainfield.features.patterns.filling import WAPITI_PADDING, Filler, is_legacy
from chainfield.features.patterns.packing import packed
from chainfield.features.patterns.syntax import Pattern
from chainfield.models.linear.model import LinearModel
from chainfield.models.run import Run
from chainfield.native.fingerprints import UNKNOWN, FingerprintIndex, first_uses
from chainfield.native.jit import Array
from chainfield.native.strings import PackedStrings
from chainfield.runtime.limits import MAX_TEMPLATE_REACH

_Named = tuple[FingerprintIndex, PackedStrings]  # features, and their names in the same order
_STEPS_OUTSIDE = [step for step in range(-MAX_TEMPLATE_REACH, MAX_TEMPLATE_REACH + 1) if step]


def with_template_names(
    model: LinearModel,
    file: TemplateFile,
    documents: Sequence[Document],
    run: Run,
    earlier: LinearModel | None,
    encoding: str | None = None,
) -> LinearModel:
    """The model with its names. It gets none if it has features besides the template's, as from a word list.

    The `earlier` model, from which training went on, names the features that the documents lack. `encoding` is
    that of the documents' files.
    """
    if model.dense or model.feature_function is not None:
        return model
    finder = speller = Filler(file.patterns, documents, WAPITI_PADDING, file.cell_encoding)
    if file.follows_crfpp:
        finder = Filler(file.patterns, documents, [b"_B%+d" % step for step in _STEPS_OUTSIDE])
        speller = Filler(file.patterns, documents, [PADDING_MARK + b"%+d" % step for step in _STEPS_OUTSIDE])

    def names_in(index: FingerprintIndex, patterns: list[Pattern], known: _Named | None) -> PackedStrings | None:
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
        return _in_order(index, packed(names), places, known)

    known_states, known_edges = _names_of(earlier)
    states = names_in(model.index, file.state_patterns, known_states)
    edges = names_in(model.edges.index if model.edges else FingerprintIndex(), file.edge_patterns, known_edges)
    if states is None or edges is None:
        return model
    file_encoding = encoding if is_legacy(encoding) and file.cell_encoding is None else None
    return replace(
        model, names=FeatureNames(states, edges, file.patterns, file.follows_crfpp, file_encoding=file_encoding)
    )


def with_attribute_names(
    model: LinearModel, documents: Sequence[Document], features: FeatureMatrix, earlier: LinearModel | None
) -> LinearModel:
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
    places = FingerprintIndex(fingerprints_of(names)).find(model.index.fingerprints)
    if (kept := _in_order(model.index, names, places, _names_of(earlier)[0])) is None:
        return model
    first_marker, last_marker = marker_of(bounds[:-1]), marker_of(bounds[1:] - 1)
    return replace(model, names=FeatureNames(kept, PackedStrings.of([]), (), False, first_marker, last_marker))


def _names_of(model: LinearModel | None) -> tuple[_Named | None, _Named | None]:
    """Those of its features of tokens, and of transitions."""
    if model is None or model.names is None:
        return None, None
    return (model.index, model.names.states), (model.edges.index, model.names.edges) if model.edges else None


def _in_order(
    index: FingerprintIndex, names: PackedStrings, places: Array, known: _Named | None
) -> PackedStrings | None:
    """The name of each feature: that at its place among `names`, or else the `known` one. None if any has neither."""
    if known is not None:
        known_index, known_names = known
        known_places = known_index.find(index.fingerprints)
        places = np.where(known_places == UNKNOWN, places, len(names) + known_places)
        names = PackedStrings.concatenate([names, known_names])
    return None if np.any(places == UNKNOWN) else names.take(places)


def _of_all_ranks(names: list[bytes], places: Array, run: Run) -> tuple[list[bytes], Array]:
    """Each rank has seen only some of the features. Latin-1 lets any bytes travel as text."""
    joined: list[bytes] = []
    for shard_names, shard_places in run.ranks.gather([[name.decode("latin-1") for name in names], places.tolist()]):
        found = np.array(shard_places, np.int64)
        places = np.where(found == UNKNOWN, places, found + len(joined))
        joined += [name.encode("latin-1") for name in shard_names]
    return joined, places
