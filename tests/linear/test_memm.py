import pickle
from functools import partial
from itertools import product

import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn.base import clone

from chainfield import MEMM, ChainBatch
from chainfield.chain.lattice import Lattice
from chainfield.labels import Constraints, constraints_for
from chainfield.linear.likelihood import Targets
from chainfield.linear.memm_likelihood import locally_normalised, memm_loss

OFFSETS, WEIGHTS = np.array([0, 3, 3, 4, 8]), np.array([1.0, 5.0, 0.5, 2.0])
BIOES = constraints_for(["O", "B-X", "I-X", "E-X", "S-X"], "BIOES")


def path_log_probability(emissions, transitions, path, rules=None):
    """The definition: a product of softmaxes."""
    rules = rules or Constraints(0.0, 0.0, 0.0)
    total = 0.0
    for token, label in enumerate(path):
        arriving = (transitions + rules.transitions)[path[token - 1]] if token else rules.start
        total += log_softmax(emissions[token] + arriving + (rules.end if token == len(path) - 1 else 0))[label]
        if total == -np.inf:
            break
    return total


@pytest.mark.parametrize("scale", [1, 3000])
def test_folding_makes_path_scores_log_probabilities(scale):
    rng = np.random.default_rng(0)
    emissions, transitions = rng.normal(0, scale, (8, 3)), rng.normal(0, scale, (3, 3))
    batch = ChainBatch(locally_normalised(emissions, OFFSETS, transitions), OFFSETS, transitions)
    assert batch.log_partition() == pytest.approx(0, abs=1e-9)
    for path in rng.integers(0, 3, (20, 8)):
        parts = zip(batch.split(emissions), batch.split(path), strict=True)
        assert batch.score(path) == pytest.approx([path_log_probability(e, transitions, p) for e, p in parts], abs=1e-9)


@pytest.mark.parametrize("rules", [None, BIOES])
@pytest.mark.parametrize("labels", [[1, 3, 0, 4, 0, 1, 2, 3], [5, 6, 0, 5, 0, 5, 6, 5]], ids=["known", "partial"])
def test_the_loss_and_its_gradient_follow_the_definition(labels, rules):
    allowed = np.vstack([np.eye(5), np.ones(5), [0, 0, 1, 1, 0]]).astype(bool)
    rng = np.random.default_rng(1)
    emissions, transitions = rng.normal(size=(8, 5)), rng.normal(size=(5, 5))
    lattice = Lattice(transitions, np.float32)
    masks = lattice.pad(np.where(allowed, 0, -np.inf)) if max(labels) > 4 else None
    scores, edges = lattice.pad(emissions), lattice.zero_edges(1)
    residuals = np.full_like(scores, np.nan)
    loss = memm_loss(lattice, Targets(OFFSETS, WEIGHTS, np.int32(labels), masks), scores, residuals, edges, rules)

    def defined(emissions, transitions):
        total = 0.0
        for first, stop, weight in zip(OFFSETS, OFFSETS[1:], WEIGHTS, strict=False):
            paths = product(*map(np.flatnonzero, allowed[labels[first:stop]]))
            score = partial(path_log_probability, emissions[first:stop], transitions, rules=rules)
            total -= weight * np.logaddexp.reduce(list(map(score, paths)))
        return total

    assert loss == pytest.approx(defined(emissions, transitions), rel=1e-5)
    for _ in range(3):
        by_emissions, by_transitions = rng.normal(size=(8, 5)), rng.normal(size=(5, 5))
        up, down = (defined(emissions + h * by_emissions, transitions + h * by_transitions) for h in (1e-5, -1e-5))
        slope = (residuals[:, :5] * by_emissions).sum() + (edges[0, :5, :5] * by_transitions).sum()
        assert slope == pytest.approx((up - down) / 2e-5, abs=1e-4)


def test_the_loss_on_rows_of_several_vectors():
    rng = np.random.default_rng(3)
    emissions, transitions, labels = rng.normal(size=(8, 45)), rng.normal(size=(45, 45)), rng.integers(0, 45, 8)
    lattice = Lattice(transitions, np.float32)
    logits = emissions + transitions[np.roll(labels, 1)] * ~np.isin(np.arange(8), OFFSETS)[:, None]
    weights, gold = np.repeat(WEIGHTS, np.diff(OFFSETS))[:, None], np.eye(45)[labels]
    assert lattice.width > 8 * len(lattice.registers)
    for masks in (None, lattice.pad(np.where(np.eye(45), 0, -np.inf))):
        targets, residuals = Targets(OFFSETS, WEIGHTS, np.int32(labels), masks), lattice.pad(emissions)
        loss = memm_loss(lattice, targets, lattice.pad(emissions), residuals, lattice.zero_edges(1))
        assert loss == pytest.approx(-(weights * gold * log_softmax(logits, axis=1)).sum(), rel=1e-5)
        assert residuals[:, :45] == pytest.approx(weights * (np.exp(log_softmax(logits, axis=1)) - gold), abs=1e-5)


def test_the_estimator_reaches_the_optimum_of_the_local_objective():
    rng = np.random.default_rng(2)
    values = [rng.normal(size=(length, 2)) for length in rng.integers(0, 7, 60)]
    X = [[{"a": a, "b": b} for a, b in rows.tolist()] for rows in values]
    y = [[str(label) for label in rng.integers(0, 4, len(rows))] for rows in values]
    memm = clone(MEMM(c2=0.5, all_possible_states=True, all_possible_transitions=True, delta=1e-9)).fit(X, y)
    memm, names = pickle.loads(pickle.dumps(memm)), list(memm.classes_)
    states, steps = memm.state_features_, memm.transition_features_
    weights = np.array([[states.get((name, label), 0) for label in names] for name in "ab"])
    transitions = np.array([[steps.get((before, label), 0) for label in names] for before in names])

    def objective(weights, transitions):
        paths = [list(map(names.index, row)) for row in y]
        fit = sum(path_log_probability(v @ weights, transitions, path) for v, path in zip(values, paths, strict=True))
        return 0.5 * ((weights**2).sum() + (transitions**2).sum()) - fit

    reached = objective(weights, transitions)
    for _ in range(5):
        nudges = rng.normal(0, 1e-3, weights.shape), rng.normal(0, 1e-3, transitions.shape)
        assert objective(weights + nudges[0], transitions + nudges[1]) > reached

    # In a MEMM nothing that comes later can change a token's marginals.
    expected = np.exp(log_softmax(values[0][0] @ weights))
    assert len(X[0]) > 1 and list(memm.predict_marginals(X[:1])[0][0].values()) == pytest.approx(expected)
