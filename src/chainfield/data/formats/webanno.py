"""WebAnno TSV 3, which WebAnno and INCEpTION export. One feature of one span layer is read, as text with spans."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from chainfield.data.formats.extras import Extras
from chainfield.data.formats.request import ReadRequest
from chainfield.data.lines import read_lines
from chainfield.document import Document, Span
from chainfield.errors import InputError
from chainfield.runtime.files import PathLike, display_name

FIRST_LINE = re.compile(r"\s*#FORMAT=WebAnno TSV 3")
# A sentence's number, a token's, and for part of a token a third; its offsets in UTF-16; its text; its cells.
_TOKEN = re.compile(r"(\d+)-\d+(\.\d+)?\t(\d{1,15})-(\d{1,15})\t([^\t]*)\t?(.*)")
_ANNOTATION = re.compile(r"((?:\\.|[^\\|\[])+)(?:\[(\d+)\])?")
_ESCAPED = re.compile(r"\\(.)")
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r"}
_NO_ANNOTATION, _NO_VALUE = "_", "*"


class _Feature(NamedTuple):
    layer: str
    name: str  # empty in a layer that has no features

    @property
    def title(self) -> str:
        return f"{self.layer}.{self.name}".rstrip(".")


@dataclass(frozen=True)
class _Token:
    start: int  # in the text that is made of the tokens
    end: int
    cells: list[str]
    line: int


def read(path: PathLike, request: ReadRequest) -> Iterator[Document]:
    """The file as one text, with a line for each sentence."""
    source = display_name(path)
    lines = [line for run, _ in read_lines(path, request.encoding) for line in run]
    features = _span_features(lines)
    text, tokens = _read_tokens(lines, len(features), source)
    spans, unread = list[Span](), Counter[str]()
    if request.labelled and tokens:
        used = [place for place in range(len(features)) if any(_has_value(token.cells[place]) for token in tokens)]
        chosen = _choose(features, used, request, source)
        spans = _spans(tokens, chosen, features[chosen].layer, source)
        unread.update({f"the feature {features[place].title}": 0 for place in used if place != chosen})
        if any(line.startswith(("#T_RL=", "#T_CH=")) for line in lines):
            unread["relations and chains"] = 0
    yield replace(Document.from_text(text, spans), source=source, original=unread)


def extras(document: Document, request: ReadRequest) -> Extras:
    """The names of the features and layers that were not read."""
    return Extras(others=document.original_as(Counter))


def _span_features(lines: list[str]) -> list[_Feature]:
    """One for each column of the span layers, which come before those of chains and relations."""
    features = []
    for line in lines:
        if line.startswith("#T_SP="):
            layer, *names = line.removeprefix("#T_SP=").strip().split("|")
            features += [_Feature(layer.rpartition(".")[2], name) for name in names or [""]]
    return features


def _read_tokens(lines: list[str], width: int, source: str) -> tuple[str, list[_Token]]:
    pieces: list[str] = []
    tokens: list[_Token] = []
    # Of the last whole token: its sentence, its text, and its offsets in the file.
    sentence, word, word_start, word_end = "", "", 0, 0
    length = 0
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.startswith("#"):
            continue
        match = _TOKEN.fullmatch(line)
        if match is None or len(cells := match[6].split("\t")) < width or not all(cells[:width]):
            problem = "this is no token of WebAnno TSV 3, with a cell for each feature. Export the document again."
            raise InputError.at(source, number, problem)
        start, end = int(match[3]), int(match[4])
        if match[2]:
            inner = [length - len(word) + _code_points(word, edge - word_start) for edge in (start, end)]
            tokens.append(_Token(min(inner), max(inner), cells, number))
            continue
        gap = "" if not pieces else "\n" if match[1] != sentence else " " if start > word_end else ""
        sentence, word, word_start, word_end = match[1], _unescaped(match[5]), start, end
        pieces.append(gap + word)
        length += len(pieces[-1])
        tokens.append(_Token(length - len(word), length, cells, number))
    return "".join(pieces), tokens


def _code_points(word: str, units: int) -> int:
    """How many of a word's characters fill so many units of UTF-16."""
    return len(word.encode("utf-16-le")[: 2 * max(units, 0)].decode("utf-16-le", "ignore"))


def _has_value(cell: str) -> bool:
    return cell != _NO_ANNOTATION and any(value != _NO_VALUE for value, _ in _ANNOTATION.findall(cell))


def _choose(features: list[_Feature], used: list[int], request: ReadRequest, source: str) -> int:
    """The column that --label names; else the type of named entities; else the only one that has values."""
    places = range(len(features))
    if request.label is not None:
        wanted = request.label.lower()
        named = [place for place in places if wanted in map(str.lower, (features[place].title, *features[place]))]
        found = [place for place in named if place in used] or named[:1]
    else:
        entities = [place for place in places if features[place] == ("NamedEntity", "value")]
        found = [place for place in entities if place in used] or used or entities or list(places[:1])
    if not features:
        raise InputError.at(source, None, "this WebAnno file has no span layer. Annotate it, and export it again.")
    if len(found) != 1:
        titles = ", ".join(features[place].title for place in found or places)
        raise InputError.at(source, None, f"name the WebAnno feature to learn with --label: one of {titles}.")
    return found[0]


def _spans(tokens: list[_Token], column: int, layer: str, source: str) -> list[Span]:
    """The tokens of one span share a number, as in PER[3]. A span with no value is named after its layer."""
    spans: dict[str | int, Span] = {}
    for token in tokens:
        if (cell := token.cells[column]) == _NO_ANNOTATION:
            continue
        annotations = list(_ANNOTATION.finditer(cell))
        if "|".join(match[0] for match in annotations) != cell:
            raise InputError.at(source, token.line, f"the cell {cell[:40]!r} is malformed. Write _, PER or PER[1].")
        for match in annotations:
            key = match[2] or len(spans)
            first = spans.get(key, token)
            label = layer if match[1] == _NO_VALUE else _unescaped(match[1])
            spans[key] = Span(min(first.start, token.start), max(first.end, token.end), label)
    return list(spans.values())


def _unescaped(text: str) -> str:
    return _ESCAPED.sub(lambda match: _CONTROLS.get(match[1], match[1]), text)
