"""Spans that lie inside others, cross them, or share their words."""

import json
import pickle
import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from thread_ranks import on_ranks

from chainfield import Document, check, distill, load, pick, tag_files, train
from chainfield.data.alignment import as_tagged_tokens
from chainfield.data.tokenize import Tokenizer
from chainfield.errors import ChainfieldError, DataWarning, LimitError
from chainfield.jobs.train import train_shard
from chainfield.jobs.training_job import TrainingJob
from chainfield.models.nested.layers import layers_of, triples
from chainfield.models.options import Options
from chainfield.report import explain_html

PLACES = ["Peru", "Chad", "Laos", "New Zealand", "Mali", "Fiji"]
TEXT = "Yesterday the head of the Bank of Laos spoke ."
SPANS = [("head of the Bank of Laos", "JOB"), ("Bank of Laos", "ORG"), ("Laos", "LOC")]


def marked(text, *spans):
    return Document.from_text(text, [(text.index(part), text.index(part) + len(part), label) for part, label in spans])


def quoted(document):
    return [(document.text[span.start : span.end], span.label) for span in document.spans]


def news(count=60):
    choose, documents = random.Random(0).choice, []
    for _ in range(count):
        place, start = choose(PLACES), choose(["Yesterday", "Today", "Then"])
        bank, job = f"Bank of {place}", f"head of the Bank of {place}"
        documents += [
            marked(f"{start} the {job} spoke .", (job, "JOB"), (bank, "ORG"), (place, "LOC")),
            marked(f"{start} the {bank} closed .", (bank, "ORG"), (place, "LOC")),
            marked(f"{start} it rained in {place} .", (place, "LOC")),
        ]
    return documents


@pytest.fixture(scope="module")
def tagger():
    return train(news())


def test_every_layer_is_found_and_saved(tagger, tmp_path):
    tagger.save(tmp_path / "m")
    for copy in (tagger, load(tmp_path / "m"), pickle.loads(pickle.dumps(tagger))):
        assert quoted(copy.tag(TEXT)) == SPANS
    assert tagger.tag(TEXT).tags == ["O", "O", "B-JOB", *["I-JOB"] * 5, "O", "O"]
    assert list(map(quoted, tagger.tag_all(["", TEXT, "it rained", TEXT]))) == [[], SPANS, [], SPANS]
    assert quoted(tagger.tag(TEXT.lower())) == [(part.lower(), label) for part, label in SPANS]
    assert tagger.tag("").spans == [] and len(tagger.chain([Document.from_text(TEXT)])) == 1


def test_eval_counts_all_spans(tagger):
    score = tagger.evaluate(marked(TEXT, *SPANS[:2], ("Bank", "LOC"))).overall
    assert (score.correct, score.predicted, score.gold) == (2, 3, 3)
    assert tagger.evaluate(tagger.tag(TEXT)).overall.gold == 3


def test_a_threshold_keeps_just_the_spans_that_reach_it(tagger):
    text = "Then a head of Bank of Zog spoke in New Laos and the Bank of Peru ."
    spans = tagger.tag(text, confidence=True, min_confidence=0.05).spans
    assert len({span.confidence for span in spans}) > 2
    for least in (span.confidence - 1e-9 for span in spans):
        expected = [replace(span, confidence=None) for span in spans if span.confidence >= least]
        assert tagger.tag(text, min_confidence=least).spans == expected


def test_alternatives_have_their_inner_spans(tagger):
    tagged = tagger.tag(f"{TEXT}\n\n{TEXT}", nbest=3)
    assert [span for ranking in tagged.alternatives for span in ranking[0].spans] == tagged.spans


@pytest.mark.parametrize("template", [None, "U0:%x[0,0]\nU1:%x[-1,0]\nB\nB1:%x[0,0]\n"])
def test_crossing_spans_and_two_labels_on_the_same_words(write, template):
    def sentence(place):
        spans = [(f"mayor of {place}", "JOB"), (f"{place} City", "CITY"), (f"{place} City", "PLACE"), (place, "LOC")]
        return f"the mayor of {place} City spoke", spans

    documents = [
        marked(text, *random.Random(n).sample(spans, 4)) for n, (text, spans) in enumerate(map(sentence, PLACES * 8))
    ]
    crossing = train(documents, template=template and write("template", template))
    text, spans = sentence("Mali")
    assert sorted(quoted(crossing.tag(text))) == sorted(spans)


def test_too_few_crossing_spans_are_named():
    stray = marked("the Bank of Peru closed .", ("Bank of Peru", "ORG"), ("Peru closed", "EVENT"))
    with pytest.warns(DataWarning, match=r"too rare to learn \(1\)"):
        assert quoted(train([*news(), stray]).tag(TEXT)) == SPANS


def test_flat_data_has_one_chain_and_nesting_leaves_it_alone(tagger):
    flat = train([replace(document, spans=document.spans[:1]) for document in news()])
    assert not flat.has_nested_spans
    text = [Document.from_text("Then a head of Bank of Zog spoke")]
    np.testing.assert_allclose(flat.chain(text).marginals(), tagger.chain(text).marginals(), atol=1e-9)


@given(st.sets(st.tuples(st.integers(0, 7), st.integers(1, 4), st.sampled_from("AB")), max_size=14))
def test_layers_hold_each_span_once_and_none_that_overlap(shapes):
    spans = {(start, start + length, label) for start, length, label in shapes}
    document = Document.from_text("x " * 12, [(2 * start, 2 * end - 1, label) for start, end, label in spans])
    tagged = as_tagged_tokens([document], Tokenizer(), keeps_nested=True)
    for whole_sentences in (True, False):
        layers, left_out = layers_of(tagged, whole_sentences)
        found = [span for layer in layers for span in triples(layer)]
        assert set(found) <= spans and len(set(found)) + left_out == len(found) + left_out == len(spans)
        assert all((layer.ends[:-1] <= layer.starts[1:]).all() for layer in layers)
        assert not (whole_sentences and left_out)


def test_too_many_layers_are_refused():
    with pytest.raises(LimitError, match="lie on one another"):
        train([Document.from_text("a b", [(0, 1, f"T{number}") for number in range(40)])])


@pytest.mark.parametrize("model", ["hmm", "memm"])
def test_other_kinds_refuse(model):
    with pytest.raises(ChainfieldError, match="180 of 360 spans overlap"):
        train(news(), model=model)


@pytest.mark.parametrize("to", ["jsonl", "doccano", "labelstudio", "brat", "records"])
def test_span_formats_keep_every_layer(tagger, write, tmp_path, to):
    tag_files(tagger, write("in.txt", TEXT), tmp_path / "out", to=to)
    written = "".join(path.read_text() for path in [tmp_path / "out", *(tmp_path / "out").glob("*")] if path.is_file())
    assert all(label in written for _, label in SPANS)


def test_a_record_of_tokens_gets_its_inner_spans(tagger, write, tmp_path):
    tag_files(tagger, write("in.jsonl", json.dumps({"tokens": TEXT.split()})), tmp_path / "out")
    assert [span["label"] for span in json.loads((tmp_path / "out").read_text())["spans"]] == ["JOB", "ORG", "LOC"]


@pytest.mark.parametrize("to", ["columns", "conllu", "inline", "csv"])
def test_other_formats_say_what_they_leave_out(tagger, write, tmp_path, to):
    with pytest.warns(DataWarning, match=r"inside another.* \(2\)"):
        tag_files(tagger, write("in.txt", TEXT), tmp_path / "out", to=to)
    written = (tmp_path / "out").read_text()
    assert "JOB" in written and "LOC" not in written


def test_a_table_of_texts_keeps_every_layer(tagger, write, tmp_path):
    tag_files(tagger, write("in.csv", f"id,text\n1,{TEXT}\n"), tmp_path / "out")
    assert all(label in (tmp_path / "out").read_text() for _, label in SPANS)


def test_pick_says_what_it_leaves_out(tagger, tmp_path):
    with pytest.warns(DataWarning, match="inside another"):
        pick(tagger, Document.from_text(TEXT), count=1, output=tmp_path / "out", to="columns")


def test_check_finds_a_missing_inner_span():
    texts = [replace(one, raw_text=f"{one.text} on day {number}") for number, one in enumerate(news())]
    texts[3] = replace(texts[3], spans=texts[3].spans[:2])
    assert check(texts, folds=2, threads=1).suspects[0].line == 4


def test_explain_marks_every_layer(tagger):
    assert explain_html(tagger, TEXT).count("<mark") == 3


def test_a_student_learns_the_layers(tagger, tmp_path):
    raw = [document.without_annotation() for document in news()]
    for _ in range(2):  # the second time, the teacher's scores come from the cache
        assert quoted(distill(tagger, raw, gold=news(2), cache=tmp_path / "cache").tag(TEXT)) == SPANS


def test_ranks_agree_even_if_one_has_no_inner_spans():
    documents = sorted(news(20), key=lambda document: len(document.spans))[:40]
    shared = on_ranks(2, lambda ranks: train_shard(documents, TrainingJob(Options(), threads=1, ranks=ranks)))[0]
    text = "Then the Bank of Laos closed ."
    alone, together = (one.tag(text, confidence=True).spans for one in (train(documents), shared))
    assert len(alone) == 2
    assert [span.confidence for span in together] == pytest.approx([span.confidence for span in alone], abs=1e-3)
