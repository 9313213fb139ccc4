"""The fingerprints of many views of some words, in one call of a kernel. Slices and shapes never become strings."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from chainfield.features.views import ENDING_LENGTH, SHORTEST_STEM, VIEWS, Form, Shape, Slice, View, as_typed, class_of
from chainfield.native import cpython
from chainfield.native.fingerprints import NO_TEXT, extended, fingerprint_strings, with_byte
from chainfield.native.jit import Array, inline, kernel_with_gil
from chainfield.native.scratch import release, scratch

# How the kernel reads what a function of the word gave.
_WHOLE, _LENGTH, _NUMBER, _SLICE, _STEM, _SHAPE = range(6)
# The columns of a plan: the number of its function, those three of `_plan_for`, and its view's place.
_FUNCTION, _READING, _FIRST, _SIZE, _PLACE = range(5)
_DONE, _NOT_UNICODE, _NEW_CHARACTER = range(3)
# By code point, the letter that `class_of` gives; or one of these two. It is filled as characters are met.
_CLASSES = np.zeros(sys.maxunicode + 1, np.uint8)
_NOT_MET, _ITSELF = 0, 1


@dataclass(frozen=True)
class Measure:
    """A whole number for each word, which stands in place of a fingerprint. No template can read it."""

    of_word: Callable[[str], int]


@dataclass(frozen=True)
class Length:
    """The measure that is the length of a form."""

    form: Form


Trait = View | Measure | Length


class ViewSet:
    """Views and measures that are taken together."""

    def __init__(self, views: Sequence[Trait]) -> None:
        plans = list(map(_plan_for, views))
        self._functions = list(dict.fromkeys(function for function, *_ in plans))
        rows = [(self._functions.index(function), *reading, place) for place, (function, *reading) in enumerate(plans)]
        self._plans = np.array(sorted(rows), np.int64).reshape(-1, 5)

    def fingerprints(self, words: list[str]) -> Array:
        """(views, words, 2): what `fingerprint_strings` gives for each view. A measure fills both of its pair."""
        table = np.empty((len(self._plans), len(words), 2), np.uint64)
        results = [list(map(function, words)) for function in self._functions]
        while (status := _fingerprint_views(id(results), self._plans, _CLASSES, table)) == _NEW_CHARACTER:
            for character in set("".join(words)):
                _CLASSES[ord(character)] = ord(name) if (name := class_of(character)) in "Xxa9" else _ITSELF
        if status == _NOT_UNICODE:
            fingerprint_strings(words)  # raises an error that names the word
        return table


def view_fingerprints(words: list[str], names: Sequence[str]) -> Array:
    """`ViewSet.fingerprints`, for the views with these names."""
    return _views_named(tuple(names)).fingerprints(words)


@cache
def _views_named(names: tuple[str, ...]) -> ViewSet:
    return ViewSet([VIEWS[name] for name in names])


def _plan_for(view: Trait) -> tuple[Callable[[str], object], int, int, int]:
    """The function of the word that a view starts from, how its result is read, and the `first` and `size` of that."""
    match view:
        case Form(of_word):
            return of_word, _WHOLE, 0, 0
        case Length(form):
            return form.of_word, _LENGTH, 0, 0
        case Measure(of_word):
            return of_word, _NUMBER, 0, 0
        case Slice(first, size, is_stem):
            return str.lower, _STEM if is_stem else _SLICE, first, size
        case Shape(size):
            return as_typed, _SHAPE, 0, size


@kernel_with_gil
def _fingerprint_views(results: int, plans: Array, classes: Array, table: Array) -> int:
    """`results` has a list for each function. The plans are in the order of their functions."""
    first_plan = 0
    for function in range(cpython.list_size(results)):
        stop_plan = first_plan + 1
        while stop_plan < len(plans) and plans[stop_plan, _FUNCTION] == function:
            stop_plan += 1
        of_function, of_words = plans[first_plan:stop_plan], cpython.list_item(results, function)
        for word in range(table.shape[1]):
            result = cpython.list_item(of_words, word)
            if of_function[0, _READING] == _NUMBER:
                for plan in of_function:
                    table[plan[_PLACE], word, 0] = table[plan[_PLACE], word, 1] = cpython.integer_of(result)
                continue
            status = _read_string(result, of_function, classes, table[:, word])
            if status != _DONE:
                return status
        first_plan = stop_plan
    return _DONE


@inline
def _read_string(string: int, plans: Array, classes: Array, pairs: Array) -> int:
    address, byte_count = cpython.utf8_span(string)
    if address == 0:
        cpython.clear_error()
        return _NOT_UNICODE
    starts, length, status = scratch(byte_count + 1, np.intp), 0, _DONE  # the address of each character
    for position in range(address, address + byte_count):
        starts[length] = position
        length += cpython.byte_at(position) & 0xC0 != 0x80
    starts[length] = address + byte_count
    for plan in plans:
        reading, first, size, place = plan[_READING], plan[_FIRST], plan[_SIZE], plan[_PLACE]
        if reading == _LENGTH:
            pair = np.uint64(length), np.uint64(length)
        elif reading == _SHAPE:
            pair = _shape(string, starts[: length + 1], size, classes)
            status = status if pair[1] else _NEW_CHARACTER
        else:
            start = first + length if first < 0 else first
            if reading == _WHOLE:
                size = length
            elif reading == _STEM:
                size = min(max(length - ENDING_LENGTH, SHORTEST_STEM), size, length)
            pair = np.uint64(0), np.uint64(0)
            if 0 <= start <= length - size:
                pair = extended(NO_TEXT, starts[start], starts[start + size])
        pairs[place, 0], pairs[place, 1] = pair
    release(starts)
    return status


@inline
def _shape(string: int, starts: Array, size: int, classes: Array) -> tuple[np.uint64, np.uint64]:
    """The fingerprint and power of a `Shape`. The power is 0 if some character is not in `classes` yet."""
    pair, previous = NO_TEXT, np.intp(-1)
    for index in range(min(size, len(starts) - 1) if size else len(starts) - 1):
        code = np.intp(cpython.character_at(string, index))
        name = np.intp(classes[code])
        if name == _NOT_MET:
            return np.uint64(0), np.uint64(0)
        shown = code if name == _ITSELF else name
        if size or shown != previous:
            pair = extended(pair, starts[index], starts[index + 1]) if name == _ITSELF else with_byte(pair, name)
        previous = shown
    return pair
