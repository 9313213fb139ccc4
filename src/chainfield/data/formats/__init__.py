"""File formats, one module each.

A module has `read(path, request)`. To be written it has `write(document, request)`, or `write_all` where
the file is more than its documents end to end. If its files hold more than tokens and labels, it has
`extras(document, request)`, so that conversion can keep that or report it. If its writer gives back the lines of a
block of sentences, it has `excerpt(document, tokens)`, so that one sentence can be written so.
"""

import os
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType

from chainfield.data.formats.request import ReadRequest, WriteRequest
from chainfield.document import Document
from chainfield.errors import InputError
from chainfield.runtime.files import PathLike, display_name, read_pieces

__all__ = [
    "FORMATS",
    "RECORD_FORMATS",
    "RESULT_FORMATS",
    "SPAN_FORMATS",
    "TABLE_FORMATS",
    "ReadRequest",
    "WriteRequest",
    "document_starts",
    "excerpt",
    "format_of",
    "read",
    "target_of",
    "write",
]

# The formats of each of these two groups share one reader.
RECORD_FORMATS = ("jsonl", "doccano", "labelstudio", "parquet")
TABLE_FORMATS = ("csv", "tsv")
RESULT_FORMATS = ("records", "redacted")  # only written, and only from spans
SPAN_FORMATS = (*RECORD_FORMATS, "inline", "segmented", "xml", "brat", *RESULT_FORMATS)
FORMATS = ("columns", "conllu", *TABLE_FORMATS, *SPAN_FORMATS, "webanno", "spacy", "crfsuite", "text")
_EXTENSIONS = {
    **dict.fromkeys([".conll", ".data", ".txt", ".bio", ".iob", ".iob1", ".iob2", ".bioes", ".bmes"], "columns"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".conllu", ".conllup", ".cupt"], "conllu"),
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".spacy": "spacy",
    ".xml": "xml",
    ".ann": "brat",
    ".crfsuite": "crfsuite",
}


def format_of(path: PathLike, named: str | None = None, encoding: str | None = None, text: str | None = None) -> str:
    """The format that the user named, or else the one that the extension stands for. `text` is `--text`."""
    if named is not None:
        if (name := named.lower().replace("-", "").replace("_", "")) not in FORMATS:
            raise InputError(f"{named!r} is not a format. Choose from {', '.join(FORMATS)}.")
        return name
    extension = Path(path).suffix.lower()
    if os.path.isdir(path):
        return "brat"
    if extension in (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".pdf", ".hocr"):
        raise InputError.at(display_name(path), None, "this is a scan. Use `chainfield extract`, or pass --fields.")
    if extension not in _EXTENSIONS:
        problem = f"its name does not say its format. Pass --format with one of {', '.join(FORMATS)}."
        raise InputError.at(display_name(path), None, problem)
    # Some extensions stand for several formats.
    if _EXTENSIONS[extension] in ("columns", "tsv") and os.path.isfile(path):
        top = next(read_pieces(path, encoding), "")
        if module_of("conllu").COLUMNS_LINE.match(top):
            return "conllu"
        if module_of("webanno").FIRST_LINE.match(top):
            return "webanno"
    if extension == ".tsv" and text is None and not module_of("table_header").is_table(path, encoding):
        return "columns"
    if extension == ".json" and module_of("record_reader").holds_tasks(path, encoding):
        return "labelstudio"
    return _EXTENSIONS[extension]


def target_of(output: PathLike | None, named: str | None) -> str | None:
    """The format that the user named with `--to`, or by calling the output a Parquet file."""
    is_parquet = output is not None and Path(output).suffix.lower() == ".parquet"
    return "parquet" if named is None and is_parquet else named


def read(path: PathLike, format: str | None, request: ReadRequest) -> Iterator[Document]:
    """A file's documents, as they are read."""
    format = format_of(path, format, request.encoding)
    if format in RESULT_FORMATS:
        raise InputError(f"{format} can be written, but not read. Name it with --to.")
    if request.labelled and request.label is not None and format in ("inline", "segmented", "xml", "brat", "crfsuite"):
        raise InputError.at(display_name(path), None, f"--label does not apply to {format} files. Leave it out.")
    if request.text is not None and not request.text_is_optional and format not in (*RECORD_FORMATS, *TABLE_FORMATS):
        problem = f"--text applies to tables and JSON, and this is read as {format}. Leave it out, or pass --format."
        raise InputError.at(display_name(path), None, problem)
    return module_of(format).read(path, request)


def write(documents: Iterable[Document], format: str, request: WriteRequest) -> Iterator[bytes]:
    """Tagged documents in a format, as UTF-8, a part at a time."""
    module = module_of(format_of("", format))
    if hasattr(module, "write_all"):
        return module.write_all(documents, request)
    if not hasattr(module, "write"):
        raise InputError(f"tags cannot be written as {format}. Choose another format with --to.")
    return (module.write(document, request) for document in documents)


def document_starts(document: Document, format: str, request: ReadRequest) -> set[int]:
    """Those of a block's S sentences that the file marks as opening a text; S if the mark ends the block."""
    module = module_of(format)
    if document.is_one_text or document.original is None:
        return set()
    if hasattr(module, "document_starts"):
        return module.document_starts(document)
    return module.extras(document, request).document_starts


def excerpt(document: Document, tokens: slice, format: str) -> object:
    """What `Document.original` would be if the file had only the sentence of these tokens."""
    return None if document.original is None else module_of(format).excerpt(document, tokens)


def module_of(format: str) -> ModuleType:
    """The module that reads and writes a format."""
    return import_module(f"{__name__}.{format}")
