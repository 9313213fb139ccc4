"""Templates on integers give the features that expanding them as text would."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chainfield import CRF, ChainfieldError, load, train
from chainfield.document import Column
from chainfield.features.crfpp import read_template
from chainfield.features.templates import Cell, Templates
from chainfield.native.fingerprints import FingerprintIndex, fingerprint_strings

# Two lines share a name, so a word has the same feature on either side, as in CRF++.
LINES = ["U00:%x[-3,0]", "U00:%x[2,0]", "U1:%x[-1,0]/%x[0,1]!", "U2%x[0,0]%x[1,0]", "U"]


def expand(sentence, token):
    def cell(match):
        row = token + int(match[1])
        if 0 <= row < len(sentence):
            return sentence[row][int(match[2])]
        return f"_B{row}" if row < 0 else f"_B+{row - len(sentence) + 1}"

    return [re.sub(r"%x\[(-?\d+),(\d+)\]", cell, line) for line in LINES]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "template"
    path.write_bytes("\r\n".join(["\ufeff# comment", *LINES, "", "B "]).encode())
    return path


word = st.sampled_from(["a", "a/", "/a", "aa", "", "я", "_B-1", "\0"])


@given(st.lists(st.lists(st.tuples(word, word), max_size=5), min_size=1, max_size=4), st.sampled_from([1, 200]))
def test_fingerprints_are_those_of_the_expanded_lines(template, sentences, copies):
    expected = [name for sentence in sentences for token in range(len(sentence)) for name in expand(sentence, token)]
    rows = [row for sentence in sentences * copies for row in sentence]
    columns = {"word": Column.of(row[0] for row in rows), "1": Column.of(row[1] for row in rows)}
    index, bounds = FingerprintIndex(), np.cumsum([0, *map(len, sentences * copies)])
    features = Templates(read_template(template, 2).unigrams).features(columns, bounds, index.add)
    assert np.array_equal(index.fingerprints[features.attributes], fingerprint_strings(expected * copies)[:, 0])
    assert len(index) == len(set(expected))


def test_a_view_with_nothing_to_say_gives_no_feature():
    templates = Templates([("s=", Cell("word", "suffix3", 0))])
    features = templates.features({"word": Column.of(["at", "cat", "CAT"])}, np.array([0, 3]), FingerprintIndex().add)
    assert (features.starts.tolist(), features.attributes.tolist()) == ([0, 0, 1, 2], [0, 0])


def test_a_template_trains_the_model_that_its_dicts_do(template, write):
    rng = np.random.default_rng(0)
    sentences = [rng.choice(["a", "b", "c"], (rng.integers(1, 6), 3)).tolist() for _ in range(40)]
    corpus = write("train.data", "\n".join("".join(" ".join(row) + "\n" for row in rows) for rows in sentences))
    X = [[expand(rows, token) for token in range(len(rows))] for rows in sentences]
    crf = CRF(all_possible_transitions=True).fit(X, [[row[2] for row in rows] for rows in sentences])
    weights = train(corpus, template=template).model.weights[0]
    assert np.allclose(np.sort(weights.states), sorted(crf.state_features_.values()), atol=2e-3)
    assert np.allclose(np.sort(weights.transitions, axis=None), sorted(crf.transition_features_.values()), atol=2e-3)


def test_without_a_bare_b_there_are_no_transitions(write):
    tagger = train(write("a.conll", "a X\nb Y\n"), template=write("template", "U:%x[0,0]"))
    assert not tagger.model.weights[0].transitions.any()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("U0:%x[0,0]\nX1:%x[0,0]", "line 2: .* is no template"),
        ("U0:%x[0]", "line 1: .* broken macro"),
        ("\nU0:%x[0,2]", "line 2: the data has no column 2"),
        ("U0:%x[99999,0]", "too far"),
        ("# nothing\n", "no U line"),
    ],
)
def test_a_bad_template_is_named(write, text, message):
    with pytest.raises(ChainfieldError, match=f"bad.template.*{message}"):
        read_template(write("bad.template", text), 2)


def test_a_b_line_with_a_macro_makes_transitions_depend_on_the_word(write, tmp_path):
    # `s` keeps the last label and `f` flips it, which no feature of one label can say.
    rng, text = np.random.default_rng(0), ""
    for _ in range(30):
        words = rng.choice(["s", "f"], 6)
        text += "go 0\n" + "".join(map("{} {}\n".format, words, np.cumsum(words == "f") % 2)) + "\n"
    corpus = write("train.data", text)
    train(corpus, template=write("edges", "U:%x[0,0]\nB:%x[0,0]"), c1=0.01).save(tmp_path / "model")
    assert load(tmp_path / "model").tag(["go", *"fssffsf"]).tags == list("01110110")
    assert train(corpus, template=write("plain", "U:%x[0,0]\nB")).evaluate(corpus).accuracy < 0.9
    assert train(corpus, template=write("only", "B:%x[0,0]")).evaluate(corpus).accuracy == 1


@pytest.mark.parametrize(("name", "least"), [("basenp", 0.9), ("chunking", 0.85), ("seg", 0.7), ("JapaneseNE", 0.85)])
def test_the_examples_of_crfpp_train_and_tag(corpora, name, least):
    folder, encoding = corpora / "formats/crfpp" / name, "euc-jp" if name == "JapaneseNE" else None
    tagger = train(folder / "train.data", template=folder / "template", encoding=encoding, c2=0.125)
    assert tagger.evaluate(folder / "test.data", encoding=encoding).accuracy > least
