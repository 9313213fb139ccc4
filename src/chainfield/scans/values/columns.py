"""The type of a field, inferred from its values; and reading values as that type."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import regex

from chainfield.data.normalize import normalize
from chainfield.pages import ValueType
from chainfield.scans.values import cldr
from chainfield.scans.values.amounts import beside_digits, read_amount
from chainfield.scans.values.dates import read_date
from chainfield.scans.values.readings import Readings, Value
from chainfield.scans.values.text import letters_and_digits

_NONE = Readings()
# A column has a type if this share of its cells read as one. The rest may be notes, or slips.
_LEAST_SHARE = 0.8
_ID = regex.compile(r"0\d\d+|\d{16,}")
# Such as R-17 or K17, though R and K are currencies too.
_CODE = regex.compile(r"[A-Z]+-\d+|[A-Z]\d+")
# A typed amount may have these beside it. With other letters, as in `A-17` or `2 years`, it is text.
_AMOUNT_MARKS = regex.compile(r"[^\p{L}]+|\bCR$|\bx\b", regex.IGNORECASE)


def readings_of(text: str, kind: ValueType) -> Readings:
    """The ways to read a text as a date or as a number. Text has none."""
    if kind == "text" or text.isalpha():
        return _NONE
    plain = " ".join(normalize(text).split())
    return read_date(plain) if kind == "date" else read_amount(plain)


def is_id(text: str) -> bool:
    """Whether as a number it would lose its zeros or, in a spreadsheet, its last digits."""
    return _ID.fullmatch(text) is not None


def ruled_out_by(texts: Iterable[str], kind: ValueType) -> Counter[str]:
    """How many of the texts rule out each convention."""
    return Counter(convention for text in texts for convention in readings_of(text, kind).ruled_out)


@dataclass(frozen=True)
class TypedColumn:
    """How the values of one field were typed into the table."""

    type: ValueType = "text"
    ruled_out: Mapping[str, int] = field(default_factory=dict)  # what its cells show of the typist's conventions

    @classmethod
    def of(cls, cells: Sequence[str], kind: ValueType | None = None) -> Self:
        """The column that holds these cells. Without a `kind`, its type is inferred."""
        kind = kind or _inferred_type(cells)
        return cls(kind, ruled_out_by(cells, kind))

    def value_of(self, cell: str) -> Value | None:
        """What a cell means, if that can be known."""
        return readings_of(cell, self.type).chosen(self.ruled_out)

    def possible_values(self, cell: str) -> set[Value]:
        """What a cell means; or all that it may, where the column does not show which."""
        readings = readings_of(cell, self.type)
        shown = Readings(readings.values).chosen(self.ruled_out)
        return set(readings.values.values()) if shown is None else {shown}


def same_text(one: str, other: str) -> bool:
    """Whether two texts are the same but for case, spacing, punctuation, and `&` for its word."""
    amounts = [readings_of(text, "number").usual for text in (one, other)]
    if None not in amounts and amounts[0] != amounts[1]:
        return False  # 9.90 is not 990
    if "&" in one + other:
        one, other = without_conjunctions(one), without_conjunctions(other)
    return letters_and_digits(one) == letters_and_digits(other)


def without_conjunctions(text: str) -> str:
    """The text as it compares with one that has `&` in their place."""
    first, *words = text.split() or [""]
    inner = (word for word in words[:-1] if letters_and_digits(word) not in cldr.conjunctions())
    return " ".join([first, *inner, *words[-1:]])


def _inferred_type(cells: Sequence[str]) -> ValueType:
    enough = max(_LEAST_SHARE * len(cells), 1)
    if sum(not cell.isdecimal() and bool(readings_of(cell, "date").values) for cell in cells) >= enough:
        return "date"
    ids = sum(map(is_id, cells))
    return "number" if sum(map(_is_number, cells)) >= enough and ids <= len(cells) // 50 else "text"


def _is_number(cell: str) -> bool:
    before, after = beside_digits(" ".join(normalize(cell).split()))
    letters = _AMOUNT_MARKS.sub("", before) + _AMOUNT_MARKS.sub("", after)
    is_currency = not letters or letters in cldr.currencies() or regex.search(r"\p{Sc}", cell) is not None
    return is_currency and not _CODE.fullmatch(cell) and bool(readings_of(cell, "number").values)
