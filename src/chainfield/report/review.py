"""A page on which people check what was extracted: each scan beside its values, least confident first."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass

from chainfield.errors import ChainfieldError
from chainfield.pages import Box, Finding, Page
from chainfield.report.rendering import render
from chainfield.scans.ocr.reading import pictures_of
from chainfield.scans.results import Extraction

# A picture takes about 100 kB, and a browser must be able to open the file.
MAX_DRAWN_PAGES = 1000
_FIRST_PAGES = 5
_PIXELS = 1_500_000
_LEVELS = (("low", 0.6), ("middle", 0.9))


@dataclass(frozen=True)
class _Row:
    label: str
    confidence: float
    found: Finding | None = None  # None for a field that is absent
    box: Box = (0, 0, 0, 0)  # on the upright page

    @property
    def level(self) -> str:
        return next((name for name, bound in _LEVELS if self.confidence < bound), "high")

    def around(self, margin: float) -> Box:
        """The left, top, width and height of the value's box, with a margin in parts of its shorter side."""
        left, top, right, bottom = self.box
        more = margin * max(min(bottom - top, right - left), 1e-3)
        return left - more, top - more, right - left + 2 * more, bottom - top + 2 * more


@dataclass(frozen=True)
class _Card:
    result: Extraction
    rows: list[_Row]
    pages: dict[int, Page]  # those that are drawn, by number
    pictures: dict[int, str]  # JPEG, in base 64


def review_page(results: Sequence[Extraction]) -> str:
    """One HTML file that holds the scans themselves and loads nothing."""
    read = [(result, _rows(result)) for result in results if result.error is None]
    cards, room = [], MAX_DRAWN_PAGES
    # A scan in which nothing was read or found comes before all others.
    for result, rows in sorted(read, key=lambda pair: pair[1][0].confidence if pair[1] else -1):
        numbers = {row.found.page for row in rows if row.found} | set(range(1, _FIRST_PAGES + 1))
        pages = {n: result.pages[n - 1] for n in sorted(numbers)[:room] if n <= len(result.pages)}
        room -= len(pages)
        cards.append(_Card(result, rows, pages, _pictures(result, pages)))
    levels = [row.level for card in cards for row in card.rows]
    failures = [result for result in results if result.error is not None]
    return render("review.html", title="Review", cards=cards, failures=failures, levels=levels, bounds=dict(_LEVELS))


def _rows(result: Extraction) -> list[_Row]:
    if not any(page.texts for page in result.pages):
        return []  # the model is sure that a blank page has no values, but OCR may have failed
    findings = result.findings()
    rows = [_Row(one.label, one.confidence, one, result.pages[one.page - 1].upright(one.bbox)) for one in findings]
    rows += [_Row(name, confidence) for name, confidence in result.absent.items()]
    return sorted(rows, key=lambda row: row.confidence)


def _pictures(result: Extraction, pages: dict[int, Page]) -> dict[int, str]:
    if not pages or result.line is not None:
        return {}
    pictures = {}
    try:
        for number, picture in pictures_of(result.file, pages, _PIXELS):
            image = picture.image.rotate(-90 * pages[number].turns, expand=True)
            image.info.clear()  # a photo's comments stay out of the page
            image.save(content := io.BytesIO(), "JPEG", quality=60)
            pictures[number] = base64.b64encode(content.getvalue()).decode()
    except (ChainfieldError, OSError):
        return {}  # the file has gone since it was read, so its words are drawn in its place
    return pictures
