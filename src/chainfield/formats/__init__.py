"""File formats, one module each, with `read(path, request)` and, if it can be written, `write(document, request)`."""

from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path

from chainfield.document import Document
from chainfield.errors import InputError
from chainfield.files import PathLike, display_name
from chainfield.formats.request import Request

__all__ = ["FORMATS", "Request", "format_of", "read", "writer"]

FORMATS = ("columns", "conllu", "text")
_EXTENSIONS = {**dict.fromkeys([".conll", ".data", ".txt", ".bio", ".iob"], "columns"), ".conllu": "conllu"}


def format_of(path: PathLike, named: str | None = None) -> str:
    """The format that the user named, or else the one that the extension stands for."""
    if named is not None:
        if named.lower() not in FORMATS:
            raise InputError(f"{named!r} is not a format. Choose from {', '.join(FORMATS)}.")
        return named.lower()
    extension = Path(path).suffix.lower()
    if extension not in _EXTENSIONS:
        problem = f"its name does not say its format. Pass --format with one of {', '.join(FORMATS)}."
        raise InputError.at(display_name(path), None, problem)
    return _EXTENSIONS[extension]


def read(path: PathLike, format: str | None, request: Request) -> Iterator[Document]:
    """A file's documents, as they are read."""
    return import_module(f"{__name__}.{format_of(path, format)}").read(path, request)


def writer(format: str) -> Callable[[Document, Request], bytes]:
    """The function that spells a tagged document in a format, as UTF-8."""
    module = import_module(f"{__name__}.{format_of('', format)}")
    if not hasattr(module, "write"):
        raise InputError(f"tags cannot be written as {format}. Choose another format with --to.")
    return module.write
