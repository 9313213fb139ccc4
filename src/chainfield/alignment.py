"""Character spans as tags on tokens, and back."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chainfield.document import WORD, Column, Document, Span
from chainfield.errors import DataWarning, InputError
from chainfield.labels import Scheme, TokenSpans
from chainfield.tokenize import Tokenizer, mostly_unspaced

RAW_SCHEME = Scheme("IOB2")
_CHANGES = {
    "moved": "did not fall on token bounds, and now cover the tokens that they touch",
    "overlap": "overlap or lie inside a longer span, and are left out",
    "empty": "cover no token, and are left out",
}
_SAMPLE_DOCUMENTS = 2000
# Where more of the spans than this cut through a word, words are the wrong unit.
_CUT_WORD_SHARE = 0.1


def prepare(documents: Sequence[Document], unit: str | None) -> tuple[list[Document], Tokenizer]:
    """Labelled documents as tagged tokens, and the tokeniser for text that comes later. Warns of changed spans."""
    if unit not in (None, "word", "char"):
        raise InputError(f"{unit!r} is not a unit. Choose word or char.")
    raw, ready = [doc for doc in documents if doc.is_raw], [doc for doc in documents if not doc.is_raw]
    if ready:
        unit = _unit_of_tokens(ready, unit)
        tokenizer = Tokenizer.imitating([replace(document, unit=unit) for document in ready])
    else:
        tokenizer = Tokenizer(unit or _unit_of_text(raw)).knowing_abbreviations(raw)
    changes: Counter[str] = Counter()
    prepared = [
        with_tags(tokenizer(document), changes) if document.is_raw else replace(document, unit=tokenizer.unit)
        for document in documents
    ]
    total = sum(len(document.spans) for document in raw)
    for change, description in _CHANGES.items():
        if changes[change]:
            warnings.warn(f"{changes[change]:,} of {total:,} spans {description}.", DataWarning, stacklevel=3)
    return prepared, tokenizer


def with_tags(document: Document, changes: Counter[str], scheme: Scheme = RAW_SCHEME) -> Document:
    """A tokenised document with tags for its spans. No sentence ends inside a span.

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
    bounds = bounds[np.searchsorted(aligned.starts, bounds) == np.searchsorted(aligned.ends, bounds, "right")]
    return replace(document, sentence_bounds=bounds, labels=scheme.tags_for(aligned, bounds))


def token_spans(document: Document) -> list[Span]:
    """Plain tags as spans, one for each token."""
    confidences = [None] * len(document) if document.confidences is None else document.confidences.tolist()
    return list(map(Span, *document.offsets.T.tolist(), document.tags, confidences))


def _unit_of_tokens(documents: Sequence[Document], wanted: str | None) -> str:
    wordy = next((doc for doc in documents if any(len(word) != 1 for word in doc.columns[WORD].values)), None)
    if wanted == "char" and wordy is not None:
        raise wordy.error("these tokens are already words, so --unit char cannot apply. Leave it out.")
    if wanted == "word" and documents[0].unit == "char":
        raise documents[0].error("this format is tagged by character, so --unit word cannot apply. Leave it out.")
    return wanted or ("word" if wordy is not None else "char")


def _unit_of_text(documents: Sequence[Document]) -> str:
    sample = documents[:: 1 + len(documents) // _SAMPLE_DOCUMENTS]
    if mostly_unspaced("".join(document.text[:1000] for document in sample)):
        return "char"
    cuts = [
        any(0 < end < len(text) and text[end - 1 : end + 1].isalnum() for end in (span.start, span.end))
        for document in sample
        for text in [document.text]
        for span in document.spans
    ]
    # One slip in a small file is no reason to change the unit.
    return "char" if sum(cuts) > 1 + _CUT_WORD_SHARE * len(cuts) else "word"
