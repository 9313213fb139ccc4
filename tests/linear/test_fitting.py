"""Which pairs get a weight, warm starts, and the edges of partial labels and sequence weights."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from linear_data import random_examples, table, train_peer
from numpy.testing import assert_allclose

from chainfield.errors import ChainfieldError, InputError, LimitError
from chainfield.features.matrix import FeatureMatrix
from chainfield.linear.examples import Examples
from chainfield.linear.fitting import choose_pairs, choose_transitions, fit_weights
from chainfield.linear.parameters import ParameterLayout
from chainfield.linear.weights import Weights
from chainfield.optimize import Settings
from chainfield.runtime.store import Contents

TIGHT = Settings(epsilon=1e-7, delta=0)


def fit(examples, settings=TIGHT, start=None):
    pairs = choose_pairs(examples, False, settings, 1, start=start)
    return fit_weights(examples, pairs, choose_transitions(examples, False, start=start), settings, 1, start=start)


def first_sequences(examples, count):
    features = examples.features.sequences(0, count)
    return replace(examples, features=features, labels=examples.labels[: features.token_count])


@pytest.mark.parametrize("every", [False, True])
@pytest.mark.parametrize("min_freq", [0, 2, 3.5])
def test_min_freq_keeps_what_crfsuite_keeps(min_freq, every, tmp_path):
    examples = random_examples(np.random.default_rng(1), [9, 14, 1, 20, 8], 5, 6)
    options = {"feature.minfreq": min_freq, "feature.possible_states": every, "feature.possible_transitions": every}
    expected = train_peer(examples, tmp_path / "peer", "lbfgs", options)[1]
    pairs = choose_pairs(examples, every, TIGHT, 1, min_freq=min_freq)
    found = fit_weights(examples, pairs, choose_transitions(examples, every, min_freq=min_freq), TIGHT, 1)
    assert np.array_equal(table(found.weights, 6) != 0, expected != 0)
    assert_allclose(table(found.weights, 6), expected, atol=2e-3)


def test_min_freq_counts_the_size_of_a_value_times_its_weight():
    features = FeatureMatrix(np.arange(4), np.arange(4), np.arange(3, dtype=np.int32), np.array([-2.0, 1.0, 1.0]))
    examples = Examples(features, 3, 2, np.array([1, 0, 0], np.int32), None, np.array([1.0, 1.0, 2.0]))
    assert choose_pairs(examples, False, TIGHT, 1, min_freq=2).codes(2).tolist() == [1, 4]
    with pytest.raises(ChainfieldError, match="min_freq is nan"):
        choose_pairs(examples, False, TIGHT, 1, min_freq=np.nan)


def test_a_warm_start_keeps_old_weights_among_new_attributes_and_labels():
    rng = np.random.default_rng(0)
    old = random_examples(rng, [9, 9, 9], 3, 8, edges=True)
    new = random_examples(rng, [4, 5], 4, 12, edges=True)
    start = fit(old).weights
    unmoved = fit(new, Settings(max_iterations=0), start).weights
    assert_allclose(unmoved.emissions(old.features), np.pad(start.emissions(old.features), [(0, 0), (0, 1)]))
    expected = np.pad(start.edge_scores(old.edge_features), [(0, 0), (0, 1), (0, 1)])
    assert_allclose(unmoved.edge_scores(old.edge_features), expected)
    assert len(fit(old, Settings(epsilon=1e-3), start).minimum.iterations) == 1


@pytest.mark.parametrize("how", ["weight", "unknown"])
def test_a_sequence_that_says_nothing_is_as_if_absent(how):
    examples = random_examples(np.random.default_rng(2), [5, 6, 30], 4, 20)
    if how == "weight":
        padded = replace(examples, sequence_weights=np.array([1.0, 1.0, 0.0]))
    else:
        labels = np.where(np.arange(41) < 11, examples.labels, 4).astype(np.int32)
        padded = replace(examples, labels=labels, candidates=np.ones((1, 4), bool))
    assert_allclose(table(fit(padded).weights, 20), table(fit(first_sequences(examples, 2)).weights, 20), atol=1e-5)


def test_a_weight_of_two_is_a_second_copy():
    examples = random_examples(np.random.default_rng(3), [5, 6, 7], 3, 9, partial=True)
    extra = first_sequences(examples, 1)
    features = FeatureMatrix.concatenate([examples.features, extra.features])
    twice = replace(examples, features=features, labels=np.append(examples.labels, extra.labels))
    weighted = replace(examples, sequence_weights=np.array([2.0, 1.0, 1.0]))
    assert_allclose(table(fit(weighted).weights, 9), table(fit(twice).weights, 9), atol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sequence_weights": np.zeros(2)}, "nothing to learn"),
        ({"sequence_weights": np.array([1, -1.0])}, "sequence 1: its weight is -1"),
        ({"sequence_weights": np.array([np.nan, 1])}, "sequence 0: its weight is nan"),
        ({"sequence_weights": np.ones(3)}, "2 sequences but 3 weights"),
        ({"labels": np.full(4, 3, np.int32), "candidates": np.ones((1, 3), bool)}, "nothing to learn"),
        ({"labels": np.arange(4, dtype=np.int32), "candidates": np.zeros((1, 3), bool)}, "sequence 1, token 1"),
    ],
)
def test_refuses_what_cannot_be_learnt_from(change, message):
    with pytest.raises(InputError, match=message):
        fit(replace(random_examples(np.random.default_rng(0), [2, 2], 3, 4), **change))


def test_transitions_beside_partial_labels():
    features = FeatureMatrix(np.array([0, 3, 5]), np.zeros(6, np.int64), np.empty(0, np.int32))
    candidates = np.array([[1, 1, 1], [0, 1, 1]], bool)
    examples = Examples(features, 0, 3, np.array([0, 3, 3, 4, 1], np.int32), candidates, np.array([1.0, 2.0]))
    assert examples.transition_counts().tolist() == [[1, 1, 1], [0, 2, 0], [0, 2, 0]]


def test_many_candidate_sets_need_little_memory():
    count, rng = 20_000, np.random.default_rng(0)
    features = FeatureMatrix(np.array([0, count]), np.zeros(count + 1, np.int64), np.empty(0, np.int32))
    candidates = (rng.random((count, 30)) < 0.3) | (np.arange(30) == 0)
    tracemalloc.start()
    counts = Examples(features, 0, 30, np.arange(30, count + 30, dtype=np.int32), candidates).transition_counts()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    assert_allclose(counts, candidates[:-1].T.astype(float) @ candidates[1:])


def test_vectors_are_the_same_model_as_an_entry_for_each_number():
    examples = random_examples(np.random.default_rng(4), [40, 0, 150, 7], 5, 30, real=True, dense=7)
    spelled = replace(examples, features=examples.features.without_vectors())
    assert spelled.features.dense is None
    assert_allclose(table(fit(examples).weights, 30), table(fit(spelled).weights, 30), atol=1e-5)


def test_vectors_and_edges_survive_pruning_and_saving():
    examples = random_examples(np.random.default_rng(5), [20, 30], 3, 12, dense=3, edges=True)
    examples.features.dense[:, 1] = 0
    full = fit(examples, Settings(c1=0.5, c2=0)).weights
    kept, kept_edges = np.flatnonzero(full.used_attributes()), np.flatnonzero(full.used_edge_attributes())
    pruned = full.restricted_to(kept).with_edges_restricted_to(kept_edges)
    assert kept[:3].tolist() == [0, 1, 2] and len(kept) < 12 and 0 < len(kept_edges) < 12
    weights = Weights.restore(Contents({}, pruned.arrays()), len(kept), 3, len(kept_edges))

    def renumbered(features, old):
        numbers = np.full(13, -1, np.int32)
        numbers[old] = np.arange(len(old))
        return replace(features, attributes=numbers[features.attributes])

    assert_allclose(weights.emissions(renumbered(examples.features, kept)), full.emissions(examples.features))
    edge_features = examples.edge_features
    assert_allclose(weights.edge_scores(renumbered(edge_features, kept_edges)), full.edge_scores(edge_features))
    with pytest.raises(InputError, match="vectors of 3 numbers"):
        full.emissions(replace(examples.features, dense=None))
    for name, damaged in (("edge_labels", pruned.edges.pairs.labels + 9), ("dense_count", np.array([99]))):
        with pytest.raises(ValueError, match="no "):
            Weights.restore(Contents({}, {**pruned.arrays(), name: damaged}), len(kept), 3, len(kept_edges))


def test_edge_features_up_to_the_label_limit():
    examples = random_examples(np.random.default_rng(0), [4], 256, 3, edges=True)
    examples.labels[:] = 255
    weights = fit(examples, Settings(max_iterations=1)).weights
    assert set(weights.edges.pairs.labels.tolist()) == {256 * 256 - 1} and weights.edges.values.min() > 0
    with pytest.raises(LimitError, match="256"):
        fit(replace(examples, label_count=257))


def test_vectors_need_every_pair():
    examples = random_examples(np.random.default_rng(0), [2], 5, 4)
    with pytest.raises(ChainfieldError, match="vectors lack a weight"):
        ParameterLayout(choose_pairs(examples, False, TIGHT, 1), np.ones((5, 5), bool), dense_count=2)
