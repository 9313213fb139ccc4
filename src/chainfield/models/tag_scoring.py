"""Predicted tags and spans against the gold ones."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from chainfield.data.alignment import with_tags
from chainfield.data.unknown_tags import UNKNOWN, scorable, unscorable_tokens
from chainfield.document import Document, Span, joined_labels
from chainfield.labels import LabelSet
from chainfield.metrics import Evaluation
from chainfield.metrics.columns import ColumnsEvaluation


def score_tags(
    batches: Iterable[tuple[list[Document], list[list[Document]]]], labels: LabelSet, column_names: Sequence[str] = ()
) -> Evaluation:
    """Score batches of gold documents, each with its tagged copies.

    A second list of copies, with all spans that are at all likely, gives the scores at each threshold.
    """
    evaluation = Evaluation(has_spans=labels.scheme is not None)
    if column_names:
        pairs = zip(column_names, labels.column_schemes, strict=False)
        evaluation = ColumnsEvaluation(False, columns={name: Evaluation(scheme is not None) for name, scheme in pairs})
    for documents, copies in batches:
        for gold, predicted, *generous in zip(documents, *copies, strict=True):
            if gold.fields is not None:
                raise gold.error("this has fields, but the model tags tokens. Score it on tokens and their tags.")
            if labels.scheme is None:
                _add_plain_tags(gold, predicted, labels, evaluation)
                continue
            # Tags cannot spell the spans inside others, so those count only against gold spans.
            if gold.is_raw or (gold.spans and gold.text == predicted.text):
                found = predicted.spans or labels.spans(predicted)
                if predicted.unit == "word":
                    found, gold = _trimmed(found, gold.text), gold.replace(spans=_trimmed(gold.spans, gold.text))
                gold_spans = _add_character_spans(gold, replace(predicted, spans=found), labels, evaluation)
            else:
                gold_spans = _add_span_tags(gold, predicted, labels, evaluation)
                found = _clear_of_unknown_tags(labels.spans(predicted), gold, predicted)
            evaluation.mistakes.add_spans(predicted.text, gold_spans, found)
            right, given = ({(span.start, span.end, span.label) for span in side} for side in (gold_spans, found))
            _add_records(gold, predicted, [start for start, _, _ in right ^ given], evaluation)
            for document in generous:
                evaluation.add_candidates(gold_spans, _clear_of_unknown_tags(document.spans, gold, predicted))
    return evaluation


def _trimmed(spans: list[Span], text: str) -> list[Span]:
    """Without spaces at their ends. A mouse often takes one along, and no tagger of words can give it."""
    trimmed = []
    for span in spans:
        covered = text[span.start : span.end]
        if (bare := covered.strip()) and bare != covered:
            start = span.start + covered.index(bare)
            span = replace(span, start=start, end=start + len(bare), text=bare)
        trimmed.append(span)
    return trimmed


def _add_records(gold: Document, predicted: Document, mistakes: list[int], evaluation: Evaluation) -> None:
    """A raw text is one record, and ready tokens make one of each sentence. `mistakes` are places in the text."""
    if gold.is_raw:
        evaluation.records += 1
        evaluation.wrong_records += bool(mistakes)
        return
    first_tokens = np.unique(predicted.sentence_bounds)[:-1]
    evaluation.records += len(first_tokens)
    evaluation.wrong_records += len(set(np.searchsorted(predicted.offsets[first_tokens, 0], mistakes, "right")))


def _add_plain_tags(gold: Document, predicted: Document, labels: LabelSet, evaluation: Evaluation) -> None:
    if gold.is_raw:
        raise gold.error("this has spans, but the model gives plain tags. Score it on tokens and their tags.")
    right, found = joined_labels([gold]), joined_labels([predicted])
    is_known = right.numbered_by([] if UNKNOWN in labels.names else [UNKNOWN]) < 0
    known_right, known_found = (tags[is_known] for tags in (right, found))
    evaluation.add(known_right, known_found, np.append(0, np.cumsum(is_known))[gold.sentence_bounds])
    wrong = np.flatnonzero(is_known & (right.numbered_by(found.values) != found.codes))
    _add_records(gold, predicted, predicted.offsets[wrong, 0].tolist(), evaluation)
    for token in wrong.tolist():
        mistake = evaluation.mistakes.kinds[f"{right[token]} taken for {found[token]}"]
        mistake.add(predicted.text, *predicted.offsets[token].tolist())


def _add_span_tags(gold: Document, predicted: Document, labels: LabelSet, evaluation: Evaluation) -> list[Span]:
    """Returns the gold spans."""
    tags = joined_labels([gold])
    evaluation.add(*scorable(tags, joined_labels([predicted]), gold.sentence_bounds))
    return _clear_of_unknown_tags(labels.spans(predicted.with_labels(tags)), gold, predicted)


def _add_character_spans(gold: Document, predicted: Document, labels: LabelSet, evaluation: Evaluation) -> list[Span]:
    """Returns the gold spans."""
    assert labels.scheme is not None
    # Token accuracy needs the gold spans as tags on the tagger's tokens. F1 compares the spans as they were given.
    spans = list(dict.fromkeys(Span(span.start, span.end, span.label) for span in gold.spans))
    aligned = with_tags(replace(predicted, spans=spans), Counter(), labels.scheme)
    evaluation.add_tags(joined_labels([aligned]), joined_labels([predicted]))
    both = spans, predicted.spans
    evaluation.add_spans(*({(span.start, span.end, span.label) for span in side} for side in both))
    return spans


def _clear_of_unknown_tags(spans: list[Span], gold: Document, predicted: Document) -> list[Span]:
    """The spans, in the text of `predicted`, that cover no token which scoring passes over."""
    if gold.is_raw:
        return spans
    left_out = unscorable_tokens(joined_labels([gold]), joined_labels([predicted]), gold.sentence_bounds)
    if not left_out.any():
        return spans
    starts = predicted.offsets[left_out, 0]
    return [span for span in spans if starts.searchsorted(span.start) == starts.searchsorted(span.end)]
