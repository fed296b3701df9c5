"""Sending rows to PostgreSQL. They travel by COPY, and Arrow writes their text."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from gapwright.errors import GapwrightError
from gapwright.io.locations import Output
from gapwright.io.restoring import text_cells
from gapwright.io.sql.postgres.connection import Connection, translate_error
from gapwright.io.sql.postgres.types import PostgresType
from gapwright.io.sql.statements import quoted
from gapwright.table import Table
from gapwright.table.casting import exact_cast

_CELLS_PER_BATCH = 50_000
"""The server parses one batch while the next is made."""
_LEAST_ROWS_PER_BATCH = 1_000


def copy_in(
    connection: Connection,
    target: str,
    table: Table,
    types: Mapping[str, PostgresType],
    output: Output,
) -> None:
    """Add the rows to the table that `target` names. `types` are those of its columns."""
    names = ", ".join(map(quoted, table.columns))
    size = max(_CELLS_PER_BATCH // len(table.columns), _LEAST_ROWS_PER_BATCH)
    # After a header, the server counts lines alike in every row.
    statement = f"COPY {target} ({names}) FROM STDIN (FORMAT csv, HEADER)"
    try:
        with connection.cursor().copy(statement) as copy:
            copy.write(b"header\n")
            for first in range(0, len(table), size):
                copy.write(_csv_rows(_cells(table.slice(first, size), types)))
    except (psycopg.DataError, psycopg.IntegrityError) as error:
        raise _copy_error(error, table, types, output) from None


def cast_for_target(values: pa.Array, pg_type: PostgresType) -> pa.Array:
    """Whole floats and decimals as integers, for a column that takes no `7.00` or `1e+15`."""
    is_fractional = pa.types.is_floating(values.type) or pa.types.is_decimal(values.type)
    if is_fractional and pg_type.arrow_type and pa.types.is_integer(pg_type.arrow_type):
        with suppress(ValueError):
            return exact_cast(values, pa.int64())
    return values


def _cells(table: Table, types: Mapping[str, PostgresType]) -> list[pa.Array]:
    fitted = table.with_columns(
        replace(each, values=cast_for_target(each.values, types[each.name])) for each in table
    )
    return [text_cells(column, fitted) for column in fitted]


def _csv_rows(cells: list[pa.Array]) -> memoryview:
    """The cells as CSV for COPY.

    Each value is quoted, so only NULL is an empty cell, and no value can end the data.
    """
    sink = pa.BufferOutputStream()
    rows = pa.table(cells, list(map(str, range(len(cells)))))
    arrow_csv.write_csv(rows, sink, arrow_csv.WriteOptions(include_header=False))
    return memoryview(sink.getvalue())


def _copy_error(
    error: psycopg.Error, table: Table, types: Mapping[str, PostgresType], output: Output
) -> GapwrightError:
    """The error for a refused COPY, with its row and column where they can be found.

    The server gives those only in the text of the error's context.
    """
    context = re.search(r"^COPY .*?, line (\d+)(.*)", error.diag.context or "", re.M)
    if context is None:
        return translate_error(error, output)
    lines = np.ones(len(table), np.int64)
    for cells in _cells(table, types):
        lines += pc.count_substring(cells, "\n").fill_null(0).to_numpy()
    row = min(int(lines.cumsum().searchsorted(int(context[1]) - 1)), len(table) - 1)
    names = [
        f"'{name}' at "
        for name in table.columns
        if name == error.diag.column_name or context[2].startswith(f", column {name}: ")
    ]
    return translate_error(error, output, f"{''.join(names[:1])}{table.locate(row)} for ")
