"""A guess at the diagonal of the loss's Hessian, by which the optimiser scales its steps.

For an attribute that is 0 or 1, it rests on the variance of the label among the tokens that have it: a common
attribute that always goes with one label is as free to move as a rare one. Large values count in full.

Common attributes overlap, and along their differences the curvature is just the penalty's. Those directions matter
only near the optimum, so the variance counts for more in a search that stops early.
"""

from dataclasses import dataclass

import numpy as np

from chainfield.linear.examples import Pairs
from chainfield.native.jit import Array
from chainfield.native.threads import map_ahead, split_evenly

# A curvature is (1 + variance / unit) ** power. These are (unit, power), for few iterations and for many.
_EARLY_CURVE, _LATE_CURVE = (6.0, 0.8), (0.3, 0.3)
# The model gives a label some probability even where it never occurs, and never all of it.
_STRAY_SHARE, _MOST_CERTAINTY = 0.002, 0.95
# So many pairs are taken at a time, and stay in cache through all the steps.
_RUN_PAIRS = 32_768


@dataclass(frozen=True)
class CurvatureGuess:
    """For one search."""

    label_count: int
    stops_early: bool

    def of_variances(self, variances: Array) -> Array:
        """For weights whose features are 0 or 1."""
        unit, power = _EARLY_CURVE if self.stops_early else _LATE_CURVE
        return (1.0 + variances.astype(np.float32) / unit) ** power

    def of_pairs(self, pairs: Pairs, uses: Array, counts: Array | None, threads: int) -> Array:
        """(P,), from `count_uses` (2, A) and, if they are known, how often each pair occurs (P,)."""

        def of_run(run: tuple[int, int]) -> Array:
            first, stop = run
            starts = pairs.starts[first : stop + 1]
            of_counts = None if counts is None else counts[starts[0] : starts[-1]]
            return self._of_attributes(np.diff(starts), uses[0, first:stop], uses[1, first:stop], of_counts)

        runs = split_evenly(pairs.starts, 1 + len(pairs) // _RUN_PAIRS)
        return np.concatenate(list(map_ahead(of_run, runs, min(threads, len(runs)))))

    def _of_attributes(self, sizes: Array, uses: Array, squares: Array, counts: Array | None) -> Array:
        mean_squares = np.maximum(squares / np.maximum(uses, 1.0), 1.0)
        variances = np.repeat(squares / mean_squares / (2 * self.label_count), sizes)
        if counts is not None:
            totals = np.repeat(np.maximum(uses, 1.0), sizes)
            counts = np.clip(counts, _STRAY_SHARE * totals, totals)
            of_label = counts * (1.0 - _MOST_CERTAINTY * counts / totals)
            variances = np.where(np.repeat(squares == uses, sizes), of_label, variances)
        return np.repeat(mean_squares, sizes) * self.of_variances(variances)
