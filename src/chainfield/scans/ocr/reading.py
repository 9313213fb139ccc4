"""From a scan's file to its pages of text. Only images and PDFs need the `scans` extra."""

import os
import re
from collections.abc import Container, Iterator
from pathlib import Path

from chainfield.errors import ChainfieldError, InputError
from chainfield.pages import Page
from chainfield.runtime.files import PathLike, read_text
from chainfield.runtime.ledger import note_input
from chainfield.scans.ocr import images, ocr_files, pdf
from chainfield.scans.ocr.engines import OcrChoice
from chainfield.scans.ocr.fragments import joined_by_gaps
from chainfield.scans.ocr.recognition import recognize

_KINDS = {
    **dict.fromkeys([".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".webp"], "image"),
    ".pdf": "pdf",
    ".hocr": "hocr",
    ".alto": "alto",
}
# Other files have these extensions too, so their first bytes decide.
_SHARED_EXTENSIONS = (".tsv", ".xml", ".html", ".htm", ".xhtml")
_UNREAD_EXTENSIONS = (".heic", ".heif", ".avif", ".gif", ".jp2", ".jxl", ".djvu")
_SIGNS = {
    "tsv": re.compile(rb"^(?=.*\bpage_num\b)(?=.*\bword_num\b)", re.IGNORECASE | re.MULTILINE),
    "alto": re.compile(rb"<(?:\w+:)?alto[\s>]"),
    "hocr": re.compile(rb"""\sclass\s*=\s*["'](?:[\w-]+ )*ocr_page\b"""),
}


class NeedsOcrError(ChainfieldError):
    """A scan has text that only OCR can read, and no engine was chosen."""


def kind_of(path: PathLike) -> str | None:
    """One of image, pdf, tsv, hocr and alto; or None for any other file."""
    extension = Path(path).suffix.lower()
    if extension not in _SHARED_EXTENSIONS or not os.path.isfile(path):
        return _KINDS.get(extension)
    # Without its zero bytes, UTF-16 shows the same signs.
    start = _read_bytes(os.fspath(path), 1 << 16).replace(b"\0", b"")
    return next((kind for kind, sign in _SIGNS.items() if sign.search(start)), None)


def is_scan(path: PathLike) -> bool:
    """Whether a file is an image, a PDF or OCR output."""
    try:
        return kind_of(path) is not None
    except InputError:
        return False


def is_unreadable_scan(path: PathLike) -> bool:
    """A picture of a kind that is not read, or perhaps OCR output that shows no sign: it is empty or will not open."""
    extension = Path(path).suffix.lower()
    try:
        return (
            not _read_bytes(os.fspath(path), 1) if extension in _SHARED_EXTENSIONS else extension in _UNREAD_EXTENSIONS
        )
    except InputError:
        return True


def read_scan(path: PathLike, ocr: OcrChoice | None, encoding: str | None = None) -> list[Page]:
    """Boxes are in pixels for an image, in points for a PDF, and in an OCR file's own unit."""
    name = os.fspath(path)
    note_input(name)
    if not _read_bytes(name, 1):
        raise InputError.at(name, None, "the file is empty. Copy or scan it again.")

    def recognized(picture: images.Picture) -> Page:
        if ocr is None:
            problem = "it needs OCR, and the model does not know in which language. Name it with --lang, such as eng."
            raise NeedsOcrError(f"{name}: {problem}")
        return recognize(picture, ocr, name)

    match kind_of(name):
        case "image":
            return list(map(recognized, images.pictures(name)))
        case "pdf":
            with pdf.opened(name) as document:
                return [pdf.read_page(page, name, recognized) for page in pdf.pages_of(document)]
        case "tsv":
            pages = ocr_files.read_tesseract_tsv(read_text(name, encoding), name)
        case "hocr":
            pages = ocr_files.read_hocr(read_text(name, encoding), name)
        case "alto":
            pages = ocr_files.read_alto(_read_bytes(name), name)
        case _:
            problem = "this is not a scan. Give a PNG, JPEG, TIFF or PDF, or OCR output as Tesseract TSV, hOCR or ALTO."
            raise InputError.at(name, None, problem)
    images.check_page_count(len(pages), name)
    return list(map(joined_by_gaps, pages))


def _read_bytes(name: str, count: int = -1) -> bytes:
    # A look at a file's kind does not make it an input: it may be an earlier review page, about to be replaced.
    try:
        with open(name, "rb") as stream:
            return stream.read(count)
    except OSError as error:
        raise InputError.at(name, None, f"cannot read it ({error.strerror}). Check the path.") from None


def pictures_of(
    path: str, numbers: Container[int], pixels: int, only_scanned: bool = False
) -> Iterator[tuple[int, images.Picture]]:
    """How the pages with those numbers, from 1, look. An OCR file has no pictures.

    `only_scanned` leaves out those pages of a PDF that show no more than their text layers say.
    """
    kind = kind_of(path)
    if kind == "image":
        yield from (pair for pair in enumerate(images.pictures(path, pixels), 1) if pair[0] in numbers)
    elif kind == "pdf":
        with pdf.opened(path) as document:
            for number, page in enumerate(pdf.pages_of(document), 1):
                if number in numbers and (not only_scanned or pdf.may_picture_text(page)):
                    yield number, pdf.picture(page, path, pixels)
