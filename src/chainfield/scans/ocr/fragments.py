"""Words from the fragments that Tesseract makes of Thai, Korean, Chinese and Japanese.

In these scripts it reports about each character as a word, with a box that is only roughly in place. Left alone,
they would come out with spaces between them, and sorting them by their boxes would shuffle them.
"""

from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
import regex

from chainfield.pages import Page

_SCRIPTS = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Hangul}\p{Han}\p{Hiragana}\p{Katakana}ー"
_IN_SCRIPT = regex.compile(f"[{_SCRIPTS}]")
_MARK = regex.compile(r"\p{M}")
_ONE_LETTER = regex.compile(r"\X")
_HANGUL = regex.compile(r"\p{Hangul}")
# Tesseract spells the Thai and Lao vowel "am" as its ring and its stroke. A keyboard types it as one character.
_SPLIT_VOWELS = (
    (regex.compile("\u0e4d([\u0e48-\u0e4b]?)\u0e32"), "\\1\u0e33"),
    (regex.compile("\u0ecd([\u0ec8-\u0ecb]?)\u0eb2"), "\\1\u0eb3"),
)
_LEAST_FRAGMENT_SHARE = 1 / 3
# The narrowest space, in heights of a plain letter. A Korean syllable is tall, and its space is not.
_SPACE, _KOREAN_SPACE = 0.5, 0.4


def joined_as_in(page: Page, text: str) -> Page:
    """The page in the words of `text`, which is Tesseract's plain output: only that has its real spaces."""
    words = text.replace("\xad", "-").split()
    if "".join(words) != "".join(page.texts):
        return joined_by_gaps(page)
    word_starts = set(accumulate(map(len, words), initial=0))
    piece_starts = accumulate(map(len, page.texts[:-1]), initial=0)
    return _joined(page, [piece for piece, start in enumerate(piece_starts) if start in word_starts])


def joined_by_gaps(page: Page) -> Page:
    """The same for a file of OCR output, where only the gaps between boxes show the spaces."""
    in_script = [piece for piece, text in enumerate(page.texts) if _IN_SCRIPT.search(text)]
    fragments = sum(bool(_ONE_LETTER.fullmatch(page.texts[piece])) for piece in in_script)
    if fragments <= _LEAST_FRAGMENT_SHARE * len(in_script):
        return page
    return _joined(page, [piece for line in _lines(page) for piece in _word_starts(page, line)])


def _lines(page: Page) -> list[range]:
    """Runs of pieces, in the file's order, in which each is level with the one before."""
    tops, bottoms = page.boxes[:, 1], page.boxes[:, 3]
    overlaps = np.minimum(bottoms[1:], bottoms[:-1]) - np.maximum(tops[1:], tops[:-1])
    heights = np.minimum(bottoms[1:] - tops[1:], bottoms[:-1] - tops[:-1])
    is_mark = np.array([bool(_MARK.match(text)) for text in page.texts[1:]], bool)
    starts = np.flatnonzero((overlaps < heights / 2) & ~is_mark) + 1
    return [range(first, stop) for first, stop in pairwise([0, *starts.tolist(), len(page.texts)])]


def _word_starts(page: Page, line: range) -> list[int]:
    boxes = page.boxes[line.start : line.stop]
    letter_height = np.percentile(boxes[:, 3] - boxes[:, 1], 25)
    gaps = boxes[1:, 0] - boxes[:-1, 2]
    starts = [line.start]
    for piece, gap in zip(line[1:], gaps.tolist(), strict=True):
        before, after = page.texts[piece - 1][-1], page.texts[piece][0]
        space = letter_height * (_KOREAN_SPACE if _HANGUL.search(before + after) else _SPACE)
        if after.isdecimal():
            space /= 2  # a number's box is exact, and more often than not it follows a space
        may_join = _IN_SCRIPT.search(before + after) and before not in ":;,"
        if not (_MARK.match(after) or (may_join and gap < space)):
            starts.append(piece)
    return starts


def _joined(page: Page, starts: list[int]) -> Page:
    """One piece for each run that begins at one of `starts`. It is as sure as its least sure fragment."""
    if not page.texts:
        return page
    texts = ["".join(page.texts[first:stop]) for first, stop in pairwise([*starts, len(page.texts)])]
    for split, whole in _SPLIT_VOWELS:
        texts = [split.sub(whole, text) for text in texts]
    boxes = np.hstack([np.minimum.reduceat(page.boxes[:, :2], starts), np.maximum.reduceat(page.boxes[:, 2:], starts)])
    return replace(page, texts=texts, boxes=boxes, confidences=np.minimum.reduceat(page.confidences, starts))
