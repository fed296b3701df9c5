"""An output's table in PostgreSQL. Rows travel by COPY, and Arrow writes their text."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from gapwright.errors import DataError, GapwrightError, ResourceError
from gapwright.io.inference.markers import blank_where, is_among
from gapwright.io.locations import Output
from gapwright.io.sql.cells import (
    as_timestamp,
    equal_timestamps,
    markers_in,
    text_cells,
    with_originals,
)
from gapwright.io.sql.output_tables import OutputTable, PartitionValues, StoredColumn
from gapwright.io.sql.postgres import guards
from gapwright.io.sql.postgres.comparison import comparable_cells, selected_column
from gapwright.io.sql.postgres.connection import Connection, connected, scalar, translate_error
from gapwright.io.sql.postgres.reader import copy_out, literal, name_parts, table_name
from gapwright.io.sql.postgres.types import PostgresType, declared_type, describe
from gapwright.io.sql.statements import quoted
from gapwright.io.unwritable import unwritable
from gapwright.table import Column, Table, as_text
from gapwright.table.casting import exact_cast
from gapwright.table.column import as_mask, is_json, is_text, text_bytes

_CELLS_PER_BATCH = 250_000
_MAX_COLUMNS = 1600
_SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")
_SCRATCH_TABLE = "pg_temp.gapwright_dry_run"
_COLUMNS = """
    SELECT format_type(atttypid, atttypmod), attgenerated <> '',
        attnotnull AND NOT atthasdef AND attidentity = '' AND typdefaultbin IS NULL,
        has_column_privilege(attrelid, attnum, 'INSERT')
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
    WHERE attrelid = $1::oid AND attnum > 0 ORDER BY attnum
"""
# Those of identity columns, and those that a column's default draws from, as a serial's does.
_SEQUENCES = r"""
    WITH used (id, number) AS (
        SELECT objid, refobjsubid FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND refobjid = $1::oid AND deptype = 'i'
        UNION
        SELECT refobjid, adnum FROM pg_attrdef
        JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = pg_attrdef.oid
        WHERE adrelid = $1::oid AND pg_get_expr(adbin, adrelid) ~ '^nextval\([^()]*\)$'
    )
    SELECT attname::text, seqrelid, seqincrement > 0, seqmin, seqmax
    FROM used JOIN pg_sequence ON seqrelid = id
    JOIN pg_attribute ON attrelid = $1::oid AND attnum = number
    WHERE has_sequence_privilege(seqrelid, 'UPDATE')
        AND has_sequence_privilege(seqrelid, 'SELECT, USAGE')
"""


@contextmanager
def open_postgres_table(
    output: Output, for_writing: bool, is_dry_run: bool
) -> Iterator[OutputTable]:
    """Open the output's table in a transaction, with a lock if it is for writing."""
    guards.refuse_bad_name(output)
    with connected(output, for_writing or is_dry_run) as connection:
        guards.refuse_standby(connection, output)
        if for_writing:  # Runs take turns, however they spell the schema. Readers need not wait.
            lock = "SELECT pg_advisory_xact_lock(hashtext($1))"
            connection.execute(lock, [quoted(name_parts(output)[-1])])
        yield PostgresTable(connection, output, table_name(output))


@dataclass(frozen=True)
class _PostgresColumn(StoredColumn):
    type: PostgresType
    is_granted: bool


class PostgresTable:
    """An `OutputTable` in PostgreSQL."""

    def __init__(self, connection: Connection, output: Output, name: str) -> None:
        self._connection, self._output, self._name = connection, output, name
        self._where, self._scalar = "true", partial(scalar, connection)
        self.columns: dict[str, _PostgresColumn] = {}
        self.exists = self.has_triggers = False
        if self._scalar("SELECT to_regclass($1) IS NOT NULL", name):
            self._describe(is_guarded=name != _SCRATCH_TABLE)
        elif name != _SCRATCH_TABLE:
            guards.refuse_uncreatable(connection, output)

    def _describe(self, is_guarded: bool) -> None:
        """Load the table's columns and triggers from the catalog."""
        connection = self._connection
        self._oid: int = self._scalar("SELECT $1::regclass::oid", self._name)
        self.exists = True
        if is_guarded:
            guards.refuse_irreplaceable(connection, self._oid, self._output)
            if self._output.replace is None:
                return
        self._triggers = guards.Triggers.of(connection, self._oid)
        self.has_triggers = self._triggers.exist or self._triggers.is_foreign_table
        scale = self._scalar("SELECT scale(0::money::numeric)")
        types = describe(connection, f"SELECT * FROM {self._name}")
        catalog = connection.execute(_COLUMNS, [self._oid])
        for (name, pg_type), (declared, *flags) in zip(types, catalog, strict=True):
            is_generated, is_required, is_granted = flags
            self.columns[name] = _PostgresColumn(
                declared, pg_type.precision(scale), is_generated, is_required, pg_type, is_granted
            )

    def check_compatible(self, table: Table) -> None:
        if len(table.columns) > _MAX_COLUMNS:
            raise DataError(
                f"PostgreSQL takes at most {_MAX_COLUMNS:,} columns. Drop some, or write a file."
            )
        for column in table:
            name, target = column.name, self.columns.get(column.name)
            if not 0 < len(name.encode()) <= guards.MAX_NAME_BYTES:
                raise DataError(
                    f"PostgreSQL takes names of 1 to {guards.MAX_NAME_BYTES} bytes. Rename the "
                    f"column '{name}'."
                )
            if name in _SYSTEM_COLUMNS:
                raise DataError(
                    f"PostgreSQL keeps the name '{name}' for itself. Rename the column."
                )
            if target and not (target.is_granted or target.is_generated):
                raise ResourceError(
                    f"The user may not write '{name}' of {self._output}. Grant it INSERT on that."
                )
            if (row := _first_nul(column.values)) is not None:
                raise unwritable(column, table, row, "the character NUL", "PostgreSQL")

    def create(self, table: Table) -> None:
        columns = ", ".join(f"{quoted(each.name)} {self._new_type(each, table)}" for each in table)
        self._connection.execute(f"CREATE TABLE {self._name} ({columns})")
        self._describe(is_guarded=False)

    def _new_type(self, column: Column, table: Table) -> str:
        """The type for a new column: the source's, if it exists here and holds the fills."""
        name = table.hints.database_types.get(column.name)
        if name and is_text(column.values.type):
            fills = column.values.filter(~column.observed).drop_null()
            casts = f"SELECT count(cell::{name}) FROM unnest($1::text[]) AS cell"
            if self._try_scalar(casts, pc.unique(fills).to_pylist()) is not None:
                return name
        return declared_type(column.values.type)

    def _try_scalar(self, query: str, *params: object) -> Any:
        """The query's one value; None if the server has no such type, or refuses the value."""
        refusals = (psycopg.DataError, psycopg.IntegrityError, psycopg.ProgrammingError)
        with suppress(*refusals), self._connection.transaction():
            return self._scalar(query, *params)
        return None

    def storable(self, table: Table) -> Table:
        return with_originals(
            table, {column.name: self._originals(column, table) for column in table}
        )

    def _originals(self, column: Column, table: Table) -> pa.Array | None:
        """The column's source text, with NULL for a marker that it would refuse or change."""
        originals, target = table.hints.originals.get(column.name), self.columns[column.name]

        def holds(marker: str) -> bool:
            back = self._try_scalar(f"SELECT format('%s', $1::text::{target.declared})", marker)
            return back == marker or (
                target.type.base == "bpchar" and back == marker.ljust(len(back or ""))
            )

        if originals is None or is_json(originals.type):
            return originals
        if not is_text(originals.type):
            return originals if target.type.category == "N" and holds("NaN") else None
        markers = markers_in(column, table)
        if target.type.keeps_text:
            return blank_where(originals, is_among(originals, [m for m in markers if not holds(m)]))
        return blank_where(originals, pc.invert(is_among(originals, filter(holds, markers))))

    def replace_rows(self, table: Table, partition: PartitionValues) -> None:
        run, triggers = self._connection.execute, self._triggers
        for name, value in partition.items():
            self._where += f" AND {self._condition(value, table.columns[name], table)}"
        changes = guards.RowChanges(self._connection, self._oid, self._output, triggers.exist)
        with changes.allowing_only_inserts():
            deleted = run(f"DELETE FROM {self._name} WHERE {self._where}").rowcount
        self._insert(table.without(n for n, each in self.columns.items() if each.is_generated))
        # What is deferred would otherwise happen after the proof.
        with changes.allowing_only_inserts() if triggers.are_deferred_on_delete else nullcontext():
            run("SET CONSTRAINTS ALL IMMEDIATE")
        changes.refuse_more_than(deleted, len(table))

    def _condition(self, value: pa.Array, column: Column, table: Table) -> str:
        """The SQL that selects the rows with a partition's value."""
        name, pg_type = quoted(column.name), self.columns[column.name].type
        values = as_text(_cast_for_target(value, pg_type)).to_pylist()
        if pg_type.category == "S" and (timestamp := as_timestamp(value, table)) is not None:
            stored = self._connection.execute(
                f"SELECT DISTINCT {name}::text FROM {self._name} WHERE {name} IS NOT NULL"
            )
            values += equal_timestamps(timestamp, (each for (each,) in stored))
            values += pc.unique(text_cells(column, table)).to_pylist()
        listed = ", ".join(literal(self._connection, each) for each in dict.fromkeys(values))
        if pg_type.category == "S" and pg_type.base != "bpchar":  # Its equality may ignore case.
            return f'{name} IN ({listed}) AND {name}::text COLLATE "C" IN ({listed})'
        return f"{name} IN ({listed})"

    def _insert(self, table: Table) -> None:
        names, size = ", ".join(map(quoted, table.columns)), _CELLS_PER_BATCH // len(table.columns)
        # After a header, the server counts lines alike in every row.
        statement = f"COPY {self._name} ({names}) FROM STDIN (FORMAT csv, HEADER)"
        try:
            with self._connection.cursor().copy(statement) as copy:
                copy.write(b"header\n")
                for first in range(0, len(table), size):
                    copy.write(_csv_rows(self._cells(table.slice(first, size))))
        except (psycopg.DataError, psycopg.IntegrityError) as error:
            raise self._copy_error(error, table) from None

    def _cells(self, table: Table) -> list[pa.Array]:
        fitted = table.with_columns(
            replace(each, values=_cast_for_target(each.values, self.columns[each.name].type))
            for each in table
        )
        return [text_cells(column, fitted) for column in fitted]

    def _copy_error(self, error: psycopg.Error, table: Table) -> GapwrightError:
        """The error for a refused COPY, with its row and column where they can be found.

        The server gives those only in the text of the error's context.
        """
        context = re.search(r"^COPY .*?, line (\d+)(.*)", error.diag.context or "", re.M)
        if context is None:
            return translate_error(error, self._output)
        lines = np.ones(len(table), np.int64)
        for cells in self._cells(table):
            lines += pc.count_substring(cells, "\n").fill_null(0).to_numpy()
        row = min(int(lines.cumsum().searchsorted(int(context[1]) - 1)), len(table) - 1)
        names = [
            f"'{name}' at "
            for name in table.columns
            if name == error.diag.column_name or context[2].startswith(f", column {name}: ")
        ]
        return translate_error(error, self._output, f"{''.join(names[:1])}{table.locate(row)} for ")

    def count_rows(self) -> int:
        return int(self._scalar(f"SELECT count(*) FROM {self._name} WHERE {self._where}"))

    def read_back(self, table: Table, share: float = 1, seed: int = 0) -> list[pa.Array]:
        names = ", ".join(selected_column(c, self.columns[c.name].type) for c in table)
        sample = f"TABLESAMPLE SYSTEM ({100 * share}) REPEATABLE ({seed % 2**32})" * (share < 1)
        query = f"SELECT {names} FROM {self._name} {sample} WHERE {self._where}"
        return copy_out(self._connection, query, len(table.columns))

    def comparable(
        self, column: Column, table: Table, found: pa.Array
    ) -> tuple[pa.Array, pa.Array]:
        pg_type = self.columns[column.name].type
        return comparable_cells(self._connection, pg_type, column, table, found)

    def is_exact(self, column: Column, table: Table) -> bool:
        target, arrow_type = self.columns[column.name], column.values.type
        if target.is_generated or _has_nanoseconds(column.values):
            return False
        is_as_read = is_text(arrow_type) and not column.filled.any()
        at_source = table.hints.database_types.get(column.name) if is_as_read else None
        return target.declared in (declared_type(arrow_type), at_source)

    def advance_sequences(self, table: Table) -> None:
        for name, oid, ascends, least, most in self._connection.execute(_SEQUENCES, [self._oid]):
            if name in table.columns and self.columns[name].type.category == "N":
                end, is_past = ("max", ">=") if ascends else ("min", "<=")
                self._connection.execute(
                    f"""SELECT setval($1::oid, id::bigint) FROM (
                        SELECT {end}({quoted(name)}) AS id FROM {self._name}
                        WHERE {self._where} AND {quoted(name)} BETWEEN {least} AND {most}
                    ) AS written
                    WHERE id {is_past}
                        coalesce(pg_sequence_last_value($1::oid), nextval($1::oid))""",
                    [oid],
                )

    @contextmanager
    def scratch_copy(self, table: Table) -> Iterator["PostgresTable | None"]:
        run = self._connection.execute
        if not self._scalar("SELECT has_database_privilege(current_database(), 'TEMP')"):
            yield None
            return
        with self._connection.transaction(force_rollback=True):
            if self.exists:
                # A default could advance a sequence, so the columns that need one are left out.
                run(
                    f"CREATE TABLE {_SCRATCH_TABLE} (LIKE {self._name} INCLUDING CONSTRAINTS "
                    "INCLUDING INDEXES INCLUDING GENERATED)"
                )
                for name in self.columns.keys() - table.columns.keys():
                    run(f"ALTER TABLE {_SCRATCH_TABLE} DROP IF EXISTS {quoted(name)} CASCADE")
            yield PostgresTable(self._connection, self._output, _SCRATCH_TABLE)


def _cast_for_target(values: pa.Array, pg_type: PostgresType) -> pa.Array:
    """Whole floats and decimals as integers, for a column that takes no `7.00` or `1e+15`."""
    is_fractional = pa.types.is_floating(values.type) or pa.types.is_decimal(values.type)
    if is_fractional and pg_type.arrow_type and pa.types.is_integer(pg_type.arrow_type):
        with suppress(ValueError):
            return exact_cast(values, pa.int64())
    return values


def _first_nul(values: pa.Array) -> int | None:
    """The first row whose text holds the character NUL."""
    if not is_text(values.type) or not len(values) or text_bytes(values)[1].all():
        return None
    return next(map(int, np.flatnonzero(as_mask(pc.match_substring(values, "\0")))), None)


def _has_nanoseconds(values: pa.Array) -> bool:
    if getattr(values.type, "unit", None) != "ns":
        return False
    return bool((values.view(pa.int64()).fill_null(0).to_numpy() % 1000).any())


def _csv_rows(cells: list[pa.Array]) -> memoryview:
    """The cells as CSV for COPY.

    Each value is quoted, so only NULL is an empty cell, and no value can end the data.
    """
    sink = pa.BufferOutputStream()
    rows = pa.table(cells, list(map(str, range(len(cells)))))
    arrow_csv.write_csv(rows, sink, arrow_csv.WriteOptions(include_header=False))
    return memoryview(sink.getvalue())
