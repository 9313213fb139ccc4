"""Between the pieces of a text and their offsets, in one pass of compiled code."""

import numpy as np

from chainfield.native import cpython
from chainfield.native.jit import Array, as_kernel_array, kernel_with_gil


def offsets_of(parts: list[str]) -> Array:
    """(n, 2) int64: where the tokens stand in a text that was split into a gap, a token, a gap, and so on."""
    offsets = np.empty((len(parts) // 2, 2), np.int64)
    _add_up_lengths(id(parts), offsets)
    return offsets


@kernel_with_gil
def _add_up_lengths(parts: int, offsets: Array) -> None:
    position = 0
    for token in range(len(offsets)):
        for side in range(2):
            position += cpython.length_of(cpython.list_item(parts, 2 * token + side))
            offsets[token, side] = position


def substrings(text: str, offsets: Array) -> list[str]:
    """text[start:end] for each row of `offsets` (n, 2), none of which is negative."""
    strings = [""] * len(offsets)
    if not _cut(id(text), as_kernel_array(offsets, np.int64), id(strings)):
        raise MemoryError
    return strings


@kernel_with_gil
def _cut(text: int, offsets: Array, strings: int) -> bool:
    for index in range(len(offsets)):
        string = cpython.substring(text, offsets[index, 0], offsets[index, 1])
        if string == 0:
            cpython.clear_error()
            return False
        cpython.set_list_item(strings, index, string)
    return True
