from fractions import Fraction

import numpy as np
from pydantic import field_validator

from gapwright._utils.settings import ColumnName
from gapwright.methods.base import Fills
from gapwright.methods.series import Neighbours, SeriesMethod
from gapwright.table import MEASURED, Column, Table
from gapwright.table.number_line import from_numbers, to_numbers

_exactly = np.frompyfunc(Fraction, 1, 1)


class Interpolate(SeriesMethod):
    """A straight line, in `order_by`, between the observed values on either side of the gap.

    Not for a series' ends, which it leaves to the next method, nor for values that move in steps.
    """

    name = "interpolate"
    kinds = MEASURED

    @field_validator("order_by")
    @classmethod
    def _is_one_axis(cls, order_by: tuple[ColumnName, ...]) -> tuple[ColumnName, ...]:
        if len(order_by) > 1:
            raise ValueError("A line needs one axis. Order by a single column.")
        return order_by

    def fill_between(self, table: Table, column: Column, around: Neighbours) -> Fills:
        served = around.has_before & around.has_after
        positions = np.stack([around.before[served], around.gaps[served], around.after[served]])
        rows = around.order[positions]
        if self.order_by:
            axis = table[self.order_by[0]]
            positions = to_numbers(axis, axis.values.take(rows.ravel())).reshape(3, -1)
        start, end = to_numbers(column, column.values.take(rows[::2].ravel())).reshape(2, -1)
        with np.errstate(invalid="ignore"):  # An infinite neighbour gives NaN, which is no fill.
            elapsed, span = positions[1] - positions[0], positions[2] - positions[0]
            if start.dtype == object:
                share = _exactly(elapsed.astype(object)) / _exactly(span.astype(object))
            else:
                share = (elapsed / span).astype(float)
            return Fills(column.name, rows[1], from_numbers(column, start + (end - start) * share))
