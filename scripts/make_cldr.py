"""Write the table of how languages spell dates and numbers, from the Unicode CLDR data in Babel.

    python scripts/make_cldr.py OUT.json

Saved models cut and read scans by this table. So a newer one must be added beside it, for a new version of the tokens.
"""

import json
import sys
from collections import Counter, defaultdict
from functools import cache
from itertools import product
from pathlib import Path

import regex
from babel import Locale, localedata
from babel.core import get_cldr_version, get_global

from chainfield.data.normalize import normalize
from chainfield.scans.values.text import letters_and_digits

# These write some month names or marks otherwise than their language does.
_VARIANTS = ("ar_DZ", "ar_MA", "ar_SY", "de_AT", "de_CH", "es_PE", "es_UY", "sr_Latn", "uz_Cyrl")
# A month name has one meaning if so many times as many languages have that one as have any other.
_CLEAR_MAJORITY = 10


def month_numbers() -> dict[str, dict[str, int]]:
    """For the `letters_and_digits` of each month name, the month that it means in each language that has it."""
    months: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for locale in _locales():
        # Some languages join a word to the name, as Hebrew does.
        joined = regex.search(r"([^\W\dA-Za-z]*)MMMM([^\W\dA-Za-z]*)", locale.date_formats["long"].pattern)
        before, after = joined.groups() if joined else ("", "")
        for context, width in product(("format", "stand-alone"), ("wide", "abbreviated")):
            for number, name in locale.months[context][width].items():
                for spelling in {name, before + name + after}:
                    months[letters_and_digits(spelling)][locale.language] = number
    return {name: _without_rare_meanings(meanings) for name, meanings in months.items() if not name.isdecimal()}


def number_marks() -> dict[str, str]:
    """The marks before decimals, and between groups of digits."""
    systems = [symbols for locale in _locales() for symbols in locale.number_symbols.values()]
    return {
        kind: "".join(sorted({normalize(symbols[kind]) for symbols in systems if kind in symbols}))
        for kind in ("decimal", "group")
    }


def currencies() -> frozenset[str]:
    """Codes such as `EUR`, and symbols such as `€` and `zł`."""
    symbols = {symbol for locale in _locales() for symbol in locale.currency_symbols.values()}
    return frozenset(normalize(symbol).rstrip(".") for symbol in symbols | get_global("all_currencies").keys()) - {""}


def conjunctions() -> frozenset[str]:
    """The words that `&` stands for."""
    pairs = (locale.list_patterns["standard"]["2"] for locale in _locales())
    return frozenset(letters_and_digits(regex.sub(r"\{\d\}", "", pair)) for pair in pairs) - {""}


def _without_rare_meanings(meanings: dict[str, int]) -> dict[str, int]:
    counts = Counter(meanings.values())
    return {name: month for name, month in meanings.items() if counts[month] * _CLEAR_MAJORITY > max(counts.values())}


@cache
def _locales() -> list[Locale]:
    """The languages that are official in some country. Each takes time to load, so the others are left out."""
    names = {
        name
        for languages in get_global("territory_languages").values()
        for name, use in languages.items()
        if use["official_status"] in ("official", "de_facto_official")
    }
    return [Locale.parse(name) for name in sorted(names | set(_VARIANTS)) if localedata.exists(name)]


if __name__ == "__main__":
    table = {
        "source": f"Unicode CLDR {get_cldr_version()}, copyright Unicode, Inc., under the Unicode License v3",
        "number_marks": number_marks(),
        "conjunctions": sorted(conjunctions()),
        "currencies": sorted(currencies()),
        "months": dict(sorted(month_numbers().items())),
    }
    Path(sys.argv[1]).write_text(json.dumps(table, ensure_ascii=False, separators=(",", ":")) + "\n", "utf-8")
