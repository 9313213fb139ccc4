"""Input that looks like something else, and options that cannot apply."""

import json
from collections import Counter
from itertools import product

import numpy as np
import pytest

from chainfield import ChainfieldError, Document, train
from chainfield.data import formats
from chainfield.data.formats.columns import has_shape
from chainfield.data.formats.jsonl import parts_of
from chainfield.data.tag_summary import scheme_of
from chainfield.data.tokenize import Tokenizer
from chainfield.jobs.convert import convert
from chainfield.jobs.tag import tag_files

TEXT, SPAN = "go to New York", {"start": 6, "end": 14, "label": "LOC"}


@pytest.fixture(scope="module")
def places():
    return train(Document.from_sentences([TEXT.split()] * 5, [["O", "O", "B-LOC", "I-LOC"]] * 5))


def spans_in(path, format=None, **request):
    documents = formats.read(path, format, formats.ReadRequest(**request))
    return [(d.text[span.start : span.end], span.label) for d in documents for span in d.spans]


def test_a_field_named_data_does_not_make_a_task(write, tmp_path, places):
    record = {"text": TEXT, "spans": [SPAN], "data": {"source": "web"}}
    path = write("a.json", json.dumps([record]))
    assert spans_in(path) == [("New York", "LOC")]
    tag_files(places, [path], tmp_path / "out")
    assert json.loads((tmp_path / "out").read_text()) == record
    assert formats.format_of(write("b.json", '[{"tokens": ["big", "data"]}]')) == "jsonl"
    assert formats.format_of(write("c.json", '[{"data": {"text": "x"}}]')) == "labelstudio"


def test_label_names_a_records_field(write):
    path = write("a.jsonl", json.dumps({"tokens": ["a"], "pos_tags": ["DET"], "ner_tags": ["O"]}))
    assert [d.tags for d in formats.read(path, None, formats.ReadRequest(label="pos_tags"))] == [["DET"]]
    with pytest.raises(ChainfieldError, match=r"line 1: --label pos is none of .*pos_tags"):
        spans_in(path, label="pos")
    path = write("b.jsonl", json.dumps({"text": TEXT, "spans": [SPAN], "verbs": [[0, 2, "V"]]}))
    assert spans_in(path, label="verbs") == [("go", "V")]


@pytest.mark.parametrize("option", [{"label": "x"}, {"scheme": "BILOU"}, {"unit": "char"}])
def test_convert_ignores_no_option(write, tmp_path, option):
    with pytest.raises(ChainfieldError, match=f"--{next(iter(option))} (cannot|does not) apply"):
        convert(write("a.txt", "<X>a</X> b"), tmp_path / "out", format="inline", to="jsonl", **option)


def test_a_short_export_with_its_own_control_name_and_two_labels(write):
    record = {"text": TEXT, "annotation_id": 1, "ner": [{"start": 6, "end": 14, "labels": ["LOC", "CITY"]}]}
    assert spans_in(write("a.json", json.dumps([record]))) == [("New York", "LOC"), ("New York", "CITY")]


@pytest.mark.parametrize("shift", [0, 2])
def test_doccano_offsets_after_emoji(write, shift):
    record = {"text": "😀😀 Ada met Bob", "label": [[3 + shift, 6 + shift, "P"], [11 + shift, 14 + shift, "P"]]}
    assert spans_in(write("a.jsonl", json.dumps(record))) == [("Ada", "P"), ("Bob", "P")]


def test_converting_keeps_the_entities_that_relations_point_at(write, tmp_path):
    entities = [{"id": 7, "start_offset": 6, "end_offset": 14, "label": "LOC"}]
    record = {"text": TEXT, "entities": entities, "relations": [{"from_id": 7, "to_id": 7}]}
    for target, added in ("doccano", {}), ("jsonl", {"spans": [SPAN]}):
        convert(write("a.jsonl", json.dumps(record)), tmp_path / "out", to=target)
        assert json.loads((tmp_path / "out").read_text()) == record | added


def test_spans_never_count_from_another_text_than_the_records(write, tmp_path, places):
    path = write("a.jsonl", json.dumps({"text": "GO   TO New York", "tokens": TEXT.split()}))
    tag_files(places, [path], tmp_path / "out", confidence=True, nbest=1)
    assert '"spans"' not in (tmp_path / "out").read_text()
    for target in "doccano", "labelstudio":
        with pytest.raises(ChainfieldError, match=r"line 1: .*not all in"):
            tag_files(places, [path], tmp_path / "out", to=target)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("我爱北京\n天安门\n", False),
        ("我\n爱\n北京\n天安门\n\n北京\n", True),
        ("The dog barks .\nIt runs .\n", False),
        ("dog NN B-NP\n. . O\nbarks VBZ B-VP\n", True),  # trained with --label 1
        ("dog\n.\n", True),
    ],
)
def test_the_shape_of_a_txt_file(write, text, expected):
    tokenizer = Tokenizer.imitating(Counter(["北京", "天安门"]))
    assert has_shape(write("a.txt", text), None, 1, ["NN", "VBZ", "."], tokenizer) == expected


def test_a_table_with_docstart_and_a_label_after_pos(write, tmp_path, places):
    path = write("a.csv", "Word,POS,Entity\n-DOCSTART-,-X-,O\nto,P,O\n-DOCSTART-,,\ngo,V,O\n")
    [document] = formats.read(path, None, formats.ReadRequest())
    assert (document.tokens, document.tags, len(document.sentences)) == (["to", "go"], ["O", "O"], 2)
    tag_files(places, [path], tmp_path / "out")
    assert (tmp_path / "out").read_text() == (
        "Word,POS,Entity,Tag\n-DOCSTART-,-X-,O,O\nto,P,O,O\n-DOCSTART-,,,O\ngo,V,O,O\n"
    )


def test_files_with_cr_line_ends_stay_apart(write, tmp_path, places):
    tag_files(places, [write("a.conll", "go\r")] * 2, tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == b"go\tO\r\rgo\tO\r"


def test_both_kinds_of_marker_on_one_line(write):
    assert spans_in(write("a.txt", "<PER>Ada</PER> <>(<o>)<>"), "inline") == [("Ada", "PER"), ("(<o>)", "")]


def test_a_brat_folder_as_other_systems_leave_it(write, tmp_path):
    write("a.txt", "\ufeffHi Ada")
    write("a.ann", "T1\tPER 4 7\tAda\n")
    write("._a.ann", b"\0\5")
    assert spans_in(tmp_path) == [("Ada", "PER")]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("B-x I-x O " * 60 + "E-x", "IOB2"),
        ("B-x I-x O " * 60 + "M-x", "IOB2"),
        ("B-x L-x U-x " * 3 + "S-x", "BILOU"),
        ("B-x " + "I-x " * 200 + "E-x", "BIOES"),
        ("B-x M-x E-x S-x", "BMES"),
    ],
    ids=lambda value: value[-9:],
)
def test_a_stray_letter_does_not_change_the_scheme(tags, expected):
    document = Document.from_sentences([tags.split()], [tags.split()])
    assert scheme_of([document]).name == expected


@pytest.mark.parametrize("count", [1, 2, 7, 30])
def test_a_records_alternatives_are_the_best_products_of_its_sentences(places, count):
    tagged = places.tag("go to York\nNew York\nto New go", nbest=count)
    products = [np.prod([one.probability for one in picked]) for picked in product(*tagged.alternatives)]
    [part] = parts_of(tagged, formats.WriteRequest(labelled=False))
    assert [one.probability for one in part.ranked(count)] == pytest.approx(sorted(products)[::-1][:count])


@pytest.mark.parametrize(
    "records",
    [
        [{"id": 1, "text": "", "spans": []}, {"text": TEXT + "\u2028", "spans": [SPAN | {"id": "Q60"}]}],
        [{"id": 1, "tokens": [], "tags": []}, {"tokens": ["a"], "tags": ["B-x"], "entities": []}],
    ],
)
def test_converting_loses_no_record_and_no_field(write, tmp_path, records):
    convert(write("a.json", json.dumps(records)), tmp_path / "out", to="jsonl")
    assert list(map(json.loads, (tmp_path / "out").read_text("utf-8").splitlines())) == records


def test_a_face_between_unnamed_markers_is_written_as_it_is():
    document = Document.from_text("a(<_>)", [(1, 6, "")])
    assert b"".join(formats.write([document], "inline", formats.WriteRequest())) == b"a<>(<_>)<>\n"


def test_plain_tags_are_not_mixed_with_spans(write):
    paths = [write("a.conll", "a B-x\nb O\n"), write("b.conll", "a DET\nb NOUN\n")]
    with pytest.raises(ChainfieldError, match=r"b\.conll: its tags are plain, but .*a\.conll has spans"):
        train(paths)


def test_flags_and_the_full_stops_of_other_scripts():
    assert Tokenizer()(Document.from_text("🇫🇷🇩🇪🇮")).tokens == ["🇫🇷", "🇩🇪", "🇮"]
    assert len(Tokenizer()(Document.from_text("یہ ہے۔ وہ ہے։ Նա է። ሰላም")).sentences) == 4


def test_tagging_leaves_the_quotation_marks_of_a_tsv_as_they_are(write, tmp_path, places):
    lines = ["Word\tNote", '"\t5"', '""""\t"a"']
    tag_files(places, [write("a.tsv", "\n".join(lines))], tmp_path / "out")
    assert [line.rpartition("\t")[0] for line in (tmp_path / "out").read_text().splitlines()] == lines


def test_a_scans_field_values_are_not_converted_away(write, tmp_path):
    record = {"lines": [{"text": "9.90", "bbox": [0, 0, 9, 9]}], "fields": {"total": "9.90"}}
    with pytest.raises(ChainfieldError, match=r"line 1: columns has no place"):
        convert(write("a.jsonl", json.dumps(record)), tmp_path / "out", to="columns")
    convert(tmp_path / "a.jsonl", tmp_path / "out", to="jsonl")
    assert json.loads((tmp_path / "out").read_text()) == record


@pytest.mark.parametrize("model", ["crf", "hmm"])
def test_filler_columns_are_not_needed_later(write, model):
    tagger = train(write("a.conll", "to -X- _ O\nOslo -X- _ B-LOC\n\n" * 5), model=model)
    assert tagger.tag("to Oslo").tags == ["O", "B-LOC"]
    assert tagger.evaluate(write("b.conll", "to O\nOslo B-LOC\n")).headline[1] == 1


@pytest.mark.parametrize("filler", ["0", "X", "_", "nan"])
def test_a_common_stray_tag_does_not_make_the_tags_plain(write, tmp_path, filler):
    path = write("a.conll", f"Ann B-PER\nBerg I-PER\nleft {filler}\nus {filler}\n\n" * 9)
    with pytest.raises(ChainfieldError, match=f"line 3: the tag '{filler}'"):
        train(path)
    with pytest.raises(ChainfieldError, match=f"line 3: the tag '{filler}'"):
        convert(path, tmp_path / "out", to="inline")


def test_scoring_passes_over_unknown_tags(places):
    gold = Document.from_sentences([TEXT.split()] * 2, [["O", "O", "B-LOC", "I-LOC"], ["O", "O", "O", "-"]])
    scores = places.evaluate(gold).as_dict()
    assert (scores["f1"], scores["support"], scores["accuracy"]) == (1, 1, 1)
