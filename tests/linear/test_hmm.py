import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations, product

import numpy as np
import pytest
from enumeration import Enumeration
from hmmlearn.hmm import CategoricalHMM
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from chainfield import HMM, ChainfieldError
from chainfield.errors import DataWarning, InfeasibleError, LimitError

START = [0.5, 0.3, 0.2]
MOVES = [[0.8, 0.1, 0.1], [0.1, 0.7, 0.2], [0.2, 0.1, 0.7]]
COLOURS = [[0.7, 0.1, 0.1, 0.1], [0.1, 0.7, 0.1, 0.1], [0.05, 0.05, 0.5, 0.4]]


@pytest.fixture
def sacks():
    return HMM.from_probabilities(START, MOVES, COLOURS)


def tables(hmm):
    return hmm.start_, hmm.transitions_, hmm.emissions_


def assert_close(ours, theirs, tolerance=1e-10):
    for left, right in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(left, right, rtol=0, atol=tolerance)


def listed(hmm, sequence):
    with np.errstate(divide="ignore"):
        return Enumeration(np.log(hmm.emissions_.T[sequence]), np.log(hmm.transitions_), np.log(hmm.start_))


@pytest.mark.parametrize("moves", [MOVES, [[0.5, 0.5, 0], [0, 0.6, 0.4], [0, 0, 1]]])
def test_every_answer_agrees_with_listing_the_paths(moves):
    hmm, X = HMM.from_probabilities(START, moves, COLOURS), [[0, 3, 1, 2, 2], [1], [2, 0]]
    oracles = [listed(hmm, sequence) for sequence in X]
    assert_close(hmm.log_likelihood(X), [oracle.log_z for oracle in oracles])
    assert_close(hmm.forward(X), [oracle.forward() for oracle in oracles])
    assert_close(hmm.backward(X), [oracle.backward() for oracle in oracles])
    assert_close(hmm.posteriors(X), [oracle.marginals() for oracle in oracles])
    assert hmm.predict(X) == [oracle.paths[oracle.scores.argmax()].tolist() for oracle in oracles]
    for ranked, path, oracle in zip(hmm.nbest(X, 3), hmm.predict(X), oracles, strict=True):
        assert ranked[0][0] == path
        assert_close([score for _, score in ranked], np.sort(oracle.scores)[::-1][:3] - oracle.log_z)
    assert hmm.chain(X[0]).log_partition() == pytest.approx(oracles[0].log_z)


def test_the_likelihoods_of_all_sequences_sum_to_one(sacks):
    assert np.exp(sacks.log_likelihood(product(range(4), repeat=4))).sum() == pytest.approx(1)


@pytest.mark.parametrize("threads", [1, 2])
def test_baum_welch_and_viterbi_agree_with_hmmlearn(threads):
    rng = np.random.default_rng(0)
    start = [rng.dirichlet(np.ones(width), rows) for width, rows in [(17, None), (17, 17), (300, 17)]]
    X = [rng.integers(0, 300, length) for length in rng.integers(1, 120, 400)]
    peer = CategoricalHMM(17, n_features=300, implementation="scaling", init_params="", n_iter=3, tol=-np.inf)
    peer.startprob_, peer.transmat_, peer.emissionprob_ = start
    ours = HMM.from_probabilities(*start, n_jobs=threads).baum_welch(X, iterations=3)
    column, lengths = np.concatenate(X)[:, None], list(map(len, X))
    peer.fit(column, lengths)
    assert_close(tables(ours), (peer.startprob_, peer.transmat_, peer.emissionprob_))
    assert_close(ours.history_, [*peer.monitor_.history, peer.score(column, lengths)], 1e-6)
    peer_paths = np.split(peer.predict(column, lengths), np.cumsum(lengths)[:-1])
    for sequence, path, peer_path in zip(X, ours.predict(X), peer_paths, strict=True):
        # A repeated symbol can make an exact tie, as between the states a a b a and a b a a.
        if path != peer_path.tolist():
            assert sorted(zip(sequence, path, strict=True)) == sorted(zip(sequence, peer_path, strict=True))
            assert ours.chain(sequence).score(path) == pytest.approx(ours.chain(sequence).score(peer_path), abs=1e-11)


def test_counting_adds_the_smoothing_to_every_count():
    X, y = ["ab", "", "b"], ["ST", "", "S"]
    hmm = HMM(smoothing=1).fit(X, y)
    assert (hmm.states_, hmm.symbols_) == (["S", "T"], ["a", "b"])
    assert_close(tables(hmm), [[3 / 4, 1 / 4], [[1 / 3, 2 / 3], [0.5, 0.5]], [[0.5, 0.5], [1 / 3, 2 / 3]]])
    joint = np.log(3 / 4 * 0.5 * 2 / 3 * 2 / 3 * 3 / 4 * 0.5)
    assert hmm.history_ == [pytest.approx(joint + sum(np.log(table).sum() for table in tables(hmm)))]


def test_samples_follow_the_probabilities_and_the_seed(sacks):
    X, y = sacks.sample([8] * 4000, seed=0)
    assert_close(tables(HMM().fit(X, y)), tables(sacks), 0.02)
    assert sacks.sample([5, 0, 2], seed=1) == sacks.sample([5, 0, 2], seed=1) != sacks.sample([5, 0, 2], seed=2)
    assert sacks.sample([]) == ([], [])


@pytest.mark.parametrize("smoothing", [0, 0.01, 5])
def test_the_sacks_are_found_from_colours_alone_and_the_objective_never_falls(sacks, smoothing):
    X, _ = sacks.sample([30] * 500, seed=0)
    hmm = HMM(n_states=3, smoothing=smoothing, n_restarts=2).fit(X)
    assert 3 < len(hmm.history_) <= hmm.max_iterations and np.diff(hmm.history_).min() > -1e-9
    prior = smoothing * sum(np.log(table).sum() for table in tables(hmm))
    assert hmm.history_[-1] == pytest.approx(hmm.score(X) + prior, abs=1e-7)
    assert min(np.abs(hmm.emissions_[list(order)] - COLOURS).max() for order in permutations(range(3))) < 0.05


def test_the_best_restart_is_kept_and_a_seed_repeats(sacks):
    X, _ = sacks.sample([20] * 20, seed=0)
    fits = [HMM(3, n_restarts=count, max_iterations=3, seed=4).fit(X) for count in (1, 3, 10)]
    reached = [hmm.history_[-1] for hmm in fits]
    assert reached == sorted(reached) and reached[0] < reached[-1]
    assert_close(tables(clone(fits[1]).fit(X)), tables(fits[1]), 0)
    assert clone(fits[0]).set_params(seed=5).fit(X).history_ != fits[0].history_


def test_a_mix_of_labelled_and_unlabelled_data_takes_the_step_that_listing_gives():
    X, y = [[0, 1, 1], [1, 2], [2, 0, 1], [0, 2, 2]], [[0, 1, 1], [1, 0], None, [None, 1, None]]
    before, after = (HMM(smoothing=0.5, max_iterations=steps).fit(X, y) for steps in (0, 1))
    counts = [np.full(table.shape, 0.5) for table in tables(before)]
    for sequence, states in zip(X, y, strict=True):
        oracle = listed(before, sequence)
        for token, state in enumerate(states or []):
            oracle.scores[(oracle.paths[:, token] != state) & (state is not None)] = -np.inf
        counts[0] += oracle.marginals()[0]
        counts[1] += oracle.edge_marginals().sum(axis=0)
        np.add.at(counts[2].T, sequence, oracle.marginals())
    assert_close(tables(after), [table / table.sum(axis=-1, keepdims=True) for table in counts])
    assert np.diff(HMM(smoothing=0).fit(X, y).history_).min() > -1e-12


def test_a_state_never_left_or_never_entered_keeps_rows_that_sum_to_one():
    assert HMM(smoothing=0).fit(["ab"], ["ST"]).transitions_.tolist() == [[0, 1], [0.5, 0.5]]
    start = [1, 0, 0], [[0, 1, 0], [0.2, 0.3, 0.5], [0.1, 0.1, 0.8]], [[0.5, 0.5], [0.5, 0.5], [0.9, 0.1]]
    hmm = HMM.from_probabilities(*start).baum_welch([[0, 1]], iterations=4)
    assert_close(tables(hmm), [*start[:2], [[1, 0], [0, 1], [0.9, 0.1]]])
    assert len(hmm.history_) == 5 and hmm.history_[-1] == pytest.approx(0)


def test_an_unseen_symbol_favours_no_state(sacks):
    X = [[0, "new", 0], [0, -1, 0], [0, 4, 0], [0, 0.5, 0], [0, 0]]
    assert sacks.predict(X)[:4] == [[0, 0, 0]] * 4
    assert (sacks.log_likelihood(X) == -np.inf).tolist() == [True] * 4 + [False]
    assert (sacks.log_likelihood([np.array([0, 3] * 5), np.array([4])]) == -np.inf).tolist() == [False, True]
    any_colour = np.exp(sacks.log_likelihood([[0, colour, 0] for colour in range(4)]))
    posteriors = np.average(sacks.posteriors([[0, colour, 0] for colour in range(4)]), axis=0, weights=any_colour)
    assert_close(sacks.posteriors(X[:1]), [posteriors])
    with pytest.raises(ChainfieldError, match="sequence 0 has a symbol that the model lacks"):
        sacks.baum_welch(X)
    sacks.set_params(unseen_probability=0.01)
    assert_close(sacks.log_likelihood(X[:1]), [np.log(0.01 * any_colour.sum())])
    assert np.logaddexp.reduce(sacks.forward(X)[0][-1]) == pytest.approx(sacks.log_likelihood(X)[0])
    assert sacks.baum_welch(X, 2).history_[-1] == pytest.approx(sacks.score(X))
    assert_close(sacks.emissions_.sum(axis=1), np.ones(3))


def test_a_sequence_that_cannot_be_produced_has_likelihood_zero_and_never_converges():
    hmm, X = HMM.from_probabilities([1, 0], np.eye(2), np.eye(2)), [[0, 0], [0, 1, 0], []]
    assert hmm.log_likelihood(X).tolist() == [0, -np.inf, 0]
    assert not np.isnan(np.concatenate(hmm.forward(X) + hmm.backward(X))).any()
    for method in (hmm.predict, hmm.posteriors, hmm.baum_welch):
        with pytest.raises(InfeasibleError, match="sequence 1"):
            method(X)
    assert_close(tables(hmm), [[1, 0], np.eye(2), np.eye(2)])


def test_a_long_sequence_whose_only_path_underflows():
    hmm, X = HMM.from_probabilities([0.5, 0.5], np.eye(2), [[1, 0], [0.01, 0.99]]), [[0] * 99_999 + [1]]
    assert hmm.log_likelihood(X)[0] == pytest.approx(np.log(0.5 * 0.99) + 99_999 * np.log(0.01))
    assert hmm.baum_welch(X, 1).emissions_[1] == pytest.approx([0.99999, 0.00001])


def test_symbols_and_states_are_any_hashables_in_any_container():
    X, y = [[("a", 1), None, "x:\0\n", 2**70]], [[(0, 0), (0, 1), "三", 7]]
    hmm = HMM().fit((iter(row) for row in X), (iter(row) for row in y))
    assert hmm.predict([*X, []]) == [*y, []] and hmm.predict([]) == [] and hmm.score(X, y) == 1
    rows = np.array([[5, 1, 5], [1, 1, 3]])
    fits = [HMM(2).fit(data) for data in (rows, rows.tolist(), rows.astype(np.uint8), rows[:, :, None], rows * 1.0)]
    for other in fits:
        assert other.symbols_ == [1, 3, 5] and other.history_ == fits[0].history_


class Frame:
    """Like a data frame, it converts to an array of its values, but a loop over it gives the names of columns."""

    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return np.array(self.values)

    def __iter__(self):
        return iter(["symbol"])


def test_frames_and_tensors_read_as_their_values(sacks):
    X, y = [[0, 3, 3], [1, 1, 2]], [[0, 1, 1], [1, 1, 0]]
    assert sacks.predict([Frame([[0], [3], [3]])]) == sacks.predict(Frame(X))[:1] == sacks.predict(X[:1])
    assert_close(tables(HMM().fit(Frame(X), map(Frame, y))), tables(HMM().fit(X, y)))
    with pytest.raises(ChainfieldError, match="one column"):
        HMM(2).fit(Frame([[0], [1]]))
    with pytest.raises(ChainfieldError, match="an array or a tensor"):
        HMM(2).fit([[Frame(0), Frame(0)]])


def test_a_column_of_lists_as_hmmlearn_takes_it_is_pointed_out(sacks):
    for learn in (HMM(2).fit, sacks.baum_welch):
        with pytest.warns(DataWarning, match="each sequence has one symbol"):
            learn([[0], [1], [0]])


def test_it_behaves_as_an_estimator(sacks):
    X, y = sacks.sample([10] * 60, seed=0)
    search = GridSearchCV(HMM(n_restarts=1, max_iterations=20), {"n_states": [1, 3]}, cv=2).fit(X)
    assert search.best_params_ == {"n_states": 3}
    hmm = pickle.loads(pickle.dumps(GridSearchCV(HMM(), {"smoothing": [1e6, 0.1]}, cv=2).fit(X, y).best_estimator_))
    assert hmm.smoothing == 0.1
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(hmm.predict, [X] * 6)) == [hmm.predict(X)] * 6
    with pytest.raises(NotFittedError):
        HMM().predict(X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: HMM.from_probabilities([1.2, -0.2, 0], MOVES, COLOURS), r"start\[0\] is 1.2"),
        (lambda: HMM.from_probabilities([0.6, 0.6, -0.2], MOVES, COLOURS), r"start\[2\] is -0.2"),
        (lambda: HMM.from_probabilities([np.nan, 0, 1], MOVES, COLOURS), "is nan"),
        (lambda: HMM.from_probabilities([0.33] * 3, MOVES, COLOURS), "start sums to 0.99"),
        (lambda: HMM.from_probabilities(START, np.transpose(MOVES), COLOURS), "row . of transitions sums"),
        (lambda: HMM.from_probabilities(START, MOVES, np.transpose(COLOURS)), "emissions has shape"),
        (lambda: HMM.from_probabilities(START, MOVES, [[1], [0.5, 0.5], [1]]), "equal length"),
        (lambda: HMM.from_probabilities(START, MOVES, COLOURS, symbols="aabc"), "4 symbols"),
        (lambda: HMM().fit([[0]]), "n_states=3"),
        (lambda: HMM(3).fit(["ab"], ["ST"]), "y names 2"),
        (lambda: HMM(2).fit([[]]), "no training data"),
        (lambda: HMM(2).fit("abc"), "list of sequences"),
        (lambda: HMM(2).fit({"name": [0, 1]}), "list of sequences"),
        (lambda: HMM(2).fit(["ab"]).score(["ab"], [None]), "no labelled token"),
        (lambda: HMM(2).fit([0, 1]), r"X\[0\] is 0"),
        (lambda: HMM(2).fit(np.zeros((9, 1), int)), "one column"),
        (lambda: HMM(2).fit([[{"word": "a"}]]), "hashable"),
        (lambda: HMM(2).fit([[np.nan]]), "NaN"),
        (lambda: HMM().fit(["ab", "a"], ["ST"]), "2 sequences but y has 1"),
        (lambda: HMM().fit(["ab"], ["S"]), "2 symbols but 1 states"),
        (lambda: HMM(0).fit(["ab"]), "n_states is 0"),
        (lambda: HMM(2, smoothing=np.nan).fit(["ab"]), "smoothing is nan"),
        (lambda: HMM(2).fit(["ab"]).baum_welch(["ab"], -1), "iterations is -1"),
        (lambda: HMM(2).fit(["ab"]).sample(5), r"\[5\] for one"),
    ],
)
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises(ChainfieldError, match=message):
        call()


def test_probabilities_that_users_assign_are_checked(sacks):
    sacks.emissions_ = np.full((3, 2), 0.5)
    with pytest.raises(ChainfieldError, match="a column for each"):
        sacks.predict([[3]])


def test_a_model_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr("chainfield.runtime.limits.total_memory", lambda: 2**28)
    with pytest.raises(LimitError, match="GiB"):
        HMM(4000).fit([range(10_000)])
