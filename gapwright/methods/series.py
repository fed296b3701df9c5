"""What `forward`, `backward` and `interpolate` share: each gap's observed neighbours in time."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import PositiveInt

from gapwright._utils.parallel import map_in_threads
from gapwright._utils.phrases import listed
from gapwright._utils.settings import ColumnName, OneOrMore
from gapwright.errors import DataError
from gapwright.methods.base import Distribution, Fills, Method, Request
from gapwright.table import Column, Mask, Rows, Table, as_mask
from gapwright.table.groups import NO_GROUP, Groups, sort_order, sortable


@dataclass(frozen=True)
class Neighbours:
    """Gaps with the observed cells on either side, all as positions in `order`."""

    order: Rows
    """The table's rows, series after series."""
    gaps: Rows
    before: Rows
    after: Rows
    has_before: Mask
    has_after: Mask


class SeriesMethod(Method):
    """A method that fills from a row's neighbours in its series. Nothing is learned."""

    order_by: OneOrMore[ColumnName] = ()
    """The columns that put a series in order. By default, the order of the source."""
    by: OneOrMore[ColumnName] = ()
    """The columns that tell one series from another."""
    max_gap: PositiveInt | None = None
    """A longer run of gaps goes, whole, to the next method in the chain."""

    @property
    def distribution(self) -> Distribution:
        return Distribution.ORDERED

    @abstractmethod
    def fill_between(self, table: Table, column: Column, around: Neighbours) -> Fills:
        """Fill those gaps that have the neighbours that the method needs."""

    def fill(self, learned: None, request: Request) -> Iterable[Fills]:
        table = request.table
        order, series = self._arrange(table)
        starts = np.flatnonzero(np.diff(series, prepend=NO_GROUP, append=NO_GROUP))

        def fill_column(name: str) -> Fills:
            column, wanted = table[name], np.zeros(len(table), dtype=bool)
            wanted[request.gaps[name]] = True
            gaps = np.flatnonzero(wanted[order])
            return self.fill_between(table, column, self._neighbours(column, order, starts, gaps))

        return map_in_threads(fill_column, request.gaps, rows=len(table))

    def _neighbours(self, column: Column, order: Rows, starts: Rows, gaps: Rows) -> Neighbours:
        anchors = np.concatenate([[-1], np.flatnonzero(column.observed[order]), [len(order)]])
        following = anchors.searchsorted(gaps)
        before, after = anchors[following - 1], anchors[following]
        next_series = starts.searchsorted(gaps, side="right")
        first, end = starts[next_series - 1], starts[next_series]
        length = np.minimum(after, end) - np.maximum(before + 1, first)
        short = length <= (self.max_gap or len(order))
        return Neighbours(
            order, gaps, before, after, short & (before >= first), short & (after < end)
        )

    def _arrange(self, table: Table) -> tuple[Rows, Rows]:
        """The rows that have a place in a series, in order, and the series of each."""
        series, (rows, times) = Groups.fit(table, self.by)[1][-1], self.placed(table)
        keys = [pa.array(series[rows]), *times]
        sorting = sort_order(keys)
        order = rows[sorting]
        if self.order_by and len(order) > 1:
            self._refuse_ties(table, order, [key.take(sorting) for key in keys])
        return order, series[order]

    def placed(self, table: Table) -> tuple[Rows, list[pa.Array]]:
        """The rows that have a place in a series, and their `order_by` in a form that sorts."""
        unplaced = np.zeros(len(table), dtype=bool)
        for name in (*self.by, *self.order_by):
            unplaced |= table[name].nulls
        rows = np.flatnonzero(~unplaced)
        return rows, [sortable(table, name).take(rows) for name in self.order_by]

    def _refuse_ties(self, table: Table, order: Rows, keys: list[pa.Array]) -> None:
        tied = np.logical_and.reduce([as_mask(pc.equal(key[1:], key[:-1])) for key in keys])
        if tied.any():
            first, second = order[tied.argmax() :][:2]
            raise DataError(
                f"{self.name} cannot order the rows: {table.locate(first)} and "
                f"{table.locate(second)} have the same {listed(self.order_by)}. If they belong to "
                "different series, add the column that tells them apart to `by`."
            )
