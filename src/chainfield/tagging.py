"""From files to tagged files, in constant memory."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from chainfield import formats
from chainfield.errors import InputError
from chainfield.files import STANDARD_INPUT, PathLike
from chainfield.formats.columns import has_shape
from chainfield.tagger import Tagger


def tag_files(
    tagger: Tagger,
    paths: Iterable[PathLike],
    format: str | None = None,
    to: str | None = None,
    encoding: str | None = None,
    threads: int | None = None,
) -> Iterator[bytes]:
    """The tagged files as UTF-8, a part at a time. They are written in their own format unless `to` names one."""
    last = b"\n\n"
    for path in paths:
        source = input_format(tagger, path, format, encoding)
        target = formats.format_of(path, to or ("columns" if source == "text" else source))
        if target == "conllu" != tagger.origin.format and tagger.labels.scheme is not None:
            raise InputError("CoNLL-U has no column for this model's span tags. Pass --to columns.")
        label = tagger.origin.label if target == tagger.origin.format else None
        request = formats.Request(labelled=False, label=label, encoding=encoding)
        write, documents = formats.writer(target), formats.read(path, source, request)
        # One file's last sentence must not run into the next file's first.
        if not last.replace(b"\r\n", b"\n").rstrip(b" \t").endswith((b"\n\n", b"\r\r")):
            yield b"\n"
        if path == STANDARD_INPUT and sys.stdin.isatty():
            tagged = map(tagger.tag, documents)  # someone is waiting for each line
        else:
            tagged = tagger.label(documents, threads)  # type: ignore[assignment]
        for document in tagged:
            part = write(document, request)
            last = (last + part[-4:])[-4:]
            yield part


def input_format(tagger: Tagger, path: PathLike, named: str | None, encoding: str | None) -> str:
    """Standard input and .txt are raw text, but for a .txt that has the shape of the model's training columns."""
    if named is not None or (path != STANDARD_INPUT and Path(path).suffix.lower() != ".txt"):
        return formats.format_of(path, named)
    origin = tagger.origin
    if (
        path != STANDARD_INPUT
        and origin.format == "columns"
        and has_shape(path, encoding, origin.column_count, origin.tags)
    ):
        return "columns"
    return "text"
