"""The words that a PDF page holds as text, with their boxes.

PDFium answers for one character at a time, and a contract has tens of thousands. So the answers are gathered into
arrays, and all the rest is done on those.
"""

import ctypes
import unicodedata
from collections import Counter, deque
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from itertools import groupby, pairwise, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chainfield.pages import Page, turned
from chainfield.scans.ocr.extra import load

_HYPHENS = ("\x02", "\ufffe", "\xad")  # PDFium's marks for one that ends a line; and a soft one, which is drawn here


@dataclass(frozen=True)
class _Characters:
    """The n characters of a page that are not white space, in m words."""

    text: str
    boxes: NDArray[np.float64]  # (n, 4): left, bottom, right and top, in the PDF's own coordinates
    word_bounds: NDArray[np.int64]  # (m + 1,)
    is_right_to_left: NDArray[np.bool_]  # (n,)
    is_mirrored: NDArray[np.bool_]  # (n,): right to left, and on a level line


def text_layer(page: Any) -> Page | None:
    """The page's words, set upright; or None if its fonts do not say what their characters are."""
    with closing(page.get_textpage()) as layer:
        characters = _characters(layer)
    texts = _spelled(characters)
    if _is_garbled("".join(texts)):
        return None
    shown = page.get_rotation() // 90
    upright = _turns_to_upright(characters, shown)
    width, height = page.get_size()[:: -1 if (upright - shown) % 2 else 1]
    boxes = _word_boxes(characters, page, upright)
    on_page = (boxes[:, 2] >= 0) & (boxes[:, 0] <= width) & (boxes[:, 3] >= 0) & (boxes[:, 1] <= height)
    return Page(width, height, texts, boxes, (upright - shown) % 4).where(on_page)


@cache
def unchecked(name: str, result_type: type, *argument_types: type) -> Any:
    """A function of PDFium that takes plain addresses, which is several times faster than its checked binding."""
    address = ctypes.cast(getattr(load("pypdfium2").raw, name), ctypes.c_void_p).value or 0
    return ctypes.PYFUNCTYPE(result_type, *argument_types)(address)


def _characters(layer: Any) -> _Characters:
    handle, count = ctypes.cast(layer.raw, ctypes.c_void_p), layer.count_chars()
    get_code = unchecked("FPDFText_GetUnicode", ctypes.c_uint, ctypes.c_void_p, ctypes.c_int)
    codes, kinds = np.unique(np.fromiter(map(get_code, repeat(handle), range(count)), np.int64), return_inverse=True)
    alphabet = [chr(min(code, 0x10FFFF) or 0xFFFD) for code in codes.tolist()]
    alphabet = ["-" if sign in _HYPHENS else sign for sign in alphabet]
    indices = np.flatnonzero(~np.array([sign.isspace() for sign in alphabet], bool)[kinds])
    kinds = kinds[indices]

    rectangles = np.zeros((len(indices), 4), np.float32)  # each an FS_RECTF: left, top, right, bottom
    addresses = range(rectangles.ctypes.data, rectangles.ctypes.data + rectangles.nbytes, 4 * rectangles.itemsize)
    get_box = unchecked("FPDFText_GetLooseCharBox", ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
    deque(map(get_box, repeat(handle), indices.tolist(), addresses), maxlen=0)
    boxes = np.nan_to_num(rectangles[:, [0, 3, 2, 1]].astype(np.float64), posinf=0, neginf=0)

    starts_word = np.ones(len(indices), bool)
    starts_word[1:] = (np.diff(indices) > 1) | ~_touch(boxes[:-1], boxes[1:])
    is_right_to_left = np.array([unicodedata.bidirectional(sign) in ("R", "AL") for sign in alphabet], bool)[kinds]
    is_mirrored = is_right_to_left.copy()
    get_angle = load("pypdfium2").raw.FPDFText_GetCharAngle
    is_mirrored[is_right_to_left] = [not get_angle(layer, index) for index in indices[is_right_to_left].tolist()]
    text = "".join(np.array(alphabet, object)[kinds].tolist())
    return _Characters(text, boxes, np.append(np.flatnonzero(starts_word), len(text)), is_right_to_left, is_mirrored)


def _touch(ones: NDArray[np.float64], others: NDArray[np.float64]) -> NDArray[np.bool_]:
    """(n,): whether the gap between two boxes is at most half the longest of their sides."""
    gaps = np.maximum(others[:, :2] - ones[:, 2:], ones[:, :2] - others[:, 2:])
    sides = np.maximum(ones[:, 2:] - ones[:, :2], others[:, 2:] - others[:, :2])
    return np.maximum(*gaps.T) <= 0.5 * np.maximum(*sides.T)


def _spelled(characters: _Characters) -> list[str]:
    """PDFium gives some Arabic and Hebrew words backwards, and a character beyond the first 65,536 in two halves."""
    text, bounds = characters.text, characters.word_bounds.tolist()
    if characters.is_mirrored.any():
        words = [_in_script_order(characters, range(first, stop)) for first, stop in pairwise(bounds)]
    else:
        words = [text[first:stop] for first, stop in pairwise(bounds)]
    return " ".join(words).encode("utf-16", "surrogatepass").decode("utf-16", "replace").split()


def _in_script_order(characters: _Characters, word: range) -> str:
    ordered: list[int] = []
    for is_mirrored, group in groupby(word, characters.is_mirrored.__getitem__):
        run = list(group)
        is_backwards = is_mirrored and characters.boxes[run[0], 0] < characters.boxes[run[-1], 0]
        ordered += run[::-1] if is_backwards else run
    return "".join(characters.text[index] for index in ordered)


def _is_garbled(text: str) -> bool:
    """A font with no table of its characters gives codes that mean nothing."""
    counts = Counter(text)
    meaningless = (sign for sign in counts if unicodedata.category(sign) in ("Cc", "Co", "Cn") or sign == "\ufffd")
    return sum(counts[sign] for sign in meaningless) > len(text) / 4


def _turns_to_upright(characters: _Characters, shown: int) -> int:
    """The clockwise quarter turns after which most of the text runs from left to right; or else those `shown`."""
    firsts, lasts = characters.word_bounds[:-1], characters.word_bounds[1:] - 1
    centres = characters.boxes[:, :2] + characters.boxes[:, 2:]
    across, up = (centres[lasts] - centres[firsts]).T
    turns = np.where(abs(across) > abs(up), np.where(across < 0, 2, 0), np.where(up < 0, 3, 1))
    can_vote = (abs(across) != abs(up)) & ~characters.is_right_to_left[firsts] & ~characters.is_right_to_left[lasts]
    votes = np.bincount(turns[can_vote], np.diff(characters.word_bounds)[can_vote], minlength=4)
    return int(votes.argmax()) if 2 * votes.max() > len(characters.text) else shown


def _word_boxes(characters: _Characters, page: Any, turns: int) -> NDArray[np.float64]:
    """(m, 4): from the PDF's coordinates, which run upwards, to those of the cropped and turned page."""
    boxes, firsts = characters.boxes, characters.word_bounds[:-1]
    corners = np.hstack([np.minimum.reduceat(boxes[:, :2], firsts), np.maximum.reduceat(boxes[:, 2:], firsts)])
    left, bottom, right, top = page.get_bbox()
    return turned((corners - [left, top] * 2) * ([1, -1] * 2), right - left, top - bottom, turns)
