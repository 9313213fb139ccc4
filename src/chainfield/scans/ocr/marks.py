"""The marks on a picture that could be letters. They tell, without OCR, whether it shows text and how large."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from chainfield.scans.ocr.extra import load

_PAPER_REACH = 12  # pixels around a point that give the shade of the paper there, so that shadows are no ink
_LEAST_CONTRAST = 20  # of 255
_LEAST_HEIGHT = 3  # pixels
_MOST_ELONGATED = 12  # the letters of a small word run together, but a ruled line is longer still


def letter_marks(image: Any) -> NDArray[np.int64]:
    """(m, 4): the left, top, right and bottom of each connected patch of ink with the shape of a letter or a word."""
    ndimage, grey = load("scipy.ndimage"), image.convert("L")
    paper = np.asarray(grey.filter(load("PIL.ImageFilter").BoxBlur(_PAPER_REACH)), np.int16)
    patches, _ = ndimage.label(np.asarray(grey) < paper - _LEAST_CONTRAST, np.ones((3, 3)))
    sides = [(across.start, down.start, across.stop, down.stop) for down, across in ndimage.find_objects(patches)]
    boxes = np.array(sides, np.int64).reshape(-1, 4)
    widths, heights = (boxes[:, 2:] - boxes[:, :2]).T
    return boxes[
        (heights >= _LEAST_HEIGHT) & (widths < _MOST_ELONGATED * heights) & (heights < _MOST_ELONGATED * widths)
    ]


def letter_height(image: Any) -> float | None:
    """The usual height of a picture's letters, in pixels; None if it has none. Wide marks count more than specks."""
    boxes = letter_marks(image)
    widths, heights = (boxes[:, 2:] - boxes[:, :2]).T
    return float(np.median(np.repeat(heights, np.minimum(widths, heights)))) if len(boxes) else None
