"""Dates in digits and in words: where they stand in a text, and which days they may mean.

The patterns know only the order of the parts. Month names come from CLDR, and any short word may join the parts, as
in `6th day of May, 2012` or `5 de marzo de 2024`. Text comes in its plain spelling.
"""

from collections.abc import Iterator
from datetime import date
from functools import cache, lru_cache

import regex

from chainfield.scans.values import cldr
from chainfield.scans.values.readings import Readings, Value
from chainfield.scans.values.text import letters_and_digits

_LETTERS = r"[\p{L}\p{M}]"
_WORD = rf"{_LETTERS}++(?:\.{_LETTERS}{{1,2}}+(?=\.))*"  # Thai shortens months with stops inside
_GAP = r"[-/.,'° \t\n]{0,4}+"
_DAY, _YEAR = r"(?P<day>\d\d?+)", r"(?P<year>\d{4})"
_START = r"(?<!\d[-/:.,]?)"
# OCR may join a time of day to the year, as in 201814:30.
_END = r"(?=-?\d\d?:\d\d|(?![-/:.,]?\d))"
_UNIT = r" ?[\p{Han}\p{Hangul}] ?"
# In order of precedence, where two overlap.
_FORMS = (
    r"(?P<year>\d{4})(?P<mark>[-/.]) ?(?P<month>\d\d?)(?P=mark) ?(?P<day>\d\d?)",
    r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<last>\d{4}|\d\d)",
    r"(?P<first>\d\d?) ?(?P<mark>[-/.]) ?(?P<second>\d\d?) ?(?P=mark) ?(?P<last>\d{4})",
    rf"{_YEAR}{_UNIT}(?P<month>\d\d?){_UNIT}{_DAY}(?: ?[日号號일])?",
    rf"{_DAY}{_GAP}(?:(?P<word>{_WORD}){_GAP}){{1,5}}{_YEAR}",
    rf"{_DAY} (?P<word>{_WORD} \d\d?)(?:,| {_WORD}) {_YEAR}",  # Vietnamese numbers its months
    rf"(?<!{_LETTERS})(?P<word>{_WORD}){_GAP}{_DAY}(?: ?\p{{L}}{{2}})?(?=\D){_GAP}{_YEAR}",
    rf"{_YEAR}{_GAP}(?:{_LETTERS}\. )?(?P<word>{_WORD}){_GAP}{_DAY}",
    rf"{_YEAR}\.? {_LETTERS}{{1,4}}\.? {_DAY}\.? (?P<word>{_WORD})",
    rf"{_DAY}(?P<mark>[-/. ]?)(?P<word>{_WORD})\.?(?P=mark)'?(?P<year>\d\d)",
)
_COMPACT = regex.compile(r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)")
_TIME_OF_DAY = regex.compile(r"[T ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M|Z|[-+]\d\d:\d\d)?$")
_HAS_YEAR = regex.compile(r"\d\d")
_LEADING_ZERO = regex.compile(r"(?<= )0")  # of a numbered month, as in tháng 03
_JOINING_LETTERS = 3
_BUDDHIST_ERA = 543  # Thai dates count from so many years earlier
_FIRST_YEAR, _LAST_YEAR = 1800, 2199
_CENTURY_TURNS_AT = 69  # as in POSIX: 68 is 2068, and 69 is 1969


def find_dates(text: str) -> list[tuple[int, int]]:
    """Where each date starts and ends, in order."""
    found: list[tuple[int, int]] = []
    is_taken = bytearray(len(text))
    for line_start, line_end in _stretches_with_digits(text):
        for pattern in _patterns():
            for match in pattern.finditer(text, line_start, line_end, overlapped=True):
                start, end = match.span()
                if not any(is_taken[start:end]) and _read(match).values:
                    found.append((start, end))
                    is_taken[start:end] = b"\1" * (end - start)
    return sorted(found)


@lru_cache(2**16)
def read_date(text: str) -> Readings:
    """The days that a whole text may mean. A time of day after it is left out."""
    if not _HAS_YEAR.search(text):
        return Readings()
    text = _TIME_OF_DAY.sub("", text)
    matches = (pattern.fullmatch(text) for pattern in (*_patterns(), _COMPACT))
    return next((readings for match in matches if match and (readings := _read(match)).values), Readings())


@cache
def _patterns() -> list[regex.Pattern[str]]:
    return [regex.compile(f"{_START}{form}{_END}") for form in _FORMS]


def _stretches_with_digits(text: str) -> Iterator[tuple[int, int]]:
    """The parts of a text that could hold a date. Most of a long document is passed over."""
    for match in regex.finditer(r"\d(?:\D{0,40}+\d)+", text):
        yield max(match.start() - 30, 0), match.end() + 30


def _read(match: regex.Match[str]) -> Readings:
    parts = match.groupdict()
    if "first" in parts:
        return _in_any_order(parts["first"], parts["second"], parts["last"], parts["mark"])
    if "month" in parts:
        day = _date(parts["year"], int(parts["month"]), parts["day"])
        return Readings.certain(day) if day else Readings()
    # Here the conventions are languages.
    words = (_LEADING_ZERO.sub("", word) for word in match.captures("word"))
    months = _months_named(list(map(letters_and_digits, words)))
    days = {language: _date(parts["year"], month, parts["day"]) for language, month in months.items()}
    ruled_out = sorted(cldr.languages_at_odds() - months.keys()) if months else ()
    return Readings({language: day for language, day in days.items() if day}, tuple(ruled_out))


def _in_any_order(first: str, second: str, last: str, mark: str) -> Readings:
    days = {f"dmy{mark}": _date(last, int(second), first), f"mdy{mark}": _date(last, int(first), second)}
    days[f"ymd{mark}"] = _date(first, int(second), last) if len(first) == len(second) == len(last) == 2 else None
    possible: dict[str, Value] = {convention: day for convention, day in days.items() if day}
    return Readings(possible, tuple(convention for convention in days if possible and convention not in possible))


def _months_named(words: list[str]) -> dict[str, int]:
    """By language, the month that the longest of the words names, if the others only join it to the numbers."""
    for name in sorted(words, key=len, reverse=True):
        if name in cldr.month_numbers():
            if all(len(word) <= _JOINING_LETTERS for word in words if word != name):
                return cldr.month_numbers()[name]
            break
    return {}


def _date(year: str, month: int, day: str) -> date | None:
    number = int(year)
    if len(year) == 2:
        number += 2000 if number < _CENTURY_TURNS_AT else 1900
    elif number > _LAST_YEAR + 200:
        number -= _BUDDHIST_ERA
    try:
        return date(number, month, int(day)) if _FIRST_YEAR <= number <= _LAST_YEAR else None
    except ValueError:
        return None
