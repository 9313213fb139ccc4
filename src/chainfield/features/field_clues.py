"""The features of a model that picks one value for each field. None knows a language or a kind of document."""

from collections import Counter

import numpy as np

from chainfield.features.field_values import number_in
from chainfield.features.layout_clues import NOWHERE, Clues, Geometry, at, binned, outline_of, prints
from chainfield.native.jit import Array


def field_clues(g: Geometry) -> Clues:
    clues, rows, phrases = Clues(), g.rows, g.phrases
    is_number = np.array([value[:1].isdecimal() for value in g.values])[g.codes]
    word, shape = g.view(g.values), g.view(g.shapes)
    outline = g.view(shape.lstrip("9") + "9" if shape[:1] == "9" else shape for shape in g.shapes)
    # A number's digits rarely come again, but its shape does.
    plain = np.where(is_number, shape, word)
    before2, after2 = at(g.before, g.before).clip(NOWHERE), at(g.after, g.after).clip(NOWHERE)
    opens, closes = np.minimum(rows.place, 2), np.minimum(rows.size - rows.place, 3)

    clues.add("bias", np.zeros_like(g.tokens))
    clues.add("word", word)
    clues.add("shape", shape)
    clues.add("outline", outline)
    prefix, suffix = g.view(value[:3] for value in g.values), g.view(value[-3:] for value in g.values)
    clues.add("prefix", prefix)
    clues.add("suffix", suffix, where=~is_number)
    clues.add("prefix5", g.view(value[:5] for value in g.values), where=~is_number)
    clues.add("suffix5", g.view(value[-5:] for value in g.values), where=~is_number)
    clues.add("edges", opens, closes)
    clues.add("phrase edges", phrases.place == 0, phrases.last == g.tokens, outline)
    for name, near, far, edge in (("before", g.before, before2, opens), ("after", g.after, after2, closes)):
        clues.add(f"word {name}", at(plain, near))
        clues.add(f"letters {name}", at(suffix if name == "before" else prefix, near), outline)
        clues.add(f"words {name}", plain, at(plain, near))
        clues.add(f"words two {name}", at(plain, near), at(plain, far))
        clues.add(f"shapes {name}", shape, at(shape, near))
        clues.add(f"shapes two {name}", shape, at(shape, near), at(shape, far))
        clues.add(f"edge {name}", plain, edge)
    clues.add("shapes around", at(shape, g.before), shape, at(shape, g.after))
    gap = np.where(g.before == NOWHERE, 9, binned(g.gap, 1.2, 4))
    clues.add("gaps", gap, at(gap, g.after))

    for name, text in _letters_around(g).items():
        clues.add(name, text)
    clues.add("x", binned(g.x, 0.1, 0.25, 0.4, 0.55, 0.7, 0.85))
    clues.add("x end", binned(g.x_end, 0.3, 0.5, 0.7, 0.85, 0.95))
    clues.add("y", binned(g.y, 0.03, 0.07, 0.12, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9))
    clues.add("height", binned(g.height / g.unit, 0.8, 0.92, 1.08, 1.25, 1.5, 2))
    first_page, last_page = (g.page[np.searchsorted(g.document, g.document + end) - end] for end in (0, 1))
    clues.add("page", g.page == first_page, g.page == last_page)
    row_number = rows.of - rows.of[g.order[np.searchsorted(g.page, g.page)]]
    clues.add("row number", binned(row_number, 1, 2, 3, 4, 5, 6, 8, 11, 15))
    clues.add("centred", binned(np.abs(g.x[rows.first] + g.x_end[rows.last] - 1), 0.1, 0.3), phrases.size == rows.size)

    row_outline = rows.each(outline_of(text)[:8] for text in rows.texts)
    head, tail = rows.each(text[:5] for text in rows.letters), rows.each(text[-4:] for text in rows.letters)
    whole, bag = rows.each(rows.letters), rows.bag(6)
    for step in (-2, -1, 0, 1, 2):
        other = g.in_row(step)
        # What lies above matters most to a row's first token, and what lies below to its last.
        edge = (rows.place == 0) if step < 0 else (rows.last == g.tokens) if step else np.zeros_like(is_number)
        clues.add(f"row{step} head", at(head, other), edge)
        clues.add(f"row{step} letters", at(whole, other))
        if abs(step) < 2:
            clues.add(f"row{step} tail", at(tail, other), edge)
            clues.add(f"row{step} outline", at(row_outline, other), edge)
            for slot in bag:
                clues.add(f"row{step} word", slot[other], edge, where=(other != NOWHERE) & (slot[other] != 0))
        if abs(step) == 1:
            space = binned(np.abs(g.top[rows.first] - g.top[other]) / g.unit, 1, 1.3, 1.7, 2.5)
            clues.add(f"row{step} space", np.where(other == NOWHERE, 9, space), edge)
    # Documents from one issuer share their top rows, and their habits.
    top = g.order[np.searchsorted(g.document, g.document)]
    for _ in range(3):
        issuer = at(whole, top)
        clues.add("issuer", issuer, outline, head, at(plain, g.before), where=(top != NOWHERE) & (issuer != 0))
        top = at(g.in_row(1), top).clip(NOWHERE)
    above = g.nearest(-1)
    clues.add("above", at(plain, above))
    clues.add("above phrase", at(phrases.each(phrases.letters), above))
    _add_number_clues(clues, g, is_number, outline, head)
    return clues


def _letters_around(g: Geometry) -> dict[str, Array]:
    """The nearest letters on each side of a token in its row, however they are spaced."""
    before, after = [""] * len(g.words), [""] * len(g.words)
    for texts, order, links in ((before, g.order, g.before), (after, g.order[::-1], g.after)):
        for token, other in zip(order.tolist(), links[order].tolist(), strict=True):
            if other != NOWHERE:
                word = g.words[other] if g.words[other][:1].isalpha() else ""
                texts[token] = (texts[other] + word)[-10:] if texts is before else (word + texts[other])[:4]
    found = {f"letters before {size}": prints(text[-size:] for text in before) for size in (3, 6, 10)}
    return found | {"letters after": prints(after)}


def _add_number_clues(clues: Clues, g: Geometry, is_number: Array, outline: Array, row_head: Array) -> None:
    """How a number stands among the document's numbers with as many decimals: its rank, its repeats and sums."""
    parsed = [number_in(value) for value in g.values]
    groups: dict[tuple[int, int], list[int]] = {}
    amounts = {}
    for token in g.order[is_number[g.order]].tolist():
        if (number := parsed[g.codes[token]]) is not None:
            amounts[token] = number[0]
            groups.setdefault((g.document[token], number[1]), []).append(token)
    rank, repeats, earlier, later, sums, following, previous, first, last = np.full((9, len(g.tokens)), NOWHERE)
    for members in groups.values():
        own = [amounts[token] for token in members]
        counts, seen = Counter(own), Counter[int]()
        ranks = {amount: place for place, amount in enumerate(sorted(counts, reverse=True))}
        firsts, lasts = dict(zip(own[::-1], members[::-1], strict=True)), dict(zip(own, members, strict=True))
        padded = [0, 0, 0, *own, 0, 0, 0]
        differences = {a - b for a, b in zip(own, [*own[1:], 0], strict=True) if b}
        for place, (token, amount) in enumerate(zip(members, own, strict=True)):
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


def _compared(other: int, amount: int) -> int:
    """Whether another number is nothing, far less, nearly the same, the same, or more."""
    if other in (0, amount):
        return int(other != 0)
    return 2 + (other > amount) + 2 * (50 * abs(other - amount) < amount) + 4 * (10 * other < amount)
