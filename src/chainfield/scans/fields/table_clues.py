"""Features that tell the lines of a table from those around it, and one column from another, whatever their words."""

from decimal import Decimal
from itertools import combinations, pairwise

import numpy as np
import regex

from chainfield.native.jit import Array
from chainfield.scans.geometry.clues import NOWHERE, Clues, Geometry, at, binned, fingerprints_of

# A count is short, and may have decimals that are zero. An amount is any other number.
_KINDS = {
    "count": regex.compile(r"\d\d?(?:\.0+)?"),
    "amount": regex.compile(r"\d[\d.,:]*"),
    "text": regex.compile(r"\p{L}{2}.*"),
}
_NUMBER = regex.compile(r"\d{1,15}(?:\.\d+)?")
_PATTERN_PARTS = 5
_MOST_NUMBERS_IN_PRODUCT = 8


def add_table_clues(clues: Clues, geometry: Geometry) -> None:
    """The kinds of token in each row, how they line up with the rows around, and the arithmetic between them."""
    rows, phrases = geometry.rows, geometry.phrases
    kinds = {
        value: next((name for name, form in _KINDS.items() if form.fullmatch(value)), "") for value in geometry.values
    }
    kind = geometry.view(kinds[value] for value in geometry.values)
    patterns = [_pattern([kinds[word] for word in words]) for words in rows.words]
    pattern = rows.each(patterns)
    above, below = geometry.in_row(-1), geometry.in_row(1)
    clues.add("pattern", kind, pattern)
    clues.add("pattern above", kind, pattern, at(pattern, above))
    clues.add("pattern below", kind, pattern, at(pattern, below))
    clues.add("patterns around", kind, at(pattern, above), pattern, at(pattern, below))
    repeats = (pattern == at(pattern, geometry.in_row(step)).astype(np.uint64) for step in (-2, -1, 1, 2))
    clues.add("pattern repeats", kind, *repeats)

    turns = {}
    for name in _KINDS:
        is_kind = kind == fingerprints_of([name])[0]
        reached = np.empty(len(kind), np.int64)
        reached[geometry.order] = np.cumsum(is_kind[geometry.order])
        before = reached - is_kind - (reached - is_kind)[rows.first]
        turns[name] = np.minimum(before, 2), np.minimum(reached[rows.last] - reached, 2)
        clues.add(f"{name}s beside", kind, *turns[name])
    clues.add("kinds beside", kind, *(np.minimum(count, 1) for pair in turns.values() for count in pair))
    clues.add(
        "in phrase",
        kind,
        phrases.place == 0,
        phrases.last == geometry.tokens,
        rows.place == 0,
        rows.last == geometry.tokens,
    )

    for name, direction in (("above", -1), ("below", 1)):
        other = geometry.nearest(direction)
        offsets = (np.abs(edge - edge[other]) / geometry.unit < 0.5 for edge in (geometry.left, geometry.right))
        is_next = np.abs(rows.of[other] - rows.of) == 1
        clues.add(f"in line {name}", kind, at(kind, other), *offsets, is_next, where=other != NOWHERE)
    indent = np.where(
        above == NOWHERE, 9, binned((geometry.left[rows.first] - geometry.left[above]) / geometry.unit, -0.6, 0.6, 3)
    )
    clues.add("indent", kind, indent, pattern, at(pattern, above))

    numbers = [[Decimal(word) for word in words if _NUMBER.fullmatch(word)] for words in rows.words]
    row_pages = geometry.page[geometry.order[rows.bounds[:-1]]]
    standing = _standing_in_sums(numbers, row_pages)[rows.of]
    clues.add("in a sum", kind, standing)
    clues.add("in sums around", kind, at(standing, above), standing, at(standing, below), pattern)
    parts = [_parts_in_product(row) for row in numbers]
    part = fingerprints_of(parts[row].get(word, "") for row, word in zip(rows.of.tolist(), geometry.words, strict=True))
    clues.add("in a product", kind, part, turns["amount"][1])


def _pattern(kinds: list[str]) -> str:
    """Such as "count text amount". A run of words is one text."""
    parts = [kind for before, kind in pairwise(["", *filter(None, kinds)]) if not kind == before == "text"]
    return " ".join(parts[-_PATTERN_PARTS:])


def _standing_in_sums(numbers: list[list[Decimal]], pages: Array) -> Array:
    """For each row: 1 if it is in the first run of rows whose last numbers add up to the next; 2 if it has that sum;
    3 if it comes after; else 0."""
    standing = np.zeros(len(numbers), np.int64)
    for first, stop in pairwise(np.flatnonzero(np.diff(pages, prepend=-1, append=-1)).tolist()):
        total, starts = Decimal(0), dict[Decimal, int]()  # the row at which the running total had each value
        for row in (row for row in range(first, stop) if numbers[row]):
            last = numbers[row][-1]
            if last > 9 and (start := starts.get(total - last)) is not None:
                is_longer = sum(bool(one) for one in numbers[start:row]) > 1
                if is_longer or not standing[first:stop].any():
                    standing[first:stop] = 0
                    standing[start:row], standing[row], standing[row + 1 : stop] = 1, 2, 3
                if is_longer:
                    break
            starts.setdefault(total, row)
            total += last
    return standing


def _parts_in_product(numbers: list[Decimal]) -> dict[str, str]:
    """If one of a row's numbers is the product of two others, what each of the three is."""
    for *factors, product in combinations(numbers[-_MOST_NUMBERS_IN_PRODUCT:], 3):
        if product and factors[0] * factors[1] == product:
            return {str(min(factors)): "count", str(max(factors)): "price", str(product): "product"}
    return {}
