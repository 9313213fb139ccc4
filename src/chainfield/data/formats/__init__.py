"""File formats, one module each, and each a row of the table in `traits`.

A module has `read(path, request)`. To be written it has `write(document, request)`, or `write_all` where
the file is more than its documents end to end. If its files hold more than tokens and labels, it has
`extras(document, request)`, so that conversion can keep that or report it. If its writer gives back the lines of a
block of sentences, it has `excerpt(document, tokens)`, so that one sentence can be written so.
"""

import os
import warnings
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType

from chainfield.data.formats.request import ReadRequest, WriteRequest
from chainfield.data.formats.tag_numbers import with_named_tags
from chainfield.data.formats.traits import FORMATS, Holds, family_of, holds
from chainfield.data.workbooks import is_workbook
from chainfield.document import Document
from chainfield.errors import DataWarning, InputError
from chainfield.runtime.files import PathLike, display_name, read_pieces

__all__ = [
    "FORMATS",
    "Holds",
    "ReadRequest",
    "WriteRequest",
    "check_extension",
    "document_starts",
    "excerpt",
    "family_of",
    "format_of",
    "holds",
    "read",
    "target_of",
    "write",
]

_EXTENSIONS = {extension: name for name, format in FORMATS.items() for extension in format.extensions}


def format_of(path: PathLike, named: str | None = None, encoding: str | None = None, text: str | None = None) -> str:
    """The format that the user named, or else the one that the extension stands for. `text` is `--text`."""
    if named is not None:
        if (name := named.lower().replace("-", "").replace("_", "")) not in FORMATS:
            raise InputError(f"{named!r} is not a format. Choose from {', '.join(FORMATS)}.")
        return name
    extension = Path(path).suffix.lower()
    if os.path.isdir(path):
        if any(Path(path).glob("*.parquet")) and not any(Path(path).glob("*.ann")):
            files = os.path.join(path, "*.parquet")
            raise InputError.at(display_name(path), None, f"this is a folder of Parquet files. Name them: {files}.")
        if any(Path(path, name).exists() for name in ("dataset_info.json", "dataset_dict.json")):
            problem = "`save_to_disk` wrote this folder. Open it with `load_from_disk`, or save it with `to_parquet`."
            raise InputError.at(display_name(path), None, problem)
        return "brat"
    if extension in (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".pdf", ".hocr"):
        raise InputError.at(display_name(path), None, "this is a scan. Use `chainfield extract`, or pass --fields.")
    if is_workbook(path):
        return "xlsx"  # whose reader says how to save the other kinds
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
    """The format that the user named with `--to`, or by the extension of a binary output such as a workbook."""
    by_extension = _EXTENSIONS.get(Path(output or "").suffix.lower())
    return by_extension if named is None and by_extension and FORMATS[by_extension].is_binary else named


def check_extension(output: PathLike | None, format: str) -> None:
    """Warn where the format was not named, and the output's extension promises another."""
    promised = _EXTENSIONS.get(Path(output or "").suffix.lower())
    # The extensions of columns, such as .txt and .tsv, are in use for all kinds of text.
    if promised not in (None, "columns", "tsv") and family_of(str(promised)) != family_of(format):
        problem = f"{output} is written as {format}, whatever its extension. For {promised}, pass --to {promised}."
        warnings.warn(problem, DataWarning, stacklevel=3)


def read(path: PathLike, format: str | None, request: ReadRequest) -> Iterator[Document]:
    """A file's documents, as they are read."""
    format = format_of(path, format, request.encoding)
    if FORMATS[format].is_result:
        raise InputError(f"{format} can be written, but not read. Name it with --to.")
    if request.labelled and request.label is not None and not FORMATS[format].has_named_labels:
        raise InputError.at(display_name(path), None, f"--label does not apply to {format} files. Leave it out.")
    if request.text is not None and not request.text_is_optional and FORMATS[format].family is None:
        problem = f"--text applies to tables and JSON, and this is read as {format}. Leave it out, or pass --format."
        raise InputError.at(display_name(path), None, problem)
    documents = module_of(format).read(path, request)
    return (with_named_tags(document, request.tag_names) for document in documents) if request.tag_names else documents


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
