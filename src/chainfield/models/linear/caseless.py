"""The CRF on text, with a second set of weights for text that has no letter case, as chats and scans are written.

A model of names leans on capitals, and finds next to none without them. Mixing caseless copies into its training
data would cost ordinary text several points. So the second set learns from such a copy alone, and scores only the
sentences that need it. It learns under the first set's transitions, which lets one chain batch hold both kinds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from itertools import pairwise

import numpy as np

from chainfield.data.normalize import fold_case
from chainfield.document import (
    WORD,
    Batch,
    Column,
    Document,
    joined_bounds,
    joined_column,
    joined_columns,
    tokens_document,
)
from chainfield.models.interface import Head, Scores
from chainfield.models.linear import model
from chainfield.models.linear.model import LinearModel
from chainfield.native.jit import Array
from chainfield.runtime.store import Contents, require

PART = "caseless"  # of the model file


@dataclass(frozen=True, eq=False)
class ModelWithCaseless(LinearModel):
    """Its own weights score ordinary text, and the spans inside others in any text."""

    caseless: LinearModel = field(kw_only=True)

    def scores(self, documents: Sequence[Document]) -> list[Scores]:
        is_caseless = caseless_sentences(documents)
        if not any(is_caseless):
            return super().scores(documents)
        columns, bounds = joined_columns(documents, self.caseless.columns), joined_bounds(documents)
        if all(is_caseless) and len(self.weights) == 1:
            return self.caseless.scores(_folded(columns, bounds))
        lengths = np.diff(bounds)
        rows = np.repeat(is_caseless, lengths)
        chosen = {name: Column.of(column[rows]) for name, column in columns.items()}
        replacements = self.caseless.scores(_folded(chosen, np.append(0, np.cumsum(lengths[is_caseless]))))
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


def caseless_sentences(documents: Sequence[Document]) -> list[bool]:
    """For each sentence, whether it is all in capitals, or all in small letters."""
    words, bounds = joined_column(documents, WORD).as_list(), joined_bounds(documents).tolist()
    return [_is_in_one_case(words[first:stop]) for first, stop in pairwise(bounds)]


def _is_in_one_case(words: list[str]) -> bool:
    if words and words[0].lower() != words[0] != words[0].upper():
        return False  # most sentences show both cases in their first word
    text = "".join(words)
    return (text != text.lower()) != (text != text.upper())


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


def _folded(columns: dict[str, Column], sentence_bounds: Array) -> Batch:
    return Batch([in_one_case(tokens_document(columns, sentence_bounds))])


def in_one_case(document: Document) -> Document:
    """A copy whose words have their letter case folded."""
    return document.replace(columns=document.columns | {WORD: document.columns[WORD].mapped(fold_case)})
