"""The scores of template features in tagging. What depends on one word is computed once, and kept for later calls."""

import os
import threading
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import count, islice

import numpy as np

from chainfield.document import WORD, Column, Document, joined_bounds, joined_column, one_sentence
from chainfield.features.derived.context import Traits
from chainfield.features.templates import Templates, expand
from chainfield.features.views import Words
from chainfield.features.word_templates import WordTemplates, number_bundles
from chainfield.linear.weights import PairWeights, add_rows, score_entries
from chainfield.models.linear.dense import DenseWeights
from chainfield.native.fingerprints import FingerprintIndex, fingerprint_strings, probe
from chainfield.native.jit import Array, as_kernel_array, kernel
from chainfield.native.simd import Registers, aligned_zeros, row_layout

# A full table of words is dropped, and a new one begun. Common words are back in it at once.
_TABLE_BYTES = 48_000_000
_BYTES_PER_KEY = 200
# Longer words, such as addresses, count as several.
_CHARACTERS_PER_KEY = 32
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
        self.room = capacity
        # A new word gets the next row as it is looked up.
        self.rows: defaultdict[str, int] = defaultdict(count(self.size).__next__)
        self.views = np.empty((self.size + capacity, templates.kept_view_count, 2), np.uint64)
        self.bundle_scores = aligned_zeros((len(self.views) * len(templates.offsets), width), np.float64)


class _TemplateScorer(threading.local):
    """`score` is `_score_runs`, with all but its last five arguments given. Each thread gets its own room to work."""

    def __init__(self, templates: Templates, index: FingerprintIndex, weights: PairWeights) -> None:
        registers, most = row_layout(weights.label_count, np.float64)[0], _RUN_TOKENS * len(templates.templates)
        model = *index.table(), *weights.lookup, weights.pairs.labels, weights.values
        starts = np.empty(_RUN_TOKENS * templates.group_count + 1, np.int64)
        room = starts, np.empty(most, np.uint64), np.empty(most, np.int32), np.ones(1)
        self.score = partial(_score_runs, registers, templates.layout, *model, *room)


class WordScorer:
    """Threads may share it. A token's scores are the same to the last bit, whichever words it has kept."""

    def __init__(
        self, templates: WordTemplates, index: FingerprintIndex, weights: PairWeights, dense: Sequence[DenseWeights]
    ) -> None:
        """It takes on those `dense` sources whose scores fit into its bundles, and lists them in `self.dense`."""
        self._templates, offsets = templates, set(templates.offsets.tolist())
        self.dense = [part for part in dense if part.source.word_offsets and offsets >= set(part.source.word_offsets)]
        self._width = row_layout(weights.label_count, np.float64)[1]
        self._of_tokens = _TemplateScorer(templates.of_tokens, index, weights)
        self._of_words = _TemplateScorer(templates.of_words, index, weights)
        self._contexts = [(placed, fingerprint_strings(placed.context.spellings)) for placed in templates.contexts]
        self._table: _WordTable | None = None

    def scores(self, documents: Sequence[Document]) -> Array:
        """(N, W) float64: the sum of each token's weights for each label."""
        templates, bounds = self._templates, as_kernel_array(joined_bounds(documents), np.int64)
        table, rows = self._rows_of(joined_column(documents, WORD))
        views = np.empty((len(templates.of_tokens.view_names), len(rows), 2), np.uint64)
        bundles = np.empty((len(rows), len(templates.offsets)), np.int32)
        _lay_out(rows, bounds, table.views, templates.offsets, templates.reach, views, bundles)
        for (context, places, first_trait), spellings in self._contexts:
            codes = context.codes(Traits(table.views, first_trait, rows), documents)
            _show_codes(codes, places, spellings, table.views, views)
        for name, place in templates.input_columns.items():
            column = joined_column(documents, name)
            fingerprints = Words(column.values).fingerprints(templates.of_tokens.views[name])
            views[place : place + len(fingerprints)] = fingerprints.take(column.codes, axis=1)
        scores = np.empty((len(rows), self._width))
        self._of_tokens.score(views, bounds, bundles, table.bundle_scores, scores)
        return scores

    def _rows_of(self, words: Column) -> tuple[_WordTable, Array]:
        """A table that has all the words, and (N,) int32: each token's row in it."""
        strings, codes = words.as_held()
        with _looking_up:
            # The table is put back only when it is whole again, so that an error leaves no word without its scores.
            table, self._table = self._table, None
            if table is None or table.room < len(strings):
                table = self._new_table(len(strings))
            known_count = len(table.rows)
            rows = np.fromiter(map(table.rows.__getitem__, strings), np.int32, len(strings))
            if len(table.rows) > known_count:
                self._add_words(table, list(islice(reversed(table.rows), len(table.rows) - known_count))[::-1])
            self._table = table
        return table, rows if codes is None else rows.take(codes)

    def _add_words(self, table: _WordTable, words: list[str]) -> None:
        first = table.size
        table.size += len(words)
        table.room -= max(len(words), len("".join(words)) // _CHARACTERS_PER_KEY)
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
        self._of_words.score(views, one_sentence(table.size - first_row), _NO_BUNDLES, scores, scores)


@kernel
def _lay_out(
    rows: Array, bounds: Array, of_words: Array, offsets: Array, reach: int, views: Array, bundles: Array
) -> None:
    """Give each token the views of its word, and its bundles."""
    number_bundles(rows, bounds, offsets, reach, bundles)
    for token in range(len(rows)):
        for view in range(len(views)):
            for part in range(2):
                views[view, token, part] = of_words[rows[token], view, part]


@kernel
def _show_codes(codes: Array, places: Array, spellings: Array, of_words: Array, views: Array) -> None:
    """Fill the views at `places` (F,), or none at -1, with what the `codes` (F, N) of a Context stand for."""
    for field, place in enumerate(places):
        for token in range(codes.shape[1] if place >= 0 else 0):
            code = codes[field, token]
            shown = spellings[code] if code < len(spellings) else of_words[code - len(spellings), place]
            views[place, token, 0], views[place, token, 1] = shown[0], shown[1]


@kernel
def _score_runs(
    registers: Registers,
    layout: tuple[Array, ...],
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
    views: Array,
    bounds: Array,
    bundles: Array,
    bundle_scores: Array,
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
