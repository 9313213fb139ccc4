"""What programs written for python-crfsuite and sklearn-crfsuite rely on, beyond training and tagging."""

import pickle

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

from chainfield import CRF, MEMM, scorers
from chainfield.crfsuite import Tagger

X, Y = [[{"word": "a"}, {"word": "b"}], [{"word": "b"}]] * 3, [["A", "B"], ["B"]] * 3


@pytest.mark.parametrize("scorer", [scorers.flat_accuracy, scorers.sequence_accuracy])
def test_scorers(scorer):
    assert cross_val_score(CRF(c2=0.01), X, Y, cv=3, scoring=scorer).tolist() == [1, 1, 1]


@pytest.mark.parametrize("method", ["dump", "info", "labels"])
@pytest.mark.parametrize("error", [RuntimeError, ValueError])
def test_a_closed_tagger(method, error):
    with pytest.raises(error, match="not opened"):
        getattr(Tagger(), method)()


@pytest.mark.parametrize("kind", [CRF, MEMM])
def test_a_tagger_pickles_with_its_model(kind):
    tagger = kind().fit(X, Y).tagger_
    copy = pickle.loads(pickle.dumps(tagger))
    assert (copy.tag(X[0]), copy.probability(Y[0])) == (tagger.tag(X[0]), tagger.probability(Y[0]))
    with pytest.raises(RuntimeError):
        pickle.loads(pickle.dumps(Tagger())).info()


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
def test_a_generator_as_the_seed(generator):
    first, second = (CRF("l2sgd", random_state=generator(1), max_iterations=3).fit(X, Y) for _ in range(2))
    assert first.state_features_ == second.state_features_ != {}
