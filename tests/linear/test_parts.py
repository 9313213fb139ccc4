"""The loss over parts and classes, against a plain chain over the labels."""

import numpy as np
import pytest

from chainfield.chain import ChainBatch
from chainfield.chain.lattice import Lattice
from chainfield.labels import constraints_for
from chainfield.linear.likelihood import Targets
from chainfield.linear.parts.classes import group_labels
from chainfield.linear.parts.label_parts import LabelParts
from chainfield.linear.parts.loss import PartsLoss
from chainfield.models.interface import Scores

OFFSETS, WEIGHTS, GOLD = np.array([0, 3, 3, 7]), np.array([1.0, 1.0, 0.5]), np.array([1, 2, 5, 0, 4, 3, 6])
CLASSES = np.array([0, 1, 2, 0, 1, 2, 3])


@pytest.mark.parametrize("constraints", [None, constraints_for(["O", "B", "I", "O", "B", "I", "B"], "IOB2")])
@pytest.mark.parametrize("scale", [1.0, 40.0])
def test_the_loss_and_its_gradient_are_those_of_the_labels(constraints, scale):
    random = np.random.default_rng(0)
    parts = LabelParts.of(random.random((7, 6)) < 0.5, CLASSES)
    count, costs = len(parts), random.random((7, len(parts)))
    scores, transitions = scale * random.normal(size=(7, count)), random.normal(size=(count, count))

    def exact(scores, transitions):
        between = parts.transitions(transitions) + (constraints.transitions if constraints else 0)
        ends = (constraints.start, constraints.end) if constraints else ()
        chain = ChainBatch((scores + costs[GOLD]) @ parts.members.T, OFFSETS, between, *ends)
        return (chain.log_partition() - chain.score(GOLD)) @ WEIGHTS

    def slopes(of, shape):
        steps = 1e-5 * np.eye(np.prod(shape)).reshape(-1, *shape)
        return np.array([(of(step) - of(-step)) / 2e-5 for step in steps]).reshape(shape)

    lattice = Lattice(transitions, np.float32)
    padded, edges = lattice.pad(scores), lattice.zero_edges(1)
    residuals, targets = np.full_like(padded, np.nan), Targets(OFFSETS, WEIGHTS, (GOLD + count).astype(np.int32), None)
    loss = PartsLoss(parts, costs, constraints)(lattice, targets, padded, residuals, edges)
    assert loss == pytest.approx(exact(scores, transitions), rel=1e-5)
    by_scores = slopes(lambda step: exact(scores + step, transitions), scores.shape)
    by_transitions = slopes(lambda step: exact(scores, transitions + step), transitions.shape)
    np.testing.assert_allclose(residuals[:, :count], by_scores, atol=2e-4)
    np.testing.assert_allclose(edges[0, :count, :count], by_transitions, atol=2e-4)
    np.testing.assert_allclose(parts.emissions(scores), scores @ parts.members.T)


def test_classes_follow_the_part_that_neighbours_agree_in():
    case, number = np.divmod(np.arange(6), 2)
    members = np.hstack([np.eye(3, dtype=bool)[case], np.eye(2, dtype=bool)[number]])
    classes = group_labels(members, 50.0 * (case[:, None] == case), np.zeros(6, int), 3)
    assert np.array_equal(classes[:, None] == classes, case[:, None] == case)


@pytest.mark.parametrize("constraints", [None, constraints_for(["O", "B", "I", "O", "B", "I", "B"], "IOB2")])
def test_a_chain_on_padded_emissions_is_that_on_a_copy_and_leaves_them_unchanged(constraints):
    random = np.random.default_rng(0)
    parts = LabelParts.of(random.random((7, 6)) < 0.5, CLASSES)
    of_parts = random.normal(size=(7, len(parts)))
    plain = Scores(parts.emissions(of_parts), random.normal(size=(7, 7)))
    padded = plain.with_padded_emissions(parts.padded_emissions(of_parts))
    chain, expected = padded.chain(OFFSETS, constraints), plain.chain(OFFSETS, constraints)
    np.testing.assert_array_equal(chain.viterbi()[0], expected.viterbi()[0])
    np.testing.assert_array_equal(chain.marginals(), expected.marginals())
    np.testing.assert_array_equal(padded.emissions, plain.emissions)
