"""A text file as blocks of whole lines or whole sentences, read as it comes."""

import re
from collections.abc import Iterator

from chainfield.errors import LimitError
from chainfield.runtime.files import PathLike, display_name, read_pieces
from chainfield.runtime.limits import MAX_SENTENCE_CHARACTERS

LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n)")
# A CR that ends a piece may be half of a CRLF.
_TO_LAST_BLANK_LINE = re.compile(r".*(?:\n|\r(?!\n))[ \t]*(?:\n|\r\n|\r(?=[^\n]))", re.DOTALL)
_TO_LAST_LINE_END = re.compile(r".*(?:\n|\r(?=[^\n]))", re.DOTALL)


def read_blocks(
    path: PathLike,
    encoding: str | None,
    whole_sentences: bool = True,
    keep_mark: bool = False,
    piece_bytes: int | None = None,
) -> Iterator[tuple[str, int]]:
    """A file as (text, number of its first line), cut after blank lines or else after any line."""
    pattern = _TO_LAST_BLANK_LINE if whole_sentences else _TO_LAST_LINE_END
    pending: list[str] = []
    line, pending_size = 1, 0
    for piece in read_pieces(path, encoding, keep_mark, piece_bytes):
        overlap = pending[-1][-8:] if pending else ""
        match = pattern.match(overlap + piece)
        cut = match.end() - len(overlap) if match else 0
        if cut > 0:
            text = "".join([*pending, piece[:cut]])
            yield text, line
            line += text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)
            pending, pending_size, piece = [], 0, piece[cut:]
        pending.append(piece)
        pending_size += len(piece)
        if pending_size > MAX_SENTENCE_CHARACTERS:
            raise LimitError(
                f"{display_name(path)}, line {line}: over {MAX_SENTENCE_CHARACTERS:,} characters come without "
                f"a {'blank line' if whole_sentences else 'line break'}. Put one between sentences."
            )
    if pending_size:
        yield "".join(pending), line


def read_lines(path: PathLike, encoding: str | None) -> Iterator[tuple[list[str], int]]:
    """Runs of lines, without their ends, and the number of each run's first line."""
    for text, first_line in read_blocks(path, encoding, whole_sentences=False):
        yield lines_of(text), first_line


def lines_of(text: str) -> list[str]:
    """A block's lines, without their ends."""
    return LINE.findall(text if text.endswith(("\r", "\n")) else text + "\n")
