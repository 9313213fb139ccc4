"""What tagging writes in each format."""

import json
import subprocess
import sys

import conllu
import pytest

from chainfield import ChainfieldError, Document, load, train
from chainfield.errors import DataWarning
from chainfield.jobs.tag import tag_files

TEXT, SPAN = "go to New York", {"start": 6, "end": 14, "label": "LOC"}


@pytest.fixture(scope="module")
def places():
    return train([Document.from_text(TEXT, [tuple(SPAN.values())])] * 5)


@pytest.fixture(scope="module")
def parts_of_speech():
    return train(Document.from_sentences([TEXT.split()] * 5, [["V", "P", "N", "N"]] * 5))


@pytest.fixture
def tag(write, tmp_path):
    def run(tagger, name, content, **choices):
        text = content if isinstance(content, str) else json.dumps(content)
        tag_files(tagger, [write(name, text)], tmp_path / "out", **choices)
        return (tmp_path / "out").read_text("utf-8")

    return run


@pytest.mark.parametrize(
    ("format", "given", "owned"),
    [
        ("jsonl", {"text": TEXT, "spans": [1], "tags": ["keyword"], "meta": {"é": None}}, {"spans": [SPAN]}),
        ("jsonl", {"text": ""}, {"spans": []}),
        ("jsonl", {"tokens": TEXT.split(), "id": 1}, {"tags": ["O", "O", "B-LOC", "I-LOC"]}),
        ("doccano", {"text": TEXT, "labels": [], "Comments": []}, {"labels": [[6, 14, "LOC"]]}),
        (
            "doccano",
            {"text": TEXT, "entities": [{"id": 4}]},
            {"entities": [{"id": 5, "start_offset": 6, "end_offset": 14, "label": "LOC"}]},
        ),
    ],
)
def test_a_record_keeps_every_field_that_is_not_ours(tag, places, format, given, owned):
    assert json.loads(tag(places, "a.jsonl", given, format=format)) == given | owned


def test_plain_tags_on_a_text_record(tag, parts_of_speech):
    record = json.loads(tag(parts_of_speech, "a.jsonl", {"text": "go  to"}))
    assert (record["tokens"], record["tags"]) == (["go", "to"], ["V", "P"])
    assert record["spans"][1] == {"start": 4, "end": 6, "label": "P"}


def test_a_task_gains_predictions(tag, places):
    task = {"id": 3, "data": {"text": TEXT}, "annotations": [], "predictions": [7]}
    [tagged] = json.loads(tag(places, "a.json", [task], nbest=2))
    best, second = tagged.pop("predictions")
    assert (tagged | {"predictions": [7]}) == task  # the id is gone, since the importer cannot take it
    assert best["result"][0]["value"] == {"start": 6, "end": 14, "text": "New York", "labels": ["LOC"]}
    assert best["score"] > second["score"]


@pytest.mark.parametrize(
    ("name", "text", "choices", "expected"),
    [
        ("a.txt", "go <LOC>to</LOC> New York\n\n", {"format": "inline"}, "go to <LOC>New York</LOC>\n\n"),
        ("a.txt", "New York", {"to": "csv"}, "Sentence #,Word,Tag\n1,New,B-LOC\n1,York,I-LOC\n"),
        ("a.csv", "Word;Tag;Note\ngo;;x\n\nto;O;\n", {}, "Word;Tag;Note;Predicted Tag\ngo;;x;O\n\nto;O;;O\n"),
    ],
)
def test_markup_and_tables(tag, places, name, text, choices, expected):
    assert tag(places, name, text, **choices) == expected


def test_brat_output_is_a_pair(places, write, tmp_path):
    tag_files(places, [write("a.txt", TEXT)], tmp_path / "b.ann", to="brat")
    assert ((tmp_path / "b.txt").read_text(), (tmp_path / "b.ann").read_text()) == (TEXT, "T1\tLOC 6 14\tNew York\n")


def test_segmented_words_are_ready_tokens_for_a_word_model(tag, parts_of_speech):
    lines = tag(parts_of_speech, "a.txt", "go  to\n\nNew York\n", format="segmented", to="inline")
    assert lines == "<V>go</V> <P>to</P>\n\n<N>New</N> <N>York</N>\n"


def test_every_format_gives_the_same_probabilities(tag, places):
    document = places.tag(TEXT, confidence=True, nbest=2)
    token, span, second = document.confidences[2], document.spans[0].confidence, document.alternatives[0][1]
    choices = {"confidence": True, "nbest": 2}

    record = json.loads(tag(places, "a.txt", TEXT, **choices))
    assert [record["confidences"][2], record["spans"][0]["confidence"]] == pytest.approx([token, span])
    assert (record["nbest"][1]["tags"], record["nbest"][1]["probability"]) == (second.tags, second.probability)

    for name, text, to in [("a.txt", TEXT, "columns"), ("a.conll", TEXT.replace(" ", "\n"), None)]:
        _, best, *cells, other, chance = tag(places, name, text, to=to, **choices).split("\n")[2].split("\t")
        assert (best, other) == ("B-LOC", second.tags[2])
        assert list(map(float, [*cells[:2], chance])) == pytest.approx([token, span, second.probability], rel=1e-5)

    [sentence] = conllu.parse(tag(places, "a.txt", TEXT, to="conllu", **choices))
    assert [float(sentence[2]["misc"][name]) for name in ("Confidence", "SpanConfidence")] == pytest.approx(
        [token, span], rel=1e-5
    )
    assert sentence.metadata["nbest_2"].split()[1:] == second.tags

    with pytest.raises(ChainfieldError, match="inline has no place"):
        tag(places, "a.txt", TEXT, to="inline", confidence=True)


def test_a_line_is_answered_before_the_next_is_written(places, tmp_path):
    places.save(tmp_path / "model")
    command = ["timeout", "200", sys.executable, "-m", "chainfield", "tag", tmp_path / "model"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        for _ in range(3):
            process.stdin.write(f"{TEXT}\n".encode())
            assert json.loads(process.stdout.readline())["spans"] == [SPAN]
        process.stdin.close()
        assert process.wait() == 0


def test_training_reads_standard_input_and_reports_what_it_changed(chainfield):
    record = json.dumps({"text": TEXT, "spans": [SPAN, SPAN | {"start": 1, "end": 2}]})
    assert "standard input: its name does not say" in chainfield("train", "-", "-o", "m", fails=True).stderr
    messages = chainfield("train", "-", "--format", "jsonl", "--unit", "word", "-o", "m", stdin=record).stderr
    assert "1 of 2 spans did not fall on token bounds" in messages and "unit: word" in messages
    assert (
        "standard input, line 2"
        in chainfield("tag", "m", "--format", "jsonl", stdin=record + "\n{x", fails=True).stderr
    )


def test_tables_with_columns_in_another_order_are_not_mixed(write):
    files = write("a.csv", "Word,POS,Lemma,Tag\na,b,c,X\n"), write("b.csv", "Word,Lemma,POS,Tag\na,c,b,X\n")
    with pytest.raises(ChainfieldError, match=r"b\.csv, line 2: its columns are lemma, pos"):
        train(files)


def test_a_chosen_label_holds_for_every_format_with_that_reader(write):
    tagger = train(write("a.csv", "Word,POS,Tag\na,N,X\n"), label="POS")
    assert tagger.evaluate(write("b.tsv", "Word\tPOS\tTag\na\tN\tX\n")).accuracy == 1


def test_a_column_of_chinese_words_is_not_raw_text(tag, write):
    tagger = train(write("a.conll", "我 PN\n参加 VV\n面试 NN\n"))
    assert tag(tagger, "a.txt", "我\n参加\n面试\n") == "我\tPN\n参加\tVV\n面试\tNN\n"


def test_an_option_that_means_nothing_to_the_model_is_refused():
    with pytest.raises(ChainfieldError, match="--epochs does not apply to --model crf"):
        train(Document.from_sentences([["a"]], [["X"]]), epochs=3)


def test_eval_lists_the_commonest_confusions(parts_of_speech):
    gold = Document.from_sentences([TEXT.split()], [["N", "P", "X", "X"]])
    assert parts_of_speech.evaluate(gold).confusions() == [("X", "N", 2), ("N", "V", 1)]


def treebank(upos="VERB ADP PROPN PROPN", misc="_ _ _ _"):
    rows = enumerate(zip(TEXT.split(), upos.split(), misc.split(), strict=True), 1)
    return "".join(f"{n}\t{word}\t_\t{tag}\t_\t_\t0\troot\t_\t{notes}\n" for n, (word, tag, notes) in rows) + "\n"


def test_span_tags_go_in_misc_and_are_scored_there(tag, places, tmp_path):
    tagged = tag(places, "a.conllu", treebank(misc="_ NE=B-OLD|Lang=en _ SpaceAfter=No"))
    assert tagged == treebank(misc="NE=O Lang=en|NE=O NE=B-LOC SpaceAfter=No|NE=I-LOC")
    assert places.evaluate(tmp_path / "out", format="conllu").overall.f1 == 1


@pytest.mark.parametrize(
    ("label", "training", "tagged"),
    [
        ("name", {"misc": "_ _ name=B-x name=I-x"}, {"misc": "name=O name=O name=B-x name=I-x"}),
        (None, {"upos": "_ _ _ _", "misc": "_ _ NER=B-x NER=I-x"}, {"misc": "NER=O NER=O NER=B-x NER=I-x"}),
        (None, {"upos": "O O B-x I-x"}, {"upos": "O O B-x I-x"}),
    ],
)
def test_a_model_of_a_treebank_writes_where_it_learned(tag, write, label, training, tagged):
    tagger = train(write("train.conllu", treebank(**training) * 5), label=label)
    assert tag(tagger, "a.conllu", treebank()) == treebank(**tagged)


def test_a_treebank_without_the_named_attribute_is_refused(write):
    with pytest.raises(ChainfieldError, match=r"a\.conllu: no word has NE= in MISC"):
        train(write("a.conllu", treebank()), label="ne")


def test_gold_labels_of_another_kind_are_refused(write, places, parts_of_speech):
    entities, words = write("a.conll", "to O\nYork B-LOC\n"), write("b.conllu", treebank())
    with pytest.raises(ChainfieldError, match=r"a\.conll: none of its tags \(O, B-LOC\) .* tags \(N, P, V\)"):
        parts_of_speech.evaluate(entities)
    with pytest.raises(ChainfieldError, match=r"b\.conllu: none of its tags \(PROPN, .* span types \(LOC\)"):
        places.evaluate(words)
    with pytest.raises(ChainfieldError, match=r"b\.conllu: none of its tags"):
        train(entities, dev=words)


@pytest.mark.parametrize(
    ("name", "gold"), [("a.conll", "to O\nYork B-NP\n"), ("a.jsonl", '{"text": "York", "spans": [[0, 4, "NP"]]}')]
)
def test_gold_spans_of_other_types_are_pointed_out(write, places, name, gold):
    with pytest.warns(DataWarning, match=r"most of its labels \(NP\) are not among the model's span types \(LOC\)"):
        assert places.evaluate(write(name, gold)).overall.f1 == 0


@pytest.mark.filterwarnings("error")
def test_gold_in_another_scheme_is_of_the_same_kind(write, places):
    assert places.evaluate(write("a.conll", "New b_LOC\nYork l_LOC\n")).overall.f1 == 1


def test_tag_all_takes_what_tag_takes(places):
    assert [document.tokens for document in places.tag_all([["New York"], "go to"])] == [["New York"], ["go", "to"]]
    assert [document.text for document in places.tag_all(TEXT)] == [TEXT]


def test_lines_before_a_bad_one_are_answered(places, tmp_path, monkeypatch, capsysbinary):
    (tmp_path / "in").write_text(json.dumps({"text": TEXT}) + "\n{x\n")
    with open(tmp_path / "in") as stream, pytest.raises(ChainfieldError, match="standard input, line 2"):
        monkeypatch.setattr(sys, "stdin", stream)
        tag_files(places, ["-"], format="jsonl")
    assert json.loads(capsysbinary.readouterr().out)["spans"] == [SPAN]


def test_no_relation_points_at_an_entity_that_is_gone(tag, places):
    kept, gone = ({"id": n, "start_offset": start, "end_offset": 14, "label": "LOC"} for n, start in [(7, 6), (8, 10)])
    relations = [{"from_id": 7, "to_id": 7}, {"from_id": 7, "to_id": 8}]
    record = {"text": TEXT, "entities": [kept, gone], "relations": relations}
    with pytest.warns(DataWarning, match="1 relations point at entities that were not predicted"):
        tagged = json.loads(tag(places, "a.jsonl", record, format="doccano"))
    assert tagged == record | {"entities": [kept], "relations": relations[:1]}


def test_a_repeated_header_still_parts_sentences(tag, places):
    assert tag(places, "a.csv", "Word\ngo\nWord\nto\n") == "Word,Tag\ngo,O\nWord,Tag\nto,O\n"


@pytest.mark.parametrize("threads", [1, 2])
def test_the_texts_before_a_bad_one_are_still_tagged(repository, threads):
    tagger, tagged = load(repository / "tests/fixtures/format1-words.model"), []
    with pytest.raises(ChainfieldError):
        tagged.extend(tagger.tag_all([*[["a"] * 50] * 400, 7], threads=threads))
    assert len(tagged) == 400
