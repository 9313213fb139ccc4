"""The scores of template features in tagging. What depends on one word is computed once, and kept for later calls."""

import os
import threading
from collections.abc import Sequence
from itertools import filterfalse

import numpy as np

from chainfield.document import WORD, Column, Document, joined_bounds, joined_column, one_sentence
from chainfield.features.templates import Templates, expand
from chainfield.features.views import Words
from chainfield.features.word_templates import WordTemplates
from chainfield.linear.weights import PairWeights, add_rows, score_entries
from chainfield.models.linear.dense import DenseWeights
from chainfield.native.fingerprints import FingerprintIndex, probe
from chainfield.native.jit import Array, as_kernel_array, kernel
from chainfield.native.simd import Registers, aligned_zeros, row_layout

# A full table of words is dropped, and a new one begun. Common words are back in it at once.
_TABLE_BYTES = 48_000_000
_BYTES_PER_KEY = 200
# Longer words, such as addresses, count as several.
_CHARACTERS_PER_KEY = 32
# The features of this many tokens are made, found and summed at a time, while they are in cache.
_RUN_TOKENS = 128

_adding_words = threading.Lock()
if hasattr(os, "register_at_fork"):
    # A child must not inherit the lock while another thread holds it.
    os.register_at_fork(
        before=_adding_words.acquire, after_in_parent=_adding_words.release, after_in_child=_adding_words.release
    )


class _WordTable:
    """Rows are only ever added, and a word is listed after its row is written. So reading needs no lock."""

    def __init__(self, capacity: int, view_count: int, group_count: int, width: int) -> None:
        self.rows: dict[str, int] = {}
        self.size, self.room = 0, capacity
        self.views = np.empty((view_count, capacity, 2), np.uint64)
        self.bundle_scores = aligned_zeros((capacity * group_count, width), np.float64)


class WordScorer:
    """Threads may share it. A token's scores are the same to the last bit, whichever words it has kept."""

    def __init__(
        self, templates: WordTemplates, index: FingerprintIndex, weights: PairWeights, dense: Sequence[DenseWeights]
    ) -> None:
        """It takes on those `dense` sources whose scores fit into its bundles, and lists them in `self.dense`."""
        self._templates, offsets = templates, set(templates.offsets.tolist())
        self.dense = [part for part in dense if part.source.word_offsets and offsets >= set(part.source.word_offsets)]
        self._registers, self._width = row_layout(weights.label_count, np.float64)
        self._model = *index.table(), *weights.lookup, weights.pairs.labels, weights.values
        self._table = self._new_table(0)

    def scores(self, documents: Sequence[Document]) -> Array:
        """(N, W) float64: the sum of each token's weights for each label."""
        templates, bounds = self._templates, as_kernel_array(joined_bounds(documents), np.int64)
        table, rows = self._rows_of(joined_column(documents, WORD))
        views = table.views.take(rows, axis=1)
        columns = templates.read_columns(documents) if templates.context else {}
        for name, place in templates.context.items():
            fingerprints = Words(columns[name].values).fingerprints(templates.of_tokens.views[name])
            views[place : place + len(fingerprints)] = fingerprints.take(columns[name].codes, axis=1)
        scores = np.empty((len(rows), self._width))
        self._score(templates.of_tokens, views, bounds, templates.bundles_of(rows, bounds), table, scores)
        return scores

    def _rows_of(self, words: Column) -> tuple[_WordTable, Array]:
        """A table that has all the words, and (N,) int32: each token's row in it."""
        (strings, codes), table = words.as_held(), self._table
        if not all(map(table.rows.__contains__, strings)):
            with _adding_words:
                table = self._table = self._with_words(self._table, strings)
        rows = np.fromiter(map(table.rows.__getitem__, strings), np.int32, len(strings))
        return table, rows if codes is None else rows.take(codes)

    def _with_words(self, table: _WordTable, words: list[str]) -> _WordTable:
        new_words = list(dict.fromkeys(filterfalse(table.rows.__contains__, words)))
        room = _room_for(new_words)
        if room > table.room:
            new_words = list(dict.fromkeys(words))
            room = _room_for(new_words)
            table = self._new_table(room)
        first = table.size
        self._append(table, *self._templates.views_of(new_words))
        for part in self.dense:
            self._add_dense(part, new_words, table, first)
        table.room -= room
        for row, word in enumerate(new_words, first):
            table.rows[word] = row
        return table

    def _add_dense(self, part: DenseWeights, words: list[str], table: _WordTable, first_row: int) -> None:
        offsets, scores = self._templates.offsets.tolist(), part.source.word_scores(words, part.matrix)
        bundles = table.bundle_scores.reshape(-1, len(offsets), self._width)[first_row : table.size]
        for place, offset in enumerate(part.source.word_offsets):
            bundles[:, offsets.index(offset), : scores.shape[2]] += scores[:, place]

    def _new_table(self, least_room: int) -> _WordTable:
        padding = self._templates.padding_views()
        view_count, group_count = len(self._templates.of_tokens.view_names), len(self._templates.offsets)
        row_bytes = _BYTES_PER_KEY + 16 * view_count + 8 * group_count * self._width
        capacity = padding.shape[1] + max(_TABLE_BYTES // row_bytes, least_room)
        table = _WordTable(capacity, view_count, group_count, self._width)
        self._append(table, padding, np.zeros((view_count, padding.shape[1], 2), np.uint64))
        table.room -= padding.shape[1]
        return table

    def _append(self, table: _WordTable, for_bundles: Array, for_tokens: Array) -> None:
        count, of_words = for_bundles.shape[1], self._templates.of_words
        first, stop = table.size, table.size + count
        table.views[:, first:stop] = for_tokens
        scores = table.bundle_scores[first * of_words.group_count : stop * of_words.group_count]
        self._score(of_words, for_bundles, one_sentence(count), _NO_BUNDLES, table, scores)
        table.size = stop

    def _score(
        self, templates: Templates, views: Array, bounds: Array, bundles: Array, table: _WordTable, scores: Array
    ) -> None:
        run = min(views.shape[1], _RUN_TOKENS)
        starts, most = np.empty(run * templates.group_count + 1, np.int64), run * len(templates.templates)
        room = starts, np.empty(most, np.uint64), np.empty(most, np.int32), _ONE
        tokens = views, bounds, bundles, table.bundle_scores
        _score_runs(self._registers, templates.layout, *tokens, *self._model, *room, scores)


_ONE = np.ones(1)
_NO_BUNDLES = np.empty((0, 0), np.int32)


def _room_for(words: list[str]) -> int:
    return max(len(words), len("".join(words)) // _CHARACTERS_PER_KEY)


@kernel
def _score_runs(
    registers: Registers,
    layout: tuple[Array, ...],
    views: Array,
    bounds: Array,
    bundles: Array,
    bundle_scores: Array,
    slots: Array,
    shift: int,
    known: Array,
    places: Array,
    table: Array,
    labels: Array,
    weights: Array,
    starts: Array,
    fingerprints: Array,
    attributes: Array,
    one: Array,
    scores: Array,
) -> None:
    """Expand the templates, find their features in the index, sum the weights, and add the bundles."""
    group_count = len(layout[0]) - 1
    for first in range(0, views.shape[1], _RUN_TOKENS):
        stop = min(first + _RUN_TOKENS, views.shape[1])
        count = expand(layout, views, bounds, first, stop, starts, fingerprints)
        probe(slots, shift, known, len(known), fingerprints[:count], False, attributes)
        run_scores = scores[first * group_count : stop * group_count]
        score_entries(registers, (starts, attributes[:count], one), places, table, labels, weights, run_scores)
        add_rows(registers, bundles[first:stop], bundle_scores, run_scores)
