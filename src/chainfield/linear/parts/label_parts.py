"""From the scores of parts to the scores of labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from chainfield.native.jit import Array, as_kernel_array, kernel
from chainfield.native.simd import row_layout
from chainfield.runtime.limits import MAX_LABELS
from chainfield.runtime.store import Contents, require

# A sparse matrix of ones: where each of its rows starts, and the columns of all rows laid end to end.
RowLists = tuple[Array, Array]
_RUN_TOKENS = 64


@dataclass(frozen=True, eq=False)
class LabelParts:
    """K labels, made of C parts, in Q classes."""

    members: Array  # (K, C) bool: the parts of each label
    classes: Array  # (K,) int64, from 0

    @classmethod
    def of(cls, members: Array, classes: Array) -> Self:
        """Each class becomes a part too. Of parts that the same labels have, one is kept."""
        in_class = classes[:, None] == np.arange(classes.max() + 1)
        return cls(np.unique(np.hstack([members, in_class]), axis=1), classes)

    @classmethod
    def restore(cls, contents: Contents, label_count: int) -> Self:
        """The reverse of `arrays`, with every number checked."""
        members = contents.array("parts/members", np.uint8, label_count, None).astype(bool)
        classes = contents.array("parts/classes", np.int64, label_count)
        require(0 < members.shape[1] <= MAX_LABELS, "its labels have too few or too many parts")
        require(classes.min() >= 0 and classes.max() < label_count, "a label has no class")
        return cls(members, classes)

    def arrays(self) -> dict[str, Array]:
        """Its arrays for a model file."""
        return {"parts/members": np.ascontiguousarray(self.members, np.uint8), "parts/classes": self.classes}

    def __len__(self) -> int:
        return self.members.shape[1]

    @cached_property
    def of_classes(self) -> Array:
        """(Q, C) bool: the parts that all the labels of a class have. Only these count in its transitions."""
        numbers = range(self.classes.max() + 1)
        return np.array([self.members[self.classes == number].all(axis=0) for number in numbers])

    def emissions(self, of_parts: Array) -> Array:
        """(N, K) from (N, C)."""
        return self.padded_emissions(of_parts)[:, : len(self.members)]

    def padded_emissions(self, of_parts: Array) -> Array:
        """(N, W) from (N, C), with -inf in the padding, as a `Lattice` reads them."""
        label_count = len(self.members)
        scores = np.empty((len(of_parts), row_layout(label_count, np.float64)[1]))
        scores[:, label_count:] = -np.inf
        for first in range(0, len(scores), _RUN_TOKENS):
            run = slice(first, first + _RUN_TOKENS)
            scores[run, :label_count] = sum_rows(self._parts_of_labels, as_kernel_array(of_parts[run].T, np.float64)).T
        return scores

    def transitions(self, of_parts: Array) -> Array:
        """(K, K) from (C, C)."""
        return sum_both_ways(row_lists(self.of_classes), of_parts)[np.ix_(self.classes, self.classes)]

    @cached_property
    def _parts_of_labels(self) -> RowLists:
        return row_lists(self.members)


def row_lists(matrix: Array) -> RowLists:
    """A matrix of bools as `sum_rows` takes it."""
    return np.append(0, np.cumsum(matrix.sum(axis=1))), np.ascontiguousarray(np.nonzero(matrix)[1])


def sum_rows(lists: RowLists, rows: Array) -> Array:
    """M @ rows, where M is sparse and given as `lists`. `rows` is C-contiguous."""
    sums = np.empty((len(lists[0]) - 1, rows.shape[1]), rows.dtype)
    _sum_rows(lists, rows, sums)
    return sums


def sum_both_ways(lists: RowLists, matrix: Array) -> Array:
    """M @ matrix @ M.T."""
    for _ in range(2):
        matrix = sum_rows(lists, as_kernel_array(matrix, np.float64)).T
    return matrix


@kernel
def _sum_rows(lists: RowLists, rows: Array, sums: Array) -> None:
    starts, chosen = lists
    for number in range(len(sums)):
        total = sums[number]
        total[:] = 0.0
        for entry in range(starts[number], starts[number + 1]):
            row = rows[chosen[entry]]
            for column in range(len(total)):
                total[column] += row[column]
