from fractions import Fraction

import pyarrow as pa

from gapwright.methods.statistic import Statistic, average_by_group
from gapwright.table import Column, Rows
from gapwright.table.column import ORDERED


class Median(Statistic):
    """The middle observed value, or midway between the middle two.

    Not where the column's spread matters: every gap in a group gets one value. Use `sample`.
    """

    name = "median"
    kinds = ORDERED

    def summarise(self, column: Column, values: pa.Array, groups: Rows, count: int) -> pa.Array:
        return average_by_group(column, values, groups, count, "median", _exact_median)


def _exact_median(ticks: list[int]) -> Fraction:
    ticks.sort()
    return Fraction(ticks[(len(ticks) - 1) // 2] + ticks[len(ticks) // 2], 2)
