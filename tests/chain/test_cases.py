"""Worked examples, hard numbers and bad input."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from chainfield import Chain, ChainBatch, ChainfieldError
from chainfield.chain.lattice import Lattice

INF = np.inf
EMISSIONS = np.array([[0.5, 0, 0.1], [0, 0.3, 0.2], [0, 0.2, 0.4]])
TRANSITIONS = np.array([[[0, 0.3, 0], [0.2, 0, 0.5], [0, 0.2, 0.1]], [[0, 0.3, 0], [0.1, 0, 0.6], [0, 0.2, 0]]])


@pytest.mark.parametrize(
    ("zero", "paths", "expected"),
    [
        (0.0, 27, [4.2428323773, 0.1173220716, 0.4476385, 3.1806046514]),
        (-INF, 3, [2.7307729571, 0.5321802895, 0.85496395, 0.9807116512]),
    ],
)
def test_a_matrix_for_each_position(zero, paths, expected):
    chain = Chain(np.where(EMISSIONS, EMISSIONS, zero), np.where(TRANSITIONS, TRANSITIONS, zero))
    ranked = chain.nbest(100)
    assert len(ranked) == paths
    assert [(path.tolist(), round(score, 9)) for path, score in ranked[:2]] == [([0, 1, 2], 2.1), ([2, 1, 2], 1.6)]
    answers = [chain.log_partition(), np.exp(chain.log_prob([0, 1, 2])), chain.marginals()[1, 1], chain.entropy()]
    assert_allclose(answers, expected, atol=1e-7)


@pytest.mark.parametrize(("shift", "best"), [(0, 51), (-20, -69)])
def test_decoding_integer_scores_leaves_them_alone(shift, best):
    emissions = np.array([[9, 2, 1], [9, 1, 1], [1, 3, 2], [3, 2, 1], [4, 5, 6], [8, 4, 1]]) + shift
    transitions = np.array([[2, 1, 3], [1, 3, 2], [3, 2, 1]])
    emissions.flags.writeable = transitions.flags.writeable = False
    chain = Chain(emissions, transitions)
    path, score = chain.viterbi()
    assert (path.tolist(), score) == ([0, 0, 2, 0, 2, 0], best)
    assert chain.log_partition() == pytest.approx(51.2389552897 + 6 * shift, abs=1e-9)


def test_inputs_are_neither_changed_nor_kept():
    arrays = [EMISSIONS.copy(), TRANSITIONS[0].copy(), np.ones(3), np.ones(3)]
    chain = Chain(*arrays)
    before = chain.log_partition(), chain.backward().tolist()
    assert np.array_equal(arrays[0], EMISSIONS)
    for array in arrays:
        array += 5
    assert (chain.log_partition(), chain.backward().tolist()) == before


def test_a_state_that_underflows_twice_can_still_win():
    emissions = np.array([[0, -800], *[[-200, 0]] * 9, [0, -800]])
    chain = Chain(emissions, [[0, -INF], [-INF, 0]])
    assert chain.log_partition() == pytest.approx(-1600, abs=1e-9)
    assert_allclose(chain.marginals()[:, 1], 1)


def test_the_best_last_label_may_not_end_a_sequence():
    assert Chain([[0, 1], [9, 1]], np.zeros((2, 2)), end=[-INF, 0]).viterbi()[0].tolist() == [1, 1]


@pytest.mark.parametrize("scale", [1, 3000])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-5)])
def test_marginals_of_a_long_sequence_sum_to_one(scale, dtype, tolerance):
    rng = np.random.default_rng(0)
    lattice = Lattice(rng.normal(size=(5, 5)) * scale, dtype)
    scores = lattice.pad(np.tile(rng.normal(size=(2, 5)) * scale, (50_000, 1)))
    marginals = np.empty_like(scores)
    assert np.isfinite(lattice.posteriors(scores, np.array([0, 100_000]), marginals, lattice.zero_edges(0)))
    assert_allclose(marginals.sum(axis=1), 1, atol=tolerance)


def test_an_empty_chain_has_one_empty_path():
    chain = Chain(np.empty((0, 3)), np.zeros((3, 3)))
    assert (chain.log_partition(), chain.entropy(), chain.score([])) == (0, 0, 0)
    assert [(path.tolist(), score) for path, score in [chain.viterbi(), *chain.nbest(3)]] == [([], 0)] * 2
    assert chain.sample(2).shape == (2, 0)
    assert chain.edge_marginals().shape == (0, 3, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Chain([[0, np.nan]], np.zeros((2, 2))), r"emissions\[0, 1\] is NaN"),
        (lambda: Chain([[0, 0]], [[0, INF], [0, 0]]), r"transitions\[0, 1\] is inf"),
        (lambda: Chain([0, 0], np.zeros((2, 2))), r"emissions has shape \(2,\)"),
        (lambda: Chain([[0, 0], [0]], np.zeros((2, 2))), "rows of equal length"),
        (lambda: Chain([["1", "2"]], np.zeros((2, 2))), "real numbers"),
        (lambda: Chain(np.zeros((2, 0)), np.zeros((0, 0))), "emissions has shape"),
        (lambda: Chain(EMISSIONS, np.zeros((3, 3, 3))), r"\(3, 3\) or \(2, 3, 3\)"),
        (lambda: Chain(EMISSIONS, TRANSITIONS, start=[0, 0]), "start has shape"),
        (lambda: Chain(EMISSIONS, TRANSITIONS).score([0, 1]), "path has shape"),
        (lambda: Chain(EMISSIONS, TRANSITIONS).score([0, 1, -1]), "from 0 to 2"),
        (lambda: Chain(EMISSIONS, TRANSITIONS).score([0, 1, 1.5]), "whole numbers"),
        (lambda: Chain(EMISSIONS, TRANSITIONS).nbest(-1), "number of paths"),
        (lambda: Chain(EMISSIONS, TRANSITIONS).sample(10**13), "GiB"),
        (lambda: ChainBatch(EMISSIONS, [0, 4], TRANSITIONS[0]), "offsets"),
        (lambda: ChainBatch(EMISSIONS, [0, 2, 1, 3], TRANSITIONS[0]), "offsets"),
        (lambda: ChainBatch.from_sequences([[[0]], [[-INF]]], [[0]]).viterbi(), "sequence 1 has no feasible"),
        (
            lambda: ChainBatch(EMISSIONS, [0, 1, 3], TRANSITIONS[0]).window_probabilities([0], [2], np.ones((2, 3))),
            "single sequence",
        ),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ChainfieldError, match=message):
        call()
