"""A clerk's work in the review page, in a real browser."""

import json

import pytest

from chainfield import train
from chainfield.jobs.extract import extract_files
from chainfield.pages import FieldSpec, Finding, Page
from chainfield.report.review import review_parts
from chainfield.scans.fields.table import read_values
from chainfield.scans.results import Extraction

LINES = ["Harbour Supplies Ltd", "Tea 4.50", "Jam 2.10", "東京商事"]
PAGE = Page(
    300, 200, LINES, [[20, 20 + 40 * row, 20 + 12 * len(text), 40 + 40 * row] for row, text in enumerate(LINES)]
)
SPECS = [
    FieldSpec("seller"),
    FieldSpec("party", is_list=True),
    FieldSpec("items", is_list=True, columns={"name": "text", "price": "number"}),
]


def scan(name, confidence):
    def found(value, confidence=0.99):
        return Finding("x", value, confidence, 1, (20, 20, 100, 40))

    fields = {"seller": found("Harbour", confidence), "items": [{"name": found("Tea"), "price": found("4.50")}]}
    return Extraction(name, fields, {"party": 0.95}, pages=[PAGE])


@pytest.fixture
def page(show):
    return show("".join(review_parts([scan("a.png", 0.8), scan("b.png", 0.3)], SPECS)))


def click_word(page, text, **how):
    page.locator(".document").first.locator(".word").filter(has_text=text).click(**how)


def saved(page, tmp_path, scans=("a.png", "b.png"), button=None):
    with page.expect_download() as download:
        page.click(button) if button else page.keyboard.press("Control+s")
    download.value.save_as(tmp_path / "corrections.csv")
    return read_values(tmp_path / "corrections.csv", scans, None).rows


def test_clicking_words(page):
    seller = page.locator(".value").first
    seller.click()
    for word, how, expected in (
        ("Ltd", {}, "Ltd"),
        ("Harbour", {}, "Harbour Ltd"),
        ("Ltd", {}, "Harbour"),
        ("Ltd", {"modifiers": ["Shift"]}, "Harbour Supplies Ltd"),
    ):
        click_word(page, word, **how)
        assert seller.input_value() == expected
    page.keyboard.press("Escape")
    assert seller.input_value() == "Harbour"
    click_word(page, "東")
    click_word(page, "事", modifiers=["Shift"])
    assert seller.input_value() == "東京商事"


def test_edits_by_keyboard_survive_a_reload_and_are_saved(page, tmp_path):
    steps = ["Enter", '=Ash, "A"', "Enter", "Elm", "Alt+Enter", "-Oak", "Enter", "Alt+Enter", "Jam", "Enter", "2,10"]
    for step in [*steps, "Enter"]:
        page.keyboard.press(step) if step.endswith("Enter") else page.keyboard.type(step)
    assert page.locator(".document").nth(1).locator(".value:focus").count() == 1
    page.locator(".document").nth(1).locator(".items .clear").click()
    page.reload()
    assert page.inner_text("#progress") == "1 of 2 checked"
    items = [{"name": "Tea", "price": "4.50"}, {"name": "Jam", "price": "2,10"}]
    corrected = {"seller": '=Ash, "A"', "party": ["Elm", "-Oak"], "items": items}
    assert saved(page, tmp_path) == {"a.png": {"seller": "Harbour"}, "b.png": corrected}
    assert "\"'=Ash" in (tmp_path / "corrections.csv").read_text("utf-8")
    with pytest.warns(match="scans have no row"):
        assert saved(page, tmp_path, button="#save-checked") == {"b.png": corrected}


def test_a_browser_that_keeps_nothing_says_so(page):
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    page.locator(".value").first.fill("Ash")
    assert page.locator("#unkept").is_visible()


def test_corrections_teach_a_new_model(show, write, tmp_path):
    def invoice(number):
        texts = [f"Invoice A-{number}", f"Net {number}1.00", f"Gross {number}7.50"]
        lines = [{"text": text, "bbox": [20, 30 * row, 170, 30 * row + 18]} for row, text in enumerate(texts)]
        return json.dumps({"lines": lines, "fields": {"total": f"{number}1.00"}}) + "\n"

    records, new = write("old.jsonl", "".join(map(invoice, range(1, 9)))), write("new.jsonl", invoice(55))
    extract_files(train(records, threads=1), records, tmp_path / "out.csv", report=tmp_path / "review.html")
    page = show((tmp_path / "review.html").read_text("utf-8"))
    page.keyboard.press("Enter")
    for card in page.locator(".document").all():
        card.locator(".word").filter(has_text="7.50").click()
        page.keyboard.press("Enter")
    saved(page, tmp_path, [f"{records}:{line}" for line in range(1, 9)])
    (result,) = train(records, fields=tmp_path / "corrections.csv", threads=1).extract(new)
    assert result.fields["total"].value == "557.50"


def test_a_long_document_draws_only_the_words_in_view(show):
    page = show("".join(review_parts([Extraction("long.pdf", absent={"total": 0.9}, pages=[PAGE] * 200)])))
    page.wait_for_selector(".word")
    assert page.locator(".page").count() == 50
    assert page.locator(".page:has(.word)").count() < 5
