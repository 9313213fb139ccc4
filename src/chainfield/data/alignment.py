"""Character spans as tags on tokens, and back."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chainfield.data.label_columns import as_one_cell
from chainfield.data.tokenize import Tokenizer
from chainfield.document import Column, Document, Span
from chainfield.errors import DataWarning
from chainfield.labels import Scheme, TokenSpans
from chainfield.native.jit import Array

RAW_SCHEME = Scheme("IOB2")
_CHANGES = {
    "moved": "did not fall on token bounds, and now cover the tokens that they touch",
    "overlap": "overlap or lie inside a longer span, and are left out",
    "empty": "cover no token, and are left out",
    "cut": "run over the end of a line, and are cut there. To keep them whole, leave out --sentences",
}


def as_tagged_tokens(documents: Sequence[Document], tokenizer: Tokenizer, keeps_nested: bool = False) -> list[Document]:
    """Labelled documents, with raw text cut into tokens and its spans as tags. Warns of the spans that change.

    With `keeps_nested`, the caller takes the spans that tags cannot spell from `Document.spans`.
    """
    changes: Counter[str] = Counter()
    tagged = [
        with_tags(tokenizer(document), changes) if document.is_raw else replace(document, unit=tokenizer.unit)
        for document in documents
    ]
    total = sum(len(document.spans) for document in documents if document.is_raw)
    for change, description in _CHANGES.items():
        if changes[change] and not (keeps_nested and change == "overlap"):
            warnings.warn(f"{changes[change]:,} of {total:,} spans {description}.", DataWarning, stacklevel=3)
    return tagged


def with_tags(document: Document, changes: Counter[str], scheme: Scheme = RAW_SCHEME) -> Document:
    """A tokenised document with tags for its spans. A span that runs over the end of a sentence becomes two.

    A span covers every token that it touches. Of spans that share a token, the longest is kept.
    """
    # By label too, so that of two labels on the same words it is always the same one that is kept.
    spans = sorted(dict.fromkeys(document.spans), key=lambda span: (span.start, span.label))
    starts, ends = token_ranges(document, spans)
    kept = without_overlaps(starts, ends, np.array([span.end - span.start for span in spans]))
    empty = int(np.count_nonzero(starts >= ends))
    covered = zip(document.offsets[starts[kept], 0].tolist(), document.offsets[ends[kept] - 1, 1].tolist(), strict=True)
    moved = sum(edges != (spans[number].start, spans[number].end) for number, edges in zip(kept, covered, strict=True))
    changes.update(empty=empty, overlap=len(spans) - len(kept) - empty, moved=moved)
    aligned = TokenSpans(starts[kept], ends[kept], Column.of(spans[number].label for number in kept))
    bounds = document.sentence_bounds
    tags = scheme.tags_for(aligned, bounds)
    is_cut = np.searchsorted(bounds, aligned.starts, "right") != np.searchsorted(bounds, aligned.ends)
    if is_cut.any():
        changes["cut"] += int(is_cut.sum())
        tags = scheme.respell(tags, bounds)
    return replace(document, labels=tags)


def token_ranges(document: Document, spans: Sequence[Span]) -> tuple[Array, Array]:
    """(M,) twice: the first token that each span touches, and the one after its last. Those may be the same."""
    offsets = document.offsets
    starts = np.searchsorted(offsets[:, 1], [span.start for span in spans], "right")
    ends = np.searchsorted(offsets[:, 0], [span.end for span in spans], "left")
    return starts, np.where(np.array([span.start < span.end for span in spans], bool), ends, starts)


def without_overlaps(starts: Array, ends: Array, merits: Array) -> Array:
    """The numbers of some ranges, in the order of the text. Of two that overlap, the better or else the first stays."""
    firsts, stops = starts.tolist(), ends.tolist()
    taken, kept = bytearray(max(stops, default=0)), []
    for number in np.argsort(-merits, kind="stable").tolist():
        first, stop = firsts[number], stops[number]
        if first < stop and taken.find(1, first, stop) < 0:
            taken[first:stop] = b"\1" * (stop - first)
            kept.append(number)
    return np.array(sorted(kept, key=firsts.__getitem__), np.int64)


def token_spans(document: Document) -> list[Span]:
    """Plain tags as spans, one for each token."""
    confidences = [None] * len(document) if document.confidences is None else document.confidences.tolist()
    return list(map(Span, *document.offsets.T.tolist(), map(as_one_cell, document.tags), confidences, document.tokens))
