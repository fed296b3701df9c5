"""What other programs store in a typed file, and Arrow by itself would lose."""

import struct
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

# Until pandas has converted a period once, Arrow reads a file's periods as bare integers.
pa.array(pd.PeriodIndex([], freq="D"))


def interval_columns(stored: pq.ParquetSchema) -> list[str]:
    """Those of Parquet's INTERVAL type, as DuckDB writes, which Arrow reads as twelve bytes."""
    return [each.path for each in stored if each.converted_type == "INTERVAL"]


def empty_columns(metadata: pq.FileMetaData) -> set[str]:
    """Those that have no value, by the file's statistics."""
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    return {
        column.path
        for position, column in enumerate(metadata.schema)
        if all(
            getattr(group.column(position).statistics, "null_count", None) == group.num_rows
            for group in groups
        )
    }


def with_extras(table: pa.Table, intervals: Collection[str] = (), first_row: int = 0) -> pa.Table:
    """With its intervals as text, and a named index that pandas stored as a mere range."""
    for position, name in enumerate(table.column_names):
        if name in intervals:
            spelled = [cell and _interval(cell) for cell in table[position].to_pylist()]
            table = table.set_column(position, name, pa.array(spelled, pa.string()))
    with suppress(ValueError, TypeError, KeyError):  # Damaged metadata holds no cell.
        for index in (table.schema.pandas_metadata or {"index_columns": ()})["index_columns"]:
            name = index["name"] if isinstance(index, dict) else None
            if name is not None and str(name) not in table.column_names:
                places = np.arange(first_row, first_row + len(table))
                labels = range(index["start"], index["stop"], index["step"])
                if first_row + len(table) <= len(labels):
                    table = table.append_column(str(name), [labels.start + labels.step * places])
    return table


def _interval(cell: bytes) -> str:
    """As DuckDB and PostgreSQL read it.

    >>> _interval(struct.pack("<3I", 1, 2, 90_000_500))
    '1 months 2 days 25:00:00.500'
    """
    months, days, milliseconds = struct.unpack("<3I", cell)
    hours, rest = divmod(milliseconds, 3_600_000)
    clock = str(timedelta(milliseconds=rest))[1:11]
    return f"{months} months {days} days {hours:02}{clock}"
