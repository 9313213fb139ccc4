"""Raw text, which can be tagged but not trained on."""

from collections.abc import Iterator
from dataclasses import replace

from chainfield.document import Document
from chainfield.errors import InputError
from chainfield.files import PathLike, display_name
from chainfield.formats.request import Request
from chainfield.formats.rows import read_blocks
from chainfield.tokenize import tokenize


def read(path: PathLike, request: Request) -> Iterator[Document]:
    if request.labelled:
        raise InputError.at(display_name(path), None, "raw text has no labels. Name another format with --format.")
    for text, _ in read_blocks(path, request.encoding, whole_sentences=False):
        yield replace(tokenize(text), source=display_name(path))
