"""Predicted tags and spans against the gold ones."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from chainfield.data.alignment import with_tags
from chainfield.data.unknown_tags import scorable
from chainfield.document import Document, joined_bounds, joined_labels
from chainfield.labels import LabelSet
from chainfield.metrics import Evaluation


def score_tags(batches: Iterable[tuple[list[Document], list[Document]]], labels: LabelSet) -> Evaluation:
    """Score batches of gold documents, each with its tagged copies."""
    evaluation = Evaluation(has_spans=labels.scheme is not None)
    for gold, tagged in batches:
        if any(document.is_raw for document in gold):
            for pair in zip(gold, tagged, strict=True):
                _add_document(*pair, labels, evaluation)
        else:
            _add_tokens(gold, tagged, labels, evaluation)
    return evaluation


def _add_tokens(gold: list[Document], predicted: list[Document], labels: LabelSet, evaluation: Evaluation) -> None:
    compared = joined_labels(gold), joined_labels(predicted), joined_bounds(gold)
    evaluation.add(*(compared if labels.scheme is None else scorable(*compared)))


def _add_document(gold: Document, predicted: Document, labels: LabelSet, evaluation: Evaluation) -> None:
    if gold.fields is not None:
        raise gold.error("this has fields, but the model tags tokens. Score it on tokens and their tags.")
    if not gold.is_raw:
        _add_tokens([gold], [predicted], labels, evaluation)
        return
    if labels.scheme is None:
        raise gold.error("this has spans, but the model gives plain tags. Score it on tokens and their tags.")
    # Token accuracy needs the gold spans as tags on the tagger's tokens. F1 compares the spans as they were given.
    aligned = with_tags(replace(predicted, spans=gold.spans), Counter(), labels.scheme)
    evaluation.add_tags(joined_labels([aligned]), joined_labels([predicted]))
    both = gold.spans, labels.spans(predicted)
    evaluation.add_spans(*({(span.start, span.end, span.label) for span in spans} for spans in both))
