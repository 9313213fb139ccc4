"""Running an OCR engine on one page. Neither engine downloads or sends anything."""

import io
import os
import subprocess
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from chainfield.errors import InputError, MissingExtraError
from chainfield.native.threads import thread_count
from chainfield.pages import Page
from chainfield.scans.cache import cached
from chainfield.scans.engines import RAPIDOCR, OcrChoice, choose_ocr
from chainfield.scans.extra import load
from chainfield.scans.images import Picture, fitting
from chainfield.scans.ocr_files import read_tesseract_tsv

# Raise this with any change to what an engine is given or asked, so that the cache does not answer for it.
_RECIPE = 1
_RAPIDOCR_PIXELS = 3_000_000
_RAPIDOCR_SHORT_SIDE = 736  # its detector expects at least this
_TESSERACT_SECONDS = 300


def recognize(picture: Picture, ocr: OcrChoice, name: str) -> Page:
    """Lines from RapidOCR, or words from Tesseract, with boxes in the picture's own unit."""
    ocr, image = choose_ocr([], ocr.engine, ocr.language), picture.image  # it may come from a model file
    is_rapid = ocr.engine == RAPIDOCR
    engine = _rapidocr_version() if is_rapid else _tesseract_version(ocr.language)
    page = cached(
        [f"{_RECIPE} {engine} {image.mode} {image.size}".encode(), image.tobytes()],
        lambda: _with_rapidocr(image) if is_rapid else _with_tesseract(image, ocr.language, name),
    )
    size = np.tile([picture.width, picture.height], 2)
    boxes = (page.boxes * (size / np.tile([page.width, page.height], 2))).clip(0, size)
    return Page(picture.width, picture.height, page.texts, boxes)


@cache
def _rapidocr_version() -> str:
    _rapidocr()
    return f"rapidocr {version('rapidocr')}"


@cache
def _rapidocr() -> Any:
    # Unless this is set before it loads, ONNX Runtime reports its use to its maker.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    load("onnxruntime").disable_telemetry_events()
    rapidocr = load("rapidocr")
    # Given no path, RapidOCR downloads a model.
    folder = Path(rapidocr.__file__).with_name("models")
    models = {step: sorted(folder.glob(f"*_{step.lower()}_*.onnx")) for step in ("Det", "Rec")}
    own = {step: next((path for path in paths if "OCRv6" in path.name), None) for step, paths in models.items()}
    if None in own.values():
        remedy = "pip install --force-reinstall --no-deps 'rapidocr==3.10.*'"
        raise MissingExtraError(f"RapidOCR's own models are not in {folder}. Run: {remedy}")
    settings = {
        **{f"{step}.model_path": str(path) for step, path in own.items()},
        "Global.log_level": "critical",
        "Global.use_cls": False,  # pages are upright, and this step turns some lines over
        # Its own resizing goes by the longer side, which makes a long receipt too narrow to read.
        "Global.use_preprocess_img": False,
        "Global.use_vertical_padding": False,
        "Det.limit_side_len": 32,
        "EngineConfig.onnxruntime.intra_op_num_threads": thread_count(None),
    }
    return rapidocr.RapidOCR(params=settings)


def _with_rapidocr(image: Any) -> Page:
    scale = min(
        max(1, min(_RAPIDOCR_SHORT_SIDE / min(image.size), 2)), fitting(image.width, image.height, _RAPIDOCR_PIXELS)
    )
    size = [max(32, round(side * scale / 32) * 32) for side in image.size]
    pixels = np.asarray(image.resize(size, load("PIL.Image").Resampling.BICUBIC).convert("RGB"))
    found = _rapidocr()(np.ascontiguousarray(pixels[..., ::-1]))  # blue first, as in OpenCV
    if not getattr(found, "txts", None):
        return Page(size[0], size[1], [], np.empty((0, 4)))
    corners = np.asarray(found.boxes, float)  # (m, 4, 2): a line may slant
    return Page(size[0], size[1], list(found.txts), np.hstack([corners.min(axis=1), corners.max(axis=1)]))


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
    names = " ".join([*packages, *(f"tesseract-ocr-{name.lower().replace('_', '-')}" for name in languages)])
    return f"Run: apt-get install {names} (on macOS: brew install tesseract tesseract-lang)"


def _with_tesseract(image: Any, language: str, name: str) -> Page:
    content = io.BytesIO()
    image.convert("L").save(content, "PPM")
    # Mode 6 reads rows straight across. The default looks for columns, and drops lone numbers as specks.
    options = ["-l", language, "--psm", "6", "-c", "tessedit_create_tsv=1"]
    try:
        done = _tesseract("stdin", "stdout", *options, image=content.getvalue())
    except subprocess.TimeoutExpired:
        problem = f"Tesseract took over {_TESSERACT_SECONDS} seconds on one page. Scan it again, with less noise."
        raise InputError.at(name, None, problem) from None
    pages = read_tesseract_tsv(done.stdout.decode(errors="replace"), name) if done.returncode == 0 else []
    if not pages:
        reason = " ".join(done.stderr.decode(errors="replace").split())[-200:]
        raise InputError.at(name, None, f"Tesseract failed on it ({reason}). Scan it again, or try another --ocr.")
    return pages[0]
