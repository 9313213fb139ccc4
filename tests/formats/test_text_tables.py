"""Whole texts are never taken for tokens, nor numbers for words."""

import csv
import io
import json

import numpy as np
import pytest

from chainfield import ChainfieldError, Document, tag_files, train
from chainfield.data import formats

TEXTS = ["Ann Berg lives in Lima.", 'We met "Tom", and\r\nAnn Berg, near Oslo.', "Lima"]


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    path = tmp_path_factory.mktemp("people") / "a.conll"
    path.write_text("Ann B-PER\nBerg I-PER\nlives O\nin O\nLima B-LOC\n. O\n\n" * 5)
    return train(path, threads=1)


def table(rows, separator=","):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator).writerows(rows)
    return buffer.getvalue()


def read(path, **request):
    return list(formats.read(path, None, formats.ReadRequest(**request)))


@pytest.mark.parametrize("title", [[], [["Letters of May"], []]])
@pytest.mark.parametrize("heading", ["text", "Body", "Текст"])
@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.csv", ";"), ("a.tsv", "\t")])
def test_each_row_keeps_its_cells_and_gains_its_spans(write, tmp_path, people, name, separator, heading, title):
    rows = [["id", heading, "note"], *([str(number), text, "ok"] for number, text in enumerate(TEXTS))]
    tag_files(people, write(name, table(title + rows, separator)), tmp_path / "out")
    with open(tmp_path / "out", newline="", encoding="utf-8") as stream:
        written = list(csv.reader(stream, delimiter=separator))
    assert [row[:-1] for row in written] == rows
    for text, row in zip(TEXTS, written[1:], strict=True):
        expected = [(span.start, span.end, span.label) for span in people.tag(text).spans]
        assert expected and [(one["start"], one["end"], one["label"]) for one in json.loads(row[-1])] == expected


def test_text_names_the_column_or_the_field(write, tmp_path, people):
    path = write("a.csv", table([["title", "body"], [TEXTS[1], TEXTS[0]]]))
    with pytest.raises(ChainfieldError, match="title and body hold texts"):
        tag_files(people, path, tmp_path / "out")
    for source in path, write("a.jsonl", json.dumps({"title": TEXTS[1], "body": TEXTS[0]})):
        tag_files(people, source, tmp_path / "out", text="body", to="jsonl")
        record = json.loads((tmp_path / "out").read_text())
        assert (record["title"], [span["end"] for span in record["spans"]]) == (TEXTS[1], [8, 22])
        with pytest.raises(ChainfieldError, match="title, body"):
            tag_files(people, source, tmp_path / "out", text="story")
    with pytest.raises(ChainfieldError, match="--text applies to tables"):
        tag_files(people, write("a.conll", "Ann\n"), tmp_path / "out", text="body")


@pytest.mark.parametrize(
    "content",
    [
        "text\nAnn Berg, of Lima\nOslo\n",
        "id,text\n1,我住在北京\n2,上海\n",
        "text\nLima\nOslo\n",
        "text,label\nAnn Berg,x\nTom Vale,y\n",
        "tweet\nHi, Tom\nAnn lives in Lima.\n",
    ],
)
def test_short_texts_are_texts(write, content):
    assert [document.is_raw for document in read(write("a.csv", content), labelled=False)] == [True, True]


@pytest.mark.parametrize(
    "cell", ['[[0, 8, "PER"]]', "[(0, 8, 'PER')]", "B-PER I-PER O O O", '[{"start": 0, "end": 8, "labels": ["PER"]}]']
)
def test_training_on_a_table_of_texts(write, cell):
    path = write("a.csv", table([["title", "body", "NER"], *[["A short title here", TEXTS[0], cell]] * 3]))
    tagger = train(path, text="body", threads=1)
    assert [(span.start, span.end) for span in tagger.tag(TEXTS[0]).spans] == [(0, 8)]
    assert tagger.evaluate(path).headline[1] == 1


def test_a_space_after_each_separator_is_no_part_of_the_text(write):
    [document] = read(write("a.csv", 'id, text, spans\n1, "Ann, of Lima, left.", "[[0, 3, \'PER\']]"\n'))
    assert (document.text, document.spans[0].end) == ("Ann, of Lima, left.", 3)


def test_lists_of_tokens_as_numpy_writes_them(write):
    path = write("a.csv", table([["tokens", "ner_tags"], [np.array(["Ann", "it's"]), np.array(["B-PER", "O"])]]))
    assert [(document.tokens, document.tags) for document in read(path)] == [(["Ann", "it's"], ["B-PER", "O"])]


@pytest.mark.parametrize("cell", ["", "positive", '[[0, 8, "PER"]', "B-PER O"])
def test_a_malformed_cell_of_labels_is_refused(write, cell):
    with pytest.raises(ChainfieldError, match="line 3: the label cell is"):
        read(write("a.csv", table([["text", "label"], [TEXTS[0], "[]"], [TEXTS[0], cell]])))


@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.tsv", "\t")])
def test_texts_with_no_header_are_refused(write, name, separator):
    with pytest.raises(ChainfieldError, match="--text"):
        read(write(name, table([[1, TEXTS[0]], [2, TEXTS[0]], ["x", "Lima"]], separator)), labelled=False)


def test_a_header_of_unknown_headings_is_no_token(write):
    path = write("a.tsv", "id\tname\n1\tAnn Berg\n")
    with pytest.raises(ChainfieldError, match="--text"):
        read(path, labelled=False)


def test_several_inputs_share_one_header(write, tmp_path, people):
    first, second = write("a.csv", "Word,Note\nLima,a\n"), write("b.csv", "note;word\nb;Lima\n")
    tag_files(people, [first, second], tmp_path / "out")
    assert (tmp_path / "out").read_text() == "Word,Note,Tag\nLima,a,B-LOC\nLima,b,B-LOC\n"
    with pytest.raises(ChainfieldError, match=r"c\.conll, line 1: its columns would be"):
        tag_files(people, [first, write("c.conll", "Lima\n")], tmp_path / "out")
    tag_files(people, [write("d.conll", "word tag\nLima B-LOC\n")] * 2, tmp_path / "out")
    assert (tmp_path / "out").read_text() == "word tag predicted_tag\nLima B-LOC B-LOC\n\nLima B-LOC B-LOC\n"


@pytest.mark.parametrize("texts", [TEXTS, np.array(["Ann Berg", "Tom Vale"]), ["我住在北京已经三年", "他去了上海。"]])
def test_tag_refuses_many_texts(people, texts):
    with pytest.raises(ChainfieldError, match="tag_all"):
        people.tag(texts)
    assert len(list(people.tag_all(texts))) == len(texts)
    assert len(people.tag(Document.from_sentences([texts]))) == len(texts)


def test_tokens_may_hold_a_space(people):
    assert len(people.tag(["sinh viên", "học tập", "ở", "Hồ Chí Minh"])) == 4


def test_short_lines_are_text(write, tmp_path, people):
    tag_files(people, write("a.txt", "Lima\nOslo\nRome\nAnn Berg\nQuito\n"), tmp_path / "out")
    assert "Ann\tB-PER\nBerg\tI-PER\n" in (tmp_path / "out").read_text()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.iob2", "#\tnews\t[2009]\n1\tAnn\tB-PER\n2\tleft\tO\n\n1\tHi\tO\n\n"),
        ("a.conll", "0 Ann B-PER\n1 left O\n0 Hi O\n"),
        ("a.conll", "1. Ann B-PER\n2. left O\n\n1. Hi O\n\n"),
        ("a.conll", "1-1 Ann B-PER\n1-2 left O\n2-1 Hi O\n"),
        ("a.csv", "token,form,tag\n1.1,Ann,B-PER\n1.2,left,O\n\n2.1,Hi,O\n"),
        ("a.tsv", "7\tAnn\tB-PER\n7\tleft\tO\n8\tHi\tO\n"),
        ("a.csv", "token,form,tag\n1,Ann,B-PER\n2,left,O\n\n1,Hi,O\n"),
    ],
)
def test_numbers_are_not_the_words(write, name, content):
    [document] = read(write(name, content))
    assert [document.tokens[rows] for rows in document.sentences] == [["Ann", "left"], ["Hi"]]
    assert len(document.columns) == 1


def test_a_template_counts_the_column_of_numbers(write, tmp_path):
    path = write("a.conll", "1 Ann B-PER\n2 left O\n\n1 Hi O\n2 Ann B-PER\n")
    tag_files(train(path, template=write("template", "U:%x[0,1]\n"), threads=1), path, tmp_path / "out")
    assert (tmp_path / "out").read_text() == "1 Ann B-PER B-PER\n2 left O O\n\n1 Hi O O\n2 Ann B-PER B-PER\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("I took the train.\n", "no labels"),
        ("We met in Lima\nShe went to Oslo\n", "no labels"),
        ("It rains .\nWe left .\n", "no labels"),
        ("1\tAnn\tB-PER\t-\n2\tleft\tO\t-\n", "--label 2"),
    ],
)
def test_a_last_column_that_is_no_label_is_refused(write, content, cause):
    with pytest.raises(ChainfieldError, match=cause):
        train(write("a.txt", content))


@pytest.mark.parametrize(("name", "text"), [("a.csv", "id,text\n1,Ann left Lima.\n  \n"), ("a.txt", "Ann left.\n  \n")])
def test_a_line_of_spaces_gives_no_record(write, tmp_path, name, text):
    tagger = train(Document.from_text("Ann left. So did Bo.", [(0, 3, "PER")]), threads=1)
    tag_files(tagger, write(name, text), tmp_path / "out", to="jsonl")
    assert len((tmp_path / "out").read_text().splitlines()) == 1


def test_a_few_short_lines_of_prose_are_not_read_as_columns(write):
    lines = "green tea\nblack coffee\nwarm milk\n"
    with pytest.raises(ChainfieldError, match="text with no labels"):
        read(write("a.txt", lines))
    for text, request in (lines.replace(" ", "\t"), {}), (lines + "\n", {}), (lines, {"label": "1"}):
        assert read(write("a.txt", text), **request)[0].tags == ["tea", "coffee", "milk"]
    assert read(write("a.txt", lines), known_tags=("tea", "coffee", "milk"))
