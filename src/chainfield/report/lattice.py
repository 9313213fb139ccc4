"""The lattice as a picture: a column for each token, a row for each label, marginals, and the best path."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from chainfield.chain import Chain
from chainfield.errors import InputError
from chainfield.native.jit import Array
from chainfield.report.rendering import brief, is_right_to_left, render, visible

# Sizes in pixels. A sentence that is wider than a panel goes on in another, below.
_PANEL_WIDTH, _MARGIN, _HEAD, _ROW, _NODE, _FONT = 860, 14, 34, 27, 42, 13
_COLUMN, _LONGEST_TOKEN, _LONGEST_LABEL = 66, 150, 280
# With more labels than this a panel has rows only for its best path, and for this many rivals.
_ALL_ROWS = 8
# A rival label or a link that is less likely than this is left out.
_FAINT = 0.02

# For each token: its label, the next token's label, and the probability of the two together.
Links = list[list[tuple[int, int, float]]]


class Caption(NamedTuple):
    """The name of a column or a row."""

    at: float  # x for a token, y for a label
    number: int
    text: str
    shortened: str


class Node(NamedTuple):
    """One label at one token."""

    x: float
    y: float
    probability: float
    is_best: bool


class Link(NamedTuple):
    """A curve between labels at neighbouring tokens."""

    curve: str
    probability: float
    is_best: bool


@dataclass(frozen=True)
class Panel:
    """As much of a sentence as fits across the picture."""

    top: int
    columns: list[Caption]
    rows: list[Caption]
    nodes: list[Node]
    links: list[Link]


@dataclass(frozen=True)
class Drawing:
    """What `lattice.svg` needs."""

    width: int
    height: int
    label_x: float
    right_to_left: bool
    panels: list[Panel]


def lattice_svg(chain: Chain, tokens: Sequence[str], labels: Sequence[str]) -> str:
    """A standalone SVG of a chain of n tokens and K labels, with each marginal and the best path."""
    marginals = chain.marginals()
    if marginals.shape != (len(tokens), len(labels)):
        raise InputError(
            f"the chain has {len(marginals)} tokens and {marginals.shape[1]} labels, but there are names for "
            f"{len(tokens)} and {len(labels)}. Give one name for each."
        )
    names = list(map(str, tokens)), list(map(str, labels))
    path = chain.viterbi()[0]
    links = likely_links(marginals, path, range(len(path) - 1), lambda *pairs: chain.edge_marginals()[pairs])
    return render("lattice.svg", drawing=draw(*names, marginals, path, links), first_token=None)


def draw(tokens: Sequence[str], labels: Sequence[str], marginals: Array, path: Array, links: Links) -> Drawing:
    """Lay out one sentence, given its marginals (n, K) and best path (n,)."""
    shown = [_shorten(visible(token), _LONGEST_TOKEN) for token in tokens]
    widths = np.array([max(_COLUMN, _width(text) + 16) for text in shown])
    names = {int(k): _shorten(brief(labels[k]), _LONGEST_LABEL) for k in _rows(marginals, path, len(labels))}
    left = 2 * _MARGIN + max(map(_width, names.values()), default=0)
    parts = _wrap(widths, _PANEL_WIDTH - left - _MARGIN)
    width = int(left + max((widths[part].sum() for part in parts), default=0) + _MARGIN)
    mirrored = is_right_to_left("".join(tokens))

    panels, top = [], _MARGIN // 2
    for part in parts:
        centres = left + np.cumsum(widths[part]) - widths[part] / 2
        xs = dict(enumerate((width - centres if mirrored else centres).round().tolist(), part.start))
        rows = _rows(marginals[part], path[part], _ALL_ROWS).tolist()
        ys = {k: _HEAD + _ROW * row + _ROW // 2 for row, k in enumerate(rows)}
        nodes = [Node(x, y, float(marginals[t, k]), path[t] == k) for t, x in xs.items() for k, y in ys.items()]
        curves = [
            Link(_curve(xs[t], ys[i], xs[t + 1], ys[j]), probability, (i, j) == (path[t], path[t + 1]))
            for t in range(part.start, part.stop - 1)
            for i, j, probability in links[t]
            if i in ys and j in ys
        ]
        columns = [Caption(x, t, tokens[t], shown[t]) for t, x in xs.items()]
        panels.append(Panel(top, columns, [Caption(y, k, labels[k], names[k]) for k, y in ys.items()], nodes, curves))
        top += _HEAD + _ROW * len(rows) + _MARGIN
    return Drawing(width, top, round(width - left + _MARGIN if mirrored else left - _MARGIN), mirrored, panels)


def likely_links(
    marginals: Array, path: Array, tokens: Iterable[int], probabilities: Callable[[Array, Array, Array], Array]
) -> Links:
    """The links worth drawing from each of `tokens`. `probabilities(t, i, j)` are of i at token t and j at t + 1."""

    def likely(token: int) -> list[int]:
        return np.union1d(np.flatnonzero(marginals[token] >= _FAINT), [path[token]]).tolist()

    # A link is no likelier than either of its ends, so few of the K × K need be asked for.
    asked = [(t, i, j) for t in tokens for i, j in product(likely(t), likely(t + 1))]
    links: Links = [[] for _ in path]
    for (t, i, j), probability in zip(asked, probabilities(*np.transpose(asked)) if asked else [], strict=True):
        if probability >= _FAINT or (i, j) == (path[t], path[t + 1]):
            links[t].append((i, j, float(probability)))
    return links


def _rows(marginals: Array, path: Array, most_rivals: int) -> Array:
    if marginals.shape[1] <= _ALL_ROWS:
        return np.arange(marginals.shape[1])
    peaks = marginals.max(axis=0, initial=0.0)
    peaks[path] = 0.0
    rivals = np.argsort(-peaks, kind="stable")[:most_rivals]
    return np.union1d(path, rivals[peaks[rivals] >= _FAINT])


def _wrap(widths: Array, room: float) -> list[slice]:
    """Runs of columns that fit. Each repeats the last column of the one before, so that no link is lost."""
    parts, first, used = [], 0, 0.0
    for column, width in enumerate(widths):
        if used + width > room:
            parts.append(slice(first, column))
            first, used = column - 1, widths[column - 1]
        used += width
    return [*parts, slice(first, len(widths))] if len(widths) else []


def _curve(x1: float, y1: float, x2: float, y2: float) -> str:
    reach, middle = _NODE / 2 if x2 > x1 else -_NODE / 2, (x1 + x2) / 2
    return f"M{x1 + reach:g} {y1:g}C{middle:g} {y1:g} {middle:g} {y2:g} {x2 - reach:g} {y2:g}"


def _width(text: str) -> float:
    """A generous guess in pixels, since the reader's font is not known."""
    return _FONT * sum(map(_ems, text))


def _ems(character: str) -> float:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0.0
    if unicodedata.east_asian_width(character) in "WF" or character in "MWmwЖШЩЮжшщю@%…":
        return 1.0
    return 0.76 if character.isupper() else 0.62


def _shorten(text: str, room: float) -> str:
    fitting = int(np.searchsorted(_FONT * np.cumsum(list(map(_ems, text[:200]))), room, "right"))
    return text if fitting == len(text) else text[: fitting - 1] + "…"
