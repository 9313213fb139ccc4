"""The chain whose paths are the ways to mark one span of a scan, or none.

So the probabilities of all spans and of absence sum to 1, and "the value is one of these occurrences" is a set of
allowed labels.
"""

from collections.abc import Iterator

import numpy as np

from chainfield.chain import ChainBatch
from chainfield.labels import Constraints, LabelSet
from chainfield.native.jit import Array
from chainfield.scans.fields.heads.base import FIRST, INNER, LAST, ONLY, OUTSIDE, FieldHead
from chainfield.scans.fields.heads.spelling import Run

ROLE_LABELS = LabelSet(("before", "first", "inner", "last", "only", "after"))
ROLES = len(ROLE_LABELS)
BEFORE, AFTER = OUTSIDE, ROLES - 1
_NEXT = [[BEFORE, FIRST, ONLY], [INNER, LAST], [INNER, LAST], [AFTER], [AFTER], [AFTER]]


def _only(roles: list[int]) -> Array:
    return np.where(np.isin(range(ROLES), roles), 0.0, -np.inf)


ONE_SPAN = Constraints(_only(_NEXT[BEFORE]), np.array(list(map(_only, _NEXT))), _only([BEFORE, LAST, ONLY, AFTER]))


class OneSpanHead(FieldHead):
    """A field that has one value, or none."""

    labels = ROLE_LABELS
    constraints = ONE_SPAN

    @property
    def marks_values(self) -> Array:
        return ~np.isin(range(ROLES), (BEFORE, AFTER))

    def likeliest_runs(self, chain: ChainBatch, count: int) -> Iterator[list[tuple[Run, float]]]:
        """For each document, the spans of its best paths with their probabilities. (0, 0) marks nothing."""
        marks_values = self.marks_values
        for paths, log_z in zip(chain.nbest(count), chain.log_partition(), strict=True):
            marked = ((np.flatnonzero(marks_values[path]).tolist(), np.exp(score - log_z)) for path, score in paths)
            yield [((inside[0], inside[-1] + 1) if inside else (0, 0), float(share)) for inside, share in marked]
