import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from chainfield.pages import Finding, Page
from chainfield.report import scan_view
from chainfield.report.review import review_parts
from chainfield.scans.results import Extraction

BOX = (40.0, 20.0, 120.0, 40.0)
PAGE = Page(200, 300, ["9.90"], np.array([BOX]))


def result(file, *confidences, **more):
    fields = {f"field{n}": Finding(f"field{n}", "9.90", own, 1, BOX) for n, own in enumerate(confidences)}
    return Extraction(str(file), fields, **{"pages": [PAGE], **more})


def test_least_confident_first(show):
    results = [
        result("sure", 0.99, 0.95),
        result("doubtful", 0.97, 0.4),
        result("lacking", 0.99, absent={"date": 0.7}),
        result("blank", absent={"date": 1.0}, pages=[Page(1, 1, [], np.empty((0, 4)))]),
        Extraction("locked.pdf", error="locked.pdf: it is locked."),
    ]
    page = show("".join(review_parts(results)))
    assert page.locator(".failures li").all_text_contents() == ["locked.pdf: it is locked."]
    assert page.locator(".document h2").all_text_contents() == ["blank", "doubtful", "lacking", "sure"]
    assert page.locator(".confidence").all_text_contents() == ["40%", "97%", "70%", "99%", "95%", "99%"]
    assert page.locator(".document .warning").all_text_contents() == ["No text was read from this scan."]
    page.locator(".cell.low").hover()
    assert page.locator("rect.lit").get_attribute("class") == "mark low lit"


@pytest.mark.parametrize("has_exif", [True, False])
def test_the_box_and_the_cutting_show_the_value_of_a_turned_photo(show, tmp_path, has_exif):
    photo, exif = Image.new("L", (200, 300), "white"), Image.Exif()
    photo.paste("black", tuple(map(int, BOX)))
    exif[0x0112] = 6 if has_exif else 1
    photo.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.jpg", exif=exif)
    read, box = (PAGE, BOX) if has_exif else (replace(PAGE, turns=1), (20, 80, 40, 160))
    found = {"total": Finding("total", "9.90", 0.5, 1, box)}
    page = show("".join(review_parts([Extraction(str(tmp_path / "a.jpg"), found, pages=[read])])))

    def dark_share(selector):
        return np.mean(np.asarray(Image.open(io.BytesIO(page.locator(selector).screenshot())).convert("L")) < 60)

    assert dark_share(".mark") > 0.7
    assert 0.5 < dark_share(".cutting") < 0.75
    assert dark_share(".page") < 0.05


def test_text_stays_text(show):
    text = '</title></text></svg><img src=x><script>console.log(1)</script>"{{ 1 }}'
    found = Finding(text, text, 0.5, 2, BOX, near_match=text)
    pages = [PAGE, Page(200, 300, [text], np.array([BOX]))]
    results = [Extraction(text, entities=[found], pages=pages, line=3, id=text), Extraction(text, error=text)]
    page = show("".join(review_parts(results)), viewport={"width": 380, "height": 700})
    for selector in (".field h3", ".value", ".near", ".failures li"):
        assert page.locator(selector).text_content() == text
    page.locator(".page:last-of-type .mark").scroll_into_view_if_needed()
    page.wait_for_selector(".page:last-of-type text", state="attached")
    assert page.locator(".page:last-of-type text").all_text_contents() == text.split()
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_large_batch_draws_its_least_confident_pages(show, monkeypatch):
    monkeypatch.setattr(scan_view, "MAX_DRAWN_PAGES", 1)
    page = show("".join(review_parts([result("sure", 0.9), result("doubtful", 0.2)])))
    assert [card.locator(".page").count() for card in page.locator(".document").all()] == [1, 0]
    assert page.locator(".value").count() == 2
