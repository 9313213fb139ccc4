"""The head of a chain whose labels are a tag for each token: plain tags, or span tags such as B-PER."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np

from chainfield.chain import ChainBatch
from chainfield.document import Alternative, Column, Document, Span, joined_bounds
from chainfield.labels import LabelSet, Scheme, TokenSpans
from chainfield.models.confidence import ranked_tags, span_probabilities, tag_probabilities
from chainfield.models.interface import Head, Scores, Wanted
from chainfield.runtime.limits import MAX_LABELS
from chainfield.runtime.store import record, require

_Ranking = list[tuple[Column, float]]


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
        rankings = iter(ranked_tags(chain, self.labels, wanted.nbest) if wanted.nbest else ())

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
                sentences = document.sentences if len(document) else []
                pairs = zip(sentences, islice(rankings, len(sentences)), strict=True)
                answers["alternatives"] = [self._alternatives(document, *pair) for pair in pairs]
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

    def _alternatives(self, document: Document, sentence: slice, ranking: _Ranking) -> list[Alternative]:
        def spans_of(tags: Column) -> list[Span]:
            if not self.has_spans:
                return []
            found = TokenSpans.from_tags(tags, np.array([0, len(tags)]))
            shifted = replace(found, starts=found.starts + sentence.start, ends=found.ends + sentence.start)
            return shifted.in_text(document)

        return [Alternative(list(tags), probability, spans_of(tags)) for tags, probability in ranking]
