"""The MEMM: a softmax over each token's label, given the label before.

    P(y[t] = j | y[t-1] = i) = exp(emissions[t, j] + T[i, j]) / Z[t, i]

log Z[t, i] depends only on the label at t - 1, so it folds into that token's emissions, and the
model becomes an ordinary chain whose path scores are log-probabilities.
"""

import math
from typing import Any

import numpy as np

from chainfield.chain.lattice import Lattice
from chainfield.labels import Constraints
from chainfield.linear.likelihood import Targets
from chainfield.native import simd
from chainfield.native.grid import on_grid
from chainfield.native.jit import Array, inline, kernel
from chainfield.native.simd import Registers, aligned_zeros

# A sum of probabilities under this may have lost terms to underflow.
_SMALLEST_SAFE_SUM = 1e-200
# The exponent below which a float32 probability is rounded up, to keep clear of denormal numbers.
_LEAST_EXPONENT = -60.0
_CELLS_AT_ONCE = 2**18


def locally_normalised(emissions: Array, offsets: Array, transitions: Array) -> Array:
    """Emissions (N, K) less the normalisers. `transitions` is (K, K)."""
    firsts = _first_rows(offsets)
    normalisers = _log_normalisers(emissions, transitions)
    normalisers[firsts] = 0.0
    # A label with no way on needs no normaliser: every path through it is forbidden already.
    normalisers[normalisers == -np.inf] = 0.0
    folded = np.array(emissions, np.float64)
    folded[:-1] -= normalisers[1:]
    folded[firsts] -= np.logaddexp.reduce(emissions[firsts], axis=1, keepdims=True)
    return folded


def forbid_at_ends(scores: Array, offsets: Array, constraints: Constraints) -> None:
    """Take the labels that cannot open or close a sequence out of those tokens' choices."""
    labels, filled = len(constraints.start), offsets[1:] > offsets[:-1]
    scores[offsets[:-1][filled], :labels] += constraints.start
    scores[offsets[1:][filled] - 1, :labels] += constraints.end


def memm_loss(
    lattice: Lattice,
    targets: Targets,
    scores: Array,
    residuals: Array,
    edges: Array,
    constraints: Constraints | None = None,
) -> float:
    """The negative log-likelihood, with the arguments of `crf_loss`. What `constraints` forbid is never a choice."""
    offsets, weights, labels = targets.offsets, targets.sequence_weights, lattice.label_count
    transitions = lattice.transitions[0]
    if constraints is not None:
        transitions = transitions + constraints.transitions
        forbid_at_ends(scores, offsets, constraints)
    # The extra row, of zeros, leads into a sequence's first token.
    rows = aligned_zeros((labels + 1, lattice.width), scores.dtype)
    rows[:labels, :labels] = transitions
    chances = aligned_zeros((lattice.width,), scores.dtype)
    if targets.masks is None:
        losses, given = np.zeros(len(weights)), (offsets, weights, targets.labels, scores, rows)
        _known(lattice.registers, *given, lattice.grid, chances, losses, residuals, edges[0])
        return float(on_grid(losses * weights, lattice.grid).sum())

    # The loss is -log Z of the allowed paths. Its gradient is what each softmax expects, less their marginals.
    emissions = scores[:, :labels].astype(np.float64)
    folded = locally_normalised(emissions, offsets, transitions)
    allowed = lattice.pad(folded) + targets.masks[targets.labels]
    if constraints is not None:
        lattice = Lattice(transitions, lattice.dtype)
    log_z = lattice.posteriors(allowed, offsets, residuals, edges, -weights)
    _add_expected(lattice.registers, offsets, weights, scores, rows, chances, residuals, edges[0])
    return -float(log_z @ weights)


def _first_rows(offsets: Array) -> Array:
    return offsets[:-1][offsets[1:] > offsets[:-1]]


def _log_normalisers(emissions: Array, transitions: Array) -> Array:
    """(N, K): [t, i] = logsumexp_j(emissions[t, j] + T[i, j])."""
    peaks = [np.nan_to_num(part.max(axis=1, keepdims=True), neginf=0.0) for part in (emissions, transitions)]
    sums = np.exp(emissions - peaks[0]) @ np.exp(transitions - peaks[1]).T
    cells, label_count = np.flatnonzero(sums < _SMALLEST_SAFE_SUM), emissions.shape[1]
    normalisers = np.log(np.maximum(sums, _SMALLEST_SAFE_SUM, out=sums), out=sums)
    normalisers += peaks[0]
    normalisers += peaks[1].T
    for part in np.array_split(cells, 1 + len(cells) * label_count // _CELLS_AT_ONCE):
        tokens, labels = np.divmod(part, label_count)
        normalisers[tokens, labels] = np.logaddexp.reduce(emissions[tokens] + transitions[labels], axis=1)
    return normalisers


@inline
def _softmax(registers: Registers, scores: Array, token: int, rows: Array, row: int, chances: Array) -> tuple[Any, Any]:
    """chances = exp(scores[token] + the transitions at `row` - their peak). Returns the peak, and the sum."""
    width, step = len(chances), simd.lanes(registers, scores)
    highest = simd.full(registers, scores, -np.inf)
    for lane in range(0, width, step):
        both = simd.add(simd.load(registers, scores, token * width + lane), simd.load(registers, rows, row + lane))
        simd.store(chances, lane, both)
        highest = simd.maximum(highest, both)
    peak = simd.largest(highest)
    least, sums = simd.full(registers, scores, _LEAST_EXPONENT), simd.full(registers, scores, 0.0)
    for lane in range(0, width, step):
        relative = simd.subtract(simd.load(registers, chances, lane), simd.full(registers, scores, peak))
        chance = simd.floored_exp(relative, least)
        simd.store(chances, lane, chance)
        sums = simd.add(sums, chance)
    return peak, simd.total(sums)


@kernel
def _known(
    registers: Registers,
    offsets: Array,  # (B + 1,)
    weights: Array,  # (B,)
    labels: Array,  # (n,)
    scores: Array,  # (n, W)
    rows: Array,  # (K + 1, W): the transitions
    grid: float,
    chances: Array,  # (W,), for work
    losses: Array,  # added to: (B,)
    residuals: Array,  # out (n, W)
    edges: Array,  # added to: (K rounded up to even, W) float64
) -> None:
    """With every label known, the MEMM is a logistic regression on each token, and needs no recurrence."""
    width, step, opening = len(chances), simd.lanes(registers, scores), len(rows) - 1
    grids = simd.full(registers, scores, grid)
    for sequence in range(len(weights)):
        weight, before = weights[sequence], np.int64(opening)
        for token in range(offsets[sequence], offsets[sequence + 1]):
            label = labels[token]
            peak, mass = _softmax(registers, scores, token, rows, before * width, chances)
            losses[sequence] += math.log(mass) + (np.float64(peak) - (scores[token, label] + rows[before, label]))
            share = simd.full(registers, scores, weight / mass)
            for lane in range(0, width, step):
                expected = simd.on_grid(simd.multiply(simd.load(registers, chances, lane), share), grids)
                simd.store(residuals, token * width + lane, expected)
                if before != opening:
                    simd.accumulate(edges, before * width + lane, expected)
            residuals[token, label] -= weight
            if before != opening:
                edges[before, label] -= weight
            before = np.int64(label)


@kernel
def _add_expected(
    registers: Registers,
    offsets: Array,
    weights: Array,
    scores: Array,
    rows: Array,
    chances: Array,
    residuals: Array,  # holds the marginals times -weight; each token's softmaxes are added, by the marginals before it
    edges: Array,
) -> None:
    width, step, opening = len(chances), simd.lanes(registers, scores), len(rows) - 1
    for sequence in range(len(weights)):
        first = offsets[sequence]
        for token in range(offsets[sequence + 1] - 1, first - 1, -1):
            for before in range(opening if token == first else 0, opening + (token == first)):
                weight = weights[sequence] if token == first else -residuals[token - 1, before]
                if weight == 0.0:
                    continue
                _, mass = _softmax(registers, scores, token, rows, before * width, chances)
                share = simd.full(registers, scores, weight / mass)
                for lane in range(0, width, step):
                    expected = simd.multiply(simd.load(registers, chances, lane), share)
                    simd.accumulate(residuals, token * width + lane, expected)
                    if token > first:
                        simd.accumulate(edges, before * width + lane, expected)
