"""What the estimator does beyond sklearn-crfsuite, against enumeration and equivalent plain fits."""

import itertools
import math
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pycrfsuite
import pytest
from feature_dicts import TIGHT, corpus

from chainfield import CRF, ChainfieldError
from chainfield.crfsuite import ItemSequence
from chainfield.linear.likelihood import crf_loss


@pytest.fixture(scope="module")
def crf():
    return CRF(c2=2.0).fit(*corpus())


def distribution(crf, tokens):
    """{path: probability}, from the weights that the estimator shows."""
    items, weights = ItemSequence(tokens).items(), {}
    for path in itertools.product(crf.classes_, repeat=len(items)):
        score = 0.0
        for t, item in enumerate(items):
            score += sum(value * crf.state_features_.get((name, path[t]), 0) for name, value in item.items())
            if t:
                step = path[t - 1 : t + 1]
                score += crf.transition_features_.get(step, 0)
                score += sum(value * crf.edge_features_.get((name, *step), 0) for name, value in item.items())
        weights[path] = math.exp(score)
    return given(weights, lambda path: True)


def given(paths, condition):
    kept = {path: weight for path, weight in paths.items() if condition(path)}
    total = sum(kept.values())
    return {path: weight / total for path, weight in kept.items()}


def check_answers(crf, tokens, paths, **rules):
    ranked, batch = sorted(paths, key=paths.get, reverse=True), {name: [rule] for name, rule in rules.items()}
    assert crf.predict([tokens], **batch) == [list(ranked[0])] == [crf.predict_single(tokens, **rules)]
    [best] = crf.predict_nbest([tokens], 3, **batch)
    assert best == [(list(path), pytest.approx(paths[path])) for path in ranked[:3]]
    assert crf.predict_entropy([tokens], **batch) == pytest.approx([-sum(p * math.log(p) for p in paths.values())])
    for t, row in enumerate(crf.predict_marginals_single(tokens, **rules)):
        assert row == pytest.approx({y: sum(p for path, p in paths.items() if path[t] == y) for y in crf.classes_})
    a, b, *_ = crf.classes_
    [found] = crf.predict_span_probabilities([tokens], [[(1, [a, b]), (0, [{a, b}, None, b])]], **batch)
    conditions = lambda path: path[1:3] == (a, b), lambda path: path[0] in (a, b) and path[2] == b
    assert found == pytest.approx([sum(p for path, p in paths.items() if holds(path)) for holds in conditions])


FOUR = next(tokens for tokens in corpus()[0] if len(tokens) == 4)


def test_every_answer_matches_enumeration(crf):
    check_answers(crf, FOUR, distribution(crf, FOUR))


def test_fixed_and_forbidden_labels_condition_every_answer(crf):
    paths = given(distribution(crf, FOUR), lambda y: y[0] in ("L1", "L3") and y[3] == "L2" and y[1] != "L0")
    check_answers(crf, FOUR, paths, allowed=[{"L1", "L3"}, None, None, "L2"], forbidden=[None, "L0", set(), None])


def test_a_set_forbids_everywhere_and_none_nowhere(crf):
    X = corpus(1200)[0]
    assert {label for path in crf.predict(X, forbidden={"L0", "L1"}) for label in path} == {"L2", "L3"}
    paths = crf.predict(iter(X), allowed=({"L1"} if number % 2 else None for number in range(len(X))))
    assert paths[::2] == crf.predict(X[::2])
    assert paths[1::2] == [["L1"] * len(tokens) for tokens in X[1::2]]
    spans = crf.predict_span_probabilities(iter(X), ([(0, ["L1"])] * (n % 2) for n in range(len(X))))
    assert spans[-2:] == [[], [pytest.approx(crf.predict_marginals_single(X[-1])[0]["L1"])]]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda crf: crf.predict([FOUR], allowed=[["L0"]]), "sequence 0 has 4 tokens but 1 labels"),
        (lambda crf: crf.predict([FOUR], allowed=[]), "X has 1 sequences but allowed has 0"),
        (lambda crf: crf.predict([FOUR], forbidden="L0"), "forbidden is 'L0'"),
        (lambda crf: crf.predict_single(FOUR, allowed=[None, "?", None, None]), r"token 1: '\?' is not a label"),
        (lambda crf: crf.predict_single(FOUR, allowed={"L0"}, forbidden={"L0"}), "token 0: no label is left"),
        (lambda crf: crf.predict_span_probabilities([FOUR], [[(3, ["L0", "L0"])]]), "no span of its 4 tokens"),
        (lambda crf: crf.predict_span_probabilities([FOUR], [[(0, "L0")]]), "no span"),
        (lambda crf: crf.predict_nbest([FOUR], -1), "number of paths"),
    ],
)
def test_bad_questions_are_named(crf, ask, message):
    with pytest.raises(ChainfieldError, match=message):
        ask(crf)


def test_partial_labels_minimise_the_marginal_likelihood():
    X = [tokens[:3] for tokens in corpus(12)[0]]
    y = [
        [(label, None, {label, "L0"})[(n + t) % 3] for t, label in enumerate(row[:3])]
        for n, row in enumerate(corpus(12)[1])
    ]
    crf = CRF(**TIGHT).fit(X, y)
    loss = sum(w * w for w in [*crf.state_features_.values(), *crf.transition_features_.values()])
    for tokens, row in zip(X, y, strict=True):
        options = [crf.classes_ if item is None else [item] if isinstance(item, str) else item for item in row]
        loss -= math.log(sum(map(distribution(crf, tokens).get, itertools.product(*options))))
    assert crf.iterations_[-1].objective == pytest.approx(loss, rel=1e-5)
    assert crf.iterations_[-1].gradient_norm < 1e-3


def test_score_skips_unknown_labels_and_takes_any_candidate(crf):
    path = crf.predict_single(FOUR)
    assert crf.score([FOUR], [[None, {path[1], "other"}, path[2], "never seen"]]) == 2 / 3
    assert crf.score([FOUR, FOUR], [path, ["never seen"] * 4], sample_weight=[3, 1]) == 0.75


def test_a_weight_counts_as_repeats():
    X, y = corpus(30)
    counts = [number % 3 for number in range(30)]
    weighted = CRF(**TIGHT).fit(X, y, sample_weight=iter(counts))
    repeated = CRF(**TIGHT).fit(
        *([row for row, n in zip(rows, counts, strict=True) for _ in range(n)] for rows in (X, y))
    )
    assert weighted.state_features_ == pytest.approx(repeated.state_features_, abs=1e-4)


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        ([["A"]], [-1], "sequence 0: its weight is -1"),
        ([["A"]], [math.nan], "its weight is nan"),
        ([["A"]], [1, 1], "X has 1 sequences but sample_weight has 2"),
        ([["A"]], [0], "nothing to learn"),
        ([[None]], None, "nothing to learn"),
        ([[set()]], None, "token 0: the label is set()"),
    ],
)
def test_bad_weights_and_candidates_are_named(y, weights, message):
    with pytest.raises(ChainfieldError, match=message):
        CRF().fit([[{"a": 1}]], y, sample_weight=weights)


def with_vectors(X, spelled_out=False):
    rng = np.random.default_rng(1)
    rows = [[{**token, "v": rng.normal(token["size"], 1, 3).astype(np.float32)} for token in tokens] for tokens in X]
    for tokens in rows:
        tokens[-1]["near"] = {**tokens[-1]["near"], "u": -tokens[0]["v"][:2]}
        for token in tokens if spelled_out else []:
            for own, key in ((token, "v"), (token["near"], "u")):
                if key in own:
                    own[key] = {str(position): float(value) for position, value in enumerate(own[key])}
    return rows


@pytest.mark.parametrize("edge_features", [None, "flag"])
def test_a_warm_start_keeps_what_it_knew_and_gains_features_and_labels(edge_features):
    X, y = corpus()
    crf = CRF(warm_start=True, edge_features=edge_features).fit(X, y)
    before = crf.classes_, crf.state_features_, crf.transition_features_, crf.edge_features_
    X, y = [*with_vectors(X[::-1]), [{"word": "new"}]], [*y[::-1], ["NEW"]]
    crf.set_params(epsilon=1e9).fit(X, y)
    assert (crf.classes_[:-1], crf.state_features_, crf.transition_features_, crf.edge_features_) == before

    crf.set_params(**TIGHT).fit(X, y)
    cold = CRF(edge_features=edge_features, **TIGHT).fit(X, y)
    assert crf.iterations_[0].objective < cold.iterations_[0].objective / 2
    assert crf.state_features_ == pytest.approx(cold.state_features_, abs=5e-4)
    assert crf.state_features_["word:new", "NEW"] > 0


@pytest.mark.parametrize("parameters", [{"c2": 0.001}, {"algorithm": "ap"}])
def test_early_stopping_keeps_the_best_iteration(parameters):
    X, y = corpus(90)
    X, dev = with_vectors(X[:30]), (with_vectors(X[30:]), y[30:])
    crf = CRF(early_stopping=4, **parameters).fit(X, y[:30], *dev)
    accuracies = [info["item_accuracy_float"] for info in crf.training_log_.iterations]
    assert crf.best_iteration_ == np.argmax(accuracies) + 1 == len(accuracies) - 4
    assert crf.score(*dev) == max(accuracies)
    shorter = CRF(max_iterations=crf.best_iteration_, **parameters).fit(X, y[:30])
    assert crf.state_features_ == shorter.state_features_


def test_arrays_are_the_same_as_an_entry_for_each_dimension(tmp_path):
    X, y = corpus()
    arrays, entries = with_vectors(X), with_vectors(X, spelled_out=True)
    dense, sparse = (CRF(all_possible_states=True, **TIGHT).fit(own, y) for own in (arrays, entries))
    assert dense.state_features_ == pytest.approx(sparse.state_features_, abs=2e-4)
    assert isinstance(arrays[0][0]["v"], np.ndarray)
    check_answers(dense, with_vectors([FOUR])[0], distribution(dense, with_vectors([FOUR], True)[0]))

    dense.to_crfsuite(tmp_path / "model")
    peer = pycrfsuite.Tagger()
    peer.open(str(tmp_path / "model"))
    assert (
        list(map(peer.tag, entries)) == dense.predict(arrays) == CRF.from_crfsuite(tmp_path / "model").predict(arrays)
    )


def test_a_sequence_may_be_one_matrix_that_is_reused():
    rng, y = np.random.default_rng(0), corpus(1200)[1]

    def matrices():
        buffer = np.empty((8, 4))
        for row in y:
            buffer[: len(row)] = rng.normal(0, 0.1, (len(row), 4)) + np.eye(4)[[int(label[1]) for label in row]]
            yield buffer[: len(row)]

    crf = CRF().fit(matrices(), y)
    assert crf.attributes_ == [f"vector:{position}" for position in range(4)]
    assert crf.score(matrices(), y) == 1
    with pytest.raises(ChainfieldError, match="token 0: feature 'vector' has 5 numbers, but had 4"):
        crf.predict_single(np.ones((2, 5)))
    with pytest.raises(ChainfieldError, match="sequence 1, token 1: feature 'vector:2' is nan"):
        crf.predict([np.ones((1, 4)), np.array([[0, 0, 0, 0], [0, 0, np.nan, 0]])])


def test_edge_features_learn_what_one_matrix_cannot():
    rng, X, y = np.random.default_rng(0), [], []
    for _ in range(100):
        flips, first = rng.integers(0, 2, 3), rng.integers(2)
        X.append([{"first": str(first)}, *({"flip": str(flip)} for flip in flips)])
        y.append(["AB"[state] for state in np.cumsum([first, *flips]) % 2])
    crf = pickle.loads(pickle.dumps(CRF(edge_features=["flip"]).fit(X, y, X, y)))
    assert CRF().fit(X, y).score(X, y) < 0.9
    assert crf.score(X, y) == crf.training_log_.last_iteration["item_accuracy"] == 1
    assert {key[0] for key in crf.edge_features_} == {"flip:0", "flip:1"}
    crf = CRF(edge_features=["size", "word"]).fit(*corpus())
    check_answers(crf, FOUR, distribution(crf, FOUR))


class Row(list):
    """A list that a weak reference can watch."""


def test_generators_teed_from_one_are_never_held():
    alive, most = weakref.WeakValueDictionary(), 0

    def stream():
        nonlocal most
        for number in range(3000):
            alive[number] = tokens = Row([{"n": str(number % 7)}] * 10)
            most = max(most, len(alive))
            yield tokens, [str(number % 7)] * 10, 1 + number % 2

    X, y, weights = (map(lambda row, k=k: row[k], rows) for k, rows in enumerate(itertools.tee(stream(), 3)))
    crf = CRF(max_iterations=20).fit(X, y, sample_weight=weights)
    assert most < 70  # tee frees its items 57 at a time
    X, y = (map(lambda row, k=k: row[k], rows) for k, rows in enumerate(itertools.tee(stream())))
    assert crf.score(X, y) == 1
    assert most < 600


def test_threads_may_share_one_model(crf):
    X = corpus(300)[0]

    def answers(tokens):
        path = crf.tagger_.tag(tokens)
        return crf.predict_single(tokens), crf.predict([tokens]), crf.tagger_.probability(path)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answers, X)) == list(map(answers, X))


class Tilted(CRF):
    _loss = staticmethod(lambda *arguments: crf_loss(*arguments))

    @staticmethod
    def _adjust_emissions(emissions, offsets, transitions):
        return emissions + 99 * (np.arange(len(transitions)) == 0)


def test_a_subclass_adjusts_every_prediction_and_refuses_what_needs_a_crf(tmp_path):
    X, y = corpus()
    model = Tilted(max_iterations=5).fit(X, y, X, y)
    first = [model.classes_[0]] * 4
    assert model.predict([FOUR])[0] == model.predict_single(FOUR) == model.tagger_.tag(FOUR) == first
    assert model.training_log_.last_iteration["item_accuracy_float"] == model.score(X, y) < 0.5
    for refused in (
        lambda: model.to_crfsuite(tmp_path / "model"),
        lambda: Tilted.from_crfsuite(tmp_path / "model"),
        lambda: Tilted(algorithm="ap").fit(X, y),
        lambda: Tilted(edge_features="word").fit(X, y),
        lambda: Tilted(model_filename=tmp_path / "model").fit(X, y),
    ):
        with pytest.raises(ChainfieldError, match="Tilted is not normalised as a CRF"):
            refused()
