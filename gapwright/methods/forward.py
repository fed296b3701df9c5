from gapwright.methods.base import Fills
from gapwright.methods.series import Neighbours, SeriesMethod
from gapwright.table import ALL_KINDS, Column, Table


class Forward(SeriesMethod):
    """The last observed value before the gap: last observation carried forward (LOCF).

    Not across long outages, where the value goes stale: set `max_gap`.
    """

    name = "forward"
    kinds = ALL_KINDS

    def fill_between(self, table: Table, column: Column, around: Neighbours) -> Fills:
        served = around.has_before
        donors = around.order[around.before[served]]
        return Fills(column.name, around.order[around.gaps[served]], column.values.take(donors))
