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

RAW_SCHEME = Scheme("IOB2")
_CHANGES = {
    "moved": "did not fall on token bounds, and now cover the tokens that they touch",
    "overlap": "overlap or lie inside a longer span, and are left out",
    "empty": "cover no token, and are left out",
    "cut": "run over the end of a line, and are cut there. To keep them whole, leave out --sentences",
}


def as_tagged_tokens(documents: Sequence[Document], tokenizer: Tokenizer) -> list[Document]:
    """Labelled documents, with raw text cut into tokens and its spans as tags. Warns of the spans that change."""
    changes: Counter[str] = Counter()
    tagged = [
        with_tags(tokenizer(document), changes) if document.is_raw else replace(document, unit=tokenizer.unit)
        for document in documents
    ]
    total = sum(len(document.spans) for document in documents if document.is_raw)
    for change, description in _CHANGES.items():
        if changes[change]:
            warnings.warn(f"{changes[change]:,} of {total:,} spans {description}.", DataWarning, stacklevel=3)
    return tagged


def with_tags(document: Document, changes: Counter[str], scheme: Scheme = RAW_SCHEME) -> Document:
    """A tokenised document with tags for its spans. A span that runs over the end of a sentence becomes two.

    A span covers every token that it touches. Of spans that share a token, the longest is kept.
    """
    offsets, spans = document.offsets, list(dict.fromkeys(document.spans))
    starts = np.searchsorted(offsets[:, 1], [span.start for span in spans], "right")
    ends = np.searchsorted(offsets[:, 0], [span.end for span in spans], "left")
    taken, kept = bytearray(len(document)), []
    for number in sorted(range(len(spans)), key=lambda n: (spans[n].start - spans[n].end, spans[n].start)):
        span, first, stop = spans[number], starts[number], ends[number]
        if first >= stop or span.start == span.end:
            changes["empty"] += 1
        elif taken.find(1, first, stop) >= 0:
            changes["overlap"] += 1
        else:
            taken[first:stop] = b"\1" * (stop - first)
            changes["moved"] += int(offsets[first, 0] != span.start or offsets[stop - 1, 1] != span.end)
            kept.append(number)
    kept.sort(key=starts.__getitem__)
    aligned = TokenSpans(starts[kept], ends[kept], Column.of(spans[number].label for number in kept))
    bounds = document.sentence_bounds
    tags = scheme.tags_for(aligned, bounds)
    is_cut = np.searchsorted(bounds, aligned.starts, "right") != np.searchsorted(bounds, aligned.ends)
    if is_cut.any():
        changes["cut"] += int(is_cut.sum())
        tags = scheme.respell(tags, bounds)
    return replace(document, labels=tags)


def token_spans(document: Document) -> list[Span]:
    """Plain tags as spans, one for each token."""
    confidences = [None] * len(document) if document.confidences is None else document.confidences.tolist()
    return list(map(Span, *document.offsets.T.tolist(), map(as_one_cell, document.tags), confidences))
