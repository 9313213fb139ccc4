"""Tokens whose tag nobody knows: `?`, or the `-` that spaCy writes for an entity that does not fit its tokens.

Training allows any label there, and scoring passes over them.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from chainfield.document import WORD, Column, Document, joined_labels
from chainfield.labels import OUTSIDE, LabelSet, TokenSpans, is_span_tag, is_typed_span_tag, parse_tag

UNKNOWN = "?"
# Among span tags. In a plain tag set, - is a tag like any other.
UNKNOWN_TAGS = ("-", UNKNOWN)


def unknown_marks(tags: Collection[str], question_mark_is_on_word: bool) -> list[str]:
    """Those of a corpus's distinct tags that stand for an unknown one.

    Among plain tags ? may be a tag: that of question marks, or one of a set of punctuation marks to put after words.
    """
    known = [tag for tag in tags if tag not in UNKNOWN_TAGS]
    if all(map(is_span_tag, known)) and any(map(is_typed_span_tag, known)):
        return [tag for tag in tags if tag in UNKNOWN_TAGS]
    return [UNKNOWN] if question_mark_is_on_word and sum(map(_is_word, known)) > 1 else []


def has_question_mark_on_word(documents: Sequence[Document]) -> bool:
    """Whether some token with a letter or a digit has the tag ?."""
    for document in documents:
        words = document.columns[WORD]
        marked = words[joined_labels([document]).numbered_by([UNKNOWN]) >= 0]
        if any(map(_is_word, marked.used_values())):
            return True
    return False


def unknown_tokens(tags: Column) -> NDArray[np.bool_]:
    """(n,): the tokens whose tag is unknown."""
    return tags.numbered_by(UNKNOWN_TAGS) >= 0


def with_stand_in(document: Document, marks: Collection[str], stand_in: str) -> Document:
    """The document with the tag `stand_in` for each of the `marks`, for code that needs whole tags."""
    return replace(document, labels=_replaced(joined_labels([document]), marks, stand_in))


def with_unknown_marked(tags: Column, unknown: NDArray[np.bool_]) -> Column:
    """The tags with ? in place of the stand-ins, so that those do not pass for a word's usual tag."""
    return Column([*tags.values, UNKNOWN], np.where(unknown, np.int32(len(tags.values)), tags.codes))


def partial_labels(
    gold: NDArray[np.int32], unknown: NDArray[np.bool_], sentence_bounds: NDArray[np.int64], labels: LabelSet
) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """The labels (N,) and the candidates (S, K) for `Examples`, from label numbers with a stand-in where `unknown`.

    A span next to an unknown token may go on into it. So its token there keeps only its type.
    """
    parsed = [parse_tag(name) for name in labels.names]
    in_span = np.array([role != OUTSIDE and labels.scheme is not None for role, _ in parsed])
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


def unscorable_tokens(gold: Column, predicted: Column, bounds: NDArray[np.int64]) -> NDArray[np.bool_]:
    """(n,): the tokens whose gold tag is unknown, and those of any span predicted over one."""
    left_out = unknown_tokens(gold)
    if left_out.any():
        spans, unknown_before = TokenSpans.from_tags(predicted, bounds), np.append(0, np.cumsum(left_out))
        for span in np.flatnonzero(unknown_before[spans.ends] > unknown_before[spans.starts]):
            left_out[spans.starts[span] : spans.ends[span]] = True
    return left_out


def scorable(gold: Column, predicted: Column, bounds: NDArray[np.int64]) -> tuple[Column, Column, NDArray[np.int64]]:
    """Gold and predicted tags, and sentence bounds, without the unknown tokens and any span predicted over them."""
    left_out = unscorable_tokens(gold, predicted, bounds)
    if not left_out.any():
        return gold, predicted, bounds
    kept_before = np.append(0, np.cumsum(~left_out))
    # A gap ends a sentence, so that the spans on its two sides stay apart.
    cuts = np.unique(kept_before[np.append(bounds, np.flatnonzero(left_out))])
    gold = _replaced(gold, UNKNOWN_TAGS, "O")
    return gold[~left_out], predicted[~left_out], cuts


def _is_word(text: str) -> bool:
    return any(map(str.isalnum, text))


def _replaced(tags: Column, marks: Collection[str], stand_in: str) -> Column:
    return tags.mapped(lambda tag: stand_in if tag in marks else tag)
