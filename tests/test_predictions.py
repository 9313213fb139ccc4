"""Scores of whole records, and of predictions that come with no model."""

import json

import pytest

from chainfield import ChainfieldError, convert, evaluate_predictions, tag_files, train
from chainfield.errors import DataWarning


@pytest.mark.parametrize(("format", "name"), [("jsonl", "gold.jsonl"), ("columns", "gold.conll"), ("csv", "gold.csv")])
@pytest.mark.filterwarnings("ignore::chainfield.errors.DataWarning")
def test_a_tagged_file_scores_as_its_model_does(repository, tmp_path, format, name):
    gold, tagged = tmp_path / name, tmp_path / f"tagged-{name}"
    convert(repository / "examples/entities.jsonl", gold, to=format)
    tagger = train(gold, max_iterations=3)
    tag_files(tagger, gold, tagged)
    expected, scored = tagger.evaluate(gold), evaluate_predictions(tagged, gold)
    assert 0 < expected.overall.f1 < 1
    assert (scored.types, scored.wholly_right) == (expected.types, expected.wholly_right)


def test_the_command_counts_whole_sentences_and_ill_formed_spans(chainfield, write):
    write("gold.conll", "a B-X\nb I-X\n\nc I-X\nd O\n\ne B-Y\n\nf B-Y\n")
    write("found.conll", "a B-X\nb O\n\nc B-X\nd O\n\ne B-Y\n\nf B-Y\n")
    scores = json.loads(chainfield("eval", "--predictions", "found.conll", "gold.conll", "--json").stdout)
    assert (scores["f1"], scores["records"], scores["wholly_right"], scores["ill_formed_gold"]) == (0.75, 4, 0.75, 1)


def test_plain_tags(write):
    gold = write("gold.conll", "a DET\nb NOUN\n\nc VERB\n")
    scores = evaluate_predictions(write("found.conll", "a NOUN\nb DET\n\nc VERB\n"), gold)
    assert (scores.accuracy, scores.wholly_right) == (1 / 3, 0.5)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("found.conll", "a B-X\nz O\n", "line 2: .* has 'z' in place of 'b'"),
        ("found.conll", "a B-X\n", "1 tokens, but"),
        ("found.jsonl", '{"text": "a b", "spans": []}', "one file has tokens"),
    ],
)
def test_files_that_do_not_match(write, name, text, message):
    with pytest.raises(ChainfieldError, match=message):
        evaluate_predictions(write(name, text), write("gold.conll", "a B-X\nb O\n"))


@pytest.mark.parametrize("name", ["gold.csv", "gold.jsonl"])
def test_several_columns_score_as_their_model_does(write, tmp_path, name):
    def labelled(path, *rows):
        if name.endswith(".csv"):
            return write(path, "sentence,word,pos,ne\n" + "".join(f"1,{','.join(row)}\n" for row in rows))
        return write(path, json.dumps(dict(zip(["tokens", "pos", "ne"], zip(*rows, strict=True), strict=True))))

    known = [("Ann", "NOUN", "B-PER"), ("sings", "VERB", "O")]
    tagger = train(labelled(f"train-{name}", *known * 5), label="pos,ne")
    gold, tagged = labelled(name, *known, ("Ann", "NOUN", "B-LOC")), tmp_path / f"tagged-{name}"
    tag_files(tagger, gold, tagged)
    scored = evaluate_predictions(tagged, gold, label="pos,ne")
    assert scored.as_dict() == tagger.evaluate(gold).as_dict()
    assert (scored.columns["pos"].accuracy, scored.columns["ne"].overall.f1) == (1.0, 0.5)


def test_a_gold_column_beside_its_predictions_is_not_scored(write):
    gold = write("gold.csv", "sentence,word,pos\n1,a,DET\n1,b,NOUN\n")
    found = write("found.csv", "sentence,word,pos,Predicted pos\n1,a,DET,DET\n1,b,NOUN,VERB\n")
    assert evaluate_predictions(found, gold, label="pos").accuracy == 0.5


def test_mistakes_in_nested_spans_are_named(write):
    def record(*spans):
        listed = [{"start": start, "end": end, "label": label} for start, end, label in spans]
        return json.dumps({"text": "Bank of Peru Ltd", "spans": listed})

    gold = write("gold.jsonl", record((0, 16, "ORG"), (8, 12, "LOC")))
    found = write("found.jsonl", record((0, 16, "FIRM"), (0, 4, "LOC"), (8, 12, "PER")))
    kinds = evaluate_predictions(found, gold).mistakes.kinds
    assert set(kinds) == {"ORG taken for FIRM", "LOC taken for PER", "false LOC"}


def test_predictions_are_scored_on_the_annotated_texts_of_an_export(write):
    def export(name, labels):
        records = ({"id": n, "text": f"Ann {n} left", "label": label} for n, label in enumerate(labels))
        return write(name, "".join(json.dumps(record) + "\n" for record in records))

    # The annotator took a space along, and stopped half way. The model finds nothing in a long run of texts.
    gold = export("gold.jsonl", [[[0, 4, "PER"]]] * 20 + [[]] * 20)
    predictions = export("predictions.jsonl", [[[0, 3, "PER"]]] * 15 + [[]] * 25)
    with pytest.warns(DataWarning, match="gold.jsonl: 20 texts") as caught:
        overall = evaluate_predictions(predictions, gold).overall
    assert (overall.correct, overall.predicted, overall.gold, len(caught)) == (15, 15, 20, 1)
