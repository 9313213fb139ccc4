"""The CRF's loss for hundreds of labels, of which few are likely at any token.

As in sparse forward-backward (Pal, Sutton and McCallum, 2006), only the labels in a beam pay for their K transitions.
Here the other labels are not dropped: they keep their probability, and go on as if their transitions scored 0. So
every label still has its gradient, and for given beams that gradient is exact.
"""

import math

import numpy as np

from chainfield.chain import scaled
from chainfield.chain.lattice import Lattice
from chainfield.labels import Constraints
from chainfield.linear.examples import Examples
from chainfield.linear.likelihood import Targets, subtract_gold
from chainfield.native import simd
from chainfield.native.grid import on_grid
from chainfield.native.jit import Array, inline, kernel
from chainfield.native.scratch import release, scratch
from chainfield.native.simd import Registers

# A token's beam has its gold label, and those with this share of its forward probability.
LEAST_SHARE = 0.004
# A label that enters or leaves a beam makes the loss jump. The jumps come to less than this for each token.
NOISE = 1e-3
# With fewer labels the exact loss costs little more.
LEAST_LABELS = 100


def suits(examples: Examples, constraints: Constraints | None) -> bool:
    """Whether `beam_loss` applies, and saves time."""
    is_plain = constraints is None and examples.candidates is None and examples.edge_features is None
    return is_plain and examples.label_count >= LEAST_LABELS


def beam_loss(lattice: Lattice, targets: Targets, scores: Array, residuals: Array, edges: Array) -> float:
    """As `crf_loss`, where every label is known, and one matrix of transitions forbids nothing."""
    offsets, weights, labels = targets.offsets, targets.sequence_weights, targets.labels
    losses = np.empty(len(weights))
    factors, shifts = lattice.factors_and_shifts
    model = factors[0, 0], shifts[0], lattice.floor, lattice.grid
    _posteriors(lattice.registers, *model, offsets, weights, labels, scores, losses, residuals, edges[0])
    subtract_gold(offsets, weights, labels, scores, lattice.transitions, losses, residuals, edges)
    return float(on_grid(losses * weights, lattice.grid).sum())


@kernel
def _posteriors(
    registers: Registers,
    factors: Array,  # (K or more, W): exp(transitions - shift)
    shift: float,
    floor: float,
    grid: float,
    offsets: Array,  # this and all but `labels` (N,) as in `scaled.posteriors`
    sequence_weights: Array,
    labels: Array,
    scores: Array,
    log_z: Array,
    marginals: Array,
    edges: Array,
) -> None:
    longest = scaled.longest_of(offsets)
    work, inverse_sums = scratch((2, longest, scores.shape[1]), np.float32), scratch(longest, np.float32)
    alpha, emissions = work[0], work[1]
    neutral = np.float32(min(max(math.exp(-shift), floor), 1 / floor))  # the factor of a transition that scores 0
    for sequence in range(len(log_z)):
        first, stop = offsets[sequence], offsets[sequence + 1]
        log_z[sequence] = 0.0
        if stop > first:
            gold, weight = labels[first:stop], sequence_weights[sequence]
            log_z[sequence] = scaled.exponentiate(registers, scores, first, len(gold), floor, emissions)
            log_z[sequence] += shift * (len(gold) - 1)
            log_z[sequence] += _forward(registers, factors, neutral, gold, emissions, alpha, inverse_sums)
            tables = emissions, alpha, inverse_sums, marginals[first:stop]
            _backward(registers, factors, neutral, grid, gold, weight, tables, edges)
    release(work, inverse_sums)


@inline
def _forward(
    registers: Registers,
    factors: Array,
    neutral: float,
    gold: Array,
    emissions: Array,
    alpha: Array,
    inverse_sums: Array,
) -> float:
    """Fills alpha with rows that sum to 1. Returns the log of all the sums that they were divided by."""
    width, step = alpha.shape[1], simd.lanes(registers, alpha)
    zeros, log_scale = simd.full(registers, alpha, 0.0), 0.0
    for token in range(len(gold)):
        row, from_outside = alpha[token], 1.0
        for lane in range(0, width, step):
            simd.store(row, lane, zeros)
        if token:
            earlier, outside = alpha[token - 1], 1.0
            for label in range(len(factors)):
                if earlier[label] >= np.float32(LEAST_SHARE) or label == gold[token - 1]:
                    outside -= earlier[label]
                    source = simd.broadcast(registers, earlier, label)
                    for lane in range(0, width, step):
                        steps = simd.load(registers, factors, label * width + lane)
                        simd.store(row, lane, simd.multiply_add(source, steps, simd.load(registers, row, lane)))
            from_outside = max(outside, 0.0) * neutral
        sums = zeros
        for lane in range(0, width, step):
            arriving = simd.add(simd.load(registers, row, lane), simd.full(registers, row, from_outside))
            state = simd.multiply(arriving, simd.load(registers, emissions, token * width + lane))
            simd.store(row, lane, state)
            sums = simd.add(sums, state)
        inverse_sums[token] = np.float32(1.0) / simd.total(sums)
        log_scale -= math.log(inverse_sums[token])
        inverse = simd.broadcast(registers, inverse_sums, token)
        for lane in range(0, width, step):
            simd.store(row, lane, simd.multiply(simd.load(registers, row, lane), inverse))
    return log_scale


@inline
def _backward(
    registers: Registers,
    factors: Array,
    neutral: float,
    grid: float,
    gold: Array,
    weight: float,
    tables: tuple[Array, Array, Array, Array],
    edges: Array,
) -> None:
    """Writes the marginals and adds to `edges`. Each row of the emissions is multiplied by its beta, and rescaled."""
    onward, alpha, inverse_sums, marginals = tables
    width, step = alpha.shape[1], simd.lanes(registers, alpha)
    zeros, grids = simd.full(registers, alpha, 0.0), simd.full(registers, alpha, grid)
    beta_outside = 1.0
    for token in range(len(gold) - 1, -1, -1):
        row, beta = alpha[token], marginals[token]
        for lane in range(0, width, step):
            simd.store(beta, lane, simd.full(registers, beta, beta_outside))
        for label in range(len(factors) if token < len(gold) - 1 else 0):
            if row[label] >= np.float32(LEAST_SHARE) or label == gold[token]:
                sums, source = zeros, simd.full(registers, row, row[label] * weight)
                for lane in range(0, width, step):
                    steps = simd.load(registers, factors, label * width + lane)
                    leaving = simd.multiply(steps, simd.load(registers, onward, (token + 1) * width + lane))
                    simd.accumulate(edges, label * width + lane, simd.on_grid(simd.multiply(leaving, source), grids))
                    sums = simd.add(sums, leaving)
                beta[label] = simd.total(sums)
        # Dividing by the row's mass, which is 1 but for rounding, keeps errors from adding up over a long sequence.
        masses = zeros
        for lane in range(0, width, step):
            masses = simd.multiply_add(simd.load(registers, row, lane), simd.load(registers, beta, lane), masses)
        mass = simd.total(masses)
        rescale, weights = (
            simd.full(registers, row, inverse_sums[token] / mass),
            simd.full(registers, row, weight / mass),
        )
        sums = zeros
        for lane in range(0, width, step):
            at, betas = token * width + lane, simd.load(registers, beta, lane)
            later = simd.multiply(simd.multiply(simd.load(registers, onward, at), rescale), betas)
            simd.store(onward, at, later)
            sums = simd.add(sums, later)
            simd.store(marginals, at, simd.multiply(simd.multiply(simd.load(registers, row, lane), betas), weights))
        beta_outside = simd.total(sums) * neutral
