"""The features of fields, whichever side of an amount its currency stands on.

One issuer prints `Total 9.90 EUR` and the next `Total EUR 9.90`. Both are described as the first, so that the caption
is the amount's neighbour in either.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import regex

from chainfield.document import WORD, Document, first_tokens
from chainfield.features.matrix import FeatureMatrix, Numbering
from chainfield.native.jit import Array
from chainfield.scans.fields.unit_clues import UnitSource
from chainfield.scans.values import cldr
from chainfield.scans.values.amounts import read_amount

_FRANCS = {"Fr", "SFr"}  # usual in Switzerland, though the CLDR lacks them


class CurrencyLastSource(UnitSource):
    """The features of `UnitSource`, with each currency read after its amount."""

    stored_as = "fields.v3"

    def features(self, documents: Sequence[Document], number: Numbering) -> FeatureMatrix:
        moved, orders = zip(*map(_with_currencies_last, documents), strict=True)
        features = super().features(moved, number)
        if all(one is given for one, given in zip(moved, documents, strict=True)):
            return features
        firsts = first_tokens(documents)
        new_places = [first + np.argsort(order) for first, order in zip(firsts, orders, strict=False)]
        return replace(features.rows(np.concatenate(new_places)), offsets=features.offsets)


def _with_currencies_last(document: Document) -> tuple[Document, Array]:
    """The document with its words and boxes moved; and (n,), the token that now stands at each place."""
    layout, words = document.require_layout(), document.columns[WORD]
    order, boxes = np.arange(len(document)), layout.boxes.copy()
    pairs = list(_leading_currencies(document))
    for first, amount in pairs:
        order[first : amount + 1] = [amount, *range(first, amount)]
        # The two change sides within the room that they share. Mirroring serves both directions of writing.
        sides = boxes[first : amount + 1, ::2]
        mirror = sides.min() + sides.max()
        for part in (sides[:-1], sides[-1:]):
            part += mirror - part.min() - part.max()
    if not pairs:
        return document, order
    columns = {WORD: words[order]}
    return replace(document, columns=columns, layout=replace(layout, boxes=boxes[order])), order


def _leading_currencies(document: Document) -> Iterator[tuple[int, int]]:
    """The first token of each currency that stands before its amount, and that amount's token."""
    words, text = document.columns[WORD], document.text
    is_amount = np.array([not word.isalpha() and bool(read_amount(word).values) for word in words.values], bool)
    amounts = np.flatnonzero(is_amount[words.codes])
    starts = np.ascontiguousarray(document.offsets[:, 0])
    currency_before, currency_after = _beside_amount()
    taken = 0  # the text up to here belongs to earlier amounts
    for amount, (start, end) in zip(amounts.tolist(), document.offsets[amounts].tolist(), strict=True):
        before = currency_before.match(text, 0, start)
        if before and before.start() >= taken and (first := int(starts.searchsorted(before.start()))) < amount:
            yield first, amount
            taken = end
        else:
            after = currency_after.match(text, end)
            taken = after.end() if after else end


@cache
def _beside_amount() -> tuple[regex.Pattern[str], regex.Pattern[str]]:
    """A currency that ends where an amount starts, and one that starts where it ends."""
    currency = r"(?<!\p{L})(?:[A-Z]{0,3}\p{Sc}|\L<names>\.?)(?!\p{L})"
    # In `2 RM 9.90` the currency is the price's, and in `2 € 9.90 €` it is not.
    after = rf" ?{currency}(?! ?\d[\d.,']*+(?! ?{currency}))"
    # A lone letter, such as the rand's R, is far more often part of a code or an address.
    names = sorted(name for name in cldr.currencies() | _FRANCS if not regex.fullmatch("[A-Z]", name))
    return regex.compile(rf"(?r){currency} ?", names=names), regex.compile(after, names=names)
