"""XML records, as AnyStyle and usaddress publish them: each child of the root is a text, and its elements are spans.

No DTD is fetched, and a file that declares an entity is refused.
"""

import re
import warnings
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, chain
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from chainfield.data.formats.extras import Extras
from chainfield.data.formats.jsonl import parts_of
from chainfield.data.formats.label_names import LabelNames
from chainfield.data.formats.request import ReadRequest, WriteRequest
from chainfield.data.tokenize import count_unspaced
from chainfield.document import Document, Span
from chainfield.errors import DataWarning, InputError, OutputError, counted, first_few
from chainfield.runtime.files import PIECE_BYTES, STANDARD_INPUT, PathLike, display_name, open_input, read_pieces

_MAX_DEPTH = 64
_WHITE_SPACE = " \t\r\n"
_RUN_OF_SPACE = re.compile(r"[ \t\r\n]{2,}|\n")
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_KEEPS_SPACE = {"xml:space": "preserve"}
_USUAL_REMEDY = "Close each element, write &amp; for & and &lt; for <, and check --encoding."
_REMEDIES = {
    expat.errors.XML_ERROR_JUNK_AFTER_DOC_ELEMENT: "Put all the records in one root element.",
    expat.errors.XML_ERROR_UNDEFINED_ENTITY: "Write the character itself, or its number, as &#160; for &nbsp;.",
}


@dataclass(frozen=True)
class Element:
    """A start tag."""

    name: str
    attributes: dict[str, str] = field(default_factory=dict)

    def start_tag(self) -> str:
        """As it is written."""
        attributes = "".join(f" {name}={quoteattr(value)}" for name, value in self.attributes.items())
        return f"<{self.name}{attributes}>"


@dataclass(frozen=True)
class XmlRecord:
    """The `original` of a document: the elements around its text."""

    root: Element = field(default_factory=partial(Element, "dataset"))
    record: Element = field(default_factory=partial(Element, "sequence"))
    span_attributes: int = 0  # how many its spans had


def read(path: PathLike, request: ReadRequest) -> Iterator[Document]:
    """A document for each child of the root, as the file is read."""
    reader = _Reader(display_name(path), request.labelled)
    for piece in chain(_pieces(path, request.encoding), [b""]):
        yield from reader.feed(piece)
    if request.labelled and len(reader.span_names) == 1 and reader.span_attribute_names:
        [name], attributes = reader.span_names, first_few(sorted(reader.span_attribute_names), 3)
        problem = f"every span gets the label {name}, since attributes ({attributes}) are not read."
        remedy = "If one of them is the label, name each element by it."
        warnings.warn(f"{display_name(path)}: {problem} {remedy}", DataWarning, stacklevel=2)


def extras(document: Document, request: ReadRequest) -> Extras:
    """The attributes, which no other format has a place for."""
    original = document.original_as(XmlRecord)
    count = len(original.record.attributes.keys() - _KEEPS_SPACE.keys()) + original.span_attributes
    return Extras(others=+Counter({"attributes of elements": count}))


def write_all(documents: Iterable[Document], request: WriteRequest) -> Iterator[bytes]:
    """One file, with the first document's root. Documents from other formats get AnyStyle's elements."""
    names, root, crossing = LabelNames("xml", _element_name), None, list[Span]()
    yield b'<?xml version="1.0" encoding="UTF-8"?>\n'
    for document in documents:
        original = document.original if isinstance(document.original, XmlRecord) else XmlRecord()
        if root is None:
            root = original.root
            yield f"{root.start_tag()}\n".encode()
        for part in parts_of(document, request):
            if odd := _NOT_IN_XML.search(part.text):
                raise OutputError(f"{document.source}: XML cannot hold the character {odd[0]!r}. Pass --to jsonl.")
            record = original.record
            if _looks_laid_out(part.text, part.spans):
                record = replace(record, attributes=record.attributes | _KEEPS_SPACE)
            content = _marked_up(part.text, part.spans, names, crossing)
            yield f"  {record.start_tag()}{content}</{record.name}>\n".encode()
    yield b"<dataset/>\n" if root is None else f"</{root.name}>\n".encode()
    if crossing:
        problem = f"left out {counted(len(crossing), 'span')} that XML cannot hold, since elements cannot cross."
        warnings.warn(f"{problem} Pass --to jsonl to keep them.", DataWarning, stacklevel=2)


def _pieces(path: PathLike, encoding: str | None) -> Iterator[str | bytes]:
    """Bytes where possible, so that the parser follows the encoding that the file declares."""
    if encoding is not None or path == STANDARD_INPUT:
        yield from read_pieces(path, encoding)
        return
    try:
        with open_input(path) as stream:
            yield from iter(partial(stream.read, PIECE_BYTES), b"")
    except OSError as error:
        raise InputError.at(display_name(path), None, f"cannot read it ({error.strerror}). Check the path.") from None


@dataclass
class _Draft:
    """A record that is being read. Its spans count in `pieces`, until it ends."""

    line: int
    pieces: list[str] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    open_spans: list[int] = field(default_factory=list)  # places in `spans`
    joints: list[int] = field(default_factory=list)  # an empty piece before each outermost span
    has_loose_text: bool = False  # outside all its spans
    span_attributes: int = 0

    def document(self, keeps_space: bool) -> Document:
        if not (keeps_space or self.has_loose_text):
            # Both tools join such elements with spaces, so a file with no indentation means what one with it does.
            for joint in self.joints:
                self.pieces[joint] = "\n"
        text, offsets = "".join(self.pieces), [0, *accumulate(map(len, self.pieces))]
        spans = [Span(offsets[span.start], offsets[span.end], span.label) for span in self.spans]
        if not keeps_space:
            text, spans = _without_layout(text, spans)
        return Document.from_text(text, [span for span in spans if span.start < span.end])


class _Reader:
    """Turns the parser's events into documents."""

    def __init__(self, source: str, labelled: bool) -> None:
        self._source, self._labelled = source, labelled
        self.span_names, self.span_attribute_names = set[str](), set[str]()
        self._open: list[Element] = []  # the root, the record, and then spans
        self._draft = _Draft(1)
        self._finished: list[Document] = []
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.CharacterDataHandler = self._text
        # An entity is skipped where a DTD, which is not fetched, might have declared it. Its text would be lost.
        self._parser.EntityDeclHandler = self._parser.SkippedEntityHandler = self._refuse_entity

    def feed(self, piece: str | bytes) -> list[Document]:
        """The records that end in the next piece of the file. An empty piece is the file's end."""
        try:
            self._parser.Parse(piece, not piece)
        except InputError:
            raise
        except expat.ExpatError as error:
            problem = f"this is not well-formed XML ({expat.ErrorString(error.code)}, at character {error.offset + 1})."
            remedy = _REMEDIES.get(expat.ErrorString(error.code), _USUAL_REMEDY)
            raise InputError.at(self._source, error.lineno, f"{problem} {remedy}") from None
        except (LookupError, ValueError) as error:
            raise self._error(f"its encoding cannot be read ({error}). Name it with --encoding.") from None
        finished, self._finished = self._finished, []
        return finished

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._open.append(Element(name, attributes))
        depth, draft = len(self._open), self._draft
        if depth == 1 and name.rpartition(":")[2].lower() == "alto":
            raise self._error("this is a scan. Use `chainfield extract`, or pass --fields.")
        if depth > _MAX_DEPTH:
            raise self._error(f"its elements are nested more than {_MAX_DEPTH} deep. Give a flat list of records.")
        if depth == 2:
            self._draft = _Draft(self._parser.CurrentLineNumber)
        if depth == 3:
            draft.joints.append(len(draft.pieces))
            draft.pieces.append("")
        if depth >= 3:
            draft.open_spans.append(len(draft.spans))
            draft.spans.append(Span(len(draft.pieces), len(draft.pieces), name))
            draft.span_attributes += len(attributes)
            self.span_names.add(name)
            self.span_attribute_names.update(attributes)

    def _end(self, name: str) -> None:
        element, draft = self._open.pop(), self._draft
        if len(self._open) >= 2:
            place = draft.open_spans.pop()
            draft.spans[place] = Span(draft.spans[place].start, len(draft.pieces), name)
        elif self._open:
            root = self._open[0]
            document = draft.document((root.attributes | element.attributes).get("xml:space") == "preserve")
            original = XmlRecord(root, element, draft.span_attributes)
            document = replace(document, source=self._source, lines=np.array([draft.line]), original=original)
            self._finished.append(document if self._labelled else document.without_annotation())

    def _text(self, text: str) -> None:
        if len(self._open) >= 2:
            self._draft.pieces.append(text)
            self._draft.has_loose_text |= len(self._open) == 2
        elif text.strip():
            raise self._error(f"{text.strip()[:40]!r} stands in the root. Put each text in an element of its own.")

    def _refuse_entity(self, name: str, *_: object) -> None:
        raise self._error(f"it has the entity {name[:40]}, and entities are never expanded. Write its text instead.")

    def _error(self, problem: str) -> InputError:
        return InputError.at(self._source, self._parser.CurrentLineNumber, problem)


def _without_layout(text: str, spans: list[Span]) -> tuple[str, list[Span]]:
    """Trim the text and its spans, and make each line break with its indentation one space."""
    whole = _trimmed(Span(0, len(text), ""), text)
    pieces, position = [], whole.start
    # All that lies past resumes[i] moves back by shifts[i].
    resumes, shifts = [0], [whole.start]
    for run in _RUN_OF_SPACE.finditer(text, whole.start, whole.end):
        if "\n" in run[0]:
            is_unspaced = count_unspaced(text[run.start() - 1] + text[run.end()]) == 2
            gap = "" if is_unspaced else " "
            pieces += [text[position : run.start()], gap]
            position = run.end()
            resumes.append(position)
            shifts.append(shifts[-1] + len(run[0]) - len(gap))

    def moved(offset: int) -> int:
        return offset - shifts[bisect_right(resumes, offset) - 1]

    trimmed = (_trimmed(span, text) for span in spans)
    kept = [Span(moved(span.start), moved(span.end), span.label) for span in trimmed if span.start < span.end]
    return "".join([*pieces, text[position : whole.end]]), kept


def _trimmed(span: Span, text: str) -> Span:
    rest = text[span.start : span.end].lstrip(_WHITE_SPACE)
    start = span.end - len(rest)
    return Span(start, start + len(rest.rstrip(_WHITE_SPACE)), span.label)


def _looks_laid_out(text: str, spans: list[Span]) -> bool:
    """Whether reading would add or drop white space, unless it is told to keep it."""
    has_touching_spans = not {span.start for span in spans}.isdisjoint(span.end for span in spans)
    return has_touching_spans or "\n" in text or text != text.strip(_WHITE_SPACE)


def _marked_up(text: str, spans: list[Span], names: LabelNames, crossing: list[Span]) -> str:
    """The text with an element for each span. Those that cannot be elements are added to `crossing`."""
    pieces, position, open_spans = [], 0, list[Span]()
    end_of_text = Span(len(text), len(text), "")
    for span in [*sorted(spans, key=lambda span: (span.start, -span.end)), end_of_text]:
        while open_spans and open_spans[-1].end <= span.start:
            closed = open_spans.pop()
            pieces += [_escaped(text[position : closed.end]), f"</{names[closed.label]}>"]
            position = closed.end
        if open_spans and open_spans[-1].end < span.end:
            crossing.append(span)
        elif span is not end_of_text:
            pieces += [_escaped(text[position : span.start]), f"<{names[span.label]}>"]
            position = span.start
            open_spans.append(span)
    return "".join([*pieces, _escaped(text[position:])])


def _escaped(text: str) -> str:
    return escape(text, {"\r": "&#13;"})


def _element_name(label: str) -> str:
    name = re.sub(r"[^\w.:-]", "_", label) or "span"
    return name if name[0].isalpha() or name[0] == "_" else f"_{name}"
