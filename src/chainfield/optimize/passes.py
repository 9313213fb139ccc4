"""The optimiser's passes over its long vectors, each on the chunks first:stop.

Memory bandwidth bounds them, so each does all that it can with a chunk while that is in cache. Each
writes its sums in the chunk's own row of `sums`, so that the totals are the same on any number of threads.
`history` is float32, in coordinates divided by `scales`: steps, changes of gradient, and in the
last row the steepest slope at the present point.
"""

import numpy as np

from chainfield.native.jit import Array, summing_kernel

CHUNK = 2048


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
    sums: Array,  # (chunks, 2, len(history) + 1)
) -> None:
    """Store the last step.

    Sums each of `rows` times the change, and times the slope; and last the squares of the point and of its slope.
    """
    for number in range(first, stop):
        chunk = slice(number * CHUNK, (number + 1) * CHUNK)
        x, old_x, scale = points[new][chunk], points[1 - new][chunk], scales[chunk]
        g, old_g = gradients[new][chunk], gradients[1 - new][chunk]
        step, change, slope = history[step_row][chunk], history[change_row][chunk], history[-1][chunk]
        point_norm = slope_norm = 0.0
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
            sums[number, 0, row], sums[number, 1, row] = by_change, by_slope
        sums[number, 0, -1], sums[number, 1, -1] = point_norm, slope_norm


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
    sums: Array,  # (chunks,)
) -> None:
    """direction = a sum of history rows. Under L1, a weight may leave 0 only down its slope.

    Published OWL-QN holds every weight to its slope's sign, which spoils the direction and takes longer.
    Sums the direction's squares in the history's coordinates.
    """
    for number in range(first, stop):
        chunk = slice(number * CHUNK, (number + 1) * CHUNK)
        d, x, scale, slope = direction[chunk], point[chunk], scales[chunk], history[-1][chunk]
        for i in range(len(d)):
            d[i] = 0.0
        for row in rows:
            past, coefficient = history[row][chunk], np.float32(coefficients[row])
            for i in range(len(d)):
                d[i] += coefficient * past[i]
        squares = 0.0
        for i in range(len(d)):
            held = sparse & (x[i] == 0.0) & (d[i] * slope[i] >= 0)
            free = np.float32(0.0) if held else d[i]
            d[i] = free * scale[i]
            squares += np.float64(free) * np.float64(free)
        sums[number] = squares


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
    sums: Array,  # (chunks, 3)
) -> None:
    """trial = point + size * direction; under L1, a weight stops at 0 instead of crossing it.

    Sums the move times the gradient, and the change in the penalties: in all, and to first order.
    """
    for number in range(first, stop):
        chunk = slice(number * CHUNK, (number + 1) * CHUNK)
        x, g, d, moved = point[chunk], gradient[chunk], direction[chunk], trial[chunk]
        along = linear = squares = 0.0
        for i in range(len(x)):
            value = x[i] + size * d[i]
            value = 0.0 if (c1 > 0.0) & (value * x[i] < 0.0) else value
            move = value - x[i]
            moved[i] = value
            along += move * g[i]
            linear += c1 * (abs(value) - abs(x[i])) + 2 * c2 * x[i] * move
            squares += move * move
        sums[number, 0], sums[number, 1], sums[number, 2] = along, linear + c2 * squares, linear


@summing_kernel
def slope_along(first: int, stop: int, point: Array, trial: Array, gradient: Array, sums: Array) -> None:
    """Sums the move from `point` to `trial` times the gradient, into (chunks,)."""
    for number in range(first, stop):
        chunk = slice(number * CHUNK, (number + 1) * CHUNK)
        x, moved, g = point[chunk], trial[chunk], gradient[chunk]
        along = 0.0
        for i in range(len(x)):
            along += (moved[i] - x[i]) * g[i]
        sums[number] = along
