import json
from itertools import product

import numpy as np
import pytest

from chainfield import Chain, load, train
from chainfield.data.formats.scan_records import lines_document
from chainfield.errors import DataWarning, InputError
from chainfield.metrics.field_scores import FieldEvaluation
from chainfield.scans.fields.finder import Finder
from chainfield.scans.fields.heads.base import ONLY
from chainfield.scans.fields.heads.one_span import AFTER, BEFORE, ONE_SPAN, ROLES
from chainfield.scans.fields.lessons import ROLE_SETS, allowed_roles
from chainfield.scans.geometry.tokens import UNITS, cut_by, read_pages
from chainfield.scans.values.columns import TypedColumn


@pytest.fixture(scope="module")
def tagger(folder):
    return load(folder / "invoices.model")


def extracted(tagger, lines):
    return next(tagger.extract(lines_document({"lines": lines}, labelled=False)))


def marked_spans(emissions):
    chain = Chain(emissions, ONE_SPAN.transitions, ONE_SPAN.start, ONE_SPAN.end)
    inside = (np.flatnonzero(~np.isin(path, [BEFORE, AFTER])) for path, _ in chain.nbest(1000))
    return sorted((own[0], own[-1] + 1) if len(own) else (0, 0) for own in inside)


def test_the_paths_are_every_span_once_and_absence():
    assert marked_spans(np.zeros((5, ROLES))) == [(0, 0), *((a, b) for a, b in product(range(6), repeat=2) if a < b)]


@pytest.mark.parametrize("places", [[], [(0, 1)], [(0, 2), (2, 4), (6, 7)], [(1, 4), (4, 7)], [(0, 7)]])
def test_the_allowed_paths_are_just_the_occurrences(places):
    allowed = ROLE_SETS[allowed_roles(7, places)]
    assert marked_spans(np.where(allowed, 0, -np.inf)) == (places or [(0, 0)])


@pytest.mark.parametrize(
    ("text", "value", "found"),
    [
        ("RM9.90 19.90 9.901 9.90", "9.90", ["9.90", "9.90"]),
        ("Total RM 9.90", "rm9.90", ["RM 9.90"]),
        ("Итого 1 234,50 руб", "1234.5", ["1 234,50"]),
        ("1,234.00 and 12.34", "1234", ["1,234.00"]),
        ("5.00 or -5.00", "-5", ["-5.00"]),
        ("at 12 Harbour Rood, Newport tel", "12 Harbour Road Newport", ["12 Harbour Rood, Newport"]),
        ("29/03/2018 10.5", "28/03/2018", []),
        ("due 05.03.24 or 6/3/2024, 3/5/2024", "2024-03-05", ["05.03.24", "3/5/2024"]),
        ("25/12/201814:30", "25/12/2018", ["25/12/2018"]),
        ("Harbour", "Barbours", []),
        ("发票合计120元", "合计", ["合计"]),
    ],
)
def test_values_are_found(made, text, value, found):
    document = read_pages(
        lines_document({"lines": [made.line(text, 0, 0)]}, labelled=False), cut_by(UNITS), False, True
    )
    runs = Finder(document).find(value, TypedColumn.of([value]))[0]
    assert [text[document.offsets[first, 0] : document.offsets[stop - 1, 1]] for first, stop in runs] == found


def test_new_documents_get_their_values_and_nothing_for_an_absent_field(tagger, made):
    for record in map(made.invoice, range(100, 112)):
        result = extracted(tagger, record["lines"])
        assert {name: found.value for name, found in result.fields.items()} == record["fields"]
        assert set(result.absent) == {"order"} - record["fields"].keys()


def test_a_field_that_training_always_had_can_be_absent(tagger, made):
    assert extracted(tagger, []).fields == {}
    lines = [line for line in made.invoice(101)["lines"] if not any(map(str.isdigit, line["text"]))]
    assert set(extracted(tagger, lines).fields) == {"seller"}


def test_confidence_is_the_sum_over_equal_strings(tagger, made):
    record = next(r for r in map(made.invoice, range(100, 200)) if json.dumps(r).count(r["fields"]["total"]) == 3)
    document = tagger.tokenized(lines_document(record, labelled=False))
    marginals = tagger.chains([document])["total"].marginals()
    chances = marginals[np.array(document.tokens) == record["fields"]["total"], ONLY]
    assert len(chances) == 2
    assert extracted(tagger, record["lines"]).fields["total"].confidence == pytest.approx(chances.sum())


def test_training_chooses_the_occurrence_that_generalises(tagger, made):
    for record in map(made.invoice, range(100, 112)):
        row = next(line for line in record["lines"] if line["text"].startswith("руб"))["bbox"]
        assert extracted(tagger, record["lines"]).fields["total"].bbox == (row[0] + 30, *row[1:])


def test_case_and_spacing_change_nothing(tagger, made):
    record = made.invoice(101)
    changed = [
        {**line, "text": line["text"].swapcase().replace(": ", ":").replace("№", " № ")} for line in record["lines"]
    ]
    found = extracted(tagger, changed).fields
    assert {name: one.value.swapcase() for name, one in found.items()} == record["fields"]


def test_a_value_on_a_later_page(tagger, made):
    record = made.invoice(101)
    lines = [{**line, "page": 1 + 2 * (line["bbox"][1] > 100)} for line in record["lines"]]
    found = extracted(tagger, lines).fields
    assert (found["date"].page, found["total"].page, found["total"].value) == (1, 3, record["fields"]["total"])


def test_a_near_match_is_offered_beside_the_text_of_the_page(tagger, made):
    record = made.invoice(101)
    seller = record["fields"]["seller"]
    assert extracted(tagger, record["lines"]).fields["seller"].near_match is None
    misread = seller[:6] + "щ" + seller[7:]
    found = extracted(tagger, [{**line, "text": line["text"].replace(seller, misread)} for line in record["lines"]])
    assert (found.fields["seller"].value, found.fields["seller"].near_match) == (misread, seller)


def test_a_value_that_is_not_found_is_unknown_not_absent(made, write, capsys):
    records = list(map(made.invoice, range(30)))
    for number, record in enumerate(records):
        record["fields"] |= {"note": "nowhere"} | ({"date": "1999-01-01"} if number >= 6 else {})
    with pytest.warns(DataWarning, match="'date' may be learnt badly|'note' is left out"):
        tagger = train(write("train.jsonl", made.as_jsonl(records)), verbose=True)
    assert "date: found 6 of 30 values" in capsys.readouterr().err
    assert "note" not in tagger.fields
    assert extracted(tagger, made.invoice(101)["lines"]).fields["date"].value == made.invoice(101)["fields"]["date"]


def test_a_value_in_a_column_beside_other_text(made, write):
    def record(n):
        texts = [(f"Quay {n}", 20, 40), (f"Port {n + 7}", 20, 60), ("Invoice", 300, 40), (f"{n}0{n}", 300, 60)]
        return {"lines": [made.line(*text) for text in texts], "fields": {"address": f"Quay {n} Port {n + 7}"}}

    tagger = train(write("train.jsonl", made.as_jsonl(map(record, range(12)))))
    assert extracted(tagger, record(20)["lines"]).fields["address"].value == "Quay 20 Port 27"


def test_a_scan_with_no_text_is_named(made, write):
    records = [made.invoice(1), {**made.invoice(2), "lines": []}]
    with pytest.warns(DataWarning, match="line 2: this has no text"):
        train(write("train.jsonl", made.as_jsonl(records)))


def test_nothing_found_is_an_error(made, write):
    with pytest.raises(InputError, match="no value was found"):
        train(write("train.jsonl", made.as_jsonl([{**made.invoice(1), "fields": {"total": "0.01"}}])))


def test_scores_by_hand():
    evaluation = FieldEvaluation()
    evaluation.add({"a": 1, "b": 1, "c": 1}, [("a", 0.97, True), ("b", 0.6, False)])
    evaluation.add({"a": 1}, [("a", 0.85, False), ("c", 0.1, False)])
    scores = evaluation.as_dict()
    assert (scores["precision"], scores["recall"], scores["fields"]["a"]["f1"]) == (0.25, 0.25, 0.5)
    assert [(row["coverage"], row["precision"]) for row in scores["coverage"]] == [
        (1, 1 / 4), (3 / 4, 1 / 3), (2 / 4, 1 / 2), (1 / 4, 1), (1 / 4, 1), (0, None),
    ]  # fmt: skip
