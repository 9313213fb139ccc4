"""Working memory that a kernel takes for itself, and gives back before it returns.

On a short sentence, making an array in Python and passing it in costs more than the work that is done in it.
Nothing counts references to this memory. So each `scratch` needs a `release`, and its array must not leave the kernel.
Where memory runs out it raises MemoryError, and what the kernel had already taken is lost.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types.containers import BaseTuple, StarArgTuple
from numba.extending import intrinsic

_CACHE_LINE_BYTES = 64
_ADDRESS = ir.IntType(64)


@intrinsic
def scratch(typer: Any, shape: Any, dtype: Any) -> Any:
    """As `np.empty`, in a kernel. The array starts on a cache line."""
    item_type = dtype.dtype if isinstance(dtype, types.DType) else dtype.instance_type
    size_types = list(shape) if isinstance(shape, BaseTuple) else [shape]
    array_type = types.Array(item_type, len(size_types), "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = cgutils.unpack_tuple(builder, values[0]) if isinstance(shape, BaseTuple) else [values[0]]
        sizes = [context.cast(builder, size, kind, types.intp) for size, kind in zip(given, size_types, strict=True)]
        steps = [_ADDRESS(context.get_abi_sizeof(context.get_data_type(item_type)))]
        for size in reversed(sizes):
            steps.insert(0, builder.mul(steps[0], size))
        byte_count, *strides = steps
        block = _call(builder, "PyMem_RawMalloc", _ADDRESS, builder.add(byte_count, _ADDRESS(_CACHE_LINE_BYTES)))
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, block)):
            context.call_conv.return_user_exc(builder, MemoryError)
        start = builder.and_(builder.add(block, _ADDRESS(_CACHE_LINE_BYTES)), _ADDRESS(-_CACHE_LINE_BYTES))
        builder.store(block, _word_before(builder, start))
        array = context.make_array(array_type)(context, builder)
        data = builder.inttoptr(start, array.data.type)
        context.populate_array(array, data=data, shape=sizes, strides=strides, itemsize=strides[-1], meminfo=None)
        return array._getvalue()

    return array_type(shape, dtype), emit


@intrinsic
def release(typer: Any, *arrays: Any) -> Any:
    """Give back arrays, just as `scratch` made them."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for array_type, value in zip(arrays, cgutils.unpack_tuple(builder, values[0]), strict=True):
            start = builder.ptrtoint(context.make_array(array_type)(context, builder, value).data, _ADDRESS)
            _call(builder, "PyMem_RawFree", ir.VoidType(), builder.load(_word_before(builder, start)))

    return types.void(StarArgTuple.from_types(arrays)), emit


def _word_before(builder: Any, start: Any) -> Any:
    """Where the address of an array's whole block is kept. Blocks are aligned to a word at least, so there is room."""
    return builder.inttoptr(builder.sub(start, _ADDRESS(8)), _ADDRESS.as_pointer())


def _call(builder: Any, name: str, result_type: Any, argument: Any) -> Any:
    """Call one of CPython's raw allocators, which need no GIL."""
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result_type, [_ADDRESS]), name)
    return builder.call(function, [argument])
