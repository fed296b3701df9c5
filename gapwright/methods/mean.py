from fractions import Fraction

import numpy as np
import pyarrow as pa

from gapwright.methods.statistic import Batches, Statistic, average_by_group
from gapwright.table import MEASURED, Column, Rows
from gapwright.table.number_line import from_numbers, to_numbers


class Mean(Statistic):
    """The mean of the observed values.

    Not for skewed columns, where it lands on a value that few rows have: use `median`.
    """

    name = "mean"
    kinds = MEASURED

    def summarise(self, column: Column, values: pa.Array, groups: Rows, count: int) -> pa.Array:
        return average_by_group(column, values, groups, count, "mean", _exact_mean)

    def sufficient_values(self, column: Column, batches: Batches) -> pa.Array:
        total, count = Fraction(0), 0
        for batch in batches():
            total, count = total + Fraction(to_numbers(column, batch).sum()), count + len(batch)
        is_float = pa.types.is_floating(column.values.type)
        return from_numbers(
            column, np.array([total / count] if count else [], float if is_float else object)
        )


def _exact_mean(ticks: list[int]) -> Fraction:
    return Fraction(sum(ticks), len(ticks))
