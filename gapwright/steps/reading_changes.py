"""Putting on record what reading did to cells: `unreadable`, `aliases` and `missing`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import partial

import numpy as np

from gapwright._utils.phrases import counted, percent
from gapwright._utils.settings import ratio_text
from gapwright.checks.limits import is_most_of
from gapwright.checks.suite import ROWS_NAMED
from gapwright.errors import DataError
from gapwright.io.inference.markers import MARKERS, WORDS, is_among
from gapwright.steps.cell_records import KeyCells
from gapwright.steps.changes import cells_changed
from gapwright.steps.events import CellsChanged, Change, Event, events_of
from gapwright.steps.partitioned_table import PartitionedTable
from gapwright.table import Column, Field, Mask, Table, as_mask
from gapwright.table.findings import Finding


def record_reading(source: PartitionedTable, key: Sequence[str], events: list[Event]) -> None:
    """Report the cells that were changed as they were read. Stop if too many were unreadable."""
    if not any(map(_may_have_changed, source)):
        return
    found: list[Event] = []
    source.transform(partial(_report, key), found)
    events += found
    blanks = [each for each in events_of(CellsChanged, found) if each.change is Change.BLANKED]
    counts: Counter[str] = Counter()
    for event in blanks:
        counts[event.column] += event.count
    for name, count in counts.items():
        if excess := _excess(source.columns[name], count, len(source)):
            raise _too_many(source, name, excess, key, blanks)


def _excess(column: Field, count: int, rows: int) -> str | None:
    """How the unreadable cells pass their limit, if they do."""
    limit, values = column.unreadable or Decimal(0), rows - column.null_count + count
    if count > limit * rows:
        share = f"{percent(count, rows)} unreadable ({count:,} of {counted(rows, 'cell')})"
        return f"is {share}, above its limit of {ratio_text(limit)}"
    if is_most_of(count, values) and count > limit * values:
        return f"is mostly empty, and {count:,} of its {counted(values, 'value')} are unreadable"
    return None


def _may_have_changed(column: Field) -> bool:
    return column.unreadable is not None or column.has_aliases or bool(column.sentinels)


def _report(key: Sequence[str], table: Table, events: list[Event]) -> Table:
    keys = KeyCells(table, key)
    for column in filter(_may_have_changed, table):
        for change, fault, cells in _changes(column) if column.before is not None else ():
            if len(rows := np.flatnonzero(cells)):
                finding = Finding(f"'{column.name}' {fault}", table.row_ids[rows])
                before = column.all_before.take(rows)
                events.append(cells_changed(change, column, keys, [finding], before))
    return table


def _changes(column: Column) -> Iterator[tuple[Change, str, Mask]]:
    changed, nulls = column.changed, column.nulls
    expected = "not among its levels" if column.levels is not None else f"not a valid {column.kind}"
    yield Change.BLANKED, expected, changed & nulls
    yield Change.RELABELLED, "spelled as an alias", changed & ~nulls
    if column.sentinels:
        before = column.all_before
        is_value = as_mask(before.is_valid()) & ~as_mask(is_among(before, MARKERS | WORDS))
        yield Change.DECLARED_MISSING, "listed under missing", is_value & ~changed


def _too_many(
    source: PartitionedTable, name: str, excess: str, key: Sequence[str], blanks: list[CellsChanged]
) -> DataError:
    firsts = [each.tallies[0].first.row_ids for each in blanks if each.column == name]
    rows = list(source.label_rows(np.concatenate(firsts)[:ROWS_NAMED], key, [name]).values())
    return DataError(
        f"'{name}' {excess}; the first is at {rows[0].place}. Check the source for a change of "
        "format; or, if this is right, raise unreadable.",
        f"{name}: found " + ", ".join(f"{each.cells[name]!r} at {each}" for each in rows),
    )
