"""Bundles in training: their weights are summed once a pass, and so are the residuals of the tokens that have them."""

import numpy as np

from chainfield.features.matrix import Bundles
from chainfield.linear.design import Design, Sums
from chainfield.linear.weights import add_rows
from chainfield.native import simd
from chainfield.native.jit import Array, kernel
from chainfield.native.simd import Registers, aligned_zeros

# A block of bundles stays in cache between its dense rows and its unrolled entries.
_BLOCK_CELLS = 32_768
_ROWS_AHEAD, _CELLS_IN_CACHE_LINE = 6, 8


class BundleSweep:
    """One thread's pass over the bundles that its tokens have."""

    def __init__(self, design: Design, bundles: Bundles, token_runs: list[slice]) -> None:
        """`token_runs` has the tokens of each of the thread's blocks."""
        is_used = np.zeros(len(bundles), bool)
        for tokens in token_runs:
            is_used[bundles.of_tokens[tokens]] = True
        used, numbers = np.flatnonzero(is_used), np.cumsum(is_used, dtype=np.int32) - 1
        self._design, self._of_tokens = design, [numbers[bundles.of_tokens[tokens]] for tokens in token_runs]
        size = max(_BLOCK_CELLS // design.width, 1)
        runs = [slice(first, first + size) for first in range(0, len(used), size)]
        self._blocks = [(run, design.lay_out(bundles.members.rows(used[run]))) for run in runs]
        self._scores = aligned_zeros((len(used), design.width), np.float32)
        # In float64, sums of residuals on a grid are exact however common the word is.
        self._residuals = aligned_zeros((len(used), design.width), np.float64)

    def begin(self, weights: Array, table: Array) -> None:
        """Score the bundles. `table` has the dense rows."""
        for run, block in self._blocks:
            self._design.score(block, weights, table, self._scores[run])

    def add_scores(self, block_number: int, scores: Array) -> None:
        """Add their bundles' scores to those (n, W) of a block of tokens."""
        add_rows(self._design.registers, self._of_tokens[block_number], self._scores, scores)

    def add_residuals(self, block_number: int, residuals: Array) -> None:
        """Add the residuals (n, W) of a block of tokens to those of their bundles."""
        _scatter_rows(self._design.registers, self._of_tokens[block_number], residuals, self._residuals)

    def finish(self, sums: Sums, gradient: Array) -> None:
        """Pass each bundle's residuals on to its attributes."""
        for run, block in self._blocks:
            self._design.add_summed_gradient(block, self._residuals[run], sums, gradient)
            self._residuals[run] = 0.0


@kernel
def _scatter_rows(registers: Registers, targets: Array, rows: Array, totals: Array) -> None:
    """totals[targets[t, g]] += rows[t]."""
    width = rows.shape[1]
    for token in range(len(targets)):
        for group in range(targets.shape[1] if token + _ROWS_AHEAD < len(targets) else 0):
            for cell in range(0, width, _CELLS_IN_CACHE_LINE):
                simd.prefetch(totals, targets[token + _ROWS_AHEAD, group] * width + cell)
        for lane in range(0, width, simd.lanes(registers, rows)):
            row = simd.load(registers, rows, token * width + lane)
            for group in range(targets.shape[1]):
                simd.accumulate(totals, targets[token, group] * width + lane, row)
