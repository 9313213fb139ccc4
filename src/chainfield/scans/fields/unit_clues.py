"""The features of fields, for tokens in which each amount and each date is one.

An amount looks the same to them in every spelling, and so does a date. A token in running text is described by the
words around it, wherever the lines happen to break. One in a form or a table is also described by the rows around it.
"""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from functools import lru_cache

import numpy as np

from chainfield.document import WORD, Column, Document
from chainfield.features.matrix import FeatureMatrix, Numbering
from chainfield.features.sources import FeatureSource
from chainfield.native.jit import Array
from chainfield.scans.fields.clues import Views, add_number_clues, add_place_clues, add_row_clues, add_word_clues
from chainfield.scans.fields.table_clues import add_table_clues
from chainfield.scans.geometry.clues import NOWHERE, Clues, Geometry, at, binned, features_of, fingerprints_of
from chainfield.scans.values.amounts import read_amount
from chainfield.scans.values.dates import read_date

_AS_WRITTEN = "as written"
_ANY_DATE = "00/00/0000"
_PROSE_TOKENS = 14  # a phrase that is longer is running text
_WORDS_BEFORE, _WORDS_AFTER = 8, 6
_FAR_WORDS = 25
_EDGE_TOKENS = 150
_LOWER, _CAPITALISED, _UPPER, _UNCASED = range(4)


class UnitSource(FeatureSource):
    """A token's text, context and place, and how it stands among the document's other tokens."""

    stored_as = "fields.v2"

    @property
    def columns(self) -> list[str]:
        return [WORD]

    def features(self, documents: Sequence[Document], number: Numbering) -> FeatureMatrix:
        return features_of(list(map(_in_one_spelling, documents)), _unit_clues, number)


def _in_one_spelling(document: Document) -> Document:
    words = document.columns[WORD]
    return document.replace(
        columns={WORD: Column(list(map(_spelled_plainly, words.values)), words.codes), _AS_WRITTEN: words}
    )


@lru_cache(2**16)
def _spelled_plainly(word: str) -> str:
    """An amount without its sign and its group marks, and one text for all dates."""
    if word.isalpha() or word.isdecimal():
        return word
    if read_date(word).values:
        return _ANY_DATE
    amount = read_amount(word).usual
    return f"{abs(amount):f}" if isinstance(amount, Decimal) else word


def _unit_clues(geometry: Geometry) -> Clues:
    clues, views = Clues(), Views(geometry)
    written = Column.concatenate([document.columns[_AS_WRITTEN] for document in geometry.documents])
    is_prose = geometry.phrases.size > _PROSE_TOKENS
    on_form = Clues()
    add_word_clues(on_form, geometry, views)
    add_place_clues(on_form, geometry)
    # The scope is the page, so that a second invoice in a file looks as it would alone.
    add_row_clues(on_form, geometry, views, geometry.page)
    add_number_clues(on_form, geometry, views, geometry.page)
    add_table_clues(on_form, geometry)
    clues.extend(on_form, where=~is_prose)
    _add_context_clues(clues, geometry, views, written, is_prose)
    _add_date_clues(clues, geometry, written)
    return clues


def _neighbours(geometry: Geometry, step: int) -> Array:
    """(N,): the token that is so many further on in its document's reading order."""
    other = np.clip(geometry.tokens + step, 0, len(geometry.tokens) - 1)
    return np.where((other == geometry.tokens + step) & (geometry.document[other] == geometry.document), other, NOWHERE)


def _add_context_clues(clues: Clues, geometry: Geometry, views: Views, written: Column, is_prose: Array) -> None:
    """The words around a token in reading order, their capitals, and how the document repeats them."""
    near = {step: _neighbours(geometry, step) for step in range(-_WORDS_BEFORE, _WORDS_AFTER + 1)}
    plain, document = np.where(views.is_number, views.outline, views.word), geometry.document
    stem = np.where(views.is_number, views.outline, geometry.view(value[:5] for value in geometry.values))
    clues.add("prose", is_prose)
    clues.add("text", plain)
    clues.add("stem", stem)
    clues.add("ending", geometry.view(value[-3:] for value in geometry.values), where=is_prose & ~views.is_number)
    clues.add("kind", views.outline)
    for step in (-3, -2, -1, 1, 2, 3):
        clues.add(f"word {step}", at(plain, near[step]))
    for steps in ((-2, -1), (-1, 0), (0, 1), (1, 2), (-3, -2, -1), (1, 2, 3), (-1, 1)):
        clues.add(f"words {steps}", *(at(plain, near[step]) for step in steps))
    for step, other in near.items():
        if abs(step) > 1:
            clues.add("near before" if step < 0 else "near after", at(stem, other), where=is_prose)
    is_long = np.array([len(value) > 4 for value in geometry.values])[geometry.codes]
    for step in range(_WORDS_BEFORE + 1, _FAR_WORDS):
        other = _neighbours(geometry, -step)
        clues.add("far before", stem[other], where=is_prose & views.is_number & is_long[other] & (other != NOWHERE))

    from_start = geometry.tokens - geometry.bounds[document]
    to_end = geometry.bounds[document + 1] - geometry.tokens
    place = binned(from_start, 15, 40, 80, 160, 320, 640)
    clues.add("from start", place)
    clues.add("to end", binned(to_end, 40, 100, 250, 600))

    # Where a whole document is in capitals, they say nothing.
    case = np.array(list(map(_case_of, written.values)))[written.codes]
    is_mixed = (np.bincount(document, case == _LOWER) > 0)[document]
    look = np.where(case == _UNCASED, views.outline, case.astype(np.uint64))
    clues.add("case", look, where=is_mixed)
    for steps in ((-1, 0), (0, 1), (-1, 0, 1), (-2, -1, 0), (0, 1, 2)):
        clues.add(f"cases {steps}", *(at(look, near[step]) for step in steps), where=is_mixed)
    for step in (-1, 1):
        clues.add(f"case and word {step}", look, at(plain, near[step]), where=is_mixed)
        clues.add(f"word and case {step}", plain, at(look, near[step]), where=is_mixed)

    # A name comes again as a whole, often at both ends of a document, and never in small letters.
    same_word = _groups(document, views.word)
    uses = binned(np.bincount(same_word)[same_word], 2, 3, 5, 10, 25)
    is_ever_lower = _any_in_group(same_word, case == _LOWER)
    at_start, at_end = (_any_in_group(same_word, distance < _EDGE_TOKENS) for distance in (from_start, to_end))
    clues.add("uses", look, uses, is_ever_lower)
    clues.add("word's places", look, at_start, at_end, is_ever_lower)
    for step in (-1, 1):
        same_pair = _groups(same_word, at(views.word, near[step]))
        pair_uses = binned(np.bincount(same_pair)[same_pair], 2, 3, 5)
        clues.add(f"pair uses {step}", pair_uses, uses, look, at(look, near[step]))
        pair_places = (_any_in_group(same_pair, distance < _EDGE_TOKENS) for distance in (from_start, to_end))
        clues.add(f"pair's places {step}", *pair_places, look, at(look, near[step]))


def _add_date_clues(clues: Clues, geometry: Geometry, written: Column) -> None:
    """How a date stands among its document's others: in the order of the text, and in time."""
    days = (next(iter(read_date(word).values.values()), None) for word in written.values)
    ordinals = np.array([day.toordinal() if isinstance(day, date) else 0 for day in days])[written.codes]
    is_date = ordinals > 0
    turn, earlier, later, repeats = np.zeros((4, len(is_date)), np.int64)
    for number in np.unique(geometry.document[is_date]):
        tokens = np.flatnonzero(is_date & (geometry.document == number))
        distinct, ranks, counts = np.unique(ordinals[tokens], return_inverse=True, return_counts=True)
        turn[tokens], repeats[tokens] = np.arange(len(tokens)), counts[ranks]
        earlier[tokens], later[tokens] = ranks, len(distinct) - 1 - ranks
    in_words = fingerprints_of("words" if any(map(str.isalpha, word)) else "digits" for word in written.values)
    clues.add("date in words", in_words[written.codes], where=is_date)
    for name, count in {"turn": turn, "earlier": earlier, "later": later, "repeats": repeats}.items():
        clues.add(f"date {name}", np.minimum(count, 3), where=is_date)


def _case_of(word: str) -> int:
    if word.islower():
        return _LOWER
    if word.isupper() and len(word) > 1:
        return _UPPER
    return _CAPITALISED if word[0].isupper() else _UNCASED


def _groups(outer: Array, values: Array) -> Array:
    """(N,): a number that tokens share if they agree in both."""
    inner = np.unique(values, return_inverse=True)[1]
    return np.unique(outer * len(values) + inner, return_inverse=True)[1]


def _any_in_group(groups: Array, is_true: Array) -> Array:
    return (np.bincount(groups, is_true) > 0)[groups]
