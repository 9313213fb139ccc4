"""How the pages spell one field's values, as training showed it; and so what a new page's text means."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from decimal import Decimal
from difflib import get_close_matches
from functools import cache, cached_property, lru_cache
from typing import Any, Self, get_args

import numpy as np
import regex

from chainfield.document import WORD, Column, Document
from chainfield.native.jit import Array
from chainfield.pages import Finding, ValueType
from chainfield.runtime.store import require
from chainfield.scans.geometry.clues import folded
from chainfield.scans.values.amounts import DASHES, currency_pattern
from chainfield.scans.values.columns import TypedColumn, is_id, readings_of, ruled_out_by
from chainfield.scans.values.readings import Value
from chainfield.scans.values.text import letters_and_digits

Run = tuple[int, int]  # the tokens first:stop
_MOST_KNOWN_VALUES = 500
_NEAR_MATCH_LIKENESS = 0.85
_LOOK_BACK = 12


@dataclass(frozen=True, eq=False)
class Spelling:
    """Of a field, or of one column of its rows."""

    type: ValueType = "text"
    # How often each convention was ruled out: by the field's own values, and then by the rest of their pages.
    ruled_out: tuple[dict[str, int], ...] = ()
    dash_is_minus: bool = True  # where it stands apart from the amount, as in `Total - 45.00`
    known: tuple[str, ...] = ()  # values, mostly of letters, that training saw more than once

    @classmethod
    def learn(cls, column: TypedColumn, seen: Sequence[tuple[Document, str, list[Run]]]) -> Self:
        """From typed values, each with its document and the places where it was found."""
        if column.type == "text":
            return cls(known=_repeated(cell for _, cell, _ in seen))
        by_values, by_pages, dashes = Counter[str](), Counter[str](), Counter[bool]()
        for document, cell, runs in seen:
            truth = column.value_of(cell)
            for first, stop in runs:
                readings = readings_of(_text(document, first, stop), column.type)
                if truth is not None and truth in readings.values.values():
                    by_values.update(readings.contradicted_by(truth))
                if column.type == "date":
                    by_values.update(readings.ruled_out)
                elif isinstance(truth, Decimal) and loose_dash(document, first) is not None:
                    dashes[truth < 0] += 1
        if column.type == "date":
            for document in dict.fromkeys(document for document, _, _ in seen):
                by_pages.update(ruled_out_by(document.columns[WORD].values, "date").keys())
        return cls(column.type, (dict(by_values), dict(by_pages)), dashes[True] >= dashes[False])

    @classmethod
    def restore(cls, settings: dict[str, Any]) -> Self:
        """The reverse of `settings`, with every value checked."""
        spelling = cls(
            settings["type"], tuple(settings["ruled_out"]), settings["dash_is_minus"], tuple(settings["known"])
        )
        require(spelling.type in get_args(ValueType), "a field has no known type")
        require(all(isinstance(text, str) for text in spelling.known), "a field is not text")
        is_counts = (isinstance(c, dict) and all(type(n) is int for n in c.values()) for c in spelling.ruled_out)
        require(all(is_counts), "a field's conventions are invalid")
        return spelling

    def after(self, earlier: Self) -> Self:
        """What both know: the sums of their counts, and all their values."""
        counts = zip(earlier.ruled_out, self.ruled_out, strict=True)
        return replace(
            earlier,
            ruled_out=tuple(dict(Counter(before) + Counter(now)) for before, now in counts),
            known=tuple(dict.fromkeys([*self.known, *earlier.known]))[:_MOST_KNOWN_VALUES],
        )

    def settings(self) -> dict[str, Any]:
        """Its part of the model file."""
        return asdict(self)

    def readable(self, document: Document) -> Array:
        """(n,) bool: the tokens that read as this type."""
        words = document.columns[WORD]
        return np.array([bool(readings_of(word, self.type).values) for word in words.values], bool)[words.codes]

    def key(self, document: Document, first: int, stop: int) -> str:
        """The same for all runs of tokens that mean the same; and empty for one that is no value."""
        text = _text(document, first, stop)
        if self.type == "text":
            return letters_and_digits(text)
        found = self.finding(document, "", [(first, stop)], 0.0)
        if isinstance(found.parsed, Decimal):
            return str(found.parsed.normalize())
        return found.typed if readings_of(text, self.type).values else ""

    def finding(self, document: Document, label: str, runs: list[Run], confidence: float) -> Finding:
        """A value, whose text is in several runs of tokens if it wraps within a column."""
        (first, stop), *further = runs
        parsed = None if further else self._value(document, _text(document, first, stop))
        if isinstance(parsed, Decimal) and self.dash_is_minus and (dash := loose_dash(document, first)) is not None:
            first, parsed = dash, -abs(parsed)
        found = replace(document.finding(label, first, stop, confidence), parsed=parsed)
        for run in further:
            found = _joined(found, document.finding(label, *run, confidence))
        return found

    def near_match(self, value: str) -> str | None:
        """A value from training that is nearly this one."""
        known, key = self._known_by_key, folded(value)
        close = [] if key in known else get_close_matches(key, known, 1, _NEAR_MATCH_LIKENESS)
        return known[close[0]] if close else None

    @cached_property
    def _known_by_key(self) -> dict[str, str]:
        return {folded(value): value for value in self.known}

    def _value(self, document: Document, text: str) -> Value | None:
        readings = readings_of(text, self.type)
        if self.type == "number" and is_id(text):
            return None
        if len(set(readings.values.values())) < 2:
            return readings.chosen()
        on_page = _ruled_out_by_words(document.columns[WORD], self.type)
        # A page's dates have one order, whoever issued it. But its other numbers may be rates, times or weights.
        return readings.chosen(*((on_page, *self.ruled_out) if self.type == "date" else (*self.ruled_out, on_page)))


def loose_dash(document: Document, token: int) -> int | None:
    """The dash that stands just before an amount without being part of its token, as in `- 45.00` or `CHF-45.00`."""
    start = int(document.offsets[token, 0])
    before = document.text[max(start - _LOOK_BACK, 0) : start]
    match = _loose_dash().search(before)
    is_in_code = before[-1:] == "-" and before[-2:-1].isalpha() and document.tokens[token].isdecimal()
    if match is None or is_in_code:
        return None
    return int(document.offsets[:, 0].searchsorted(start - len(match[0])))


@cache
def _loose_dash() -> regex.Pattern[str]:
    """After a number, a dash makes a range. Before a wide gap, it is an empty cell."""
    dashes = DASHES + "\N{MINUS SIGN}"
    return regex.compile(rf"(?<![\d{dashes}] ?)[{dashes}] ?(?:{currency_pattern()} ?)?\Z")


@lru_cache(4)  # each of a table's many cells asks again
def _ruled_out_by_words(words: Column, kind: ValueType) -> Counter[str]:
    return ruled_out_by(words.values, kind)


def _text(document: Document, first: int, stop: int) -> str:
    return " ".join(document.columns[WORD][first:stop])


def _joined(found: Finding, more: Finding) -> Finding:
    """A value with its next line. Its box stays on the page where it starts."""
    box = found.bbox
    if more.page == found.page:
        box = (*np.minimum(box[:2], more.bbox[:2]).tolist(), *np.maximum(box[2:], more.bbox[2:]).tolist())
    return replace(
        found, value=f"{found.value} {more.value}", bbox=box, confidence=min(found.confidence, more.confidence)
    )


def _repeated(cells: Iterable[str]) -> tuple[str, ...]:
    counts = Counter(" ".join(cell.split()) for cell in cells)
    repeated = [value for value, count in counts.most_common() if count > 1]
    return tuple(value for value in repeated if sum(map(str.isalpha, value)) > len(value) / 2)[:_MOST_KNOWN_VALUES]
