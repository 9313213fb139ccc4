"""A PDF's pages, as their text layers or as pictures. Boxes are in points, on the page as a viewer shows it."""

import os
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chainfield.errors import InputError
from chainfield.pages import Page
from chainfield.scans.extra import load
from chainfield.scans.images import WORKING_PIXELS, Picture, check_page_count, check_size, fitting

_SCALE = 300 / 72
# On a page that is mostly an image, so few visible words are a stamp or a page number, and not its text.
_STAMP_WORDS = 30
_LINE_END_HYPHENS = ("\x02", "\ufffe")  # as PDFium marks them
# PDFium corrupts its memory if two threads are in it, even with different files.
_PDFIUM = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_PDFIUM.acquire, after_in_parent=_PDFIUM.release, after_in_child=_PDFIUM.release)


class _Sign(NamedTuple):
    text: str
    box: tuple[float, ...]
    is_mirrored: bool  # a letter of a right-to-left script, on a level line


@contextmanager
def opened(name: str) -> Iterator[Any]:
    pdfium = load("pypdfium2")
    try:
        with _PDFIUM, open(name, "rb") as stream, closing(pdfium.PdfDocument(stream)) as document:
            document.init_forms()  # must come before the pages are counted
            check_page_count(len(document), name)
            yield document
    except pdfium.PdfiumError as error:
        if getattr(error, "err_code", None) in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            problem = "the PDF is locked with a password. Save an unlocked copy, and give that."
        else:
            problem = "this is not a PDF, or it is damaged. Copy or export it again."
        raise InputError.at(name, None, problem) from None


def pages_of(document: Any) -> Iterator[Any]:
    """Each page, with what was typed into its form made part of its text. The file is not changed."""
    raw = load("pypdfium2").raw
    for number in range(len(document)):
        with closing(document[number]) as page:
            if not all(0 < side < np.inf for side in page.get_size()):
                raise load("pypdfium2").PdfiumError("a page has no area")
            if raw.FPDFPage_GetAnnotCount(page):
                # Flattening takes a page that inherits its size for US Letter.
                shown = page.get_bbox()
                page.set_mediabox(*shown)
                page.set_cropbox(*shown)
                raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)  # takes effect when the page is next loaded
        with closing(document[number]) as page:
            yield page


def picture(page: Any, name: str, pixels: int = WORKING_PIXELS) -> Picture:
    for image in page.get_objects([load("pypdfium2").raw.FPDF_PAGEOBJ_IMAGE]):
        check_size(image.get_px_size(), name)
    width, height = page.get_size()
    bitmap = page.render(scale=min(_SCALE, fitting(width, height, pixels)))
    return Picture(bitmap.to_pil().convert("RGB"), width, height)


def text_layer(page: Any) -> Page | None:
    """The page's words; or None if only OCR can tell what it says."""
    with closing(page.get_textpage()) as layer:
        texts, corners = _words(layer)
    text = "".join(texts)
    # A font with no table of its characters gives codes that mean nothing.
    if sum(unicodedata.category(sign) in ("Cc", "Co", "Cn") or sign == "\ufffd" for sign in text) > len(text) / 4:
        return None
    if len(texts) < _STAMP_WORDS and _shows_more(page, bool(texts)):
        return None
    width, height = page.get_size()
    boxes = _as_shown(corners, page)
    on_page = (boxes[:, 2] >= 0) & (boxes[:, 0] <= width) & (boxes[:, 3] >= 0) & (boxes[:, 1] <= height)
    return Page(width, height, [word for word, kept in zip(texts, on_page, strict=True) if kept], boxes[on_page])


def _words(layer: Any) -> tuple[list[str], NDArray[np.float64]]:
    """Each word, with its left, bottom, right and top in the PDF's own coordinates."""
    raw = load("pypdfium2").raw
    words: list[list[_Sign]] = []
    is_open = False
    for index in range(layer.count_chars()):
        text = chr(min(raw.FPDFText_GetUnicode(layer, index), 0x10FFFF) or 0xFFFD)
        if not text.isspace():
            box = layer.get_charbox(index, loose=True)
            if not is_open or not _touch(words[-1][-1].box, box):
                words.append([])
            is_mirrored = unicodedata.bidirectional(text) in ("R", "AL") and not raw.FPDFText_GetCharAngle(layer, index)
            words[-1].append(_Sign("-" if text in _LINE_END_HYPHENS else text, box, is_mirrored))
        is_open = not text.isspace()
    sides = (zip(*(sign.box for sign in word), strict=True) for word in words)
    boxes = [(min(left), min(bottom), max(right), max(top)) for left, bottom, right, top in sides]
    return list(map(_spelled, words)), np.nan_to_num(np.array(boxes, float).reshape(-1, 4), posinf=0, neginf=0)


def _spelled(word: list[_Sign]) -> str:
    """PDFium gives some Arabic and Hebrew words backwards, and a character beyond the first 65,536 in two halves."""
    runs = (list(run) for _, run in groupby(word, lambda sign: sign.is_mirrored))
    ordered = (run[::-1] if run[0].is_mirrored and run[0].box[0] < run[-1].box[0] else run for run in runs)
    text = "".join(sign.text for run in ordered for sign in run)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _touch(one: tuple[float, ...], other: tuple[float, ...]) -> bool:
    gap = max(other[0] - one[2], one[0] - other[2], other[1] - one[3], one[1] - other[3])
    return gap <= 0.5 * max(one[2] - one[0], one[3] - one[1], other[2] - other[0], other[3] - other[1])


def _shows_more(page: Any, has_words: bool) -> bool:
    """Whether the page may show text that its layer lacks. Invisible text is an earlier OCR's, and covers it all."""
    raw = load("pypdfium2").raw
    if not has_words:
        return raw.FPDFPage_CountObjects(page) > 0
    covered = 0.0
    for part in page.get_objects([raw.FPDF_PAGEOBJ_TEXT, raw.FPDF_PAGEOBJ_IMAGE]):
        if part.type == raw.FPDF_PAGEOBJ_IMAGE:
            left, bottom, right, top = part.get_bounds()
            covered += (right - left) * (top - bottom)
        elif raw.FPDFTextObj_GetTextRenderMode(part) == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
            return False
    return covered > page.get_width() * page.get_height() / 4


def _as_shown(corners: NDArray[np.float64], page: Any) -> NDArray[np.float64]:
    """From the PDF's coordinates, which run upwards, to those of the cropped and turned page."""
    left, bottom, right, top = page.get_bbox()
    across, down = corners[:, ::2] - left, top - corners[:, 1::2]
    width, height = right - left, top - bottom
    for _ in range(page.get_rotation() // 90):
        across, down, width, height = height - down, across, height, width
    return np.sort(np.stack([across, down], axis=2), axis=1).reshape(-1, 4)
