"""Rows and reading order, rebuilt from boxes. Distances are in text heights, so no resolution is assumed."""

from collections.abc import Iterator
from itertools import groupby, pairwise

import numpy as np
import regex

from chainfield.native.jit import Array
from chainfield.pages import Page

_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_LEFT_TO_RIGHT = regex.compile(r"\p{Bidi_Class=L}")
_SLOPES = np.array(sorted(np.linspace(-0.08, 0.08, 33), key=abs))
_ROW_SPREAD = 0.55
_PHRASE_GAP = 1.3
_BLOCK_GAP = 0.6
_ROWS_IN_REACH = 3


def heights_of(boxes: Array) -> Array:
    """(m,): the heights of boxes (m, 4), none quite 0."""
    return np.maximum(boxes[:, 3] - boxes[:, 1], 1e-6)


def rows_of(page: Page) -> list[list[int]]:
    """The page's pieces in rows, top first, each in the order of its script."""
    if not page.texts:
        return []
    boxes, heights = page.boxes, heights_of(page.boxes)
    across, down = (boxes[:, 0] + boxes[:, 2]) / 2, (boxes[:, 1] + boxes[:, 3]) / 2
    usual = float(np.median(heights))
    levels = down - _slope(across / usual, down / usual) * across
    level_of, height_of, across_of = levels.tolist(), np.minimum(heights, 2 * usual).tolist(), across.tolist()
    rows: list[list[int]] = []
    level_sum = height_sum = 0.0
    for piece in np.argsort(levels, kind="stable").tolist():
        count = len(rows[-1]) if rows else 0
        if not count or level_of[piece] - level_sum / count > _ROW_SPREAD * (height_of[piece] + height_sum / count) / 2:
            rows.append([])
            level_sum = height_sum = 0.0
        rows[-1].append(piece)
        level_sum, height_sum = level_sum + level_of[piece], height_sum + height_of[piece]
    rows = [sorted(row, key=across_of.__getitem__) for row in rows]
    if not _RIGHT_TO_LEFT.search("".join(page.texts)):
        return rows
    return [_in_script_order(row, page.texts) for row in rows]


def blocks_of(page: Page) -> list[list[int]]:
    """The page's phrases, in an order where each is followed by the one that goes on just below it."""
    rows = [list(_phrases(row, page.boxes)) for row in rows_of(page)]
    phrases = [phrase for row in rows for phrase in row]
    if not phrases:
        return []
    firsts = np.cumsum([0, *map(len, rows)])
    pieces, starts = np.concatenate(phrases), np.cumsum([0, *map(len, phrases)])[:-1]
    left, right = np.minimum.reduceat(page.boxes[pieces, 0], starts), np.maximum.reduceat(page.boxes[pieces, 2], starts)
    top, bottom = (np.add.reduceat(page.boxes[pieces, side], starts) / list(map(len, phrases)) for side in (1, 3))
    below: dict[int, int] = {}
    taken: set[int] = set()
    for number, (first, stop) in enumerate(pairwise(firsts)):
        later = slice(stop, firsts[min(number + 1 + _ROWS_IN_REACH, len(rows))])
        # A line that wraps goes on from the end of a row, so the last phrase chooses first.
        for phrase in reversed(range(first, stop)):
            near = top[later] - bottom[phrase] < _BLOCK_GAP * (bottom[phrase] - top[phrase])
            under = (left[later] < right[phrase]) & (right[later] > left[phrase])
            for other in (stop + np.flatnonzero(near & under))[:1].tolist():
                if other not in taken:
                    below[phrase] = other
                    taken.add(other)
    ordered = []
    for phrase in sorted(set(range(len(phrases))) - taken):
        ordered.append(phrases[phrase])
        while phrase in below:
            phrase = below[phrase]
            ordered.append(phrases[phrase])
    return ordered


def _slope(across: Array, down: Array) -> float:
    """The tilt under which the pieces line up best. A page counts as level unless the gain is clear."""
    levels = np.sort(down - _SLOPES[:, None] * across, axis=1)
    steps = (levels[:, apart:] - levels[:, :-apart] for apart in range(1, min(len(down), 6)))
    agreement = sum((np.maximum(1 - step / 0.3, 0).sum(axis=1) for step in steps), np.zeros(len(_SLOPES)))
    return float(_SLOPES[np.argmax(agreement * (1 - 3 * np.abs(_SLOPES)) - 40 * np.abs(_SLOPES))])


def _in_script_order(row: list[int], texts: list[str]) -> list[int]:
    """A row that is mostly Arabic or Hebrew runs from the right. Runs of the other direction keep their own."""
    against = _RIGHT_TO_LEFT
    if runs_right_to_left("".join(texts[piece] for piece in row)):
        row, against = row[::-1], _LEFT_TO_RIGHT
    runs = groupby(row, lambda piece: bool(against.search(texts[piece])))
    return [piece for is_against, run in runs for piece in list(run)[:: -1 if is_against else 1]]


def _phrases(row: list[int], boxes: Array) -> Iterator[list[int]]:
    """A row, cut at its wide gaps."""
    row_boxes = boxes[row]
    gaps = np.maximum(row_boxes[1:, 0] - row_boxes[:-1, 2], row_boxes[:-1, 0] - row_boxes[1:, 2])
    cuts = np.flatnonzero(gaps > _PHRASE_GAP * heights_of(row_boxes).mean()) + 1
    return (row[first:stop] for first, stop in pairwise([0, *cuts.tolist(), len(row)]))


def runs_right_to_left(text: str) -> bool:
    """Whether most of the letters are of a script such as Arabic or Hebrew."""
    return not text.isascii() and len(_RIGHT_TO_LEFT.findall(text)) > len(_LEFT_TO_RIGHT.findall(text))
