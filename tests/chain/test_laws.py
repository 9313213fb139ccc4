"""Every answer of a Chain, against enumeration."""

import numpy as np
import pytest
from enumeration import Enumeration
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from chainfield import Chain, ChainBatch
from chainfield.chain.lattice import Lattice
from chainfield.errors import InfeasibleError


def close(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-9)


def random_scores(rng, shape, scale, forbidden):
    values = rng.normal(size=shape) * scale if scale else rng.integers(-1, 2, shape).astype(float)
    return np.where(rng.random(shape) < forbidden, -np.inf, values)


@st.composite
def chains(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, k = draw(st.integers(1, 5)), draw(st.integers(1, 4))
    # A scale of 0 gives small whole numbers, and so ties.
    style = draw(st.sampled_from([0, 1, 30, 300, 3000])), draw(st.sampled_from([0, 0.15, 0.4]))
    transitions = random_scores(rng, (n - 1, k, k) if draw(st.booleans()) else (k, k), *style)
    start, end = (random_scores(rng, k, *style) if draw(st.booleans()) else None for _ in range(2))
    return random_scores(rng, (n, k), *style), transitions, start, end


@given(chains())
@settings(max_examples=600)
def test_agrees_with_enumeration(arrays):
    chain, oracle = Chain(*arrays), Enumeration(*arrays)
    close(chain.forward(), oracle.forward())
    close(chain.backward(), oracle.backward())
    close(chain.score(oracle.paths[-1]), oracle.scores[-1])
    if oracle.log_z == -np.inf:
        questions = [chain.log_partition, chain.marginals, chain.edge_marginals, chain.entropy, chain.viterbi]
        for question in [*questions, lambda: chain.nbest(2), lambda: chain.sample(1)]:
            with pytest.raises(InfeasibleError, match="no feasible path"):
                question()
        return
    close(chain.log_partition(), oracle.log_z)
    close(chain.marginals(), oracle.marginals())
    close(chain.edge_marginals(), oracle.edge_marginals())
    close(chain.entropy(), oracle.entropy())
    close(chain.log_prob(oracle.paths[0]), oracle.scores[0] - oracle.log_z)
    path, score = chain.viterbi()
    close([score, chain.score(path)], oracle.scores.max())

    feasible = oracle.paths[oracle.scores > -np.inf]
    never = np.array([np.bincount(column, minlength=oracle.k) == 0 for column in feasible.T])
    assert not chain.marginals()[never].any()
    assert all(chain.score(drawn) > -np.inf for drawn in chain.sample(5, seed=0))


@given(chains(), st.sampled_from([1, 2, 7, 10**9]))
@settings(max_examples=200)
def test_nbest_lists_the_top_feasible_paths(arrays, count):
    oracle = Enumeration(*arrays)
    if oracle.log_z > -np.inf:
        ranked = Chain(*arrays).nbest(count)
        true_scores = dict(zip(map(tuple, oracle.paths), oracle.scores, strict=True))
        close([score for _, score in ranked], np.sort(oracle.scores[oracle.scores > -np.inf])[::-1][:count])
        close([score for _, score in ranked], [true_scores[tuple(path)] for path, _ in ranked])
        assert len({tuple(path) for path, _ in ranked}) == len(ranked)


@given(chains(), st.integers(0, 2**32))
def test_window_probability_sums_the_paths_that_fit(arrays, seed):
    emissions, transitions, start, end = arrays
    oracle, rng = Enumeration(*arrays), np.random.default_rng(seed)
    if oracle.log_z > -np.inf:
        first = rng.integers(oracle.n)
        length = rng.integers(1, oracle.n - first + 1)
        allowed = rng.random((length, oracle.k)) < 0.7
        if transitions.ndim == 3:
            transitions = np.concatenate([np.zeros((1, oracle.k, oracle.k)), transitions])
        batch = ChainBatch(emissions, [0, oracle.n], transitions, start, end)
        fits = allowed[np.arange(length), oracle.paths[:, first : first + length]].all(axis=1)
        close(batch.window_probabilities([first], [length], allowed), [oracle.probabilities[fits].sum()])


def test_samples_follow_the_posterior():
    rng = np.random.default_rng(0)
    arrays = [random_scores(rng, shape, 1, 0.1) for shape in [(4, 3), (3, 3, 3), 3, 3]]
    chain, oracle, draws = Chain(*arrays), Enumeration(*arrays), 40_000
    samples = chain.sample(draws, seed=0)
    shares = np.bincount(samples @ 3 ** np.arange(3, -1, -1), minlength=81) / draws
    assert np.all(np.abs(shares - oracle.probabilities) <= 4.5 * np.sqrt(oracle.probabilities / draws))
    assert np.array_equal(samples, chain.sample(draws, seed=0))
    assert not np.array_equal(samples, chain.sample(draws, seed=1))


@pytest.mark.parametrize("labels", [7, 12, 16, 23, 33, 70])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-4)])
@pytest.mark.parametrize("scale", [1, 40])
def test_every_vector_width_and_precision(labels, dtype, tolerance, scale):
    rng = np.random.default_rng(labels)
    emissions = random_scores(rng, (3, labels), scale, 0.1).astype(dtype)
    transitions = random_scores(rng, (labels, labels), scale, 0.1)
    oracle, lattice, offsets = (Enumeration(emissions, transitions), Lattice(transitions, dtype), np.array([0, 3]))
    scores = lattice.pad(emissions)
    marginals, edges, path = np.empty_like(scores), lattice.zero_edges(1), np.empty(3, np.int64)
    log_z = lattice.posteriors(scores, offsets, marginals, edges, np.array([2.0]))
    assert_allclose(log_z, oracle.log_z, atol=tolerance)
    assert_allclose(marginals[:, :labels], 2 * oracle.marginals(), atol=tolerance)
    assert_allclose(edges[0, :labels, :labels], 2 * oracle.edge_marginals().sum(axis=0), atol=tolerance)
    assert_allclose(lattice.decode(scores, offsets, path), oracle.scores.max(), atol=tolerance)
    assert path.tolist() == oracle.paths[oracle.scores.argmax()].tolist()


@pytest.mark.parametrize("per_position", [False, True])
def test_a_batch_equals_its_sequences_alone(per_position):
    rng, lengths, labels = np.random.default_rng(1), [0, 1, 200, 0, 3, 9000, 2, 0], 16
    offsets = np.cumsum([0, *lengths])
    emissions = rng.normal(size=(offsets[-1], labels))
    emissions[201:204] *= 2000
    transitions = rng.normal(size=(offsets[-1], labels, labels) if per_position else (labels, labels))
    start, end = rng.normal(size=(2, labels))
    batch = ChainBatch(emissions, offsets, transitions, start, end, threads=2)
    own = [part[1:] for part in batch.split(transitions)] if per_position else [transitions] * len(lengths)
    alone = [Chain(part, steps, start, end) for part, steps in zip(batch.split(emissions), own, strict=True)]

    paths, scores = batch.viterbi()
    close(paths, np.concatenate([chain.viterbi()[0] for chain in alone]))
    close(scores, [chain.viterbi()[1] for chain in alone])
    close(batch.score(paths), scores)
    close([ranked[0][1] for ranked in batch.nbest(2)], scores)
    close(batch.log_partition(), [chain.log_partition() for chain in alone])
    close(batch.entropy(), [chain.entropy() for chain in alone])
    close(batch.marginals(), np.concatenate([chain.marginals() for chain in alone]))
    close(batch.forward(), np.concatenate([chain.forward() for chain in alone]))
    close(batch.backward(), np.concatenate([chain.backward() for chain in alone]))
    for edges, chain in zip(batch.split(batch.edge_marginals()), alone, strict=True):
        close(edges[1:], chain.edge_marginals())
        assert not edges[:1].any()
    assert batch.log_partition()[0] == 0
