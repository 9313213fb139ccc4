"""The head of the inner chain, which runs once for each layer of spans under the outermost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from chainfield.chain import ChainBatch
from chainfield.document import WORD, Column, Document, Span, joined_bounds, joined_labels
from chainfield.features.defaults import named
from chainfield.features.matrix import FeatureMatrix, Numbering
from chainfield.features.templates import Templates
from chainfield.labels import Scheme, TokenSpans
from chainfield.models.confidence import span_probabilities
from chainfield.models.interface import Scored, Wanted
from chainfield.models.nested.layers import Regions, Triple, layers_of, triples
from chainfield.models.tag_head import TagHead
from chainfield.native.jit import Array
from chainfield.runtime.limits import MAX_SPAN_LAYERS
from chainfield.runtime.store import require

# What the inner chain sees of the layer before. `outer.place` is B, I, E, S or O, and `outer.tag` adds the type.
# Models hold weights for these, so a change needs a new version of the head.
_OUTER_FEATURES = Templates(
    [
        *map(named, ["outer.tag[0]", "outer.type[0]", "outer.place[0]", "outer.tag[0] outer.length[0]"]),
        *map(named, ["outer.tag[0] outer.depth[0]", "outer.tag[-1] outer.tag[0] outer.tag[1]"]),
        *map(named, ["outer.tag[0] shape[0]", "outer.type[0] shape[0]", "outer.place[0] shape[0]"]),
        *map(named, ["outer.type[0] lower[0]", "outer.type[0] stem[0]", "outer.place[0] stem[0]"]),
        *map(named, ["outer.type[0] stem[-1]", "outer.type[0] suffix2[0]"]),
    ]
)
_LENGTHS = ["0", "1", "2", "3", "4", "5", "6+"]
INNER_SCHEME = Scheme("BIOES")


@dataclass(frozen=True)
class InnerHead(TagHead):
    """Adds spans to those of the head before it. A document's tags stay those of the outermost."""

    stored_as = "inner.v1"
    follows_others = True
    name: str = "inner"
    depth: int = 1  # the most layers that it adds
    whole_sentences: bool = False  # spans may cross the edge of another, so it looks round a span and not only in it

    def follow_up(self, documents: Sequence[Document], scored: Scored, wanted: Wanted) -> list[Document]:
        filled = [document for document in documents if len(document)]
        if not filled or not (wanted.spans or wanted.confidence):
            return list(documents)
        outer = TokenSpans.from_tags(joined_labels(filled), joined_bounds(filled))
        confidences = np.array([span.confidence for document in filled for span in document.spans])
        inner = self._inner_spans(scored, filled, outer, confidences if wanted.confidence else None, wanted)
        nested = [one.replace(spans=_merged(one.spans, added)) for one, added in zip(filled, inner, strict=True)]
        for rank in range(wanted.nbest):
            nested = self._with_inner_alternatives(scored, nested, rank)
        in_turn = iter(nested)
        return [next(in_turn) if len(document) else document for document in documents]

    def probabilities(self, documents: Sequence[Document], scored: Scored) -> dict[Triple, float]:
        """For each inner span of tagged documents laid end to end: its probability, given their own span round it."""
        layers, _ = layers_of(documents, self.whole_sentences)
        probabilities: dict[Triple, float] = {}
        for depth, (outer, inner) in enumerate(pairwise(layers), 1):
            chain, regions = self._chain_within(scored, outer, depth)
            of_layer = span_probabilities(chain, self.labels, regions.packed(inner))
            probabilities.update(zip(triples(inner), of_layer.tolist(), strict=True))
        return probabilities

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "depth": self.depth, "whole_sentences": self.whole_sentences}

    @classmethod
    def restore(cls, settings: dict[str, Any]) -> Self:
        head = replace(super().restore(settings), depth=settings["depth"], whole_sentences=settings["whole_sentences"])
        require(type(head.depth) is int and 0 < head.depth < MAX_SPAN_LAYERS, "its layers of spans are invalid")
        require(head.labels.scheme == head.labels.inner_scheme == INNER_SCHEME, "its inner tags are invalid")
        return head

    def _inner_spans(
        self, scored: Scored, documents: list[Document], layer: TokenSpans, confidences: Array | None, wanted: Wanted
    ) -> list[list[Span]]:
        """For each document, its spans in all the layers under `layer`."""
        found: list[list[Span]] = [[] for _ in documents]
        known = set(triples(layer))
        for depth in range(1, self.depth + 1):
            if not len(layer.starts):
                break
            chain, regions = self._chain_within(scored, layer, depth)
            packed = self._best(chain, Wanted(spans=True, min_confidence=wanted.min_confidence))[1]
            assert packed is not None
            is_new = [span not in known for span in triples(regions.unpacked(packed))]
            packed = packed.select(np.flatnonzero(is_new))
            outer, layer = layer, regions.unpacked(packed)
            known.update(triples(layer))
            if confidences is not None and len(layer.starts):
                # With this cap, a threshold that drops a span also drops what was found inside it.
                caps = _confidences_around(layer, outer, confidences)
                confidences = np.minimum(span_probabilities(chain, self.labels, packed), caps)
            in_texts = layer.in_texts(documents, None if confidences is None else confidences.tolist())
            for spans, added in zip(found, in_texts, strict=True):
                spans += added
        return found

    def _chain_within(self, scored: Scored, outer: TokenSpans, depth: int) -> tuple[ChainBatch, Regions]:
        regions = Regions.around(outer, scored.sentence_bounds, self.whole_sentences)
        added = scored.weigh(lambda number: outer_features(scored.words, outer, regions, depth, number))
        return scored.scores.of_tokens(regions.tokens, added).chain(regions.offsets, self.labels.constraints), regions

    def _with_inner_alternatives(self, scored: Scored, documents: list[Document], rank: int) -> list[Document]:
        """Each sentence's tagging of that rank gets the spans that are likeliest under its own."""
        rankings = [ranking for document in documents for ranking in document.alternatives or []]
        tags = Column.of(tag for ranking in rankings for tag in ranking[min(rank, len(ranking) - 1)].tags)
        outer = TokenSpans.from_tags(tags, joined_bounds(documents))
        for document, spans in zip(documents, self._inner_spans(scored, documents, outer, None, Wanted()), strict=True):
            first_characters = document.offsets[np.minimum(document.sentence_bounds[:-1], len(document) - 1), 0]
            for span in spans:
                ranking = (document.alternatives or [])[np.searchsorted(first_characters, span.start, "right") - 1]
                if rank < len(ranking):
                    ranking[rank] = replace(ranking[rank], spans=_merged(ranking[rank].spans, [span]))
        return documents


def outer_features(words: Column, outer: TokenSpans, regions: Regions, depth: int, number: Numbering) -> FeatureMatrix:
    """What the regions' tokens see of the layer before theirs. `words` are those of all tokens."""
    packed, count = regions.packed(outer), len(regions.tokens)
    tags = INNER_SCHEME.tags_for(packed, regions.offsets)
    lengths, sizes = np.zeros(count, np.int32), packed.ends - packed.starts
    lengths[Regions(packed.starts, packed.ends).tokens] = np.repeat(np.minimum(sizes, len(_LENGTHS) - 1), sizes)
    columns = {
        WORD: Column.of(words[regions.tokens]),
        "outer.tag": tags,
        "outer.place": Column([tag[0] for tag in tags.values], tags.codes),
        "outer.type": Column([tag[2:] for tag in tags.values], tags.codes),
        "outer.length": Column(_LENGTHS, lengths),
        "outer.depth": Column([str(depth)], np.zeros(count, np.int32)),
    }
    return _OUTER_FEATURES.features(columns, regions.offsets, number)


def _confidences_around(inner: TokenSpans, outer: TokenSpans, confidences: Array) -> Array:
    """(M,): for each inner span, the confidence of the first outer one that it overlaps; or 1."""
    first = np.minimum(np.searchsorted(outer.ends, inner.starts, "right"), len(outer.ends) - 1)
    overlaps = (outer.starts[first] < inner.ends) & (outer.ends[first] > inner.starts)
    return np.where(overlaps, confidences[first], 1.0)


def _merged(outer: list[Span], inner: list[Span]) -> list[Span]:
    """In the order of the text, with a span before those inside it."""
    return sorted([*outer, *inner], key=lambda span: (span.start, -span.end)) if inner else outer
