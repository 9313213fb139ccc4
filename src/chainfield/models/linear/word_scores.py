"""The scores of template features in tagging. What depends on one word is computed once, and kept for later calls."""

import os
import threading
from collections.abc import Sequence
from functools import partial

import numpy as np

from chainfield.document import WORD, Column, Document, joined_bounds, joined_column, one_sentence
from chainfield.features.derived.context import Traits
from chainfield.features.templates import expand
from chainfield.features.view_sets import view_fingerprints
from chainfield.features.word_templates import WordTemplates, number_bundles
from chainfield.linear.weights import PairWeights, add_rows, score_entries
from chainfield.models.linear.dense import DenseWeights
from chainfield.native import cpython
from chainfield.native.fingerprints import (
    ADDING,
    BASE,
    FINDING,
    UNKNOWN,
    FingerprintIndex,
    fingerprint_strings,
    probe,
    table_shape,
)
from chainfield.native.jit import Array, kernel, kernel_with_gil
from chainfield.native.scratch import release, scratch
from chainfield.native.simd import Registers, aligned_zeros, row_layout

# A full table of words is dropped, and a new one begun. Common words are back in it at once.
_TABLE_BYTES = 48_000_000
_BYTES_PER_KEY = 24
# The features of this many tokens are made, found and summed at a time, while they are in cache.
_RUN_TOKENS = 128
_NO_BUNDLES = np.empty((0, 0), np.int32)

_looking_up = threading.Lock()
if hasattr(os, "register_at_fork"):
    # A child must not inherit the lock while another thread holds it.
    os.register_at_fork(
        before=_looking_up.acquire, after_in_parent=_looking_up.release, after_in_child=_looking_up.release
    )


class _WordTable:
    """Rows are only ever added, so a thread may read those that it has been given with no lock."""

    def __init__(self, capacity: int, templates: WordTemplates, width: int) -> None:
        self.size = 2 * templates.reach + 1  # the rows of the padding come first
        self.capacity = self.size + capacity
        slot_count, shift = table_shape(self.capacity)
        # Words are known by their hashes, as `probe` takes them. A word's number there is its row.
        self.keys = np.full(slot_count, UNKNOWN, np.int32), shift, np.empty(self.capacity, np.uint64)
        self.views = np.empty((self.capacity, templates.kept_view_count, 2), np.uint64)
        self.bundle_scores = aligned_zeros((self.capacity * len(templates.offsets), width), np.float64)


class WordScorer:
    """Threads may share it. A token's scores are the same to the last bit, whichever words it has kept."""

    def __init__(
        self, templates: WordTemplates, index: FingerprintIndex, weights: PairWeights, dense: Sequence[DenseWeights]
    ) -> None:
        """It takes on those `dense` sources whose scores fit into its bundles, and lists them in `self.dense`."""
        self._templates, offsets = templates, set(templates.offsets.tolist())
        self.dense = [part for part in dense if part.source.word_offsets and offsets >= set(part.source.word_offsets)]
        registers, self._width = row_layout(weights.label_count, np.float64)
        model = *index.table(), *weights.lookup, weights.pairs.labels, weights.values
        from_rows = templates.places_of_word_views, templates.offsets, templates.reach
        self._score_tokens = partial(_score_tokens, registers, templates.of_tokens.layout, *model, *from_rows)
        self._score_words = partial(_score_runs, registers, templates.of_words.layout, *model)
        self._contexts = [(placed, fingerprint_strings(placed.context.spellings)) for placed in templates.contexts]
        self._table: _WordTable | None = None

    def scores(self, documents: Sequence[Document]) -> Array:
        """(N, W) float64: the sum of each token's weights for each label."""
        templates, bounds = self._templates, joined_bounds(documents)
        table, rows = self._rows_of(joined_column(documents, WORD))
        views = np.empty((len(templates.of_tokens.view_names), len(rows), 2), np.uint64)
        for (context, places, first_trait), spellings in self._contexts:
            codes = context.codes(Traits(table.views, first_trait, rows), documents)
            _show_codes(codes, places, spellings, table.views, views)
        for name, place in templates.input_columns.items():
            column = joined_column(documents, name)
            fingerprints = view_fingerprints(column.values, templates.of_tokens.views[name])
            views[place : place + len(fingerprints)] = fingerprints.take(column.codes, axis=1)
        scores = np.empty((len(rows), self._width))
        self._score_tokens(rows, table.views, views, bounds, table.bundle_scores, scores)
        return scores

    def _rows_of(self, words: Column) -> tuple[_WordTable, Array]:
        """A table that has all the words, and (N,) int32: each token's row in it."""
        strings, codes = words.as_held()
        rows = np.empty(len(strings), np.int32)
        new_words: list[str] = []
        with _looking_up:
            # The table is put back only when it is whole again, so that an error leaves no word without its scores.
            table, self._table = self._table, None
            if table is None or table.size + len(strings) > table.capacity:
                table = self._new_table(len(strings))
            if not _number_words(id(strings), *table.keys, table.size, rows, id(new_words)):
                raise MemoryError
            if new_words:
                self._add_words(table, new_words)
            self._table = table
        return table, rows if codes is None else rows.take(codes)

    def _add_words(self, table: _WordTable, words: list[str]) -> None:
        first = table.size
        table.size += len(words)
        self._score_bundles(table, first, self._templates.read_words(words, table.views[first : table.size]))
        for part in self.dense:
            self._add_dense(part, words, table, first)

    def _add_dense(self, part: DenseWeights, words: list[str], table: _WordTable, first_row: int) -> None:
        offsets, scores = self._templates.offsets.tolist(), part.source.word_scores(words, part.matrix)
        bundles = table.bundle_scores.reshape(-1, len(offsets), self._width)[first_row : table.size]
        for place, offset in enumerate(part.source.word_offsets):
            bundles[:, offsets.index(offset), : scores.shape[2]] += scores[:, place]

    def _new_table(self, least_room: int) -> _WordTable:
        templates = self._templates
        row_bytes = _BYTES_PER_KEY + 16 * templates.kept_view_count + 8 * len(templates.offsets) * self._width
        # Each batch asks for room for all its words, though most are known. Rows that stay unused cost no memory.
        table = _WordTable(_TABLE_BYTES // row_bytes + least_room, templates, self._width)
        self._score_bundles(table, 0, templates.padding_views())
        return table

    def _score_bundles(self, table: _WordTable, first_row: int, views: Array) -> None:
        group_count = self._templates.of_words.group_count
        scores = table.bundle_scores[first_row * group_count : table.size * group_count]
        self._score_words(views, one_sentence(table.size - first_row), _NO_BUNDLES, scores, scores)


@kernel_with_gil
def _number_words(words: int, slots: Array, shift: int, known: Array, size: int, rows: Array, new_words: int) -> bool:
    """Give each of a list's words its row, and append the new ones to another list. False if memory runs out.

    The key is Python's hash. That has a secret seed, so nobody can craft a word that takes the row of another.
    """
    keys = scratch(len(rows), np.uint64)
    for index in range(len(rows)):
        word = cpython.list_item(words, index)
        hashed = cpython.hash_of_text(word)
        if hashed == -1:
            cpython.clear_error()
            release(keys)
            return False
        # The hash reads bytes, which two narrow characters can share with one wide one. The length tells those apart.
        keys[index] = np.uint64(hashed) + np.uint64(cpython.length_of(word)) * BASE
    probe(slots, shift, known, size, keys, ADDING, rows)
    release(keys)
    for index in range(len(rows)):
        if rows[index] == size:
            if cpython.append_to_list(new_words, cpython.list_item(words, index)) < 0:
                cpython.clear_error()
                return False
            size += 1
    return True


@kernel
def _show_codes(codes: Array, places: Array, spellings: Array, of_words: Array, views: Array) -> None:
    """Fill the views at `places` (F,), or none at -1, with what the `codes` (F, N) of a Context stand for."""
    for field, place in enumerate(places):
        for token in range(codes.shape[1] if place >= 0 else 0):
            code = codes[field, token]
            shown = spellings[code] if code < len(spellings) else of_words[code - len(spellings), place]
            views[place, token, 0], views[place, token, 1] = shown[0], shown[1]


@kernel
def _score_tokens(
    registers: Registers,
    layout: tuple[Array, ...],
    slots: Array,
    shift: int,
    known: Array,
    places: Array,
    table: Array,
    labels: Array,
    weights: Array,  # this and all above as in `_score_runs`
    places_of_word_views: Array,
    offsets: Array,
    reach: int,
    rows: Array,  # (N,): each token's row in `of_words`
    of_words: Array,
    views: Array,  # (views, N, 2), with those filled that no single word decides
    bounds: Array,
    bundle_scores: Array,
    scores: Array,
) -> None:
    """Give each token the views of its word and its bundles, and score it."""
    bundles = scratch((len(rows), len(offsets)), np.int32)
    number_bundles(rows, bounds, offsets, reach, bundles)
    for token in range(len(rows)):
        for view in places_of_word_views:
            for part in range(2):
                views[view, token, part] = of_words[rows[token], view, part]
    model = slots, shift, known, places, table, labels, weights
    _score_runs(registers, layout, *model, views, bounds, bundles, bundle_scores, scores)
    release(bundles)


@kernel
def _score_runs(
    registers: Registers,
    layout: tuple[Array, ...],  # of a `Templates`
    slots: Array,  # these three of the model's index
    shift: int,
    known: Array,
    places: Array,  # these four as in `score_entries`
    table: Array,
    labels: Array,
    weights: Array,
    views: Array,
    bounds: Array,
    bundles: Array,
    bundle_scores: Array,
    scores: Array,
) -> None:
    """Expand the templates, find their features in the index, sum the weights, and add the bundles."""
    group_count, most_tokens = len(layout[0]) - 1, min(_RUN_TOKENS, views.shape[1])
    most_features = most_tokens * layout[0][-1]
    starts, one = scratch(most_tokens * group_count + 1, np.int64), scratch(1, np.float64)
    fingerprints, attributes = scratch(most_features, np.uint64), scratch(most_features, np.int32)
    one[0] = 1.0
    for first in range(0, views.shape[1], _RUN_TOKENS):
        stop = min(first + _RUN_TOKENS, views.shape[1])
        count = expand(layout, views, bounds, first, stop, starts, fingerprints)
        probe(slots, shift, known, len(known), fingerprints[:count], FINDING, attributes)
        run_scores = scores[first * group_count : stop * group_count]
        score_entries(registers, (starts, attributes[:count], one), places, table, labels, weights, run_scores)
        add_rows(registers, bundles[first:stop], bundle_scores, run_scores)
    release(starts, one, fingerprints, attributes)
