"""Read Python lists, dicts and strings from compiled code, at a tenth of the interpreter's cost.

An object is passed as its `id`. These are functions of CPython's stable ABI, and most return borrowed
references. So a kernel that uses them must hold the GIL, and its caller must hold the object.
"""

import ctypes
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types.containers import UniTuple
from numba.extending import intrinsic

from chainfield.native.jit import Array, inline

_OBJECT = types.intp
_external: Any = types.ExternalFunction


def _type_offset() -> int:
    """Where an object's header holds its type, or -1 if this build is laid out otherwise than expected.

    The stable ABI does not promise the layout, so it is tried on real objects.
    """
    offset = object.__basicsize__ - ctypes.sizeof(ctypes.c_void_p)
    samples: list[object] = [[], {}, "text", True, 1.5, 10**30, np.float32(1)]
    fits = all(ctypes.c_void_p.from_address(id(sample) + offset).value == id(type(sample)) for sample in samples)
    return offset if fits else -1


# These change between processes or builds, so cached kernels take them as an argument.
KNOWN_OBJECTS = np.array([*map(id, (list, dict, str, bool, None)), _type_offset()], np.intp)
KNOWN_OBJECTS.flags.writeable = False
LIST, DICT, STR, BOOL, NONE, TYPE_OFFSET = range(len(KNOWN_OBJECTS))

list_size = _external("PyList_Size", types.intp(_OBJECT))
list_item = _external("PyList_GetItem", _OBJECT(_OBJECT, types.intp))
# (dict, &position, &key, &value): 0 after the last entry.
dict_next = _external("PyDict_Next", types.intc(_OBJECT, types.intp, types.intp, types.intp))
character_at = _external("PyUnicode_ReadChar", types.uint32(_OBJECT, types.intp))
length_of = _external("PyUnicode_GetLength", types.intp(_OBJECT))
# (str, start, end): a new reference, or 0 with an error set. `set_list_item` takes that reference over.
substring = _external("PyUnicode_Substring", _OBJECT(_OBJECT, types.intp, types.intp))
set_list_item = _external("PyList_SetItem", types.intc(_OBJECT, types.intp, _OBJECT))
append_to_list = _external("PyList_Append", types.intc(_OBJECT, _OBJECT))
_exact_string = _external("PyUnicode_FromObject", _OBJECT(_OBJECT))
_hash = _external("PyObject_Hash", types.intp(_OBJECT))
float_of = _external("PyFloat_AsDouble", types.float64(_OBJECT))
integer_of = _external("PyLong_AsSsize_t", types.intp(_OBJECT))
error_occurred = _external("PyErr_Occurred", _OBJECT())
clear_error = _external("PyErr_Clear", types.void())
_new_reference_to_type = _external("PyObject_Type", _OBJECT(_OBJECT))
_release = _external("Py_DecRef", types.void(_OBJECT))


@intrinsic
def _pointer_at(typer: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(builder.inttoptr(values[0], values[0].type.as_pointer()))

    return _OBJECT(types.intp), emit


@inline
def type_of(address: int, known: Array) -> int:
    """An object's type. Reading its header is quick; asking the interpreter is right on every build."""
    if known[TYPE_OFFSET] >= 0:
        return _pointer_at(address + known[TYPE_OFFSET])
    kind = _new_reference_to_type(address)
    _release(kind)  # the object keeps its type alive
    return kind


@inline
def hash_of_text(string: int) -> int:
    """The hash of a str's characters, whatever a subclass would say. -1, with an error set, if memory runs out."""
    exact = _exact_string(string)
    if exact == 0:
        return -1
    hashed = _hash(exact)
    _release(exact)
    return hashed


@intrinsic
def utf8_span(typer: Any, string: Any) -> Any:
    """The address of a string's UTF-8 bytes, or 0 with an error set; and how many they are."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = values[0].type
        size = cgutils.alloca_once(builder, word)
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(word, [word, word]), "PyUnicode_AsUTF8AndSize"
        )
        address = builder.call(function, [values[0], builder.ptrtoint(size, word)])
        return context.make_tuple(builder, signature.return_type, [address, builder.load(size)])

    return UniTuple(types.intp, 2)(_OBJECT), emit


@intrinsic
def byte_at(typer: Any, address: Any) -> Any:
    """The byte at an address."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(builder.inttoptr(values[0], ir.IntType(8).as_pointer()))

    return types.uint8(types.intp), emit


@intrinsic
def address_of(typer: Any, array: Any, index: Any) -> Any:
    """The address of an array's element."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.ptrtoint(builder.gep(data, [values[1]]), values[1].type)

    return types.intp(array, types.intp), emit


@intrinsic
def copy_bytes(typer: Any, target: Any, source: Any, size: Any) -> Any:
    """memcpy between two addresses."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        to, start = (builder.inttoptr(address, cgutils.voidptr_t) for address in values[:2])
        cgutils.raw_memcpy(builder, to, start, values[2], 1)

    return types.void(types.intp, types.intp, types.intp), emit
