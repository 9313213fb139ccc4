"""What the review page holds of each scan: its words, which can be clicked, and pictures of some of its pages.

A picture takes about 100 kB and a page's words about 10 kB, and a browser must be able to open the file.
"""

import base64
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from chainfield.data.formats.scan_records import scan_document
from chainfield.data.tokenize import Tokenizer
from chainfield.errors import ChainfieldError
from chainfield.pages import Page
from chainfield.scans.geometry.reader import ScanReader
from chainfield.scans.ocr.reading import pictures_of
from chainfield.scans.results import Extraction

MAX_DRAWN_PAGES, MAX_PICTURES = 5000, 1000
# Of one document, beside the pages that hold a value.
_FIRST_DRAWN, _FIRST_PICTURED = 50, 5
# A longer PDF is drawn from its text layer, which is exact, except where it has pictures.
_MOST_TYPESET_PICTURES = 2
_PIXELS = 1_500_000
_GRID = 2000  # steps along a page's longer side, to which the boxes of words are rounded
_WORDS = ScanReader("words.v1", by_blocks=False)


@dataclass(frozen=True)
class ScanView:
    """The pages of one document that are drawn, by their numbers."""

    pages: dict[int, Page]
    pictures: dict[int, str]  # JPEG, in base 64

    def words(self, number: int) -> Markup:
        """As JSON: a page's words in reading order, each with any space after it, and their boxes end to end."""
        page = self.pages[number]
        document = _WORDS.read(scan_document([page]), Tokenizer())
        step = max(page.width, page.height) / _GRID
        boxes = np.rint(document.require_layout().boxes / step).astype(np.int64)
        boxes[:, 2:] -= boxes[:, :2]
        starts = [*document.offsets[:, 0].tolist(), len(document.text)]
        text = document.text.replace("\n", " ")
        texts = [text[starts[word] : starts[word + 1]] for word in range(len(document))]
        words = {"step": step, "texts": texts, "boxes": boxes.ravel().tolist()}
        return htmlsafe_json_dumps(words, json.dumps, ensure_ascii=False, separators=(",", ":"))


def scan_views(results: Iterable[Extraction]) -> Iterator[ScanView]:
    """The view of each document in turn. The earlier ones get what room there is."""
    room_for_pages, room_for_pictures = MAX_DRAWN_PAGES, MAX_PICTURES
    for result in results:
        with_values = {finding.page for finding in result.findings()}
        numbers = sorted(with_values.union(range(1, min(_FIRST_DRAWN, len(result.pages)) + 1)))[:room_for_pages]
        pictured = [number for number in numbers if number <= _FIRST_PICTURED or number in with_values]
        pictures = _pictures(result, pictured[:room_for_pictures])
        room_for_pages -= len(numbers)
        room_for_pictures -= len(pictures)
        yield ScanView({number: result.pages[number - 1] for number in numbers}, pictures)


def _pictures(result: Extraction, numbers: list[int]) -> dict[int, str]:
    if not numbers or result.line is not None:
        return {}
    pictures = {}
    try:
        for number, picture in pictures_of(result.file, numbers, _PIXELS, len(result.pages) > _MOST_TYPESET_PICTURES):
            image = picture.image.rotate(-90 * result.pages[number - 1].turns, expand=True)
            image.info.clear()  # a photo's comments stay out of the page
            image.save(content := io.BytesIO(), "JPEG", quality=60, optimize=True)
            pictures[number] = base64.b64encode(content.getvalue()).decode()
    except (ChainfieldError, OSError):
        return {}  # the file has gone since it was read, so its words are drawn in its place
    return pictures
