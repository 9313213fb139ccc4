"""A model under rules. A match leaves its tokens one label each, and the chain decodes the other tokens round it.

Labels that only the rules give come after the model's own, and are forbidden wherever no rule gives them. They have no
learnt transitions, so the tokens beside one are scored as at the edge of a sentence.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from chainfield.document import WORD, Column, Document, joined_bounds
from chainfield.features.matrix import FeatureMatrix, Numbering
from chainfield.features.sources import FeatureFunction
from chainfield.labels import INSIDE, OUTSIDE, LabelSet, Scheme, TokenSpans, parse_tag
from chainfield.models.interface import Head, Model, Overview, Scores
from chainfield.models.nested.layers import Regions
from chainfield.models.rules.matching import NO_SPAN, Rules
from chainfield.models.tag_head import TagHead
from chainfield.native.jit import Array
from chainfield.runtime.limits import check_label_count
from chainfield.runtime.store import Contents, require

if TYPE_CHECKING:
    from chainfield.features.vectors.table import VectorTable

_PART = "rules"


@dataclass(frozen=True, eq=False)
class RuledModel(Model):
    """The rules bind the first chain, which is that of the outermost spans."""

    learnt: Model
    rules: Rules
    labels: LabelSet  # K of them
    learnt_label_count: int

    @classmethod
    def over(cls, learnt: Model, learnt_labels: LabelSet, rules: Rules) -> Self:
        """The model under the rules, with the labels that it lacks for them."""
        added = sorted(tags_of_rules(rules, learnt_labels.inner_scheme) - set(learnt_labels.names))
        labels = replace(learnt_labels, names=(*learnt_labels.names, *added))
        check_label_count(len(labels))
        return cls(learnt, rules, labels, len(learnt_labels))

    @property
    def columns(self) -> list[str]:
        return self.learnt.columns

    def scores(self, documents: Sequence[Document]) -> list[Scores]:
        first, *others = self.learnt.scores(documents)
        emissions = self._widened(first.emissions) + self._bans(documents)
        start, end = (None if scores is None else self._widened(scores) for scores in (first.start, first.end))
        return [Scores(emissions, self._widened(first.transitions, axes=2), start, end), *others]

    def contents(self) -> Contents:
        rules = self.rules.contents()
        settings = rules.settings | {"learnt_label_count": self.learnt_label_count}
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
        return overview and replace(overview, transitions=self._widened(overview.transitions, axes=2))

    def contributions(self, document: Document, tokens: range) -> Iterator[tuple[list[str], Array]] | None:
        learnt = self.learnt.contributions(document, tokens)
        return None if learnt is None else ((names, self._widened(table)) for names, table in learnt)

    def _widened(self, scores: Array, axes: int = 1) -> Array:
        """With 0 for each label that only the rules give, on so many of the last axes."""
        if (added := len(self.labels) - self.learnt_label_count) == 0:
            return scores
        return np.pad(scores, [(0, 0)] * (scores.ndim - axes) + [(0, added)] * axes)

    def _bans(self, documents: Sequence[Document]) -> Array:
        """(N, K): -inf for each label that a token may not have, and 0 for the others."""
        spans, bounds = self.rules.spans(documents), joined_bounds(documents)
        bans = np.zeros((bounds[-1], len(self.labels)))
        bans[:, self.learnt_label_count :] = -np.inf
        if not len(spans.starts):
            return bans
        covered = Regions(spans.starts, spans.ends).tokens
        if (scheme := self.labels.inner_scheme) is None:
            fixed = np.repeat(spans.types.numbered_by(self.labels.names), spans.ends - spans.starts)
        else:
            spans = spans.select(np.flatnonzero(spans.types.numbered_by([NO_SPAN]) < 0))
            fixed = scheme.tags_for(spans, bounds).numbered_by(self.labels.names)[covered]
            self._ban_growth(spans, bounds, scheme, bans)
        bans[covered] = -np.inf
        bans[covered, fixed] = 0.0
        return bans

    def _ban_growth(self, spans: TokenSpans, bounds: Array, scheme: Scheme, bans: Array) -> None:
        """In IOB2 no tag ends a span, and in IOB1 none starts it. So the tokens beside it must not go on with it."""
        roles, types = zip(*map(parse_tag, self.labels.names), strict=True)
        of_type = Column.of(types).numbered_by(spans.types.values) == spans.types.codes[:, None]  # (M, K)
        has_next, has_previous = ~np.isin(spans.ends, bounds), ~np.isin(spans.starts, bounds)
        bans[spans.ends[has_next]] += np.where(of_type[has_next] & (np.array(roles) == INSIDE), -np.inf, 0.0)
        if scheme.name == "IOB1":
            bans[spans.starts[has_previous] - 1] += np.where(of_type[has_previous], -np.inf, 0.0)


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


def tags_of_rules(rules: Rules, scheme: Scheme | None) -> set[str]:
    """All the tags that the rules' matches can have."""
    if scheme is None:
        return set(rules.labels)
    shapes = [(label, length) for label in rules.labels if label != NO_SPAN for length in (1, 3)]
    tags = {tag for label, length in shapes for tag in scheme.tags_of_span(label, length, touches_previous=True)}
    return tags | {scheme.tag(OUTSIDE)} if NO_SPAN in rules.labels else tags


def with_labels(heads: Sequence[Head], labels: LabelSet) -> tuple[Head, ...]:
    """The heads of a tagger of tokens, with other labels for the first."""
    return (replace(cast(TagHead, heads[0]), labels=labels), *heads[1:])


def restore_under_rules(
    restore: Callable[[Contents, Sequence[Head]], Model], contents: Contents, heads: Sequence[Head]
) -> tuple[Model, Rules | None]:
    """The model that its kind's `restore` gives, under any rules that are stored with it; and those rules."""
    if _PART not in contents.settings:
        return restore(contents, heads), None
    rules, labels = Rules.restore(contents.part(_PART)), heads[0].labels
    learnt_labels = replace(labels, names=labels.names[: contents.settings[_PART]["learnt_label_count"]])
    fits = heads[0].stored_as == TagHead.stored_as and learnt_labels.names and not labels.column_schemes
    require(fits and rules.phrases.has_kinds, "its rules are invalid")
    settings = {key: value for key, value in contents.settings.items() if key.partition("/")[0] != _PART}
    arrays = {key: array for key, array in contents.arrays.items() if key.partition("/")[0] != _PART}
    model = RuledModel.over(
        restore(Contents(settings, arrays), with_labels(heads, learnt_labels)), learnt_labels, rules
    )
    require(model.labels == labels, "its rules do not fit its labels")
    return model, rules
