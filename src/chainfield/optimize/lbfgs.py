"""L-BFGS (Liu and Nocedal, 1989), and under an L1 penalty its orthant-wise form, OWL-QN (Andrew and Gao, 2007).

The two-loop recursion runs on the inner products of the history, so an iteration reads the long
vectors twice, not four times for each remembered step.
"""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import astuple, dataclass
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from chainfield.errors import ChainfieldError
from chainfield.native.jit import Array
from chainfield.native.threads import run_each
from chainfield.optimize import passes
from chainfield.optimize.linesearch import SUFFICIENT_DECREASE, WOLFE_SEARCHES, Trial
from chainfield.runtime.checkpoint import Checkpoint
from chainfield.runtime.store import Contents, require

LossFunction = Callable[[Array, Array], float]  # (point, gradient to write) -> loss
Reason = Literal["converged", "max_iterations", "stopped", "line search failed"]
# A first trial moves at most this far, or this many times the length of the weights.
_FIRST_REACH, _REACH = 20.0, 2.0
_SIZE_PER_THREAD = 30_000
# No relative gain below this can be told from rounding.
_FINEST_DELTA = 1e-14
_EARLY_DELTA = 1e-2


@dataclass(frozen=True)
class Settings:
    """The objective is loss + c1 * |w|_1 + c2 * |w|^2. Names, defaults and stopping rules are CRFsuite's."""

    c1: float = 0.0
    c2: float = 1.0
    max_iterations: int | None = None
    num_memories: int = 6
    epsilon: float = 1e-5  # stop when |gradient| / max(1, |w|) is at most this,
    delta: float = 1e-5  # or when the objective gains a smaller share than this
    period: int = 10  # over this many iterations
    max_linesearch: int = 20
    # One of WOLFE_SEARCHES. None, or c1 > 0, asks only for a sufficient decrease.
    linesearch: str | None = None

    def __post_init__(self) -> None:
        for name in ("c1", "c2", "epsilon", "delta"):
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
                raise ChainfieldError(f"{name} is {value!r}. Give a finite number, 0 or more.")
        for name, least in (("max_iterations", 0), ("num_memories", 1), ("period", 0), ("max_linesearch", 1)):
            value = getattr(self, name)
            if not (isinstance(value, Integral) and int(value) >= least) and (name, value) != ("max_iterations", None):
                raise ChainfieldError(f"{name} is {value!r}. Give a whole number, {least} or more.")
        if self.linesearch not in (None, *WOLFE_SEARCHES):
            raise ChainfieldError(f"linesearch is {self.linesearch!r}. Give one of {', '.join(WOLFE_SEARCHES)}.")

    @property
    def stops_early(self) -> bool:
        """Whether the search ends well short of the optimum, so that rough and quick steps suit it."""
        return self.period > 0 and self.delta >= _EARLY_DELTA

    def bytes_per_weight(self) -> int:
        """About how much memory the optimiser needs for each weight."""
        return 4 * 8 + (2 * self.num_memories + 3) * 4


@dataclass(frozen=True)
class Iteration:
    """Where one iteration ended."""

    number: int
    objective: float
    gradient_norm: float
    weight_norm: float
    evaluations: int  # of the loss, so far


@dataclass(frozen=True, eq=False)
class Minimum:
    """The point that a search ended at, its iterations, and why it stopped."""

    point: Array
    iterations: list[Iteration]  # [0] is the starting point
    reason: Reason


def minimize(
    loss: LossFunction,
    start: Array,
    settings: Settings,
    *,
    curvatures: Array | None = None,
    noise: float = 0.0,
    threads: int = 1,
    observe: Callable[[Iteration, Array], bool | None] | None = None,
    checkpoint: Checkpoint | None = None,
) -> Minimum:
    """Descend from `start` (n,).

    `curvatures` (n,) guesses the Hessian's diagonal, up to a factor. `noise` is the loss's rounding error.
    `observe` sees each iteration and its point, which it must copy to keep; True stops the descent.
    Given the same losses, it takes exactly the same steps on any `threads`, and when resumed from `checkpoint`.
    """
    search = _Search(loss, start, settings, curvatures, noise, threads)
    with checkpoint.resuming() if checkpoint else nullcontext() as saved:
        iterations = [] if saved is None else search.resume(saved)
    iterations = iterations or [search.begin()]
    while not (reason := _reason_to_stop(iterations, settings)):
        if not search.descend():
            reason = "converged" if search.is_at_noise_floor() else "line search failed"
            break
        iterations.append(search.report(len(iterations)))
        if observe is not None and observe(iterations[-1], search.point):
            reason = "stopped"
            break
        if checkpoint is not None:
            checkpoint.save_if_due(lambda: search.contents(iterations))
    return Minimum(search.point.copy(), iterations, reason)


def _reason_to_stop(iterations: list[Iteration], settings: Settings) -> Reason | None:
    last = iterations[-1]
    if last.gradient_norm <= settings.epsilon * max(1.0, last.weight_norm):
        return "converged"
    for period, delta in ((settings.period, settings.delta), (10, _FINEST_DELTA)):
        if 0 < period <= last.number and iterations[-1 - period].objective - last.objective < delta * abs(
            last.objective
        ):
            return "converged"
    if settings.max_iterations is not None and last.number >= settings.max_iterations:
        return "max_iterations"
    return None


class _Search:
    """The present point, and what past steps showed of the curvature. Every array is allocated once."""

    def __init__(
        self, loss: LossFunction, start: Array, settings: Settings, curvatures: Array | None, noise: float, threads: int
    ) -> None:
        size, self._memories = len(start), settings.num_memories
        self._loss, self._noise, self._max_trials = loss, noise, settings.max_linesearch
        self._c1, self._c2 = float(settings.c1), float(settings.c2)
        self._wolfe_search = None if settings.c1 or not settings.linesearch else WOLFE_SEARCHES[settings.linesearch]
        self._scales = np.ones(size, np.float32) if curvatures is None else (curvatures**-0.5).astype(np.float32)
        self._points, self._gradients, self._now = (np.array([start, start], np.float64), np.empty((2, size)), 0)
        # Slot k has its step in row k and its change of gradient in row memories + k.
        self._history = np.zeros((2 * self._memories + 1, size), np.float32)
        self._products = np.zeros((len(self._history),) * 2)
        self._slots: list[int] = []  # oldest first
        self._direction = np.empty(size, np.float32)
        self._chunks, parts = -(-size // passes.CHUNK), min(threads, 1 + size // _SIZE_PER_THREAD)
        self._ranges = list(pairwise(np.linspace(0, self._chunks, parts + 1).astype(np.int64).tolist()))

    def begin(self) -> Iteration:
        start = self.point
        self._value, self._evaluations = self._loss(start, self._gradients[0]), 1
        if not math.isfinite(self._value):
            raise ChainfieldError("the loss is not finite at the starting weights. Check the labels and values.")
        self._gradients[1] = self._gradients[0]
        self._objective = self._value + self._c1 * np.abs(start).sum() + self._c2 * np.square(start).sum()
        self._record()
        return self.report(0)

    def contents(self, iterations: list[Iteration]) -> Contents:
        """All that `resume` needs."""
        arrays = {
            "point": self.point,
            "gradient": self._gradients[self._now],
            "history": self._history,
            "products": self._products,
            "slots": np.array(self._slots, np.int64),
            "iterations": np.array(list(map(astuple, iterations)), np.float64),
        }
        return Contents({"loss": float(self._value)}, arrays)

    def resume(self, saved: Contents) -> list[Iteration]:
        """Instead of `begin`. Returns the iterations so far."""
        self.point[:] = saved.array("point", np.float64, len(self.point))
        self._gradients[0] = saved.array("gradient", np.float64, len(self.point))
        self._history = saved.array("history", np.float32, *self._history.shape)
        self._products = saved.array("products", np.float64, *self._products.shape)
        self._slots = saved.array("slots", np.int64, None).tolist()
        require(len(set(self._slots) & set(range(self._memories))) == len(self._slots), "a step has no place")
        rows = saved.array("iterations", np.float64, None, 5).tolist()
        iterations = [Iteration(int(row[0]), row[1], row[2], row[3], int(row[4])) for row in rows]
        _, self._objective, self._slope_norm, self._point_norm, self._evaluations = astuple(iterations[-1])
        self._value = float(saved.settings["loss"])
        return iterations

    @property
    def point(self) -> Array:
        return self._points[self._now]

    def report(self, number: int) -> Iteration:
        return Iteration(number, float(self._objective), self._slope_norm, self._point_norm, self._evaluations)

    def is_at_noise_floor(self) -> bool:
        return self._slope_norm**2 <= self._noise + _FINEST_DELTA * abs(self._objective)

    def descend(self) -> bool:
        """Take one step. Where the history misleads, forget it and follow the slope."""
        if self._search_line():
            return True
        had_history, self._slots = bool(self._slots), []
        return had_history and self._search_line()

    def _search_line(self) -> bool:
        direction = self._history, self._rows(), self._two_loop(), self._direction
        length = math.sqrt(self._sum((), passes.combine, self.point, self._c1 > 0, self._scales, *direction))
        # Where the loss is still nearly flat, the history asks for a wild step, whose loss is slow to compute.
        self._unit = min(1.0, max(_FIRST_REACH, _REACH * self._point_norm) / (length or 1.0))
        if self._wolfe_search is None:
            found = self._backtrack()
        else:
            along, _, linear_penalty = self._advance(1.0)
            slope = along + linear_penalty
            found = slope < 0 and self._wolfe_search(self._probe, slope, self._max_trials)
        if found:
            self._now, self._value = 1 - self._now, self._trial_value
            self._objective += self._trial_change
            self._record()
        return found

    def _backtrack(self) -> bool:
        size = 1.0
        for _ in range(self._max_trials):
            along, penalty, linear_penalty = self._advance(size)
            promised = along + linear_penalty
            if not promised < 0:
                # Stopping weights at 0 can turn a long step uphill.
                size *= 0.25
                continue
            change = self._evaluate(along, penalty)
            if change <= SUFFICIENT_DECREASE * promised:
                return True
            # The minimum of the parabola through what is known, kept within bounds.
            excess = change - promised
            size *= min(max(-promised / (2 * excess), 0.1), 0.5) if math.isfinite(excess) else 0.1
        return False

    def _probe(self, size: float) -> Trial:
        along, penalty, linear_penalty = self._advance(size)
        change = self._evaluate(along, penalty)
        # The penalty is a parabola, so its slopes at the two ends average to its change.
        return Trial(size, change, (self._along_at_trial() + 2 * penalty - linear_penalty) / size)

    def _advance(self, size: float) -> list[float]:
        here, trial = (self.point, self._gradients[self._now]), self._points[1 - self._now]
        return self._sum((3,), passes.advance, *here, self._direction, size * self._unit, self._c1, self._c2, trial)

    def _evaluate(self, along: float, penalty: float) -> float:
        """The objective's change from the present point to the trial."""
        self._trial_value = self._loss(self._points[1 - self._now], self._gradients[1 - self._now])
        self._evaluations += 1
        self._trial_change = self._trial_value - self._value + penalty
        if abs(self._trial_change) < self._noise:
            # The two losses differ by rounding, but the slopes at both ends are still precise.
            self._trial_change = (along + self._along_at_trial()) / 2 + penalty
        return self._trial_change

    def _along_at_trial(self) -> float:
        trial = self._points[1 - self._now], self._gradients[1 - self._now]
        return self._sum((), passes.slope_along, self.point, *trial)

    def _record(self) -> None:
        unused = [slot for slot in range(self._memories) if slot not in self._slots]
        slot = unused[0] if unused else self._slots.pop(0)
        self._slots.append(slot)
        change, rows = self._memories + slot, self._rows()
        state = self._points, self._gradients, self._now, self._c1, self._c2, self._scales, self._history
        sums = np.array(self._sum((2, len(self._history) + 1), passes.record, *state, slot, change, rows))
        self._point_norm, self._slope_norm = np.sqrt(sums[:, -1]).tolist()
        by_change, self._products[:, -1] = sums[:, :-1]
        self._products[change, :-1] = self._products[:-1, change] = by_change[:-1]
        if not (0 < by_change[slot] < math.inf and 0 < by_change[change] < math.inf):
            self._slots.pop()  # it shows no upward curve

    def _two_loop(self) -> Array:
        """The direction, as a coefficient for each row of the history."""
        products, first_change = self._products, self._memories
        coefficients = np.zeros(len(products))
        coefficients[-1] = -1.0
        if not self._slots:
            return coefficients / math.sqrt(max(products[-1, -1], 1e-30))
        shares = {}
        for slot in reversed(self._slots):
            shares[slot] = products[slot] @ coefficients / products[slot, first_change + slot]
            coefficients[first_change + slot] -= shares[slot]
        newest = first_change + self._slots[-1]
        coefficients *= products[self._slots[-1], newest] / products[newest, newest]
        for slot in self._slots:
            change = first_change + slot
            coefficients[slot] += shares[slot] - products[change] @ coefficients / products[slot, change]
        return coefficients

    def _rows(self) -> Array:
        changes = [self._memories + slot for slot in self._slots]
        return np.array([*self._slots, *changes, 2 * self._memories], np.int64)

    def _sum(self, shape: tuple[int, ...], run: Callable[..., None], *arguments: Any) -> Any:
        """The totals of a pass, whose sums for one chunk have this shape."""
        sums = np.zeros((self._chunks, *shape))
        run_each(lambda bounds: run(*bounds, *arguments, sums), self._ranges)
        return sums.sum(axis=0).tolist()
