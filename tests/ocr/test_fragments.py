"""Tesseract's fragments of Thai and Korean."""

import pytest

from chainfield.pages import Page
from chainfield.scans.ocr.fragments import joined_as_in, joined_by_gaps


def line(*pieces):
    """Each piece is its text, its left and its right."""
    boxes = [[left, 10, right, 40] for _, left, right in pieces]
    return Page(400, 50, [text for text, *_ in pieces], boxes, confidences=[0.9] * (len(pieces) - 1) + [0.5])


# The second box is far too wide, as some of Tesseract's are. Thai "am" comes as a ring and a stroke.
THAI = line(("ร้", 0, 20), ("าน", 20, 150), ("จ", 80, 95), ("ํ", 112, 120), ("า", 118, 130), ("9.90", 160, 220))
KOREAN = line(("한", 0, 28), ("국", 34, 60), ("전자", 66, 126), ("상", 144, 170), ("사", 176, 200))


def test_words_are_those_of_the_plain_text():
    page = joined_as_in(THAI, "ร้าน จํา 9.90\n")
    assert page.texts == ["ร้าน", "จำ", "9.90"]
    assert page.boxes[:, ::2].tolist() == [[0, 150], [80, 130], [160, 220]]


@pytest.mark.parametrize(("page", "words"), [(THAI, ["ร้านจำ", "9.90"]), (KOREAN, ["한국전자", "상사"])])
def test_without_that_text_the_gaps_tell(page, words):
    joined = joined_by_gaps(page)
    assert (joined.texts, joined.confidences.tolist()) == (words, [0.9, 0.5])


def test_whole_words_stay_apart():
    page = line(("주식회사", 0, 120), ("한국전자", 128, 250), ("및", 258, 288), ("상사", 296, 350))
    assert joined_by_gaps(page).texts == page.texts
