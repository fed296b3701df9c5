"""The `series` key: what tells one series from another, and puts its rows in order."""

from typing import Annotated

import numpy as np
import pyarrow as pa
from pydantic import Field

from gapwright._utils.settings import ColumnName, OneOrMore, Settings
from gapwright.table.column import Rows
from gapwright.table.groups import Groups, sort_order, sortable
from gapwright.table.table import Table


class Series(Settings):
    """Says that the rows are readings in time."""

    time: Annotated[OneOrMore[ColumnName], Field(min_length=1)]
    """A column of times or numbers, or several such as `[year, month, day]`."""
    by: OneOrMore[ColumnName] = ()
    """The columns that tell one series from another."""

    @property
    def columns(self) -> tuple[ColumnName, ...]:
        return (*self.by, *self.time)

    def arrange(self, table: Table, rows: Rows) -> tuple[Rows, Rows]:
        """Those of `rows` that have a series and a time, in order, and the series of each."""
        rows = rows[~np.logical_or.reduce([table[name].nulls[rows] for name in self.columns])]
        series = Groups.fit(table, self.by)[1][-1]
        times = [sortable(table, name).take(rows) for name in self.time]
        order = rows[sort_order([pa.array(series[rows]), *times])]
        return order, series[order]
