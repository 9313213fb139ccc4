import shutil

import pytest


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CHAINFIELD_OCR_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def tesseract():
    if shutil.which("tesseract") is None:
        pytest.skip("tesseract is not on PATH")


@pytest.fixture
def printed():
    """An image with one line of text, which starts 60 from the left and about 100 from the top."""
    from PIL import Image, ImageDraw, ImageFont

    def draw(text, size=(480, 220), mode="L", paper="white"):
        image = Image.new(mode, size, paper)
        ImageDraw.Draw(image).text((60, 100), text, "black", ImageFont.truetype("DejaVuSans.ttf", 32))
        return image

    return draw
