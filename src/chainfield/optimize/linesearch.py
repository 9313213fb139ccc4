"""Searches along a line for a step that meets the Wolfe conditions: by backtracking, or as Moré and Thuente (1994) do.

Each takes `probe`, which tries a step, and the slope at 0. It says whether the last step tried will do.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

SUFFICIENT_DECREASE = 1e-4
CURVATURE = 0.9  # the share of the first slope that may remain


class Trial(NamedTuple):
    """A step that was tried, and what was found there."""

    size: float
    change: float  # of the objective, from size 0
    slope: float


Probe = Callable[[float], Trial]


def backtracking(probe: Probe, slope: float, max_trials: int, strong: bool = False) -> bool:
    """Halve a step that is too long and double one that is too short; once both are known, bisect."""
    size, too_short, too_long = 1.0, 0.0, math.inf
    for _ in range(max_trials):
        trial = probe(size)
        if not trial.change <= SUFFICIENT_DECREASE * size * slope or (strong and trial.slope > -CURVATURE * slope):
            too_long = size
        elif trial.slope < CURVATURE * slope:
            too_short = size
        else:
            return True
        size = 2 * size if too_long == math.inf else (too_short + too_long) / 2
    return False


def more_thuente(probe: Probe, slope: float, max_trials: int) -> bool:
    """Moré and Thuente (1994): interpolate within a shrinking interval until the strong conditions hold."""

    def tilted(trial: Trial) -> Trial:
        # Less the line of sufficient decrease, so that any minimum meets both conditions.
        tilt = SUFFICIENT_DECREASE * slope
        return Trial(trial.size, trial.change - tilt * trial.size, trial.slope - tilt)

    size, best = 1.0, tilted(Trial(0.0, 0.0, slope))
    other: Trial | None = None  # the interval's far end, once a minimum is known to lie within
    widths = [math.inf, math.inf]
    for _ in range(max_trials):
        found = probe(size)
        trial = tilted(found)
        if trial.change <= 0 and abs(found.slope) <= -CURVATURE * slope:
            return True
        size = _interpolate(best, trial, other)
        if not trial.change <= best.change:
            other = trial
        else:
            best, other = trial, best if trial.slope * best.slope < 0 else other
        if other is not None:
            low, high = sorted([best.size, other.size])
            if not low < size < high or high - low >= 0.66 * widths[-2]:
                size = (low + high) / 2
            if not low < size < high:
                return False
            widths.append(high - low)
    return False


def _interpolate(best: Trial, trial: Trial, other: Trial | None) -> float:
    """The next size, by the paper's four cases. NaN leaves the choice to bisection."""

    def distance(size: float) -> float:
        return abs(size - trial.size)

    span, cubic = trial.size - best.size, _cubic_minimum(best, trial)
    if not trial.change <= best.change:
        parabola = best.size - best.slope * span**2 / (2 * (trial.change - best.change - best.slope * span))
        return cubic if abs(cubic - best.size) < abs(parabola - best.size) else (cubic + parabola) / 2
    nearest, farthest = trial.size + 1.1 * span, trial.size + 4 * span
    if trial.slope * best.slope >= 0 and abs(trial.slope) >= abs(best.slope):
        return farthest if other is None else _cubic_minimum(trial, other)
    secant = trial.size - span * trial.slope / (trial.slope - best.slope)
    if trial.slope * best.slope < 0:
        return max(secant, cubic, key=distance)
    if not (cubic - trial.size) * span > 0:
        cubic = farthest if other is None else other.size
    if other is None:
        return min(max(cubic, secant, nearest), farthest)
    return min(cubic, secant, trial.size + 0.66 * (other.size - trial.size), key=distance)


def _cubic_minimum(a: Trial, b: Trial) -> float:
    """The local minimum of the cubic with these values and slopes, or NaN."""
    bend = a.slope + b.slope - 3 * (a.change - b.change) / (a.size - b.size)
    square = bend * bend - a.slope * b.slope
    root = math.copysign(math.sqrt(square), b.size - a.size) if square >= 0 else math.nan
    return b.size - (b.size - a.size) * (b.slope + root - bend) / (b.slope - a.slope + 2 * root or math.nan)


WOLFE_SEARCHES: dict[str, Callable[[Probe, float, int], bool]] = {
    "MoreThuente": more_thuente,
    "Backtracking": backtracking,
    "StrongBacktracking": partial(backtracking, strong=True),
}
