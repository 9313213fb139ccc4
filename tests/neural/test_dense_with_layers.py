"""Nested spans and several columns, with pretrained vectors and a frozen encoder."""

import numpy as np
import pytest

from chainfield import Document, distill, load, train
from chainfield.errors import ChainfieldError

CITIES = ["Oslo", "Lima", "New York"]
SPANS = [(7, 23, "ORG"), (19, 23, "LOC")]


def nested():
    documents = []
    for city in CITIES * 12:
        documents.append(
            Document.from_text(f"we met the Bank of {city}", [(7, 19 + len(city), "ORG"), (19, 19 + len(city), "LOC")])
        )
        documents.append(Document.from_text(f"{city} is far", [(0, len(city), "LOC")]))
    return documents


@pytest.mark.parametrize("source", ["vectors", "encoder"])
def test_nested_spans(encoder, source, tmp_path):
    train(nested(), threads=1, **{source: encoder}).save(tmp_path / "model")
    teacher = load(tmp_path / "model")
    assert teacher.model.dense[0].matrix[:, len(teacher.labels) :].any()
    for tagger in (teacher, distill(teacher, [one.without_annotation() for one in nested()], threads=1)):
        assert [(span.start, span.end, span.label) for span in tagger.tag("we met the Bank of Lima").spans] == SPANS
    unmoved = train(nested()[:2], from_=tmp_path / "model", max_iterations=0, threads=1)
    before, after = (tagger.tag("we met the Bank of Lima", confidence=True).spans for tagger in (teacher, unmoved))
    assert [span.confidence for span in after] == pytest.approx([span.confidence for span in before], abs=1e-4)


@pytest.mark.parametrize("source", ["vectors", "encoder"])
def test_several_columns(encoder, travel, source, tmp_path):
    plain = travel(40)
    words, tags = ([column[rows] for rows in plain.sentences] for column in (plain.tokens, plain.tags))
    joined = [
        [f"Short={len(word) < 4}\t{tag}" for word, tag in zip(*pair, strict=True)]
        for pair in zip(words, tags, strict=True)
    ]
    data = Document.from_sentences(words, joined)
    train(data, label="size,ner", threads=1, **{source: encoder}).save(tmp_path / "model")
    teacher = load(tmp_path / "model")
    sums = [table.sum(axis=0) for _, table in teacher.model.contributions(data, range(len(data)))]
    np.testing.assert_allclose(sums, teacher.model.scores([data])[0].emissions, atol=1e-3)
    for tagger in (teacher, distill(teacher, data, threads=1)):
        assert tagger.evaluate(data).columns["ner"].overall.f1 == 1.0


@pytest.mark.parametrize("model", ["window", "bilstm", "transformer"])
def test_networks_refuse_nested_spans(encoder, model):
    with pytest.raises(ChainfieldError, match="cannot learn"):
        train(nested(), model=model, encoder=encoder if model == "transformer" else None)


def test_a_network_learns_several_columns_whole(encoder):
    data = Document.from_sentences([["Anna", "sang"]] * 20, [["PROPN\tB-PER", "VERB\tO"]] * 20)
    assert train(data, label="pos,ner", model="window", threads=1).evaluate(data).accuracy == 1.0
