"""Training that starts from an existing tagger."""

from pathlib import Path

import numpy as np
import pytest

from chainfield import ChainfieldError, Document, load, train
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
