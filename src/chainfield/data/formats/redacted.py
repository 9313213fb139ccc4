"""Text with `[LABEL]` in place of each span. It can only be written.

Nothing but the text is written, since a record's other fields may repeat what was removed.
"""

import codecs
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate

from chainfield.data.formats.request import WriteRequest
from chainfield.data.formats.text import TextLines
from chainfield.document import Document, Span
from chainfield.runtime.files import BYTE_ORDER_MARK


def write_all(documents: Iterable[Document], request: WriteRequest) -> Iterator[bytes]:
    """A plain text file keeps every other byte. Other input gives its texts, each with a line end."""
    encoder = codecs.getincrementalencoder(request.encoding or "utf-8")("backslashreplace")
    for document in documents:
        if isinstance(document.original, TextLines):
            lines = document.original.as_written
            yield encoder.encode(redact("".join(lines), _in_written_lines(document, lines)))
        elif document.text or document.is_one_text:
            yield encoder.encode(redact(document.text, document.spans) + "\n")
    yield encoder.encode("", final=True)


def redact(text: str, spans: Iterable[Span]) -> str:
    """The text without the spans. Spans that overlap go as one, under the label of the first and longest."""
    parts, removed_until = [], 0
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if span.start >= removed_until:
            parts += [text[removed_until : span.start], f"[{span.label or 'REDACTED'}]"]
        removed_until = max(removed_until, span.end)
    return "".join([*parts, text[removed_until:]])


def _in_written_lines(document: Document, written: tuple[str, ...]) -> list[Span]:
    """The document's spans, counted in the lines of the file. Those may end in CRLF, and the first may have a mark."""
    starts = [0, *accumulate(len(line) + 1 for line in document.text.split("\n"))]
    written_starts = [0, *accumulate(map(len, written))]
    if written[0].startswith(BYTE_ORDER_MARK) and not document.text.startswith(written[0].rstrip("\r\n")):
        written_starts[0] = 1

    def moved(position: int) -> int:
        line = bisect_right(starts, position) - 1
        return written_starts[line] + position - starts[line]

    return [Span(moved(span.start), moved(span.end), span.label) for span in document.spans]
