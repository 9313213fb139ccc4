"""Estimators that a release pickled open in every later one, and new pickles name nothing that may move."""

import io
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

from chainfield import CRF, train
from chainfield.errors import ModelFileError

FITTED = ["crf", "edges", "vectors", "online", "crfsuite", "memm", "hmm"]


@pytest.fixture(scope="module")
def stored(repository):
    path = repository / "tests/fixtures/estimators-0.2.0.pickle"
    return pickle.loads(path.read_bytes()), json.loads(path.with_suffix(".json").read_text("utf-8"))


def marginals(name, estimator, X):
    if name == "hmm":
        return estimator.posteriors([[token["word"] for token in tokens] for tokens in X])
    if name == "vectors":
        X = [[{**token, "v": np.array([token["size"], -1.0])} for token in tokens] for tokens in X]
    return [[list(token.values()) for token in tokens] for tokens in estimator.predict_marginals(X)]


def copy_and_modules(value):
    """A copy made through a pickle, and the modules of ours that the pickle names."""
    modules = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    copy = Recorder(io.BytesIO(pickle.dumps(value))).load()
    return copy, {module for module in modules if module.startswith("chainfield")}


@pytest.mark.parametrize("name", FITTED)
def test_old_and_new_pickles_give_the_answers_of_the_release(stored, name):
    estimators, expected = stored
    copy, modules = copy_and_modules(estimators[name])
    assert modules <= {"chainfield", "chainfield.crfsuite"}
    for estimator in (estimators[name], copy):
        found = np.concatenate(marginals(name, estimator, expected["X"]))
        np.testing.assert_allclose(found, np.concatenate(expected["marginals"][name]), atol=1e-12)
    assert copy.get_params() == estimators[name].get_params()


def test_the_record_of_training_survives(stored):
    old = stored[0]["crf"]
    copy, _ = copy_and_modules(old)
    assert (copy.training_log_, copy.iterations_) == (old.training_log_, old.iterations_)
    assert copy.training_log_.last_iteration["scores"]["B"].f1 == 1
    assert copy_and_modules(stored[0]["edges"])[0].edge_features_ == stored[0]["edges"].edge_features_


def test_old_estimators_train_again(stored):
    estimators, expected = stored
    for name in ("unfitted", "crf"):
        copy = copy_and_modules(estimators[name])[0].set_params(warm_start=True)
        assert copy.fit(expected["X"], expected["y"]).score(expected["X"], expected["y"]) == 1


def test_an_old_pickle_opens_before_anything_is_imported(repository):
    program = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb'))['memm'].classes_)"
    command = [sys.executable, "-c", program, repository / "tests/fixtures/estimators-0.2.0.pickle"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "['O', 'B', 'I']\n"


def test_a_newer_state_asks_for_an_upgrade():
    with pytest.raises(ModelFileError, match="Upgrade"):
        CRF().__setstate__({**CRF().__getstate__(), "_state_version": 99})


def test_a_taggers_pickle_names_only_its_public_class(repository):
    tagger = train(repository / "examples/entities.jsonl")
    copy, modules = copy_and_modules(tagger)
    assert modules == {"chainfield"}
    assert (
        copy.tag("Alan Turing left Oslo", confidence=True).spans
        == tagger.tag("Alan Turing left Oslo", confidence=True).spans
    )
