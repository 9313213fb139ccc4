"""What users say of a token's label: a string, a set of candidates, or None for "any"."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import chain, zip_longest
from numbers import Real
from typing import Any

import numpy as np

from chainfield.errors import InputError
from chainfield.features.dicts import text_of
from chainfield.native.jit import Array

Choice = str | frozenset[str] | None
_ENDED = object()
# Training multiplies by a sequence's weight in float32.
_LARGEST_WEIGHT = 1e12


def in_step(**streams: Iterable[Any] | None) -> Iterator[tuple[Any, ...]]:
    """An item from each stream in turn, so that streams tee'd from one generator buffer nothing.

    They must be equally long. After the first, a stream that is None gives None each time.
    """
    lead = next(iter(streams))
    given = {name: stream for name, stream in streams.items() if stream is not None or name == lead}
    for name, stream in given.items():
        if isinstance(stream, str | bytes | Mapping) or not np.iterable(stream):
            raise InputError(f"{name} is {stream!r:.60}. Give a list with an item for each sequence.")
    rows = zip_longest(*given.values(), fillvalue=_ENDED)  # type: ignore[arg-type]
    for number, row in enumerate(rows):
        if id(_ENDED) in map(id, row):
            counts = number + sum(np.array([item is not _ENDED for item in late]) for late in chain([row], rows))
            sizes = dict(zip(given, np.ravel(counts).tolist(), strict=True))
            other = next(name for name in sizes if sizes[name] != sizes[lead])
            raise InputError(
                f"{lead} has {sizes[lead]} sequences but {other} has {sizes[other]}, so sequence "
                f"{min(sizes[lead], sizes[other])} is incomplete. Give both for each sequence."
            )
        yield row if len(given) == len(streams) else tuple(map(dict(zip(given, row, strict=True)).get, streams))


def listed(row: Any, length: int, number: int) -> list[Any]:
    """The labels of sequence `number`, which has `length` tokens."""
    if type(row) is not list and (isinstance(row, Set | Mapping) or not np.iterable(row)):
        raise InputError(f"sequence {number}: its labels are {row!r:.60}. Give a list with a label for each token.")
    labels = list(row)
    if len(labels) != length:
        raise InputError(
            f"sequence {number} has {length} tokens but {len(labels)} labels, so token {min(length, len(labels))} "
            "is incomplete. Give one label for each token."
        )
    return labels


def checked_weight(weight: Any, number: int) -> float:
    """The weight of sequence `number` as a float, or else an error."""
    if not (isinstance(weight, (float, Real, np.bool_)) and 0 <= weight <= _LARGEST_WEIGHT):  # type: ignore[operator]
        raise InputError(
            f"sequence {number}: its weight is {weight!r:.60}. Give a number from 0 to {_LARGEST_WEIGHT:g}."
        )
    return float(weight)


def choice_of(label: Any, number: int, token: int) -> Choice:
    """A user's label in its plain form. An error names the sequence `number` and the token."""
    if label is None:
        return None
    members: set[Any] = set(map(text_of, label if isinstance(label, Set) else [label]))
    if not members or None in members:
        raise InputError(
            f"sequence {number}, token {token}: the label is {label!r:.60}. "
            "Give a string, a set of candidate strings, or None where it is unknown."
        )
    return members.pop() if len(members) == 1 else frozenset(members)


def members_of(choice: Choice) -> list[str]:
    """The labels that a choice names; none where it is unknown."""
    return [choice] if isinstance(choice, str) else sorted(choice or ())


def admitted(choices: Sequence[Choice], labels: Sequence[str]) -> Array:
    """(len(choices), K) bool: the labels that each choice admits. Its members that are not in `labels` add none."""
    numbers = {label: number for number, label in enumerate(labels)}
    table = np.zeros((len(choices), len(labels)), bool)
    for row, choice in zip(table, choices, strict=True):
        row[slice(None) if choice is None else [numbers[one] for one in members_of(choice) if one in numbers]] = True
    return table


def label_mask(row: Sequence[Any], numbers: Mapping[str, int], number: int, first: int, default: bool) -> Array:
    """(n, K) bool: the labels that each item names, for tokens from `first` on. None gives a row of `default`."""
    mask = np.zeros((len(row), len(numbers)), bool)
    for token, item in enumerate(row):
        if item is None:
            mask[token] = default
            continue
        for label in item if isinstance(item, Set) else [item]:
            if not isinstance(label, str) or label not in numbers:
                raise InputError(
                    f"sequence {number}, token {first + token}: {label!r:.60} is not a label of this model. "
                    "Give one of `classes_`, a set of them, or None."
                )
            mask[token, numbers[label]] = True
    return mask
