"""Conversion keeps what the output has a place for, and names the rest."""

import json
import re
import warnings

import conllu
import pytest

from chainfield.jobs.convert import convert
from chainfield.runtime import files

COLUMNS = "-DOCSTART-\t-X-\tO\n\n# id = 1\nAda\tN\tB-x\n\n-DOCSTART-\t-X-\tO\n\nran\tV\tO\n\n"
TABLE = "Id,Sentence,Word,Tag,Note\n7,s1,Ada,B-x,sure\n8,s2,ran,O,\n"
TREEBANK = "# sent_id = 1\n1-2\tal\t_\t_\t_\t_\t_\t_\t_\t_\n1\ta\ta\tADP\t_\t_\t0\troot\t_\t_\n\n"
ENTITIES = "T1\tPER 0 3\tAda\nT2\tPER 8 11\tBob\nR1\tMet Arg1:T2 Arg2:T1\n"


@pytest.fixture
def converted(tmp_path):
    """The output, and what was said to be left out."""

    def run(path, to, output="out", **choices):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            convert(path, tmp_path / output, to=to, **choices)
        said = " ".join(re.findall(r"no place for them: (.*)\.", "\n".join(str(one.message) for one in caught)))
        return (tmp_path / output).read_text("utf-8"), said

    return run


@pytest.mark.parametrize("piece_bytes", [1, 1000])
def test_document_starts_and_comments(converted, write, tmp_path, monkeypatch, piece_bytes):
    monkeypatch.setattr(files, "PIECE_BYTES", piece_bytes)
    path = write("a.conll", COLUMNS)
    assert converted(path, "columns", scheme="BIOES") == (COLUMNS.replace("B-x", "S-x"), "")
    assert converted(path, "csv")[1] == "comments (1)"
    assert converted(tmp_path / "out", "columns", "back", format="csv") == (COLUMNS.replace("# id = 1\n", ""), "")
    text, said = converted(path, "conllu")
    assert [list(sentence.metadata) for sentence in conllu.parse(text)] == [
        ["newdoc", "id", "text"],
        ["newdoc", "text"],
    ]
    assert said == "the column 1"
    assert set(converted(path, "jsonl")[1].split(", ")) == {"-DOCSTART- lines (2)", "comments (1)"}


def test_what_heads_no_sentence_is_counted(converted, write):
    assert converted(write("a.conll", "a X\n\n-DOCSTART- O\n"), "columns") == ("a\tX\n\n", "-DOCSTART- lines (1)")


def test_columns_that_are_neither_features_nor_the_label(converted, write):
    path = write("a.csv", TABLE)
    assert converted(path, "tsv", scheme="BILOU") == (TABLE.replace(",", "\t").replace("B-x", "U-x"), "")
    assert converted(path, "columns") == ("Ada\tB-x\n\nran\tO\n\n", "the column Id, the column Note")
    text, said = converted(path, "jsonl")
    assert (json.loads(text.split("\n")[0])["other_columns"], said) == ({"Id": ["7"], "Note": ["sure"]}, "")
    path = write("a.conll", "Ada N B-x\n")
    assert converted(path, "csv", label="1") == ("Sentence #,Word,Tag,Column 2\n1,Ada,N,B-x\n", "")
    assert converted(path, "columns", label="1") == ("Ada\tN\n\n", "the column 2")


def test_a_table_converted_in_place_runs_no_formula(converted, write):
    assert converted(write("a.tsv", "Word\tTag\tNote\na\tX\t=A1\n"), "csv") == ("Word,Tag,Note\na,X,'=A1\n", "")


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        (
            "a.conllu",
            TREEBANK,
            "comments (1), ranges and empty nodes (1), the column LEMMA, the column HEAD, the column DEPREL",
        ),
        ("a.crfsuite", "@weight:2\nA\tx\ty:0.5\n\n", "attributes (1), sequence weights (1)"),
        ("a.jsonl", '{"id": 1, "tokens": ["a"], "tags": ["X"], "notes": []}\n', "the field id"),
    ],
)
def test_what_only_its_own_format_holds(converted, write, name, text, said):
    assert converted(write(name, text), name[2:]) == (text, "")
    assert converted(write(name, text), "columns")[1] == said


def test_labels_have_no_place_between_spaces(converted, write):
    assert converted(write("a.conll", "to P\nOslo N\n"), "segmented") == ("to Oslo\n", "the labels")


def test_brat_to_brat_keeps_every_line(converted, write):
    write("a.txt", "Ada met Bob")
    lines = ENTITIES + "T7\tPair 0 3;8 11\tAda Bob\nA1\tSure T1\n#1\tAnnotatorNotes T1\tyes\n"
    assert converted(write("a.ann", lines), "brat", "b.ann") == (lines, "")
    assert converted(write("a.ann", lines), "doccano")[1] == "attributes (1), notes (1)"
    assert converted(write("a.ann", ENTITIES), "columns")[1] == "relations (1)"


@pytest.mark.parametrize("formats", [["jsonl"], ["doccano"], ["labelstudio"], ["jsonl", "doccano"]])
def test_relations_go_there_and_back(converted, write, tmp_path, formats):
    write("a.txt", "Ada met Bob")
    path, format = write("a.ann", ENTITIES), "brat"
    for target in formats:
        text, said = converted(path, target, target, format=format)
        path, format = tmp_path / target, target
        assert not said
    if format == "doccano":
        record = json.loads(text)
        assert [entity["id"] for entity in record["entities"]] == [1, 2]
        assert record["relations"] == [{"id": 1, "from_id": 2, "to_id": 1, "type": "Met"}]
    assert converted(path, "brat", "b.ann", format=format) == (ENTITIES, "")


def test_labels_that_give_way_to_the_chosen_ones_are_named(converted, write):
    path = write("a.jsonl", '{"tokens": ["a"], "tags": ["O"], "pos": ["DET"]}')
    assert converted(path, "jsonl", label="pos")[1] == "the field tags"
