"""Read Python lists, dicts and strings from compiled code, at a tenth of the interpreter's cost.

An object is passed as its `id`. These are functions of CPython's stable ABI that return borrowed
references, so a kernel that uses them must hold the GIL, and its caller must hold the object.
"""

import ctypes
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

_OBJECT = types.intp
_external: Any = types.ExternalFunction
# The type pointer is the last field of every object's header.
_TYPE_OFFSET = object.__basicsize__ - ctypes.sizeof(ctypes.c_void_p)

# Addresses change between processes, so cached kernels take them as an argument.
KNOWN_OBJECTS = np.array([id(known) for known in (list, dict, str, bool, None)], np.intp)
KNOWN_OBJECTS.flags.writeable = False
LIST, DICT, STR, BOOL, NONE = range(len(KNOWN_OBJECTS))

list_size = _external("PyList_Size", types.intp(_OBJECT))
list_item = _external("PyList_GetItem", _OBJECT(_OBJECT, types.intp))
# (dict, &position, &key, &value): 0 after the last entry.
dict_next = _external("PyDict_Next", types.intc(_OBJECT, types.intp, types.intp, types.intp))
# (str, &size): the address of its UTF-8 bytes, or 0 with an error set.
utf8_of = _external("PyUnicode_AsUTF8AndSize", types.intp(_OBJECT, types.intp))
float_of = _external("PyFloat_AsDouble", types.float64(_OBJECT))
error_occurred = _external("PyErr_Occurred", _OBJECT())
clear_error = _external("PyErr_Clear", types.void())


@intrinsic
def type_of(typer: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        field = builder.add(values[0], values[0].type(_TYPE_OFFSET))
        return builder.load(builder.inttoptr(field, values[0].type.as_pointer()))

    return _OBJECT(_OBJECT), emit


@intrinsic
def byte_at(typer: Any, address: Any) -> Any:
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
