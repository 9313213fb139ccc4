"""Templates, sorted by whether they read one word or several.

Most default features depend on a single word: its affixes, its shape, its usual tag. Those that a word gives to the
token at one offset from it make a *bundle*, whose weights are summed once, however often the word occurs.

Words are rows of a table, after the rows of the padding. Bundle row * G + g is what a row gives at the g-th offset.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np

from chainfield.document import WORD, Column, Document
from chainfield.features.derived.lookup import Lookup
from chainfield.features.matrix import Bundles, Numbering
from chainfield.features.templates import Cell, Template, Templates, cells_of, padding_within
from chainfield.features.views import Words
from chainfield.native.fingerprints import BASE, FingerprintIndex, fingerprint_strings, first_uses, probe
from chainfield.native.jit import Array, as_kernel_array, kernel

# Fewer templates than this are as quick to sum at each token.
_SMALLEST_BUNDLE = 3


class WordTemplates:
    """`of_words` has a group of templates for each of the G `offsets`, and `of_tokens` has all the others."""

    def __init__(
        self,
        templates: Sequence[Template],
        usual_tags: Mapping[str, Lookup],
        read_columns: Callable[[Sequence[Document]], dict[str, Column]],
    ) -> None:
        """`usual_tags` gives columns that follow from a word's view. `read_columns` gives WORD and all the rest."""
        self.read_columns = read_columns
        self._looked_up = {
            f"{key_view}.{name}": (key_view, table.keys, field)
            for key_view, table in usual_tags.items()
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
        # The columns of `of_tokens` that no single word decides, each with its place among the views.
        self.context = {
            column: self.of_tokens.view_names.index((column, views[0]))
            for column, views in self.of_tokens.views.items()
            if column not in self._word_columns
        }

    def bundles(self, columns: Mapping[str, Column], sentence_bounds: Array, number: Numbering) -> Bundles | None:
        """For training, where a word's usual tag differs from fold to fold. Each such variant has its own row."""
        if not len(self.offsets):
            return None
        keys = np.zeros(sentence_bounds[-1], np.uint64)
        for name in self.of_words.columns:
            keys = keys * BASE + columns[name].codes.astype(np.uint64)
        variants = FingerprintIndex().add(keys)
        examples, padding = first_uses(variants), self.padding_views()
        by_column = [
            Words(columns[name].values).fingerprints(views).take(columns[name].codes[examples], axis=1)
            for name, views in self.of_words.views.items()
        ]
        words = np.concatenate([np.empty((0, len(examples), 2), np.uint64), *by_column])
        views = np.concatenate([padding, words], axis=1)
        members = self.of_words.features_from_views(views, np.array([0, views.shape[1]]), number)
        return Bundles(self.bundles_of(variants + np.int32(padding.shape[1]), sentence_bounds), members)

    def bundles_of(self, rows: Array, sentence_bounds: Array) -> Array:
        """(N, G) int32: the bundles of the tokens whose words have these rows (N,) int32."""
        bundles = np.empty((len(rows), len(self.offsets)), np.int32)
        _number_bundles(rows, as_kernel_array(sentence_bounds, np.int64), self.offsets, self.reach, bundles)
        return bundles

    def padding_views(self) -> Array:
        """(views, 2 * reach + 1, 2): what `of_words` reads in the rows of the padding."""
        return np.tile(padding_within(self.reach), (len(self.of_words.view_names), 1, 1))

    def views_of(self, words: list[str]) -> tuple[Array, Array]:
        """For tagging: the fingerprints (views, words, 2) that `of_words` reads, and those that `of_tokens` does.

        The latter have only a stand-in for the views of `context`.
        """
        views, cut = self._reader.fingerprints(words), len(self.of_words.view_names)
        return views[:cut], views[cut:]

    @cached_property
    def _reader(self) -> "_ViewReader":
        stand_in = WORD, "text"
        of_tokens = [stand_in if name[0] in self.context else name for name in self.of_tokens.view_names]
        return _ViewReader([*self.of_words.view_names, *of_tokens], self._looked_up)

    def _only_offset(self, template: Template) -> int | None:
        """The offset of the one word that a template reads; None if it reads more."""
        cells = cells_of(template)
        offsets = {cell.offset for cell in cells} or {0}
        is_of_one_word = len(offsets) == 1 and all(cell.column in self._word_columns for cell in cells)
        return offsets.pop() if is_of_one_word else None


class _ViewReader:
    """Views of words, and of the columns that are looked up by them. All the tables are merged, to search once."""

    def __init__(
        self, names: list[tuple[str, str]], looked_up: Mapping[str, tuple[str, FingerprintIndex, Column]]
    ) -> None:
        found = [name for name in dict.fromkeys(names) if name[0] != WORD]
        key_views = [looked_up[column][0] for column, _ in found]
        self._views = list(dict.fromkeys([*(view for column, view in names if column == WORD), *key_views]))
        direct = [(WORD, view) for view in self._views]
        # Where each name is read: its own or its key's place among the direct views, and its table or else -1.
        keyed = {name: (self._views.index(key_views[table]), table) for table, name in enumerate(found)}
        places = [keyed.get(name) or (direct.index(name), -1) for name in names]
        self._places = np.array(places, np.int64).reshape(-1, 2)
        # A table's salt keeps its keys apart from those of the others.
        salts = fingerprint_strings([f"{column} {view}" for column, view in found])[:, :1] * BASE
        keys, values, defaults = [np.empty(0, np.uint64)], [], []
        for (column, view), salt in zip(found, salts, strict=True):
            _, index, field = looked_up[column]
            spelled = Words(field.values).fingerprints([view])[0]
            keys.append(index.fingerprints + salt)
            values.append(spelled[field.codes[:-1]] - spelled[field.codes[-1]])
            defaults.append(spelled[field.codes[-1]])
        # Values are kept less their table's default, so that one last row of zeros serves every unknown key.
        all_values = np.concatenate([*values, np.zeros((1, 2), np.uint64)])
        all_keys = FingerprintIndex(np.concatenate(keys))
        self._tables = *all_keys.table(), salts.ravel(), all_values, np.array(defaults, np.uint64).reshape(-1, 2)

    def fingerprints(self, words: list[str]) -> Array:
        """(names, words, 2)."""
        direct, views = Words(words).fingerprints(self._views), np.empty((len(self._places), len(words), 2), np.uint64)
        _read_views(
            direct, self._places, *self._tables, np.empty(len(words), np.uint64), np.empty(len(words), np.int32), views
        )
        return views


@kernel
def _read_views(
    direct: Array,  # (direct views, words, 2)
    places: Array,  # (names, 2)
    slots: Array,
    shift: int,
    known: Array,
    salts: Array,  # (tables,)
    values: Array,  # (keys + 1, 2)
    defaults: Array,  # (tables, 2)
    keys: Array,  # room for each word,
    rows: Array,  # and the same in int32
    views: Array,  # out (names, words, 2)
) -> None:
    for name in range(len(places)):
        source, table = direct[places[name, 0]], places[name, 1]
        if table >= 0:
            for word in range(len(keys)):
                keys[word] = source[word, 0] + salts[table]
            probe(slots, shift, known, len(known), keys, False, rows)
        for word in range(len(keys)):
            for part in range(2):
                shown = source[word, part] if table < 0 else values[rows[word], part] + defaults[table, part]
                views[name, word, part] = shown


def _centred(template: Template) -> Template:
    return tuple(piece._replace(offset=0) if isinstance(piece, Cell) else piece for piece in template)


@kernel
def _number_bundles(rows: Array, bounds: Array, offsets: Array, reach: int, bundles: Array) -> None:
    for sentence in range(len(bounds) - 1):
        for token in range(bounds[sentence], bounds[sentence + 1]):
            for group in range(len(offsets)):
                wanted = token + offsets[group]
                nearest = min(max(wanted, bounds[sentence]), bounds[sentence + 1] - 1)
                row = rows[wanted] if nearest == wanted else reach + wanted - nearest
                bundles[token, group] = row * len(offsets) + group
