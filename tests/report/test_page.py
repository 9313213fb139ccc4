"""The page and the notebook view, as Chromium shows them."""

from dataclasses import replace

import numpy as np
import pytest

from chainfield import train
from chainfield.document import Document, Span
from chainfield.report import document_html, explain_html


def shown_word(page):
    return page.locator("#decisions h3:visible").inner_text()


def in_notebook(document):
    return f'<!DOCTYPE html><meta charset="utf-8"><link rel="icon" href="data:,">{document._repr_html_()}'


def test_a_click_or_a_key_shows_a_token_and_its_sentence(show, russian):
    text = "Три дня лил дождь\nТри паркет"
    page, document = show(explain_html(russian, text)), russian.tag(text)
    chain = russian.chain([document])
    sureness = chain.marginals()[np.arange(6), chain.viterbi()[0]]
    assert page.locator("article:visible").get_attribute("id") == f"token-{sureness.argmin()}"
    assert [tag.split()[0] for tag in page.locator("#text small").all_inner_texts()] == document.tags

    page.locator("#text .cf-token").nth(3).click()
    assert shown_word(page) == "дождь"
    assert page.locator(".lattice:visible .token").all_text_contents() == document.tokens[:4]
    page.keyboard.press("ArrowRight")
    assert page.locator(".choice.for:visible bdi").inner_text() == document.tags[4]
    assert page.locator(".lattice:visible .token").all_text_contents() == ["Три", "паркет"]
    page.locator(".lattice:visible .token").last.click()
    page.get_by_role("button", name="Next").click()
    assert shown_word(page) == "паркет"


def test_the_table_adds_up_and_unfolds_its_weaker_features(show, russian):
    def differences(rows):
        return [float(text.replace("−", "-")) for text in page.locator(f"{rows} td:last-child").all_inner_texts()]

    page = show(explain_html(russian, "Три паркет"))
    *parts, total = differences("tr:visible:is(.evidence *)")
    assert len(parts) == 15 and sum(parts) == pytest.approx(total, abs=0.08)
    page.locator("article:visible summary").click()
    weaker = differences(".weaker:visible")
    assert page.locator("article:visible summary").inner_text() == f"{len(weaker)} weaker features"
    assert sum(weaker) == pytest.approx(parts[12], abs=0.005 * (len(weaker) + 1))


def test_without_scripts_everything_is_shown(show, russian):
    page = show(explain_html(russian, "Три дня\nТри паркет"), java_script_enabled=False)
    assert page.locator("article:visible").count() == 4 and page.locator(".lattice:visible").count() == 2


def test_the_heat_map_has_each_weight_and_each_forbidden_step(show, names):
    page, labels = show(explain_html(names)), names.labels.names
    cells = np.reshape(page.locator(".heat tbody td").all_inner_texts(), (len(labels), len(labels)))
    allowed = np.isfinite(names.labels.constraints.transitions)
    assert page.locator(".heat tbody th").all_inner_texts() == list(labels)
    assert page.locator(".heat .forbidden").count() == np.count_nonzero(~allowed) > 0
    printed = [float(cell.replace("−", "-")) for cell in cells[allowed]]
    np.testing.assert_allclose(printed, names.model.weights[0].transitions[allowed], atol=0.051)
    assert page.locator("#text, #lattices").count() == 0


@pytest.mark.parametrize("prefix", ["", "B-"])
def test_markup_in_words_labels_and_the_title_stays_text(show, prefix):
    words = ["<u>a</u>", "</script><u>", '"><u>', "{{ 7 * 7 }}", "&lt;", "</svg>"]
    labels = ["<u>X", '"><u>', "' id='x", "</style><u>", "&amp;", "</title><u>"]
    tagger = train(Document.from_sentences([words] * 3, [[prefix + label for label in labels]] * 3), threads=1)
    page, notebook = show(explain_html(tagger, words, title="</title><u>")), show(in_notebook(tagger.tag(words)))
    assert page.title() == "</title><u>"
    assert page.locator("h3").all_text_contents() == page.locator(".lattice .token").all_text_contents() == words
    for view in (page, notebook):
        assert view.locator("u, #x").count() == 0
        assert (
            view.locator(".cf-text small").evaluate_all("all => all.map(tag => tag.firstChild.data.trim())") == labels
        )


def test_right_to_left_text_reads_from_the_right(show, train_on):
    page = show(explain_html(train_on("أنا/P أحب/V القهوة/N"), "أنا أحب القهوة"))
    for tokens in ("#text .cf-token", ".lattice .token"):
        first, second, third = (token.bounding_box()["x"] for token in page.locator(tokens).all())
        assert first > second > third
    page.locator("#text .cf-token").first.click()
    page.keyboard.press("ArrowLeft")
    assert shown_word(page) == "أحب"


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 400)])
def test_many_long_labels_fit_the_window_in_both_themes(show, scheme, width):
    words, labels = (
        [f"w{k}" for k in range(300)],
        [f"Case=C{k}|Animacy=Inan|Gender=Masc|Number=Sing" for k in range(300)],
    )
    tagger = train(Document.from_sentences([words], [labels]), threads=1, max_iterations=8)
    html = explain_html(tagger, [*words[-30:], "long" * 100])
    page = show(html, color_scheme=scheme, viewport={"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == width
    rows = page.locator(".heat tbody th").all_inner_texts()
    assert len(rows) == 48 and "C299 Inan Masc Sing" in rows
    assert page.locator(".list tbody tr").count() == 300
    colours = page.evaluate("['.paper', '.label'].map(part => getComputedStyle(document.querySelector(part)).fill)")
    paper, ink = (int(colour[4:].split(",")[0]) for colour in colours)
    assert paper - ink > 150 if scheme == "light" else ink - paper > 150


@pytest.mark.parametrize("is_raw", [False, True])
def test_a_notebook_marks_spans_in_the_original_text(show, names, is_raw):
    text = "Ada  Lovelace (née Byron), London"
    document = Document.from_text(text) if is_raw else names.tag(text)
    spans = [Span(0, 13, "PER", 0.61), Span(5, 13, "INNER"), Span(9, 18, "CROSSING"), Span(27, 30, "LOC", 0.99)]
    page = show(in_notebook(replace(document, spans=spans)))
    person = "Ada  Lovelace\xa0INNER\xa0PER 61%"
    assert page.locator("div > mark").all_inner_texts() == [person, "Lon\xa0LOC"]
    assert page.locator("mark > mark").all_inner_texts() == ["Lovelace\xa0INNER"]
    assert page.locator(".cf-text > div").inner_text() == f"{person} (née Byron), Lon\xa0LOCdon"
    assert "lace (née CROSSING" in page.locator(".cf-text > p").inner_text()


def test_a_notebook_shows_the_start_of_a_long_document(show):
    page = show(in_notebook(Document.from_sentences([["a"] * 700, [], ["b"] * 700], [["X"] * 700, [], ["Y"] * 700])))
    assert page.locator(".cf-token").count() == 1000
    assert page.locator("body > p").inner_text() == "… and 400 more tokens"
    assert "no tokens" in document_html(Document.from_sentences([]))
    assert "and 1 more character<" in document_html(Document.from_text("a" * 6001))
