"""From the scores of parts to the scores of labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from chainfield.native.jit import Array, as_kernel_array, kernel
from chainfield.runtime.limits import MAX_LABELS
from chainfield.runtime.store import Contents, require

# Rows of part numbers, laid end to end: where each row starts (uint32), and the numbers (uint32).
PartLists = tuple[Array, Array]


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
        scores = np.empty((len(of_parts), len(self.members)))
        sum_parts(self._lists, as_kernel_array(of_parts, np.float64), scores)
        return scores

    def transitions(self, of_parts: Array) -> Array:
        """(K, K) from (C, C)."""
        return self.class_transitions(of_parts)[np.ix_(self.classes, self.classes)]

    def class_transitions(self, of_parts: Array) -> Array:
        """(Q, Q) from (C, C)."""
        return sum_both_ways(self._class_lists, of_parts)

    @cached_property
    def _lists(self) -> PartLists:
        return part_lists(self.members)

    @cached_property
    def _class_lists(self) -> PartLists:
        return part_lists(self.of_classes)


def part_lists(members: Array) -> PartLists:
    """Rows of bools as `sum_parts` takes them."""
    starts = np.append(0, np.cumsum(members.sum(axis=1)))
    return starts.astype(np.uint32), np.nonzero(members)[1].astype(np.uint32)


def sum_both_ways(lists: PartLists, matrix: Array) -> Array:
    """M @ matrix @ M.T, where `lists` are the rows of M. BLAS would start threads of its own inside ours."""
    for _ in range(2):
        sums = np.empty((len(matrix), len(lists[0]) - 1))
        sum_parts(lists, as_kernel_array(matrix, np.float64), sums)
        matrix = sums.T
    return matrix


@kernel
def sum_parts(lists: PartLists, scores: Array, sums: Array) -> None:
    """sums[t, k] = the sum of scores[t] over the parts in list k."""
    starts, parts = lists
    for token in range(len(sums)):
        of_parts, of_lists = scores[token], sums[token]
        for number in range(len(of_lists)):
            total = 0.0
            for entry in range(starts[number], starts[number + 1]):
                total += of_parts[parts[entry]]
            of_lists[number] = total
