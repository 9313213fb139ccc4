"""Several columns of labels, as `--label upos,feats` asks for. A token's tag is its cells with tabs between them."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from chainfield.document import Column
from chainfield.errors import InputError
from chainfield.labels import BETWEEN_COLUMNS


def listed_names(label: str) -> list[str]:
    """The columns that `--label` lists."""
    names = [name.strip() for name in label.split(",")]
    if len(names) == 1:
        return [label]
    if not all(names) or max(Counter(name.lower() for name in names).values()) > 1:
        raise InputError(f"--label {label} has an empty or a repeated name. Name each column once, as in upos,feats.")
    return names


def names_of_columns(label: str | None, tags: Iterable[str]) -> tuple[str, ...]:
    """The names of the columns that tags were joined from; none if `label` named only one."""
    if label is None or "," not in label or BETWEEN_COLUMNS not in next(iter(tags), ""):
        return ()
    return tuple(listed_names(label))


def join_cells(columns: Sequence[Column]) -> Column:
    """A tag for each token, from its cell in each column. A tab in one of several cells becomes a space."""
    if len(columns) == 1:
        return columns[0]
    rows, codes = np.unique(np.stack([column.codes for column in columns], axis=1), axis=0, return_inverse=True)
    cells = [[value.replace(BETWEEN_COLUMNS, " ") for value in column.values] for column in columns]
    tags = Column.of(BETWEEN_COLUMNS.join(map(list.__getitem__, cells, row)) for row in rows.tolist())
    return tags[codes.ravel()]


def as_one_cell(tag: str) -> str:
    """A tag for a place that has no room for several columns, such as a span's label: NOUN|Case=Gen."""
    return tag.replace(BETWEEN_COLUMNS, "|")


def in_single_cells(tags: list[str], column_names: Sequence[str]) -> list[str]:
    """`as_one_cell` for each of a model's tags. Those of a model with one column are as they should be."""
    return list(map(as_one_cell, tags)) if column_names else tags
