"""A vector of 48 floats for compiled loops, which the compiler keeps in the CPU's SIMD registers.

A loop over arrays would keep its running sums in memory. Here `a + b`, `a - b`, `a * b` and the
functions below each stand for a handful of instructions, on any processor.
"""

import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

# Any wider, and a running sum with its operands would overflow the registers of AVX2.
_PARTS, _PART_WIDTH = 3, 16
WIDTH = _PARTS * _PART_WIDTH
_PART = ir.VectorType(ir.FloatType(), _PART_WIDTH)
_WHOLE = ir.ArrayType(_PART, _PARTS)
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()
extending.register_model(_LanesType)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _WHOLE)
)


def _parts(builder: Any, operands: Iterable[Any]) -> list[list[Any]]:
    return [[builder.extract_value(each, part) for each in operands] for part in range(_PARTS)]


def _part_by_part(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Turn what emits an instruction for one part into numba's code generator for them all."""
    return lambda _context, builder, _signature, operands: cgutils.pack_array(
        builder, [emit(builder, *parts) for parts in _parts(builder, operands)]
    )


def _calling(name: str) -> Callable[..., Any]:
    def emit(builder: Any, part: Any) -> Any:
        kind, full_name = ir.FunctionType(_PART, [_PART]), f"llvm.{name}.v{_PART_WIDTH}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), [part])

    return _part_by_part(emit)


def _choosing(comparison: str) -> Callable[..., Any]:
    return _part_by_part(
        lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)
    )


for _symbol, _instruction in {
    operator.add: ir.IRBuilder.fadd,
    operator.sub: ir.IRBuilder.fsub,
    operator.mul: ir.IRBuilder.fmul,
}.items():
    extending.type_callable(_symbol)(lambda _: lambda a, b: _LANES if a == b == _LANES else None)
    # "contract" lets a multiplication and an addition become one instruction.
    _fusing = partial(_instruction, flags=["contract"])
    extending.lower_builtin(_symbol, _LANES, _LANES)(_part_by_part(_fusing))


def _places(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> list[Any]:
    data = context.make_array(array_type)(context, builder, array).data
    rows = builder.bitcast(data, _WHOLE.as_pointer())
    return [builder.gep(rows, [row, _INT32(part)]) for part in range(_PARTS)]


@intrinsic
def store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def emit(context: Any, builder: Any, _signature: Any, operands: Any) -> None:
        for part, place in enumerate(_places(context, builder, array, *operands[:2])):
            builder.store(builder.extract_value(operands[2], part), place, align=4)

    return types.void(array, types.intp, _LANES), emit


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """One row of a contiguous float32 array of shape (rows, WIDTH)."""

    def emit(context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        places = _places(context, builder, array, *operands)
        return cgutils.pack_array(builder, [builder.load(place, align=4) for place in places])

    return _LANES(array, types.intp), emit


@intrinsic
def repeat(_: Any, number: Any) -> Any:
    """The same number in every lane."""

    def emit(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        first = builder.insert_element(_PART(ir.Undefined), operands[0], _INT32(0))
        part = builder.shuffle_vector(first, first, ir.VectorType(_INT32, _PART_WIDTH)(None))
        return cgutils.pack_array(builder, [part] * _PARTS)

    return _LANES(types.float32), emit


@intrinsic
def absolute(_: Any, lanes: Any) -> Any:
    return _LANES(_LANES), _calling("fabs")


@intrinsic
def root(_: Any, lanes: Any) -> Any:
    return _LANES(_LANES), _calling("sqrt")


@intrinsic
def larger(_: Any, first: Any, second: Any) -> Any:
    """Where either is NaN, the second."""
    return _LANES(_LANES, _LANES), _choosing(">")


@intrinsic
def smaller(_: Any, first: Any, second: Any) -> Any:
    return _LANES(_LANES, _LANES), _choosing("<")


@intrinsic
def at_most(_: Any, first: Any, second: Any) -> Any:
    """An integer with a bit set for each lane in which the first is at most the second."""

    def emit(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        bits = _INT64(0)
        for part, (a, b) in enumerate(_parts(builder, operands)):
            own = builder.bitcast(builder.fcmp_ordered("<=", a, b), ir.IntType(_PART_WIDTH))
            shifted = builder.shl(builder.zext(own, _INT64), _INT64(part * _PART_WIDTH))
            bits = builder.or_(bits, shifted)
        return bits

    return types.int64(_LANES, _LANES), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""

    def emit(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        return builder.cttz(operands[0], ir.IntType(1)(0))

    return types.int64(types.int64), emit
