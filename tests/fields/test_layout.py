import json
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chainfield import Document, load, train
from chainfield.data.formats import ReadRequest, read
from chainfield.data.formats.scan_records import scan_document
from chainfield.errors import ChainfieldError, InputError
from chainfield.labels import Scheme
from chainfield.pages import Page
from chainfield.scans.geometry.order import blocks_of, rows_of
from chainfield.scans.geometry.tokens import cut_by, in_given_order, in_reading_order, read_pages


def page_of(*placed):
    return Page(600, 400, [text for text, _, _ in placed], [[x, y, x + 10 * len(t), y + 16] for t, x, y in placed])


def spelled(page, lines):
    return [" ".join(page.texts[piece] for piece in line) for line in lines]


@pytest.mark.parametrize("slope", [0, 0.02, -0.05])
@pytest.mark.parametrize("scale", [0.001, 1, 40])
def test_rows_come_back_from_a_shuffled_and_tilted_page(slope, scale):
    placed = [(f"r{row}c{n}", 55 * n, 22 * row + slope * 55 * n) for row in range(8) for n in range(10)]
    random.Random(0).shuffle(placed)
    page = page_of(*placed)
    page = Page(1, 1, page.texts, page.boxes * scale)
    assert spelled(page, rows_of(page)) == [" ".join(f"r{row}c{n}" for n in range(10)) for row in range(8)]


def test_blocks_keep_a_column_of_text_together():
    page = page_of(("From", 0, 0), ("To", 300, 0), ("Oslo", 0, 20), ("Rome", 300, 20), ("Thanks", 0, 90))
    assert spelled(page, rows_of(page)) == ["From To", "Oslo Rome", "Thanks"]
    assert spelled(page, blocks_of(page)) == ["From", "Oslo", "To", "Rome", "Thanks"]


def test_hebrew_rows_run_from_the_right():
    page = page_of(("New", 0, 0), ("York", 40, 0), ("משלוח", 100, 0), ("כתובת", 160, 0))
    assert spelled(page, rows_of(page)) == ["כתובת משלוח New York"]


@pytest.mark.parametrize(
    ("pattern", "text", "tokens"),
    [
        ("fine.v1", "RM9.90 No.7,x", ["RM", "9.90", "No", ".", "7", ",", "x"]),
        ("fine.v1", "合计12元 राशि", ["合", "计", "12", "元", "राशि"]),
        ("words.v1", "Date:12:30 (a) :", ["Date:", "12:30", "(a)", ":"]),
    ],
)
def test_tokens(pattern, text, tokens):
    assert cut_by(pattern)(Document.from_text(text)).tokens == tokens


def test_tokens_take_their_share_of_a_line_and_know_their_page():
    pages = [page_of(("RM9.90", 100, 0), ("  ", 0, 50)), page_of(), page_of(("ab cd", 0, 30))]
    document = read_pages(scan_document(pages), cut_by("fine.v1"), by_blocks=False)
    assert document.tokens == ["RM", "9.90", "ab", "cd"]
    assert document.layout.page_of.tolist() == [0, 0, 2, 2]
    assert np.allclose(document.layout.boxes, [[100, 0, 120, 16], [120, 0, 160, 16], [0, 30, 20, 46], [30, 30, 50, 46]])


def test_reading_order_and_back_keeps_the_tags(folder):
    for record in read(folder / "forms.jsonl", None, ReadRequest()):
        ordered = in_reading_order(record, Scheme("IOB2"))
        assert ordered.tokens != record.tokens and ordered.layout.boxes[0, :2].tolist() == [20, 0]
        assert in_given_order(ordered, record, Scheme("IOB2")).tags == record.tags


def test_layout_alone_tells_keys_from_values(folder, made, write):
    assert load(folder / "forms.model").evaluate(folder / "new-forms.jsonl").overall.f1 > 0.97
    given_order = train(folder / "forms.jsonl")
    assert not given_order.scan_reader.reading_order
    assert given_order.evaluate(folder / "new-forms.jsonl").overall.f1 > 0.97
    blind = write("blind.jsonl", made.as_jsonl({**made.form(seed), "bboxes": None} for seed in range(30)))
    assert train(blind).evaluate(folder / "new-forms.jsonl").overall.f1 < 0.5


def test_tag_keeps_the_record_and_its_order(folder, made, chainfield):
    record = made.form(200)
    untagged = {key: value for key, value in record.items() if key != "tags"}
    arguments = "tag", folder / "forms.model", "--format", "jsonl", "--confidence", "--nbest", "2"
    tagged = json.loads(chainfield(*arguments, stdin=json.dumps(untagged)).stdout)
    assert {key: tagged[key] for key in record} == record
    assert tagged["nbest"][0]["tags"] == record["tags"]
    assert len(tagged["spans"]) == 10 and all(0.5 < span["confidence"] <= 1 for span in tagged["spans"])


def test_a_span_model_gives_entities_with_boxes_from_ocr_lines(folder):
    page = page_of(("abcd efab", 20, 0), ("cdef", 300, 0), ("fedc", 20, 70), ("aaaa bbbb", 300, 70))
    (result,) = load(folder / "forms.model").extract(scan_document([page_of(), page]))
    assert [(one.label, one.value, one.page, one.bbox) for one in result.entities] == [
        ("KEY", "abcd efab", 2, (20, 0, 110, 16)),
        ("VALUE", "cdef", 2, (300, 0, 340, 16)),
        ("KEY", "fedc", 2, (20, 70, 60, 86)),
        ("VALUE", "aaaa bbbb", 2, (300, 70, 390, 86)),
    ]


@pytest.mark.parametrize("model", ["forms.model", "invoices.model"])
def test_plain_text_is_refused_by_naming_the_boxes(folder, model):
    with pytest.raises(InputError, match="bboxes"):
        load(folder / model).tag("some words")


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"tokens": ["a"], "tags": ["O"], "bboxes": []}, "one for each token"),
        ({"tokens": ["a"], "tags": ["O"], "bboxes": [[0, 0, 1, float("nan")]]}, "four numbers"),
        ({"tokens": ["a"], "tags": ["O"], "bboxes": [[50, 50, 9, 9]]}, "end before they start"),
        ({"tokens": ["a"], "tags": ["O"], "bboxes": [[0, 0, 9, 9]], "width": 0}, "above 0"),
        ({"lines": [{"text": "a"}], "fields": {}}, "incomplete"),
        ({"lines": [{"text": "a", "bbox": [0, 0, 1, 1]}]}, 'no "fields"'),
        ({"lines": [{"text": "a", "bbox": [0, 0, 1, 1]}], "fields": {"x": [["a"]]}}, "Give its text"),
    ],
)
def test_a_bad_record_is_named(write, record, message):
    with pytest.raises(InputError, match=rf"bad\.jsonl, line 2: .*{message}"):
        train(write("bad.jsonl", "\n" + json.dumps(record)))


def test_scan_options_are_refused_on_plain_text(repository):
    with pytest.raises(ChainfieldError, match="--reading-order"):
        train(repository / "examples/pos-ru.conll", reading_order=True)


def test_scores_do_not_depend_on_the_rest_of_the_batch(folder):
    forms, invoices = (load(folder / f"{name}.model") for name in ("forms", "invoices"))
    pages = list(read(folder / "new-forms.jsonl", None, ReadRequest()))
    assert np.allclose(
        forms.model.scores(pages)[0].emissions, np.concatenate([forms.model.scores([p])[0].emissions for p in pages])
    )
    scans = list(read(folder / "new-invoices.jsonl", None, ReadRequest()))
    together, alone = list(invoices.tag_all(scans)), [invoices.tag(scan) for scan in scans]
    assert [scan.spans for scan in together] == [scan.spans for scan in alone]


def test_extra_columns_are_read_beside_the_layout(made, write):
    def record(seed):
        form = made.form(seed)
        marks = random.Random(seed).choices("xy", k=len(form["tokens"]))
        return {**form, "columns": [marks], "tags": [f"{mark}-mark" for mark in marks]}

    tagger = train(write("train.jsonl", made.as_jsonl(map(record, range(10)))))
    assert tagger.evaluate(write("new.jsonl", made.as_jsonl([record(99)]))).accuracy == 1


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.text("a9 .:א合\u200b\u0301\n¨", max_size=6), *[st.sampled_from([0, 1, 40])] * 4), max_size=8)
)
def test_any_page_is_tagged_with_its_own_text(folder, pieces):
    texts, boxes = [piece[0] for piece in pieces], [[x, y, x + w, y + h] for _, x, y, w, h in pieces]
    lines = [{"text": text, "bbox": box} for text, box in zip(texts, boxes, strict=True)]
    (folder / "any.jsonl").write_text(
        f"{json.dumps({'lines': lines})}\n{json.dumps({'tokens': texts, 'bboxes': boxes})}"
    )
    for model in ("forms.model", "invoices.model"):
        results = list(load(folder / model).extract(folder / "any.jsonl"))
        assert [result.error for result in results] == [None, None]
        for found in (one for result in results for one in [*result.entities, *result.fields.values()]):
            assert 0 <= found.confidence <= 1 and 0 <= min(found.bbox) <= max(found.bbox) <= 80
            assert Counter("".join(found.value.split())) <= Counter("".join(texts))
