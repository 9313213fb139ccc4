"""Templates, sorted by whether they read one word or several.

Most default features depend on a single word: its affixes, its shape, its usual tag. Those that a word gives to the
token at one offset from it make a *bundle*, whose weights are summed once, however often the word occurs.

Words are rows of a table, after the rows of the padding. Bundle row * G + g is what a row gives at the g-th offset.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from chainfield.document import WORD, Column, one_sentence
from chainfield.features.derived.columns import DerivedColumns
from chainfield.features.derived.context import Context
from chainfield.features.matrix import Bundles, FeatureMatrix, Numbering
from chainfield.features.templates import Cell, Template, Templates, cells_of, padding_within
from chainfield.features.view_sets import Trait, ViewSet, view_fingerprints
from chainfield.features.views import VIEWS
from chainfield.native.fingerprints import BASE, FINDING, FingerprintIndex, fingerprint_strings, first_uses, probe
from chainfield.native.jit import Array, as_kernel_array, kernel
from chainfield.native.scratch import release, scratch

# Fewer templates than this are as quick to sum at each token.
_SMALLEST_BUNDLE = 3


class PlacedContext(NamedTuple):
    """A group of columns that no single word decides."""

    context: Context
    places: Array  # (F,): that of each column among the views of `of_tokens`; -1 if no template reads it
    first_trait: int  # among the views that are kept of each word


class WordTemplates:
    """`of_words` has a group of templates for each of the G `offsets`, and `of_tokens` has all the others."""

    def __init__(self, templates: Sequence[Template], derived: DerivedColumns) -> None:
        self._looked_up = {
            f"{key_view}.{name}": (key_view, table.keys, field)
            for key_view, table in derived.usual_tags.items()
            for name, field in table.fields.items()
        }
        self._word_columns = [WORD, *self._looked_up]
        by_offset = defaultdict(list)
        for template in templates:
            by_offset[self._only_offset(template)].append(template)
        offsets = [offset for offset in by_offset if offset is not None and len(by_offset[offset]) >= _SMALLEST_BUNDLE]
        self.offsets = np.array(offsets, np.int64)
        self.reach = max(map(abs, offsets), default=0)
        centred = [_centred(template) for offset in offsets for template in by_offset[offset]]
        self.of_words = Templates(centred, [len(by_offset[offset]) for offset in offsets])
        self.of_tokens = Templates([template for template in templates if self._only_offset(template) not in offsets])
        names = self.of_tokens.view_names
        places = {column: names.index((column, views[0])) for column, views in self.of_tokens.views.items()}
        self.input_columns = {column: places[column] for column in places.keys() - derived.names - {WORD}}
        self.places_of_word_views = np.flatnonzero([column in self._word_columns for column, _ in names])
        self.contexts: list[PlacedContext] = []
        self.kept_view_count = len(names)
        for name, context in derived.contexts.items():
            of_fields = np.array([places.get(f"{name}.{field}", -1) for field in context.fields], np.int64)
            self.contexts.append(PlacedContext(context, of_fields, self.kept_view_count))
            self.kept_view_count += len(context.trait_views)

    def bundles(self, columns: Mapping[str, Column], sentence_bounds: Array, number: Numbering) -> Bundles | None:
        """For training, where a word's usual tag differs from fold to fold. Each such variant has its own row."""
        if not len(self.offsets):
            return None
        keys = np.zeros(sentence_bounds[-1], np.uint64)
        for name in self.of_words.columns:
            keys = keys * BASE + columns[name].codes.astype(np.uint64)
        variants = FingerprintIndex().add(keys)
        examples, padding = first_uses(variants), self.padding_views()
        of_padding = self.of_words.features_from_views(padding, one_sentence(padding.shape[1]), number)
        # These templates read no neighbours, so each word can be a sentence.
        words = {name: columns[name][examples] for name in self.of_words.columns}
        of_words = self.of_words.features(words, np.arange(len(examples) + 1), number)
        members = FeatureMatrix.concatenate([of_padding, of_words])
        return Bundles(self.bundles_of(variants + np.int32(padding.shape[1]), sentence_bounds), members)

    def bundles_of(self, rows: Array, sentence_bounds: Array) -> Array:
        """(N, G) int32: the bundles of the tokens whose words have these rows (N,) int32."""
        bundles = np.empty((len(rows), len(self.offsets)), np.int32)
        number_bundles(rows, as_kernel_array(sentence_bounds, np.int64), self.offsets, self.reach, bundles)
        return bundles

    def padding_views(self) -> Array:
        """(views, 2 * reach + 1, 2): what `of_words` reads in the rows of the padding."""
        return np.tile(padding_within(self.reach), (len(self.of_words.view_names), 1, 1))

    def read_words(self, words: list[str], kept: Array) -> Array:
        """For tagging: the fingerprints (views, words, 2) that `of_words` reads.

        It fills `kept` (words, kept_view_count, 2) with the views of `of_tokens`, and then the contexts' traits. In
        place of a view that no single word decides stands the word in lower case.
        """
        return self._reader.read(words, kept)

    @cached_property
    def _reader(self) -> "_ViewReader":
        of_tokens = [name if name[0] in self._word_columns else (WORD, "lower") for name in self.of_tokens.view_names]
        traits = [view for placed in self.contexts for view in placed.context.trait_views]
        return _ViewReader([*self.of_words.view_names, *of_tokens], traits, self._looked_up)

    def _only_offset(self, template: Template) -> int | None:
        """The offset of the one word that a template reads; None if it reads more."""
        cells = cells_of(template)
        offsets = {cell.offset for cell in cells} or {0}
        is_of_one_word = len(offsets) == 1 and all(cell.column in self._word_columns for cell in cells)
        return offsets.pop() if is_of_one_word else None


class _ViewReader:
    """Views of words, and of the columns that are looked up by them. All the tables are merged, to search once."""

    def __init__(
        self,
        names: list[tuple[str, str]],
        traits: list[Trait],
        looked_up: Mapping[str, tuple[str, FingerprintIndex, Column]],
    ) -> None:
        found = [name for name in dict.fromkeys(names) if name[0] != WORD]
        key_views = [looked_up[column][0] for column, _ in found]
        direct = list(dict.fromkeys([*(view for column, view in names if column == WORD), *key_views]))
        self._direct = ViewSet([*(VIEWS[view] for view in direct), *traits])
        # Where each name is read: its place among the direct views, or else ~t for the table t.
        places = [direct.index(view) if column == WORD else ~found.index((column, view)) for column, view in names]
        self._places = np.array([*places, *range(len(direct), len(direct) + len(traits))], np.int64)
        self._key_places = np.array(list(map(direct.index, key_views)), np.int64)
        # A table's salt keeps its keys apart from those of the others.
        salts = fingerprint_strings([f"{column} {view}" for column, view in found])[:, :1] * BASE
        keys, values, defaults = [np.empty(0, np.uint64)], [], []
        for (column, view), salt in zip(found, salts, strict=True):
            _, index, field = looked_up[column]
            spelled = view_fingerprints(field.values, [view])[0]
            keys.append(index.fingerprints + salt)
            defaults.append(spelled[field.codes[-1]])
            values.append((spelled - defaults[-1]).take(field.codes[:-1], axis=0))
        # Values are kept less their table's default, so that one last row of zeros serves every unknown key.
        all_values = np.concatenate([*values, np.zeros((1, 2), np.uint64)])
        all_keys = FingerprintIndex(np.concatenate(keys))
        self._tables = *all_keys.table(), salts.ravel(), all_values, np.array(defaults, np.uint64).reshape(-1, 2)

    def read(self, words: list[str], kept: Array) -> Array:
        """Write the last views to `kept` (words, views, 2), and return those before them as (views, words, 2)."""
        views = np.empty((len(self._places) - kept.shape[1], len(words), 2), np.uint64)
        _read_views(self._direct.fingerprints(words), self._places, self._key_places, *self._tables, views, kept)
        return views


@kernel
def _read_views(
    direct: Array,  # (direct views, words, 2)
    places: Array,  # (names,)
    key_places: Array,  # (tables,)
    slots: Array,
    shift: int,
    known: Array,
    salts: Array,  # (tables,)
    values: Array,  # (keys + 1, 2)
    defaults: Array,  # (tables, 2)
    views: Array,  # out
    kept: Array,  # out
) -> None:
    count = direct.shape[1]
    keys, rows = scratch(len(salts) * count, np.uint64), scratch(len(salts) * count, np.int32)
    for table in range(len(salts)):
        for word in range(count):
            keys[table * count + word] = direct[key_places[table], word, 0] + salts[table]
    probe(slots, shift, known, len(known), keys, FINDING, rows)
    for name, place in enumerate(places):
        for word in range(count):
            shown = views[name, word] if name < len(views) else kept[word, name - len(views)]
            for part in range(2):
                if place >= 0:
                    shown[part] = direct[place, word, part]
                else:
                    shown[part] = values[rows[~place * count + word], part] + defaults[~place, part]
    release(keys, rows)


def _centred(template: Template) -> Template:
    return tuple(piece._replace(offset=0) if isinstance(piece, Cell) else piece for piece in template)


@kernel
def number_bundles(rows: Array, bounds: Array, offsets: Array, reach: int, bundles: Array) -> None:
    """`WordTemplates.bundles_of`, for kernels."""
    for sentence in range(len(bounds) - 1):
        for token in range(bounds[sentence], bounds[sentence + 1]):
            for group in range(len(offsets)):
                wanted = token + offsets[group]
                nearest = min(max(wanted, bounds[sentence]), bounds[sentence + 1] - 1)
                row = rows[wanted] if nearest == wanted else reach + wanted - nearest
                bundles[token, group] = row * len(offsets) + group
