"""The features of a model that tags every token of a scan."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from chainfield.document import WORD, Column, Document
from chainfield.features.matrix import FeatureMatrix, Numbering
from chainfield.features.sources import FeatureSource
from chainfield.native.jit import Array
from chainfield.runtime.store import Contents, require
from chainfield.scans.geometry.clues import (
    NOWHERE,
    Clues,
    Geometry,
    Runs,
    at,
    binned,
    features_of,
    fingerprints_of,
    outline_of,
)

_JOIN_GAP = 1.2
_NEXT_LINE, _NEW_PAGE = 5, 6


class _Reading:
    """The tokens in the document's order, which need not be the page's."""

    def __init__(self, geometry: Geometry) -> None:
        self.earlier = earlier = np.where(geometry.new_page, NOWHERE, geometry.tokens - 1)
        self.later = np.where(np.roll(geometry.new_page, -1), NOWHERE, geometry.tokens + 1)
        self.word = geometry.view(value.strip(".,:;()") or value for value in geometry.values)
        self.outline, self.tail = (
            geometry.view(map(outline_of, geometry.values)),
            geometry.view(shape[-1:] for shape in geometry.shapes),
        )
        self.colon = np.array([value.endswith(":") for value in geometry.values])[geometry.codes]
        self.pitch = (geometry.right - geometry.left + 1e-6) / np.array(
            [max(len(value), 1) for value in geometry.values]
        )[geometry.codes]
        self.drop = ((geometry.top + geometry.bottom) - (geometry.top + geometry.bottom)[earlier]) / 2 / geometry.unit
        self.gap, self.level = (
            geometry.distance(earlier, geometry.tokens),
            (np.abs(self.drop) < 0.6) & ~geometry.new_page,
        )
        # How the pen comes from the token before: 0 to 3 along the row, 4 a jump, or one of the two named ways.
        is_next_line = (self.drop > 0) & (self.drop < 2) & (self.gap < 30)
        self.step = np.where(self.level, binned(self.gap, 0.7, _JOIN_GAP, 4), 4 + is_next_line)
        self.step[geometry.new_page] = _NEW_PAGE
        self.runs = Runs(geometry.tokens, self.step > 1, geometry.words)
        self.run_size = binned(self.runs.size, 2, 3, 4, 6, 9)


@dataclass(frozen=True, eq=False)
class LayoutSource(FeatureSource):
    """Each token's words, place and neighbours on its page."""

    stored_as = "layout.v1"
    extra_columns: tuple[str, ...] = ()  # those that it reads beside the word

    @property
    def columns(self) -> list[str]:
        return [WORD, *self.extra_columns]

    def features(self, documents: Sequence[Document], number: Numbering) -> FeatureMatrix:
        return features_of(documents, partial(_span_clues, extra_columns=self.extra_columns), number)

    def stored(self, arrays: dict[str, Array]) -> dict[str, Any]:
        return {"columns": self.extra_columns}

    @classmethod
    def restore(cls, settings: dict[str, Any], contents: Contents) -> Self:
        columns = settings["columns"]
        require(isinstance(columns, list) and all(isinstance(name, str) for name in columns), "a column has no name")
        return cls(tuple(columns))


def _span_clues(geometry: Geometry, extra_columns: Sequence[str]) -> Clues:
    clues, reading = Clues(), _Reading(geometry)
    for add in (_add_words, _add_moves, _add_joins, _add_place, _add_runs, _add_neighbours):
        add(clues, geometry, reading)
    for name in extra_columns:
        column = Column.concatenate([document.columns[name] for document in geometry.documents])
        for offset, other in enumerate((reading.earlier, geometry.tokens, reading.later), -1):
            clues.add(f"column{name}[{offset}]", at(fingerprints_of(column.values)[column.codes], other))
    return clues


def _add_words(clues: Clues, geometry: Geometry, reading: _Reading) -> None:
    clues.add("bias", np.zeros_like(geometry.tokens))
    clues.add("word", reading.word)
    clues.add("shape", geometry.view(shape[:8] for shape in geometry.shapes))
    clues.add("length", geometry.view(str(min(len(value), 10)) for value in geometry.values), reading.outline)
    for size in (2, 3, 4):
        clues.add(f"prefix{size}", geometry.view(value[:size] for value in geometry.values))
        clues.add(f"suffix{size}", geometry.view(value[-size:] for value in geometry.values))
    lengths = np.array(list(map(len, geometry.values)))[geometry.codes]
    for first in range(1, 6):
        clues.add(
            "inner", geometry.view(value[first : first + 3] for value in geometry.values), where=lengths >= first + 3
        )
    for name, other in {
        "-1": reading.earlier,
        "+1": reading.later,
        "before": geometry.before,
        "after": geometry.after,
    }.items():
        clues.add(f"word {name}", at(reading.word, other))
        clues.add(f"outline {name}", at(reading.outline, other))
        clues.add(f"outlines {name}", reading.outline, at(reading.outline, other))


def _add_moves(clues: Clues, geometry: Geometry, reading: _Reading) -> None:
    """The steps into and out of each token."""
    indent = binned(
        (geometry.left - geometry.left[reading.runs.first[reading.earlier]]) / geometry.unit, -5, -0.7, 0.7, 5
    )
    elsewhere = 10 + 5 * binned(reading.drop, -3, -0.6, 0.6, 1.3, 1.8, 2.5, 4) + indent
    move = np.where(reading.level, binned(reading.gap, 0.15, 0.35, 0.55, 0.8, 1.2, 2, 4, 10), elsewhere)
    growth = binned(np.log(geometry.height / geometry.height[reading.earlier]), -0.35, -0.15, 0.15, 0.35)
    move[geometry.new_page] = growth[geometry.new_page] = 99
    for name, previous, token in (("in", reading.earlier, geometry.tokens), ("out", geometry.tokens, reading.later)):
        step, before = at(reading.step, token), at(geometry.before, token)
        clues.add(f"move {name}", at(move, token))
        clues.add(f"move tail {name}", step, at(reading.tail, previous))
        clues.add(f"move word {name}", step, reading.word)
        clues.add(f"move growth {name}", step, at(growth, token))
        clues.add(
            f"move beside {name}", step, before == previous, before == NOWHERE, at(geometry.after, previous) == NOWHERE
        )
        clues.add(f"move runs {name}", step, at(reading.run_size, previous), at(reading.run_size, token))
    clues.add("moves", reading.step, at(reading.step, reading.later))
    clues.add("moves outline", reading.step, at(reading.step, reading.later), reading.outline)


def _add_joins(clues: Clues, geometry: Geometry, reading: _Reading) -> None:
    """Finer signs of whether a token goes on from the one before, in its row or on the next line."""
    earlier, runs, wraps = reading.earlier, reading.runs, reading.step == _NEXT_LINE
    height, pitch = (geometry.height + geometry.height[earlier]) / 2, (reading.pitch + reading.pitch[earlier]) / 2
    above = runs.first[earlier]
    indent = np.abs(geometry.left - geometry.left[above]) / geometry.unit
    off_centre = (
        np.abs(geometry.left + geometry.right[runs.last] - geometry.left[above] - geometry.right[earlier])
        / 2
        / geometry.unit
    )
    signs = {
        "spaces": (reading.level, [binned(reading.gap * geometry.unit / pitch, 0.3, 0.6, 0.9, 1.2, 1.6, 2.2, 3, 5)]),
        "baseline": (
            reading.level,
            [binned(np.abs(geometry.bottom - geometry.bottom[earlier]) / height, 0.1, 0.2, 0.35)],
        ),
        "pitches": (reading.step < 3, [binned(np.log(reading.pitch / reading.pitch[earlier]), -0.5, -0.2, 0.2, 0.5)]),
        "leading": (wraps, [binned((geometry.top - geometry.bottom[earlier]) / height, -0.2, 0, 0.2, 0.4, 0.7)]),
        "alignment": (wraps, [binned(indent, 0.3, 1), binned(off_centre, 0.4, 1.2)]),
        "full line": (wraps, [reading.run_size[earlier], binned(geometry.x_end[earlier], 0.5, 0.8)]),
        "line ends": (
            wraps,
            [
                geometry.before == NOWHERE,
                geometry.after[earlier] == NOWHERE,
                reading.colon[runs.last],
                reading.colon[earlier],
            ],
        ),
        "last word": (~geometry.new_page, [reading.word[earlier], reading.step]),
        "both outlines": (~geometry.new_page, [reading.outline[earlier], reading.outline, reading.step]),
    }
    for name, (applies, parts) in signs.items():
        clues.add(f"{name} in", *parts, where=applies)
        clues.add(f"{name} out", *(part[reading.later] for part in parts), where=at(applies, reading.later) == 1)


def _add_place(clues: Clues, geometry: Geometry, reading: _Reading) -> None:
    start, fills_row = geometry.x[reading.runs.first], geometry.rows.size == reading.runs.size
    clues.add("x", binned(geometry.x, *np.linspace(0.05, 0.95, 10)))
    clues.add("y", binned(geometry.y, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95))
    clues.add("place", binned(start, 0.1, 0.3, 0.5, 0.75), binned(geometry.y, 0.08, 0.2, 0.5, 0.9))
    clues.add(
        "centre",
        binned(np.abs(start + geometry.x_end[reading.runs.last] - 1), 0.08, 0.2),
        binned(geometry.y, 0.1, 0.25),
        fills_row,
    )
    clues.add("row size", binned(geometry.rows.size, 2, 3, 5, 8, 12), fills_row)
    clues.add("height", binned(geometry.height / geometry.unit, 0.7, 0.85, 0.95, 1.05, 1.2, 1.5, 2, 3))
    clues.add("pitch", binned(reading.pitch / geometry.unit, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1.1))
    clues.add("width", binned((geometry.right - geometry.left) / geometry.height, 0.5, 1, 2))


def _add_runs(clues: Clues, geometry: Geometry, reading: _Reading) -> None:
    """What a token shares with those that are written close to it: along the row, up to a colon, and over lines."""
    runs = reading.runs
    clues.add("run place", np.minimum(runs.place, 3), np.minimum(runs.size - runs.place, 4))
    clues.add("run size", reading.run_size, reading.tail[runs.last])
    clues.add("run text", runs.each(runs.letters))
    clues.add("run outline", runs.each(outline_of(text)[:6] for text in runs.texts))
    for slot in runs.bag(4):
        clues.add("run word", slot, where=slot != 0)
    through = np.cumsum(reading.colon)
    before = through - reading.colon
    clues.add("colons", before > before[runs.first], through[runs.last] > before, reading.run_size)

    after_colon = at(reading.colon, reading.earlier) == 1
    goes_on = (reading.level & (reading.gap < 2)) | (
        (reading.step == _NEXT_LINE) & (geometry.left < geometry.right[reading.earlier])
    )
    for name, opens in (("part", reading.step > 1), ("block", ~goes_on)):
        group = Runs(geometry.tokens, opens | after_colon, geometry.words)
        previous, following, size = (
            reading.earlier[group.first],
            reading.later[group.last],
            binned(group.size, 2, 3, 4, 6, 9, 15),
        )
        digits = np.ceil(
            3 * _mean(group, np.array([shape.count("9") > 0 for shape in geometry.shapes])[geometry.codes])
        )
        height = _mean(group, geometry.height / geometry.unit)
        clues.add(f"{name} size", size, reading.colon[group.last])
        clues.add(f"{name} first", reading.word[group.first])
        clues.add(f"{name} last", reading.word[group.last])
        clues.add(f"{name} follows", at(reading.word, previous))
        clues.add(f"{name} colons", after_colon[group.first], reading.step[group.first], reading.colon[group.last])
        clues.add(f"{name} digits", digits, size > 1)
        clues.add(f"{name} digits before", digits, at(digits, previous), reading.step[group.first])
        clues.add(f"{name} digits after", digits, at(digits, following), at(reading.step, following))
        clues.add(f"{name} height", binned(height, 0.8, 0.9, 0.99, 1.1, 1.25, 1.5, 2))
        clues.add(f"{name} height y", binned(height, 0.9, 1.15, 1.5), binned(geometry.y, 0.1, 0.25))


def _add_neighbours(clues: Clues, geometry: Geometry, reading: _Reading) -> None:
    first, last = reading.runs.first, reading.runs.last
    ending = reading.tail[last]
    sides = {
        "left": geometry.before[first],
        "right": geometry.after[last],
        "above": geometry.nearest(-1),
        "below": geometry.nearest(1),
    }
    for name, other in sides.items():
        if name in ("left", "right"):
            space = binned(geometry.distance(other, first if name == "left" else last), 1.2, 3, 8, 20)
        else:
            space = binned(np.abs(geometry.top - geometry.top[other]) / geometry.unit, 1.4, 2, 3, 5)
            aligned = (np.abs(geometry.left[first] - geometry.left[first[other]]) < 0.7 * geometry.unit) & (
                other != NOWHERE
            )
            clues.add(f"{name} aligned", at(ending, other), aligned, ending)
            clues.add(f"{name} outlines", at(reading.outline, other), reading.outline)
        clues.add(f"{name} word", at(reading.word, other))
        clues.add(f"{name} tail", at(ending, other), np.where(other == NOWHERE, 9, space))
        clues.add(f"{name} tails", at(ending, other), ending)
        clues.add(f"{name} size", at(reading.run_size, other), reading.run_size)
    clues.add("sides", *(other == NOWHERE for other in sides.values()))


def _mean(runs: Runs, values: Array) -> Array:
    return np.bincount(runs.of, values)[runs.of] / runs.size
