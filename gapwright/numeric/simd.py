"""A SIMD vector of 48 floats for compiled loops, as a numba extension type.

A loop over arrays would keep its running sums in memory, where this stays in registers. `a + b`,
`a - b`, `a * b` and the functions below each stand for a few instructions, on any processor.
"""

import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import extending, types

from gapwright.numeric.numba_adapter import data_pointer

# Any wider, and a running sum with its operands would overflow the registers of AVX2.
_PARTS, _PART_WIDTH = 3, 16
WIDTH = _PARTS * _PART_WIDTH
_PART = ir.VectorType(ir.FloatType(), _PART_WIDTH)
_ALL_PARTS = ir.ArrayType(_PART, _PARTS)
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


class _VectorType(types.Type):  # type: ignore[misc]
    """numba's type for the vector."""

    def __init__(self) -> None:
        super().__init__(name="GapwrightVector")


_VECTOR = _VectorType()
extending.register_model(_VectorType)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _ALL_PARTS)
)


def _parts(builder: Any, operands: Iterable[Any]) -> list[list[Any]]:
    """Emit, for each part, that part of every operand."""
    return [[builder.extract_value(each, part) for each in operands] for part in range(_PARTS)]


def _pack(builder: Any, parts: Iterable[Any]) -> Any:
    """Emit the vector that is made of these parts."""
    vector = _ALL_PARTS(ir.Undefined)
    for index, part in enumerate(parts):
        vector = builder.insert_value(vector, part, index)
    return vector


def _part_by_part(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Turn what emits an instruction for one part into numba's code generator for them all."""
    return lambda _context, builder, _signature, operands: _pack(
        builder, [emit(builder, *parts) for parts in _parts(builder, operands)]
    )


def _llvm_intrinsic(name: str) -> Callable[..., Any]:
    """Return the code generator that calls one of LLVM's unary functions on each lane."""
    name, signature = f"llvm.{name}.v{_PART_WIDTH}f32", ir.FunctionType(_PART, [_PART])
    return _part_by_part(
        lambda builder, a: builder.call(builder.module.declare_intrinsic(name, (), signature), [a])
    )


def _select_if(comparison: str) -> Callable[..., Any]:
    """Return the code generator for `a if a <comparison> b else b`, in each lane."""
    return _part_by_part(
        lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)
    )


for _symbol, _instruction in {
    operator.add: ir.IRBuilder.fadd,
    operator.sub: ir.IRBuilder.fsub,
    operator.mul: ir.IRBuilder.fmul,
}.items():
    extending.type_callable(_symbol)(lambda _: lambda a, b: _VECTOR if a == b == _VECTOR else None)
    # "contract" lets a multiplication and an addition become one instruction.
    _fusing = partial(_instruction, flags=["contract"])
    extending.lower_builtin(_symbol, _VECTOR, _VECTOR)(_part_by_part(_fusing))


def _pointers(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> list[Any]:
    """Emit a pointer to each part of one row of an array."""
    rows = builder.bitcast(
        data_pointer(context, builder, array_type, array), _ALL_PARTS.as_pointer()
    )
    return [builder.gep(rows, [row, _INT32(part)]) for part in range(_PARTS)]


@intrinsic
def store(_: Any, array: Any, row: Any, vector: Any) -> Any:
    """Write a vector to one row of a contiguous float32 array of shape (rows, WIDTH)."""

    def emit(context: Any, builder: Any, _signature: Any, operands: Any) -> None:
        for part, pointer in enumerate(_pointers(context, builder, array, *operands[:2])):
            builder.store(builder.extract_value(operands[2], part), pointer, align=4)

    return types.void(array, types.intp, _VECTOR), emit


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """Read one row of a contiguous float32 array of shape (rows, WIDTH)."""

    def emit(context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        pointers = _pointers(context, builder, array, *operands)
        return _pack(builder, [builder.load(pointer, align=4) for pointer in pointers])

    return _VECTOR(array, types.intp), emit


@intrinsic
def broadcast(_: Any, number: Any) -> Any:
    """Return a vector with the same number in every lane."""

    def emit(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        first = builder.insert_element(_PART(ir.Undefined), operands[0], _INT32(0))
        part = builder.shuffle_vector(first, first, ir.VectorType(_INT32, _PART_WIDTH)(None))
        return _pack(builder, [part] * _PARTS)

    return _VECTOR(types.float32), emit


@intrinsic
def absolute(_: Any, vector: Any) -> Any:
    """Return each lane's absolute value."""
    return _VECTOR(_VECTOR), _llvm_intrinsic("fabs")


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    """Return each lane's square root."""
    return _VECTOR(_VECTOR), _llvm_intrinsic("sqrt")


@intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    """Return the larger value in each lane; where either is NaN, the second."""
    return _VECTOR(_VECTOR, _VECTOR), _select_if(">")


@intrinsic
def minimum(_: Any, first: Any, second: Any) -> Any:
    """Return the smaller value in each lane; where either is NaN, the second."""
    return _VECTOR(_VECTOR, _VECTOR), _select_if("<")


@intrinsic
def less_equal(_: Any, first: Any, second: Any) -> Any:
    """Return a bit mask of the lanes in which the first is at most the second."""

    def emit(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        bits = _INT64(0)
        for part, (a, b) in enumerate(_parts(builder, operands)):
            own = builder.bitcast(builder.fcmp_ordered("<=", a, b), ir.IntType(_PART_WIDTH))
            shifted = builder.shl(builder.zext(own, _INT64), _INT64(part * _PART_WIDTH))
            bits = builder.or_(bits, shifted)
        return bits

    return types.int64(_VECTOR, _VECTOR), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """Return the position of the lowest bit that is set."""

    def emit(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        return builder.cttz(operands[0], ir.IntType(1)(0))

    return types.int64(types.int64), emit
