"""The head of a chain whose labels are a tag for each token: plain tags, or span tags such as B-PER."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np

from chainfield.chain import ChainBatch
from chainfield.document import Document, joined_bounds
from chainfield.labels import LabelSet, Scheme, TokenSpans
from chainfield.models.confidence import alternatives_of, span_probabilities, tag_probabilities
from chainfield.models.interface import Head, Scores, Wanted
from chainfield.runtime.limits import MAX_LABELS
from chainfield.runtime.store import record, require


@dataclass(frozen=True)
class TagHead(Head):
    """Fills a document's tags, and on request its spans, confidences and alternatives."""

    stored_as = "tags"
    labels: LabelSet
    name: str = "tags"

    @property
    def has_spans(self) -> bool:
        return self.labels.scheme is not None

    def chain(self, scores: Scores, documents: Sequence[Document]) -> ChainBatch:
        return scores.chain(joined_bounds(documents), self.labels.constraints)

    def annotate(self, documents: Sequence[Document], chain: ChainBatch, wanted: Wanted) -> list[Document]:
        tags = self.labels.decode(chain.viterbi()[0], chain.offsets)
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
        return {"name": self.name, "labels": asdict(self.labels)}

    @classmethod
    def restore(cls, settings: dict[str, Any]) -> Self:
        stored = settings["labels"]
        scheme, inner_scheme = (
            None if stored[key] is None else record(Scheme, stored[key]) for key in ("scheme", "inner_scheme")
        )
        labels = LabelSet(tuple(stored["names"]), scheme, inner_scheme)
        require(all(isinstance(name, str) for name in (settings["name"], *labels.names)), "a label is not text")
        require(0 < len(labels) <= MAX_LABELS, "it has too few or too many labels")
        require((scheme is None) == (inner_scheme is None), "its tag scheme is invalid")
        return cls(labels, settings["name"])
