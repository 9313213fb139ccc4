"""The estimator against sklearn-crfsuite, and on bad input."""

import inspect
import math
import pickle
import tempfile
from collections import OrderedDict

import numpy as np
import pycrfsuite
import pytest
import sklearn_crfsuite
from feature_dicts import TIGHT, corpus
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn_crfsuite import metrics as peer_metrics

from chainfield import CRF, ChainfieldError, metrics
from chainfield.crfsuite import Trainer
from chainfield.features.dicts import read_in_chunks
from chainfield.runtime import limits


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"c2": 0.05, "all_possible_transitions": True},
        {"c1": 0.3, "c2": 0.1},
        {"max_iterations": 0, "min_freq": -1},
        {"min_freq": 3, "linesearch": "StrongBacktracking"},
        {"c1": 0.1, "c2": 0.1, "all_possible_states": True, "all_possible_transitions": True},
    ],
)
def test_reaches_the_optimum_of_crfsuite(parameters):
    X, y = corpus()
    tight = TIGHT | parameters
    ours, peer = CRF(**tight).fit(X, y), sklearn_crfsuite.CRF(**{"max_iterations": 3000} | tight).fit(X, y)
    assert ours.iterations_[-1].objective == pytest.approx(peer.training_log_.last_iteration["loss"], rel=1e-6)
    assert ours.classes_ == peer.classes_
    assert sorted(ours.attributes_) == sorted(peer.attributes_)
    assert (ours.num_attributes_, ours.size_) == (peer.num_attributes_, peer.size_)
    assert ours.training_log_.featgen_num_features == peer.training_log_.featgen_num_features
    assert ours.score(X, y) == peer.score(X, y)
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
    [chunk] = read_in_chunks([tokens])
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
        ([[{"a": math.inf}]], [["A"]], "sequence 0, token 0: feature 'a' is inf"),
        ([[{"a": [0.5]}]], [["A"]], "give a vector as a NumPy array"),
        ([[{"a": np.ones(2)}, {"a": np.ones(3)}]], [["A", "B"]], "token 1: feature 'a' has 3 numbers, but had 2"),
        ([[{"a": 1}, {}]], [["A", 7]], "sequence 0, token 1: the label is 7"),
        ([[{"a": 1}]], [["\ud800"]], "sequence 0, token 0: the label is"),
        ([[{"a": 1}]], None, "its labels are None"),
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


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"c1": -1}, "c1 is -1"),
        ({"c2": math.nan}, "c2 is nan"),
        ({"num_memories": 0}, "num_memories is 0"),
        ({"max_iterations": 2.5}, "Give a whole number"),
        ({"all_possible_states": "yes"}, "Give True or False"),
        ({"min_freq": math.nan}, "min_freq is nan"),
        ({"n_jobs": 0}, "thread count"),
        ({"algorithm": "adam"}, "Give one of lbfgs"),
        ({"linesearch": "Quick"}, "Quick"),
        ({"algorithm": "ap", "c1": 0.1}, "c1 is not a parameter of ap"),
        ({"gamma": 1}, "choose arow"),
        ({"algorithm": "ap", "edge_features": "word"}, "no edge features"),
        ({"edge_features": "wor"}, "no token has that key"),
        ({"edge_features": "word", "model_filename": "model"}, "cannot hold edge features"),
        ({"early_stopping": True}, "needs dev data"),
        ({"random_state": "seed"}, "random_state is"),
        ({"trainer_cls": pycrfsuite.Trainer}, "subclass of chainfield.crfsuite.Trainer"),
        ({"trainer_cls": type("Own", (Trainer,), {"append": None, "__module__": "own"})}, "Own replaces"),
        ({"model_filename": "no folder/model"}, "cannot write it"),
    ],
)
def test_bad_parameters_are_refused(parameters, message):
    with pytest.raises(ChainfieldError, match=message):
        CRF(**parameters).fit(*corpus(2))


def test_an_unfitted_model_says_so():
    for ask in (lambda crf: crf.predict([]), lambda crf: crf.predict_single([]), lambda crf: crf.state_features_):
        with pytest.raises(NotFittedError, match="Call fit"):
            ask(CRF())


def test_it_has_the_parameters_and_members_of_the_peer():
    ours, theirs = (list(inspect.signature(kind).parameters.values()) for kind in (CRF, sklearn_crfsuite.CRF))
    assert [(one.name, one.default, one.kind) for one in ours[: len(theirs)]] == [
        (one.name, one.default, one.kind) for one in theirs
    ]
    assert {name for name in vars(sklearn_crfsuite.CRF) if name[0] != "_"} <= set(dir(CRF))


OTHER_VALUES = {
    "lbfgs": {"c1": 1, "c2": 3, "num_memories": 1, "epsilon": 0.5, "delta": 0.5, "period": 1, "min_freq": 4},
    "l2sgd": {"c2": 3, "calibration_eta": 0.03, "calibration_rate": 1.1, "calibration_samples": 3, "random_state": 1},
    "ap": {"max_iterations": 2, "epsilon": 0.5, "all_possible_states": True, "all_possible_transitions": True},
    "pa": {"pa_type": 2, "c": 0.01, "error_sensitive": False, "averaging": False},
    "arow": {"variance": 0.1, "gamma": 9},
}


@pytest.mark.parametrize("algorithm", OTHER_VALUES)
def test_parameters_reach_the_trainer_and_a_seed_repeats(algorithm):
    X, y = corpus()

    def weights(**parameters):
        crf = CRF(algorithm, **parameters).fit(X, y)
        return crf.state_features_, crf.transition_features_

    usual = weights()
    assert weights() == usual
    assert [name for name, value in OTHER_VALUES[algorithm].items() if weights(**{name: value}) == usual] == []


def test_searches_and_pickles_work_without_temporary_files(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    X, y = corpus()
    scorer = make_scorer(metrics.flat_f1_score, average="weighted", labels=["L0", "L1"])
    for scoring in (None, scorer):
        search = GridSearchCV(CRF(), {"c2": [1e4, 0.5]}, cv=2, scoring=scoring, error_score="raise").fit(X, y)
        assert search.best_params_ == {"c2": 0.5}
    best = search.best_estimator_
    assert best.tagger_.tag(X[0]) == pickle.loads(pickle.dumps(best)).predict_single(X[0])
    assert not hasattr(clone(best), "classes_")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("length", [1, None])
def test_predictions_serve_as_lists_and_as_the_arrays_of_the_peer(length):
    X, y = ([row[:length] for row in rows] for rows in corpus(9))
    paths, peer = (kind(c2=0.01).fit(X, y).predict(X) for kind in (CRF, sklearn_crfsuite.CRF))
    assert paths == paths.tolist() == np.array(paths).tolist() == pickle.loads(pickle.dumps(paths)) == y
    assert np.array(paths).shape == paths.shape == peer.shape
    assert paths.flatten().tolist() == peer.flatten().tolist()
    assert paths[np.array([3, 1])].tolist() == [paths[3], paths[1]] == [y[3], y[1]]
    assert cross_val_predict(CRF(), X, y, cv=2).shape == peer.shape


def test_a_refit_forgets_the_earlier_model():
    crf = CRF().fit([[["a"]]], [["A"]])
    assert crf.tagger_.labels() == crf.predict_single([["a"]]) == ["A"]
    crf.fit([[["a"]]], [["B"]])
    assert crf.tagger_.labels() == crf.predict_single([["a"]]) == ["B"]


def test_model_filename_is_written_and_read(tmp_path):
    (X, y), path = corpus(), str(tmp_path / "model.crfsuite")
    with pytest.raises(NotFittedError, match="there is no file"):
        CRF(model_filename=path).predict(X)
    paths = CRF(model_filename=path).fit(X, y).predict(X)
    assert paths == CRF(model_filename=path).predict(X) == sklearn_crfsuite.CRF(model_filename=path).predict(X).tolist()
    with pytest.warns(UserWarning, match="no temporary file"):
        CRF(keep_tempfiles=True).fit(X, y)


def test_the_log_scores_dev_data_as_the_peer_does(capsys):
    X, y = corpus(90)
    ours, peer = (
        kind(verbose=kind is CRF, **TIGHT).fit(X[:60], y[:60], X[60:], y[60:]) for kind in (CRF, sklearn_crfsuite.CRF)
    )
    mine, theirs = ours.training_log_.last_iteration, peer.training_log_.last_iteration
    assert theirs.keys() - mine.keys() == {"linesearch_step"}
    for key in ("item_accuracy", "instance_accuracy", "active_features", "feature_norm", "avg_f1", "avg_precision"):
        assert mine[key] == pytest.approx(theirs[key], abs=1e-3)
    assert mine["scores"] == {label: pytest.approx(score, abs=1e-4) for label, score in theirs["scores"].items()}
    assert ours.score(X[60:], y[60:]) == mine["item_accuracy_float"]
    assert capsys.readouterr().out.count("dev accuracy") == mine["num"]


def test_a_label_that_training_never_saw_is_a_miss():
    dev = [[["a"], ["b"]]], [["A", "never seen"]]
    crf = CRF().fit([[["a"], ["b"]]], [["A", "B"]], *dev)
    assert crf.classes_ == ["A", "B"]
    assert crf.score(*dev) == crf.training_log_.last_iteration["item_accuracy"] == 0.5
    assert crf.training_log_.last_iteration["scores"]["never seen"] == (0, 0, 1, 0, 0, 0)


def test_empty_and_one_token_sequences_are_as_they_are_alone():
    X, y = corpus()
    crf, batch = CRF().fit([[], *X], [[], *y]), [[], X[0][:1], [], X[1], [{}]]
    assert crf.state_features_ == pytest.approx(CRF().fit(X, y).state_features_, abs=1e-4)
    assert crf.predict(batch) == list(map(crf.predict_single, batch))
    for table, tokens in zip(crf.predict_marginals(batch), batch, strict=True):
        assert table == list(map(pytest.approx, crf.predict_marginals_single(tokens)))
    assert (crf.predict([]), crf.predict_nbest([[]], 2), crf.predict_entropy([[]])) == ([], [[([], 1.0)]], [0])


@pytest.mark.parametrize(("length", "repeats"), [(128, 1), (129, 1), (2, 4096), (2, 4097)])
def test_one_sequence_gets_the_answers_of_a_batch_at_any_size(length, repeats):
    crf = CRF().fit(*corpus())
    tokens = [[f"word:w{number % 14}"] * repeats for number in range(length)]
    [[(path, probability)]] = crf.predict_nbest([tokens], 1)
    assert crf.predict_single(tokens) == crf.tagger_.tag(tokens) == path
    assert crf.tagger_.probability(path) == pytest.approx(probability, rel=1e-6, abs=0)
    assert crf.predict_marginals_single(tokens) == list(map(pytest.approx, crf.predict_marginals([tokens])[0]))


def test_a_huge_sequence_with_huge_values_has_proper_marginals():
    crf = CRF().fit(*corpus())
    tokens = [{"size": 5000.0 * (n % 3 - 1), "word": "w1"} for n in range(100_000)]
    table = np.array([list(row.values()) for row in crf.predict_marginals_single(tokens)])
    assert np.abs(table.sum(axis=1) - 1).max() < 1e-9
    assert crf.predict_single(tokens) == crf.predict([tokens])[0]


def test_bad_input_to_predict_is_named_and_harms_nothing():
    X, y = corpus()
    crf = CRF().fit(X, y)
    for ask, message in [
        (lambda: crf.predict(["raw text"]), "sequence 0 is a str"),
        (lambda: crf.predict(X[0]), "sequence 0 is a dict"),
        (lambda: crf.predict_single(["raw", "words"]), "token 0: the token is 'raw'"),
        (lambda: crf.predict_single([{}, {"a": None}]), "token 1: feature 'a' is None"),
        (lambda: crf.predict([*X * 30, [{"a": math.nan}]]), "sequence 1800, token 0"),
        (lambda: crf.score(X, y[1:]), "X has 60 sequences but y has 59"),
    ]:
        with pytest.raises(ChainfieldError, match=message):
            ask()
        assert crf.predict_single(X[1]) == crf.predict(X)[1]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("flat_accuracy_score", {}),
        ("flat_precision_score", {"average": "macro"}),
        ("flat_recall_score", {"average": "weighted", "labels": ["L1", "L2"]}),
        ("flat_f1_score", {"average": "macro"}),
        ("flat_fbeta_score", {"beta": 2, "average": "macro"}),
        ("flat_classification_report", {"labels": ["L2", "L1"], "digits": 3}),
        ("sequence_accuracy_score", {}),
    ],
)
def test_flat_metrics_equal_the_peers(name, arguments):
    y = corpus()[1]
    guesses, ours = [sorted(row) for row in y], getattr(metrics, name)
    assert ours(y, guesses, **arguments) == getattr(peer_metrics, name)(y, guesses, **arguments)
    with pytest.raises(ChainfieldError, match="sequence 0 has 1 labels in y_true but 2"):
        ours([["A"], ["A", "B"]], [["A", "A"], ["B"]], **arguments)


def test_sequence_accuracy_counts_sequences_of_equal_length():
    assert metrics.sequence_accuracy_score([["A", "B"], ["A", "B"]], [["A", "B"], ["A", "A"]]) == 0.5


def test_more_weights_than_memory_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "total_memory", lambda: 2**30)
    X, y = [[[f"{n}.{k}" for k in range(50)]] for n in range(1000)], [[str(n)] for n in range(1000)]
    with pytest.raises(ChainfieldError, match=r"50,000,000 weights needs about .* GiB"):
        CRF(all_possible_states=True).fit(X, y)
