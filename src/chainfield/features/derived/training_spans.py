"""The spans of the training data as a list of phrases: known names, or for segmentation known words."""

import numpy as np

from chainfield.document import Column
from chainfield.features.derived.context import spelled_columns
from chainfield.features.derived.folds import FOLD_COUNT, Folds
from chainfield.features.derived.letters import Letters
from chainfield.features.derived.lookup import Lookup
from chainfield.features.derived.phrase_columns import PhraseColumns, codes_of_matches, spellings_of_matches
from chainfield.features.derived.phrases import MAX_PHRASE_CHARACTERS, Phrases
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
    short = spans.select(np.flatnonzero(spans.ends - spans.starts <= _LONGEST_SPAN))
    reach = int(folds.of_all_shards((short.ends - short.starts).max(initial=0, keepdims=True)).max())
    keys, is_listed = letters.as_phrases(short.starts, short.ends, MAX_PHRASE_CHARACTERS)
    # Numbered in the order of the text, which is the same however it is cut into shards.
    index, listed = FingerprintIndex(), short.starts[is_listed]
    index, rows = folds.shared_index(index, index.add(keys[is_listed]))
    as_spans = folds.tally(rows.astype(np.int64) * len(types) + short.types.codes[is_listed], listed)
    found = letters.matches(index, np.arange(len(index), dtype=np.int32), reach, MAX_PHRASE_CHARACTERS)
    starts, rows = found[:, 0].copy(), found[:, 2].copy()
    # Every phrase stands in the text at least once, so this tally has a count for each.
    in_text = folds.tally(rows, starts)

    def kinds(left_out: int | None) -> Array:
        return _kinds(as_spans.values, as_spans.without(left_out), len(types), in_text.without(left_out))

    names = [f"{grade} {name}".strip() for name in types for grade in _GRADES]
    by_fold = np.array([kinds(fold) for fold in range(FOLD_COUNT)])
    found[:, 2] = by_fold[folds.of_tokens[starts], rows]
    table = Lookup(index, {"kind": Column(names, np.append(kinds(None), 0).astype(np.int32))})
    codes = codes_of_matches([found[found[:, 2] >= 0]], len(letters.traits.words))
    columns = spelled_columns(PhraseColumns.fields, codes, spellings_of_matches(names))
    return Phrases(table, reach, MAX_PHRASE_CHARACTERS), columns


def _kinds(pairs: Array, counts: Array, type_count: int, chances: Array) -> Array:
    """From the counts of phrase * type_count + type: a number for each phrase's commonest type and grade, or -1."""
    rows, types = np.divmod(pairs, type_count)
    best, uses = np.zeros(len(chances), np.int64), np.bincount(rows, counts, len(chances))
    np.maximum.at(best, rows, counts * type_count + types)
    grades = np.select([4 * uses < chances, 4 * uses < 3 * chances, uses == 1], [0, 1, 2], 3)
    return np.where(uses > 0, best % type_count * len(_GRADES) + grades, -1)
