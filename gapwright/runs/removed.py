"""The rows and columns that a run removed, as they were read."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.parallel import map_in_threads
from gapwright.io.formats.parquet import write_parquet
from gapwright.io.restoring import observed_spellings, original_text
from gapwright.steps import Event, PartitionedTable
from gapwright.steps.cell_records import TEXT, repeated
from gapwright.steps.drop_columns import dropped_by_name
from gapwright.steps.events import Change, RowsRemoved, dropped_columns, events_of
from gapwright.table import Column, Kind, Table, as_text, is_text
from gapwright.table.findings import positions_of

_LINES = pa.schema({"row": pa.int64(), "reason": TEXT, "change": TEXT})


def removed_lines(events: Iterable[Event], changes: Collection[Change] = (*Change,)) -> pa.Table:
    """Each removed row's id, `reason` and `change`, in the order of the source."""
    lines = [
        batch.append_column("change", repeated(event.change, len(batch)))
        for event in events_of(RowsRemoved, events)
        if event.change in changes
        for batch in event.lines()
    ]
    return pa.concat_tables([_LINES.empty_table(), *lines]).combine_chunks().sort_by("row")


def rows_as_read(
    lines: pa.Table, as_text_too: Collection[str], source: Table
) -> tuple[Table, pa.Table]:
    """The rows of these lines that one partition of the source has, and their own lines."""
    row_ids = lines["row"].to_numpy()
    table = source.take(positions_of(row_ids, source))
    first = int(row_ids.searchsorted(table.row_ids[0])) if len(table) else 0
    columns = map_in_threads(
        lambda each: _as_read(each, table, each.name in as_text_too), table, len(table)
    )
    return table.with_columns(columns), lines.slice(first, len(table))


def _as_read(column: Column, table: Table, is_wanted_as_text: bool) -> Column:
    """The column with its unreadable cells and aliases back, and then its markers too.

    It is text wherever the config allows for those, so that its type is the same in every run.
    """
    plain = replace(column, states=None, before=None, levels=None)
    if not (is_wanted_as_text or column.unreadable is not None or column.has_aliases):
        return plain
    text = column.values if is_text(column.arrow_type) else _source_text(column, table)
    values = pc.coalesce(column.all_before.cast(text.type), text)
    return replace(plain, kind=Kind.TEXT, values=values)


def _source_text(column: Column, table: Table) -> pa.Array:
    """Each value as text: the source's own, wherever reading has kept that."""
    text = as_text(column.values)
    kept = observed_spellings(column, table), original_text(column, table)
    spelled = pc.coalesce(*(each.cast(text.type) for each in kept if each is not None), text)
    return pc.if_else(column.nulls, text, spelled)


def write_removed_rows(source: PartitionedTable, events: Sequence[Event], sink: BinaryIO) -> None:
    """Write `rejected.parquet`."""
    lines = removed_lines(events)
    batches = source.with_spellings().stream(partial(_removed_rows, lines))
    _write(batches if len(lines) else islice(batches, 1), sink)  # One shows the columns.


def _removed_rows(lines: pa.Table, source: Table) -> pa.Table:
    table, own = rows_as_read(lines, _beyond_parquet(source), source)
    return _with_own_columns(table, row=own["row"], change=own["change"], reason=own["reason"])


def columns_dropped_for_gaps(source: PartitionedTable, events: Sequence[Event]) -> list[str]:
    """Those that the run chose to drop. One that the config drops by name is never copied whole."""
    dropped = dropped_columns(events).keys() - dropped_by_name(events)
    return [name for name in source.columns if name in dropped]


def write_dropped_columns(source: PartitionedTable, names: list[str], sink: BinaryIO) -> None:
    """Write `dropped.parquet`."""
    _write(source.with_spellings().stream(partial(_dropped_cells, names)), sink)


def _dropped_cells(names: list[str], source: Table) -> pa.Table:
    table = source.only(names)
    has_value = np.logical_or.reduce([~each.nulls | each.changed for each in table])
    lines = pa.table({"row": table.row_ids[has_value]})
    return _with_own_columns(
        rows_as_read(lines, _beyond_parquet(table), table)[0], row=lines["row"]
    )


def _beyond_parquet(table: Table) -> list[str]:
    """The columns of types that Parquet may refuse, which must not stop a run."""
    return [each.name for each in table if each.is_opaque or pa.types.is_interval(each.arrow_type)]


def _with_own_columns(table: Table, **own: pa.ChunkedArray) -> pa.Table:
    """The table behind these columns, whose names get as many underscores as make them new."""
    taken, columns = {name.casefold() for name in table.columns}, {}
    for name, cells in own.items():
        name = f"_{name}"
        while name in taken:
            name = f"_{name}"
        columns[name] = cells.cast(pa.large_string()) if cells.type == TEXT else cells
    return pa.table(columns | {each.name: each.values for each in table})


def _write(batches: Iterator[pa.Table], sink: BinaryIO) -> None:
    first = next(batches)
    write_parquet(filter(len, chain([first], batches)), first.schema, sink)
