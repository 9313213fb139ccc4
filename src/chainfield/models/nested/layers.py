"""Spans that overlap, sorted into layers in which none do (Alex, Haddow and Grover, 2007).

The first layer is what a document's tags spell. Each later one takes the longest spans that are left.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from chainfield.data.alignment import token_ranges, without_overlaps
from chainfield.document import Column, Document, first_tokens, joined_bounds, joined_labels
from chainfield.errors import LimitError
from chainfield.labels import TokenSpans
from chainfield.native.jit import Array
from chainfield.runtime.limits import MAX_SPAN_LAYERS

# A span's first token, the token after its last, and its type.
Triple = tuple[int, int, str]


@dataclass(frozen=True, eq=False)
class Regions:
    """R runs of tokens in which to look for the next layer. Each is a sequence of the inner chain."""

    starts: Array  # (R,), rising
    ends: Array  # (R,)

    @classmethod
    def around(cls, layer: TokenSpans, sentence_bounds: Array, whole_sentences: bool) -> Self:
        """The spans of a layer, or the sentences that have them."""
        if not whole_sentences:
            return cls(layer.starts, layer.ends)
        sentences = np.unique(np.searchsorted(sentence_bounds, layer.starts, "right")) - 1
        return cls(sentence_bounds[sentences], sentence_bounds[sentences + 1])

    @cached_property
    def offsets(self) -> Array:
        """(R + 1,): where each starts when they are laid end to end."""
        offsets = np.zeros(len(self.starts) + 1, np.int64)
        (self.ends - self.starts).cumsum(out=offsets[1:])
        return offsets

    @cached_property
    def tokens(self) -> Array:
        """(n,): their tokens, laid end to end."""
        return np.arange(self.offsets[-1]) + (self.starts - self.offsets[:-1]).repeat(self.ends - self.starts)

    def hold(self, spans: TokenSpans) -> Array:
        """(M,) bool: which spans lie within one region."""
        return spans.ends <= np.append(0, self.ends)[np.searchsorted(self.starts, spans.starts, "right")]

    def packed(self, spans: TokenSpans) -> TokenSpans:
        """Spans that they hold, counted among `tokens`."""
        starts = self.tokens.searchsorted(spans.starts)
        return TokenSpans(starts, starts + spans.ends - spans.starts, spans.types)

    def unpacked(self, spans: TokenSpans) -> TokenSpans:
        """The reverse of `packed`."""
        return TokenSpans(self.tokens[spans.starts], self.tokens[spans.ends - 1] + 1, spans.types)


def layers_of(documents: Sequence[Document], whole_sentences: bool) -> tuple[list[TokenSpans], int]:
    """The layers of tagged documents laid end to end, and how many spans are in none.

    A span is in none if it crosses the edge of a longer one, unless the regions are `whole_sentences`.
    """
    bounds = joined_bounds(documents)
    layers, left_out = [TokenSpans.from_tags(joined_labels(documents), bounds)], 0
    rest = _as_spans(sorted(set(_on_tokens(documents)) - set(triples(layers[0]))))
    rest = rest.select(np.flatnonzero(Regions(bounds[:-1], bounds[1:]).hold(rest)))
    while True:
        is_held = Regions.around(layers[-1], bounds, whole_sentences).hold(rest)
        left_out += int(np.count_nonzero(~is_held))
        rest = rest.select(np.flatnonzero(is_held))
        if not len(rest.starts):
            return layers, left_out
        if len(layers) == MAX_SPAN_LAYERS:
            raise _too_deep(documents, int(rest.starts[0]))
        kept = without_overlaps(rest.starts, rest.ends, rest.ends - rest.starts)
        layers.append(rest.select(kept))
        rest = rest.select(np.setdiff1d(np.arange(len(rest.starts)), kept))


def triples(spans: TokenSpans) -> list[Triple]:
    """Each span as a value that a set can hold."""
    return list(zip(spans.starts.tolist(), spans.ends.tolist(), spans.types, strict=True))


def _on_tokens(documents: Sequence[Document]) -> Iterator[Triple]:
    for document, first in zip(documents, first_tokens(documents), strict=False):
        if document.spans:
            starts, ends = token_ranges(document, document.spans)
            for span, start, end in zip(document.spans, starts.tolist(), ends.tolist(), strict=True):
                if start < end:
                    yield first + start, first + end, span.label


def _as_spans(spans: list[Triple]) -> TokenSpans:
    starts, ends = np.array([span[:2] for span in spans], np.int64).reshape(-1, 2).T
    return TokenSpans(starts, ends, Column.of(span[2] for span in spans))


def _too_deep(documents: Sequence[Document], token: int) -> LimitError:
    ranges = zip(documents, pairwise(first_tokens(documents)), strict=True)
    document = next(document for document, (_, stop) in ranges if token < stop)
    problem = f"more than {MAX_SPAN_LAYERS} spans lie on one another, and that is the limit. Remove some."
    return LimitError(str(document.error(problem)))
