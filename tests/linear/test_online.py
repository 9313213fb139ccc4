"""The online trainers against CRFsuite's, and against the batch optimum."""

from dataclasses import replace

import numpy as np
import pycrfsuite
import pytest
from linear_data import random_examples, table, train_peer
from numpy.testing import assert_allclose

from chainfield import ChainBatch
from chainfield.errors import ChainfieldError
from chainfield.features.matrix import FeatureMatrix
from chainfield.linear.examples import Examples, Pairs
from chainfield.linear.fitting import fit_weights
from chainfield.linear.objective import Objective
from chainfield.linear.online.training import DEFAULTS, OnlineSettings, fit_online
from chainfield.optimize import Settings


def fit(examples, algorithm, start=None, observe=None, **parameters):
    settings = OnlineSettings(algorithm, **parameters)
    pairs, transitions = Pairs.seen(examples), examples.transition_counts() > 0
    return fit_online(examples, pairs, transitions, settings, start=start, observe=observe)


def peer_name(name):
    return "type" if name == "pa_type" else name.replace("calibration_", "calibration.")


def one_sequence(length=60, labels=4):
    """No shuffle changes it, and real values leave no ties. Labels appear in order, as CRFsuite numbers them."""
    rng = np.random.default_rng(0)
    attributes = np.stack([np.zeros(length), 1 + rng.integers(0, 3, length), 4 + rng.integers(0, 40, length)], axis=1)
    values = rng.uniform(0.2, 2, 3 * length)
    features = FeatureMatrix(
        np.array([0, length]), 3 * np.arange(length + 1), attributes.astype(np.int32).ravel(), values
    )
    return Examples(
        features, 44, labels, np.append(range(labels), rng.integers(0, labels, length - labels)).astype(np.int32)
    )


def separable(count=60):
    """Each token has one attribute that gives its label away, and one that is noise."""
    rng = np.random.default_rng(0)
    offsets = np.cumsum([0, *rng.integers(0, 9, count)])
    telling = rng.integers(0, 9, offsets[-1])
    attributes = np.stack([telling, rng.integers(9, 14, offsets[-1])], axis=1).astype(np.int32).ravel()
    features = FeatureMatrix(offsets, 2 * np.arange(offsets[-1] + 1), attributes)
    return Examples(features, 14, 3, (telling % 3).astype(np.int32))


def predict(weights, features):
    return ChainBatch(weights.emissions(features), features.offsets, weights.transitions).viterbi()[0]


@pytest.mark.parametrize("algorithm", DEFAULTS)
def test_defaults_are_crfsuites(algorithm):
    peer = {name: value for name, value in pycrfsuite.Trainer(algorithm).get_params().items() if "feature." not in name}
    assert {peer_name(name): value for name, value in DEFAULTS[algorithm].items()} == peer


@pytest.mark.parametrize(
    ("algorithm", "parameters"),
    [
        ("ap", {}),
        ("pa", {}),
        ("pa", {"c": 0.004, "averaging": False}),
        ("pa", {"pa_type": 0, "c": 0.004, "error_sensitive": False}),
        ("pa", {"pa_type": 2, "c": 0.004}),
        ("arow", {}),
        ("arow", {"variance": 0.3, "gamma": 20.0}),
    ],
)
def test_takes_the_steps_of_crfsuite(algorithm, parameters, tmp_path):
    examples, parameters = one_sequence(), {"max_iterations": 8, **parameters}
    named = {peer_name(name): value for name, value in parameters.items()}
    peer, expected = train_peer(examples, tmp_path / "peer", algorithm, named)
    found = fit(examples, algorithm, **parameters)
    assert_allclose(table(found.weights, 44), expected, atol=2e-5)
    losses = [epoch.objective for epoch in found.minimum.iterations[1:]]
    assert_allclose(losses, [epoch["loss"] for epoch in peer.logparser.iterations], rtol=1e-4)


@pytest.mark.parametrize("kind", [{}, {"real": True, "weighted": True}, {"partial": True, "dense": 2}])
@pytest.mark.parametrize("labels", [4, 9])
def test_sgd_nears_the_batch_optimum(kind, labels):
    rng = np.random.default_rng(0)
    examples = random_examples(rng, rng.integers(0, 9, 80), labels, 30, **kind)
    best = fit_weights(examples, Pairs.seen(examples), examples.transition_counts() > 0, Settings(c2=2), 1)
    found = fit(examples, "l2sgd", c2=2, max_iterations=300, period=0, calibration_max_trials=1)
    assert_allclose(table(found.weights, 30), table(best.weights, 30), atol=0.02)
    assert found.minimum.iterations[-1].objective == pytest.approx(best.minimum.iterations[-1].objective, rel=0.01)


@pytest.mark.parametrize("partial", [False, True])
def test_an_sgd_step_is_exact_where_probabilities_underflow(partial):
    rng = np.random.default_rng(1)
    examples = random_examples(rng, [40], 3, 9, partial=partial)
    objective = Objective(examples, Pairs.seen(examples), examples.transition_counts() > 0, 1)
    point, gradient = rng.normal(size=objective.size) * 100, np.empty(objective.size)
    loss = objective(point, gradient)
    found = fit(examples, "l2sgd", objective.weights(point), c2=0, max_iterations=1, calibration_max_trials=1)
    assert found.minimum.iterations[1].objective == pytest.approx(loss, rel=1e-5)
    assert_allclose(found.minimum.point, point - 0.1 * gradient, atol=1e-4)


def test_calibration_suits_the_rate_to_large_values():
    examples = separable()
    examples = replace(examples, features=replace(examples.features, values=np.full(2 * len(examples.labels), 300.0)))
    calibrated, fixed = (fit(examples, "l2sgd", max_iterations=1, calibration_max_trials=n) for n in (None, 1))
    assert calibrated.minimum.iterations[1].objective < fixed.minimum.iterations[1].objective / 10


@pytest.mark.parametrize("algorithm", DEFAULTS)
def test_the_seed_decides_the_model(algorithm):
    first, again, other = (fit(separable(), algorithm, max_iterations=2, seed=seed).minimum.point for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.allclose(first, other)


@pytest.mark.parametrize("algorithm", DEFAULTS)
def test_learns_from_partial_labels_and_from_vectors(algorithm):
    examples = separable()
    hidden = np.where(np.arange(len(examples.labels)) % 2, examples.labels, 3).astype(np.int32)
    weights = fit(replace(examples, labels=hidden, candidates=np.ones((1, 3), bool)), algorithm).weights
    assert np.mean(predict(weights, examples.features) == examples.labels) > 0.95

    vectors = np.eye(14, dtype=np.float32)[examples.features.attributes[::2]]
    empty = np.zeros_like(examples.features.starts), np.empty(0, np.int32)
    features = FeatureMatrix(examples.features.offsets, *empty, dense=vectors)
    weights = fit(replace(examples, features=features), algorithm).weights
    assert np.array_equal(predict(weights, features), examples.labels)


@pytest.mark.parametrize("algorithm", DEFAULTS)
@pytest.mark.parametrize(("weights", "label"), [([1, 0], 0), ([0.1, 1], 1), ([50, 1], 0), ([1, 50], 1)])
def test_the_heavier_of_two_contrary_sequences_wins(algorithm, weights, label):
    features = FeatureMatrix(np.arange(41), np.arange(41), np.zeros(40, np.int32))
    examples = Examples(features, 1, 2, np.arange(40, dtype=np.int32) % 2, None, np.tile(weights, 20).astype(float))
    assert predict(fit(examples, algorithm).weights, features)[0] == label


@pytest.mark.parametrize("algorithm", ["ap", "pa", "arow"])
def test_a_start_that_makes_no_mistake_stays(algorithm):
    start = fit(separable(), "l2sgd").weights
    found = fit(separable(), algorithm, start, epsilon=1e-9)
    assert (found.minimum.reason, len(found.minimum.iterations)) == ("converged", 2)
    assert_allclose(table(found.weights, 14), table(start, 14), atol=1e-6)


def test_says_why_it_stopped():
    seen = []
    stopped = fit(separable(), "ap", observe=lambda epoch, weights: seen.append(weights()) or epoch.number == 3)
    assert (stopped.minimum.reason, len(seen)) == ("stopped", 3)
    assert np.array_equal(seen[-1].states, stopped.weights.states)
    assert fit(separable(), "pa", max_iterations=0).minimum.reason == "max_iterations"
    assert fit(separable(), "l2sgd", delta=0.01).minimum.reason == "converged"


@pytest.mark.parametrize(
    ("algorithm", "parameters", "message"),
    [
        ("sgd", {}, "l2sgd, ap, pa, arow"),
        ("ap", {"c2": 1.0}, "ap has no parameter c2"),
        ("pa", {"pa_type": 3}, "0, 1 or 2"),
        ("pa", {"averaging": "no"}, "True or False"),
        ("arow", {"gamma": 0}, "above 0"),
        ("l2sgd", {"max_iterations": 1.5}, "whole number"),
        ("l2sgd", {"seed": -1}, "seed is -1"),
    ],
)
def test_refuses_wrong_settings(algorithm, parameters, message):
    with pytest.raises(ChainfieldError, match=message):
        OnlineSettings(algorithm, **parameters)


def test_refuses_edge_features():
    with pytest.raises(ChainfieldError, match="use lbfgs"):
        fit(random_examples(np.random.default_rng(0), [3], 2, 2, edges=True), "ap")


@pytest.mark.parametrize("algorithm", ["l2sgd", "ap"])
def test_overflow_is_an_error(algorithm):
    examples = one_sequence()
    with pytest.raises(ChainfieldError, match="overflowed"):
        fit(replace(examples, features=replace(examples.features, values=examples.features.values * 1e30)), algorithm)
