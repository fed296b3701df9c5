"""Formatting values for the labels and axes of charts."""

import numpy as np
import pyarrow as pa

from gapwright.table import Column, as_text
from gapwright.table.number_line import from_numbers

_MAX_LABEL_LENGTH = 60
_AXIS_LIMITS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.25, 0.5, 1)


def format_number(number: float) -> str:
    """Format a number with four significant digits, but every digit of its whole part.

    >>> [format_number(each) for each in (29.69912, 1997, 4201.754, 1234567.8, 0.000012345, 3e20)]
    ['29.7', '1997', '4202', '1,234,568', '1.234e-05', '3e+20']
    """
    return f"{number:,.0f}" if 9999.5 <= abs(number) < 1e15 else f"{number:.4g}"


def value_labels(values: pa.Array) -> list[str]:
    """Format each value as a short label."""
    if pa.types.is_floating(values.type):
        return [f"{number:.6g}" for number in values.to_pylist()]
    return [
        text if len(text) <= _MAX_LABEL_LENGTH else f"{text[: _MAX_LABEL_LENGTH - 1]}…"
        for text in as_text(values).to_pylist()
    ]


def position_label(column: Column, position: float) -> str:
    """Format a place on the column's number line: a number, or a date or time to the second."""
    arrow_type = column.values.type
    if pa.types.is_temporal(arrow_type):
        return value_labels(from_numbers(column, np.array([position], float)))[0][:19]
    return format_number(position / 10 ** getattr(arrow_type, "scale", 0))


def axis_limit(shares: list[float]) -> float:
    """Choose a round share at which the bars end, so that small shares can still be compared.

    >>> axis_limit([0.006, 0.032]), axis_limit([0.2, 0.7])
    (0.05, 1)
    """
    return next((limit for limit in _AXIS_LIMITS if limit > max(shares, default=0)), 1)
