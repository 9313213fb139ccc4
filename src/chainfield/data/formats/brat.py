"""brat's standoff files: NAME.txt with NAME.ann beside it, or a folder of such pairs."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from chainfield.data.formats.extras import Extras, Relation
from chainfield.data.formats.label_names import LabelNames
from chainfield.data.formats.offsets import from_utf16
from chainfield.data.formats.request import ReadRequest, WriteRequest
from chainfield.document import Document, Span
from chainfield.errors import DataWarning, InputError, OutputError
from chainfield.runtime.files import STANDARD_INPUT, PathLike, read_text, write_atomically

_ENTITY = re.compile(r"(T\S*)[ \t]+(\S+) (\d{1,18} \d{1,18}(?:;\d{1,18} \d{1,18})*)(?:[ \t](.*))?")
_RELATION = re.compile(r"R\S*\t(\S+) [^\s:]+:(\S+) [^\s:]+:(\S+)\s*")
_OTHER_LINE = re.compile(r"\s*$|[REAMN#*]\S*\t")
# By the letter that their ids start with.
_KINDS = {"R": "relations", "E": "events", "A": "attributes", "M": "attributes"}
_KINDS |= {"N": "normalisations", "#": "notes", "*": "equivalences"}


@dataclass(frozen=True)
class _Pair:
    stem: str
    lines: list[str]  # of the .ann file; none where it was not read
    entities: dict[str, int]  # by id, the place in `spans` of the first piece


def read(path: PathLike, request: ReadRequest) -> Iterator[Document]:
    """A document for each pair of files."""
    if path == STANDARD_INPUT:
        raise InputError("brat keeps text and spans in two files, so it cannot come from standard input. Name them.")
    wanted = ".ann" if request.labelled else ".txt"
    files = [Path(path)]
    if os.path.isdir(path):
        # Archives made on macOS hold a binary ._NAME beside each file.
        files = sorted(p for p in Path(path).rglob("*") if p.suffix.lower() == wanted and not p.name.startswith("._"))
        if not files and not request.labelled:
            raise InputError.at(str(path), None, "this folder has no .txt file to tag. Name the files themselves.")
    broken = 0
    for file in files:
        text_file = _beside(file, ".txt")
        text, ann_file = read_text(text_file, request.encoding), _beside(file, ".ann")
        lines = _lines_of(read_text(ann_file, request.encoding)) if request.labelled else []
        text, entities = _read_entities(lines, text, str(ann_file))
        pair, spans = _Pair(text_file.stem, lines, {}), list[Span]()
        for name, fragments in entities:
            pair.entities[name] = len(spans)
            spans += fragments
            broken += len(fragments) > 1
        yield replace(Document.from_text(text, spans), source=str(text_file), original=pair)
    if broken:
        warnings.warn(f"{path}: {broken:,} entities are in pieces; each piece is a span.", DataWarning, stacklevel=2)


def extras(document: Document, request: ReadRequest) -> Extras:
    """A text's relations, and a count of its other annotations."""
    pair = document.original_as(_Pair)
    found = Extras()
    for line in pair.lines:
        if (match := _RELATION.fullmatch(line)) and match[2] in pair.entities and match[3] in pair.entities:
            found.relations.append(Relation(pair.entities[match[2]], pair.entities[match[3]], match[1]))
        elif line[:1] in _KINDS:
            found.others[_KINDS[line[0]]] += 1
    return found


def write_all(documents: Iterable[Document], request: WriteRequest) -> Iterator[bytes]:
    """The .ann file of a single text."""
    for number, document in enumerate(documents):
        if number:
            raise OutputError("brat needs a pair of files for each text. Name a folder for them with -o.")
        yield _annotations(document, LabelNames("brat", _type))


def write_files(documents: Iterable[Document], output: PathLike) -> None:
    """A pair for each text in the folder `output`, or one pair if it ends in .ann. No file is written over."""
    is_pair = Path(output).suffix.lower() == ".ann"
    stems, names = set[str](), LabelNames("brat", _type)
    folder = Path(output).parent if is_pair else Path(output)
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise OutputError(f"{folder}: cannot make this folder ({error.strerror}). Choose another path.") from None
    for number, document in enumerate(documents, 1):
        if is_pair and stems:
            raise OutputError(f"{output}: there are several texts, and it holds only the first. Name a folder with -o.")
        given_stem = document.original.stem if isinstance(document.original, _Pair) else None
        stem = (
            Path(output).stem
            if is_pair
            else f"text-{number:06}"
            if given_stem is None or given_stem in stems
            else given_stem
        )
        stems.add(stem)
        pair = {folder / f"{stem}.txt": document.text.encode(), folder / f"{stem}.ann": _annotations(document, names)}
        for file, content in pair.items():
            if file.exists() and file.read_bytes() not in (content, b""):
                raise OutputError(f"{file}: this exists already, and would be lost. Choose an empty folder.")
        for file, content in pair.items():
            # A text that was tagged where it lies is an input, and needs no writing.
            if not file.exists() or file.read_bytes() != content:
                with write_atomically(file) as stream:
                    stream.write(content)


def _beside(file: Path, suffix: str) -> Path:
    spellings = [file.with_suffix(spelling) for spelling in (suffix, suffix.upper())]
    return file if file.suffix.lower() == suffix else next(filter(Path.exists, spellings), spellings[0])


def _lines_of(annotations: str) -> list[str]:
    """A quotation may hold the line break that is in its span. Its rest is moved up, and leaves a blank line."""
    lines, entity, missing = re.split(r"\r\n|\r|\n", annotations), 0, 0
    for place, line in enumerate(lines):
        if match := _ENTITY.fullmatch(line):
            edges = list(map(int, re.split("[ ;]", match[3])))
            entity, missing = place, edges[-1] - edges[0] - len(match[4] or "")
        elif len(line.strip()) <= missing and not _OTHER_LINE.match(line):
            lines[entity], lines[place] = f"{lines[entity]} {line.strip()}", ""
            missing -= len(line.strip())
        elif line.strip():
            missing = 0
    return lines


def _read_entities(lines: list[str], text: str, source: str) -> tuple[str, list[tuple[str, list[Span]]]]:
    """The text that the offsets fit, and each entity's id and fragments."""
    entities = []
    for number, line in enumerate(lines, 1):
        if match := _ENTITY.fullmatch(line):
            entities.append((number, match))
        elif not _OTHER_LINE.match(line):
            raise InputError.at(source, number, "this is no brat line. Write it as T1<tab>TYPE START END<tab>text.")
    pieces = [piece.split() for _, match in entities for piece in match[3].split(";")]
    given = [(int(start), int(end)) for start, end in pieces]

    def fitted(text: str, bounds: list[tuple[int, int]]) -> list[tuple[str, list[Span]]] | InputError:
        found, rest = [], iter(bounds)
        for number, match in entities:
            fragments = [Span(*next(rest), match[2]) for _ in match[3].split(";")]
            covered = " ".join(text[span.start : span.end] for span in fragments)
            if not (all(span.start <= span.end <= len(text) for span in fragments) and _quotes(match[4], covered)):
                problem = f"the offsets give {covered[:40]!r}, not {match[4]!r:.40}. Mend them, or restore the text."
                return InputError.at(source, number, problem)
            found.append((match[1], fragments))
        return found

    if isinstance(first := fitted(text, given), list):
        return text, first
    # Saving the text again on another system changes its line ends, but not the offsets. brat counts a BOM,
    # and its browser may count an emoji as two.
    unix = re.sub(r"\r\n?", "\n", text)
    readings = [(unix, given), (unix.replace("\n", "\r\n"), given), (text, from_utf16(text, given) or given)]
    for candidate, bounds in [*readings, ("\ufeff" + text, given)]:
        if isinstance(found := fitted(candidate, bounds), list):
            return candidate, found
    raise first


def _quotes(quoted: str | None, text: str) -> bool:
    """Old files put no space between fragments, and anything may follow the quotation after a tab.

    Some tools write a line break in it as \\n.
    """
    if not quoted:
        return True
    spellings = quoted, quoted.split("\t")[0], re.sub(r"\\[rn]", " ", quoted)
    return "".join(text.split()) in ("".join(spelling.split()) for spelling in spellings)


def _annotations(document: Document, names: LabelNames) -> bytes:
    if isinstance(document.original, _Pair) and document.original.lines:
        return "".join(f"{line}\n" for line in document.original.lines if line).encode()
    lines, written = [], set()
    for place, span in enumerate(document.spans):
        # A line of the file cannot hold a line break, so a span that has one is written in pieces.
        if not (pieces := list(re.compile(r"[^\r\n]+").finditer(document.text, span.start, span.end))):
            continue
        written.add(place)
        number, bounds = place + 1, ";".join(f"{piece.start()} {piece.end()}" for piece in pieces)
        lines.append(f"T{number}\t{names[span.label or 'span']} {bounds}\t{' '.join(piece[0] for piece in pieces)}\n")
        if span.confidence is not None:
            lines.append(f"#{number}\tAnnotatorNotes T{number}\tconfidence {span.confidence:.6f}\n")
    for number, (source, target, name) in enumerate(Extras.of(document).relations, 1):
        if {source, target} <= written:
            lines.append(f"R{number}\t{_type(name)} Arg1:T{source + 1} Arg2:T{target + 1}\n")
    return "".join(lines).encode(errors="backslashreplace")


def _type(name: str) -> str:
    return "_".join(name.split()) or "_"
