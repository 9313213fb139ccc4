"""From the scores of parts to the scores of labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from chainfield.native import simd
from chainfield.native.jit import Array, as_kernel_array, inline, kernel
from chainfield.native.simd import Registers, row_layout
from chainfield.runtime.limits import MAX_LABELS
from chainfield.runtime.store import Contents, require

# A sparse matrix of ones: where each of its rows starts, and the columns of all rows laid end to end.
RowLists = tuple[Array, Array]
_RUN_TOKENS = 16  # one vector of float64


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
        """(N, W) from (N, C or more), with -inf in the padding, as a `Lattice` reads them."""
        width = row_layout(len(self.members), np.float64)[1]
        scores = np.empty((len(of_parts), width))
        registers, run = row_layout(_RUN_TOKENS, np.float64)
        by_part, by_label = np.zeros((len(self), run)), np.full((width, run), -np.inf)
        _sum_parts(registers, self._parts_of_labels, as_kernel_array(of_parts, np.float64), by_part, by_label, scores)
        return scores

    def transitions(self, of_parts: Array) -> Array:
        """(K, K) from (C, C)."""
        return sum_both_ways(row_lists(self.of_classes), of_parts)[np.ix_(self.classes, self.classes)]

    @cached_property
    def _parts_of_labels(self) -> RowLists:
        return row_lists(self.members)


def row_lists(matrix: Array) -> RowLists:
    """A matrix of bools as the kernels take it."""
    return np.append(0, np.cumsum(matrix.sum(axis=1))), np.ascontiguousarray(np.nonzero(matrix)[1])


def sum_both_ways(lists: RowLists, matrix: Array) -> Array:
    """M @ matrix @ M.T, where M is sparse and given as `lists`."""
    for _ in range(2):
        sums = np.empty((len(lists[0]) - 1, matrix.shape[1]))
        _sum_rows(lists, as_kernel_array(matrix, np.float64), sums)
        matrix = sums.T
    return matrix


@inline
def sum_of_rows(registers: Registers, lists: RowLists, number: int, rows: Array) -> Any:
    """The vector that is the sum of those `rows` that one of the lists names. Each row is one vector."""
    starts, chosen = lists
    total = simd.full(registers, rows, 0.0)
    for entry in range(np.uintp(starts[number]), np.uintp(starts[number + 1])):
        total = simd.add(total, simd.load(registers, rows, chosen[entry] * simd.lanes(registers, rows)))
    return total


@inline
def write_run(table: Array, first: int, count: int, by_token: Array) -> None:
    """Transpose a table with a lane for each token into the rows first:first + count."""
    for lane in range(count):
        row = by_token[first + lane]
        for number in range(len(table)):
            row[number] = table[number, lane]


@kernel
def _sum_parts(
    registers: Registers,
    lists: RowLists,  # the parts of each label
    of_parts: Array,  # (N, C or more)
    by_part: Array,  # room (C, one vector)
    by_label: Array,  # room (W, one vector), -inf in the rows of the padding
    scores: Array,  # out (N, W)
) -> None:
    """A run of tokens is transposed, so that one instruction adds a part's scores for several tokens."""
    run = simd.lanes(registers, by_part)
    for first in range(0, len(scores), run):
        count = min(run, len(scores) - first)
        for token in range(count):
            row = of_parts[first + token]
            for part in range(len(by_part)):
                by_part[part, token] = row[part]
        for label in range(len(lists[0]) - 1):
            simd.store(by_label, label * run, sum_of_rows(registers, lists, label, by_part))
        write_run(by_label, first, count, scores)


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
