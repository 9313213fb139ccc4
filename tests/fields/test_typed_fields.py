"""Typed values, several values and line items, from training to what `extract` and `eval` give."""

import contextlib
import json
import pickle
import random
import unicodedata
from datetime import date, timedelta

import pytest
from fuzzing import mutate_tree

from chainfield import load, train
from chainfield.data.formats.scan_records import field_objects, lines_document
from chainfield.errors import ChainfieldError, DataWarning
from chainfield.runtime import store
from chainfield.scans.fields import training

WORDS = ["oak", "brass", "hinge", "long", "panel", "steel", "bolt", "green", "frame", "glass", "shelf", "cable"]
NAMES = ["Alder", "Birch", "Cedar", "Dogwood", "Elm", "Fir", "Gorse", "Hazel", "Ivy", "Juniper", "Larch", "Maple"]


def scan(*pages, **fields):
    """Each page is rows of cells, in columns 250 wide."""
    lines = [
        {"text": text, "bbox": [250 * x, 24 * y, 250 * x + 8 * len(text), 24 * y + 16], "page": number}
        for number, page in enumerate(pages, 1)
        for y, cells in enumerate(page)
        for x, text in enumerate([cells] if isinstance(cells, str) else cells)
        if text
    ]
    return lines_document({"lines": lines, "fields": fields}, labelled=True)


def invoice(number="A-7", day="14/03/2024", total="9.90", order=("PO number", "51234")):
    return ["Harbour Café", ("Invoice", number), ("Date", day), order, "Paper", ("Total", total), "Thank you"]


def invoices(spell_day=lambda day: f"{day:%d/%m/%Y}", step=11):
    for n in range(1, 21):
        day, total = date(2024, 1, 1) + timedelta(step * n), f"{37 * n}.50"
        page = invoice(f"A-{n}", spell_day(day), total, ("PO number", str(40_000 + 97 * n)))
        yield scan(
            page, number=f"A-{n}", date=day.isoformat(), total=total, order=40_000 + 97 * n, seller="Harbour Cafe"
        )


def values(tagger, document, **choices):
    return field_objects(next(tagger.extract(document, **choices)).fields)["values"]


@pytest.fixture(scope="module")
def tagger():
    return pickle.loads(pickle.dumps(train(list(invoices()))))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-86.40", "-86.40"),
        ("(86.40)", "-86.40"),
        ("86,40-", "-86.40"),
        ("- 86.40", "-86.40"),
        ("\N{MINUS SIGN}€1.286,40", "-1286.40"),
        ("12 500,00", "12500.00"),
        ("1’860’000.50", "1860000.50"),
    ],
)
def test_an_amount_comes_whole_in_a_spelling_that_training_lacked(tagger, text, value):
    total = next(tagger.extract(scan(invoice(total=text)))).fields["total"]
    assert (total.value, total.typed) == (text, value)


def test_a_minus_between_the_currency_and_the_amount(tagger):
    assert values(tagger, scan(invoice(total="CHF-1’234.50")))["total"] == "-1234.50"


def test_a_dash_that_training_showed_to_be_no_minus_is_left_out():
    tagger = train([scan(["Shop", f"Total - {n}.50", "Bye"], total=f"{n}.5") for n in range(12)])
    assert values(tagger, scan(["Shop", "Total - 77.50", "Bye"])) == {"total": "77.50"}


def test_an_id_keeps_its_zeros_in_a_field_of_numbers(tagger):
    assert values(tagger, scan(invoice(order=("PO number", "00123"))))["order"] == "00123"


def test_the_order_of_day_and_month_comes_from_the_page_or_from_training(tagger):
    assert values(tagger, scan(invoice(day="05/03/2024")))["date"] == "2024-03-05"
    assert values(tagger, scan([*invoice(day="05/03/2024"), "Shipped on 04/25/2024"]))["date"] == "2024-05-03"
    assert values(tagger, scan(invoice(day="5. März 2024")))["date"] == "2024-03-05"
    month_first = train(list(invoices(lambda day: f"{day:%m/%d/%Y}")))
    assert values(month_first, scan(invoice(day="05/03/2024")))["date"] == "2024-05-03"


def test_a_date_whose_order_is_unknown_stays_text():
    tagger = train(list(invoices(lambda day: f"{day:%B} {day.day}, {day.year}")))
    assert values(tagger, scan(invoice(day="05/03/2024")))["date"] == "05/03/2024"


def test_absent_fields_get_nothing(tagger):
    assert values(tagger, scan(invoice(day="to follow", order=("Customer number", "55123")))).keys() == {
        "number",
        "total",
        "seller",
    }


def test_another_spelling_of_the_same_text_gives_the_same_values(tagger):
    page = invoice(number="Ａ-７", total="9.\u200b90")
    page[0], page[5] = unicodedata.normalize("NFD", page[0]), ("To\xadtal", page[5][1])
    plain, other = (next(tagger.extract(scan(one))).fields for one in (invoice(), page))
    assert other["total"].typed == "9.90" and other["seller"].value == page[0]
    assert [one.confidence for one in other.values()] == pytest.approx(
        [one.confidence for one in plain.values()], abs=0.02
    )


def test_two_invoices_in_one_file_give_no_confident_row(tagger):
    with pytest.warns(DataWarning, match="two documents"):
        result = next(tagger.extract(scan(invoice(), invoice("A-8", "15/03/2024", "700.00"))))
    assert max(finding.confidence for finding in result.findings()) <= 0.5
    assert len(values(tagger, scan(invoice(), invoice()), min_confidence=0.9)) == 5


def test_min_confidence_leaves_out_what_is_less_sure(tagger):
    found = next(tagger.extract(scan(invoice()))).fields
    least = min(found.values(), key=lambda finding: finding.confidence)
    result = next(tagger.extract(scan(invoice()), min_confidence=least.confidence + 1e-9))
    assert result.fields.keys() == found.keys() - {least.label} and least.label in result.absent
    with pytest.raises(ChainfieldError, match="from 0 to 1"):
        tagger.extract(scan(invoice()), min_confidence=90)


def test_eval_compares_by_value(tagger):
    typed = {"number": "a 7", "date": "2024-03-14", "total": "9.9", "order": "51235", "seller": "HARBOUR CAFE"}
    scores = tagger.evaluate(scan(invoice(), **typed)).fields
    assert [name for name, score in scores.items() if score.f1 < 1] == ["order"]
    assert tagger.evaluate(scan(invoice(), **typed), ignore_case=False).fields["seller"].f1 == 0


def contract(seed):
    rng = random.Random(seed)
    parties = [f"{name} {rng.choice(NAMES)}son Ltd" for name in rng.sample(NAMES, rng.choice([2, 3]))]
    state, other = rng.sample(NAMES, 2)
    text = [*(f"made by {party} , a party ," for party in parties), *rng.choices(WORDS, k=400)]
    text += [f"an office in {other}land .", *rng.choices(WORDS, k=400), f"under the laws of {state}land ."]
    words = " ".join(text + rng.choices(WORDS, k=200)).split()
    lines = [" ".join(words[first : first + 18]) for first in range(0, len(words), 18)]
    return scan(lines[:30], lines[30:], party=parties, law=[f"{state}land"])


def test_long_documents_with_several_values(monkeypatch):
    monkeypatch.setattr(training, "_FEW_TOKENS", 1000)
    tagger = pickle.loads(pickle.dumps(train(list(map(contract, range(16))))))
    for document in map(contract, range(100, 104)):
        assert values(tagger, document) == document.fields


def order(seed):
    """Descriptions wrap, and the table crosses a page; at times within a description."""
    rng, items, lines = random.Random(seed), [], []
    for _ in range(rng.randint(2, 5)):
        words, count, cents = rng.sample(WORDS, rng.choice([2, 3, 5])), rng.randint(1, 3), rng.randrange(100, 9000)
        amount = f"{count * cents / 100:.2f}"
        items.append({"name": " ".join(words), "count": str(count), "amount": amount})
        lines += [(" ".join(words[:3]), str(count), f"{cents / 100:.2f}", amount), " ".join(words[3:])]
    lines, header = list(filter(None, lines)), ("Item", "Qty", "Each", "Amount")
    cut, total = rng.randrange(1, len(lines)), f"{sum(float(item['amount']) for item in items):.2f}"
    pages = ["Order", header, *lines[:cut], "Page 1"], [header, *lines[cut:], ("Total", "", "", total), "Page 2"]
    return scan(*pages, items=items, total=total)


def test_a_table_may_show_that_a_space_parts_two_numbers():
    def bill(n):
        items = [{"name": WORDS[(n + k) % 12], "count": str(k + 1), "price": f"{100 + 7 * n + k}.50"} for k in range(3)]
        return scan(["Bill", *(" ".join(item.values()) for item in items), "Thanks"], items=items)

    assert values(train(list(map(bill, range(12)))), bill(40)) == bill(40).fields


def test_line_items_wrap_and_cross_pages():
    tagger, new = pickle.loads(pickle.dumps(train(list(map(order, range(30)))))), list(map(order, range(100, 110)))
    assert tagger.field_specs[0].columns == {"name": "text", "count": "number", "amount": "number"}
    assert [values(tagger, document) for document in new] == [document.fields for document in new]
    new[0].fields["items"][0]["count"] = "9"
    rows = tagger.evaluate(new).fields["items"]
    assert rows.recall == pytest.approx(1 - 1 / rows.predicted)


def test_a_damaged_head_gives_an_answer_or_our_own_error(tmp_path):
    documents = list(map(order, range(10)))
    for document in documents:
        document.fields.update(page=["1", "2"], title="Order")
    contents, rng = train(documents, max_iterations=3).contents(), random.Random(0)
    for _ in range(150):
        heads = json.loads(json.dumps(contents.settings["heads"]))
        number = rng.randrange(len(heads))
        heads[number] = mutate_tree(heads[number], rng)
        (tmp_path / "m").write_bytes(
            store.to_bytes(store.Contents(contents.settings | {"heads": heads}, contents.arrays))
        )
        with contextlib.suppress(ChainfieldError):
            assert next(load(tmp_path / "m").extract(documents[0])).file


def test_a_currency_may_stand_on_either_side_of_the_amount():
    def bill(n, spelling):
        return scan(["Shop", ("Tea", f"{n}.25"), ("Total", spelling.format(f"{3 * n}.50")), "Bye"], total=f"{3 * n}.5")

    tagger = train([bill(n, "{} EUR") for n in range(1, 13)])
    after, before, other = (
        next(tagger.extract(bill(40, spelling))).fields["total"] for spelling in ("{} EUR", "EUR {}", "Fr. {}")
    )
    assert (before.value, other.value) == ("120.50", "120.50")
    assert before.confidence == pytest.approx(after.confidence, abs=0.005)
    assert before.bbox[0] > after.bbox[0]


def test_a_field_is_scored_under_a_heading_in_another_case(tagger):
    assert tagger.evaluate(scan(invoice(), TOTAL="9.9")).fields["total"].f1 == 1


def test_a_page_number_may_have_a_point():
    line = {"text": "a", "bbox": [0, 0, 1, 1], "page": 2.0}
    assert len(lines_document({"lines": [line]}, labelled=False).layout.pages) == 2
