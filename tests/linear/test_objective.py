"""The loss against enumeration, and its gradient against finite differences of that."""

import numpy as np
import pytest
from enumeration import Enumeration
from numpy.testing import assert_allclose

from chainfield import ChainBatch
from chainfield.features.matrix import FeatureMatrix
from chainfield.labels import constraints_for
from chainfield.linear.examples import Examples, Pairs
from chainfield.linear.objective import Objective


def random_examples(rng, lengths, labels, attributes, real=False, partial=False, weighted=False):
    offsets = np.cumsum([0, *lengths])
    starts = np.cumsum([0, *rng.integers(0, 6, offsets[-1])])
    ids = (np.minimum(rng.zipf(1.4, starts[-1]), attributes + 1) % (attributes + 1) - 1).astype(np.int32)
    features = FeatureMatrix(offsets, starts, ids, rng.normal(size=len(ids)).round(1) if real else None)
    candidates = np.array([np.ones(labels, bool), np.arange(labels) < 2]) if partial else None
    gold = rng.integers(0, labels + 2 * partial, offsets[-1]).astype(np.int32)
    return Examples(features, attributes, labels, gold, candidates, rng.random(len(lengths)) * 3 if weighted else None)


def enumerated_loss(objective, examples, parameters):
    weights, features, labels = objective.weights(parameters), examples.features, examples.label_count
    table = np.zeros((examples.attribute_count + 1, labels))
    table[weights.pairs.attributes, weights.pairs.labels] = weights.states
    rows = table[features.attributes] * features.values_or_one[:, None]
    emissions = np.array([part.sum(axis=0) for part in np.split(rows, features.starts[1:-1])])
    assert_allclose(weights.emissions(features), emissions, atol=1e-12)
    allowed = np.concatenate([np.eye(labels, dtype=bool), *([examples.candidates] * (examples.candidates is not None))])
    losses = np.zeros(len(features.offsets) - 1)
    for sequence, tokens in enumerate(np.split(np.arange(len(emissions)), features.offsets[1:-1])):
        if len(tokens):
            gold = np.where(allowed[examples.labels[tokens]], emissions[tokens], -np.inf)
            losses[sequence] = Enumeration(emissions[tokens], weights.transitions).log_z
            losses[sequence] -= Enumeration(gold, weights.transitions).log_z
    return losses.sum() if examples.sequence_weights is None else losses @ examples.sequence_weights


@pytest.mark.parametrize("kind", [{}, {"real": True}, {"partial": True}, {"weighted": True, "partial": True}])
@pytest.mark.parametrize("scale", [0.5, 60])
def test_gradient_agrees_with_finite_differences(kind, scale):
    rng = np.random.default_rng(0)
    examples = random_examples(rng, [3, 0, 1, 4, 2, 4, 3, 4], 3, 9, **kind)
    objective = Objective(examples, Pairs.seen(examples), rng.random((3, 3)) < 0.8, 1)
    point, gradient = rng.normal(size=objective.size) * scale, np.empty(objective.size)
    assert objective(point, gradient) == pytest.approx(enumerated_loss(objective, examples, point), rel=1e-6)
    differences = [
        (enumerated_loss(objective, examples, point + step) - enumerated_loss(objective, examples, point - step)) / 2e-5
        for step in np.eye(objective.size) * 1e-5
    ]
    assert_allclose(gradient, differences, atol=1e-4)


@pytest.mark.parametrize("labels", [5, 22, 70])
@pytest.mark.parametrize("threads", [1, 3])
def test_blocks_and_threads_add_up_to_the_whole(labels, threads):
    rng = np.random.default_rng(labels)
    examples = random_examples(rng, rng.integers(0, 60, 1500), labels, 3000, real=True, weighted=True)
    objective = Objective(examples, Pairs.seen(examples), np.ones((labels, labels), bool), threads)

    def float64_loss(point):
        weights = objective.weights(point)
        chain = ChainBatch(weights.emissions(examples.features), examples.features.offsets, weights.transitions)
        return -chain.log_prob(examples.labels) @ examples.sequence_weights

    point, direction, gradient = rng.normal(size=(3, objective.size))
    for _ in range(2):  # nothing may be left over from the call before
        assert objective(point, gradient) == pytest.approx(float64_loss(point), rel=1e-7)
    slope = (float64_loss(point + 1e-5 * direction) - float64_loss(point - 1e-5 * direction)) / 2e-5
    assert gradient @ direction == pytest.approx(slope, abs=1e-5 * np.linalg.norm(gradient))


def test_constraints_leave_ill_formed_paths_out_of_the_sum():
    features = FeatureMatrix(np.array([0, 2]), np.zeros(3, np.int64), np.empty(0, np.int32))
    examples = Examples(features, 0, 4, np.array([0, 1], np.int32))
    constraints = constraints_for(["B", "E", "O", "S"], "BIOES")
    objective = Objective(examples, Pairs.seen(examples), np.ones((4, 4), bool), 1, constraints)
    assert objective(np.zeros(16), np.empty(16)) == pytest.approx(np.log(5))  # BE, OO, OS, SO, SS
