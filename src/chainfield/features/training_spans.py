"""The spans of the training data as a list of phrases: known names, or for segmentation known words."""

from collections.abc import Sequence

import numpy as np

from chainfield.document import Column
from chainfield.features.lookup import Lookup
from chainfield.features.phrases import MAX_PHRASE_CHARACTERS, Letters, Phrases, describe_matches
from chainfield.labels import TokenSpans
from chainfield.native.fingerprints import FingerprintIndex
from chainfield.native.jit import Array

# Longer spans seldom come again, and each token of reach costs a look-up for every token tagged.
_LONGEST_SPAN = 8
# How often a phrase is a span, where it stands in the text.
_GRADES = ("seldom", "often", "once", "always")


def learn_phrases(letters: Letters, spans: TokenSpans, folds: Sequence[slice]) -> tuple[Phrases, dict[str, Column]]:
    """The list; and the columns of the training tokens, which see only the spans of the other folds."""
    index, types, stops = FingerprintIndex(), spans.types.values or [""], [fold.stop for fold in folds]
    lengths, span_types = np.zeros((2, len(letters.sizes)), np.int64)
    lengths[spans.starts], span_types[spans.starts] = spans.ends - spans.starts, spans.types.codes
    reach, span_rows = int(lengths[lengths <= _LONGEST_SPAN].max()), np.full(len(lengths), -1)
    for length, starts, fingerprints in letters.runs(reach, MAX_PHRASE_CHARACTERS):
        whole = lengths[starts] == length
        span_rows[starts[whole]] = index.add(fingerprints[whole])
    found = list(Phrases(Lookup(index, {}), reach, MAX_PHRASE_CHARACTERS).matches(letters))
    in_text = np.zeros((len(folds), len(index)), np.int64)
    for _, starts, rows in found:
        np.add.at(in_text, (np.searchsorted(stops, starts, "right"), rows), 1)

    def kinds(left_out: slice, chances: Array) -> Array:
        counted = span_rows >= 0
        counted[left_out] = False
        return _kinds(span_rows[counted], span_types[counted], len(types), chances)

    names, total = [f"{grade} {name}".strip() for name in types for grade in _GRADES], in_text.sum(axis=0)
    by_fold, unseen = np.array([kinds(fold, total - own) for fold, own in zip(folds, in_text, strict=True)]), []
    for length, starts, rows in found:
        own = by_fold[np.searchsorted(stops, starts, "right"), rows]
        unseen.append((length, starts[own >= 0], own[own >= 0]))
    table = Lookup(index, {"kind": Column(names, np.append(kinds(slice(0), total), 0).astype(np.int32))})
    return Phrases(table, reach, MAX_PHRASE_CHARACTERS), describe_matches(unseen, names, len(lengths))


def _kinds(rows: Array, types: Array, type_count: int, chances: Array) -> Array:
    """One number for each phrase's commonest type and its grade; -1 if none of the spans (rows, types) is it."""
    pairs, counts = np.unique(rows * type_count + types, return_counts=True)
    best, uses = np.zeros(len(chances), np.int64), np.bincount(rows, minlength=len(chances))
    np.maximum.at(best, pairs // type_count, counts * type_count + pairs % type_count)
    grades = np.select([4 * uses < chances, 4 * uses < 3 * chances, uses == 1], [0, 1, 2], 3)
    return np.where(uses > 0, best % type_count * len(_GRADES) + grades, -1)
