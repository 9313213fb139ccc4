"""The formats that hold text with character spans, and conversion between all formats."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chainfield import ChainfieldError, Document
from chainfield.data import formats
from chainfield.data.formats import record_reader
from chainfield.errors import DataWarning
from chainfield.jobs.convert import convert

TEXT, SPANS = "😀 Ada went to New York", [(2, 5, "PER"), (14, 22, "LOC")]
OBJECTS = [{"start": start, "end": end, "label": label} for start, end, label in SPANS]


def read(path, format=None):
    documents = formats.read(path, format, formats.ReadRequest())
    return [(d.text, sorted((span.start, span.end, span.label) for span in d.spans)) for d in documents]


def task(shift=0, **annotation):
    values = [{"start": s + shift, "end": e + shift, "text": TEXT[s:e], "labels": [label]} for s, e, label in SPANS]
    results = [{"type": "labels", "value": value} for value in values] + [{"type": "relation"}]
    return {"data": {"body": TEXT}, "annotations": [{"result": results, **annotation}]}


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "spans": OBJECTS, "label": "travel", "tags": ["keyword"]},
        {"text": TEXT, "spans": OBJECTS, "tokens": [{"text": "😀"}]},
        {"text": TEXT, "label": SPANS, "Comments": []},
        {"text": TEXT, "spans": [[float(start), str(end), f" {label}"] for start, end, label in SPANS]},
        {"data": TEXT, "labels": SPANS},
        {"text": TEXT, "entities": [{"start_offset": s, "end_offset": e, "label": label} for s, e, label in SPANS]},
        {"text": TEXT, "label": [{"start": s, "end": e, "labels": [label]} for s, e, label in SPANS]},
        task(),
        {"data": {"body": TEXT}, "completions": [*task()["annotations"], {"skipped": True, "result": []}]},
        task(shift=1),  # counted in UTF-16
    ],
)
@pytest.mark.parametrize("layout", ["{0}\r\n\r\n{0}", "[{0},\n{0}]\n", "\ufeff[\n{0}, {0}\n]"])
def test_every_tools_records_read_alike(write, record, layout):
    assert read(write("a.JSON", layout.format(json.dumps(record)))) == [(TEXT, SPANS)] * 2


def test_tasks_that_nobody_finished_are_counted_not_taken_for_empty(write):
    with pytest.warns(DataWarning, match="2 tasks have no annotation"):
        assert read(write("a.json", json.dumps([task(was_cancelled=True), {"data": {"text": "x"}}, task()]))) == [
            (TEXT, SPANS)
        ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "a"', "not JSON"),
        ("[1]", "Give an object"),
        ('{"txt": "a"}', 'no "text"'),
        ('{"text": "a"}', 'no list of "spans"'),
        ('{"text": "a", "spans": [[0, 2, "X"]]}', "does not lie within the text's 1 characters"),
        ('{"text": "a", "spans": [{"start": 0.5, "end": 1, "label": "X"}]}', "whole numbers"),
        ('{"text": "a", "spans": [{"start": 0}]}', "incomplete"),
        ('{"text": "ab", "spans": [{"start": 0, "end": 1, "label": "X", "text": "b"}]}', "is 'a', not 'b'"),
        ('{"text": "\\ud83d", "spans": []}', "valid text"),
        ('{"tokens": ["a"], "tags": []}', "one for each token"),
        ('{"tokens": ["a"], "ner_tags": [3]}', "not numbers"),
        ('{"a":' * 100_000, "cannot be read"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_record_names_its_line(write, line, message):
    with pytest.raises(ChainfieldError, match=f"a.jsonl, line 3: .*{message}"):
        read(write("a.jsonl", f'{{"text": "", "spans": []}}\n\n{line}\n'))


def test_an_array_names_the_line_of_its_bad_item(write):
    with pytest.raises(ChainfieldError, match=r"line 3: .*no list"):
        read(write("a.json", '[\n{"text": "", "spans": []},\n{"text": ""}]'))
    with pytest.raises(ChainfieldError, match="line 2: this is not JSON"):
        read(write("a.json", '[\n{"text": "", "spans": []},'))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a<>(>_< )<>b<><o><>", ("a(>_< )b<o>", [(1, 7, ""), (8, 11, "")])),
        ("<>>_<<>", (">_<", [(0, 3, "")])),
        ("1 < 2 <ORG>A <LOC>B</loc></ORG> &lt;b> &lt;", ("1 < 2 A B <b> &lt;", [(6, 9, "ORG"), (8, 9, "LOC")])),
    ],
)
def test_inline_markup(write, line, expected):
    assert read(write("a.txt", line), "inline") == [expected]


@pytest.mark.parametrize("line", ["a<>b", "<PER>a", "a</PER>", "<A><B>x</A></B>"])
def test_an_unclosed_marker_names_its_line(write, line):
    with pytest.raises(ChainfieldError, match=r"a\.txt, line 2: .*(is not closed|closes no)"):
        read(write("a.txt", f"fine\r\n{line}\n"), "inline")


pieces = st.lists(st.sampled_from(["<", ">", "/", "a", "&lt;", "&amp;", "lt;", " "]), min_size=1, max_size=4).map(
    "".join
)


@given(st.lists(pieces, min_size=3, max_size=3), st.sampled_from(["", "X"]))
def test_any_text_survives_inline_markup(tmp_path_factory, parts, label):
    text, span = "".join(parts), (len(parts[0]), len(parts[0] + parts[1]), label)
    path = tmp_path_factory.getbasetemp() / "inline.txt"
    path.write_bytes(b"".join(formats.write([Document.from_text(text, [span])], "inline", formats.WriteRequest())))
    assert read(path, "inline") == [(text, [span])]


def test_segmented_text_is_characters_with_a_span_a_word(write):
    [document] = formats.read(write("a.txt", "我  参加\u3000面试官\r\n\r\nA 1\n"), "segmented", formats.ReadRequest())
    assert ("".join(document.tokens), "".join(document.tags)) == ("我参加面试官A1", "SBEBMESS")
    assert [document.text[start:end] for start, end in document.offsets] == document.tokens
    assert document.sentence_bounds.tolist() == [0, 6, 8]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_brat_pairs(write, tmp_path, line_end):
    write("a.txt", f"Hi{line_end}left and right arm")
    write("a.ann", "T1\tPart 3 7;18 21\tleft arm\r\nR1\tNear Arg1:T1 Arg2:T2\r\nT2\tSide 12 17\tright\r\n")
    for path in (tmp_path, tmp_path / "a.ann"):
        with pytest.warns(DataWarning, match="1 entities are in pieces"):
            assert read(path) == [("Hi\nleft and right arm", [(3, 7, "Part"), (12, 17, "Side"), (18, 21, "Part")])]
    with pytest.raises(ChainfieldError, match=r"a\.ann, line 1: the offsets give"):
        read(write("a.ann", "T1\tSide 4 9\tright\n"))


def test_brat_output_never_replaces_a_file(write, tmp_path):
    gold = write("text-000001.ann", "gold")
    with pytest.raises(ChainfieldError, match="exists already"):
        convert(write("a.jsonl", json.dumps({"text": TEXT, "spans": OBJECTS})), tmp_path, to="brat")
    assert gold.read_text() == "gold"


@pytest.mark.filterwarnings("ignore:.*no place for them. comments")
@pytest.mark.parametrize(
    "target", ["columns", "conllu", "csv", "tsv", "jsonl", "inline", "doccano", "labelstudio", "brat"]
)
def test_conversion_there_and_back_keeps_text_and_spans(write, tmp_path, target):
    convert(write("a.jsonl", (json.dumps({"text": TEXT, "spans": OBJECTS}) + "\n") * 2), tmp_path / "there", to=target)
    convert(tmp_path / "there", tmp_path / "back.jsonl", format=target, to="doccano")
    assert read(tmp_path / "back.jsonl") == [(TEXT, SPANS)] * 2


@pytest.mark.parametrize("target", ["jsonl", "csv", "columns"])
def test_conversion_keeps_extra_columns_and_the_scheme(write, tmp_path, target):
    columns = '=A1\tX\tS-a\n,\t"\tO\n\nNew York\tY\tB-b\n#\tY\tE-b\n\n'
    convert(write("a.conll", columns), tmp_path / "there", to=target)
    convert(tmp_path / "there", tmp_path / "back", format=target, to="columns")
    assert (tmp_path / "back").read_text() == columns


def test_conversion_keeps_a_records_other_fields_and_nested_spans(write, tmp_path):
    convert(
        write("a.jsonl", '{"id": 1, "text": "ab", "label": [[0, 2, "X"], [0, 1, "Y"]]}'), tmp_path / "b", to="jsonl"
    )
    spans = [{"start": 0, "end": 2, "label": "X"}, {"start": 0, "end": 1, "label": "Y"}]
    assert json.loads((tmp_path / "b").read_text()) == {"id": 1, "text": "ab", "spans": spans}


@pytest.mark.parametrize(("name", "format"), [("kaomoji/test.txt", "inline"), ("segment-zh/dev.txt", "segmented")])
def test_real_corpora_come_back_byte_for_byte(corpora, tmp_path, name, format):
    convert(corpora / name, tmp_path / "there", format=format, to="doccano" if format == "inline" else "columns")
    if format == "inline":
        (tmp_path / "there").write_text((tmp_path / "there").read_text().replace('"span"]', '""]'))
    convert(tmp_path / "there", tmp_path / "back", format="doccano" if format == "inline" else "columns", to=format)
    assert (tmp_path / "back").read_bytes() == (corpora / name).read_bytes()


def test_a_real_doccano_export(corpora):
    path = corpora / "formats/doccano/admin.jsonl"
    exported = map(json.loads, path.read_text("utf-8").strip().split("\n"))
    untouched = {*range(127, 137), *range(168, 200), *range(206, 278)}  # lines full of names, with no span
    annotated = [record for line, record in enumerate(exported, 1) if line not in untouched]
    with pytest.warns(DataWarning, match="114 texts"):
        assert read(path) == [(record["text"], sorted(map(tuple, record["label"]))) for record in annotated]


def test_reading_can_go_on_after_a_bad_record(write):
    path = write("a.jsonl", '{"text": "a"}\n{x\n{"txt": "b"}\n{"text": "c"}\n')
    first, not_json, no_text, last = record_reader.read_each(path, formats.ReadRequest(labelled=False))
    assert (first.text, last.text) == ("a", "c")
    assert "line 2: this is not JSON" in str(not_json) and "line 3: the record has no" in str(no_text)


def test_an_unannotated_task_of_a_short_export_is_no_text_without_spans(write):
    tasks = [{"text": "Ada", "annotation_id": None}, {"text": "so", "annotation_id": 1}]
    with pytest.warns(DataWarning, match="1 tasks have no annotation"):
        assert read(write("a.json", json.dumps(tasks))) == [("so", [])]


@pytest.mark.parametrize(
    ("record", "format"),
    [
        ({"label": [[3, 5, "X"]], "Comments": []}, None),
        ({"label": [[3, 5, "X"]]}, "doccano"),
        ({"entities": [{"start_offset": 3, "end_offset": 5, "label": "X"}]}, None),
        ({"label": [[2, 4, "X"]]}, None),
        ({"spans": [[2, 4, "X"]]}, "doccano"),
    ],
)
def test_where_words_cannot_tell_how_offsets_count_the_tool_does(write, record, format):
    path = write("a.jsonl", json.dumps({"text": "😀去北京玩了", **record}))
    assert read(path, format) == [("😀去北京玩了", [(2, 4, "X")])]


def test_each_tool_gets_offsets_as_it_counts_them(write, tmp_path):
    text, out = "😀去北京😀玩了", tmp_path / "out.jsonl"
    path = write("a.jsonl", json.dumps({"text": text, "spans": [[2, 5, "X"]]}))
    convert(path, out, to="doccano")
    [[start, end, _]] = json.loads(out.read_text("utf-8"))["label"]
    assert text.encode("utf-16-le")[2 * start : 2 * end].decode("utf-16-le") == "北京😀"
    assert read(out) == read(path)
    convert(path, out, to="labelstudio")
    value = json.loads(out.read_text("utf-8"))[0]["annotations"][0]["result"][0]["value"]
    assert text[value["start"] : value["end"]] == "北京😀"


@pytest.mark.parametrize(
    ("line", "bounds"),
    [
        ("T1\tX 2 5\tAda\tseen twice", [(2, 5)]),
        ("T1\tX 2 5;6 10\tAdawent", [(2, 5), (6, 10)]),
        ("T1-a\tX 3 6\tAda", [(2, 5)]),  # counted in UTF-16
    ],
)
@pytest.mark.filterwarnings("ignore:.*in pieces")
def test_other_lines_that_brat_writes(write, line, bounds):
    write("a.txt", TEXT)
    assert read(write("a.ann", line)) == [(TEXT, [(*pair, "X") for pair in bounds])]
