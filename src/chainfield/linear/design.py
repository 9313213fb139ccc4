"""Training features laid out for speed: weights to scores, and residuals back to a gradient.

A frequent attribute with many labels gets a dense row, added with vector instructions. Each use of
any other is unrolled into (score cell, weight) entries, so that one loop with no branches does them all.
"""

import math
from dataclasses import dataclass

import numpy as np

from chainfield.features.matrix import FeatureMatrix
from chainfield.linear.examples import Pairs
from chainfield.native import simd
from chainfield.native.grid import exact_terms
from chainfield.native.jit import Array, kernel
from chainfield.native.simd import Registers, aligned_zeros, row_layout

_DENSE_USES = 32
_LANES_PER_LABEL = 12
_SPARSE = -1
# The weight of an unrolled entry is seldom in cache, so it is asked for this far ahead.
_ENTRIES_AHEAD = 48
# A dense row sums this many residuals in float32, and is then flushed into a float64 row.
_USES_BETWEEN_FLUSHES = 4096
# The gradient of the dense rows, flat: in float32 since each row's last flush, and in float64 before that.
Sums = tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class Block:
    """The features of a few thousand tokens. A `values` array of one number stands for all entries."""

    dense_starts: Array  # (n + 1,) uint64
    dense_rows: Array  # uint32: where the row starts in the table
    dense_values: Array  # float32
    sparse_starts: Array  # (n + 1,) uint64
    sparse_cells: Array  # uint32: token * W + label
    sparse_pairs: Array  # uint32
    sparse_values: Array  # float32


class Design:
    """Which attributes are dense, and the operations on blocks."""

    def __init__(self, pairs: Pairs, uses: Array, label_count: int, grid: float = 0.0) -> None:
        """With a `grid`, residuals are rounded to it, and their sums are exact: see `native/grid.py`."""
        self._grid, self._uses_between_flushes = grid, exact_terms(grid) if grid else _USES_BETWEEN_FLUSHES
        self.registers, self.width = row_layout(label_count, np.float32)
        self._pairs, self.label_count = pairs, label_count
        sizes = pairs.sizes
        # A rare row costs more to fill and to read back than its uses save, unless it is nearly full.
        dense = (sizes * _LANES_PER_LABEL >= self.width) & ((uses >= _DENSE_USES) | (2 * sizes >= self.width))
        by_use = np.flatnonzero(dense)[np.argsort(-uses[dense], kind="stable")]
        self.table_shape = (len(by_use), self.width)
        self._rows = np.full(len(sizes), _SPARSE, np.int64)
        self._rows[by_use] = np.arange(len(by_use)) * self.width
        # The last item serves skipped attributes, which are -1.
        self._sparse_sizes = np.append(np.where(dense, 0, sizes), 0).astype(np.uint16)
        self._dense_pairs = np.flatnonzero(np.repeat(dense, sizes)).astype(np.uint32)
        cells = np.repeat(self._rows[dense], sizes[dense]) + pairs.labels[self._dense_pairs]
        self._dense_cells = cells.astype(np.uint32)

    def lay_out(self, features: FeatureMatrix) -> Block:
        """The features of some tokens, split into dense rows and unrolled entries."""
        sizes = self._sparse_sizes.take(features.attributes)
        counts = len(sizes) - np.count_nonzero(sizes), int(sizes.sum())
        rows, cells, pairs = (np.empty(count, np.uint32) for count in (counts[0], counts[1], counts[1]))
        dense_values, sparse_values = (np.ones(1 if features.values is None else n, np.float32) for n in counts)
        starts, sparse_starts = np.zeros((2, features.token_count + 1), np.uint64)
        dense, sparse = _unroll(
            (features.starts, features.attributes, features.values_or_one),
            (self._pairs.starts, self._pairs.labels, self._rows),
            self.width,
            (starts, rows, dense_values),
            (cells, pairs, sparse_values),
            sparse_starts,
        )
        unrolled = cells[:sparse], pairs[:sparse], sparse_values[:sparse]
        return Block(starts, rows[:dense], dense_values[:dense], sparse_starts, *unrolled)

    def schedule_flushes(self, blocks: list[Block]) -> list[Array]:
        """For blocks whose gradients are added in turn to one table, each one's flushes.

        They are (D, 2) uint32: the token that a flush comes before, and where its row starts.
        """
        uses, schedules = np.zeros(self.table_shape[0], np.int64), []
        for block in blocks:
            room = np.empty((len(uses) + 2 * len(block.dense_rows) // self._uses_between_flushes, 2), np.uint32)
            dense = block.dense_starts, block.dense_rows
            count = _schedule_flushes(*dense, self.width, self._uses_between_flushes, uses, room)
            schedules.append(room[:count].copy())
        return schedules

    def table_cells(self) -> Array:
        """(P,) int64: each pair's flat index in the dense table, or -1."""
        cells = np.full(len(self._pairs), -1)
        cells[self._dense_pairs] = self._dense_cells
        return cells

    def new_tables(self) -> tuple[Array, Sums]:
        """One thread's dense weights and dense gradient."""
        sums = tuple(aligned_zeros((math.prod(self.table_shape),), dtype) for dtype in (np.float32, np.float64))
        return aligned_zeros(self.table_shape, np.float32), (sums[0], sums[1])

    def fill_table(self, weights: Array, table: Array) -> None:
        """Copy the weights of the dense attributes into one thread's table."""
        _fill(weights, self._dense_pairs, self._dense_cells, table.reshape(-1))

    def score(self, block: Block, weights: Array, table: Array, scores: Array) -> None:
        """Write scores (n, W), with -inf in the padding."""
        padding = np.zeros(self.width, np.float32)
        padding[self.label_count :] = -np.inf
        dense = block.dense_starts, block.dense_rows, block.dense_values
        sparse = block.sparse_cells, block.sparse_pairs, block.sparse_values
        score_tokens(self.registers, dense, sparse, padding, table, weights, scores.reshape(-1))

    def add_gradient(self, block: Block, flushes: Array, residuals: Array, sums: Sums, gradient: Array) -> None:
        """Add each attribute's value times its token's residuals (n, W). Dense rows wait in `sums`."""
        dense = block.dense_starts, block.dense_rows, block.dense_values
        sparse = block.sparse_cells, block.sparse_pairs, block.sparse_values
        _add_gradient(
            self.registers, dense, sparse, flushes, self.width, self._grid, residuals.reshape(-1), sums, gradient
        )

    def add_summed_gradient(self, block: Block, residuals: Array, sums: Sums, gradient: Array) -> None:
        """As `add_gradient`, for float64 sums of residuals. They go straight to the float64 rows."""
        dense = block.dense_starts, block.dense_rows, block.dense_values
        sparse = block.sparse_cells, block.sparse_pairs, block.sparse_values
        no_flushes, wide_sums = np.empty((0, 2), np.uint32), (sums[1], sums[1])
        _add_gradient(
            self.registers, dense, sparse, no_flushes, self.width, 0.0, residuals.reshape(-1), wide_sums, gradient
        )

    def collect(self, sums: Sums, gradient: Array) -> None:
        """Move the dense rows' sums into the float64 `gradient`."""
        _collect(*sums, self._dense_pairs, self._dense_cells, gradient)


def count_uses(features: FeatureMatrix, attribute_count: int) -> Array:
    """(2, A): how many entries of an attribute are not 0, and the sum of their squares."""
    counts = np.zeros((2, attribute_count))
    _count_uses(features.attributes, features.values_or_one, *counts)
    if features.bundles is not None:
        members = features.bundles.members
        bundle_uses = np.bincount(features.bundles.of_tokens.ravel(), minlength=members.token_count)
        _count_members(members.starts, members.attributes, bundle_uses, *counts)
    return counts


Three = tuple[Array, Array, Array]


@kernel
def _count_uses(attributes: Array, values: Array, uses: Array, squares: Array) -> None:
    for entry in range(len(attributes)):
        value = values[min(entry, len(values) - 1)]
        if attributes[entry] >= 0 and value != 0.0:
            uses[attributes[entry]] += 1.0
            squares[attributes[entry]] += value * value


@kernel
def _count_members(starts: Array, attributes: Array, bundle_uses: Array, uses: Array, squares: Array) -> None:
    """Each use of a bundle is a use of all its attributes, with the value 1."""
    for bundle in range(len(bundle_uses)):
        for entry in range(starts[bundle], starts[bundle + 1]):
            if attributes[entry] >= 0:
                uses[attributes[entry]] += bundle_uses[bundle]
                squares[attributes[entry]] += bundle_uses[bundle]


@kernel
def _unroll(
    features: Three, layout: Three, width: int, dense: Three, sparse: Three, sparse_starts: Array
) -> tuple[int, int]:
    starts, attributes, values = features
    pair_starts, pair_labels, rows = layout
    dense_starts, dense_rows, dense_values = dense
    cells, pairs, sparse_values = sparse
    dense_count = sparse_count = 0
    for token in range(len(starts) - 1):
        for entry in range(starts[token], starts[token + 1]):
            attribute, value = attributes[entry], values[min(entry, len(values) - 1)]
            if attribute < 0 or value == 0.0:
                continue
            if rows[attribute] != _SPARSE:
                dense_rows[dense_count] = rows[attribute]
                dense_values[min(dense_count, len(dense_values) - 1)] = value
                dense_count += 1
                continue
            for pair in range(pair_starts[attribute], pair_starts[attribute + 1]):
                cells[sparse_count], pairs[sparse_count] = token * width + pair_labels[pair], pair
                sparse_values[min(sparse_count, len(sparse_values) - 1)] = value
                sparse_count += 1
        dense_starts[token + 1], sparse_starts[token + 1] = dense_count, sparse_count
    return dense_count, sparse_count


@kernel
def _schedule_flushes(starts: Array, rows: Array, width: int, most_uses: int, uses: Array, flushes: Array) -> int:
    count = 0
    for token in range(len(starts) - 1):
        for entry in range(starts[token], starts[token + 1]):
            row = np.uint32(rows[entry] // np.uint32(width))
            uses[row] += 1
            if uses[row] > most_uses:
                flushes[count, 0], flushes[count, 1] = token, rows[entry]
                # A token may have an attribute more than once, and all those uses come after the flush.
                repeats = 0
                for earlier in range(starts[token], entry):
                    repeats += rows[earlier] == rows[entry]
                uses[row] = min(repeats + 1, most_uses // 2)
                count += 1
    return count


@kernel
def _fill(weights: Array, pairs: Array, cells: Array, table: Array) -> None:
    for index in range(len(pairs)):
        table[cells[index]] = weights[pairs[index]]


@kernel
def _collect(recent: Array, flushed: Array, pairs: Array, cells: Array, gradient: Array) -> None:
    # Cells with no weight are never read, so they need no clearing.
    for index in range(len(pairs)):
        gradient[pairs[index]] += recent[cells[index]] + flushed[cells[index]]
        recent[cells[index]] = flushed[cells[index]] = 0.0


@kernel
def score_tokens(
    registers: Registers, dense: Three, sparse: Three, padding: Array, table: Array, weights: Array, scores: Array
) -> None:
    """Sum each token's dense rows, and then add the unrolled entries."""
    starts, rows, values = dense
    width, step, stride = len(padding), simd.lanes(registers, scores), np.uintp(len(values) > 1)
    for token in range(len(starts) - 1):
        for lane in range(0, width, step):
            sums = simd.load(registers, padding, lane)
            for entry in range(starts[token], starts[token + 1]):
                row = simd.load(registers, table, rows[entry] + lane)
                sums = simd.multiply_add(simd.broadcast(registers, values, entry * stride), row, sums)
            simd.store(scores, token * width + lane, sums)
    cells, pairs, values = sparse
    stride = np.uintp(len(values) > 1)
    for index in range(len(cells)):
        simd.prefetch(weights, pairs[min(index + _ENTRIES_AHEAD, len(cells) - 1)])
        scores[cells[index]] += np.float32(weights[pairs[index]]) * values[np.uintp(index) * stride]


@kernel
def _add_gradient(
    registers: Registers,
    dense: Three,
    sparse: Three,
    flushes: Array,
    width: int,
    grid: float,
    residuals: Array,
    sums: Sums,
    gradient: Array,
) -> None:
    starts, rows, values = dense
    recent, flushed = sums
    step, grids, done = simd.lanes(registers, residuals), simd.full(registers, residuals, grid), 0
    for token in range(len(starts) - 1):
        while done < len(flushes) and flushes[done, 0] == token:
            for at in range(flushes[done, 1], flushes[done, 1] + width, step):
                simd.accumulate(flushed, at, simd.load(registers, recent, at))
                simd.store(recent, at, simd.full(registers, recent, 0.0))
            done += 1
        for lane in range(0, width, step):
            residual = simd.load(registers, residuals, token * width + lane)
            if grid:
                residual = simd.on_grid(residual, grids)
                simd.store(residuals, token * width + lane, residual)
            if len(values) > 1:
                for entry in range(starts[token], starts[token + 1]):
                    scaled = simd.multiply(residual, simd.full(registers, residuals, values[entry]))
                    simd.accumulate(recent, rows[entry] + lane, scaled)
            elif len(values):
                scaled = simd.multiply(residual, simd.full(registers, residuals, values[0]))
                for entry in range(starts[token], starts[token + 1]):
                    simd.accumulate(recent, rows[entry] + lane, scaled)
    cells, pairs, values = sparse
    stride = np.uintp(len(values) > 1)
    for index in range(len(cells)):
        simd.prefetch(gradient, pairs[min(index + _ENTRIES_AHEAD, len(cells) - 1)])
        gradient[pairs[index]] += residuals[cells[index]] * values[np.uintp(index) * stride]
