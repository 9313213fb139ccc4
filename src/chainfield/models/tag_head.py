"""The head of a chain whose labels are a tag for each token: plain tags, or span tags such as B-PER."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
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
        tags, token_spans = self._best(chain, wanted)
        spans = confidences = None
        if wanted.confidence:
            confidences = tag_probabilities(chain, self.labels, tags) if chain.token_count else np.empty(0)
            if token_spans is not None:
                spans = token_spans.in_texts(documents, span_probabilities(chain, self.labels, token_spans).tolist())
        elif token_spans is not None and wanted.spans:
            spans = token_spans.in_texts(documents)
        tagged: list[Document] = []
        first = 0
        for document in documents:
            stop, found = first + len(document), document.spans if spans is None else spans[len(tagged)]
            document = document.replace(labels=Column(tags.values, tags.codes[first:stop]), spans=found)
            tagged.append(document if confidences is None else document.replace(confidences=confidences[first:stop]))
            first = stop
        if wanted.nbest:
            rankings = iter(alternatives_of(chain, self.labels, wanted.nbest, documents))
            for number, document in enumerate(tagged):
                sentence_count = len(document.sentence_bounds) - 1 if len(document) else 0
                tagged[number] = document.replace(alternatives=list(islice(rankings, sentence_count)))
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
        column_schemes = tuple(None if one is None else record(Scheme, one) for one in stored.get("column_schemes", ()))
        labels = LabelSet(
            tuple(stored["names"]), scheme, inner_scheme, column_schemes, bool(stored.get("allows_any_path"))
        )
        require(all(isinstance(name, str) for name in (settings["name"], *labels.names)), "a label is not text")
        require(0 < len(labels) <= MAX_LABELS, "it has too few or too many labels")
        require((scheme is None) == (inner_scheme is None), "its tag scheme is invalid")
        return cls(labels, settings["name"], float(settings.get("least_label_probability", 0.0)))

    def _best(self, chain: ChainBatch, wanted: Wanted) -> tuple[Column, TokenSpans | None]:
        """The tags; and the spans that they spell, unless nobody needs those."""
        labels, scheme, least = self.labels, self.labels.scheme, self.least_label_probability
        if scheme is not None and wanted.min_confidence is not None and chain.token_count:
            spans = likely_spans(chain, labels, wanted.min_confidence)
            return scheme.tags_for(spans, chain.offsets), spans
        path = chain.viterbi()[0]
        tags = labels.decode(path, chain.offsets)
        if scheme is None or not (wanted.spans or wanted.confidence or least):
            return tags, None
        spans = TokenSpans.from_tags(tags, chain.offsets)
        kept = without_doubtful_spans(chain, path, spans, least) if least else spans
        return tags if kept is spans else scheme.tags_for(kept, chain.offsets), kept
