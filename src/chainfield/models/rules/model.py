"""A model under rules. A match leaves its tokens one label each, and the chain decodes the other tokens round it.

Labels that only the rules give come after the model's own, and are forbidden wherever no rule gives them. They have no
learnt transitions, so the tokens beside one are scored as at the edge of a sentence.

Where spans may be nested, a match that lies inside a longer span of the model's own leaves that span standing. The
tagger adds such matches afterwards (`overlapping.py`).
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from chainfield.document import WORD, Column, Document, joined_bounds
from chainfield.features.matrix import FeatureMatrix, Numbering
from chainfield.features.sources import FeatureFunction
from chainfield.labels import LabelSet, TokenSpans
from chainfield.models.interface import Head, Model, Overview, Scores, with_zeros
from chainfield.models.nested.layers import Regions
from chainfield.models.rules.bans import fix_labels, keep_in_one_span
from chainfield.models.rules.labelling import NO_SPAN, values_by_column, with_rule_labels
from chainfield.models.rules.matching import Rules
from chainfield.models.tag_head import TagHead
from chainfield.native.jit import Array
from chainfield.runtime.store import Contents, require

if TYPE_CHECKING:
    from chainfield.features.vectors.table import VectorTable

_PART = "rules"


@dataclass(frozen=True, eq=False)
class RuledModel(Model):
    """The rules bind the first chain, which is that of the outermost spans."""

    learnt: Model
    rules: Rules
    learnt_labels: LabelSet

    @cached_property
    def labels(self) -> LabelSet:
        """K of them: the learnt ones, and then those that only the rules give."""
        return with_rule_labels(self.learnt_labels, self.rules.labels)

    @property
    def columns(self) -> list[str]:
        return self.learnt.columns

    def scores(self, documents: Sequence[Document]) -> list[Scores]:
        first, *others = self.learnt.scores(documents)
        matches, bounds = self.rules.spans(documents), joined_bounds(documents)
        free = first.with_added_labels(self._added_count)
        if not len(matches.starts):
            return [free.with_emissions(free.emissions + self._bans(matches, bounds)), *others]
        is_inner = self._lie_inside_spans(matches, free, bounds) if others else np.zeros(len(matches.starts), bool)
        emissions = free.emissions + self._bans(matches.select(np.flatnonzero(~is_inner)), bounds)
        if is_inner.any():
            keep_in_one_span(matches.select(np.flatnonzero(is_inner)), self.labels, emissions)
        covered = Regions(matches.starts, matches.ends).tokens
        for label, alike in self._most_alike.items():
            emissions[covered, label] += first.emissions[np.ix_(covered, alike)].max(axis=1)
        return [free.with_emissions(emissions), *others]

    def contents(self) -> Contents:
        rules = self.rules.contents()
        settings = rules.settings | {"learnt_label_count": len(self.learnt_labels)}
        return self.learnt.contents().with_part(_PART, Contents(settings, rules.arrays))

    @property
    def feature_function(self) -> FeatureFunction | None:
        return self.learnt.feature_function

    def with_feature_function(self, function: FeatureFunction | None, file_name: str) -> Self:
        return replace(self, learnt=self.learnt.with_feature_function(function, file_name))

    def with_threads(self, threads: int) -> Self:
        return replace(self, learnt=self.learnt.with_threads(threads))

    def vector_table(self) -> "VectorTable | None":
        return self.learnt.vector_table()

    def weigh(self, chain: int, features: Callable[[Numbering], FeatureMatrix]) -> Array:
        return self.learnt.weigh(chain, features)

    def overview(self) -> Overview | None:
        overview = self.learnt.overview()
        return overview and replace(overview, transitions=with_zeros(overview.transitions, self._added_count, 2))

    def contributions(self, document: Document, tokens: range) -> Iterator[tuple[list[str], Array]] | None:
        learnt = self.learnt.contributions(document, tokens)
        return None if learnt is None else ((names, with_zeros(table, self._added_count)) for names, table in learnt)

    @cached_property
    def _added_count(self) -> int:
        """How many labels only the rules give."""
        return len(self.labels) - len(self.learnt_labels)

    def _bans(self, matches: TokenSpans, bounds: Array) -> Array:
        """(N, K): -inf for each label that a token may not have, and 0 for the others."""
        bans = np.zeros((bounds[-1], len(self.labels)))
        bans[:, len(self.learnt_labels) :] = -np.inf
        if not len(matches.starts):
            return bans
        bans[Regions(matches.starts, matches.ends).tokens] = 0.0
        by_column = zip(self.labels.by_column, self.learnt_labels.by_column, self._values, strict=True)
        for (column, codes), (learnt_column, _), values in by_column:
            of_column = np.zeros((bounds[-1], len(column)))
            of_column[:, len(learnt_column) :] = -np.inf
            given = TokenSpans(matches.starts, matches.ends, values[matches.types.codes])
            fix_labels(given.select(np.flatnonzero(given.types.numbered_by([""]) < 0)), column, bounds, of_column)
            bans += of_column[:, codes]
        return bans

    def _lie_inside_spans(self, matches: TokenSpans, free: Scores, bounds: Array) -> Array:
        """(M,) bool: the matches that lie in a longer span of the model's best path under the rules of O alone."""
        is_no_span = matches.types.numbered_by([NO_SPAN]) == 0
        if is_no_span.all():
            return ~is_no_span
        cleared = free.with_emissions(free.emissions + self._bans(matches.select(np.flatnonzero(is_no_span)), bounds))
        path = cleared.chain(bounds, self.labels.constraints).viterbi()[0]
        found = TokenSpans.from_tags(self.labels.decode(path, bounds), bounds)
        is_whole_span = np.isin(matches.starts, found.starts) & np.isin(matches.ends, found.ends)
        return Regions(found.starts, found.ends).hold(matches) & ~is_whole_span

    @cached_property
    def _values(self) -> list[Column]:
        """For each column, what each kind of match gives it: "" where the rule leaves it to the model."""
        filled = [values_by_column(kind, self.learnt_labels) for kind in self.rules.phrases.kinds]
        return [Column.of(one.get(place, "") for one in filled) for place in range(len(self.labels.by_column))]

    @cached_property
    def _most_alike(self) -> dict[int, Array]:
        """For an added label of several columns, the learnt labels that share the most cells with it, if any do.

        It scores as the best of those, so the model still chooses the cells that a rule leaves open.
        """
        cells = np.stack([codes for _, codes in self.labels.by_column], axis=1)
        learnt_count, alike = len(self.learnt_labels), {}
        for label in range(learnt_count, len(cells)):
            shared = (cells[:learnt_count] == cells[label]).sum(axis=1)
            if shared.any():
                alike[label] = np.flatnonzero(shared == shared.max())
        return alike


@dataclass(frozen=True, eq=False)
class BlankModel(Model):
    """What lies under rules that stand alone. Its one label is O."""

    @property
    def columns(self) -> list[str]:
        return [WORD]

    def scores(self, documents: Sequence[Document]) -> list[Scores]:
        return [Scores(np.zeros((sum(map(len, documents)), 1)), np.zeros((1, 1)))]

    def contents(self) -> Contents:
        return Contents({}, {})


def restore_blank(contents: Contents, heads: Sequence[Head]) -> BlankModel:
    """The reverse of `BlankModel.contents`."""
    require([len(head.labels) for head in heads] == [1], "it has labels that no rule gives")
    return BlankModel()


def with_labels(heads: Sequence[Head], labels: LabelSet) -> tuple[Head, ...]:
    """The heads of a tagger of tokens, with other labels for the first."""
    return (replace(cast(TagHead, heads[0]), labels=labels), *heads[1:])


def restore_under_rules(
    restore: Callable[[Contents, Sequence[Head]], Model], contents: Contents, heads: Sequence[Head]
) -> tuple[Model, Rules]:
    """The model that its kind's `restore` gives, under the rules that are stored with it; and those rules."""
    rules, labels = Rules.restore(contents.part(_PART)), heads[0].labels
    learnt_labels = replace(labels, names=labels.names[: contents.settings[_PART]["learnt_label_count"]])
    fits = heads[0].stored_as == TagHead.stored_as and learnt_labels.names
    require(fits and rules.phrases.has_kinds, "its rules are invalid")
    settings = {key: value for key, value in contents.settings.items() if key.partition("/")[0] != _PART}
    arrays = {key: array for key, array in contents.arrays.items() if key.partition("/")[0] != _PART}
    model = RuledModel(restore(Contents(settings, arrays), with_labels(heads, learnt_labels)), rules, learnt_labels)
    require(model.labels == labels, "its rules do not fit its labels")
    return model, rules
