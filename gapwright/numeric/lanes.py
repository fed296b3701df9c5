"""A vector of 64 floats for compiled loops, which the compiler keeps in the CPU's SIMD registers.

numba vectorises a loop over arrays through memory, at a third of this speed. Here `a + b`, `a - b`,
`a * b` and the functions below each stand for a handful of instructions, on any processor.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as untyped_intrinsic
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = untyped_intrinsic

WIDTH = 64
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _instruction(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Any]:
    return signature, lambda _context, builder, _signature, values: emit(builder, *values)


def _llvm(builder: Any, name: str, vector: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, [vector])


def _define_operator(symbol: Any, instruction: str) -> None:
    type_callable(symbol)(lambda _: lambda a, b: _LANES if a == b == _LANES else None)
    lower_builtin(symbol, _LANES, _LANES)(
        lambda _context, builder, _signature, values: getattr(builder, instruction)(*values)
    )


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """One row of a contiguous float32 array of shape (rows, WIDTH)."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        rows = builder.bitcast(data, _VECTOR.as_pointer())
        return builder.load(builder.gep(rows, [values[1]]), align=4)

    return _LANES(array, types.intp), emit


@intrinsic
def repeat(_: Any, number: Any) -> Any:
    """The same number in every lane."""

    def emit(builder: Any, value: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _instruction(_LANES(types.float32), emit)


@intrinsic
def absolute(_: Any, lanes: Any) -> Any:
    return _instruction(_LANES(_LANES), lambda builder, a: _llvm(builder, "fabs", a))


@intrinsic
def root(_: Any, lanes: Any) -> Any:
    return _instruction(_LANES(_LANES), lambda builder, a: _llvm(builder, "sqrt", a))


def _choice(comparison: str) -> tuple[Any, Any]:
    return _instruction(
        _LANES(_LANES, _LANES),
        lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b),
    )


@intrinsic
def larger(_: Any, first: Any, second: Any) -> Any:
    """Where either is NaN, the second."""
    return _choice(">")


@intrinsic
def smaller(_: Any, first: Any, second: Any) -> Any:
    return _choice("<")


@intrinsic
def at_most(_: Any, first: Any, second: Any) -> Any:
    """An integer with a bit set for each lane in which the first is at most the second."""
    return _instruction(
        types.int64(_LANES, _LANES),
        lambda builder, a, b: builder.bitcast(builder.fcmp_ordered("<=", a, b), ir.IntType(WIDTH)),
    )


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""
    return _instruction(
        types.int64(types.int64), lambda builder, value: builder.cttz(value, ir.IntType(1)(0))
    )
