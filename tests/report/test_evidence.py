"""The numbers on the page, against the model's own."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from chainfield import train
from chainfield.data import formats
from chainfield.document import Document
from chainfield.models.interface import Model, Scores
from chainfield.models.linear.model import LinearModel
from chainfield.report import explain_html
from chainfield.report.decisions import decisions
from chainfield.report.tables import ChainTables
from chainfield.report.transitions import heat_map


@dataclass
class Opaque(Model):
    """A model with scores and nothing else: a start, an end, and a transition matrix for each token."""

    label_count: int
    columns = ("word",)
    contents = None

    def scores(self, documents):
        normal, tokens, labels = np.random.default_rng(0).normal, sum(map(len, documents)), self.label_count
        shapes = (tokens, labels), (tokens, labels, labels), labels, labels
        return [Scores(*(normal(size=shape) for shape in shapes))]


@pytest.fixture(scope="module", params=["plain", "spans", "opaque", "memm", "hmm", "window"])
def tagged(request, russian, names, train_on):
    if request.param == "plain":
        return russian, russian.tag("Три дня лил дождь. Три паркет и мой окна, Иван!\nДа")
    tagger = names
    if request.param == "opaque":
        tagger = replace(names, model=Opaque(len(names.labels)))
    elif request.param != "spans":
        if request.param == "window":
            pytest.importorskip("torch")
        tagger = train_on("Ada/B-PER Byron/I-PER lived/O in/O Rome/B-LOC", "Alan/B-PER went/O", model=request.param)
    return tagger, tagger.tag("Ada went to New York.\nIn Rome Ada Byron lived\nParis")


def explained(tagger, document):
    return list(decisions(tagger, document, ChainTables.of(tagger, document), range(len(document))))


def summed_weights(model, document):
    return [weights.sum(axis=0) for _, weights in model.contributions(document, range(len(document)))]


@pytest.mark.parametrize("tagged", ["plain", "spans"], indirect=True)
def test_the_named_features_add_up_to_the_emissions(tagged):
    tagger, document = tagged
    emissions = tagger.model.scores([document])[0].emissions
    assert np.abs(emissions).max(axis=1).min() > 0
    np.testing.assert_allclose(summed_weights(tagger.model, document), emissions, atol=1e-9)
    assert "other" not in [row.name for decision in explained(tagger, document) for row in decision.remainder]


def test_a_template_is_spelled_as_crfpp_spells_it(write):
    template = write("t.template", "U0:%x[-2,0]/%x[0,1]\nU1:%x[1,0]\nU1:%x[1,0]\nB\n")
    tagger = train(write("t.conll", "a x P\nb y Q\n\nb y Q\na y P\n"), template=template, threads=1)
    document = Document.from_sentences([["a", "b"], ["b"]])
    document = replace(document, columns={**document.columns, "1": Document.from_sentences([[*"xyy"]]).columns["word"]})
    [source] = tagger.model.sources
    assert [[name for name, _ in token] for token in source.named_features(document, range(3))] == [
        ["U0:_B-2/x", "U1:b", "U1:b"],
        ["U0:_B-1/y", "U1:_B+1", "U1:_B+1"],
        ["U0:_B-2/y", "U1:_B+1", "U1:_B+1"],
    ]
    np.testing.assert_allclose(summed_weights(tagger.model, document), tagger.model.scores([document])[0].emissions)


def test_the_evidence_adds_up_to_the_odds_against_the_runner_up(tagged):
    tagger, document = tagged
    chain, labels = tagger.chain([document]), tagger.labels.names
    rows = zip(explained(tagger, document), chain.marginals(), chain.viterbi()[0], strict=True)
    for token, (decision, marginals, chosen) in enumerate(rows):
        rival = labels.index(decision.runner_up)
        assert decision.label == labels[chosen] != decision.runner_up
        assert marginals[rival] == pytest.approx(np.delete(marginals, chosen).max())
        own = decision.features + decision.remainder
        emissions = tagger.model.scores([document])[0].emissions[token, [chosen, rival]]
        np.testing.assert_allclose(np.sum([row.weights for row in own], axis=0), emissions, atol=1e-5)
        odds = pytest.approx(np.log(marginals[chosen] / marginals[rival]), abs=1e-6)
        assert sum(row.lead for row in own + decision.context) == odds == decision.log_odds


@pytest.mark.parametrize("tagged", ["memm"], indirect=True)
def test_what_no_feature_explains_is_called_other(tagged):
    tagger, document = tagged
    assert explained(tagger, document)[0].remainder[-1].name == "other"
    assert "“Other” is the part" in explain_html(tagger, document)


def test_ready_attributes_count_by_their_values(write):
    path = write("items.txt", "P\tw=a\tsize:2.5\nQ\tw=b\tsize:-1\n\nQ\tw=b\nP\tw=c\tsize:3\n\n")
    tagger = train(path, format="crfsuite", threads=1)
    [document] = formats.read(path, "crfsuite", formats.ReadRequest(labelled=False))
    np.testing.assert_allclose(summed_weights(tagger.model, document), tagger.model.scores([document])[0].emissions)
    page = explain_html(tagger, document, sentences=(2, 2))
    assert page.count("<article") == 2 and "<code>w=<bdi>c</bdi>" in page and "<bdi>a</bdi>" not in page
    assert "Transitions" in explain_html(tagger)


def test_a_feature_function_has_its_features_named(train_on):
    def lengths(tokens):
        return [{"size": len(token) / 2, "long": "yes" if len(token) > 2 else "no"} for token in tokens]

    tagger = train_on("a/S horse/L", "zebra/L is/S", features=lengths)
    document = Document.from_sentences([["an", "ox"], [], ["a", "mouse"]])
    emissions = tagger.model.scores([document])[0].emissions
    [(names, weights)] = tagger.model.contributions(document, range(3, 4))
    assert weights[names.index("size")].any() and "long:yes" in names
    np.testing.assert_allclose(weights.sum(axis=0), emissions[3])


def test_every_kind_of_model_gets_a_page(tagged):
    tagger, document = tagged
    page, has_features = explain_html(tagger, document), isinstance(tagger.model, LinearModel)
    assert page.count("<article") == len(document) and page.count("<svg") == len(document.sentences)
    assert ("<code>" in page) == has_features
    assert explain_html(tagger).count('scope="row"') == len(tagger.labels)


def test_links_are_the_edge_marginals(tagged):
    tagger, document = tagged
    edges = tagger.chain([document]).edge_marginals()[1:]
    tokens, *labels = np.indices(edges.shape).reshape(3, -1)
    inside = ~np.isin(tokens + 1, document.sentence_bounds)
    asked = tuple(axis[inside] for axis in (tokens, *labels))
    np.testing.assert_allclose(ChainTables.of(tagger, document).link_probabilities(*asked), edges[asked], atol=1e-9)


def test_a_label_with_no_rival(train_on):
    tagger = train_on("a/X b/X")
    assert [decision.runner_up for decision in explained(tagger, tagger.tag("a c"))] == [None, None]
    assert "Every other label is forbidden" in explain_html(tagger, "a c")


def test_transitions_that_vary_are_averaged_within_sentences(russian):
    tagger = replace(russian, model=Opaque(len(russian.labels)))
    document = Document.from_sentences([["a", "b"], ["c", "d", "e"]])
    shown = heat_map(tagger, document, None)
    expected = tagger.model.scores([document])[0].transitions[[1, 3, 4]].mean(axis=0)
    np.testing.assert_allclose([[score for score, _ in row] for row in shown.cells], expected)
    assert "for two unknown words" in explain_html(tagger)
