"""Features that are summed once for each word must give what the plain list of every token's features gives."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from chainfield import Document, train
from chainfield.document import WORD, Column
from chainfield.errors import ChainfieldError
from chainfield.features.defaults import named
from chainfield.features.derived.columns import DerivedColumns
from chainfield.features.templates import Templates
from chainfield.features.word_templates import WordTemplates
from chainfield.linear.examples import Examples, Pairs
from chainfield.linear.objective import Objective
from chainfield.models.linear import word_scores
from chainfield.native.fingerprints import FingerprintIndex

SPECS = [f"{view}[{offset}]" for view in ("lower", "shape", "suffix3") for offset in (-2, 0, 1)]
TEMPLATES = [("bias",), *map(named, [*SPECS, "prefix1[2]", "lower[-1] lower[0]", "lower[0] shape[0]"])]


def random_sentences(seed, count):
    rng = np.random.default_rng(seed)
    words = ["".join(rng.choice(list("abAЯ1-"), rng.integers(1, 6))) for _ in range(count)]
    return [[words[min(rank, count) - 1] for rank in rng.zipf(1.3, rng.integers(1, 9))] for _ in range(count)]


def as_text(sentences):
    return "\n".join(map(" ".join, sentences))


@pytest.fixture(scope="module")
def tagger():
    documents = []
    for seed in range(4):
        text = as_text(random_sentences(seed, 150))
        spans = [(at, at + 1, "X") for at in range(1, len(text) - 1) if text[at - 1 : at + 2] in (" A ", " a ", " Я ")]
        documents.append(Document.from_text(text, [*spans, (0, text.index(" "), "Y")][: len(spans) or 1]))
    return train(documents, max_iterations=8, threads=1)


def listed_emissions(model, documents, chain=0):
    return model.weights[chain].emissions(model.sources[0].features(documents, model.index.find))


@pytest.mark.parametrize("table_bytes", [1, 20_000, 10**7])
def test_kept_scores_are_those_of_the_listed_features_however_few_are_kept(tagger, monkeypatch, table_bytes):
    documents = [tagger.tokenized(Document.from_text(as_text(random_sentences(seed, 12)))) for seed in range(10, 40)]
    whole = replace(tagger.model).scores(documents)[0].emissions
    assert np.allclose(whole, listed_emissions(tagger.model, documents), atol=1e-12) and whole.any()

    monkeypatch.setattr(word_scores, "_TABLE_BYTES", table_bytes)
    model = replace(tagger.model)
    with ThreadPoolExecutor(4) as pool:
        one_by_one = list(pool.map(lambda document: model.scores([document])[0].emissions, documents))
    assert np.array_equal(np.concatenate(one_by_one), whole)
    most_words = max(map(len, documents))
    assert model._word_scorers[0]._table.size <= 3 + most_words + table_bytes // 200


def test_words_that_python_hashes_alike_are_kept_apart(tagger):
    narrow = "An"
    wide = narrow.encode().decode(f"utf-16-{sys.byteorder[0]}e")
    assert hash(narrow) == hash(wide)
    documents = [Document.from_sentences([[narrow], [wide]])]
    emissions = replace(tagger.model).scores(documents)[0].emissions
    assert np.allclose(emissions, listed_emissions(tagger.model, documents), atol=1e-12)
    assert not np.allclose(*emissions)


def test_a_word_is_known_by_its_characters_whatever_its_class(tagger):
    class Folded(str):
        def __hash__(self):
            return hash(self.lower())

    words, model = ["a", "A", "an", "An"], replace(tagger.model)
    folded = model.scores([Document.from_sentences([list(map(Folded, words))])])[0].emissions
    assert np.allclose(folded, listed_emissions(model, [Document.from_sentences([words])]), atol=1e-12)


def test_a_word_that_is_refused_leaves_the_kept_scores_right(tagger):
    documents = [tagger.tokenized(Document.from_text("Zed met Yve"))]
    model = replace(tagger.model)
    with pytest.raises(ChainfieldError, match="not valid Unicode"):
        model.scores([Document.from_sentences([["Zed", "\ud800", "Yve"]])])
    assert np.allclose(model.scores(documents)[0].emissions, listed_emissions(model, documents), atol=1e-12)


def test_several_chains_are_scored_in_one_pass(tagger):
    first = tagger.model.weights[0]
    kept = first.pairs.labels < 2
    second = replace(first, pairs=first.pairs.where(kept), states=-first.states[kept], transitions=np.zeros((2, 2)))
    model = replace(tagger.model, weights=(first, second))
    documents = [tagger.tokenized(Document.from_text(as_text(random_sentences(9, 20))))]
    for chain, scores in enumerate(model.scores(documents)):
        assert np.allclose(scores.emissions, listed_emissions(model, documents, chain), atol=1e-12)


def test_training_on_bundles_has_the_same_pairs_loss_and_gradient():
    sentences, index, rng = random_sentences(0, 1500), FingerprintIndex(), np.random.default_rng(0)
    columns = {WORD: Column.of(word for sentence in sentences for word in sentence)}
    bounds, by_word = np.cumsum([0, 0, *map(len, sentences)]), WordTemplates(TEMPLATES, DerivedColumns())
    assert by_word.offsets.tolist() == [0, -2, 1] and len(by_word.of_tokens.templates) == 2
    listed = Templates(TEMPLATES).features(columns, bounds, index.add)
    bundles = by_word.bundles(columns, bounds, index.add)
    bundled = replace(by_word.of_tokens.features(columns, bounds, index.add), bundles=bundles)
    labels = rng.integers(0, 5, bounds[-1]).astype(np.int32)
    pairs = Pairs.seen(Examples(listed, len(index), 5, labels))
    point = rng.normal(0, 0.3, len(pairs) + 25)

    def evaluated(features, threads):
        examples, gradient = Examples(features, len(index), 5, labels), np.empty(len(point))
        assert np.array_equal(Pairs.seen(examples).codes(5), pairs.codes(5))
        objective = Objective(examples, pairs, np.ones((5, 5), bool), threads, reproducible=True)
        return np.concatenate([[objective(point, gradient)], gradient, objective.curvatures()])

    assert np.allclose(evaluated(bundled, 1), evaluated(listed, 1), rtol=1e-5, atol=2e-3)
    assert np.allclose(evaluated(bundled.without_bundles(), 1), evaluated(listed, 1), rtol=1e-5, atol=2e-3)
    assert np.array_equal(evaluated(bundled, 1), evaluated(bundled, 3))
