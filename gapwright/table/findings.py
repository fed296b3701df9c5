"""Rows that were singled out, and how they are named to a person."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow.compute as pc

from gapwright.table.column import Column, Rows
from gapwright.table.formatting import as_text
from gapwright.table.table import Table

_LONGEST_CELL = 60


@dataclass(frozen=True)
class Finding:
    """The rows that share one fault."""

    reason: str
    """Such as "'qty' outside [1, 100]". It reaches Prefect, so it holds no cell."""
    row_ids: Rows
    """Ascending."""
    columns: tuple[str, ...] = ()
    """Those whose cells are at fault."""

    def within(self, table: Table) -> Self:
        """Only the rows of this partition."""
        return replace(self, row_ids=_within(self.row_ids, table))


def _within(row_ids: Rows, table: Table) -> Rows:
    if not len(table):
        return row_ids[:0]
    first, end = row_ids.searchsorted([table.row_ids[0], table.row_ids[-1] + 1])
    return row_ids[first:end]


def positions_of(row_ids: Rows, table: Table) -> Rows:
    """Where those of these rows stand that belong to this partition. It must still have them."""
    own = _within(row_ids, table)
    is_unbroken = len(own) and table.row_ids[-1] - table.row_ids[0] == len(table) - 1
    return own - table.row_ids[0] if is_unbroken else table.row_ids.searchsorted(own)


def all_row_ids(findings: Sequence[Finding]) -> Rows:
    """The rows of any of the findings, each once, ascending."""
    # Sorting is several times as fast as `np.unique`, which hashes.
    every = np.sort(np.concatenate([np.empty(0, np.intp), *(each.row_ids for each in findings)]))
    return every.compress(np.diff(every, prepend=-1) != 0)


@dataclass(frozen=True)
class RowLabel:
    """A source row for a person to find, with some of its cells as the source had them."""

    place: str
    key: str
    """Such as "order_id=1043". Like `cells`, it stays on this machine."""
    cells: dict[str, str]

    def __str__(self) -> str:
        return f"{self.key} ({self.place})" if self.key else self.place


def label_rows(
    row_ids: Rows, key: Sequence[str], shown: Sequence[str], table: Table
) -> dict[int, RowLabel]:
    """The labels of those of a few rows that are in this partition of the source."""
    rows = table.only([*key, *shown]).take(positions_of(row_ids, table))
    text = {column.name: _as_read(column) for column in rows}
    return {
        int(row_id): RowLabel(
            rows.locate(at),
            " ".join(f"{name}={text[name][at]}" for name in key if text[name][at]),
            {name: text[name][at] for name in shown},
        )
        for at, row_id in enumerate(rows.row_ids)
    }


def _as_read(column: Column) -> list[str]:
    values = as_text(column.values)
    cells = pc.coalesce(column.all_before.cast(values.type), values).fill_null("").to_pylist()
    return [each[:_LONGEST_CELL] + "…" * (len(each) > _LONGEST_CELL) for each in cells]
