"""The HMM and the MEMM as a tagger's model, and `compare`."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

from chainfield import ChainfieldError, Document, load, train
from chainfield.comparison import compare
from chainfield.document import Column
from chainfield.errors import ModelFileError
from chainfield.runtime import store

CITIES = Document.from_sentences(
    [["to", "New", "York"], ["to", "Oslo", "now"], ["Rio", "de", "Janeiro", "is", "far"], []],
    [["O", "B-CITY", "I-CITY"], ["O", "B-CITY", "O"], ["B-CITY", "I-CITY", "I-CITY", "O", "O"], []],
)
KINDS = pytest.mark.parametrize("kind", ["hmm", "memm"])


@KINDS
def test_spans_are_learned_and_survive_saving(kind, tmp_path):
    tagger = train([CITIES] * 3, model=kind)
    assert tagger.evaluate(CITIES).overall.f1 == 1
    tagger.save(tmp_path / "model")
    text = Document.from_sentences([["York", "Bergen", "", "de"], [], ["New"]])
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(tagger))):
        assert copy.kind == kind
        assert np.array_equal(copy.chain([text]).marginals(), tagger.chain([text]).marginals())
    assert tagger.tag("").tags == []


def test_a_memm_is_normalised_over_well_formed_paths_as_it_was_in_training(write, capsys):
    assert train(CITIES, model="memm").chain([CITIES]).log_partition() == pytest.approx(0, abs=1e-9)
    # With a template the objective is the plain penalised likelihood.
    tagger = train(CITIES, model="memm", template=write("template", "U0:%x[0,0]\nB\n"), c1=0, c2=0.5, verbose=True)
    chain = tagger.chain([CITIES])
    assert chain.log_partition() == pytest.approx(0, abs=1e-9)
    weights, gold = tagger.model.weights[0], tagger.labels.encode(CITIES.labels, CITIES.sentence_bounds)
    objective = 0.5 * ((weights.states**2).sum() + (weights.transitions**2).sum()) - chain.score(gold).sum()
    assert f"objective {objective:.2f}" in capsys.readouterr().err.splitlines()[-1]


def test_an_hmm_gives_no_probability_to_ill_formed_steps():
    tagger = train(CITIES, model="hmm")
    scores, rules = tagger.model.scores([CITIES])[0], tagger.labels.constraints
    assert np.exp(scores.start + rules.start).sum() == pytest.approx(1)
    onward = np.exp(scores.transitions + rules.transitions).sum(axis=1) + np.exp(scores.end + rules.end)
    assert onward == pytest.approx(1)


def test_an_hmm_guesses_unknown_words_from_suffix_shape_and_case():
    words = {"VERB": "walking talking singing", "ADV": "slowly badly sadly", "NUM": "12 7 305", "NAME": "Ann Kelly Bo"}
    pairs = [(word, tag) for tag, own in words.items() for word in own.split()]
    tagger = train(Document.from_sentences([[word] for word, _ in pairs], [[tag] for _, tag in pairs]), model="hmm")
    new = {"jumping": "VERB", "oddly": "ADV", "88": "NUM", "Sally": "NAME", "WALKING": "VERB"}
    assert {word: tagger.tag([word]).tags[0] for word in new} == new


def test_an_hmms_emissions_are_its_levels_of_counts_smoothed_in_turn():
    tagger = train(Document.from_sentences([["a", "a", "a", "b"]], [["X", "X", "Y", "Y"]]), model="hmm")
    levels, shares = tagger.model.levels["word"], np.array([0.5, 0.5])
    estimate, of_both, of_a = shares, np.array([2 / 3, 1 / 3 + 1]), np.array([2.0, 1.0])
    for level in levels:
        if not any(view.startswith("suffix") and view != "suffix1" for view in level.views):
            counts = of_a / 3 if "suffix1" in level.views else of_both if level.each_word_once else of_a
            estimate = (counts + 2 * level.strength * estimate) / (counts.sum() + 2 * level.strength)
    [emissions] = tagger.model.scores([Document.from_sentences([["a"]])])[0].emissions
    assert np.exp(emissions) * shares == pytest.approx(estimate)


def test_an_hmm_reads_the_other_columns():
    def document(extra, tags):
        plain = Document.from_sentences([["w"]] * len(extra), [[tag] for tag in tags])
        return replace(plain, columns={**plain.columns, "1": Column.of(extra)})

    tagger = train(document("ppqq", ["P", "P", "Q", "Q"]), model="hmm")
    assert tagger.tag(document("qp", ["P", "P"])).tags == ["Q", "P"]
    with pytest.raises(ChainfieldError, match="needs column 1"):
        tagger.tag("w")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda file: file.arrays["pair_weights"].fill(-1),
        lambda file: file.arrays["transitions"].fill(-1),
        lambda file: file.arrays["pair_labels"].fill(999),
        lambda file: file.arrays["attributes"].fill(1),
        lambda file: file.arrays.update(ends=np.zeros((2, 1))),
        lambda file: file.settings["model"].update(step_smoothing=0),
        lambda file: file.settings["model"].update(levels=[]),
        lambda file: file.settings["model"].update(levels=[["word", [[["nothing"], 1, True]]]]),
        lambda file: file.settings["model"].update(levels=[["word", [[["text"], 0, True]]]]),
    ],
)
def test_an_hmms_file_is_checked(spoil, tmp_path):
    train(CITIES, model="hmm").save(tmp_path / "model")
    with store.opened(tmp_path / "model") as contents:
        spoil(contents)
    store.save(tmp_path / "model", contents)
    with pytest.raises(ModelFileError, match="damaged"):
        load(tmp_path / "model")


@pytest.mark.parametrize(
    ("kind", "corpus", "least"), [("hmm", "en", 0.926), ("hmm", "ru", 0.923), ("memm", "en", 0.942)]
)
def test_accuracy_on_parts_of_speech(corpora, kind, corpus, least):
    folder = corpora / f"pos-{corpus}"
    assert train(folder / "train.conllu", model=kind).evaluate(folder / "test.conllu").accuracy >= least


def test_compare_reports_what_train_and_eval_would(chainfield, repository, write, tmp_path):
    corpus, test = repository / "examples/pos-ru.conll", write("test.conll", "Три\tNUM\nсиних\tADJ\nкита\tPRON\n")
    outcomes = json.loads(chainfield("compare", corpus, test, "--json").stdout)
    assert list(outcomes) == ["hmm", "memm", "crf"]
    for kind, outcome in outcomes.items():
        tagger = train(corpus, model=kind)
        tagger.save(tmp_path / "model")
        assert (outcome["measure"], outcome["score"]) == tagger.evaluate(test).headline
        assert outcome["size_bytes"] == (tmp_path / "model").stat().st_size
        assert outcome["training_seconds"] > 0 and outcome["tokens_per_second"] > 0


def test_compare_scores_spans_and_refuses_what_it_cannot_read_again(tmp_path):
    assert next(compare(iter([CITIES]), iter([CITIES]))).measure == "F1"
    for test, message in [("-", "only once"), (tmp_path / "none.conll", "none.conll"), ([], "no test data")]:
        with pytest.raises(ChainfieldError, match=message):
            next(compare(CITIES, test))


def test_compare_says_which_data_only_a_crf_learns_from(write):
    record = '{"lines": [{"text": "Total 5", "bbox": [0, 0, 9, 9]}], "fields": {"total": "5"}}\n'
    for path in (write("data.crfsuite", "A\tx\n"), write("data.jsonl", record)):
        with pytest.raises(ChainfieldError, match="line 1: only a CRF learns"):
            next(compare(path, path))


@KINDS
def test_characters_are_tagged_with_confidences_and_alternatives(kind, write):
    tagger = train(write("words.txt", "我 参加 面试\n我 喜欢 面试\n他 参加 比赛\n" * 3), format="segmented", model=kind)
    document = tagger.tag("他喜欢比赛", confidence=True, nbest=2)
    assert [document.text[span.start : span.end] for span in document.spans] == ["他", "喜欢", "比赛"]
    assert all(0.5 < span.confidence <= 1 for span in document.spans) and len(document.alternatives[0]) == 2


def test_an_hmm_refuses_options_that_mean_nothing_to_it():
    with pytest.raises(ChainfieldError, match="--c2 does not apply to --model hmm"):
        train(CITIES, model="hmm", c2=1.0)


def test_a_memm_takes_a_feature_function_and_refuses_transition_features(write, tmp_path):
    def lengths(tokens):
        return [{"length": len(token)} for token in tokens]

    train(CITIES, model="memm", features=lengths).save(tmp_path / "model")
    assert load(tmp_path / "model", features=lengths).chain([CITIES]).log_partition() == pytest.approx(0, abs=1e-9)
    with pytest.raises(ChainfieldError, match="only a CRF takes transition features"):
        train(CITIES, model="memm", template=write("template", "U0:%x[0,0]\nB0:%x[0,0]\n"))
