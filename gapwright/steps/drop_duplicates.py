"""The `drop_duplicates` step."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import model_validator

from gapwright._utils.phrases import counted, listed
from gapwright._utils.settings import ColumnName, OneOrMore
from gapwright.errors import DataError
from gapwright.io.inference.markers import blank_where
from gapwright.steps.base import Context, Step
from gapwright.steps.events import Change, Event, Warned
from gapwright.steps.partitioned_table import PartitionedTable
from gapwright.table import Column, Kind, Mask, Rows, Table, as_mask
from gapwright.table.findings import Finding
from gapwright.table.groups import repeated_rows, sort_order, sortable, value_codes
from gapwright.table.series import Series


@dataclass(frozen=True)
class _Disagreement:
    """Rows that differ from the one that is kept, though nothing ranks them apart."""

    count: int
    row_ids: tuple[int, int]
    """The first such pair."""
    column: str
    """The first in which that pair differs."""


@dataclass(frozen=True)
class _Duplicates:
    """What one batch holds."""

    row_ids: Rows
    """Those to drop."""
    disagreement: _Disagreement | None = None


class DropDuplicates(Step):
    """Keep one of each set of rows that stand for the same thing. Nothing is learned."""

    name = "drop_duplicates"
    drops_rows = True

    by: OneOrMore[ColumnName] = ()
    """The columns to compare. By default the key, else the series and time, else all."""
    keep: Literal["first", "last"] | None = None
    """Which row stays. Without it only identical rows are dropped, and others stop the run."""
    order_by: OneOrMore[ColumnName] = ()
    """What decides first and last. By default, and among equals, the order of the source."""

    @model_validator(mode="after")
    def _orders_to_keep_one(self) -> Self:
        if self.order_by and not self.keep:
            raise ValueError("Say which end of order_by stays: add `keep: last` or `keep: first`.")
        return self

    def compared(self, key: tuple[str, ...], series: Series | None) -> tuple[str, ...]:
        """The columns that make two rows duplicates; none stands for all."""
        return self.by or key or (series.columns if series else ())

    def apply(self, learned: None, table: PartitionedTable, context: Context) -> PartitionedTable:
        by = [table[name].name for name in self.compared(context.key, context.series)]
        needed = table.transform(_without_fills, []) if any(c.is_covered for c in table) else table
        if by and self.keep and not self.order_by:  # No other cell is read, so none is shuffled.
            needed = needed.with_fields(lambda whole: whole.only(by))
        batches = needed.map_groups(partial(self._find, by), by or list(table.columns), not by)
        if disagreements := [each.disagreement for each in batches if each.disagreement]:
            self._report(disagreements, by, context)
        reason = f"the same {listed([f'{name!r}' for name in by])} as another row"
        row_ids = np.sort(np.concatenate([each.row_ids for each in batches]))
        finding = Finding(reason if by else "identical to another row", row_ids)
        return table.remove_rows(Change.DUPLICATE, [finding] * bool(len(row_ids)), context.events)

    def _find(self, by: list[str], table: Table) -> _Duplicates:
        ranks = [sortable(table, name) for name in self.order_by]
        # Two rows that both lack an id are not thereby the same row.
        has_gap = np.logical_or.reduce([np.zeros(len(table), bool), *(table[n].nulls for n in by)])
        columns = [table[name] for name in by] or _with_blanked_values(table)
        rows, groups = repeated_rows(columns, np.flatnonzero(~has_gap))
        order = self._best_first(groups, [each.take(rows) for each in ranks])
        rows, is_kept = rows[order], np.diff(groups[order], prepend=-1) != 0
        dropped, kept = rows[~is_kept], rows[is_kept][is_kept.cumsum()[~is_kept] - 1]
        is_decided = not by or (self.keep and not self.order_by)
        disagreement = None if is_decided else self._disagreement(table, dropped, kept)
        return _Duplicates(table.row_ids[dropped], disagreement)

    def _best_first(self, groups: Rows, ranks: list[pa.Array]) -> Rows:
        """Sort rows by group, with the one to keep first. A gap in `order_by` always loses."""
        if self.keep != "last":
            return sort_order([pa.array(groups), *ranks])
        present_last = [key for each in ranks for key in (each.is_valid(), each)]
        return sort_order([pa.array(groups), *present_last])[::-1]

    def _disagreement(self, table: Table, dropped: Rows, kept: Rows) -> _Disagreement | None:
        def differs(column: Column) -> Mask:
            codes = value_codes(column.take(np.concatenate([dropped, kept])))[0]
            return np.asarray(codes[: len(dropped)] != codes[len(dropped) :])

        for name in self.order_by:
            is_tied = ~differs(table[name])
            dropped, kept = dropped[is_tied], kept[is_tied]
        by_column = [(each.name, differs(each)) for each in _with_blanked_values(table)]
        disagrees = np.flatnonzero(np.logical_or.reduce([own for _, own in by_column]))
        if not len(disagrees):
            return None
        first = disagrees[dropped[disagrees].argmin()]
        pair = int(table.row_ids[dropped[first]]), int(table.row_ids[kept[first]])
        column = next(name for name, own in by_column if own[first])
        return _Disagreement(len(disagrees), pair, column)

    def _report(self, found: list[_Disagreement], by: list[str], context: Context) -> None:
        """Stop at rows that disagree; or warn, if `keep` leaves them to the source's order."""
        first, count = min(found, key=lambda each: each.row_ids), sum(each.count for each in found)
        labels = context.source.label_rows(np.array(first.row_ids), by, [first.column])
        one, other = labels.values()
        same = listed([f"'{name}'" for name in (*by, *self.order_by)])
        problem = (
            f"Rows with the same {same} disagree ({counted(count, 'pair')}), such as {one.place} "
            f"and {other.place} in '{first.column}'."
        )
        values = " and ".join(repr(each.cells.get(first.column, "")) for each in (one, other))
        detail = f"{one.key}: {first.column} is {values}"
        if not self.keep:
            raise DataError(
                f"{problem} Say which stays, as in `drop_duplicates: {{keep: last, order_by: "
                "updated_at}`; or, if both are right, compare a further column.",
                detail,
            )
        context.events.append(Warned(f"{problem} The {self.keep} in the source was kept.", detail))


def _without_fills(table: Table, _: list[Event]) -> Table:
    """The table with its gaps back, since a guess makes no row a duplicate, nor the latest."""
    return table.with_columns(
        replace(each, values=blank_where(each.values, pa.array(each.filled)))
        for each in table
        if each.is_covered
    )


def _with_blanked_values(table: Table) -> list[Column]:
    """The columns, and what their blanked cells held: two bad values need not be the same one."""
    held = [
        Column(each.name, Kind.TEXT, pc.if_else(blanked, each.all_before, None))
        for each in table
        if (blanked := each.changed & each.nulls & as_mask(each.all_before.is_valid())).any()
    ]
    return [*table, *held]
