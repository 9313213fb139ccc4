"""The loss against enumeration, and its gradient against finite differences of that."""

import numpy as np
import pytest
from enumeration import Enumeration
from linear_data import random_examples
from numpy.testing import assert_allclose

from chainfield import ChainBatch
from chainfield.features.matrix import FeatureMatrix
from chainfield.labels import constraints_for
from chainfield.linear.examples import Examples, Pairs
from chainfield.linear.likelihood import crf_loss
from chainfield.linear.memm_likelihood import memm_loss
from chainfield.linear.objective import Objective


def objective_of(examples, free_transitions, threads):
    edge_pairs = examples.edge_features and examples.edges().seen_pairs()
    return Objective(examples, Pairs.seen(examples), free_transitions, threads, edge_pairs=edge_pairs)


def summed_rows(features, weights):
    table = np.zeros((len(weights.pairs.starts), weights.label_count))
    table[weights.pairs.attributes, weights.pairs.labels] = weights.values
    rows = table[features.attributes] * features.values_or_one[:, None]
    sums = np.array([part.sum(axis=0) for part in np.split(rows, features.starts[1:-1])])
    return sums if features.dense is None else sums + features.dense @ table[: features.dense_count]


def enumerated_loss(objective, examples, parameters):
    weights, features, labels = objective.weights(parameters), examples.features, examples.label_count
    emissions = summed_rows(features, weights.state_weights)
    assert_allclose(weights.emissions(features), emissions, atol=1e-12)
    steps = np.broadcast_to(weights.transitions, (len(emissions), labels, labels))
    if examples.edge_features is not None:
        steps = steps + summed_rows(examples.edge_features, weights.edges).reshape(steps.shape)
        assert_allclose(weights.edge_scores(examples.edge_features), steps, atol=1e-12)
    allowed = np.concatenate([np.eye(labels, dtype=bool), *([examples.candidates] * (examples.candidates is not None))])
    losses = np.zeros(len(features.offsets) - 1)
    for sequence, tokens in enumerate(np.split(np.arange(len(emissions)), features.offsets[1:-1])):
        if len(tokens):
            gold = np.where(allowed[examples.labels[tokens]], emissions[tokens], -np.inf)
            losses[sequence] = Enumeration(emissions[tokens], steps[tokens[1:]]).log_z
            losses[sequence] -= Enumeration(gold, steps[tokens[1:]]).log_z
    return losses.sum() if examples.sequence_weights is None else losses @ examples.sequence_weights


@pytest.mark.parametrize(
    "kinds", ["", "real", "partial", "weighted partial", "dense", "edges", "edges dense real weighted partial"]
)
@pytest.mark.parametrize("scale", [0.5, 60])
def test_gradient_agrees_with_finite_differences(kinds, scale):
    rng = np.random.default_rng(0)
    examples = random_examples(
        rng, [3, 0, 1, 4, 2, 4, 3, 4], 3, 9, **{kind: 4 if kind == "dense" else True for kind in kinds.split()}
    )
    objective = objective_of(examples, rng.random((3, 3)) < 0.8, 1)
    point, gradient = rng.normal(size=objective.size) * scale, np.empty(objective.size)
    assert objective(point, gradient) == pytest.approx(enumerated_loss(objective, examples, point), rel=1e-6)
    differences = [
        (enumerated_loss(objective, examples, point + step) - enumerated_loss(objective, examples, point - step)) / 2e-5
        for step in np.eye(objective.size) * 1e-5
    ]
    assert_allclose(gradient, differences, atol=1e-4)


@pytest.mark.parametrize(("labels", "dense", "edges"), [(5, 0, False), (22, 0, False), (70, 131, False), (7, 2, True)])
@pytest.mark.parametrize("threads", [1, 3])
def test_blocks_and_threads_add_up_to_the_whole(labels, dense, edges, threads):
    rng = np.random.default_rng(labels)
    examples = random_examples(
        rng, rng.integers(0, 60, 1500), labels, 3000, real=True, weighted=True, dense=dense, edges=edges
    )
    objective = objective_of(examples, np.ones((labels, labels), bool), threads)

    def float64_loss(point):
        weights = objective.weights(point)
        steps = weights.edge_scores(examples.edge_features) if edges else weights.transitions
        chain = ChainBatch(weights.emissions(examples.features), examples.features.offsets, steps)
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


@pytest.mark.parametrize("loss", [crf_loss, memm_loss])
@pytest.mark.parametrize("spread", [0.0, 1.0, 40.0])  # the last underflows, and is redone in float64
def test_a_reproducible_objective_has_the_same_bits_on_any_threads(loss, spread):
    rng = np.random.default_rng(0)
    examples = random_examples(rng, rng.integers(1, 90, 400), 19, 300)
    # One label is common and one attribute is repeated in its tokens, so float32 sums grow as fast as they can.
    examples.labels[rng.random(len(examples.labels)) < 0.97] = 0
    examples.features.attributes[rng.random(len(examples.features.attributes)) < 0.7] = 0
    pairs, found = Pairs.seen(examples), []
    for threads, reproducible in [(1, False), (1, True), (2, True), (5, True)]:
        objective = Objective(examples, pairs, np.ones((19, 19), bool), threads, loss=loss, reproducible=reproducible)
        gradient = np.empty(objective.size)
        found.append((objective(np.random.default_rng(1).normal(0, spread, objective.size), gradient), gradient))
    plain, one, *others = found
    for other in others:
        assert other[0] == one[0] and np.array_equal(other[1], one[1])
    assert one[0] == pytest.approx(plain[0], rel=1e-6)
    assert_allclose(one[1], plain[1], rtol=1e-4, atol=0.07)  # 2e-6 for each of 36,000 uses
