"""The attributes of every token in a batch, as integers."""

from dataclasses import dataclass

import numpy as np

from chainfield.document import join_offsets
from chainfield.native.jit import Array


@dataclass(frozen=True, eq=False)
class FeatureMatrix:
    """Token t has the attributes in starts[t]:starts[t + 1]; sequence b has the tokens offsets[b]:offsets[b + 1]."""

    offsets: Array  # (B + 1,) int64
    starts: Array  # (N + 1,) int64, from 0
    attributes: Array  # (entries,) int32; -1 is skipped
    values: Array | None = None  # (entries,) float64; None where all are 1

    @property
    def token_count(self) -> int:
        return len(self.starts) - 1

    @property
    def values_or_one(self) -> Array:
        """The values as kernels take them: a single number stands for every entry."""
        return np.ones(1) if self.values is None else self.values

    def sequences(self, first: int, stop: int) -> "FeatureMatrix":
        """Sequences first:stop, sharing memory with this matrix."""
        starts = self.starts[self.offsets[first] : self.offsets[stop] + 1]
        entries = slice(starts[0], starts[-1])
        return FeatureMatrix(
            self.offsets[first : stop + 1] - self.offsets[first],
            starts - starts[0],
            self.attributes[entries],
            None if self.values is None else self.values[entries],
        )

    @classmethod
    def concatenate(cls, parts: list["FeatureMatrix"]) -> "FeatureMatrix":
        if len(parts) == 1:
            return parts[0]
        values = None
        if any(part.values is not None for part in parts):
            values = np.concatenate([np.broadcast_to(part.values_or_one, part.attributes.shape) for part in parts])
        return cls(
            join_offsets([part.offsets for part in parts]),
            join_offsets([part.starts for part in parts]),
            np.concatenate([np.empty(0, np.int32), *(part.attributes for part in parts)]),
            values,
        )
