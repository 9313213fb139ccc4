"""The compiled reader of feature dicts. It leaves any type that it does not know to its Python caller."""

import numpy as np

from chainfield.native import cpython
from chainfield.native.jit import Array, inline, kernel_with_gil

DEEPEST = 16
# Training multiplies values in float32.
LARGEST_VALUE = 1e15
DONE, NO_ROOM, UNUSUAL = range(3)
_COLON = ord(":")
# Exact types only: a subclass could run Python code, which could free what the kernel has borrowed.
_NUMBERS = (float, int, np.float64, np.float32, np.int64, np.int32, np.bool_)
KNOWN_OBJECTS = np.append(cpython.KNOWN_OBJECTS, np.array(list(map(id, (np.str_, *_NUMBERS))), np.intp))
_NUMPY_STR = len(cpython.KNOWN_OBJECTS)


@inline
def _append(string: int, data: Array, end: int) -> int:
    """Write a str and a colon at data[end]. Returns the end of the str, or minus the status."""
    address, size = cpython.utf8_span(string)
    if address == 0:
        cpython.clear_error()
        return -UNUSUAL
    if end + size >= len(data):
        return -NO_ROOM
    cpython.copy_bytes(cpython.address_of(data, end), address, size)
    data[end + size] = _COLON
    return end + size


@inline
def _is_number(kind: int, known: Array) -> bool:
    found = kind == known[cpython.BOOL]
    for position in range(_NUMPY_STR + 1, len(known)):
        found |= kind == known[position]
    return found


@kernel_with_gil
def walk(
    tokens: int,
    first: int,
    base: int,
    known: Array,
    scratch: Array,
    starts: Array,
    data: Array,
    bounds: Array,
    values: Array,
) -> tuple[int, int]:
    """Write out each entry's name and value, from tokens[first] on. Returns where it stopped, and why.

    Token t gets starts[base + t + 1], which must exist.
    Each row of `scratch` but the last is an open container: the object, the position in it, and the
    start and length of its prefix in `data`.
    """
    found = scratch[DEEPEST]
    for token in range(first, cpython.list_size(tokens)):
        entry, depth = starts[base + token], 0
        scratch[0, 0], scratch[0, 1], scratch[0, 2], scratch[0, 3] = cpython.list_item(tokens, token), 0, 0, 0
        while depth >= 0:
            container, kind = scratch[depth, 0], cpython.type_of(scratch[depth, 0], known)
            key = value = 0
            if kind == known[cpython.DICT]:
                position = cpython.address_of(scratch, 4 * depth + 1)
                if cpython.dict_next(container, position, cpython.address_of(found, 1), cpython.address_of(found, 2)):
                    key, value = found[1], found[2]
            elif kind != known[cpython.LIST]:
                return token, UNUSUAL
            elif scratch[depth, 1] < cpython.list_size(container):
                key = cpython.list_item(container, scratch[depth, 1])
                scratch[depth, 1] += 1
            if key == 0:
                depth -= 1
                continue

            start, prefix_size = bounds[entry], scratch[depth, 3]
            if entry == len(values) or start + prefix_size > len(data):
                return token, NO_ROOM
            # The first entry under a prefix finds it already in place.
            if prefix_size and scratch[depth, 2] != start:
                cpython.copy_bytes(
                    cpython.address_of(data, start), cpython.address_of(data, scratch[depth, 2]), prefix_size
                )
            end, number = _append(key, data, start + prefix_size), 1.0
            if end >= 0 and value != 0:
                kind = cpython.type_of(value, known)
                if kind == known[cpython.STR] or kind == known[_NUMPY_STR]:
                    end = _append(value, data, end + 1)
                elif _is_number(kind, known):
                    number = cpython.float_of(value)
                    if not abs(number) <= LARGEST_VALUE or (number == -1.0 and cpython.error_occurred()):
                        cpython.clear_error()
                        return token, UNUSUAL
                elif depth + 1 == DEEPEST:
                    return token, UNUSUAL
                else:
                    depth += 1
                    scratch[depth, 0], scratch[depth, 1] = value, 0
                    scratch[depth, 2], scratch[depth, 3] = start, end + 1 - start
                    continue
            if end < 0:
                return token, -end
            values[entry] = number
            entry += 1
            bounds[entry] = end
        starts[base + token + 1] = entry
    return cpython.list_size(tokens), DONE
