from fractions import Fraction

import pyarrow as pa

from gapwright.methods.statistic import Statistic, average_by_group
from gapwright.table import Column, Rows
from gapwright.table.column import MEASURED


class Mean(Statistic):
    """The mean of the observed values.

    Not for skewed columns, where it lands on a value that few rows have: use `median`.
    """

    name = "mean"
    kinds = MEASURED

    def summarise(self, column: Column, values: pa.Array, groups: Rows, count: int) -> pa.Array:
        return average_by_group(column, values, groups, count, "mean", _exact_mean)


def _exact_mean(ticks: list[int]) -> Fraction:
    return Fraction(sum(ticks), len(ticks))
