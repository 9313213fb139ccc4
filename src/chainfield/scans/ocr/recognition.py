"""Running an OCR engine on one page. Neither engine downloads or sends anything."""

import ctypes
import io
import os
import subprocess
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import version
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from chainfield.errors import InputError, MissingExtraError
from chainfield.native.threads import thread_count
from chainfield.pages import Page
from chainfield.scans.ocr.cache import cached
from chainfield.scans.ocr.engines import RAPIDOCR, OcrChoice, choose_ocr
from chainfield.scans.ocr.extra import load
from chainfield.scans.ocr.fragments import joined_as_in
from chainfield.scans.ocr.images import Picture, fitting
from chainfield.scans.ocr.marks import letter_height
from chainfield.scans.ocr.ocr_files import read_tesseract_tsv

# Raise this with any change to what an engine is given or asked, so that the cache does not answer for it.
_RECIPE = 3
_RAPIDOCR_PIXELS = 3_000_000
_RAPIDOCR_SHORT_SIDE = 736  # its detector expects at least this
_TESSERACT_SECONDS = 300
# An engine is this sure of over half the letters of an upright page, and of few on any other.
_RAPIDOCR_SURE, _TESSERACT_SURE = 0.95, 0.8
_LEGIBLE_SHARE = 0.4
_LEAST_GAIN = 8  # letters that a turn must gain, beyond doubling them
# For Tesseract, letters under this height in pixels are enlarged to the next, but not past a scale or a size.
_SMALL_LETTER, _GOOD_LETTER = 16, 24
_LARGEST_SCALE, _MOST_ENLARGED_PIXELS = 4, 9_000_000


def recognize(picture: Picture, ocr: OcrChoice, name: str) -> Page:
    """Lines from RapidOCR, or words from Tesseract, on the upright page, with boxes in the picture's own unit."""
    threads, image = thread_count(ocr.threads), picture.image
    ocr = choose_ocr([], ocr.engine, ocr.language)  # it may come from a model file
    if ocr.engine == RAPIDOCR:
        read = partial(_with_rapidocr, engine=_rapidocr(threads))
        engine, sure = _rapidocr_version(), _RAPIDOCR_SURE
    else:
        read = partial(_with_tesseract, language=ocr.language, name=name)
        engine, sure = _tesseract_version(ocr.language), _TESSERACT_SURE
    identity = f"{_RECIPE} {engine} {image.mode} {image.size}".encode(), image.tobytes()
    page = cached(identity, lambda: _read_upright(image, read, sure))
    width, height = (picture.height, picture.width) if page.turns % 2 else (picture.width, picture.height)
    size = np.tile([width, height], 2)
    boxes = (page.boxes * (size / np.tile([page.width, page.height], 2))).clip(0, size)
    return replace(page, width=width, height=height, boxes=boxes)


def _read_upright(image: Any, read: Callable[[Any], Page], least_confidence: float) -> Page:
    """A page that reads badly is tried in its other three positions, and turned if one reads far better."""
    to_beat = -1
    for turns in (0, 1, 3, 2):
        page = read(image.rotate(-90 * turns, expand=True))
        sure = page.where(page.confidences >= least_confidence)
        sizes = sure.boxes[:, 2:] - sure.boxes[:, :2]
        # RapidOCR also reads lines that run down the page, but their boxes make no rows.
        legible = _letter_count(compress(sure.texts, sizes[:, 1] < 1.5 * sizes[:, 0]))
        if legible > to_beat:
            best, to_beat = replace(page, turns=turns), legible if turns else 2 * legible + _LEAST_GAIN
            if legible >= _LEGIBLE_SHARE * _letter_count(page.texts):
                break
    return best


def _letter_count(texts: Iterable[str]) -> int:
    return sum(map(str.isalnum, "".join(texts)))


@cache
def _rapidocr_version() -> str:
    return f"rapidocr {version('rapidocr')}"


@cache
def _rapidocr(threads: int) -> Any:
    # Unless this is set before it loads, ONNX Runtime reports its use to its maker.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    load("onnxruntime").disable_telemetry_events()
    rapidocr = load("rapidocr")
    # Given no path, RapidOCR downloads a model.
    folder = Path(rapidocr.__file__).with_name("models")
    models = {step: sorted(folder.glob(f"*_{step.lower()}_*.onnx")) for step in ("Det", "Rec")}
    bundled = {step: next((path for path in paths if "OCRv6" in path.name), None) for step, paths in models.items()}
    if None in bundled.values():
        remedy = "pip install --force-reinstall --no-deps 'rapidocr==3.10.*'"
        raise MissingExtraError(f"RapidOCR's own models are not in {folder}. Run: {remedy}")
    settings = {
        **{f"{step}.model_path": str(path) for step, path in bundled.items()},
        "Global.log_level": "critical",
        "Global.use_cls": False,  # this step turns some lines of an upright page over
        # Its own resizing goes by the longer side, which makes a long receipt too narrow to read.
        "Global.use_preprocess_img": False,
        "Global.use_vertical_padding": False,
        "Det.limit_side_len": 32,
        "Det.max_candidates": _RAPIDOCR_PIXELS,  # by default it drops all pieces of text after the first 1,000
        "EngineConfig.onnxruntime.intra_op_num_threads": threads,
    }
    engine = rapidocr.RapidOCR(params=settings)
    # It is never freed: in a forked process, that would wait for ever for threads that only the parent has.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))
    return engine


def _with_rapidocr(image: Any, engine: Any) -> Page:
    scale = min(
        max(1, min(_RAPIDOCR_SHORT_SIDE / min(image.size), 2)), fitting(image.width, image.height, _RAPIDOCR_PIXELS)
    )
    size = [max(32, round(side * scale / 32) * 32) for side in image.size]
    pixels = np.asarray(image.resize(size, load("PIL.Image").Resampling.BICUBIC).convert("RGB"))
    found = engine(np.ascontiguousarray(pixels[..., ::-1]))  # blue first, as in OpenCV
    if not getattr(found, "txts", None):
        return Page(size[0], size[1], [], np.empty((0, 4)))
    corners = np.asarray(found.boxes, float)  # (m, 4, 2): a line may slant
    boxes = np.hstack([corners.min(axis=1), corners.max(axis=1)])
    return Page(size[0], size[1], list(found.txts), boxes, confidences=np.array(found.scores))


def _tesseract(*arguments: str, image: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
    environment = {"OMP_THREAD_LIMIT": "1", **os.environ}  # its threads mostly wait for each other
    command = ["tesseract", *arguments]
    return subprocess.run(command, input=image, capture_output=True, env=environment, timeout=_TESSERACT_SECONDS)


@cache
def _tesseract_version(language: str) -> str:
    """Also checks that the languages are there: lacking one of two, Tesseract goes on with the other."""
    names = language.split("+")
    try:
        installed = _tesseract("--list-langs").stdout.decode(errors="replace").split()
    except OSError:
        raise MissingExtraError(f"Tesseract is not installed. {_installing(names, 'tesseract-ocr')}") from None
    if missing := [name for name in names if name not in installed]:
        raise MissingExtraError(f"Tesseract lacks the language {' and '.join(missing)}. {_installing(missing)}")
    return f"{_tesseract('--version').stdout.decode(errors='replace').split()[:2]} {language}"


def _installing(languages: list[str], *packages: str) -> str:
    # The package of a script, such as script/Cyrillic, has another name.
    suffixes = (name.replace("_", "-") if name.islower() else "all" for name in languages)
    names = " ".join([*packages, *(f"tesseract-ocr-{name}" for name in suffixes)])
    return f"Run: apt-get install {names} (on macOS: brew install tesseract tesseract-lang)"


def _enlarged(image: Any) -> Any:
    """Tesseract misreads small letters. It reads them far better enlarged, though that adds no detail."""
    largest = min(_LARGEST_SCALE, fitting(image.width, image.height, _MOST_ENLARGED_PIXELS))
    height = letter_height(image) if largest > 1 else None
    if height is None or height >= _SMALL_LETTER:
        return image
    scale = min(largest, _GOOD_LETTER / height)
    return image.resize([round(side * scale) for side in image.size], load("PIL.Image").Resampling.LANCZOS)


def _with_tesseract(image: Any, language: str, name: str) -> Page:
    content = io.BytesIO()
    _enlarged(image.convert("L")).save(content, "PPM")
    # Mode 6 reads rows straight across. The default looks for columns, and drops lone numbers as specks.
    options = ["-l", language, "--psm", "6", "-c", "tessedit_create_tsv=1", "-c", "tessedit_create_txt=1"]
    try:
        done = _tesseract("stdin", "stdout", *options, image=content.getvalue())
    except subprocess.TimeoutExpired:
        problem = f"Tesseract took over {_TESSERACT_SECONDS} seconds on one page. Scan it again, with less noise."
        raise InputError.at(name, None, problem) from None
    # Both outputs come in one stream. Only the table's lines have tabs.
    lines = done.stdout.decode(errors="replace").split("\n")
    table, text = [line for line in lines if "\t" in line], [line for line in lines if "\t" not in line]
    if done.returncode or len(table) < 2:
        reason = " ".join(done.stderr.decode(errors="replace").split())[-200:]
        raise InputError.at(name, None, f"Tesseract failed on it ({reason}). Scan it again, or try another --ocr.")
    return joined_as_in(read_tesseract_tsv("\n".join(table), name)[0], "\n".join(text))
