"""The CRF on text, with a second set of weights for text that has no letter case, as chats and scans are written.

A model of names leans on capitals, and finds next to none without them. Mixing caseless copies into its training
data would cost ordinary text several points. So the second set learns from such a copy alone, and scores only the
sentences that need it. It learns under the first set's transitions, which lets one chain batch hold both kinds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import cast

import numpy as np

from chainfield.data.normalize import fold_case
from chainfield.document import WORD, Column, Document, joined_bounds, joined_column, joined_columns, joined_labels
from chainfield.features.crfpp import TemplateFile
from chainfield.features.defaults import caseless_templates
from chainfield.features.derived.columns import SPAN
from chainfield.features.sources.templates import TemplateSource
from chainfield.labels import TokenSpans
from chainfield.models.interface import Head, Scores
from chainfield.models.linear import crf, model
from chainfield.models.linear.continuing import EarlierModel
from chainfield.models.linear.model import LinearModel
from chainfield.models.linear.training import ChainProblem, fit_linear_model
from chainfield.models.options import Options, PretrainedOptions
from chainfield.models.run import Run, TrainingSet
from chainfield.native.jit import Array, as_kernel_array, kernel
from chainfield.runtime.store import Contents, require

_PART = "caseless"
_CAPITALS, _SMALL_LETTERS = 1, 2


@dataclass(frozen=True, eq=False)
class ModelWithCaseless(LinearModel):
    """Its own weights score ordinary text, and the spans inside others in any text."""

    caseless: LinearModel = field(kw_only=True)

    def scores(self, documents: Sequence[Document]) -> list[Scores]:
        is_caseless = caseless_sentences(documents)
        count = np.count_nonzero(is_caseless)
        if not count:
            return super().scores(documents)
        columns, bounds = joined_columns(documents, self.caseless.columns), joined_bounds(documents)
        if count == len(is_caseless) and len(self.weights) == 1:
            return self.caseless.scores([_in_one_case(Document(columns, bounds))])
        lengths = np.diff(bounds)
        rows = np.repeat(is_caseless, lengths)
        chosen = {name: Column.of(Column(column.values, column.codes[rows])) for name, column in columns.items()}
        replacements = self.caseless.scores(
            [_in_one_case(Document(chosen, np.append(0, np.cumsum(lengths[is_caseless]))))]
        )
        scores = super().scores(documents)
        scores[0].emissions[rows] = replacements[0].emissions
        return scores

    def contents(self) -> Contents:
        return super().contents().with_part(_PART, self.caseless.contents())

    def contributions(self, document: Document, tokens: range) -> Iterator[tuple[list[str], Array]] | None:
        is_caseless = np.repeat(caseless_sentences([document]), np.diff(document.sentence_bounds))[tokens]
        ordinary = super().contributions(document, tokens)
        caseless = self.caseless.contributions(_in_one_case(document), tokens) if is_caseless.any() else None
        if ordinary is None or caseless is None:
            return ordinary
        return (
            second if choice else first for choice, first, second in zip(is_caseless, ordinary, caseless, strict=True)
        )


def caseless_sentences(documents: Sequence[Document]) -> Array:
    """(S,) bool: the sentences that are all in capitals, or all in small letters."""
    words, bounds = joined_column(documents, WORD), as_kernel_array(joined_bounds(documents), np.int64)
    is_caseless = np.empty(len(bounds) - 1, bool)
    _find_one_case(_cases_of_tokens(words), bounds, is_caseless)
    return is_caseless


def fit(training: TrainingSet, options: Options, run: Run) -> LinearModel:
    """Train a CRF, and where capitals mark its spans, the caseless weights too."""
    ordinary = crf.fit(training, options, run)
    constraints = training.labels.constraints
    # The second set has only the default features and vectors, so it cannot stand in for a model with others.
    if constraints is None or options.linear.template is not None or len(ordinary.sources) > 1:
        return ordinary
    if options.pretrained.encoder is not None:
        return ordinary
    phrases = cast(TemplateSource, ordinary.sources[0]).derived.phrases
    # A pattern reads the text itself, of which the second set gets only the words.
    if any(listed.patterns for listed in phrases.values()):
        return ordinary
    if (start := training.start) is not None:
        # Weights from the new data alone would hide all that the earlier model knows from such text.
        if _PART not in start.contents.settings:
            return ordinary
        start = replace(start, contents=start.contents.part(_PART))
    elif training.labels.scheme is None or not _capitals_mark_spans(training.documents, run):
        return ordinary

    run.progress.say("training once more, for text with no letter case")
    quiet_run = Run(run.threads, run.ranks)
    copy = replace(training, documents=list(map(_in_one_case, training.documents)), start=start)
    file = TemplateFile(caseless_templates(copy.documents[0], training.summary), False)
    word_lists = {name: listed for name, listed in phrases.items() if name != SPAN}
    # It weighs the first set's folded table, so the model file needs no second one.
    vectors = PretrainedOptions(ordinary.dense[0].source if ordinary.dense else None)
    untrained, examples = crf.training_examples(copy, file, Options(pretrained=vectors), quiet_run, word_lists)
    recipe, transitions = crf.recipe_for(training.labels, options), ordinary.weights[0].transitions
    fixed = replace(constraints, transitions=constraints.transitions + recipe.temperature * transitions)
    problem = ChainProblem(_PART, training.labels, lambda: examples, fixed, free_transitions=False)
    if start is not None:
        problem = EarlierModel.of(start).as_prior_of(problem, untrained)
    caseless = fit_linear_model(untrained, [problem], recipe, quiet_run)
    return _with_caseless(ordinary, replace(caseless, weights=(replace(caseless.weights[0], transitions=transitions),)))


def restore(contents: Contents, heads: Sequence[Head]) -> LinearModel:
    """The reverse of `contents`, for a model with or without caseless weights."""
    ordinary = model.restore(contents, heads)
    if _PART not in contents.settings:
        return ordinary
    caseless = model.restore(contents.part(_PART), heads[:1])
    needs_function = any(source.needs_function for source in caseless.sources)
    require(set(caseless.columns) <= set(ordinary.columns) and not needs_function, "its caseless features are invalid")
    return _with_caseless(ordinary, caseless)


def _with_caseless(ordinary: LinearModel, caseless: LinearModel) -> ModelWithCaseless:
    return ModelWithCaseless(
        **{part.name: getattr(ordinary, part.name) for part in fields(LinearModel)}, caseless=caseless
    )


def _capitals_mark_spans(documents: Sequence[Document], run: Run) -> bool:
    """Whether the tokens are words, and most spans have a capital."""
    if documents[0].unit != "word":
        return False
    spans = TokenSpans.from_tags(joined_labels(documents), joined_bounds(documents))
    capitals_before = np.append(0, np.cumsum(_cases_of_tokens(joined_column(documents, WORD)) & _CAPITALS))
    with_capital = np.count_nonzero(capitals_before[spans.ends] > capitals_before[spans.starts])
    return sum(run.ranks.gather(2 * int(with_capital) - len(spans.starts))) > 0


def _cases_of_tokens(words: Column) -> Array:
    """(N,) int64: which of _CAPITALS and _SMALL_LETTERS each token has, as bits."""
    return np.fromiter(map(_cases_in, words.values), np.int64, len(words.values))[words.codes]


def _cases_in(word: str) -> int:
    return (_CAPITALS if word != word.lower() else 0) | (_SMALL_LETTERS if word != word.upper() else 0)


@kernel
def _find_one_case(cases: Array, bounds: Array, is_caseless: Array) -> None:
    for sentence in range(len(is_caseless)):
        seen = 0
        for token in range(bounds[sentence], bounds[sentence + 1]):
            seen |= cases[token]
        is_caseless[sentence] = seen in (_CAPITALS, _SMALL_LETTERS)


def _in_one_case(document: Document) -> Document:
    words = document.columns[WORD]
    folded = Column.of(map(fold_case, words.values))
    return document.replace(columns=document.columns | {WORD: Column(folded.values, folded.codes[words.codes])})
