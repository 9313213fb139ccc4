"""The optimiser's passes over its long vectors, each on the range first:stop.

Memory bandwidth bounds them, so each does all that it can with a chunk while that is in cache.
`history` is float32, in coordinates divided by `scales`: steps, changes of gradient, and in the
last row the steepest slope at the present point.
"""

import numpy as np

from chainfield.native.jit import Array, summing_kernel

_CHUNK = 2048


@summing_kernel
def record(
    first: int,
    stop: int,
    points: Array,  # (2, n): one row is the old point and the other the new
    gradients: Array,  # (2, n): of the loss alone
    new: int,
    c1: float,
    c2: float,
    scales: Array,
    history: Array,
    step_row: int,
    change_row: int,
    rows: Array,
    products: Array,  # added to (2, len(history)): each of `rows` times the change, and times the slope
) -> tuple[float, float]:
    """Store the last step. Returns the squared norms of the new point and of its slope."""
    point_norm = slope_norm = 0.0
    for start in range(first, stop, _CHUNK):
        chunk = slice(start, min(start + _CHUNK, stop))
        x, old_x, scale = points[new][chunk], points[1 - new][chunk], scales[chunk]
        g, old_g = gradients[new][chunk], gradients[1 - new][chunk]
        step, change, slope = history[step_row][chunk], history[change_row][chunk], history[-1][chunk]
        for i in range(len(x)):
            step[i] = np.float32(x[i] - old_x[i]) / scale[i]
        for i in range(len(x)):
            change[i] = (g[i] - old_g[i] + 2 * c2 * (x[i] - old_x[i])) * scale[i]
        for i in range(len(x)):
            smooth = g[i] + 2 * c2 * x[i]
            pull = c1 if x[i] > 0.0 else -c1 if x[i] < 0.0 else -min(max(smooth, -c1), c1)
            slope[i] = (smooth + pull) * scale[i]
            point_norm += x[i] * x[i]
            slope_norm += (smooth + pull) * (smooth + pull)
        for row in rows:
            past = history[row][chunk]
            by_change = by_slope = np.float32(0.0)
            for i in range(len(past)):
                by_change += past[i] * change[i]
                by_slope += past[i] * slope[i]
            products[0, row] += by_change
            products[1, row] += by_slope
    return point_norm, slope_norm


@summing_kernel
def combine(
    first: int,
    stop: int,
    point: Array,
    sparse: bool,
    scales: Array,
    history: Array,
    rows: Array,
    coefficients: Array,
    direction: Array,
) -> float:
    """direction = a sum of history rows. Under L1, a weight may leave 0 only down its slope.

    Published OWL-QN holds every weight to its slope's sign, which spoils the direction and takes longer.
    Returns the direction's squared length in the history's coordinates.
    """
    squares = 0.0
    for start in range(first, stop, _CHUNK):
        chunk = slice(start, min(start + _CHUNK, stop))
        d, x, scale, slope = direction[chunk], point[chunk], scales[chunk], history[-1][chunk]
        for i in range(len(d)):
            d[i] = 0.0
        for row in rows:
            past, coefficient = history[row][chunk], np.float32(coefficients[row])
            for i in range(len(d)):
                d[i] += coefficient * past[i]
        for i in range(len(d)):
            held = sparse & (x[i] == 0.0) & (d[i] * slope[i] >= 0)
            free = np.float32(0.0) if held else d[i]
            d[i] = free * scale[i]
            squares += np.float64(free) * np.float64(free)
    return squares


@summing_kernel
def advance(
    first: int,
    stop: int,
    point: Array,
    gradient: Array,
    direction: Array,
    size: float,
    c1: float,
    c2: float,
    trial: Array,
) -> tuple[float, float, float]:
    """trial = point + size * direction; under L1, a weight stops at 0 instead of crossing it.

    Returns the move times the gradient, and the change in the penalties: in all, and to first order.
    """
    x, g, d, moved = point[first:stop], gradient[first:stop], direction[first:stop], trial[first:stop]
    along = linear = squares = 0.0
    for i in range(len(x)):
        value = x[i] + size * d[i]
        value = 0.0 if (c1 > 0.0) & (value * x[i] < 0.0) else value
        move = value - x[i]
        moved[i] = value
        along += move * g[i]
        linear += c1 * (abs(value) - abs(x[i])) + 2 * c2 * x[i] * move
        squares += move * move
    return along, linear + c2 * squares, linear


@summing_kernel
def slope_along(first: int, stop: int, point: Array, trial: Array, gradient: Array) -> float:
    x, moved, g = point[first:stop], trial[first:stop], gradient[first:stop]
    along = 0.0
    for i in range(len(x)):
        along += (moved[i] - x[i]) * g[i]
    return along
