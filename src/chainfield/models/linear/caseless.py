"""The CRF on text, with a second set of weights for text that has no letter case, as chats and scans are written.

A model of names leans on capitals, and finds next to none without them. Mixing caseless copies into its training
data would cost ordinary text several points. So the second set learns from such a copy alone, and scores only the
sentences that need it. It learns under the first set's transitions, which lets one chain batch hold both kinds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields

import numpy as np

from chainfield.data.normalize import fold_case
from chainfield.document import WORD, Column, Document, joined_bounds, joined_column, joined_columns
from chainfield.models.interface import Head, Scores
from chainfield.models.linear import model
from chainfield.models.linear.model import LinearModel
from chainfield.native.jit import Array, as_kernel_array, kernel
from chainfield.runtime.store import Contents, require

PART = "caseless"  # of the model file
CAPITALS, SMALL_LETTERS = 1, 2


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
            return self.caseless.scores([in_one_case(Document(columns, bounds))])
        lengths = np.diff(bounds)
        rows = np.repeat(is_caseless, lengths)
        chosen = {name: Column.of(Column(column.values, column.codes[rows])) for name, column in columns.items()}
        replacements = self.caseless.scores(
            [in_one_case(Document(chosen, np.append(0, np.cumsum(lengths[is_caseless]))))]
        )
        scores = super().scores(documents)
        scores[0].emissions[rows] = replacements[0].emissions
        return scores

    def contents(self) -> Contents:
        return super().contents().with_part(PART, self.caseless.contents())

    def contributions(self, document: Document, tokens: range) -> Iterator[tuple[list[str], Array]] | None:
        is_caseless = np.repeat(caseless_sentences([document]), np.diff(document.sentence_bounds))[tokens]
        ordinary = super().contributions(document, tokens)
        caseless = self.caseless.contributions(in_one_case(document), tokens) if is_caseless.any() else None
        if ordinary is None or caseless is None:
            return ordinary
        return (
            second if choice else first for choice, first, second in zip(is_caseless, ordinary, caseless, strict=True)
        )


def caseless_sentences(documents: Sequence[Document]) -> Array:
    """(S,) bool: the sentences that are all in capitals, or all in small letters."""
    words, bounds = joined_column(documents, WORD), as_kernel_array(joined_bounds(documents), np.int64)
    is_caseless = np.empty(len(bounds) - 1, bool)
    _find_one_case(cases_of_tokens(words), bounds, is_caseless)
    return is_caseless


def restore(contents: Contents, heads: Sequence[Head]) -> LinearModel:
    """The reverse of `contents`, for a model with or without caseless weights."""
    ordinary = model.restore(contents, heads)
    if PART not in contents.settings:
        return ordinary
    caseless = model.restore(contents.part(PART), heads[:1])
    needs_function = any(source.needs_function for source in caseless.sources)
    require(set(caseless.columns) <= set(ordinary.columns) and not needs_function, "its caseless features are invalid")
    return with_caseless(ordinary, caseless)


def with_caseless(ordinary: LinearModel, caseless: LinearModel) -> ModelWithCaseless:
    """The two sets of weights as one model."""
    return ModelWithCaseless(
        **{part.name: getattr(ordinary, part.name) for part in fields(LinearModel)}, caseless=caseless
    )


def cases_of_tokens(words: Column) -> Array:
    """(N,) int64: which of CAPITALS and SMALL_LETTERS each token has, as bits."""
    return np.fromiter(map(_cases_in, words.values), np.int64, len(words.values))[words.codes]


def _cases_in(word: str) -> int:
    return (CAPITALS if word != word.lower() else 0) | (SMALL_LETTERS if word != word.upper() else 0)


@kernel
def _find_one_case(cases: Array, bounds: Array, is_caseless: Array) -> None:
    for sentence in range(len(is_caseless)):
        seen = 0
        for token in range(bounds[sentence], bounds[sentence + 1]):
            seen |= cases[token]
        is_caseless[sentence] = seen in (CAPITALS, SMALL_LETTERS)


def in_one_case(document: Document) -> Document:
    """A copy whose words have their letter case folded."""
    words = document.columns[WORD]
    folded = Column.of(map(fold_case, words.values))
    return document.replace(columns=document.columns | {WORD: Column(folded.values, folded.codes[words.codes])})
