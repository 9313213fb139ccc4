"""The parts of labels, as their spelling shows them."""

import re
from collections import Counter

import numpy as np

from chainfield.labels import LabelSet
from chainfield.native.jit import Array

# Fewer labels than this are common enough to learn one by one, and short codes such as NNS are not cut up.
_MANY_LABELS = 64
_SHORTEST_POSITIONAL_TAG = 5
_BETWEEN_ATTRIBUTES, _BETWEEN_NAMES = re.compile(r"[|;]"), re.compile(r"(?<=[^\W_])[|;:+.,/_-](?=[^\W_])")


def find_parts(labels: LabelSet) -> Array | None:
    """(K, parts) bool: the parts that each label has. None for labels that are better learnt whole."""
    if labels.scheme is not None or (not labels.column_schemes and len(labels) <= _MANY_LABELS):
        return None
    parts: list[set[tuple[int, str]]] = [set() for _ in labels.names]
    for number, (column, codes) in enumerate(labels.by_column):
        pieces = _pieces(column.names) if column.scheme is None else [[tag] for tag in column.names]
        for of_label, code in zip(parts, codes.tolist(), strict=True):
            of_label.update((number, piece) for piece in pieces[code])
    # A+B and B+A would otherwise always have the same score.
    twins = Counter(map(frozenset, parts))
    for of_label, name in zip(parts, labels.names, strict=True):
        if twins[frozenset(of_label)] > 1:
            of_label.add((-1, name))
    numbers = {part: number for number, part in enumerate(sorted(set().union(*parts)))}
    if not labels.column_schemes and len(numbers) >= len(labels):
        return None
    members = np.zeros((len(labels), len(numbers)), bool)
    for row, of_label in zip(members, parts, strict=True):
        row[[numbers[part] for part in of_label]] = True
    return members


def _pieces(tags: tuple[str, ...]) -> list[list[str]]:
    """The pieces of each tag of one column."""
    filled = [tag for tag in tags if tag != "_"]
    if 2 * sum("=" in tag for tag in filled) > len(filled):  # Case=Gen|Number=Plur
        return [_BETWEEN_ATTRIBUTES.split(tag) for tag in tags]
    if len(tags) > _MANY_LABELS:
        lengths = Counter(map(len, filled))
        length, count = lengths.most_common(1)[0]
        if length >= _SHORTEST_POSITIONAL_TAG and count > 0.9 * len(filled):  # NNIP2-----A----
            return [[f"{place} {sign}" for place, sign in enumerate(tag) if sign != "-"] or [tag] for tag in tags]
        if 2 * sum(bool(_BETWEEN_NAMES.search(tag)) for tag in filled) < len(filled):  # Ncmsn
            return list(map(_pieces_of_code, tags))
    return [_BETWEEN_NAMES.split(tag) for tag in tags]  # subst:sg:gen


def _pieces_of_code(tag: str) -> list[str]:
    """In a code of any length, the first letter says what the places after it mean."""
    return [tag[:1], *(f"{tag[0]} {place} {sign}" for place, sign in enumerate(tag[1:]) if sign != "-")]
