"""Training that starts from an existing tagger."""

import json
from pathlib import Path

import numpy as np
import pytest

from chainfield import ChainfieldError, Document, export, load, train
from chainfield.data.corpus import Origin, read_labelled
from chainfield.errors import DataWarning

FIXTURES = Path(__file__).parent / "fixtures"
NAMES = [f"N{a}{b}{c}" for a in "aeiou" for b in "klmnprst" for c in "aeiou"]


def texts(pattern, label, names):
    start = pattern.index("{")
    return [Document.from_text(pattern.format(name), [(start, start + len(name), label)]) for name in names]


PEOPLE = texts("We met {} at the old mill by the river today.", "PER", NAMES)
DRUGS = texts("Take two {} with water.", "DRUG", [f"{name.lower()}zol" for name in NAMES[:20]])


def found(tagger, text):
    return [(text[span.start : span.end], span.label) for span in tagger.tag(text).spans]


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    path = tmp_path_factory.mktemp("from") / "people.model"
    train(PEOPLE, threads=1).save(path)
    return path


def test_it_learns_a_new_label_and_keeps_the_old_without_its_data(people, tmp_path):
    train(DRUGS, from_=people, threads=1).save(tmp_path / "m")
    tagger = load(tmp_path / "m")
    assert found(tagger, "Take two abazol with water.") == [("abazol", "DRUG")]
    assert found(tagger, "We met Zora at the old mill.") == [("Zora", "PER")]
    assert found(tagger, "we met naka at the old mill.") == [("naka", "PER")]
    assert {"B-PER", "B-DRUG"} <= set(tagger.origin.tags)


@pytest.mark.parametrize("text", ["We met Naka at noon.", "WE MET NAKA"])
def test_before_any_step_it_is_the_earlier_model(people, text):
    unmoved = train(PEOPLE[:3], from_=people, max_iterations=0, threads=1)
    before, after = (tagger.chain([Document.from_text(text)]).marginals() for tagger in (load(people), unmoved))
    assert np.allclose(before, after)


def test_it_goes_on_from_a_model_of_format_1():
    earlier = load(FIXTURES / "format1-words.model")
    data = earlier.tag("Ada Lovelace was born in London.", confidence=True)
    unmoved = train(data, from_=FIXTURES / "format1-words.model", max_iterations=0, threads=1)
    assert np.allclose(unmoved.tag(data.text, confidence=True).confidences, data.confidences)


@pytest.mark.parametrize("name", ["format1-memm", "format2-nested", "format2-vectors", "format2-wapiti"])
def test_before_any_step_every_kind_is_as_it_was(name):
    earlier, text = load(FIXTURES / f"{name}.model"), json.loads((FIXTURES / f"{name}.json").read_text())["text"]
    before = earlier.tag(text, confidence=True)
    data = Document.from_sentences([before.tokens], [before.tags])
    after = train(data, from_=FIXTURES / f"{name}.model", max_iterations=0, threads=1).tag(text, confidence=True)
    assert after.tags == before.tags and np.allclose(after.confidences, before.confidences)
    assert [span.confidence for span in after.spans] == pytest.approx([span.confidence for span in before.spans])


def test_a_nested_model_learns_new_inner_spans_and_keeps_the_old():
    data = [Document.from_text(f"Go to Ann {name} Park.", [(6, 19, "LOC"), (6, 14, "PER")]) for name in NAMES[:20]]
    data += [Document.from_text("The Bank of Peru closed.", [(4, 16, "ORG"), (12, 16, "LOC")])]
    tagger = train(data, from_=FIXTURES / "format2-nested.model", threads=1)
    assert found(tagger, "Go to Ann Zora Park.") == [("Ann Zora Park", "LOC"), ("Ann Zora", "PER")]
    assert found(tagger, "The Bank of Cuba closed.") == [("Bank of Cuba", "ORG"), ("Cuba", "LOC")]


def test_new_combinations_of_columns_leave_the_scores_of_the_old_ones():
    path, words = FIXTURES / "format2-columns.model", ["birds", "jumped"]
    data = Document.from_sentences([["a", "dog"]] * 9, [["DET\t_", "NOUN\tNumber=Sing"]] * 9)
    before = load(path).tag(words, nbest=5).alternatives[0]
    unmoved = train(data, from_=path, label="upos,feats", max_iterations=0, threads=1)
    after = {tuple(one.tags): one.probability for one in unmoved.tag(words, nbest=100).alternatives[0]}
    ratios = [after[tuple(one.tags)] / one.probability for one in before]
    assert np.allclose(ratios, ratios[0])
    tagger = train(data, from_=path, label="upos,feats", threads=1)
    assert tagger.tag(["a", "dog"]).tags == data.tags[:2]
    with pytest.raises(ChainfieldError, match="--label upos,feats"):
        train(Document.from_sentences([["a"]], [["DET"]]), from_=path)


def test_a_model_of_vectors_learns_a_label_and_keeps_its_table(tmp_path):
    with pytest.warns(UserWarning, match="keeps the vectors"):
        train(DRUGS, from_=FIXTURES / "format2-vectors.model", vectors="unread", threads=1).save(tmp_path / "m")
    tagger = load(tmp_path / "m")
    assert found(tagger, "Take two abazol with water.") == [("abazol", "DRUG")]
    assert found(tagger, "Alan Turing moved to Rome.") == [("Alan Turing", "PER"), ("Rome", "LOC")]


@pytest.mark.parametrize("template", ["U0:%x[0,0]\nB1:%x[0,0]\nB\n", "u0:%x[0,0]\n*1:%x[-1,0]\nb\n"])
def test_a_model_of_a_template_keeps_its_features_and_their_names(template, tmp_path):
    (tmp_path / "template").write_text(template)
    old = Document.from_sentences([["the", "cat"], ["cats", "purr"]] * 5, [["D", "N"], ["N", "V"]] * 5)
    new = Document.from_sentences([["the", "big", "dog"]] * 5, [["D", "A", "N"]] * 5)
    train(old, template=tmp_path / "template", threads=1).save(tmp_path / "old")
    unmoved = train(old, from_=tmp_path / "old", template=tmp_path / "template", max_iterations=0, threads=1)
    assert np.allclose(unmoved.chain([old]).marginals(), load(tmp_path / "old").chain([old]).marginals())
    tagger = train(new, from_=tmp_path / "old", threads=1)
    export(tagger, tmp_path / "exported", to="wapiti")
    assert tagger.tag(new).tags == new.tags and tagger.tag(["cats", "purr"]).tags == ["N", "V"]
    assert np.allclose(load(tmp_path / "exported").chain([old]).marginals(), tagger.chain([old]).marginals())


def test_a_model_of_ready_attributes_goes_on(tmp_path):
    for name, text in {"old": "D\tthe\nN\tcat\n\n", "new": "N\tdog\nV\tran\n\n"}.items():
        (tmp_path / f"{name}.crfsuite").write_text(text * 5)
    train(tmp_path / "old.crfsuite", threads=1).save(tmp_path / "m")
    tagger = train(tmp_path / "new.crfsuite", from_=tmp_path / "m", threads=1)
    assert tagger.evaluate([tmp_path / "old.crfsuite", tmp_path / "new.crfsuite"]).accuracy == 1
    assert sorted(tagger.model.named_weights()[0].states.tolist()) == ["cat", "dog", "ran", "the"]


def test_a_model_of_layout_goes_on(tmp_path):
    path = FIXTURES.parent / "fields/fixtures/format1-layout.model"
    record = json.loads(path.with_suffix(".json").read_text())
    page = {key: record[key] for key in ("tokens", "bboxes", "tags", "width", "height")}
    (tmp_path / "page.jsonl").write_text(json.dumps(page))
    [document] = read_labelled(tmp_path / "page.jsonl", None, None, Origin())
    unmoved = train(tmp_path / "page.jsonl", from_=path, max_iterations=0, threads=1)
    assert np.allclose(unmoved.chain([document]).marginals(), load(path).chain([document]).marginals())


def test_it_keeps_its_lists_and_rules_and_takes_new_features(tmp_path):
    for name, text in {"old": "Naka\n", "new": "/\\w+zol/\n", "rules": "mill\tPLACE\n"}.items():
        (tmp_path / name).write_text(text)
    train(PEOPLE[:20], lexicon=tmp_path / "old", rules=tmp_path / "rules", threads=1).save(tmp_path / "m")
    lengths = lambda tokens: [{"length": str(len(token))} for token in tokens]  # noqa: E731
    tagger = train(DRUGS, from_=tmp_path / "m", lexicon=tmp_path / "new", features=lengths, threads=1)
    assert found(tagger, "We met Naka at the old mill.") == [("Naka", "PER"), ("mill", "PLACE")]
    names, weights = next(tagger.model.contributions(tagger.tag("nakazol"), range(1)))
    assert {"lexicon2.place[0]=only", "length:7"} <= {
        name for name, row in zip(names, weights, strict=True) if row.any()
    }


def test_with_no_data_it_only_changes_the_rules(people, tmp_path):
    (tmp_path / "first").write_text("mill\tPLACE\n")
    (tmp_path / "second").write_text("old\tAGE\n")
    train(from_=people, rules=tmp_path / "first").save(tmp_path / "m")
    tagger = train(from_=tmp_path / "m", rules=tmp_path / "second")
    assert found(tagger, "We met Naka at the old mill.") == [("Naka", "PER"), ("old", "AGE")]
    assert "B-PLACE" not in tagger.origin.tags


def test_unmarked_spans_of_an_old_label_are_pointed_out(people):
    with pytest.warns(DataWarning, match="finds 1 PER"):
        train([*DRUGS, Document.from_text("We met Naka at the old mill.")], from_=people, threads=1)


def test_what_cannot_go_on_is_refused(people):
    with pytest.raises(ChainfieldError, match="not of the kind"):
        train(Document.from_sentences([["the", "cat"]], [["DET", "NOUN"]]), from_=people)
    with pytest.raises(ChainfieldError, match="--from needs a CRF"):
        train(DRUGS, from_=FIXTURES / "format1-hmm.model")
    with pytest.raises(ChainfieldError, match="Leave out --model"):
        train(DRUGS, from_=people, model="memm")
    with pytest.raises(ChainfieldError, match="--from does not apply"):
        train(DRUGS, from_=people, model="hmm")


def test_a_new_span_with_a_stop_in_it_stays_whole(people):
    tagger = train(PEOPLE[:1] + texts("Ask {} for it.", "ORG", ["Yahoo! Japan"] * 10), from_=people, threads=1)
    assert found(tagger, "Ask Yahoo! Japan for it.") == [("Yahoo! Japan", "ORG")]


@pytest.mark.parametrize("kind", ["window", "bilstm", "transformer"])
def test_a_network_takes_rules(kind, tmp_path):
    pytest.importorskip("transformers")
    (tmp_path / "rules").write_text("mill\tPLACE\n")
    train(from_=FIXTURES / f"format1-{kind}.model", rules=tmp_path / "rules").save(tmp_path / "m")
    assert load(tmp_path / "m").tag(["the", "mill"]).tags[1].endswith("PLACE")
