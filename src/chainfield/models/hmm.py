"""The HMM as a tagger's model: counts of label pairs, and of the labels of words, suffixes and shapes.

By Bayes' rule P(word | label) is P(label | word) / P(label), times P(word), which is the same on every path.
P(label | word) is estimated in levels, from the word's shape through ever longer suffixes to the word itself.
Each level is its own counts, smoothed with the estimate of the level before; one never seen changes nothing.
The use of suffixes follows Brants's TnT tagger (2000), and the smoothing Witten and Bell (1991).
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property, lru_cache
from itertools import chain

import numpy as np

from chainfield.document import WORD, Column, Document, joined_bounds, joined_column, joined_labels, one_sentence
from chainfield.estimators.hmm_learning import count_steps
from chainfield.features.matrix import FeatureMatrix
from chainfield.features.templates import Cell, Template, Templates, expand
from chainfield.features.view_sets import view_fingerprints
from chainfield.features.views import VIEWS
from chainfield.labels import Constraints
from chainfield.linear.examples import Pairs
from chainfield.linear.weights import Weights
from chainfield.models.interface import Head, Model, Scores
from chainfield.models.options import Options
from chainfield.models.run import Run, TrainingSet
from chainfield.native.fingerprints import UNKNOWN, FingerprintIndex
from chainfield.native.jit import Array
from chainfield.runtime.store import Contents, require

_STEP_SMOOTHING = 0.1


@dataclass(frozen=True)
class Level:
    """One way to group words."""

    views: tuple[str, ...]  # words are alike where all of these are; none makes all words alike
    strength: float  # the level before counts as this many sightings, for each label that this one has seen
    each_word_once: bool  # new words resemble rare ones, so a level that guesses must not follow the frequent


_ALL = Level((), 1.0, True)
_WORD_LEVELS = (
    _ALL,
    Level(("category",), 1.0, True),
    Level(("shape",), 1.0, True),
    *(Level(("category", f"suffix{size}"), 1.5, True) for size in range(1, 6)),
    Level(("lower",), 1.0, False),
    Level(("text",), 0.5, False),
)
_OTHER_LEVELS = (_ALL, Level(("text",), 0.5, False))


@dataclass(frozen=True, eq=False)
class CountModel(Model):
    """A state emits each column independently of the others."""

    levels: dict[str, tuple[Level, ...]]  # by column
    index: FingerprintIndex  # the groups of every level
    counts: Weights  # of each group's labels, and of label pairs
    ends: Array  # (2, K): how often each label opens a sentence, and closes one
    step_smoothing: float  # added to the counts of starts, label pairs and ends
    constraints: Constraints | None

    @property
    def columns(self) -> list[str]:
        return list(self.levels)

    def scores(self, documents: Sequence[Document]) -> list[Scores]:
        first, *others = (self._emissions(name, joined_column(documents, name)) for name in self.levels)
        return [self._without_emissions.with_padded_emissions(sum(others, first))]

    def contents(self) -> Contents:
        levels = [[name, [astuple(level) for level in column_levels]] for name, column_levels in self.levels.items()]
        arrays = {"attributes": self.index.fingerprints, "ends": self.ends, **self.counts.arrays()}
        return Contents({"levels": levels, "step_smoothing": self.step_smoothing}, arrays)

    def _emissions(self, name: str, column: Column) -> Array:
        """(n, W), as wide as a lattice's rows: log P(label | value) - log P(label)."""
        levels = self.levels[name]
        keys, applies = _group_keys(name, levels, column.values)
        groups = np.where(applies, self.index.find(keys.ravel()).reshape(keys.shape), UNKNOWN).astype(np.int32)
        totals, label_counts = (sums[groups] for sums in self._group_sums)
        # estimate = (counts + backing * the estimate before) / (total + backing), unrolled into a sum of counts.
        backing = np.where(groups == UNKNOWN, 1.0, label_counts * [level.strength for level in levels])
        passed_on = np.cumprod((backing / (totals + backing))[:, ::-1], axis=1)[:, ::-1]
        shares, starts = passed_on / backing, np.arange(len(groups) + 1, dtype=np.int64) * len(levels)
        features = FeatureMatrix(np.array([0, len(groups)]), starts, groups.ravel(), shares.ravel())
        of_values = self.counts.state_weights.padded_scores(features)
        mixed = of_values[:, : len(self._label_shares)]
        np.log(mixed / self._label_shares + passed_on[:, :1], out=mixed)
        return of_values.take(column.codes, axis=0)

    @cached_property
    def _group_sums(self) -> tuple[Array, Array]:
        """(A + 1,) twice: each group's total count, and how many labels it has. The last serves unknown groups."""
        pairs = self.counts.pairs
        return np.bincount(pairs.attributes, self.counts.states, len(self.index) + 1), np.append(pairs.sizes, 0)

    @cached_property
    def _label_shares(self) -> Array:
        counts = self.counts.transitions.sum(axis=1) + self.ends[1] + self.step_smoothing
        return counts / counts.sum()

    @cached_property
    def _without_emissions(self) -> Scores:
        """Log-probabilities of the first label, and of what follows each: a label, or the end."""
        start, onward = self.ends[0], np.column_stack([self.counts.transitions, self.ends[1]])
        start, onward = np.log(start + self.step_smoothing), np.log(onward + self.step_smoothing)
        if self.constraints is not None:
            start += self.constraints.start
            onward += np.column_stack([self.constraints.transitions, self.constraints.end])
        start, onward = start - np.logaddexp.reduce(start), onward - np.logaddexp.reduce(onward, axis=1, keepdims=True)
        return Scores(np.empty((0, len(start))), onward[:, :-1], start, onward[:, -1])


def fit(training: TrainingSet, options: Options, run: Run) -> CountModel:
    """Train by counting, which has nothing to tune."""
    documents, labels, progress = training.documents, training.labels, run.progress
    bounds, label_count = joined_bounds(documents), len(labels)
    states = labels.encode(joined_labels(documents), bounds)
    levels = {name: _WORD_LEVELS if name == WORD else _OTHER_LEVELS for name in documents[0].columns}
    index = FingerprintIndex()
    parts = [
        _sightings(name, column_levels, joined_column(documents, name), states, index, label_count)
        for name, column_levels in levels.items()
    ]
    cells, amounts = map(np.concatenate, zip(*parts, strict=True))
    cells, places = np.unique(cells, return_inverse=True)
    pairs = Pairs.from_codes(cells, len(index), label_count)

    start, transitions, end = count_steps(states, bounds, label_count)
    counts = Weights(pairs, np.bincount(places, amounts), transitions)
    model = CountModel(levels, index, counts, np.stack([start, end]), _STEP_SMOOTHING, labels.constraints)
    progress.say(f"{len(index):,} words, suffixes and shapes; {len(pairs):,} counts")
    progress.report_dev_score(model)
    return model


def restore(contents: Contents, heads: Sequence[Head]) -> CountModel:
    """The reverse of `CountModel.contents`."""
    [labels] = (head.labels for head in heads)
    fingerprints, smoothing = contents.array("attributes", np.uint64, None), float(contents.settings["step_smoothing"])
    index, ends = FingerprintIndex(fingerprints), contents.array("ends", np.float64, 2, len(labels))
    require(len(index) == len(fingerprints), "a group of words is repeated")
    counts = Weights.restore(contents, len(index), len(labels))
    in_range = all(np.all((part >= 0) & (part < 1e15)) for part in (counts.states, counts.transitions, ends))
    require(in_range and counts.pairs.sizes.all() and 1e-9 < smoothing < 1e9, "a count is invalid")
    levels = {
        name: tuple(Level(tuple(views), float(strength), bool(once)) for views, strength, once in column_levels)
        for name, column_levels in contents.settings["levels"]
    }
    require(
        levels and all(isinstance(name, str) and 0 < len(column_levels) < 16 for name, column_levels in levels.items()),
        "no levels",
    )
    for level in chain.from_iterable(levels.values()):
        require(set(level.views) <= VIEWS.keys() and 1e-3 <= level.strength <= 1e3, "a level is invalid")
    return CountModel(levels, index, counts, ends, smoothing, labels.constraints)


def _group_keys(name: str, levels: tuple[Level, ...], values: list[str]) -> tuple[Array, Array]:
    """(V, L) twice: the fingerprint of `column level view view` for each value, and whether the level applies."""
    templates, keys = _templates_of(name, levels), np.zeros((len(values), len(levels)), np.uint64)
    views = view_fingerprints(values, templates.views.get(name, []))
    starts, fingerprints = np.empty(keys.size + 1, np.int64), np.empty(keys.size, np.uint64)
    count = expand(templates.layout, views, one_sentence(len(values)), 0, len(values), starts, fingerprints)
    applies = (starts[1:] > starts[:-1]).reshape(keys.shape)
    keys[applies] = fingerprints[:count]
    return keys, applies


@lru_cache(64)
def _templates_of(name: str, levels: tuple[Level, ...]) -> Templates:
    """Each level is a group of one template, so a value's row for it is empty where it does not apply."""
    templates: list[Template] = []
    for number, level in enumerate(levels):
        pieces: list[str | Cell] = [f"{name} {number}"]
        for view in level.views:
            pieces += [" ", Cell(name, view, 0)]
        templates.append(tuple(pieces))
    return Templates(templates, [1] * len(levels))


def _sightings(
    name: str, levels: tuple[Level, ...], column: Column, states: Array, index: FingerprintIndex, label_count: int
) -> tuple[Array, Array]:
    """Cells, each group * K + label, with repeats; and what each adds to its count. Adds the groups to `index`."""
    pairs, counts = np.unique(column.codes.astype(np.int64) * label_count + states, return_counts=True)
    values, labels = np.divmod(pairs, label_count)
    keys, applies = (table[values] for table in _group_keys(name, levels, column.values))
    of_word = counts / np.bincount(values, counts)[values]
    amounts = np.where([level.each_word_once for level in levels], of_word[:, None], counts[:, None])
    return index.add(keys[applies]).astype(np.int64) * label_count + labels[applies.nonzero()[0]], amounts[applies]
