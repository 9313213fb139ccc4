"""The exports of annotation tools, as those tools write them."""

import json

import pytest

from chainfield import ChainfieldError, Document, convert, tag_files, train
from chainfield.data import formats
from chainfield.errors import DataWarning

TEXT = "Ann Berg left."
ANN = [("Ann Berg", "PER")]
ENTITY = {"id": 3, "label": "PER", "start_offset": 0, "end_offset": 8}
LETTER = "Dear guest,\r\n\r\nYour stay is booked.\r\nWe expect you at Harbour Lodge on Monday."


@pytest.fixture(scope="module")
def people():
    return train([Document.from_text(TEXT, [(0, 8, "PER")])] * 5, threads=1)


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read(path, format=None, **request):
    return list(formats.read(path, format, formats.ReadRequest(**request)))


def spans_in(path, format=None, **request):
    return [(d.text[span.start : span.end], span.label) for d in read(path, format, **request) for span in d.spans]


def task(text, /, **value):
    return json.dumps([{"data": {"text": text}, "annotations": [{"result": [{"type": "labels", "value": value}]}]}])


@pytest.mark.parametrize(
    "content",
    [
        lines({"doc_id": 1, "text": TEXT, "entities": [[0, 8, "PER"]], "username": "admin"}),
        lines({"id": 1, "text": TEXT, "meta": {}, "annotation_approver": None, "labels": [[0, 8, "PER"]]}),
        lines({"id": 1, "data": TEXT, "label": [[0, 8, "PER"]]}),
        lines({"id": 1, "text": TEXT, "label": {"entities": [ENTITY], "relations": []}}),
        lines({"id": 1, "text": TEXT, "entities": [ENTITY], "relations": [], "Comments": []}),
        lines({"id": 1, "text": TEXT, "cats": ["news"], "entities": [[0, 8, "PER"]]}),
        lines([TEXT, {"entities": [[0, 8, "PER"]]}], ["Hi", {"entities": []}]),
        json.dumps([[TEXT, {"entities": [[0, 8, "PER"]]}]], indent=1),
        json.dumps({"classes": ["PER"], "annotations": [[TEXT, {"entities": [[0, 8, "PER"]]}], None]}, indent=1),
        lines({"text": TEXT, "ents": [{"start": 0, "end": 8, "label": "PER"}], "tokens": [{"id": 0}]}),
        task(TEXT, start=0, end=8, text="nn Be", labels=["PER"]),
    ],
)
def test_each_shape_of_record_gives_the_span(write, content):
    assert spans_in(write("a.json", content)) == ANN


def test_doccano_with_numbered_labels(write):
    path = write("a.jsonl", lines({"id": 1, "text": TEXT, "annotations": [ENTITY | {"label": 7, "user": 1}]}))
    with pytest.warns(DataWarning, match="doccano's ids"):
        assert spans_in(path) == [("Ann Berg", "7")]


def test_words_and_ner_are_tokens_and_tags(write, tmp_path, people):
    path = write("a.json", lines({"words": ["Ann", "Berg", "left"], "ner": ["B-PER", "I-PER", "O"]}))
    assert [(d.tokens, d.tags) for d in read(path)] == [(["Ann", "Berg", "left"], ["B-PER", "I-PER", "O"])]
    tag_files(people, path, tmp_path / "out")
    assert json.loads((tmp_path / "out").read_text()).keys() == {"words", "ner", "tags"}


def test_only_what_prodigy_accepted_is_gold(write):
    span = {"start": 0, "end": 8, "label": "PER"}
    tasks = [{"text": TEXT, "spans": [span], "answer": answer} for answer in ("accept", "reject", "ignore")]
    tasks += [{"text": "Hi", "answer": "accept"}, tasks[0] | {"_view_id": "ner"}]
    tasks += [tasks[0] | {"spans": [span | {"answer": "reject"}]}]
    path = write("a.jsonl", lines(*tasks))
    with pytest.warns(DataWarning, match="2 records"), pytest.warns(DataWarning, match="1 binary task"):
        assert [len(document.spans) for document in read(path)] == [1, 0, 0]
    assert len(read(path, labelled=False)) == 6


@pytest.mark.parametrize(
    ("pattern", "kept"), [("xx.xxx.x" + "." * 30, 8), ("x.xxx" * 4 + "." * 40 + "xxx.x" * 4, 40), ("x....." * 9, 54)]
)
def test_long_runs_of_doccano_texts_with_no_span_are_left_out(write, recwarn, pattern, kept):
    records = ({"id": 1, "text": TEXT, "label": [[0, 8, "PER"]] if mark == "x" else []} for mark in pattern)
    assert len(read(write("a.jsonl", lines(*records)))) == kept
    assert len(recwarn) == (kept < len(pattern))


def test_converting_keeps_untouched_texts_and_marks_them(write, tmp_path):
    records = [{"id": 1, "text": TEXT, "label": label} for label in [[[0, 8, "PER"]]] * 9 + [[]] * 9]
    with pytest.warns(DataWarning, match="lines 10-18"):
        convert(write("a.jsonl", lines(*records)), tmp_path / "b.jsonl", to="jsonl")
    with pytest.warns(DataWarning, match="left out 9 records"):
        assert (len(read(tmp_path / "b.jsonl", labelled=False)), len(read(tmp_path / "b.jsonl"))) == (18, 9)


@pytest.mark.parametrize("start", [51, 54])
def test_crlf_counts_as_the_words_show(write, start):
    path = write("a.jsonl", lines({"id": 1, "text": LETTER, "label": [[start, start + 13, "ORG"]]}))
    assert spans_in(path) == [("Harbour Lodge", "ORG")]
    path = write("a.json", task(LETTER, start=start, end=start + 13, text="Harbour Lodge", labels=["ORG"]))
    assert spans_in(path) == [("Harbour Lodge", "ORG")]


def test_other_records_decide_for_one_that_fits_either_way(write):
    unclear = {"id": 1, "text": "你好\r\n我在北京住", "label": [[5, 7, "LOC"]]}
    with pytest.raises(ChainfieldError, match=r"line 1: .*CRLF"):
        read(write("a.jsonl", lines(unclear)))
    clear = {"id": 2, "text": LETTER, "label": [[51, 64, "ORG"]]}
    assert spans_in(write("a.jsonl", lines(unclear, clear)))[0] == ("北京", "LOC")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (task("/data/upload/3/a.txt", start=0, end=8, labels=["PER"]), "only a link"),
        (task("https://example.org/letters/7", start=0, end=8, labels=["PER"]), "only a link"),
        (task(TEXT, start=4, end=13, text="Ann Berg", labels=["PER"]), "not 'Ann Berg'"),
        (task(TEXT, start=0, end=8, labels=[]), "incomplete"),
        (lines({"text": TEXT, "labels": [], "entities": "[[0, 8, 'PER']]"}), "is a string"),
        (lines({"text": TEXT, "spans": [], "label": [0, 8, "PER"]}), "is one span"),
    ],
)
def test_what_is_not_gold_is_refused(write, content, cause):
    with pytest.raises(ChainfieldError, match=cause):
        read(write("a.json", content))


@pytest.mark.parametrize("quotation", ["Ann\r\nBerg", "Ann\nBerg", "Ann\\r\\nBerg", "Ann  Berg"])
def test_brat_with_a_line_break_in_a_span(write, quotation):
    write("a.txt", "Ann\r\nBerg left Oslo")
    path = write("a.ann", f"T1\tPER 0 9\t{quotation}\r\nT2\tLOC 15 19\tOslo\r\n")
    assert spans_in(path) == [("Ann\r\nBerg", "PER"), ("Oslo", "LOC")]


WEBANNO = """#FORMAT=WebAnno TSV 3.3
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS|PosValue
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|identifier|value


#Text=😀 Oslo Bank a_b
1-1\t0-2\t😀\t_\t_\t_\t
1-2\t3-7\tOslo\tNN\t*[1]|*[2]\tORG[1]|LOC[2]\t
1-3\t8-12\tBank\t_\t*[1]\tORG[1]\t
1-4\t13-16\ta\\_b\t_\t*\tMY\\_TYPE\t

#Text=Limaer.
2-1\t17-23\tLimaer\t_\t_\t_\t
2-1.1\t17-21\tLima\t_\t*\tLOC\t
2-2\t23-24\t.\t_\t_\t_\t
"""


def test_webanno(write, tmp_path, people):
    path = write("a.tsv", WEBANNO)
    assert [document.text for document in read(path)] == ["😀 Oslo Bank a_b\nLimaer."]
    assert spans_in(path) == [("Oslo Bank", "ORG"), ("Oslo", "LOC"), ("a_b", "MY_TYPE"), ("Lima", "LOC")]
    assert spans_in(path, label="POS") == [("Oslo", "NN")]
    with pytest.warns(DataWarning, match="POS.PosValue"):
        convert(path, tmp_path / "out", to="jsonl")
    with pytest.raises(ChainfieldError, match="line 9: the cell"):
        read(write("b.tsv", WEBANNO.replace("\tORG[1]\t", "\tORG[1\t")))


def test_conllu_plus_is_read_and_written_by_its_names(write, tmp_path, people):
    top = "# global.columns = ID FORM MY:NE\n"
    path = write("a.conll", top + "1\tAnn\tB-PER\n2\tBerg\tI-PER\n3\tleft\t*\n\n")
    assert [(d.tokens, d.tags) for d in read(path)] == [(["Ann", "Berg", "left"], ["B-PER", "I-PER", "O"])]
    blank = write("b.conllu", top + "1\tAnn\t_\n2\tBerg\t_\n3\tleft\t_\n\n")
    tag_files(train(path, threads=1), [blank, blank], tmp_path / "out")
    assert (tmp_path / "out").read_text() == top + "1\tAnn\tB-PER\n2\tBerg\tI-PER\n3\tleft\tO\n\n" * 2
    tag_files(people, blank, tmp_path / "out")
    assert (tmp_path / "out").read_text().startswith("# global.columns = ID FORM MY:NE MISC\n1\tAnn\t_\tNE=B-PER\n")


@pytest.mark.parametrize("misc", ["NE=", "NE:B-PER", "ne=B-PER", "B-PER", "SpaceAfter=No,NE=B-PER"])
def test_a_malformed_misc_is_not_outside(write, misc):
    rows = [f"{number}\tAnn" + "\t_" * 7 + f"\t{cell}\n" for number, cell in enumerate(["NE=B-PER", misc], 1)]
    with pytest.raises(ChainfieldError, match="line 2: MISC is"):
        read(write("a.conllu", "".join(rows)))


def test_label_studio_gets_our_best_prediction_first_and_no_ids(write, tmp_path, people):
    earlier = [17, {"model_version": "chainfield", "result": []}, {"model_version": "other", "result": []}]
    path = write("a.json", json.dumps([{"data": {"text": TEXT}, "predictions": earlier}]))
    tag_files(people, path, tmp_path / "out", nbest=2)
    best, second, other = json.loads((tmp_path / "out").read_text())[0]["predictions"]
    assert [one["model_version"] for one in (best, second, other)] == ["chainfield", "chainfield rank 2", "other"]
    assert best["score"] > second["score"] and best["result"][0]["value"]["text"] == "Ann Berg"
