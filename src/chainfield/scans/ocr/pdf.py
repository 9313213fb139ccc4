"""A PDF's pages, from their text layers and, where they show more than those say, by OCR. Boxes are in points."""

import ctypes
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chainfield.errors import InputError
from chainfield.pages import Page, turned
from chainfield.runtime.files import open_input
from chainfield.scans.ocr.extra import load
from chainfield.scans.ocr.images import WORKING_PIXELS, Picture, check_page_count, check_size, fitting
from chainfield.scans.ocr.marks import letter_marks
from chainfield.scans.ocr.text_layer import text_layer, unchecked

_SCALE = 300 / 72
# A page is looked at if images cover this share of it, or if it has this many shapes with the detail of a letter.
_LEAST_IMAGE_SHARE, _LEAST_OUTLINES, _OUTLINE_SEGMENTS = 0.03, 12, 12
_GLANCE_PIXELS = 1_500_000
# So many marks like letters call for OCR: beside a text layer, and on a page without one.
_LEAST_UNREAD_MARKS, _LEAST_MARKS = 8, 3
# PDFium corrupts its memory if two threads are in it, even with different files.
_PDFIUM = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_PDFIUM.acquire, after_in_parent=_PDFIUM.release, after_in_child=_PDFIUM.release)


@contextmanager
def opened(name: str) -> Iterator[Any]:
    """A PDF, open for this thread alone. A locked or damaged one is an error."""
    pdfium = load("pypdfium2")
    try:
        with _PDFIUM, open_input(name) as stream, closing(pdfium.PdfDocument(stream)) as document:
            if document.get_formtype() == pdfium.raw.FORMTYPE_XFA_FULL:
                # Its pages hold only a notice that asks for another viewer.
                problem = "this is a dynamic XFA form. Print it to a PDF from Adobe Reader, and give that."
                raise InputError.at(name, None, problem)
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
    """A page as a viewer shows it, with at most about so many `pixels`."""
    for image in page.get_objects([load("pypdfium2").raw.FPDF_PAGEOBJ_IMAGE]):
        check_size(image.get_px_size(), name)
    width, height = page.get_size()
    bitmap = page.render(scale=min(_SCALE, fitting(width, height, pixels)))
    return Picture(bitmap.to_pil().convert("RGB"), width, height)


def read_page(page: Any, name: str, recognize: Callable[[Picture], Page]) -> Page:
    """The words of the page's text layer, and those that `recognize` reads in its pictures."""
    layer = text_layer(page)
    if layer is None:
        return recognize(picture(page, name))
    if not may_picture_text(page, _LEAST_IMAGE_SHARE if layer.texts else 0):
        return layer
    with _text_hidden(page):
        if not _shows_unread_text(picture(page, name, _GLANCE_PIXELS), layer):
            return layer
        return _joined(layer, recognize(picture(page, name)))


def may_picture_text(page: Any, least_share: float = _LEAST_IMAGE_SHARE) -> bool:
    """Whether it has large images, or letters drawn as outlines. This spares most pages from being rendered."""
    raw = load("pypdfium2").raw
    # Each word may be an object, and wrapping them all would take longer than reading them.
    get_object = unchecked("FPDFPage_GetObject", ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int)
    get_type = unchecked("FPDFPageObj_GetType", ctypes.c_int, ctypes.c_void_p)
    objects = map(get_object, repeat(ctypes.cast(page.raw, ctypes.c_void_p)), range(raw.FPDFPage_CountObjects(page)))
    count_segments = unchecked("FPDFPath_CountSegments", ctypes.c_int, ctypes.c_void_p)
    drawn = (part for part in objects if get_type(part) != raw.FPDF_PAGEOBJ_TEXT)
    if all(get_type(part) == raw.FPDF_PAGEOBJ_PATH and count_segments(part) < _OUTLINE_SEGMENTS for part in drawn):
        return False
    covered, outlines = 0.0, 0
    for part in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH]):
        if part.type == raw.FPDF_PAGEOBJ_IMAGE:
            covered += _area(part)
        else:
            outlines += raw.FPDFPath_CountSegments(part) // _OUTLINE_SEGMENTS
    return covered > least_share * page.get_width() * page.get_height() or outlines >= _LEAST_OUTLINES


def _area(image: Any) -> float:
    """An image is a unit square, scaled by its own matrix and by that of each form that it lies in."""
    area, part = 1.0, image
    while part is not None:
        matrix, part = part.get_matrix(), part.container
        area *= abs(matrix.a * matrix.d - matrix.b * matrix.c)
    return area


@contextmanager
def _text_hidden(page: Any) -> Iterator[None]:
    """Inside this block the page is drawn without its text layer."""
    raw = load("pypdfium2").raw
    texts = list(page.get_objects([raw.FPDF_PAGEOBJ_TEXT]))
    for text in texts:
        raw.FPDFPageObj_SetIsActive(text, False)
    try:
        yield
    finally:
        for text in texts:
            raw.FPDFPageObj_SetIsActive(text, True)


def _shows_unread_text(shown: Picture, layer: Page) -> bool:
    """Whether most of the letters in the pictures lie under no word. In a searchable scan, words cover them."""
    marks = letter_marks(shown.image) * (shown.width / shown.image.width)
    is_read = _lie_under(turned(marks, shown.width, shown.height, layer.turns), layer)
    least = _LEAST_UNREAD_MARKS if layer.texts else _LEAST_MARKS
    return int(np.sum(~is_read)) >= max(least, int(np.sum(is_read)))


def _lie_under(boxes: NDArray[np.float64], layer: Page) -> NDArray[np.bool_]:
    """(m,): whether the centre of each box is in the box of one of the layer's words."""
    across, down = ((boxes[:, :2] + boxes[:, 2:]) / 2).T
    is_under = np.zeros(len(boxes), bool)
    for left, top, right, bottom in layer.boxes.tolist():
        is_under |= (left <= across) & (across <= right) & (top <= down) & (down <= bottom)
    return is_under


def _joined(layer: Page, recognized: Page) -> Page:
    """Both in one page, turned as the one with more text is. Where both have a word, the layer's is kept."""
    turns = max(recognized, layer, key=lambda page: sum(map(len, page.texts))).turns
    layer, recognized = _turned_to(layer, turns), _turned_to(recognized, turns)
    # A stamp may lie on a scan's text, so a word is the same only if the layer spells it too.
    layer_text = "".join(layer.texts).casefold()
    is_spelled = np.array(["".join(text.casefold().split()) in layer_text for text in recognized.texts], bool)
    new = recognized.where(~(_lie_under(recognized.boxes, layer) & is_spelled))
    boxes, confidences = np.vstack([layer.boxes, new.boxes]), np.append(layer.confidences, new.confidences)
    return Page(layer.width, layer.height, layer.texts + new.texts, boxes, turns, confidences)


def _turned_to(page: Page, turns: int) -> Page:
    more = turns - page.turns
    width, height = (page.height, page.width) if more % 2 else (page.width, page.height)
    return Page(width, height, page.texts, turned(page.boxes, page.width, page.height, more), turns, page.confidences)
