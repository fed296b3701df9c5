"""Values, as short as a label needs them."""

import numpy as np
import pyarrow as pa

from gapwright.table import Column
from gapwright.table.formatting import as_text
from gapwright.table.number_line import from_numbers

_LONGEST_LABEL = 60
_SCALES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.25, 0.5, 1)


def figure(number: float) -> str:
    """Four significant digits, but every digit of a whole part.

    >>> [figure(each) for each in (29.69912, 1997, 4201.754, 1234567.8, 0.000012345, 3e20)]
    ['29.7', '1997', '4202', '1,234,568', '1.234e-05', '3e+20']
    """
    return f"{number:,.0f}" if 9999.5 <= abs(number) < 1e15 else f"{number:.4g}"


def labels(values: pa.Array) -> list[str]:
    if pa.types.is_floating(values.type):
        return [f"{number:.6g}" for number in values.to_pylist()]
    return [
        text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"
        for text in as_text(values).to_pylist()
    ]


def position_label(column: Column, position: float) -> str:
    """A place on the column's number line: a number, or a date or time to the second."""
    arrow_type = column.values.type
    if pa.types.is_temporal(arrow_type):
        return labels(from_numbers(column, np.array([position], float)))[0][:19]
    return figure(position / 10 ** getattr(arrow_type, "scale", 0))


def full_scale(shares: list[float]) -> float:
    """The round share at which the bars end, so that small shares can still be compared.

    >>> full_scale([0.006, 0.032]), full_scale([0.2, 0.7])
    (0.05, 1)
    """
    return next((scale for scale in _SCALES if scale > max(shares, default=0)), 1)
