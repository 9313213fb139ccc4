from chainfield import Document, check

MARKUP = "<script>alert(1)</script><img src=x>"


def test_the_page_plots_the_result_and_shows_text_as_text(show, tmp_path):
    def document(number, label):
        text = f"note {number} says {number * 7} that Oslo {MARKUP}"
        return Document.from_text(text, [(text.index("Oslo"), text.index("Oslo") + 4, label)] if label else [])

    labels = ["<b>ODD</b>", None, *["LOC"] * 40]
    result = check(list(map(document, range(len(labels)), labels)), report=tmp_path / "check.html")
    page = show((tmp_path / "check.html").read_text("utf-8"))
    assert page.inner_text(".headline b") == f"{100 * result.score:.1f}"
    assert page.locator(".curve circle").count() == len(result.curve) + 2
    rows = page.locator(".suspects tr[data-problem]:visible")
    assert rows.count() == 2 and MARKUP in rows.first.inner_text() and "<b>ODD</b>" in page.inner_text(".suspects")
    page.uncheck("input[value=label]")
    assert rows.count() == 1 and "line 2" in rows.inner_text()
