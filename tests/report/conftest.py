import shutil

import pytest

from chainfield import train
from chainfield.document import Document


@pytest.fixture(scope="package")
def russian(repository):
    return train(repository / "examples/pos-ru.conll", threads=1)


@pytest.fixture(scope="package")
def train_on():
    """Train on sentences written as `word/tag word/tag`. The tag is what follows the first slash."""

    def run(*lines, **options):
        pairs = [[item.split("/", 1) for item in line.split()] for line in lines]
        words, tags = ([[pair[side] for pair in row] for row in pairs] for side in (0, 1))
        return train(Document.from_sentences(words * 3, tags * 3), threads=1, **options)

    return run


@pytest.fixture(scope="package")
def names(train_on):
    return train_on(
        "Ada/B-PER Lovelace/I-PER lived/O in/O London/B-LOC",
        "Alan/B-PER went/O to/O New/B-LOC York/I-LOC City/I-LOC",
        "in/O Paris/B-LOC it/O rains/O",
    )


@pytest.fixture(scope="package")
def browser():
    api, path = pytest.importorskip("playwright.sync_api"), shutil.which("chromium")
    if path is None:
        pytest.skip("chromium is not on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser, tmp_path):
    """Open HTML from a file. The page must raise no error and ask for no other file."""
    problems, pages = [], []

    def open_page(html, **options):
        path = tmp_path / f"page{len(pages)}.html"
        path.write_bytes(html.encode())
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", problems.append)
        page.on("console", problems.append)
        page.on("request", lambda request: request.url == path.as_uri() or problems.append(request))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []
