"""Both engines run for real."""

import csv
import json
import os
import runpy
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from chainfield import train
from chainfield.errors import MissingExtraError
from chainfield.pages import Page
from chainfield.scans.ocr import cache, recognition
from chainfield.scans.ocr.engines import OcrChoice
from chainfield.scans.ocr.reading import read_scan

RAPID, RUSSIAN = OcrChoice("rapidocr", "eng"), OcrChoice("tesseract", "rus")


@pytest.mark.parametrize(
    ("ocr", "text"), [(RAPID, "Größe 9.90"), (RUSSIAN, "Итого 9,90")], ids=["rapidocr", "tesseract"]
)
def test_text_and_boxes_with_no_network(tesseract, tmp_path, printed, monkeypatch, ocr, text):
    for owner, name in ((socket, "getaddrinfo"), (socket.socket, "connect")):
        monkeypatch.setattr(owner, name, lambda *_, **__: pytest.fail("OCR used the network"))
    recognition._rapidocr.cache_clear()
    pages = [printed(text), printed(""), printed(text, (300, 3200)), printed("", (1, 1))]
    pages[0].save(tmp_path / "a.tif", save_all=True, append_images=pages[1:])
    found = read_scan(tmp_path / "a.tif", ocr)
    assert [(" ".join(page.texts), page.height) for page in found] == [(text, 220), ("", 220), (text, 3200), ("", 1)]
    down, across = np.nonzero(np.asarray(pages[0]) < 128)
    for page in found[::2]:  # RapidOCR leaves a margin of up to two thirds of the height
        around = [*page.boxes[:, :2].min(axis=0), *page.boxes[:, 2:].max(axis=0)]
        np.testing.assert_allclose(around, [across.min(), down.min(), across.max(), down.max()], atol=20)


@pytest.mark.parametrize("ocr", [RAPID, OcrChoice("tesseract", "eng")], ids=["rapidocr", "tesseract"])
def test_a_page_is_set_upright(tesseract, tmp_path, printed, ocr):
    image = printed("Harbour Supplies 17.50", (480, 160))
    image.save(tmp_path / "a.tif", save_all=True, append_images=[image.rotate(90 * n, expand=True) for n in (1, 2, 3)])
    for pages in (read_scan(tmp_path / "a.tif", ocr), read_scan(tmp_path / "a.tif", ocr)):  # then from the cache
        assert " ".join(pages[0].texts) == "Harbour Supplies 17.50"
        assert [page.turns for page in pages] == [0, 1, 2, 3]
        assert len({(page.width, page.height, *page.texts, *page.boxes.flat) for page in pages}) == 1


def test_a_page_that_reads_badly_every_way_stays_as_it_is():
    def read(image):
        sure = "1234567" if image.width < image.height else "12"
        return Page(*image.size, ["x" * 40, sure], [[0, 0, 9, 1]] * 2, confidences=[0.1, 0.9])

    assert recognition._read_upright(Image.new("L", (20, 10)), read, 0.8).turns == 0


def test_rapidocr_finds_every_cell_of_a_dense_table():
    image, font = Image.new("RGB", (1280, 896), "white"), ImageFont.truetype("DejaVuSans.ttf", 12)
    for cell in range(24 * 44):
        ImageDraw.Draw(image).text((8 + 53 * (cell % 24), 8 + 20 * (cell // 24)), str(10 + cell % 90), "black", font)
    assert len(recognition._rapidocr(1)._load_det_model()(np.asarray(image)).boxes) == 24 * 44


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_worker_reads_and_exits(tmp_path, printed):
    code = """if True:
        import os, signal, sys
        from chainfield.scans.ocr.engines import OcrChoice
        from chainfield.scans.ocr.reading import read_scan
        read = lambda: print(*read_scan(sys.argv[1], OcrChoice("rapidocr", "eng", threads=2))[0].texts, flush=True)
        read()
        if os.fork():
            sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
        signal.alarm(60)
        read()
    """
    printed("Total", (200, 160)).save(tmp_path / "a.png")
    command, environment = [sys.executable, "-c", code, tmp_path / "a.png"], {**os.environ, cache.VARIABLE: "off"}
    assert subprocess.run(command, env=environment, capture_output=True, check=True).stdout.split() == [b"Total"] * 2


@pytest.mark.parametrize("setting", ["hocr_char_boxes=1", "lstm_choice_mode=2"])
def test_tesseracts_own_files_agree(tesseract, tmp_path, printed, setting):
    printed('Итого "Мост" 9,90').save(tmp_path / "a.png")
    command = ["tesseract", "a.png", "a", "-l", "rus", "--psm", "6", "-c", setting, "tsv", "hocr", "alto"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    pages = [read_scan(tmp_path / f"a.{extension}", RUSSIAN)[0] for extension in ("png", "tsv", "hocr", "xml")]
    assert [page.texts for page in pages] == [["Итого", '"Мост"', "9,90"]] * 4
    assert all(page.boxes.tolist() == pages[0].boxes.tolist() for page in pages)


def test_what_is_missing_is_named(tesseract, tmp_path, printed, monkeypatch):
    printed("Total").save(tmp_path / "a.png")
    with pytest.raises(MissingExtraError, match=r"apt-get install tesseract-ocr-zzz-old \("):
        read_scan(tmp_path / "a.png", OcrChoice("tesseract", "rus+zzz_old"))
    with pytest.raises(MissingExtraError, match="apt-get install tesseract-ocr-all"):
        read_scan(tmp_path / "a.png", OcrChoice("tesseract", "script/Zzzz"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MissingExtraError, match="apt-get install tesseract-ocr tesseract-ocr-ukr"):
        read_scan(tmp_path / "a.png", OcrChoice("tesseract", "ukr"))


@pytest.fixture
def read(tesseract, tmp_path, printed, monkeypatch):
    """Scan a text and read it. Gives the words, and whether the engine ran."""
    runs, engine = [], recognition._with_tesseract
    monkeypatch.setattr(recognition, "_with_tesseract", lambda image, **more: runs.append(1) or engine(image, **more))

    def scan_and_read(text, language="eng"):
        runs.clear()
        printed(text).save(tmp_path / "a.png")
        return " ".join(read_scan(tmp_path / "a.png", OcrChoice("tesseract", language))[0].texts), bool(runs)

    return scan_and_read


def test_a_page_is_read_once(read, cache_folder):
    assert [read("1250"), read("1250"), read("7340")] == [("1250", True), ("1250", False), ("7340", True)]
    assert read("1250", "rus") == ("1250", True)
    for entry in cache_folder.iterdir():
        entry.write_bytes(entry.read_bytes()[:-3])
    assert [read("1250"), read("1250")] == [("1250", True), ("1250", False)]


def test_the_cache_is_private(read, tmp_path, monkeypatch):
    monkeypatch.delenv(cache.VARIABLE)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cache.zlib, "compress", lambda content, own=cache.zlib.compress: own(content, 0))
    read("Harbour")
    (entry,) = (tmp_path / "chainfield/ocr").iterdir()
    assert (entry.parent.stat().st_mode & 0o777, entry.stat().st_mode & 0o777) == (0o700, 0o600)
    assert b"Harbour" not in entry.read_bytes()


def test_old_entries_go_and_other_files_stay(read, cache_folder):
    cache_folder.mkdir()
    old, draft, other = (cache_folder / name for name in (f"{'0' * 64}.ocr", f"{'0' * 64}.ocrx_1.part", "mine.ocr"))
    for path in (old, draft, other):
        path.touch()
        os.utime(path, (0, time.time() - 31 * 86400))
    read("1250")
    assert (old.exists(), draft.exists(), other.exists()) == (False, False, True)


@pytest.mark.parametrize("place", ["off", "a.png/below"])
def test_reading_without_a_cache(read, tmp_path, monkeypatch, place):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(cache.VARIABLE, place)
    assert [read("1250"), read("1250")] == [("1250", True)] * 2
    assert os.listdir() == ["a.png"]


def test_the_english_example_from_images_to_fields(chainfield, repository, tmp_path):
    """docs/ocr.md runs the Russian one."""
    runpy.run_path(repository / "examples/scans/make_scans.py")["make"]("en", tmp_path, 8, 2)
    assert "rapidocr" in chainfield("train", "scans", "--fields", "values.csv", "-o", "m.model").stderr
    records = map(json.loads, chainfield("extract", "m.model", "new").stdout.splitlines())
    with open(tmp_path / "new.csv", encoding="utf-8") as stream:
        assert [{"file": os.path.basename(r["file"]), **r["fields"]} for r in records] == list(csv.DictReader(stream))


def test_rapidocr_keeps_to_the_limit_on_threads(tmp_path, printed, write, monkeypatch):
    asked, engine = set(), recognition._rapidocr
    monkeypatch.setattr(recognition, "_rapidocr", lambda threads: asked.add(threads) or engine(1))
    printed("Total 17", (240, 160)).save(scan := tmp_path / "a.png")
    table = write("values.csv", "file,total\na.png,17")
    train(scan, fields=table, lang="eng", threads=3).evaluate(scan, fields=table, threads=5)
    assert asked == {3, 5}


def test_small_letters_are_enlarged(tesseract, tmp_path, printed):
    text = "Harbour Supplies 1,284.50"
    printed(text, (600, 220)).resize((138, 50), Image.Resampling.LANCZOS).save(tmp_path / "a.png")
    (page,) = read_scan(tmp_path / "a.png", OcrChoice("tesseract", "eng"))
    assert page.texts[:2] == text.split()[:2]
    np.testing.assert_allclose(page.boxes[0, :2], [14, 24], atol=2)
