"""Ordered columns as numbers and back, so that one piece of arithmetic serves every type.

Dates count days, times count their unit, decimals count their last digit and ordinals their levels.
"""

import math
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gapwright.table.column import Field, Floats, Kind, Mask
from gapwright.table.parsing import parse_value

Numbers = NDArray[Any]
"""Floats, or Python integers and fractions where floats would not be exact."""

# Well under 2**53, so that sums and averages of such integers are still right to the unit.
_SAFE_IN_A_FLOAT = 2**44


def _ticks(column: Field, values: pa.Array) -> pa.Array:
    """View values as their counts of the column's unit: days, last digits or levels."""
    if column.levels is not None:
        return pc.index_in(values, column.levels)
    return values.view(_tick_type(values.type))


def _tick_type(arrow_type: pa.DataType) -> pa.DataType:
    if pa.types.is_decimal(arrow_type):
        return getattr(pa, f"decimal{arrow_type.bit_width}")(arrow_type.precision, 0)
    if pa.types.is_temporal(arrow_type):
        return pa.int32() if arrow_type.bit_width == 32 else pa.int64()
    return arrow_type


def to_floats(column: Field, values: pa.Array) -> Floats:
    """Convert values to their positions on the column's number line, as nearly as floats can.

    Args:
        column: A numeric, temporal or ordinal column.
        values: Values of that column's type.

    Returns:
        One float for each value, with NaN for a missing one.
    """
    floats = _ticks(column, values).cast(pa.float64(), safe=False)
    return np.asarray(floats.to_numpy(zero_copy_only=False))


def to_numbers(column: Field, values: pa.Array) -> Numbers:
    """Convert values, none of them missing, to their exact positions on the number line."""
    floats = to_floats(column, values)
    if pa.types.is_floating(values.type) or np.abs(floats).max(initial=0) < _SAFE_IN_A_FLOAT:
        return floats
    return np.array([int(tick) for tick in _ticks(column, values).to_pylist()], dtype=object)


def from_numbers(column: Field, numbers: Numbers) -> pa.Array:
    """Convert positions on the column's number line to its nearest values.

    Args:
        column: A numeric, temporal or ordinal column.
        numbers: Positions, as `to_floats` gives them.

    Returns:
        Values of the column's type, with null where a float is not finite. Integers,
        decimals, times and levels are clipped to what the type can hold.
    """
    arrow_type = column.arrow_type
    unknown = None if numbers.dtype == object else ~np.isfinite(numbers)
    if unknown is not None:
        numbers = np.where(unknown, 0.0, numbers)
    if column.levels is not None:
        # Midway between two levels, the lower one is taken.
        codes = np.clip(np.ceil(numbers - 0.5), 0, len(column.levels) - 1)
        return column.levels.take(pa.array(codes.astype(np.intp), mask=unknown))
    if pa.types.is_floating(arrow_type):
        rounded = np.rint(numbers) if column.kind is Kind.INTEGER else numbers
        return pa.array(rounded, mask=unknown).cast(arrow_type, safe=False)
    tick_type = _tick_type(arrow_type)
    least, most = _range_of(tick_type)
    if unknown is not None and pa.types.is_integer(tick_type) and np.all(np.abs(numbers) < 2**53):
        ticks = np.clip(np.rint(numbers), least, most).astype(np.int64)
        return pa.array(ticks, mask=unknown).cast(tick_type).view(arrow_type)
    exact = [min(max(round(number), least), most) for number in numbers.tolist()]
    return pa.array(exact, tick_type, mask=unknown).view(arrow_type)


def _range_of(tick_type: pa.DataType) -> tuple[int, int]:
    if pa.types.is_decimal(tick_type):
        return 1 - 10**tick_type.precision, 10**tick_type.precision - 1
    limits = np.iinfo(tick_type.to_pandas_dtype())
    return int(limits.min), int(limits.max)


def parse_limit(text: str, column: Field, side: Literal["min", "max"]) -> float:
    """Parse a configured limit to a position, rounding inwards where the column is discrete."""
    arrow_type = column.arrow_type
    is_exact = pa.types.is_integer(arrow_type) or pa.types.is_decimal(arrow_type)
    if column.levels is None and (is_exact or column.kind is Kind.INTEGER):
        if not math.isfinite(float(text)):
            return float(text)
        limit = Fraction(Decimal(text)) * Fraction(10) ** int(getattr(arrow_type, "scale", 0))
        return math.ceil(limit) if side == "min" else math.floor(limit)
    number: float = to_numbers(column, pa.array([parse_value(text, arrow_type)], arrow_type))[0]
    if number != number:
        raise ValueError("not a level or a number")
    return number


def beyond_bounds(column: Field, values: pa.Array) -> Mask:
    """Mark the values that lie outside the column's `min` and `max`."""
    if column.bounds == (None, None):
        return np.zeros(len(values), dtype=bool)
    numbers = to_numbers(column, values)
    return np.asarray(np.clip(numbers, *column.bounds) != numbers, dtype=bool)


def clip_to_bounds(column: Field, values: pa.Array) -> pa.Array:
    """Clip values to the column's `min` and `max`."""
    return from_numbers(column, np.clip(to_numbers(column, values), *column.bounds))
