"""A text a line, with spans between two <> or between <TYPE> and </TYPE>."""

import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from functools import partial

from chainfield.data.formats.label_names import LabelNames
from chainfield.data.formats.request import ReadRequest, WriteRequest
from chainfield.data.formats.text import documents_of, split_lines
from chainfield.data.lines import read_lines
from chainfield.document import Document, Span
from chainfield.errors import DataWarning, InputError, counted
from chainfield.runtime.files import PathLike, display_name

_NAME = r"\w[\w.:/-]*"
_LINE_BREAK = re.compile(r"[\r\n]")
_MARKER = re.compile(rf"<(?:(/?)({_NAME}))?>")
# Only what would read as a marker is escaped, so that all other text stays just as it is.
_TAIL = rf"(?=(?:/?{_NAME})?>)"
_TO_ESCAPE = re.compile(rf"(<|&(?:amp;)*lt;){_TAIL}")
# Beside <> markers, a name that is never closed is text already.
_TO_ESCAPE_BESIDE_UNNAMED = re.compile(rf"(<(?=[/>])|&(?:amp;)*lt;){_TAIL}")
_ESCAPED = re.compile(rf"&((?:amp;)*)lt;{_TAIL}")


def read(path: PathLike, request: ReadRequest) -> Iterator[Document]:
    """The lines' text and spans, without the markers."""
    source, has_unnamed = display_name(path), False
    for lines, first_line in read_lines(path, request.encoding):
        has_unnamed = has_unnamed or any("<>" in line for line in lines)
        parsed = []
        for number, line in enumerate(lines, first_line):
            # Beside <> markers, <o> is more likely a face than a marker, unless it is closed.
            closed = {name for closes, name in _MARKER.findall(line) if closes}
            names = request.span_types if request.span_types is not None else closed if has_unnamed else None
            try:
                parsed.append(_parse(line, names))
            except InputError as error:
                raise InputError.at(source, number, str(error)) from None
        yield from documents_of(parsed, source, first_line, request)


def write_all(documents: Iterable[Document], request: WriteRequest) -> Iterator[bytes]:
    """A line for each line of the texts, with markers round their spans."""
    names, split = LabelNames("inline", partial(re.sub, r"^\W|[^\w.:/-]", "_")), 0
    for document in documents:
        split += sum(bool(_LINE_BREAK.search(document.text, span.start, span.end)) for span in document.spans)
        yield _write(document, names)
    if split:
        problem = f"inline has a text a line, so it splits {counted(split, 'span')} at a line break."
        warnings.warn(f"{problem} Pass --to jsonl to keep them whole.", DataWarning, stacklevel=2)


def _write(document: Document, names: LabelNames) -> bytes:
    lines = []
    for _, text, spans in split_lines(document):
        parts, position = [], 0
        is_unnamed = spans and not any(span.label for span in spans)
        escape = partial(_escape, _TO_ESCAPE_BESIDE_UNNAMED if is_unnamed else _TO_ESCAPE)
        for span in spans:
            name = names[span.label]
            opening, closing = f"<{name}>", f"</{name}>" if name else "<>"
            parts += [escape(text[position : span.start]), opening, escape(text[span.start : span.end]), closing]
            position = span.end
        lines.append(f"{''.join(parts)}{escape(text[position:])}\n")
    return "".join(lines).encode()


def _parse(line: str, names: Collection[str] | None) -> tuple[str, list[Span]]:
    parts: list[str] = []
    spans: list[Span] = []
    opened: list[tuple[str, int]] = []
    length = position = 0
    for marker in _MARKER.finditer(line):
        closes, name = marker.groups("")
        if name and names is not None and name not in names:
            continue
        parts.append(_unescape(line[position : marker.start()]))
        length, position = length + len(parts[-1]), marker.end()
        if not (closes or (not name and opened and not opened[-1][0])):
            opened.append((name, length))
        elif opened and opened[-1][0].lower() == name.lower():
            name, start = opened.pop()
            spans.append(Span(start, length, name))
        else:
            raise InputError(f"{marker[0]} closes no open marker. Open it, or write &lt; for a < that is text.")
    if opened:
        name = opened[-1][0]
        closing = f"</{name}>" if name else "another <>"
        raise InputError(f"<{name}> is not closed. Add {closing} on this line, or write &lt; for a < that is text.")
    return "".join(parts) + _unescape(line[position:]), spans


def _escape(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: "&lt;" if match[1] == "<" else f"&amp;{match[1][1:]}", text)


def _unescape(text: str) -> str:
    return _ESCAPED.sub(lambda match: f"&{match[1][4:]}lt;" if match[1] else "<", text)
