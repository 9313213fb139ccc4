"""How the world's languages write dates and numbers, from the Unicode CLDR data in Babel."""

from collections import Counter, defaultdict
from functools import cache
from itertools import product
from typing import NamedTuple

import regex
from babel import Locale, localedata
from babel.core import get_global

from chainfield.data.normalize import normalize
from chainfield.scans.values.text import letters_and_digits

# These write some month names or marks otherwise than their language does.
_VARIANTS = ("ar_DZ", "ar_MA", "ar_SY", "de_AT", "de_CH", "es_PE", "es_UY", "sr_Latn", "uz_Cyrl")
# A month name has one meaning if so many times as many languages have that one as have any other.
_CLEAR_MAJORITY = 10


class NumberMarks(NamedTuple):
    """Each is a string of single characters."""

    decimal: str
    group: str


@cache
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


@cache
def languages_at_odds() -> frozenset[str]:
    """Those that have a month name which means another month elsewhere, as `listopad` does."""
    at_odds = (meanings for meanings in month_numbers().values() if len(set(meanings.values())) > 1)
    return frozenset(language for meanings in at_odds for language in meanings)


@cache
def number_marks() -> NumberMarks:
    """The marks before decimals, and between groups of digits."""
    systems = [symbols for locale in _locales() for symbols in locale.number_symbols.values()]
    marks = ({normalize(symbols[kind]) for symbols in systems if kind in symbols} for kind in NumberMarks._fields)
    return NumberMarks(*("".join(sorted(found)) for found in marks))


@cache
def currencies() -> frozenset[str]:
    """Codes such as `EUR`, and symbols such as `€` and `zł`."""
    symbols = {symbol for locale in _locales() for symbol in locale.currency_symbols.values()}
    return frozenset(normalize(symbol).rstrip(".") for symbol in symbols | get_global("all_currencies").keys()) - {""}


@cache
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
