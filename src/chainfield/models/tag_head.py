"""The head of a chain whose labels are a tag for each token: plain tags, or span tags such as B-PER."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np

from chainfield.chain import ChainBatch
from chainfield.document import Column, Document, joined_bounds
from chainfield.labels import LabelSet, Scheme, TokenSpans
from chainfield.models.confidence import (
    alternatives_of,
    likely_spans,
    span_probabilities,
    tag_probabilities,
    without_doubtful_spans,
)
from chainfield.models.interface import Head, Scores, Wanted
from chainfield.runtime.limits import MAX_LABELS
from chainfield.runtime.store import record, require


@dataclass(frozen=True)
class TagHead(Head):
    """Fills a document's tags, and on request its spans, confidences and alternatives."""

    stored_as = "tags"
    labels: LabelSet
    name: str = "tags"
    # A span of the best path is dropped if one of its labels is less likely than this.
    least_label_probability: float = 0.0

    @property
    def has_spans(self) -> bool:
        return self.labels.scheme is not None

    def chain(self, scores: Scores, documents: Sequence[Document]) -> ChainBatch:
        return scores.chain(joined_bounds(documents), self.labels.constraints)

    def annotate(self, documents: Sequence[Document], chain: ChainBatch, wanted: Wanted) -> list[Document]:
        tags = self._tags(chain, wanted.min_confidence)
        tag_confidences = np.empty(0)
        span_confidences: Iterator[float] = iter(())
        if wanted.confidence and len(tags):
            tag_confidences = tag_probabilities(chain, self.labels, tags)
            if self.has_spans:
                all_spans = TokenSpans.from_tags(tags, chain.offsets)
                span_confidences = iter(span_probabilities(chain, self.labels, all_spans).tolist())
        rankings = iter(alternatives_of(chain, self.labels, wanted.nbest, documents) if wanted.nbest else ())

        tagged, first_row = [], 0
        for document in documents:
            rows = slice(first_row, first_row + len(document))
            first_row = rows.stop
            answers: dict[str, Any] = {"labels": tags[rows]}
            if self.has_spans and (wanted.spans or wanted.confidence):
                spans = TokenSpans.from_tags(answers["labels"], document.sentence_bounds).in_text(document)
                if wanted.confidence:
                    spans = [replace(span, confidence=next(span_confidences)) for span in spans]
                answers["spans"] = spans
            if wanted.confidence:
                answers["confidences"] = tag_confidences[rows]
            if wanted.nbest:
                sentence_count = len(document.sentence_bounds) - 1 if len(document) else 0
                answers["alternatives"] = list(islice(rankings, sentence_count))
            tagged.append(replace(document, **answers))
        return tagged

    def settings(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "labels": asdict(self.labels),
            "least_label_probability": self.least_label_probability,
        }

    @classmethod
    def restore(cls, settings: dict[str, Any]) -> Self:
        stored = settings["labels"]
        scheme, inner_scheme = (
            None if stored[key] is None else record(Scheme, stored[key]) for key in ("scheme", "inner_scheme")
        )
        column_schemes = tuple(one and record(Scheme, one) for one in stored.get("column_schemes", ()))
        labels = LabelSet(tuple(stored["names"]), scheme, inner_scheme, column_schemes)
        require(all(isinstance(name, str) for name in (settings["name"], *labels.names)), "a label is not text")
        require(0 < len(labels) <= MAX_LABELS, "it has too few or too many labels")
        require((scheme is None) == (inner_scheme is None), "its tag scheme is invalid")
        return cls(labels, settings["name"], float(settings.get("least_label_probability", 0.0)))

    def _tags(self, chain: ChainBatch, min_confidence: float | None) -> Column:
        labels = self.labels
        if labels.scheme is not None and chain.token_count:
            if min_confidence is not None:
                return labels.scheme.tags_for(likely_spans(chain, labels, min_confidence), chain.offsets)
            if self.least_label_probability:
                spans = without_doubtful_spans(chain, labels, chain.viterbi()[0], self.least_label_probability)
                return labels.scheme.tags_for(spans, chain.offsets)
        return labels.decode(chain.viterbi()[0], chain.offsets)
