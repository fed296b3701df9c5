from gapwright.methods.base import Fills
from gapwright.methods.series import Neighbours, SeriesMethod
from gapwright.table import ALL_KINDS, Column, Table


class Backward(SeriesMethod):
    """The next observed value after the gap: next observation carried backward (NOCB).

    Not for data that will train or test a forecast: it copies the future into the past.
    """

    name = "backward"
    kinds = ALL_KINDS

    def fill_between(self, table: Table, column: Column, around: Neighbours) -> Fills:
        served = around.has_after
        donors = around.order[around.after[served]]
        return Fills(column.name, around.order[around.gaps[served]], column.values.take(donors))
