"""The features of a model that tags every token of a scan."""

import numpy as np

from chainfield.document import Column
from chainfield.features.layout_clues import NOWHERE, Clues, Geometry, Runs, at, binned, outline_of, prints
from chainfield.native.jit import Array

_JOIN_GAP = 1.2
_NEXT_LINE, _NEW_PAGE = 5, 6


class _Reading:
    """The tokens in the document's order, which need not be the page's."""

    def __init__(self, g: Geometry) -> None:
        self.earlier = earlier = np.where(g.new_page, NOWHERE, g.tokens - 1)
        self.later = np.where(np.roll(g.new_page, -1), NOWHERE, g.tokens + 1)
        self.word = g.view(value.strip(".,:;()") or value for value in g.values)
        self.outline, self.tail = g.view(map(outline_of, g.values)), g.view(shape[-1:] for shape in g.shapes)
        self.colon = np.array([value.endswith(":") for value in g.values])[g.codes]
        self.pitch = (g.right - g.left + 1e-6) / np.array([max(len(value), 1) for value in g.values])[g.codes]
        self.drop = ((g.top + g.bottom) - (g.top + g.bottom)[earlier]) / 2 / g.unit
        self.gap, self.level = g.distance(earlier, g.tokens), (np.abs(self.drop) < 0.6) & ~g.new_page
        # How the pen comes from the token before: 0 to 3 along the row, 4 a jump, or one of the two named ways.
        is_next_line = (self.drop > 0) & (self.drop < 2) & (self.gap < 30)
        self.step = np.where(self.level, binned(self.gap, 0.7, _JOIN_GAP, 4), 4 + is_next_line)
        self.step[g.new_page] = _NEW_PAGE
        self.runs = Runs(g.tokens, self.step > 1, g.words)
        self.run_size = binned(self.runs.size, 2, 3, 4, 6, 9)


def span_clues(g: Geometry, extras: list[str]) -> Clues:
    clues, r = Clues(), _Reading(g)
    for add in (_add_words, _add_moves, _add_joins, _add_place, _add_runs, _add_neighbours):
        add(clues, g, r)
    for name in extras:
        column = Column.concatenate([document.columns[name] for document in g.documents])
        for offset, other in enumerate((r.earlier, g.tokens, r.later), -1):
            clues.add(f"column{name}[{offset}]", at(prints(column.values)[column.codes], other))
    return clues


def _add_words(clues: Clues, g: Geometry, r: _Reading) -> None:
    clues.add("bias", np.zeros_like(g.tokens))
    clues.add("word", r.word)
    clues.add("shape", g.view(shape[:8] for shape in g.shapes))
    clues.add("length", g.view(str(min(len(value), 10)) for value in g.values), r.outline)
    for size in (2, 3, 4):
        clues.add(f"prefix{size}", g.view(value[:size] for value in g.values))
        clues.add(f"suffix{size}", g.view(value[-size:] for value in g.values))
    lengths = np.array(list(map(len, g.values)))[g.codes]
    for first in range(1, 6):
        clues.add("inner", g.view(value[first : first + 3] for value in g.values), where=lengths >= first + 3)
    for name, other in {"-1": r.earlier, "+1": r.later, "before": g.before, "after": g.after}.items():
        clues.add(f"word {name}", at(r.word, other))
        clues.add(f"outline {name}", at(r.outline, other))
        clues.add(f"outlines {name}", r.outline, at(r.outline, other))


def _add_moves(clues: Clues, g: Geometry, r: _Reading) -> None:
    """The steps into and out of each token."""
    indent = binned((g.left - g.left[r.runs.first[r.earlier]]) / g.unit, -5, -0.7, 0.7, 5)
    elsewhere = 10 + 5 * binned(r.drop, -3, -0.6, 0.6, 1.3, 1.8, 2.5, 4) + indent
    move = np.where(r.level, binned(r.gap, 0.15, 0.35, 0.55, 0.8, 1.2, 2, 4, 10), elsewhere)
    growth = binned(np.log(g.height / g.height[r.earlier]), -0.35, -0.15, 0.15, 0.35)
    move[g.new_page] = growth[g.new_page] = 99
    for name, previous, own in (("in", r.earlier, g.tokens), ("out", g.tokens, r.later)):
        step, before = at(r.step, own), at(g.before, own)
        clues.add(f"move {name}", at(move, own))
        clues.add(f"move tail {name}", step, at(r.tail, previous))
        clues.add(f"move word {name}", step, r.word)
        clues.add(f"move growth {name}", step, at(growth, own))
        clues.add(f"move beside {name}", step, before == previous, before == NOWHERE, at(g.after, previous) == NOWHERE)
        clues.add(f"move runs {name}", step, at(r.run_size, previous), at(r.run_size, own))
    clues.add("moves", r.step, at(r.step, r.later))
    clues.add("moves outline", r.step, at(r.step, r.later), r.outline)


def _add_joins(clues: Clues, g: Geometry, r: _Reading) -> None:
    """Finer signs of whether a token goes on from the one before, in its row or on the next line."""
    earlier, runs, wraps = r.earlier, r.runs, r.step == _NEXT_LINE
    height, pitch = (g.height + g.height[earlier]) / 2, (r.pitch + r.pitch[earlier]) / 2
    above = runs.first[earlier]
    indent = np.abs(g.left - g.left[above]) / g.unit
    off_centre = np.abs(g.left + g.right[runs.last] - g.left[above] - g.right[earlier]) / 2 / g.unit
    signs = {
        "spaces": (r.level, [binned(r.gap * g.unit / pitch, 0.3, 0.6, 0.9, 1.2, 1.6, 2.2, 3, 5)]),
        "baseline": (r.level, [binned(np.abs(g.bottom - g.bottom[earlier]) / height, 0.1, 0.2, 0.35)]),
        "pitches": (r.step < 3, [binned(np.log(r.pitch / r.pitch[earlier]), -0.5, -0.2, 0.2, 0.5)]),
        "leading": (wraps, [binned((g.top - g.bottom[earlier]) / height, -0.2, 0, 0.2, 0.4, 0.7)]),
        "alignment": (wraps, [binned(indent, 0.3, 1), binned(off_centre, 0.4, 1.2)]),
        "full line": (wraps, [r.run_size[earlier], binned(g.x_end[earlier], 0.5, 0.8)]),
        "line ends": (wraps, [g.before == NOWHERE, g.after[earlier] == NOWHERE, r.colon[runs.last], r.colon[earlier]]),
        "last word": (~g.new_page, [r.word[earlier], r.step]),
        "both outlines": (~g.new_page, [r.outline[earlier], r.outline, r.step]),
    }
    for name, (applies, parts) in signs.items():
        clues.add(f"{name} in", *parts, where=applies)
        clues.add(f"{name} out", *(part[r.later] for part in parts), where=at(applies, r.later) == 1)


def _add_place(clues: Clues, g: Geometry, r: _Reading) -> None:
    start, fills_row = g.x[r.runs.first], g.rows.size == r.runs.size
    clues.add("x", binned(g.x, *np.linspace(0.05, 0.95, 10)))
    clues.add("y", binned(g.y, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95))
    clues.add("place", binned(start, 0.1, 0.3, 0.5, 0.75), binned(g.y, 0.08, 0.2, 0.5, 0.9))
    clues.add("centre", binned(np.abs(start + g.x_end[r.runs.last] - 1), 0.08, 0.2), binned(g.y, 0.1, 0.25), fills_row)
    clues.add("row size", binned(g.rows.size, 2, 3, 5, 8, 12), fills_row)
    clues.add("height", binned(g.height / g.unit, 0.7, 0.85, 0.95, 1.05, 1.2, 1.5, 2, 3))
    clues.add("pitch", binned(r.pitch / g.unit, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1.1))
    clues.add("width", binned((g.right - g.left) / g.height, 0.5, 1, 2))


def _add_runs(clues: Clues, g: Geometry, r: _Reading) -> None:
    """What a token shares with those that are written close to it: along the row, up to a colon, and over lines."""
    runs = r.runs
    clues.add("run place", np.minimum(runs.place, 3), np.minimum(runs.size - runs.place, 4))
    clues.add("run size", r.run_size, r.tail[runs.last])
    clues.add("run text", runs.each(runs.letters))
    clues.add("run outline", runs.each(outline_of(text)[:6] for text in runs.texts))
    for slot in runs.bag(4):
        clues.add("run word", slot, where=slot != 0)
    through = np.cumsum(r.colon)
    before = through - r.colon
    clues.add("colons", before > before[runs.first], through[runs.last] > before, r.run_size)

    after_colon = at(r.colon, r.earlier) == 1
    goes_on = (r.level & (r.gap < 2)) | ((r.step == _NEXT_LINE) & (g.left < g.right[r.earlier]))
    for name, opens in (("part", r.step > 1), ("block", ~goes_on)):
        own = Runs(g.tokens, opens | after_colon, g.words)
        previous, following, size = r.earlier[own.first], r.later[own.last], binned(own.size, 2, 3, 4, 6, 9, 15)
        digits = np.ceil(3 * _mean(own, np.array([shape.count("9") > 0 for shape in g.shapes])[g.codes]))
        height = _mean(own, g.height / g.unit)
        clues.add(f"{name} size", size, r.colon[own.last])
        clues.add(f"{name} first", r.word[own.first])
        clues.add(f"{name} last", r.word[own.last])
        clues.add(f"{name} follows", at(r.word, previous))
        clues.add(f"{name} colons", after_colon[own.first], r.step[own.first], r.colon[own.last])
        clues.add(f"{name} digits", digits, size > 1)
        clues.add(f"{name} digits before", digits, at(digits, previous), r.step[own.first])
        clues.add(f"{name} digits after", digits, at(digits, following), at(r.step, following))
        clues.add(f"{name} height", binned(height, 0.8, 0.9, 0.99, 1.1, 1.25, 1.5, 2))
        clues.add(f"{name} height y", binned(height, 0.9, 1.15, 1.5), binned(g.y, 0.1, 0.25))


def _add_neighbours(clues: Clues, g: Geometry, r: _Reading) -> None:
    first, last = r.runs.first, r.runs.last
    ending = r.tail[last]
    sides = {"left": g.before[first], "right": g.after[last], "above": g.nearest(-1), "below": g.nearest(1)}
    for name, other in sides.items():
        if name in ("left", "right"):
            space = binned(g.distance(other, first if name == "left" else last), 1.2, 3, 8, 20)
        else:
            space = binned(np.abs(g.top - g.top[other]) / g.unit, 1.4, 2, 3, 5)
            aligned = (np.abs(g.left[first] - g.left[first[other]]) < 0.7 * g.unit) & (other != NOWHERE)
            clues.add(f"{name} aligned", at(ending, other), aligned, ending)
            clues.add(f"{name} outlines", at(r.outline, other), r.outline)
        clues.add(f"{name} word", at(r.word, other))
        clues.add(f"{name} tail", at(ending, other), np.where(other == NOWHERE, 9, space))
        clues.add(f"{name} tails", at(ending, other), ending)
        clues.add(f"{name} size", at(r.run_size, other), r.run_size)
    clues.add("sides", *(other == NOWHERE for other in sides.values()))


def _mean(runs: Runs, values: Array) -> Array:
    return np.bincount(runs.of, values)[runs.of] / runs.size
