"""The estimator against sklearn-crfsuite, and on bad input."""

import pickle
from collections import OrderedDict

import numpy as np
import pycrfsuite
import pytest
import sklearn_crfsuite
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from chainfield import CRF, ChainfieldError, limits
from chainfield.features.dicts import spell


def corpus(sequences=60):
    rng = np.random.default_rng(0)
    X, y = [], []
    for _ in range(sequences):
        states = np.cumsum(rng.integers(0, 3, rng.integers(1, 9))) % 4
        y.append([f"L{state}" for state in states])
        X.append(
            [
                {
                    "word": f"w{3 * state + rng.integers(5)}",
                    "flag": bool(rng.random() < 0.2 * state),
                    "size": float(rng.random() + state / 3),
                    "near": {"tags": [f"t{rng.integers(30)}", "any"]},
                }
                for state in states
            ]
        )
    return X, y


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"c2": 0.05, "all_possible_transitions": True},
        {"c1": 0.3, "c2": 0.1},
        {"c1": 0.1, "c2": 0.1, "all_possible_states": True, "all_possible_transitions": True},
    ],
)
def test_reaches_the_optimum_of_crfsuite(parameters):
    X, y = corpus()
    tight = {"epsilon": 1e-8, "delta": 1e-11, **parameters}
    ours, peer = CRF(**tight).fit(X, y), sklearn_crfsuite.CRF(max_iterations=3000, **tight).fit(X, y)
    assert ours.iterations_[-1].objective == pytest.approx(peer.training_log_.last_iteration["loss"], rel=1e-6)
    assert ours.classes_ == peer.classes_
    assert ours.state_features_ == pytest.approx(peer.state_features_, abs=2e-4)
    assert ours.transition_features_ == pytest.approx(peer.transition_features_, abs=2e-4)
    assert [list(path) for path in ours.predict(X)] == [list(path) for path in peer.predict(X)]
    for mine, theirs in zip(ours.predict_marginals(X)[0], peer.predict_marginals(X)[0], strict=True):
        assert mine == pytest.approx(theirs, abs=1e-4)


names = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=4)
values = st.recursive(
    names | st.booleans() | st.integers(-3, 3) | st.floats(-9, 9) | st.lists(names) | st.sets(names),
    lambda inner: st.dictionaries(names, inner, max_size=3),
    max_leaves=6,
)


def spelled(tokens):
    [chunk] = spell([tokens])
    entries = list(zip(chunk.names.tolist(), chunk.values.tolist(), strict=True))
    sums = [{} for _ in tokens]
    for token, own in enumerate(sums):
        for name, value in entries[chunk.starts[token] : chunk.starts[token + 1]]:
            own[name] = own.get(name, 0) + value
    return sums


@given(st.lists(st.dictionaries(names, values, max_size=4) | st.lists(names), max_size=3))
def test_features_are_named_as_in_crfsuite(tokens):
    def flat(features, prefix=""):
        for key, value in features.items() if isinstance(features, dict) else ((name, 1) for name in features):
            if isinstance(value, dict | list | set):
                yield from flat(value, f"{prefix}{key}:")
            else:
                yield (f"{prefix}{key}:{value}", 1) if isinstance(value, str) else (prefix + key, value)

    for token, ours, theirs in zip(tokens, spelled(tokens), pycrfsuite.ItemSequence(tokens).items(), strict=True):
        assert ours.keys() == theirs.keys()
        # ItemSequence.items() shows only the last of a repeated name.
        assert ours == pytest.approx({name: sum(v for n, v in flat(token) if n == name) for name in theirs})


def test_unusual_types_and_large_tokens_read_like_plain_ones():
    unusual = OrderedDict({b"word": np.str_("é"), "n": np.float32(2), "on": np.True_, "tags": ("a", "a")})
    large = {f"{number}" * 50: "x" * 999 for number in range(300)}
    assert spelled([unusual, large]) == [
        {"word:é": 1, "n": 2, "on": 1, "tags:a": 2},
        {f"{key}:{value}": 1 for key, value in large.items()},
    ]


def test_odd_names_survive_pickling():
    odd = ["a:b", "line\nbreak", " ", "nul\0", "\0", "", "汉字"]
    X, y = [[{name: name}] for name in odd], [[name] for name in odd]
    crf = pickle.loads(pickle.dumps(CRF(c2=0.01).fit(X, y)))
    assert set(crf.state_features_) == {(f"{name}:{name}", name) for name in odd}
    assert [list(path) for path in crf.predict(X)] == y


def test_the_same_data_and_threads_give_the_same_model():
    X, y = corpus(2000)
    first = CRF(c1=0.1, n_jobs=2, max_iterations=20).fit(X, y)
    second = clone(first).fit((iter(tokens) for tokens in X), iter(y))
    assert first.state_features_ == second.state_features_


def test_negative_and_large_values_are_learned():
    X = [[{"x": value}] for value in (-9000.0, -4000.0, 2000.0, 3000.0)] + [[]]
    y = [["low"], ["low"], ["high"], ["high"], []]
    crf = CRF().fit(X, y)
    assert crf.state_features_["x", "low"] < 0
    assert [list(path) for path in crf.predict(X)] == y
    assert crf.predict_marginals([[{"x": 1e9, "new": 1}]])[0][0] == pytest.approx({"low": 0, "high": 1})


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([], [], "no training data"),
        ([[]], [[]], "no training data"),
        ([[{"a": 1}]], [["A"], ["B"]], "X has 1 sequences but y has 2"),
        ([[{"a": 1}]], [["A", "B"]], "sequence 0 has 1 tokens but 2 labels"),
        ([[{}], [{}, {"a": float("nan")}]], [["A"], ["A", "B"]], "sequence 1, token 1: feature 'a' is nan"),
        ([[{"a": {"b": 10**400}}]], [["A"]], "feature 'a:b' is inf"),
        ([[{"a": None}]], [["A"]], "sequence 0, token 0: feature 'a' is None"),
        ([[{1: "a"}]], [["A"]], "1 stands where a feature's name must"),
        ([[{"a": "\ud800"}]], [["A"]], "valid Unicode"),
        ([["raw", "words"]], [["A", "B"]], "token 0: the token is 'raw'"),
        (["raw text"], [["A"]], "sequence 0 is a str"),
        ([[{}]] * 5000, [[str(n)] for n in range(5000)], "5,000 different labels"),
    ],
)
def test_bad_data_is_named(X, y, message):
    with pytest.raises(ChainfieldError, match=message):
        CRF().fit(X, y)


@pytest.mark.parametrize("parameter", [{"c1": -1}, {"c2": float("nan")}, {"num_memories": 0}, {"n_jobs": 0}])
def test_bad_parameters_are_refused(parameter):
    with pytest.raises(ChainfieldError, match="Give"):
        CRF(**parameter).fit(*corpus(2))


def test_an_unfitted_model_says_so():
    with pytest.raises(NotFittedError):
        CRF().predict([])


def test_more_weights_than_memory_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "total_memory", lambda: 2**30)
    X, y = [[[f"{n}.{k}" for k in range(50)]] for n in range(1000)], [[str(n)] for n in range(1000)]
    with pytest.raises(ChainfieldError, match=r"50,000,000 weights needs about .* GiB"):
        CRF(all_possible_states=True).fit(X, y)
