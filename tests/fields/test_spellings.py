"""Amounts and dates in their many spellings. Babel's formatters are the oracle."""

import random
import unicodedata
from datetime import date
from decimal import Decimal

import pytest
from babel.dates import format_date
from babel.numbers import format_currency, format_decimal

from chainfield.document import Document
from chainfield.scans.geometry.units import cut_into_units
from chainfield.scans.values.columns import TypedColumn, readings_of, ruled_out_by, same_text

LOCALES = "ar bg cs da de el en en_GB en_IN es et fi fr he hi hu id it ja ko lt lv nb nl pl pt ro ru sv tr uk vi zh"


def read(text, kind):
    tokens = cut_into_units(Document.from_text(text)).tokens
    shown = ruled_out_by(tokens, kind)
    return [readings.chosen(shown) for token in tokens if (readings := readings_of(token, kind)).values]


@pytest.mark.parametrize("locale", LOCALES.split())
def test_dates_in_words_are_read_in_every_language(locale):
    days = [date(2024, month, 2 * month + 1) for month in range(1, 13)]
    text = "".join(f"No 7: {format_date(day, 'long', locale)} (2);" for day in days)
    assert read(text, "date") == days
    assert read(unicodedata.normalize("NFD", text.upper()), "date") == days


@pytest.mark.parametrize("text", ["٥ مارس ٢٠٢٤", "٢٠٢٤/٠٣/٠٥", "५ मार्च २०२४", "๕ มีนาคม ๒๕๖๗", "05 tháng 03 năm 2024"])
def test_dates_in_other_digits_and_with_numbered_months(text):
    assert read(text, "date") == [date(2024, 3, 5)]


@pytest.mark.parametrize("text", ["86,40 zł CR", "86.40 EUR CR", "86.40€CR"])
def test_a_credit_mark_may_follow_the_currency(text):
    assert read(f"Total {text}", "number") == [Decimal("-86.40")]


@pytest.mark.parametrize("locale", LOCALES.split())
def test_amounts_are_read_in_every_language(locale):
    for amount in map(Decimal, ("-1234567.5", "12500.25", "-86.4", "0.05")):
        assert read(f"Total {format_decimal(amount, locale=locale)}", "number") == [amount]
        text = format_currency(amount, "EUR", locale=locale, format_type="accounting")
        assert read(f"Total {text}", "number") == [amount], text


@pytest.mark.parametrize(
    ("text", "amounts"),
    [
        ("45.00- and 45.00 CR, -$45.00 $-45.00 ▲45", ["-45"] * 5),
        ("45,- Fr. and 45.– or .50", ["45", "45", "0.5"]),
        ("EUR1 234,00 A4 100.00", ["1234", "4", "100"]),
        ("2\t100.00", ["2", "100"]),
        ("A-889 at 14:30, 2024-0017, 10-12", ["889"]),
        ("１２，５００円 ١٢٬٥٠٠٫٥٠", ["12500", "12500.5"]),
    ],
)
def test_an_amount_is_one_unit(text, amounts):
    assert read(text, "number") == list(map(Decimal, amounts))


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("this 6th day of January, 2012", ["2012-01-06"]),
        ("3\nMarch 15, 2024", ["2024-03-15"]),
        ("05-MAR-18, 25/12/201814:30", ["2018-03-05", "2018-12-25"]),
        ("5 มีนาคม พ.ศ. 2567", ["2024-03-05"]),
        ("05/03/2024, 5 listopada 2024", [None, None]),
        ("Section 12 of 1934, 31/02/2024, 192.168.10.12", []),
    ],
)
def test_dates_are_found_and_not_guessed(text, days):
    assert read(text, "date") == [day and date.fromisoformat(day) for day in days]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["2024-03-05", "5 March 2024", "03/05/24"], "date"),
        (["9.9", "RM 21.50", "-4", "1.234,50 €"], "number"),
        (["007", "123"], "text"),
        (["R-17", "R-18"], "text"),
        (["2 years", "1 year"], "text"),
        (["2024-0017"], "text"),
    ],
)
def test_a_column_s_type_is_inferred(cells, kind):
    assert TypedColumn.of(cells).type == kind


def test_a_column_shows_the_order_of_its_dates():
    assert TypedColumn.of(["05/03/2024", "25/03/2024"]).value_of("05/03/2024") == date(2024, 3, 5)
    assert TypedColumn.of(["05/03/2024", "03/25/2024"]).value_of("05/03/2024") == date(2024, 5, 3)
    assert TypedColumn.of(["05/03/2024", "25/03/2024", "03/25/2024"]).value_of("05/03/2024") is None


def test_text_matches_despite_punctuation():
    assert same_text("NIKE, Inc.", "Nike Inc") and same_text("Müller & Söhne", "MULLER und Söhne")
    assert not same_text("9.90", "990") and not same_text("A-17", "A-18")


def test_any_jumble_is_cut_without_loss_and_read_without_error():
    parts = [*"0123456789" * 3, *"-–()., '/:\t\n$٬²年", "2024", "000", "May", "CR", "EUR", "de", "\xad"]
    rng = random.Random(0)
    for text in ("".join(rng.choices(parts, k=rng.randrange(14))) for _ in range(2000)):
        cut = cut_into_units(Document.from_text(text))
        assert "".join("".join(cut.tokens).split()) == "".join(text.replace("\xad", "").split())
        assert TypedColumn.of([text, *cut.tokens]).type in ("text", "number", "date")


@pytest.mark.parametrize(
    ("text", "amount"),
    [("EUR-86,40", "-86.40"), ("zł-1.086,40", "-1086.40"), ("€-86,40", "-86.40"), ("INV-1234", "1234")],
)
def test_a_minus_may_follow_the_currency(text, amount):
    assert read(f"Total {text}", "number") == [Decimal(amount)]
