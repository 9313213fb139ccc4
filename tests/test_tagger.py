from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from chainfield import ChainfieldError, Document, Span, train
from chainfield.document import Column
from chainfield.labels import Scheme

SENTENCES = [["to", "New", "York"], ["from", "Oslo", "to", "Los", "Angeles"]]
TAGS = [["O", "B-CITY", "I-CITY"], ["O", "B-CITY", "O", "B-CITY", "I-CITY"]]


@pytest.fixture(scope="module")
def tagger():
    return train(Document.from_sentences(SENTENCES * 3, TAGS * 3))


def test_spans_point_into_the_original_text(tagger):
    document = tagger.tag("  to New\u00a0 York\r\n\nfrom Oslo")
    assert document.spans == [Span(5, 14, "CITY"), Span(22, 26, "CITY")]
    assert [document.tokens[rows] for rows in document.sentences] == [["to", "New", "York"], ["from", "Oslo"]]


@pytest.mark.parametrize("nothing", ["", " \n", []])
def test_no_text_has_no_tags(tagger, nothing):
    document = tagger.tag(nothing)
    assert (document.tokens, document.tags, document.spans) == ([], [], [])


@pytest.mark.parametrize("name", ["IOB1", "IOB2", "BIOES", "BILOU", "BMES"])
@pytest.mark.parametrize("template", [None, "U:%x[0,0]"])
def test_predictions_are_well_formed_in_the_users_scheme(write, name, template):
    rng, scheme = np.random.default_rng(0), Scheme(name)
    bounds = np.arange(0, 601, 6)
    tags = scheme.respell(Column.of(rng.choice(["O", "B-x", "I-x", "I-x", "I-y"], 600).tolist()), bounds)
    # Each word is its own tag, so shuffled words ask for ill-formed sequences.
    tagger = train(Document({"word": tags}, bounds, tags), template=template and write("template", template))
    predicted = tagger.tag(Document({"word": Column(tags.values, rng.permutation(tags.codes))}, bounds))
    assert predicted.tags == list(scheme.respell(predicted.labels, bounds))
    assert len(set(predicted.tags)) >= 4


def test_a_tag_never_seen_is_a_miss(tagger):
    evaluation = tagger.evaluate(Document.from_sentences([["from", "Oslo"]], [["O", "B-NEW"]]))
    assert (evaluation.accuracy, evaluation.types["NEW"].recall, evaluation.overall.f1) == (0.5, 0, 0)


def test_threads_share_a_tagger(tagger):
    with ThreadPoolExecutor(4) as pool:
        assert [document.tags for document in pool.map(tagger.tag, SENTENCES * 50)] == TAGS * 50


@pytest.mark.parametrize(
    ("data", "message"),
    [([], "no training data"), (Document.from_sentences([["a"]]), "no tags"), ([["a", "b"]], "no path")],
)
def test_bad_training_data_is_named(data, message):
    with pytest.raises(ChainfieldError, match=message):
        train(data)


def test_chunking_reaches_crfsuites_objective_and_score(corpora, capsys):
    folder = corpora / "chunk-en"
    tagger = train(folder / "train.txt", template=folder / "chunking.template", c1=0, c2=1, verbose=True)
    objective = float(capsys.readouterr().err.split("objective")[-1].split()[0].replace(",", ""))
    assert objective == pytest.approx(12769.03, rel=1e-4)
    assert tagger.evaluate(folder / "test.txt").overall.f1 >= 0.935


@pytest.mark.parametrize("model", ["crf", "memm", "hmm"])
@pytest.mark.parametrize("seed", [0, 1])
def test_a_seed_is_refused_where_nothing_is_random(repository, model, seed):
    with pytest.raises(ChainfieldError, match="--seed does not apply"):
        train(repository / "examples/pos-ru.conll", model=model, seed=seed)
