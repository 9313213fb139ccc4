"""Matrix products on one thread, summed in a fixed order. BLAS would start threads of its own inside ours."""

import numpy as np

from chainfield.native import simd
from chainfield.native.jit import Array, as_kernel_array, kernel
from chainfield.native.simd import Registers, aligned_zeros, row_layout

# Terms are summed in registers this many at a time, so that their rows stay in cache and float32 stays precise.
_RUN = 128


def product(left: Array, right: Array) -> Array:
    """left (m, D) @ right (D, L), in float32. A row's result does not depend on the other rows."""
    registers, width = row_layout(right.shape[1], np.float32)
    padded, total = aligned_zeros((len(right), width), np.float32), np.zeros((len(left), width), np.float32)
    padded[:, : right.shape[1]] = right
    add_product(registers, as_kernel_array(left, np.float32), padded, total)
    return total[:, : right.shape[1]]


def add_product(registers: Registers, left: Array, right: Array, total: Array, transposed: bool = False) -> None:
    """total (m, W) += left @ right, or left.T @ right. `left` is float32, and all are C-contiguous."""
    strides = (1, left.shape[1]) if transposed else (left.shape[1], 1)
    _add_product(registers, left.reshape(-1), *strides, right, total)


@kernel
def _add_product(registers: Registers, left: Array, down: int, across: int, right: Array, total: Array) -> None:
    height, width = total.shape
    for start in range(0, len(right), _RUN):
        # Three rows share each load from `right`.
        for row in range(0, height, 3):
            first, second, third = row * down, min(row + 1, height - 1) * down, min(row + 2, height - 1) * down
            for lane in range(0, width, simd.lanes(registers, right)):
                a = b = c = simd.full(registers, right, 0.0)
                for term in range(start, min(start + _RUN, len(right))):
                    factors, at = simd.load(registers, right, term * width + lane), term * across
                    a = simd.multiply_add(simd.full(registers, right, left[np.uintp(first + at)]), factors, a)
                    b = simd.multiply_add(simd.full(registers, right, left[np.uintp(second + at)]), factors, b)
                    c = simd.multiply_add(simd.full(registers, right, left[np.uintp(third + at)]), factors, c)
                simd.accumulate(total, row * width + lane, a)
                if row + 1 < height:
                    simd.accumulate(total, (row + 1) * width + lane, b)
                if row + 2 < height:
                    simd.accumulate(total, (row + 2) * width + lane, c)
