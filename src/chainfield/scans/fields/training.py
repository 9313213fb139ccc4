"""Training a chain for each field, over features that they all share.

Nearly all of a long document is plainly no value, and adds nothing to the gradient. So a chain trains on a working set
of tokens: those that could have its type, or for text those near a value. A rough model then marks what it would
mistake for a value in the rest, and those tokens join the set (hard negative mining; Felzenszwalb and others, 2010).
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from chainfield.chain import ChainBatch
from chainfield.document import Document, first_tokens, in_batches
from chainfield.features.matrix import FeatureMatrix
from chainfield.labels import Constraints
from chainfield.linear.examples import Examples, Pairs
from chainfield.linear.fitting import fit_weights
from chainfield.linear.weights import Weights
from chainfield.models.linear.continuing import EarlierModel
from chainfield.models.linear.dense import DenseFeatures
from chainfield.models.linear.model import LinearModel
from chainfield.models.linear.training import ChainProblem, Recipe, with_common_features
from chainfield.models.options import Options
from chainfield.models.run import Run
from chainfield.native.jit import Array
from chainfield.native.threads import thread_count
from chainfield.optimize import Settings
from chainfield.pages import Layout
from chainfield.scans.fields.currencies import CurrencyLastSource
from chainfield.scans.fields.heads.base import OUTSIDE
from chainfield.scans.fields.lessons import Lesson, Target
from chainfield.scans.fields.locating import LocatedValues

_RECIPE = Recipe(Settings(c2=2.0, delta=1e-3, period=10))
_BATCH_TOKENS = 8192
_MOST_ERASED = 150  # about so many documents get a copy without their value
_MOST_STOOD_FOR = 3
# A feature has weights for the labels that it was seen with; and if it is common, for all that mark a value.
_LEAST_USES, _COMMON_USES = 2, 20
# With fewer tokens than this in all, a chain simply trains on every one.
_FEW_TOKENS = 30_000
_NEAR_A_VALUE = 6
_SAMPLE_PERIOD, _SAMPLE_TOKENS = 200, 6
_MINING_ROUNDS, _ROUGH_ITERATIONS = 2, 25
_LEAST_MISTAKE = 0.003
_MOST_MISTAKES = 80  # tokens of one document, in one round
_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d])\s+(?=[^\W\d])")
_LONGEST_RUN_TOGETHER = 5000  # characters


def fit(located: LocatedValues, options: Options, run: Run) -> LinearModel:
    """Learn the weights of every field."""
    names = [lesson.head.name for lesson in located.lessons]
    copies = LocatedValues.search(list(_run_together(located.scans)), names, located.reader)
    documents = located.documents + copies.documents
    earlier = EarlierModel.of(located.start)
    dense = DenseFeatures.learn(documents, options.pretrained, run, earlier.dense_sources)
    source, index = earlier.linear.sources[0] if earlier.linear else CurrencyLastSource(), dense.new_index()
    features = [source.features(batch, index.add) for batch in in_batches(documents, _BATCH_TOKENS)]
    by_document = [part.sequences(n, n + 1) for part in features for n in range(len(part.offsets) - 1)]
    by_document = list(map(dense.added_to, by_document, first_tokens(documents)))
    untrained, recipe = LinearModel((source,), index, dense=dense.untrained()), _RECIPE.with_options(options.linear)
    priors = dict(zip(located.earlier_fields, earlier.priors(untrained), strict=True))
    problems: dict[str, ChainProblem | None] = dict.fromkeys(priors)
    for lesson, of_copies in zip(located.lessons, copies.lessons, strict=True):
        # Copies that show only some of the values may call for another kind of chain, and then teach nothing.
        is_alike = (of_copies.head.labels, of_copies.head.fields) == (lesson.head.labels, lesson.head.fields)
        targets = lesson.targets + (of_copies.targets if is_alike else [None] * len(copies.documents))
        teacher = _Teacher(replace(lesson, targets=targets), documents, by_document, len(index))
        examples = partial(
            teacher.examples, replace(recipe.settings, max_iterations=_ROUGH_ITERATIONS), thread_count(run.threads)
        )
        head, free = lesson.head, teacher.free_transitions
        if head.name in priors:
            free = free | (priors[head.name].transitions != 0)
        problems[head.name] = ChainProblem(head.name, head.labels, examples, teacher.constraints, free, teacher.pairs)
    return earlier.fit(untrained, list(problems.values()), recipe, run)


@dataclass(frozen=True, eq=False)
class _Teacher:
    """Makes the examples of one field's chain. A working set is a mask (n,) for each document that teaches."""

    lesson: Lesson
    documents: list[Document]
    features: list[FeatureMatrix]  # of each document
    attribute_count: int

    @cached_property
    def constraints(self) -> Constraints:
        """The head's, but with no label that no value could have, such as the inner token of a date."""
        allowed = np.logical_or.reduce(
            [np.isfinite(self.lesson.head.penalties(one)).any(axis=0) for one in self.documents]
        )
        penalty, usual = np.where(allowed, 0.0, -np.inf), self.lesson.head.constraints
        return Constraints(usual.start + penalty, usual.transitions + penalty, usual.end + penalty)

    @property
    def free_transitions(self) -> Array:
        """(K, K) bool. Steps outside of values have no weight, so that leaving tokens out changes no path's score."""
        marks_values = self.lesson.head.marks_values
        return np.isfinite(self.constraints.transitions) & (marks_values[:, None] | marks_values)

    def examples(self, rough: Settings, threads: int) -> Examples:
        head = self.lesson.head
        targets = {number: target for number, target in enumerate(self.lesson.targets) if target is not None}
        possible = {
            number: np.isfinite(head.penalties(self.documents[number])[:, head.marks_values]).any(axis=1)
            | target.is_value
            for number, target in targets.items()
        }
        if sum(map(np.count_nonzero, possible.values())) < _FEW_TOKENS:
            return self._examples(possible)
        working = {number: possible[number] & _first_tokens(target, number) for number, target in targets.items()}
        constraints = self.constraints
        for _ in range(_MINING_ROUNDS):
            examples = self._examples(working)
            pairs, free = self.pairs(Pairs.seen(examples), examples), self.free_transitions
            weights = fit_weights(examples, pairs, free, rough, threads, constraints=constraints).weights
            for number, target in targets.items():
                working[number] |= possible[number] & self._mistakes(weights, number, target)
        return self._examples(working)

    def pairs(self, seen: Pairs, examples: Examples) -> Pairs:
        """Only the labels inside a span have weights: what lies before or after one is a poor guide to it."""
        marks_values = self.lesson.head.marks_values
        uses = np.bincount(examples.features.attributes, minlength=self.attribute_count)
        seen = seen.where(marks_values[seen.labels] & (uses >= _LEAST_USES)[seen.attributes])
        return with_common_features(
            seen, examples, np.bincount(seen.labels, minlength=len(marks_values)) > 0, _COMMON_USES
        )

    def _examples(self, working: dict[int, Array]) -> Examples:
        lesson, parts, labels, weights = self.lesson, [], [], []
        stride = 1 + len(working) // _MOST_ERASED
        # A document whose value was found also stands for those where it was not. Else absence would seem too common.
        found = sum(target is not None and bool(target.is_value.any()) for target in lesson.targets)
        stands_for = min(1 + sum(target is None for target in lesson.targets) / found, _MOST_STOOD_FOR)
        for number, is_kept in working.items():
            target, features = lesson.targets[number], self.features[number]
            assert target is not None
            is_kept = np.append(is_kept[:-1], True)  # the last token's labels say whether a value has come
            parts.append(features.rows(np.flatnonzero(is_kept)))
            labels.append(target.labels[is_kept])
            weights.append(lesson.weight * (stands_for if target.is_value.any() else 1.0))
            is_other = is_kept & ~target.is_value
            if lesson.erased_weight and target.is_value.any() and is_other.any() and number % stride == 0:
                parts.append(features.rows(np.flatnonzero(is_other)))
                labels.append(np.full(is_other.sum(), OUTSIDE))
                weights.append(lesson.erased_weight)
        joined, label_count = np.concatenate(labels).astype(np.int32), len(lesson.head.labels)
        matrix = FeatureMatrix.concatenate(parts)
        return Examples(matrix, self.attribute_count, label_count, joined, lesson.label_sets, np.array(weights))

    def _mistakes(self, weights: Weights, number: int, target: Target) -> Array:
        """(n,) bool: the tokens that a model would most likely mark if the true values were gone."""
        head, document = self.lesson.head, self.documents[number]
        emissions = weights.emissions(self.features[number]) + head.penalties(document)
        emissions[np.ix_(target.is_value, head.marks_values)] = -np.inf
        rules = head.constraints
        chain = ChainBatch(
            emissions, [0, len(document)], weights.transitions + rules.transitions, rules.start, rules.end, threads=1
        )
        chances = chain.marginals()[:, head.marks_values].sum(axis=1)
        is_mistake = np.zeros(len(document), bool)
        is_mistake[np.argsort(-chances, kind="stable")[:_MOST_MISTAKES]] = True
        return _widened(is_mistake & (chances > _LEAST_MISTAKE), 1)


def _first_tokens(target: Target, number: int) -> Array:
    """(n,) bool: those near a value, and a few stretches of the rest."""
    is_sampled = (np.arange(len(target.labels)) + _SAMPLE_TOKENS * number) % _SAMPLE_PERIOD < _SAMPLE_TOKENS
    return _widened(target.is_value, _NEAR_A_VALUE) | is_sampled


def _widened(mask: Array, reach: int) -> Array:
    return np.convolve(mask, np.ones(2 * reach + 1))[reach:-reach] > 0


def _run_together(documents: Sequence[Document]) -> Iterator[Document]:
    """Copies of short scans in which every other line has lost the spaces between its words, as lines do in OCR."""
    for number, document in enumerate(documents):
        if len(document.text) > _LONGEST_RUN_TOGETHER:
            continue
        pages = [
            replace(
                page, texts=[_BETWEEN_LETTERS.sub("", t) if (n + number) % 2 else t for n, t in enumerate(page.texts)]
            )
            for page in document.require_layout().pages
        ]
        if [page.texts for page in pages] != [page.texts for page in document.require_layout().pages]:
            yield replace(document, layout=Layout.of(pages))
