"""The spans of the training data as a list of phrases: known names, or for segmentation known words."""

import numpy as np

from chainfield.document import Column
from chainfield.features.derived.folds import FOLD_COUNT, Folds
from chainfield.features.derived.lookup import Lookup
from chainfield.features.derived.phrases import MAX_PHRASE_CHARACTERS, Letters, Phrases, describe_matches
from chainfield.labels import TokenSpans
from chainfield.native.fingerprints import FingerprintIndex
from chainfield.native.jit import Array

# Longer spans seldom come again, and each token of reach costs a look-up for every token tagged.
_LONGEST_SPAN = 8
# How often a phrase is a span, where it stands in the text.
_GRADES = ("seldom", "often", "once", "always")


def learn_phrases(letters: Letters, spans: TokenSpans, folds: Folds) -> tuple[Phrases, dict[str, Column]]:
    """The list; and the columns of the training tokens, which see only the spans of the other folds."""
    types = spans.types.values or [""]
    lengths, span_types = np.zeros((2, len(letters.sizes)), np.int64)
    lengths[spans.starts], span_types[spans.starts] = spans.ends - spans.starts, spans.types.codes
    reach = int(folds.of_all_shards(lengths[lengths <= _LONGEST_SPAN].max(initial=0, keepdims=True)).max())
    keys, is_listed = np.zeros(len(lengths), np.uint64), np.zeros(len(lengths), bool)
    for length, starts, fingerprints in letters.runs(reach, MAX_PHRASE_CHARACTERS):
        whole = lengths[starts] == length
        keys[starts[whole]], is_listed[starts[whole]] = fingerprints[whole], True
    # Numbered in the order of the text, which is the same however it is cut into shards.
    index, listed = FingerprintIndex(), np.flatnonzero(is_listed)
    index, rows = folds.shared_index(index, index.add(keys[listed]))
    as_spans = folds.tally(rows.astype(np.int64) * len(types) + span_types[listed], listed)
    found = list(Phrases(Lookup(index, {}), reach, MAX_PHRASE_CHARACTERS).matches(letters))
    # Every phrase stands in the text at least once, so this tally has a count for each.
    in_text = folds.tally(*(np.concatenate([listed[:0], *(match[part] for match in found)]) for part in (2, 1)))

    def kinds(left_out: int | None) -> Array:
        return _kinds(as_spans.values, as_spans.without(left_out), len(types), in_text.without(left_out))

    names = [f"{grade} {name}".strip() for name in types for grade in _GRADES]
    by_fold, unseen = np.array([kinds(fold) for fold in range(FOLD_COUNT)]), []
    for length, starts, rows in found:
        match_kinds = by_fold[folds.of_tokens[starts], rows]
        unseen.append((length, starts[match_kinds >= 0], match_kinds[match_kinds >= 0]))
    table = Lookup(index, {"kind": Column(names, np.append(kinds(None), 0).astype(np.int32))})
    return Phrases(table, reach, MAX_PHRASE_CHARACTERS), describe_matches(unseen, names, len(lengths))


def _kinds(pairs: Array, counts: Array, type_count: int, chances: Array) -> Array:
    """From the counts of phrase * type_count + type: a number for each phrase's commonest type and grade, or -1."""
    rows, types = np.divmod(pairs, type_count)
    best, uses = np.zeros(len(chances), np.int64), np.bincount(rows, counts, len(chances))
    np.maximum.at(best, rows, counts * type_count + types)
    grades = np.select([4 * uses < chances, 4 * uses < 3 * chances, uses == 1], [0, 1, 2], 3)
    return np.where(uses > 0, best % type_count * len(_GRADES) + grades, -1)
