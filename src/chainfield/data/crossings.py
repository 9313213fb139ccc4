"""Where the spans of training data run over what would otherwise end a sentence."""

from collections.abc import Iterator, Sequence

import numpy as np
import regex

from chainfield.data.normalize import normalize
from chainfield.data.tokenize import Tokenizer, stop_before
from chainfield.document import WORD, Document, Span
from chainfield.labels import TokenSpans, is_span_tag

_STOP = regex.compile(r"[\p{Sentence_Terminal}…]")
_LINE_BREAK = regex.compile(r"[\n\r\x85\u2028\u2029]")
_AT_STOPS = Tokenizer(breaks="none", unwraps=True)
_AT_BREAKS = {kind: Tokenizer(cuts_at_stops=False, breaks=kind, unwraps=True) for kind in ("line", "paragraph")}


def crossings_in(documents: Sequence[Document]) -> tuple[list[str], list[str]]:
    """Each stop inside a span, as `stop_before` gives it; and which values of `Tokenizer.breaks` would cut a span."""
    stops: list[str] = []
    breaks: set[str] = set()
    for text in _texts_with_spans(documents):
        # Few spans hold a stop or a line break, so few texts are cut here.
        inside = " ".join(text.text[span.start : span.end] for span in text.spans)
        if _STOP.search(normalize(inside)):
            stops += [stop_before(text.text, end) for end in _sentence_ends_in_spans(_AT_STOPS(text))]
        if _LINE_BREAK.search(inside):
            unseen = _AT_BREAKS.keys() - breaks
            breaks |= {kind for kind in unseen if _sentence_ends_in_spans(_AT_BREAKS[kind](text))}
    return stops, sorted(breaks)


def _texts_with_spans(documents: Sequence[Document]) -> Iterator[Document]:
    """The raw documents; and of ready words, each span that has a stop, as the raw text that it may come as."""
    for document in documents:
        if document.is_raw:
            yield document
        elif document.labels and document.unit == "word" and all(map(is_span_tag, document.labels.values)):
            words, spans = document.columns[WORD], TokenSpans.from_tags(document.labels, document.sentence_bounds)
            has_stop = np.array([_STOP.search(word) is not None for word in words.values], bool)[words.codes]
            stops_before = np.append(0, np.cumsum(has_stop))
            chosen = stops_before[spans.ends - 1] > stops_before[spans.starts]
            for start, end in zip(spans.starts[chosen].tolist(), spans.ends[chosen].tolist(), strict=True):
                text = " ".join(words[start:end])
                yield Document.from_text(text, [Span(0, len(text), "")])


def _sentence_ends_in_spans(document: Document) -> list[int]:
    """Where each sentence ends that has a span in common with the next."""
    bounds = document.sentence_bounds[1:-1]
    ends, next_starts = document.offsets[bounds - 1, 1], document.offsets[bounds, 0]
    firsts = np.searchsorted(ends, [span.start for span in document.spans], "right").tolist()
    stops = np.searchsorted(next_starts, [span.end for span in document.spans]).tolist()
    return [int(end) for first, stop in zip(firsts, stops, strict=True) for end in ends[first:stop]]
