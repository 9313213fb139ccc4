"""The features that a tagger gets when it is given no template."""

from collections.abc import Iterable

from chainfield.document import WORD
from chainfield.features.templates import Cell, Template


def default_templates(columns: Iterable[str]) -> list[Template]:
    """The word, its affixes and shape, its neighbours, and a window on each extra column."""
    affixes = [f"prefix{size}" for size in range(1, 5)] + [f"suffix{size}" for size in range(1, 6)]
    groups = [[Cell(WORD, view, 0)] for view in ["text", *affixes]]
    groups += _windows(WORD, "lower", 2, sizes=[1]) + _windows(WORD, "lower", 1, sizes=[2])
    groups += _windows(WORD, "shape", 1, sizes=[1, 2])
    groups += [[Cell(WORD, view, offset)] for view in ("suffix2", "suffix3") for offset in (-1, 1)]
    for column in columns:
        if column != WORD:
            groups += _windows(column, "text", 2, sizes=[1, 2, 3])
            groups += [[Cell(WORD, "lower", 0), Cell(column, "text", offset)] for offset in (-1, 0, 1)]
    return [("bias",), *map(_named, groups)]


def _windows(column: str, view: str, reach: int, sizes: list[int]) -> list[list[Cell]]:
    """Each run of `size` neighbouring tokens within `reach`."""
    cells = [Cell(column, view, offset) for offset in range(-reach, reach + 1)]
    return [cells[first : first + size] for size in sizes for first in range(len(cells) - size + 1)]


def _named(cells: list[Cell]) -> Template:
    """A template that reads like `lower[-1] lower[0]=in Paris`."""
    name = " ".join(f"{cell.view if cell.column == WORD else 'column' + cell.column}[{cell.offset}]" for cell in cells)
    pieces: list[str | Cell] = [piece for cell in cells for piece in (" ", cell)]
    return (f"{name}=", *pieces[1:])
