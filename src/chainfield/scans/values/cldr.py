"""How the world's languages write dates and numbers. `scripts/make_cldr.py` makes the table from the Unicode CLDR.

The table ships with the package, so that a saved model reads a scan alike wherever it is installed.
"""

import json
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple


class NumberMarks(NamedTuple):
    """Each is a string of single characters."""

    decimal: str
    group: str


def month_numbers() -> dict[str, dict[str, int]]:
    """For the `letters_and_digits` of each month name, the month that it means in each language that has it."""
    return _table()["months"]


@cache
def languages_at_odds() -> frozenset[str]:
    """Those that have a month name which means another month elsewhere, as `listopad` does."""
    at_odds = (meanings for meanings in month_numbers().values() if len(set(meanings.values())) > 1)
    return frozenset(language for meanings in at_odds for language in meanings)


@cache
def number_marks() -> NumberMarks:
    """The marks before decimals, and between groups of digits."""
    return NumberMarks(**_table()["number_marks"])


@cache
def currencies() -> frozenset[str]:
    """Codes such as `EUR`, and symbols such as `€` and `zł`."""
    return frozenset(_table()["currencies"])


@cache
def conjunctions() -> frozenset[str]:
    """The words that `&` stands for."""
    return frozenset(_table()["conjunctions"])


@cache
def _table() -> dict[str, Any]:
    return json.loads(files(__package__).joinpath("cldr.json").read_text("utf-8"))
