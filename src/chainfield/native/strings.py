"""Many strings in two arrays, with no Python object for each."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from chainfield.native.cpython import address_of, copy_bytes
from chainfield.native.jit import Array, as_kernel_array, kernel


@dataclass(frozen=True, eq=False)
class PackedStrings:
    """String i is the UTF-8 bytes data[bounds[i]:bounds[i + 1]]."""

    data: Array  # uint8
    bounds: Array  # (n + 1,) int64

    @classmethod
    def of(cls, strings: Iterable[str]) -> "PackedStrings":
        """Pack Python strings."""
        encoded = [string.encode() for string in strings]
        bounds = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        return cls(np.frombuffer(bytearray().join(encoded), np.uint8), bounds)

    @classmethod
    def from_slices(cls, data: Array, starts: Array, ends: Array) -> "PackedStrings":
        """Copy each data[start:end] of some UTF-8 bytes."""
        bounds = np.zeros(len(starts) + 1, np.int64)
        np.cumsum(ends - starts, out=bounds[1:])
        packed = np.empty(bounds[-1], np.uint8)
        _gather(as_kernel_array(data, np.uint8), as_kernel_array(starts, np.int64), bounds, packed)
        return cls(packed, bounds)

    @classmethod
    def concatenate(cls, parts: list["PackedStrings"]) -> "PackedStrings":
        """The strings of all parts, in order."""
        sizes = np.concatenate([np.zeros(1, np.int64), *(np.diff(part.bounds) for part in parts)])
        return cls(np.concatenate([np.empty(0, np.uint8), *(part.data for part in parts)]), np.cumsum(sizes))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def take(self, indices: Array) -> "PackedStrings":
        """The strings at those positions."""
        return self.from_slices(self.data, self.bounds[indices], self.bounds[indices + 1])

    def tolist(self) -> list[str]:
        """Python strings."""
        data = self.data.tobytes()
        return [data[start:end].decode() for start, end in pairwise(self.bounds.tolist())]


@kernel
def _gather(data: Array, starts: Array, bounds: Array, packed: Array) -> None:
    for index in range(len(starts)):
        size = bounds[index + 1] - bounds[index]
        copy_bytes(address_of(packed, bounds[index]), address_of(data, starts[index]), size)
