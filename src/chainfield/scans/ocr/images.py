"""The pages of an image file, upright and as they look on white paper."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from chainfield.errors import ChainfieldError, InputError, LimitError
from chainfield.runtime.files import open_input
from chainfield.scans.ocr.extra import load

MAX_PAGES = 1000
MAX_PIXELS = 150_000_000
# OCR gains nothing from more: this is A4 at 400 dots an inch.
WORKING_PIXELS = 16_000_000
_LONGEST_SIDE = 30_000  # Tesseract's coordinates have 16 bits
# Whatever its name, a file reaches no other decoder: Pillow hands some formats to outside programs.
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
_SUBFILE_TYPE, _PHOTOMETRIC, _ORIENTATION, _X_RESOLUTION, _Y_RESOLUTION = 254, 262, 274, 282, 283
_UPRIGHT_BY = {
    2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE", 6: "ROTATE_270", 7: "TRANSVERSE",
    8: "ROTATE_90",
}  # fmt: skip


@dataclass(frozen=True)
class Picture:
    """A page to look at. Its size is in the unit of the page's boxes, and the image may have another."""

    image: Any  # of Pillow, grey or RGB
    width: float
    height: float


def check_page_count(count: int, name: str) -> None:
    """Refuse a file with more pages than the limit."""
    if count > MAX_PAGES:
        raise LimitError(f"{name}: it has more than {MAX_PAGES:,} pages, which is the limit. Split it.")


def check_size(size: tuple[int, int], name: str) -> None:
    """Refuse a picture with more pixels than the limit."""
    if size[0] * size[1] > MAX_PIXELS:
        raise _too_large(name)


def fitting(width: float, height: float, pixels: float) -> float:
    """The scale at which a page has that many pixels."""
    return min((pixels / (width * height)) ** 0.5, _LONGEST_SIDE / max(width, height))


def pictures(name: str, pixels: int = WORKING_PIXELS) -> Iterator[Picture]:
    """One page at a time, each reduced to at most about `pixels`. Limits are checked before any is decoded."""
    # Given a name and not a stream, Pillow maps a plain TIFF into memory, and garbles one that must be turned.
    with open_input(name) as stream:
        with _decoding(name):
            file = load("PIL.Image").open(stream, formats=_FORMATS)
            frames = _page_frames(file, name)
        for frame in frames:
            with _decoding(name):
                file.seek(frame)
                picture = _picture(file, pixels)
            yield picture


@contextmanager
def _decoding(name: str) -> Iterator[None]:
    pillow = load("PIL.Image")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pillow.DecompressionBombWarning)  # MAX_PIXELS is the limit
            yield
    except ChainfieldError:
        raise
    except pillow.DecompressionBombError:
        raise _too_large(name) from None
    except pillow.UnidentifiedImageError:
        raise InputError.at(name, None, "this is not a PNG, JPEG or TIFF image. Save it as one.") from None
    except Exception as error:  # decoders raise errors of many kinds
        raise InputError.at(name, None, f"the image is damaged ({error}). Copy or scan it again.") from None


def _too_large(name: str) -> LimitError:
    return LimitError(f"{name}: it has more than {MAX_PIXELS:,} pixels on a page, which is the limit. Scale it down.")


def _page_frames(file: Any, name: str) -> list[int]:
    """Only a TIFF's frames are pages, and not those that it marks as previews."""
    frames = []
    for frame, image in enumerate(load("PIL.ImageSequence").Iterator(file) if file.format == "TIFF" else [file]):
        check_page_count(frame + 1, name)
        check_size(image.size, name)
        if file.format != "TIFF" or not image.tag_v2.get(_SUBFILE_TYPE, 0) & 1:
            frames.append(frame)
    return frames or [0]


def _oriented(file: Any) -> Any:
    """Pillow's `exif_transpose` also writes the EXIF data again, and fails on any tag of an unusual type."""
    file.load()  # this already turns a TIFF
    try:
        step = _UPRIGHT_BY.get(file.getexif().get(_ORIENTATION))
    except (SyntaxError, struct.error):
        step = None  # the pixels are whole, even if the EXIF data is not
    return file if step is None else file.transpose(load("PIL.Image").Transpose[step])


def _picture(file: Any, pixels: int) -> Picture:
    pillow = load("PIL.Image")
    # Not `info`, which keeps what earlier pages put there.
    tags = file.tag_v2 if file.format == "TIFF" else {}
    across, down = float(tags.get(_X_RESOLUTION, 1)), float(tags.get(_Y_RESOLUTION, 0))
    image = _oriented(file)
    width, height = image.size
    if image.mode.startswith(("I", "F")):
        levels = np.asarray(image, np.float32)
        grey = (levels.clip(0) * (255 / max(levels.max(), 1e-6))).astype(np.uint8)
        # Where 0 is white, Pillow inverts only pixels of up to 8 bits.
        image = pillow.fromarray(255 - grey if tags.get(_PHOTOMETRIC) == 0 else grey)
    elif image.has_transparency_data:
        layer, image = image.convert("RGBA"), pillow.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    elif image.mode not in ("L", "RGB"):
        image = image.convert("L" if image.mode == "1" else "RGB")
    # A fax has pixels twice as tall as they are wide.
    stretch = across / down if down and 1.5 < across / down < 5 else 1.0
    scale = min(1.0, fitting(width, height * stretch, pixels))
    size = max(1, round(width * scale)), max(1, round(height * stretch * scale))
    return Picture(image.resize(size, pillow.Resampling.LANCZOS, reducing_gap=2.0), width, height)
