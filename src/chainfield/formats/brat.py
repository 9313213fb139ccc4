"""brat's standoff files: NAME.txt with NAME.ann beside it, or a folder of such pairs."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from chainfield.document import Document, Span
from chainfield.errors import DataWarning, InputError, OutputError
from chainfield.files import STANDARD_INPUT, PathLike, read_text, write_atomically
from chainfield.formats.request import Request

_ENTITY = re.compile(r"T\w*[ \t]+(\S+) (\d{1,18} \d{1,18}(?:;\d{1,18} \d{1,18})*)(?:[ \t](.*))?")
_OTHER_LINE = re.compile(r"\s*$|[REAMN#*]\w*\t")


def read(path: PathLike, request: Request) -> Iterator[Document]:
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
        text, spans = read_text(text_file, request.encoding), []
        if request.labelled:
            text, entities = _read_entities(_beside(file, ".ann"), text, request)
            spans = [span for fragments in entities for span in fragments]
            broken += sum(len(fragments) > 1 for fragments in entities)
        yield replace(Document.from_text(text, spans), source=str(text_file), original=text_file)
    if broken:
        warnings.warn(f"{path}: {broken:,} entities are in pieces; each piece is a span.", DataWarning, stacklevel=2)


def write_all(documents: Iterable[Document], request: Request) -> Iterator[bytes]:
    """The .ann file of a single text."""
    for number, document in enumerate(documents):
        if number:
            raise OutputError("brat needs a pair of files for each text. Name a folder for them with -o.")
        yield _annotations(document)


def write_files(documents: Iterable[Document], output: PathLike) -> None:
    """A pair for each text in the folder `output`, or one pair if it ends in .ann. No file is written over."""
    is_pair = Path(output).suffix.lower() == ".ann"
    stems: set[str] = set()
    folder = Path(output).parent if is_pair else Path(output)
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise OutputError(f"{folder}: cannot make this folder ({error.strerror}). Choose another path.") from None
    for number, document in enumerate(documents, 1):
        if is_pair and stems:
            raise OutputError(f"{output}: there are several texts, and it holds only the first. Name a folder with -o.")
        own = Path(output) if is_pair else document.original
        stem = own.stem if isinstance(own, Path) and own.stem not in stems else f"text-{number:06}"
        stems.add(stem)
        pair = {folder / f"{stem}.txt": document.text.encode(), folder / f"{stem}.ann": _annotations(document)}
        for file, content in pair.items():
            if file.exists() and file.read_bytes() not in (content, b""):
                raise OutputError(f"{file}: this exists already, and would be lost. Choose an empty folder.")
        for file, content in pair.items():
            with write_atomically(file) as stream:
                stream.write(content)


def _beside(file: Path, suffix: str) -> Path:
    spellings = [file.with_suffix(own) for own in (suffix, suffix.upper())]
    return file if file.suffix.lower() == suffix else next(filter(Path.exists, spellings), spellings[0])


def _read_entities(file: Path, text: str, request: Request) -> tuple[str, list[list[Span]]]:
    """The text that the offsets fit, and each entity's fragments."""
    entities = []
    for number, line in enumerate(re.split(r"\r\n|\r|\n", read_text(file, request.encoding)), 1):
        if match := _ENTITY.fullmatch(line):
            bounds = (piece.split() for piece in match[2].split(";"))
            entities.append((number, [Span(int(start), int(end), match[1]) for start, end in bounds], match[3]))
        elif not _OTHER_LINE.match(line):
            raise InputError.at(str(file), number, "this is no brat line. Write it as T1<tab>TYPE START END<tab>text.")

    def first_misfit(text: str) -> tuple[int, str] | None:
        for number, fragments, quoted in entities:
            found = " ".join(text[span.start : span.end] for span in fragments)
            if any(not s.start <= s.end <= len(text) for s in fragments) or (
                quoted and found.split() != quoted.split()
            ):
                return number, f"the offsets give {found[:40]!r}, not {quoted!r:.40}. Mend them, or restore the text."
        return None

    # Saving the text again on another system changes its line ends, but not the offsets. brat counts a BOM.
    unix = re.sub(r"\r\n?", "\n", text)
    for candidate in (text, unix, unix.replace("\n", "\r\n"), "\ufeff" + text):
        if first_misfit(candidate) is None:
            return candidate, [fragments for _, fragments, _ in entities]
    raise InputError.at(str(file), *first_misfit(text) or (None, ""))


def _annotations(document: Document) -> bytes:
    lines = []
    for number, span in enumerate(document.spans, 1):
        # A line of the file cannot hold a line break, so a span that has one is written in pieces.
        pieces = list(re.compile(r"[^\r\n]+").finditer(document.text, span.start, span.end))
        bounds, label = ";".join(f"{piece.start()} {piece.end()}" for piece in pieces), "_".join(span.label.split())
        if pieces:
            lines.append(f"T{number}\t{label or 'span'} {bounds}\t{' '.join(piece[0] for piece in pieces)}\n")
        if pieces and span.confidence is not None:
            lines.append(f"#{number}\tAnnotatorNotes T{number}\tconfidence {span.confidence:.6f}\n")
    return "".join(lines).encode()
