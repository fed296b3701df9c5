from dataclasses import replace
from fractions import Fraction

import numpy as np
import pyarrow as pa

from gapwright.methods.statistic import Batches, Statistic, average_by_group
from gapwright.numeric.selection import middle_of, middle_two
from gapwright.table import Column, Kind, Rows
from gapwright.table.column import ORDERED
from gapwright.table.number_line import Numbers, from_numbers, to_numbers

_ROWS_WORTH_A_CALL = 1000


class Median(Statistic):
    """The middle observed value, or midway between the middle two.

    Not where the column's spread matters: every gap in a group gets one value. Use `sample`.
    """

    name = "median"
    kinds = ORDERED

    def summarise(self, column: Column, values: pa.Array, groups: Rows, count: int) -> pa.Array:
        if len(values) > _ROWS_WORTH_A_CALL * count and np.all(groups[:-1] <= groups[1:]):
            # Given the middle two of each large group, pandas has next to nothing left to do.
            numbers = np.split(to_numbers(column, values), groups.searchsorted(np.arange(1, count)))
            middles = [middle_of(each) for each in numbers]
            values = _unrounded(column, np.concatenate(middles))
            groups = np.repeat(np.arange(count), list(map(len, middles)))
        return average_by_group(column, values, groups, count, "median", _exact_median)

    def sufficient_values(self, column: Column, batches: Batches) -> pa.Array:
        """The middle two values."""
        return _unrounded(
            column, middle_two(lambda: (to_numbers(column, each) for each in batches()))
        )


def _unrounded(column: Column, numbers: Numbers) -> pa.Array:
    """The numbers as values, with the fractions that a column declared as integer may hold."""
    return from_numbers(replace(column, kind=Kind.FLOAT), numbers)


def _exact_median(ticks: list[int]) -> Fraction:
    ticks.sort()
    return Fraction(ticks[(len(ticks) - 1) // 2] + ticks[len(ticks) // 2], 2)
