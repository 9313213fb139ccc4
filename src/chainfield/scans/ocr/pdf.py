"""A PDF's pages, as their text layers or as pictures. Boxes are in points."""

import os
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import compress, groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chainfield.errors import InputError
from chainfield.pages import Page, turned
from chainfield.scans.ocr.extra import load
from chainfield.scans.ocr.images import WORKING_PIXELS, Picture, check_page_count, check_size, fitting

_SCALE = 300 / 72
# On a page that is mostly an image, so few visible words are a stamp or a page number, and not its text.
_STAMP_WORDS = 30
_HYPHENS = ("\x02", "\ufffe", "\xad")  # PDFium's marks for one that ends a line; and a soft one, which is drawn here
# PDFium corrupts its memory if two threads are in it, even with different files.
_PDFIUM = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_PDFIUM.acquire, after_in_parent=_PDFIUM.release, after_in_child=_PDFIUM.release)


class _Sign(NamedTuple):
    text: str
    box: tuple[float, ...]  # left, bottom, right and top, in the PDF's own coordinates
    is_mirrored: bool  # a letter of a right-to-left script, on a level line


@contextmanager
def opened(name: str) -> Iterator[Any]:
    """A PDF, open for this thread alone. A locked or damaged one is an error."""
    pdfium = load("pypdfium2")
    try:
        with _PDFIUM, open(name, "rb") as stream, closing(pdfium.PdfDocument(stream)) as document:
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


def text_layer(page: Any) -> Page | None:
    """The page's words; or None if only OCR can tell what it says."""
    with closing(page.get_textpage()) as layer:
        words = _words(layer)
    texts = list(map(_spelled, words))
    text = "".join(texts)
    # A font with no table of its characters gives codes that mean nothing.
    if sum(unicodedata.category(sign) in ("Cc", "Co", "Cn") or sign == "\ufffd" for sign in text) > len(text) / 4:
        return None
    if len(texts) < _STAMP_WORDS and _shows_more(page, bool(texts)):
        return None
    shown = page.get_rotation() // 90
    upright = _turns_to_upright(words, shown)
    width, height = page.get_size()[:: -1 if (upright - shown) % 2 else 1]
    boxes = _boxes(words, page, upright)
    on_page = (boxes[:, 2] >= 0) & (boxes[:, 0] <= width) & (boxes[:, 3] >= 0) & (boxes[:, 1] <= height)
    return Page(width, height, list(compress(texts, on_page)), boxes[on_page], (upright - shown) % 4)


def _words(layer: Any) -> list[list[_Sign]]:
    raw = load("pypdfium2").raw
    words: list[list[_Sign]] = []
    is_open = False
    for index in range(layer.count_chars()):
        text = chr(min(raw.FPDFText_GetUnicode(layer, index), 0x10FFFF) or 0xFFFD)
        if not text.isspace():
            box = layer.get_charbox(index, loose=True)
            if not is_open or not _touch(words[-1][-1].box, box):
                words.append([])
            is_mirrored = _is_right_to_left(text) and not raw.FPDFText_GetCharAngle(layer, index)
            words[-1].append(_Sign("-" if text in _HYPHENS else text, box, is_mirrored))
        is_open = not text.isspace()
    return words


def _turns_to_upright(words: list[list[_Sign]], shown: int) -> int:
    """The clockwise quarter turns after which most of the text runs from left to right; or else those `shown`."""
    votes = Counter({shown: 0})
    for word in words:
        first, last = word[0], word[-1]
        across, up = (last.box[n] + last.box[n + 2] - first.box[n] - first.box[n + 2] for n in (0, 1))
        if abs(across) != abs(up) and not any(map(_is_right_to_left, (first.text, last.text))):
            votes[2 * (across < 0) if abs(across) > abs(up) else 1 + 2 * (up < 0)] += len(word)
    best, count = votes.most_common(1)[0]
    return best if 2 * count > sum(map(len, words)) else shown


def _is_right_to_left(sign: str) -> bool:
    return unicodedata.bidirectional(sign) in ("R", "AL")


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
            covered += _area(part)
        elif raw.FPDFTextObj_GetTextRenderMode(part) == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
            return False
    return covered > page.get_width() * page.get_height() / 4


def _area(image: Any) -> float:
    """An image is a unit square, scaled by its own matrix and by that of each form that it lies in."""
    area, part = 1.0, image
    while part is not None:
        matrix, part = part.get_matrix(), part.container
        area *= abs(matrix.a * matrix.d - matrix.b * matrix.c)
    return area


def _boxes(words: list[list[_Sign]], page: Any, turns: int) -> NDArray[np.float64]:
    """(m, 4): from the PDF's coordinates, which run upwards, to those of the cropped and turned page."""
    sides = (zip(*(sign.box for sign in word), strict=True) for word in words)
    corners = np.array([(min(x0), min(y0), max(x1), max(y1)) for x0, y0, x1, y1 in sides], float).reshape(-1, 4)
    left, bottom, right, top = page.get_bbox()
    boxes = (np.nan_to_num(corners, posinf=0, neginf=0) - [left, top] * 2) * ([1, -1] * 2)
    return turned(boxes, right - left, top - bottom, turns)
