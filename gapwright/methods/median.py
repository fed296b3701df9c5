from fractions import Fraction

import pyarrow as pa

from gapwright.methods.statistic import Batches, Statistic, average_by_group
from gapwright.numeric.selection import middle_two
from gapwright.table import Column, Rows
from gapwright.table.column import ORDERED
from gapwright.table.number_line import from_numbers, to_numbers


class Median(Statistic):
    """The middle observed value, or midway between the middle two.

    Not where the column's spread matters: every gap in a group gets one value. Use `sample`.
    """

    name = "median"
    kinds = ORDERED

    def summarise(self, column: Column, values: pa.Array, groups: Rows, count: int) -> pa.Array:
        return average_by_group(column, values, groups, count, "median", _exact_median)

    def stand_ins(self, column: Column, batches: Batches) -> pa.Array:
        """The middle two values."""
        return from_numbers(
            column, middle_two(lambda: (to_numbers(column, each) for each in batches()))
        )


def _exact_median(ticks: list[int]) -> Fraction:
    ticks.sort()
    return Fraction(ticks[(len(ticks) - 1) // 2] + ticks[len(ticks) // 2], 2)
