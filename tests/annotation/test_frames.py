"""Data frames and Datasets serve as files do."""

import json

import pytest

from chainfield import check, compare, pick

ODD = "we saw Zed Quux near Xanadu today"


@pytest.fixture(params=["pandas", "datasets"])
def frame(request):
    library = pytest.importorskip(request.param)
    return library.DataFrame if request.param == "pandas" else library.Dataset.from_list


def test_check_names_the_row_of_a_suspect(frame, texts):
    records = [{"body": one["text"], "spans": one["spans"]} for one in map(texts.record, range(30))]
    records[7]["spans"][0]["label"] = "LOC"
    result = check(frame(records), text="body", folds=2, threads=1)
    first = result.suspects[0]
    assert (first.line, first.start, first.problem) == (7, records[7]["spans"][0]["start"], "label")
    assert result.texts == 30 and len(result.files) == 1


def test_pick_keeps_the_other_columns_and_leaves_out_what_is_annotated(frame, texts, taggers, tmp_path):
    rows = [{"id": number, "text": text} for number, text in enumerate(["it went on", "Some Other Thing", ODD])]
    done = frame([{"text": "some other thing", "spans": []}])
    pick(taggers.names, frame(rows), tmp_path / "out.jsonl", count=2, exclude=done)
    assert [json.loads(line)["id"] for line in (tmp_path / "out.jsonl").read_text("utf-8").splitlines()] == [2, 0]


def test_compare(frame, texts):
    sentences = (zip(*texts.sentence(seed), strict=True) for seed in range(20))
    rows = [{"tokens": list(words), "pos": list(tags)} for words, tags in sentences]
    outcomes = compare(frame(rows[:15]), frame(rows[15:]), label="pos", threads=1)
    assert [(one.measure, one.score) for one in outcomes] == [("accuracy", 1.0)] * 3
