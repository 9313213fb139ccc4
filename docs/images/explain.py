"""Take explain.png again, after the page or the default features change. It needs Playwright and chromium."""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

from chainfield import train
from chainfield.report import explain_html

HERE = Path(__file__).parent

tagger = train(HERE.parents[1] / "examples/pos-ru.conll")
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1140, "height": 790})
    page.set_content(explain_html(tagger, "Три дня лил дождь. Три паркет.", title="ru.model"))
    page.locator("#text .cf-token").nth(5).click()
    page.screenshot(path=HERE / "explain.png")
