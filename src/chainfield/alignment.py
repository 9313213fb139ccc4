"""Character spans as tags on tokens, and back."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from chainfield.distributed import ALONE, Ranks
from chainfield.document import WORD, Column, Document, Span
from chainfield.errors import DataWarning, InputError
from chainfield.labels import Scheme, TokenSpans
from chainfield.tokenize import Tokenizer, abbreviations_in, count_unspaced

RAW_SCHEME = Scheme("IOB2")
_CHANGES = {
    "moved": "did not fall on token bounds, and now cover the tokens that they touch",
    "overlap": "overlap or lie inside a longer span, and are left out",
    "empty": "cover no token, and are left out",
}
_SAMPLE_DOCUMENTS = 2000
# Where more of the spans than this cut through a word, words are the wrong unit.
_CUT_WORD_SHARE = 0.1


def prepare(documents: Sequence[Document], unit: str | None, ranks: Ranks = ALONE) -> tuple[list[Document], Tokenizer]:
    """Labelled documents as tagged tokens, and the tokeniser for text that comes later. Warns of changed spans."""
    if unit not in (None, "word", "char"):
        raise InputError(f"{unit!r} is not a unit. Choose word or char.")
    raw, ready = [doc for doc in documents if doc.is_raw], [doc for doc in documents if not doc.is_raw]
    words, counts = Column.concatenate([document.columns[WORD] for document in ready]), Counter[str]()
    for own in ranks.gather(dict(zip(words.values, np.bincount(words.codes).tolist(), strict=False))):
        counts.update(own)
    if counts:
        tokenizer = Tokenizer.imitating(counts, _unit_of_tokens(counts, documents[0], unit))
    else:
        inside = abbreviations_in(document.text[span.start : span.end] for document in raw for span in document.spans)
        tokenizer = Tokenizer(unit or _unit_of_text(raw, ranks), abbreviations=tuple(ranks.union(inside)))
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


def _unit_of_tokens(words: Iterable[str], first: Document, wanted: str | None) -> str:
    has_words = any(len(word) != 1 for word in words)
    if wanted == "char" and has_words:
        raise first.error("these tokens are already words, so --unit char cannot apply. Leave it out.")
    if wanted == "word" and first.unit == "char":
        raise first.error("this format is tagged by character, so --unit word cannot apply. Leave it out.")
    return wanted or ("word" if has_words else "char")


def _unit_of_text(documents: Sequence[Document], ranks: Ranks) -> str:
    sizes = ranks.gather(len(documents))
    step = 1 + sum(sizes) // _SAMPLE_DOCUMENTS
    sample = "".join(document.text[:1000] for document in documents[-sum(sizes[: ranks.rank]) % step :: step])
    cuts = [
        any(0 < end < len(document.text) and document.text[end - 1 : end + 1].isalnum() for end in (s.start, s.end))
        for document in documents
        for s in document.spans
    ]
    counts = count_unspaced(sample), sum(map(str.isalpha, sample)), sum(cuts), len(cuts)
    unspaced, letters, cut_spans, spans = ranks.sum(np.array(counts, np.int64))
    # One slip in a small file is no reason to change the unit.
    return "char" if 3 * unspaced > letters or cut_spans > 1 + _CUT_WORD_SHARE * spans else "word"
