"""Tokens whose tag nobody knows, as spaCy marks those of an entity that does not fit its tokens.

Training allows any label there, and scoring passes over them.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from chainfield.document import Column, Document, joined_labels
from chainfield.labels import OUTSIDE, LabelSet, TokenSpans, is_span_tag, is_typed_span_tag, parse_tag

# Only among span tags. In a plain tag set, these are tags like any other.
UNKNOWN_TAGS = ("-",)


def has_unknown_tags(tags: Collection[str]) -> bool:
    """Whether the distinct tags of a corpus are span tags, but for marks of unknown ones."""
    known = [tag for tag in tags if tag not in UNKNOWN_TAGS]
    return len(known) < len(tags) and all(map(is_span_tag, known)) and any(map(is_typed_span_tag, known))


def unknown_tokens(tags: Column) -> NDArray[np.bool_]:
    """(n,): the tokens whose tag is unknown."""
    return tags.numbered_by(UNKNOWN_TAGS) >= 0


def with_unknown_outside(document: Document, outside: str) -> Document:
    """The document with the tag `outside` for each unknown one, for code that needs whole tags."""
    return replace(document, labels=_replaced(joined_labels([document]), outside))


def partial_labels(
    gold: NDArray[np.int32], unknown: NDArray[np.bool_], sentence_bounds: NDArray[np.int64], labels: LabelSet
) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """The labels (N,) and the candidates (S, K) for `Examples`, from label numbers that have O where `unknown`.

    A span next to an unknown token may go on into it. So its token there keeps only its type.
    """
    parsed = [parse_tag(name) for name in labels.names]
    in_span = np.array([role != OUTSIDE for role, _ in parsed])
    types = Column.of(span_type for _, span_type in parsed)
    of_type = (types.codes == np.arange(len(types.values))[:, None]) & in_span
    candidates = np.concatenate([np.ones((1, len(labels)), bool), of_type])

    follows_in_sentence = ~np.isin(np.arange(1, len(gold)), sentence_bounds)
    is_neighbour = np.zeros(len(gold), bool)
    is_neighbour[1:] |= unknown[:-1] & follows_in_sentence
    is_neighbour[:-1] |= unknown[1:] & follows_in_sentence
    partial = np.where(is_neighbour & in_span[gold], len(labels) + 1 + types.codes[gold], gold)
    partial[unknown] = len(labels)
    return partial.astype(np.int32), candidates


def scorable(gold: Column, predicted: Column, bounds: NDArray[np.int64]) -> tuple[Column, Column, NDArray[np.int64]]:
    """Gold and predicted tags, and sentence bounds, without the unknown tokens and any span predicted over them."""
    left_out = unknown_tokens(gold)
    if not left_out.any():
        return gold, predicted, bounds
    spans, unknown_before = TokenSpans.from_tags(predicted, bounds), np.append(0, np.cumsum(left_out))
    for span in np.flatnonzero(unknown_before[spans.ends] > unknown_before[spans.starts]):
        left_out[spans.starts[span] : spans.ends[span]] = True
    kept_before = np.append(0, np.cumsum(~left_out))
    # A gap ends a sentence, so that the spans on its two sides stay apart.
    cuts = np.unique(kept_before[np.append(bounds, np.flatnonzero(left_out))])
    gold = _replaced(gold, "O")
    return Column(gold.values, gold.codes[~left_out]), Column(predicted.values, predicted.codes[~left_out]), cuts


def _replaced(tags: Column, outside: str) -> Column:
    distinct = Column.of(outside if tag in UNKNOWN_TAGS else tag for tag in tags.values)
    return Column(distinct.values, distinct.codes[tags.codes])
