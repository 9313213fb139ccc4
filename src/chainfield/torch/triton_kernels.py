"""Forward-backward and Viterbi in Triton. One program walks one row, with the transitions in registers.

Every array is contiguous. Tags are padded to `block`, a power of two, with scores of -inf. A position
that is not kept is computed like any other, and its result dropped. Tables keep their maximum at 0, and
what is taken out is summed in float64.
"""

import triton
import triton.language as tl

NEVER = tl.constexpr(float("-inf"))
# In `links`, where a position has no previous tag.
OPENS, SKIPPED = tl.constexpr(-1), tl.constexpr(-2)


@triton.jit
def _usable(peak: tl.tensor) -> tl.tensor:
    """A maximum that can be subtracted: -inf less -inf would be NaN."""
    return tl.where(peak == NEVER, 0.0, peak)


@triton.jit
def _share(part: tl.tensor, whole: tl.tensor) -> tl.tensor:
    """A quotient that is 0 where both are."""
    return part / tl.where(whole == 0.0, 1.0, whole)


@triton.jit
def _ways_in(alpha: tl.tensor, matrix: tl.tensor) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """The weight of each move [from, to] beside the best one into its tag; their sums (to,); that best score (to,)."""
    terms = alpha[:, None] + matrix
    peaks = _usable(tl.max(terms, 0))
    ways = tl.exp(terms - peaks[None, :])
    return ways, tl.sum(ways, 0), peaks


@triton.jit
def _tag_at(tags: tl.tensor, at: tl.tensor, tag_count: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """A tag that is safe as an index, and whether it is the one given."""
    given = tl.load(tags + at)
    in_range = (given >= 0) & (given < tag_count)
    return tl.where(in_range, given, 0).to(tl.int32), in_range


# Triton would turn a size of 1 into a constant, and compile again.
@triton.jit(do_not_specialize=["length", "tag_count"])
def forward_backward(
    emissions: tl.tensor,  # (B, T, K)
    mask: tl.tensor,  # (B, T) uint8
    transitions: tl.tensor,  # (K, K), or (B, T, K, K) if `positional`
    start: tl.tensor,  # (K,)
    end: tl.tensor,  # (K,)
    tags: tl.tensor,  # (B, T) int64, or None
    alphas: tl.tensor,  # scratch (B, T, K): alpha at the previous kept position
    links: tl.tensor,  # scratch (B, T) int32: the previous tag, OPENS or SKIPPED
    values: tl.tensor,  # out (B,)
    tokens: tl.tensor,  # out (B, T, K)
    edges: tl.tensor,  # out (B, K, K), or (B, T, K, K) if `positional`; or None
    borders: tl.tensor,  # out (B, 2, K)
    length: tl.tensor,
    tag_count: tl.tensor,
    block: tl.constexpr,
    positional: tl.constexpr,
) -> None:
    """One program for each row: its log Z and its marginals."""
    row = tl.program_id(0).to(tl.int64)
    lanes = tl.arange(0, block)
    real = lanes < tag_count
    cells, real_cells = lanes[:, None] * tag_count + lanes[None, :], real[:, None] & real[None, :]
    matrix_size = tag_count * tag_count
    opening = tl.load(start + lanes, real, NEVER)
    if not positional:
        matrix = tl.load(transitions + cells, real_cells, NEVER)

    # alpha[t, j] = emissions[t, j] + logsumexp_i(alpha[t-1, i] + T[i, j])
    alpha = tl.zeros_like(opening)
    value = tl.full((), 0.0, tl.float64)
    previous = tl.full((), OPENS, tl.int32)
    for position in range(length):
        at = row * length + position
        kept = tl.load(mask + at) != 0
        linked = kept & (previous >= 0)
        emission = tl.load(emissions + at * tag_count + lanes, real, NEVER)
        tl.store(alphas + at * tag_count + lanes, alpha, real)
        tl.store(links + at, tl.where(kept, previous, SKIPPED))
        own_transitions = transitions
        if positional:
            own_transitions += at * matrix_size
            matrix = tl.load(own_transitions + cells, real_cells, NEVER)
        _, masses, peaks = _ways_in(alpha, matrix)
        state = tl.where(linked, peaks + tl.log(masses), opening) + emission
        shift = _usable(tl.max(state, 0))
        alpha = tl.where(kept, state - shift, alpha)
        gain = shift.to(tl.float64)
        tag = tl.full((), 0, tl.int32)
        if tags is not None:
            tag, in_range = _tag_at(tags, at, tag_count)
            move = tl.load(own_transitions + tl.maximum(previous, 0) * tag_count + tag)
            gain -= tl.where(linked, move, tl.load(start + tag)).to(tl.float64)
            gain -= tl.load(emissions + at * tag_count + tag).to(tl.float64)
            gain = tl.where(in_range, gain, float("nan"))
        value += tl.where(kept, gain, 0.0)
        previous = tl.where(kept, tag, previous)

    closing = alpha + tl.load(end + lanes, real, NEVER)
    peak = _usable(tl.max(closing, 0))
    weights = tl.exp(closing - peak)
    mass = tl.sum(weights, 0)
    marginal = _share(weights, mass)
    value += (peak + tl.log(mass)).to(tl.float64)
    last = marginal
    if tags is not None:
        value -= tl.load(end + tl.maximum(previous, 0)).to(tl.float64)
        last -= (lanes == previous).to(last.dtype)
    tl.store(values + row, tl.where(previous >= 0, value, 0.0).to(last.dtype))
    tl.store(borders + (2 * row + 1) * tag_count + lanes, tl.where(previous >= 0, last, 0.0), real)
    # Threads are about to read scratch that other threads wrote.
    tl.debug_barrier()

    # edge[t, i, j] = P(i at t-1 | j at t) * marginal[t, j], and marginal[t-1, i] is its sum over j. This needs no
    # beta, whose maxima and logarithms along a row take many times as long as those down a column.
    first = tl.zeros_like(opening)
    edge_sums = tl.zeros((block, block), opening.dtype)
    for step in range(length):
        at = row * length + (length - 1 - step)
        link = tl.load(links + at)
        gradient = marginal
        if tags is not None:
            gold = lanes == _tag_at(tags, at, tag_count)[0]
            gradient -= gold.to(gradient.dtype)
        tl.store(tokens + at * tag_count + lanes, tl.where(link == SKIPPED, 0.0, gradient), real)
        first = tl.where(link == OPENS, gradient, first)
        if positional:
            matrix = tl.load(transitions + at * matrix_size + cells, real_cells, NEVER)
        ways, masses, _peaks = _ways_in(tl.load(alphas + at * tag_count + lanes, real, NEVER), matrix)
        # The marginals are brought back to a sum of 1, or rounding would build up along a long row.
        edge = ways * _share(marginal, masses * tl.sum(marginal, 0))[None, :]
        marginal = tl.where(link >= 0, tl.sum(edge, 1), marginal)
        if edges is not None:
            if tags is not None:
                edge -= ((lanes == link)[:, None] & gold[None, :]).to(edge.dtype)
            edge = tl.where(link >= 0, edge, 0.0)
            if positional:
                tl.store(edges + at * matrix_size + cells, edge, real_cells)
            else:
                edge_sums += edge

    tl.store(borders + 2 * row * tag_count + lanes, first, real)
    if edges is not None and not positional:
        tl.store(edges + row * matrix_size + cells, edge_sums, real_cells)


@triton.jit(do_not_specialize=["length", "tag_count"])
def viterbi(
    emissions: tl.tensor,  # (B, T, K)
    mask: tl.tensor,  # (B, T) uint8
    transitions: tl.tensor,  # (K, K), or (B, T, K, K) if `positional`
    start: tl.tensor,  # (K,)
    end: tl.tensor,  # (K,)
    choices: tl.tensor,  # scratch (B, T, K) int16: the best tag at the previous kept position
    paths: tl.tensor,  # out (B, T) int64
    top_scores: tl.tensor,  # out (B,)
    length: tl.tensor,
    tag_count: tl.tensor,
    block: tl.constexpr,
    positional: tl.constexpr,
    ignored: tl.constexpr,
) -> None:
    """One program for each row: its best path and that path's score."""
    row = tl.program_id(0).to(tl.int64)
    lanes = tl.arange(0, block)
    real = lanes < tag_count
    cells, real_cells = lanes[:, None] * tag_count + lanes[None, :], real[:, None] & real[None, :]
    opening = tl.load(start + lanes, real, NEVER)
    if not positional:
        matrix = tl.load(transitions + cells, real_cells, NEVER)

    # best[t, j] = emissions[t, j] + max_i(best[t-1, i] + T[i, j])
    best = tl.zeros_like(opening)
    top_score = tl.full((), 0.0, tl.float64)
    opened = tl.full((), 0, tl.int32) != 0  # Triton 3.2's interpreter cannot fill with tl.int1
    # A maximum passes over NaN, so it is looked for. +inf turns into NaN where the maximum is subtracted.
    spoiled = tl.zeros((block, block), tl.int32) != 0
    for position in range(length):
        at = row * length + position
        kept = tl.load(mask + at) != 0
        linked = kept & opened
        emission = tl.load(emissions + at * tag_count + lanes, real, NEVER)
        if positional:
            matrix = tl.load(transitions + at * tag_count * tag_count + cells, real_cells, NEVER)
        terms = best[:, None] + matrix
        spoiled |= linked & (terms != terms)
        arriving, choice = tl.max(terms, 0, return_indices=True)
        tl.store(choices + at * tag_count + lanes, tl.where(linked, choice, lanes).to(tl.int16), real)
        state = tl.where(linked, arriving, opening) + emission
        shift = _usable(tl.max(state, 0))
        best = tl.where(kept, state - shift, best)
        top_score += tl.where(kept, shift, 0.0).to(tl.float64)
        opened |= kept

    best += tl.load(end + lanes, real, NEVER)
    closing, tag = tl.max(best, 0, return_indices=True)
    faults = tl.sum(tl.sum(spoiled.to(tl.int32), 0) + (best != best).to(tl.int32), 0)
    top_score = tl.where(faults > 0, float("nan"), top_score + closing.to(tl.float64))
    tl.store(top_scores + row, tl.where(opened, top_score, 0.0).to(best.dtype))
    tl.debug_barrier()

    for step in range(length):
        at = row * length + (length - 1 - step)
        # With NaN among the scores, a choice can lie in the padding.
        tag = tl.minimum(tag, tag_count - 1)
        tl.store(paths + at, tl.where(tl.load(mask + at) != 0, tag, ignored).to(tl.int64))
        tag = tl.load(choices + at * tag_count + tag).to(tl.int32)
