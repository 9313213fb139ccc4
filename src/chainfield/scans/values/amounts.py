"""Amounts: where one starts and ends, with its sign, brackets and group marks, and what it is worth.

Text comes in its plain spelling (`data/normalize.py`), in which every kind of space and minus is the ordinary one.
"""

from decimal import Decimal
from functools import cache, lru_cache

import regex

from chainfield.scans.values import cldr
from chainfield.scans.values.readings import Readings, Value

DASHES = "\\-\N{FIGURE DASH}\N{EN DASH}\N{EM DASH}"  # as a pattern lists them
# Japanese accounts mark a negative amount with a triangle.
_MINUS = f"[{DASHES}△▲]"
_NO_CENTS = rf"[.,][{DASHES}]{{1,2}}(?!\d)"  # as in 45,-
_MOST_DIGITS = 30


def amount_pattern(spaces_group: bool) -> str:
    """A whole amount. A currency is part of it only where it stands within the sign or the brackets."""
    marks = regex.escape("".join(cldr.number_marks()).replace(" ", "").replace("'", ""))
    # The 4 of `A4 100.00` starts no amount, but the 1 of `EUR1 234,00` does.
    start = rf"(?=\d)(?:(?<!\p{{Latin}})|(?<=\b{currency_pattern()}))"
    grouped = rf"{start}[1-9]\d{{0,2}}(?: \d{{3}})+(?:[{marks}]\d+)?(?![-/:{marks}]?\d)"
    unspaced = rf"(?:(?<![\w.,)])\.)?\d++(?:[{marks}]\d++|'\d{{3}}(?!\d))*+(?![-/:]\d)"
    digits = rf"(?:{grouped}|{unspaced})" if spaces_group else unspaced
    digits += f"(?:{_NO_CENTS})?"
    before, after = f"(?:{currency_pattern()} ?)?", f"(?: ?{currency_pattern()})?"
    return "|".join(
        (
            rf"\( ?{before}{_MINUS}?{digits}{after} ?\)",
            rf"(?<![\w)%{DASHES}]){_MINUS}{before}{digits}",
            # `EUR-86,40` is negative. Its cents tell it from a code such as `INV-1234`.
            rf"{_MINUS}(?<=\b{currency_pattern()}.)(?=[\d{marks}]+[{marks}]\d\d(?![-/\d{marks}])){digits}",
            # A minus follows the amount in many ledgers, and CR marks a credit.
            rf"{digits}(?:{after}{_MINUS}(?![\w{DASHES}]| \d)|(?<=[{marks}]\d\d)(?:{after} ?CR\b| -(?=[\t\n\f]|$)))?",
        )
    )


@cache
def currency_pattern() -> str:
    """A currency's code or symbol."""
    symbols = sorted((name for name in cldr.currencies() if not regex.fullmatch(r"[A-Z]{3}|\p{Sc}", name)), key=len)
    return rf"(?:[A-Z]{{0,3}}\p{{Sc}}|[A-Z]{{3}}|(?:{'|'.join(map(regex.escape, reversed(symbols)))})\.?)"


@lru_cache(2**16)
def read_amount(text: str) -> Readings:
    """What an amount may be worth. A currency or a short unit may stand beside it, as in `RM 9.90` or `2x`."""
    match = _parts().fullmatch(text)
    if match is None or len(match["digits"]) > _MOST_DIGITS:
        return Readings()
    readings = _read_digits(match["digits"])
    outside = match["before"] + match["after"]
    is_bracketed = "(" in match["before"] and ")" in match["after"]
    if not readings.values or not (is_bracketed or regex.search(rf"{_MINUS}|CR$", outside)):
        return readings
    negative: dict[str, Value] = {name: _negated(value) for name, value in readings.values.items()}
    usual = _negated(readings.usual)
    if outside == "()" and match["digits"].isdecimal():
        # Brackets around a whole number may only set it apart, as in "two (2)".
        return Readings({"(negative)": usual, "(positive)": _negated(usual)}, usual=usual)
    return Readings(negative, readings.ruled_out, usual)


def beside_digits(text: str) -> tuple[str, str]:
    """What stands before an amount's digits, and what after them."""
    match = _parts().fullmatch(text)
    return ("", "") if match is None else (match["before"], match["after"])


@cache
def _parts() -> regex.Pattern[str]:
    marks = regex.escape("".join(cldr.number_marks()))
    signs = rf"[ ()+@△▲{DASHES}]*+"
    before = rf"{signs}(?:(?:{currency_pattern()}|[x×]|\p{{L}}{{1,3}}\.){signs})?"
    after = rf"{signs}(?:(?:{currency_pattern()}|[\p{{L}}\p{{M}}]{{1,4}}\.?|[%×]){signs})?(?:CR)?"
    digits = rf"\.?\d++(?:[{marks}]\d++)*+"
    return regex.compile(rf"(?P<before>{before})(?P<digits>{digits})(?:{_NO_CENTS})?(?P<after>{after})")


def _read_digits(text: str) -> Readings:
    groups, marks = regex.split(r"\D", text), regex.findall(r"\D", text)
    whole = Decimal("".join(groups))
    if not marks:
        return Readings.certain(whole)
    last = marks[-1]
    can_be_grouped = _is_grouped(groups, marks)
    if last not in cldr.number_marks().decimal or not (len(marks) == 1 or _is_grouped(groups[:-1], marks[:-1])):
        return Readings.certain(whole) if can_be_grouped else Readings()
    fraction = Decimal(f"{''.join(groups[:-1])}.{groups[-1]}")
    as_group, as_decimal = f"group{last}", f"decimal{last}"
    if not can_be_grouped:
        # OCR takes a comma for a full stop, as in 6.000.00. With other than two decimals that is no amount.
        is_sound = marks.count(last) == 1 or len(groups[-1]) == 2
        others = {f"decimal{mark}" for mark in marks if mark != last}
        return Readings.certain(fraction, (as_group, *others)) if is_sound else Readings()
    if len(marks) > 1:
        return Readings.certain(whole, (as_decimal,))
    # Few amounts have three decimals.
    return Readings({as_group: whole, as_decimal: fraction}, usual=whole)


def _is_grouped(groups: list[str], marks: list[str]) -> bool:
    """Whether the marks part thousands; or lakhs and crores, as in 12,34,567."""
    if len(set(marks)) > 1 or marks[0] not in cldr.number_marks().group:
        return False
    inner_sizes = {len(group) for group in groups[1:-1]}
    starts_well = 1 <= len(groups[0]) <= 3 and int(groups[0][0]) > 0
    return starts_well and len(groups[-1]) == 3 and inner_sizes in (set(), {2}, {3})


def _negated(value: Value | None) -> Decimal:
    assert isinstance(value, Decimal)
    return value.copy_negate() if value else value
