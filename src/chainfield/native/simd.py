"""Explicit vectors for compiled code, which keep a whole row of label scores in registers.

Numba's own vectoriser does badly on loops as short as a row. Here a row is padded to a whole number
of *vectors*, each 2, 3 or 4 registers of 32 bytes. Kernels take that size as `registers`, a tuple
whose length is the count: Numba compiles and caches one variant for each length.

Indices are flat, into C-contiguous arrays of any shape.
"""

import ctypes
import math
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model
from numpy.typing import DTypeLike

from chainfield.native.jit import Array

Registers = tuple[int, ...]
_REGISTER_BYTES = 32
_CACHE_LINE_BYTES = 64
_INT32 = ir.IntType(32)


@cache
def row_layout(size: int, dtype: DTypeLike) -> tuple[Registers, int]:
    """The vector size that pads a row of `size` numbers least, and the padded width."""
    per_register = _REGISTER_BYTES // np.dtype(dtype).itemsize
    widths = {count: -(-size // (count * per_register)) * count * per_register for count in (4, 3, 2)}
    # Short vectors wait on the previous multiply-add, so long rows accept some more padding.
    count = min(widths, key=lambda count: widths[count] * {4: 1.0, 3: 1.05, 2: 1.2}[count])
    return (0,) * count, widths[count]


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line, so that no register straddles two."""
    raw = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE_BYTES, np.uint8)
    # This finds the address in a fraction of the time that `raw.ctypes.data` takes.
    address = ctypes.addressof(ctypes.c_char.from_buffer(raw.data))
    return np.ndarray(shape, dtype, raw, -address % _CACHE_LINE_BYTES)


class _Vector(types.Type):
    def __init__(self, dtype: Any, registers: int) -> None:
        self.dtype, self.registers = dtype, registers
        self.per_register = _REGISTER_BYTES * 8 // dtype.bitwidth
        super().__init__(f"vector({dtype}, {registers})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    # An array of registers: LLVM breaks one long vector into scalars unless its length is a power of two.
    def __init__(self, manager: Any, vector: _Vector) -> None:
        register = ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.per_register)
        super().__init__(manager, vector, ir.ArrayType(register, vector.registers))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index], inbounds=True)


def _register_addresses(builder: Any, address: Any, element: Any, vector: _Vector) -> list[Any]:
    register = ir.VectorType(element, vector.per_register)
    first = builder.bitcast(address, register.as_pointer())
    return [builder.gep(first, [_INT32(number)], inbounds=True) for number in range(vector.registers)]


def _splat(builder: Any, scalar: Any, vector: _Vector) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, vector.per_register), ir.Undefined)
    register = _pick(builder, builder.insert_element(empty, scalar, _INT32(0)), [0] * vector.per_register)
    return cgutils.pack_array(builder, [register] * vector.registers)


def _pick(builder: Any, register: Any, chosen: Any) -> Any:
    mask = ir.Constant(ir.VectorType(_INT32, len(chosen)), list(chosen))
    return builder.shuffle_vector(register, register, mask)


def _filled(register_type: Any, value: float) -> Any:
    return ir.Constant(register_type, [value] * register_type.count)


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    name = f"llvm.fmuladd.v{left.type.count}{left.type.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(left.type, [left.type] * 3), name)
    return builder.call(function, [left, right, addend])


def _floored_product(builder: Any, left: Any, right: Any, floor: Any) -> Any:
    zero = _filled(left.type, 0.0)
    smaller = builder.select(builder.fcmp_ordered("<", left, right), left, right)
    floored = _larger(builder, floor, builder.fmul(left, right))
    return builder.select(builder.fcmp_ordered("==", smaller, zero), zero, floored)


def _on_grid(builder: Any, values: Any, grid: Any) -> Any:
    # A sum with `rounder` has no digits below the grid.
    mantissa_bits = 23 if values.type.element == ir.FloatType() else 52
    rounder = builder.fmul(grid, _filled(grid.type, 1.5 * 2**mantissa_bits))
    return builder.fsub(builder.fadd(values, rounder), rounder)


def _floored_exp(builder: Any, exponents: Any, least: Any) -> Any:
    def constant(value: float) -> Any:
        return _filled(exponents.type, value)

    bits = _REGISTER_BYTES * 8 // exponents.type.count
    mantissa_bits, bias, degree = (23, 127, 7) if bits == 32 else (52, 1023, 13)
    # x = power * ln 2 + rest. Adding `rounder` leaves the biased power in the low bits.
    x = _larger(builder, exponents, least)
    rounder = constant(1.5 * 2**mantissa_bits + bias)
    rounded = _multiply_add(builder, x, constant(1 / math.log(2)), rounder)
    power = builder.fsub(rounded, rounder)
    # ln 2 in two parts: the first has so few bits that its product with the power is exact.
    rest = _multiply_add(builder, power, constant(-0.693145751953125), x)
    rest = _multiply_add(builder, power, constant(-1.4286068203094173e-06), rest)
    series = constant(1 / math.factorial(degree))
    for order in reversed(range(degree)):
        series = _multiply_add(builder, series, rest, constant(1 / math.factorial(order)))
    integers = ir.VectorType(ir.IntType(bits), x.type.count)
    scale = builder.shl(builder.bitcast(rounded, integers), _filled(integers, mantissa_bits))
    result = builder.fmul(series, builder.bitcast(scale, x.type))
    return builder.select(builder.fcmp_ordered("==", exponents, constant(-math.inf)), constant(0.0), result)


def _on_each_register(operation: Callable[..., Any]) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = zip(*(cgutils.unpack_tuple(builder, value) for value in values), strict=True)
        return cgutils.pack_array(builder, [operation(builder, *registers) for registers in operands])

    return emit


def _of_two(operation: Callable[..., Any]) -> Any:
    return intrinsic(lambda typer, a, b: (a(a, a), _on_each_register(operation)))


def _of_three(operation: Callable[..., Any]) -> Any:
    return intrinsic(lambda typer, a, b, c: (a(a, a, a), _on_each_register(operation)))


def _across_lanes(operation: Callable[..., Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        folded = reduce(partial(operation, builder), cgutils.unpack_tuple(builder, values[0]))
        while half := folded.type.count // 2:
            halves = _pick(builder, folded, range(half)), _pick(builder, folded, range(half, 2 * half))
            folded = operation(builder, *halves)
        return builder.extract_element(folded, _INT32(0))

    return intrinsic(lambda typer, vector: (vector.dtype(vector), emit))


add = _of_two(ir.IRBuilder.fadd)
subtract = _of_two(ir.IRBuilder.fsub)
multiply = _of_two(ir.IRBuilder.fmul)
maximum = _of_two(_larger)
multiply_add = _of_three(_multiply_add)  # a * b + c
floored_product = _of_three(_floored_product)  # max(a * b, c) for a, b >= 0, but exactly 0 where either is 0
floored_exp = _of_two(_floored_exp)  # exp(max(a, b)) for a <= 0, but exactly 0 where a is -inf
on_grid = _of_two(_on_grid)  # a multiple of b near a, where b is a power of two; a itself where b is 0
total = _across_lanes(ir.IRBuilder.fadd)
largest = _across_lanes(_larger)


@intrinsic
def lanes(typer: Any, registers: Any, array: Any) -> Any:
    """How many of the array's numbers one vector holds."""
    count = len(registers) * _Vector(array.dtype, 1).per_register
    return types.intp(registers, array), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def load(typer: Any, registers: Any, array: Any, index: Any) -> Any:
    """The vector that starts at a flat index of an array."""
    vector = _Vector(array.dtype, len(registers))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _address(context, builder, array, *values[1:])
        addresses = _register_addresses(builder, first, context.get_value_type(array.dtype), vector)
        return cgutils.pack_array(builder, [builder.load(address, align=4) for address in addresses])

    return vector(registers, array, types.intp), emit


def _writer(adding: bool) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        array, _, vector = signature.args
        first = _address(context, builder, array, *values[:2])
        addresses = _register_addresses(builder, first, context.get_value_type(array.dtype), vector)
        for address, register in zip(addresses, cgutils.unpack_tuple(builder, values[2]), strict=True):
            if array.dtype != vector.dtype:
                register = builder.fpext(register, ir.VectorType(ir.DoubleType(), vector.per_register))
            if adding:
                register = builder.fadd(builder.load(address, align=4), register)
            builder.store(register, address, align=4)

    return intrinsic(lambda typer, array, index, vector: (types.void(array, types.intp, vector), emit))


# Both take (array, index, vector), and widen float32 for a float64 array.
store = _writer(adding=False)
accumulate = _writer(adding=True)


@intrinsic
def broadcast(typer: Any, registers: Any, array: Any, index: Any) -> Any:
    """One number of the array in every lane."""
    vector = _Vector(array.dtype, len(registers))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _splat(builder, builder.load(_address(context, builder, array, *values[1:])), vector)

    return vector(registers, array, types.intp), emit


@intrinsic
def full(typer: Any, registers: Any, array: Any, scalar: Any) -> Any:
    """A scalar in every lane of a vector of the array's dtype."""
    vector = _Vector(array.dtype, len(registers))
    return vector(registers, array, array.dtype), lambda _, builder, __, values: _splat(builder, values[2], vector)


@intrinsic
def prefetch(typer: Any, array: Any, index: Any) -> Any:
    """Ask the processor to bring an element into its cache, ahead of its use."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, *values), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])  # to read, keep, data

    return types.void(array, types.intp), emit
