"""The features of a model that picks one value for each field. None knows a language or a kind of document."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from chainfield.document import WORD, Document
from chainfield.features.matrix import FeatureMatrix, Numbering
from chainfield.features.sources import FeatureSource
from chainfield.native.jit import Array
from chainfield.scans.geometry.clues import (
    NOWHERE,
    Clues,
    Geometry,
    at,
    binned,
    features_of,
    fingerprints_of,
    outline_of,
)

_NUMBER = re.compile(r"(\d{1,18}|\d{1,3}(?:([.,'’])\d{3})(?:\2\d{3}){0,4})(?:(?!\2)[.,](\d{1,2}|\d{4,6}))?")


class FieldSource(FeatureSource):
    """Each token's text and place, the rows around it, and for a number how it stands among the others."""

    stored_as = "fields.v1"

    @property
    def columns(self) -> list[str]:
        return [WORD]

    def features(self, documents: Sequence[Document], number: Numbering) -> FeatureMatrix:
        return features_of(documents, _field_clues, number)


class Views:
    """What several groups of clues need to know of each token. Attributes are (N,)."""

    def __init__(self, geometry: Geometry) -> None:
        self.is_number = np.array([value[:1].isdecimal() for value in geometry.values])[geometry.codes]
        self.word, self.shape = geometry.view(geometry.values), geometry.view(geometry.shapes)
        self.outline = geometry.view(
            shape.lstrip("9") + "9" if shape[:1] == "9" else shape for shape in geometry.shapes
        )
        # A number's digits rarely come again, but its shape does.
        self.plain = np.where(self.is_number, self.shape, self.word)
        self.row_head = geometry.rows.each(text[:5] for text in geometry.rows.letters)


def _field_clues(geometry: Geometry) -> Clues:
    clues, views = Clues(), Views(geometry)
    add_word_clues(clues, geometry, views)
    add_place_clues(clues, geometry)
    add_row_clues(clues, geometry, views, geometry.document)
    add_number_clues(clues, geometry, views, geometry.document)
    return clues


def add_word_clues(clues: Clues, geometry: Geometry, views: Views) -> None:
    """A token's text, and that of its neighbours in its row."""
    rows, phrases = geometry.rows, geometry.phrases
    is_number, word, shape, outline, plain = views.is_number, views.word, views.shape, views.outline, views.plain
    before2, after2 = (
        at(geometry.before, geometry.before).clip(NOWHERE),
        at(geometry.after, geometry.after).clip(NOWHERE),
    )
    opens, closes = np.minimum(rows.place, 2), np.minimum(rows.size - rows.place, 3)

    clues.add("bias", np.zeros_like(geometry.tokens))
    clues.add("word", word)
    clues.add("shape", shape)
    clues.add("outline", outline)
    prefix, suffix = (
        geometry.view(value[:3] for value in geometry.values),
        geometry.view(value[-3:] for value in geometry.values),
    )
    clues.add("prefix", prefix)
    clues.add("suffix", suffix, where=~is_number)
    clues.add("prefix5", geometry.view(value[:5] for value in geometry.values), where=~is_number)
    clues.add("suffix5", geometry.view(value[-5:] for value in geometry.values), where=~is_number)
    clues.add("edges", opens, closes)
    clues.add("phrase edges", phrases.place == 0, phrases.last == geometry.tokens, outline)
    for name, near, far, edge in (
        ("before", geometry.before, before2, opens),
        ("after", geometry.after, after2, closes),
    ):
        clues.add(f"word {name}", at(plain, near))
        clues.add(f"letters {name}", at(suffix if name == "before" else prefix, near), outline)
        clues.add(f"words {name}", plain, at(plain, near))
        clues.add(f"words two {name}", at(plain, near), at(plain, far))
        clues.add(f"shapes {name}", shape, at(shape, near))
        clues.add(f"shapes two {name}", shape, at(shape, near), at(shape, far))
        clues.add(f"edge {name}", plain, edge)
    clues.add("shapes around", at(shape, geometry.before), shape, at(shape, geometry.after))
    gap = np.where(geometry.before == NOWHERE, 9, binned(geometry.gap, 1.2, 4))
    clues.add("gaps", gap, at(gap, geometry.after))

    for name, text in _letters_around(geometry).items():
        clues.add(name, text)


def add_place_clues(clues: Clues, geometry: Geometry) -> None:
    """Where a token stands on its page, and its size."""
    rows, phrases = geometry.rows, geometry.phrases
    clues.add("x", binned(geometry.x, 0.1, 0.25, 0.4, 0.55, 0.7, 0.85))
    clues.add("x end", binned(geometry.x_end, 0.3, 0.5, 0.7, 0.85, 0.95))
    clues.add("y", binned(geometry.y, 0.03, 0.07, 0.12, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9))
    clues.add("height", binned(geometry.height / geometry.unit, 0.8, 0.92, 1.08, 1.25, 1.5, 2))
    first_page, last_page = (
        geometry.page[np.searchsorted(geometry.document, geometry.document + end) - end] for end in (0, 1)
    )
    clues.add("page", geometry.page == first_page, geometry.page == last_page)
    row_number = rows.of - rows.of[geometry.order[np.searchsorted(geometry.page, geometry.page)]]
    clues.add("row number", binned(row_number, 1, 2, 3, 4, 5, 6, 8, 11, 15))
    clues.add(
        "centred",
        binned(np.abs(geometry.x[rows.first] + geometry.x_end[rows.last] - 1), 0.1, 0.3),
        phrases.size == rows.size,
    )


def add_row_clues(clues: Clues, geometry: Geometry, views: Views, scope: Array) -> None:
    """The text of a token's row, of the rows around it, and of the first rows of its `scope` (N,)."""
    rows, phrases = geometry.rows, geometry.phrases
    is_number, outline, plain, head = views.is_number, views.outline, views.plain, views.row_head
    row_outline = rows.each(outline_of(text)[:8] for text in rows.texts)
    tail = rows.each(text[-4:] for text in rows.letters)
    whole, bag = rows.each(rows.letters), rows.bag(6)
    for step in (-2, -1, 0, 1, 2):
        other = geometry.in_row(step)
        # What lies above matters most to a row's first token, and what lies below to its last.
        edge = (rows.place == 0) if step < 0 else (rows.last == geometry.tokens) if step else np.zeros_like(is_number)
        clues.add(f"row{step} head", at(head, other), edge)
        clues.add(f"row{step} letters", at(whole, other))
        if abs(step) < 2:
            clues.add(f"row{step} tail", at(tail, other), edge)
            clues.add(f"row{step} outline", at(row_outline, other), edge)
            for slot in bag:
                clues.add(f"row{step} word", slot[other], edge, where=(other != NOWHERE) & (slot[other] != 0))
        if abs(step) == 1:
            space = binned(np.abs(geometry.top[rows.first] - geometry.top[other]) / geometry.unit, 1, 1.3, 1.7, 2.5)
            clues.add(f"row{step} space", np.where(other == NOWHERE, 9, space), edge)
    # Documents from one issuer share their top rows, and their habits.
    top = geometry.order[np.searchsorted(scope, scope)]
    for _ in range(3):
        issuer = at(whole, top)
        clues.add("issuer", issuer, outline, head, at(plain, geometry.before), where=(top != NOWHERE) & (issuer != 0))
        top = at(geometry.in_row(1), top).clip(NOWHERE)
    above = geometry.nearest(-1)
    clues.add("above", at(plain, above))
    clues.add("above phrase", at(phrases.each(phrases.letters), above))


def _letters_around(geometry: Geometry) -> dict[str, Array]:
    """The nearest letters on each side of a token in its row, however they are spaced."""
    before, after = [""] * len(geometry.words), [""] * len(geometry.words)
    for texts, order, links in (
        (before, geometry.order, geometry.before),
        (after, geometry.order[::-1], geometry.after),
    ):
        for token, other in zip(order.tolist(), links[order].tolist(), strict=True):
            if other != NOWHERE:
                word = geometry.words[other] if geometry.words[other][:1].isalpha() else ""
                texts[token] = (texts[other] + word)[-10:] if texts is before else (word + texts[other])[:4]
    found = {f"letters before {size}": fingerprints_of(text[-size:] for text in before) for size in (3, 6, 10)}
    return found | {"letters after": fingerprints_of(after)}


def add_number_clues(clues: Clues, geometry: Geometry, views: Views, scope: Array) -> None:
    """How a number stands among those of its `scope` (N,) with as many decimals: its rank, its repeats and sums."""
    is_number, outline, row_head = views.is_number, views.outline, views.row_head
    parsed = [_number_in(value) for value in geometry.values]
    groups: dict[tuple[int, int], list[int]] = {}
    amounts = {}
    for token in geometry.order[is_number[geometry.order]].tolist():
        if (number := parsed[geometry.codes[token]]) is not None:
            amounts[token] = number[0]
            groups.setdefault((scope[token], number[1]), []).append(token)
    rank, repeats, earlier, later, sums, following, previous, first, last = np.full((9, len(geometry.tokens)), NOWHERE)
    for members in groups.values():
        group_amounts = [amounts[token] for token in members]
        counts, seen = Counter(group_amounts), Counter[int]()
        ranks = {amount: place for place, amount in enumerate(sorted(counts, reverse=True))}
        firsts, lasts = (
            dict(zip(group_amounts[::-1], members[::-1], strict=True)),
            dict(zip(group_amounts, members, strict=True)),
        )
        padded = [0, 0, 0, *group_amounts, 0, 0, 0]
        differences = {a - b for a, b in zip(group_amounts, [*group_amounts[1:], 0], strict=True) if b}
        for place, (token, amount) in enumerate(zip(members, group_amounts, strict=True)):
            c, b, a, _, x, y, _ = padded[place : place + 7]
            rank[token], repeats[token] = min(ranks[amount], 5) if amount else 9, min(counts[amount], 5)
            earlier[token], later[token] = min(seen[amount], 2), min(counts[amount] - seen[amount] - 1, 2)
            is_sum = amount in (a + b, abs(a - b), a + b + c, b + c) and b != 0
            sums[token] = is_sum + 2 * (amount == x - y) + 4 * (amount in differences) if amount else 9
            following[token], previous[token] = _compared(x, amount), _compared(a, amount)
            first[token], last[token] = firsts[amount], lasts[amount]
            seen[amount] += 1
    kinds = {
        "rank": [rank],
        "repeats": [repeats],
        "rank repeats": [rank, repeats],
        "turn": [earlier, later],
        "sums": [sums],
        "compared": [previous, following],
        "rank row": [rank, row_head],
        "following row": [following, row_head],
        "first row": [at(row_head, first)],
        "last row": [at(row_head, last)],
    }
    for name, parts in kinds.items():
        clues.add(name, outline, *parts, where=rank != NOWHERE)


def _number_in(text: str) -> tuple[int, int] | None:
    """A number's digits as a whole number, and how many are decimals. Three digits after a mark are thousands."""
    match = _NUMBER.fullmatch(text)
    return match and (int(re.sub(r"\D", "", text)), len(match[3] or ""))


def _compared(other: int, amount: int) -> int:
    """Whether another number is nothing, far less, nearly the same, the same, or more."""
    if other in (0, amount):
        return int(other != 0)
    return 2 + (other > amount) + 2 * (50 * abs(other - amount) < amount) + 4 * (10 * other < amount)
