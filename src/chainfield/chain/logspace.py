"""Recurrences on log scores in float64: slower than `scaled`, and right for any scores.

Each kernel takes one sequence: `scores` is (n, K), and `transitions` is (1, K, K), or (n, K, K) where
[t] leads into token t. Tables keep each row's maximum at 0 and return what was taken out, so that
long sequences lose no digits.
"""

import math

import numpy as np

from chainfield.native.jit import Array, inline, kernel


@kernel
def sweep(scores: Array, transitions: Array, backward: bool, table: Array, shifts: Array) -> None:
    """The log weight of all ways into (t, j), or out of it, less scores[t, j]: table[t, j] + shifts[t].

    forward:  table[t, j] = logsumexp_i(table[t-1, i] + scores[t-1, i] + T[t, i, j])
    backward: table[t, j] = logsumexp_i(table[t+1, i] + scores[t+1, i] + T[t+1, j, i])
    """
    length, label_count = table.shape
    shift = 0.0
    for step in range(length):
        token = length - 1 - step if backward else step
        source = token + 1 if backward else token - 1
        matrix = transitions[max(token, source) if step and len(transitions) > 1 else 0]
        row_peak = -np.inf
        for j in range(label_count):
            peak, mass = (-np.inf, 0.0) if step else (0.0, 1.0)
            for i in range(label_count if step else 0):
                term = table[source, i] + scores[source, i] + (matrix[j, i] if backward else matrix[i, j])
                peak, mass = _log_add(peak, mass, term)
            table[token, j] = peak + math.log(mass)
            row_peak = max(row_peak, table[token, j])
        if row_peak > -np.inf:
            shift += row_peak
            for j in range(label_count):
                table[token, j] -= row_peak
        shifts[token] = shift


@inline
def _log_add(peak: float, mass: float, term: float) -> tuple[float, float]:
    """Add exp(term) to a sum that is held as mass * exp(peak)."""
    if term > peak:
        return term, mass * math.exp(peak - term) + 1.0
    return peak, mass + math.exp(term - peak) if term > -np.inf else mass


@kernel
def add_edges(before: Array, after: Array, transitions: Array, weight: float, edges: Array) -> None:
    """edges[0 or t] += weight * softmax over (i, j) of before[t-1, i] + T[t, i, j] + after[t, j]."""
    length, label_count = before.shape
    for token in range(1, length):
        matrix = transitions[token if len(transitions) > 1 else 0]
        target = edges[token if len(edges) > 1 else 0]
        peak, mass = -np.inf, 0.0
        for i in range(label_count):
            for j in range(label_count):
                peak, mass = _log_add(peak, mass, before[token - 1, i] + matrix[i, j] + after[token, j])
        for i in range(label_count):
            for j in range(label_count):
                term = before[token - 1, i] + matrix[i, j] + after[token, j]
                target[i, j] += weight / mass * math.exp(term - peak)


@inline
def _predecessors(alpha: Array, transitions: Array, token: int, label: int, chances: Array) -> None:
    """chances[i] = P(y[token-1] = i | y[token] = label). Past the last token, P(y[-1] = i)."""
    matrix = transitions[min(token, len(transitions) - 1)]
    peak, mass = -np.inf, 0.0
    for i in range(len(chances)):
        chances[i] = alpha[token - 1, i] + (matrix[i, label] if token < len(alpha) else 0.0)
        peak = max(peak, chances[i])
    for i in range(len(chances)):
        chances[i] = math.exp(chances[i] - peak) if peak > -np.inf else 0.0
        mass += chances[i]
    for i in range(len(chances)):
        chances[i] /= max(mass, 1.0)


@kernel
def entropy(alpha: Array, transitions: Array, work: Array) -> float:
    """H[t, j] = sum_i p(i | j) * (H[t-1, i] - log p(i | j)), from zeros in `work` (3, K).

    log Z - E[score] is the same number, but cancels badly when scores are large.
    """
    length, label_count = alpha.shape
    chances = work[2]
    for token in range(1, length + 1):
        for label in range(label_count):
            _predecessors(alpha, transitions, token, label, chances)
            nats = 0.0
            for i in range(label_count):
                if chances[i] > 0.0:
                    nats += chances[i] * (work[(token - 1) % 2, i] - math.log(chances[i]))
            work[token % 2, label] = nats
    return work[length % 2, 0]


@kernel
def sample(alpha: Array, transitions: Array, uniforms: Array, chances: Array, paths: Array) -> None:
    """Draw paths (count, n) from the last token to the first, spending one uniform number a token."""
    for draw in range(len(paths)):
        label = 0
        for token in range(len(alpha), 0, -1):
            _predecessors(alpha, transitions, token, label, chances)
            remaining = uniforms[draw, token - 1]
            for i in range(len(chances)):
                if chances[i] > 0.0 and remaining >= 0.0:
                    label = i
                    remaining -= chances[i]
            paths[draw, token - 1] = label
