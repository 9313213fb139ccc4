"""Rounding to a grid, so that a sum does not depend on the order of its terms.

Multiples of a power of two add up exactly while the total has no more digits than its type. A grid of 0
rounds nothing. `simd.on_grid` does the same to a vector.
"""

import numpy as np

from chainfield.native.jit import Array


def on_grid(values: Array, grid: float) -> Array:
    """Each value rounded to the nearest multiple of `grid`."""
    return np.rint(values / grid) * grid if grid else values


def exact_terms(grid: float) -> int:
    """How many multiples of `grid`, each from -1 to 1, float32 can add up with no rounding."""
    return int(2**24 * grid) - 1
