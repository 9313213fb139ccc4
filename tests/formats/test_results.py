"""Records, redacted text, and results as plain values."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chainfield import ChainfieldError, Document, Span, convert, tag_files, train
from chainfield.data.formats.redacted import redact

TEXTS = [
    ("Call Anna in Oslo today.", [(5, 9, "PER"), (13, 17, "LOC")]),
    ("Anna met Boris.", [(0, 4, "PER"), (9, 14, "PER")]),
    ("Nobody is here.", []),
]


@pytest.fixture(scope="module")
def tagger():
    return train([Document.from_text(*pair) for pair in TEXTS] * 5)


@pytest.mark.parametrize("encoding", [None, "cp1251", "utf-16", "utf-16-be"])
@pytest.mark.parametrize(
    "text",
    [
        "Anna met Boris.\r\n\r\n  Call  Anna\tin Oslo today. \rNobody is here.",
        "\n\nAnna met Boris.\nCall Anna in Oslo today.\r\n\n",
        "\ufeffAnna met Boris.\r\nCall Anna in Oslo today.\r\n",
        "\ufeff",
        "",
    ],
)
def test_redaction_changes_no_other_byte(tagger, write, tmp_path, text, encoding):
    if encoding in ("cp1251", "utf-16"):
        text = text.removeprefix("\ufeff")
    source = write("in.txt", text.encode(encoding or "utf-8"))
    tag_files(tagger, source, tmp_path / "out", to="redacted", encoding=encoding)
    expected = re.sub("Anna|Boris", "[PER]", text).replace("Oslo", "[LOC]")
    assert (tmp_path / "out").read_bytes() == expected.encode(encoding or "utf-8")


def test_other_fields_of_a_record_are_not_written(tagger, write, tmp_path):
    source = write("in.jsonl", json.dumps({"text": "Anna met Boris.", "sender": "Anna"}))
    tag_files(tagger, source, tmp_path / "out", to="redacted")
    assert (tmp_path / "out").read_text() == "[PER] met [PER].\n"


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 5))))
def test_overlapping_spans_are_removed_whole(places):
    text = "abcdefghijklmn"
    spans = [Span(start, start + length, "X") for start, length in places]
    kept = [letter for at, letter in enumerate(text) if not any(span.start <= at < span.end for span in spans)]
    assert redact(text, spans).replace("[X]", "") == "".join(kept)


def test_gold_spans_are_redacted_exactly(write, tmp_path):
    spans = [{"start": 1, "end": 6, "label": "A"}, {"start": 4, "end": 9, "label": "B"}]
    convert(write("in.jsonl", json.dumps({"text": "one two three", "spans": spans})), tmp_path / "out", to="redacted")
    assert (tmp_path / "out").read_text() == "o[A]hree\n"


def test_records(tagger, write, tmp_path):
    source = write("in.jsonl", "".join(json.dumps({"text": text}) + "\n" for text, _ in TEXTS))
    tag_files(tagger, source, tmp_path / "out", to="records")
    assert list(map(json.loads, (tmp_path / "out").read_text().splitlines())) == [
        {"text": TEXTS[0][0], "fields": {"PER": ["Anna"], "LOC": ["Oslo"]}},
        {"text": TEXTS[1][0], "fields": {"PER": ["Anna", "Boris"]}},
        {"text": TEXTS[2][0], "fields": {}},
    ]
    tag_files(tagger, source, tmp_path / "out", to="records", confidence=True)
    second = json.loads((tmp_path / "out").read_text().splitlines()[1])
    assert second["confidences"] == {"PER": [one.confidence for one in tagger.tag(TEXTS[1][0], confidence=True).spans]}


def test_what_cannot_be_done_is_refused(tagger, write):
    source = write("in.txt", "Anna\n")
    plain = train(Document.from_sentences([["a", "b"]], [["DET", "NOUN"]]))
    with pytest.raises(ChainfieldError, match="made from spans"):
        tag_files(plain, source, to="redacted")
    with pytest.raises(ChainfieldError, match="no place for --nbest"):
        tag_files(tagger, source, to="redacted", nbest=2)
    with pytest.raises(ChainfieldError, match="not read"):
        tag_files(tagger, source, format="records")


def test_a_document_as_plain_values(tagger):
    assert tagger.tag("Anna met Boris.").as_dict() == {
        "text": "Anna met Boris.",
        "tokens": ["Anna", "met", "Boris", "."],
        "tags": ["B-PER", "O", "B-PER", "O"],
        "spans": [
            {"start": 0, "end": 4, "label": "PER", "text": "Anna"},
            {"start": 9, "end": 14, "label": "PER", "text": "Boris"},
        ],
    }
    assert [span.text for span in tagger.tag(["Anna", "met", "Boris"], confidence=True).spans] == ["Anna", "Boris"]
    assert Document.from_text("ab cd", [(3, 5, "X")]).spans[0].text == "cd"


def test_no_part_of_overlapping_rules_stays(write, tmp_path):
    tagger = train(rules=write("rules.tsv", "Ann Lee\tPER\nLee flew to\tX\nOslo\tLOC\nOslo Accords\tO\n"))
    tag_files(tagger, write("in.txt", "Ann Lee flew to Oslo.\n\nOslo Accords\n"), tmp_path / "out", to="redacted")
    assert (tmp_path / "out").read_text() == "[PER] [LOC].\n\nOslo Accords\n"
