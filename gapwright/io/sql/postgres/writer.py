"""An output's table in PostgreSQL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import DataError, ResourceError
from gapwright.io.inference.markers import blank_where, is_among
from gapwright.io.locations import Output
from gapwright.io.partition_values import as_timestamp, equal_timestamps
from gapwright.io.restoring import markers_in, text_cells, with_originals
from gapwright.io.sql.output_tables import OutputTable, PartitionValues, StoredColumn
from gapwright.io.sql.postgres import guards
from gapwright.io.sql.postgres.comparison import comparable_cells, selected_column
from gapwright.io.sql.postgres.connection import Connection, connected, scalar
from gapwright.io.sql.postgres.copying import cast_for_target, copy_in
from gapwright.io.sql.postgres.reader import copy_out, literal, name_parts, table_name
from gapwright.io.sql.postgres.types import PostgresType, declared_type, describe
from gapwright.io.sql.statements import primary_key, quoted
from gapwright.io.unwritable import unwritable
from gapwright.table import Column, Field, Table, as_text
from gapwright.table.column import as_mask, is_json, is_text, text_bytes

_MAX_COLUMNS = 1600
_SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")
_SCRATCH_TABLE = "pg_temp.gapwright_dry_run"
_COLUMNS = """
    SELECT format_type(atttypid, atttypmod), attgenerated <> '',
        attnotnull AND NOT atthasdef AND attidentity = '' AND typdefaultbin IS NULL,
        has_column_privilege(attrelid, attnum, 'INSERT'), attidentity = 'a'
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
    WHERE attrelid = $1::oid AND attnum > 0 ORDER BY attnum
"""
_LOCK_TABLE_NAME = """
    SELECT pg_advisory_xact_lock(hashtext(coalesce(
        (SELECT nspname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE pg_class.oid = to_regclass($1)), $2, current_schema(), ''
    )), hashtext($3))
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
        if output.is_upsert:
            guards.refuse_without_temporary_tables(connection, output)
        if for_writing:
            _wait_for_turn(connection, output)
        yield PostgresTable(connection, output, table_name(output), for_writing)


def _wait_for_turn(connection: Connection, output: Output) -> None:
    """Wait for any other run that writes the table, however it spells the schema. Readers go on."""
    connection.execute(_LOCK_TABLE_NAME, [table_name(output), *[None, *name_parts(output)][-2:]])
    # That run may have created the table. The server renews its cache of names only when it locks
    # a relation anew, which an advisory lock is not.
    with connection.transaction(force_rollback=True):
        connection.execute("SELECT FROM pg_tables LIMIT 0")


@dataclass(frozen=True)
class _PostgresColumn(StoredColumn):
    type: PostgresType
    is_granted: bool


class PostgresTable:
    """An `OutputTable` in PostgreSQL."""

    def __init__(
        self, connection: Connection, output: Output, name: str, for_writing: bool = False
    ) -> None:
        self.for_writing = for_writing
        self.connection, self.output, self.name = connection, output, name
        self._where, self._scalar = "true", partial(scalar, connection)
        self.columns: dict[str, _PostgresColumn] = {}
        self.exists = self.has_triggers = False
        if self._scalar("SELECT to_regclass($1) IS NOT NULL", name):
            self._describe(is_guarded=name != _SCRATCH_TABLE)
        elif name != _SCRATCH_TABLE:
            guards.refuse_uncreatable(connection, output)

    def _describe(self, is_guarded: bool) -> None:
        """Load the table's columns and triggers from the catalog."""
        connection = self.connection
        self.oid: int = self._scalar("SELECT $1::regclass::oid", self.name)
        self.exists = True
        if is_guarded:
            guards.refuse_irreplaceable(connection, self.oid, self.output)
            if self.output.replace is None:
                return
        self.triggers = guards.Triggers.of(connection, self.oid)
        self.has_triggers = self.triggers.exist or self.triggers.is_foreign_table
        scale = self._scalar("SELECT scale(0::money::numeric)")
        types = describe(connection, f"SELECT * FROM {self.name}")
        catalog = connection.execute(_COLUMNS, [self.oid])
        for (name, pg_type), (declared, *flags) in zip(types, catalog, strict=True):
            is_generated, is_required, is_granted, is_identity = flags
            self.columns[name] = _PostgresColumn(
                declared,
                pg_type.precision(scale),
                is_generated,
                is_required,
                pg_type.category == "S",
                pg_type,
                is_granted,
                is_identity=is_identity,
            )

    @property
    def types(self) -> dict[str, PostgresType]:
        return {name: each.type for name, each in self.columns.items()}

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
                    f"The user may not write '{name}' of {self.output}. Grant it INSERT on that."
                )
            if (row := _first_nul(column.values)) is not None:
                raise unwritable(column, table, row, "the character NUL", "PostgreSQL")

    def create(self, table: Table, key: Sequence[str] = ()) -> None:
        columns = ", ".join(f"{quoted(each.name)} {self._new_type(each, table)}" for each in table)
        self.connection.execute(f"CREATE TABLE {self.name} ({columns}{primary_key(key)})")
        self._describe(is_guarded=False)

    def _new_type(self, column: Column, table: Table) -> str:
        """The type for a new column: the source's, if it exists here and holds the new values."""
        name = table.hints.database_types.get(column.name)
        if name and is_text(column.values.type):
            new = column.values.filter(column.changed).drop_null()
            casts = f"SELECT count(cell::{name}) FROM unnest($1::text[]) AS cell"
            if self._try_scalar(casts, pc.unique(new).to_pylist()) is not None:
                return name
        return declared_type(column.values.type)

    def _try_scalar(self, query: str, *params: object) -> Any:
        """The query's one value; None if the server has no such type, or refuses the value."""
        refusals = (psycopg.DataError, psycopg.IntegrityError, psycopg.ProgrammingError)
        with suppress(*refusals), self.connection.transaction():
            return self._scalar(query, *params)
        return None

    def takes_spelling(self, column: Field, is_key: bool) -> bool:
        return column.name in self.columns and self.columns[column.name].keeps_text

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
        run, triggers = self.connection.execute, self.triggers
        for name, value in partition.items():
            self._where += f" AND {self._condition(value, table.columns[name], table)}"
        changes = guards.RowChanges(self.connection, self.oid, self.output, triggers.exist)
        with changes.allowing_only_inserts():
            deleted = run(f"DELETE FROM {self.name} WHERE {self._where}").rowcount
        self.insert(table)
        # What is deferred would otherwise happen after the proof.
        with changes.allowing_only_inserts() if triggers.are_deferred_on_delete else nullcontext():
            run("SET CONSTRAINTS ALL IMMEDIATE")
        changes.refuse_more_than(deleted, len(table))

    def _condition(self, value: pa.Array, column: Column, table: Table) -> str:
        """The SQL that selects the rows with a partition's value."""
        name, pg_type = quoted(column.name), self.columns[column.name].type
        values = as_text(cast_for_target(value, pg_type)).to_pylist()
        if pg_type.category == "S" and (time := as_timestamp(value, len(table) > 0)) is not None:
            stored = self.connection.execute(
                f"SELECT DISTINCT {name}::text FROM {self.name} WHERE {name} IS NOT NULL"
            )
            values += equal_timestamps(time, (each for (each,) in stored))
            values += pc.unique(text_cells(column, table)).to_pylist()
        listed = ", ".join(literal(self.connection, each) for each in dict.fromkeys(values))
        if pg_type.category == "S" and pg_type.base != "bpchar":  # Its equality may ignore case.
            return f'{name} IN ({listed}) AND {name}::text COLLATE "C" IN ({listed})'
        return f"{name} IN ({listed})"

    def insert(self, table: Table) -> None:
        """Add the rows, but for the columns that the database generates."""
        table = table.without(name for name, each in self.columns.items() if each.is_generated)
        copy_in(self.connection, self.name, table, self.types, self.output)

    def ranks(self, name: str, cells: pa.Array) -> pa.Array | None:
        if (target := self.columns[name]).keeps_text:
            return None
        distinct = pc.unique(cells).drop_null()
        ranks = self.connection.execute(
            f"""SELECT dense_rank() OVER (ORDER BY cell::{target.type.name})
            FROM unnest($1::text[]) WITH ORDINALITY AS t (cell, n) ORDER BY n""",
            [distinct.to_pylist()],
        )
        return pa.array([rank for (rank,) in ranks], pa.int64()).take(pc.index_in(cells, distinct))

    def count_rows(self) -> int:
        return int(self._scalar(f"SELECT count(*) FROM {self.name} WHERE {self._where}"))

    def read_back(self, table: Table, share: float = 1, seed: int = 0) -> list[pa.Array]:
        names = ", ".join(selected_column(c, self.columns[c.name].type) for c in table)
        sample = f"TABLESAMPLE SYSTEM ({100 * share}) REPEATABLE ({seed % 2**32})" * (share < 1)
        query = f"SELECT {names} FROM {self.name} {sample} WHERE {self._where}"
        return copy_out(self.connection, query, len(table.columns))

    def comparable(
        self, column: Column, table: Table, found: pa.Array
    ) -> tuple[pa.Array, pa.Array]:
        pg_type = self.columns[column.name].type
        return comparable_cells(self.connection, pg_type, column, table, found)

    def is_exact(self, column: Column, table: Table) -> bool:
        target, arrow_type = self.columns[column.name], column.values.type
        if target.is_generated or _has_nanoseconds(column.values):
            return False
        is_as_read = is_text(arrow_type) and not column.changed.any()
        at_source = table.hints.database_types.get(column.name) if is_as_read else None
        return target.declared in (declared_type(arrow_type), at_source)

    def advance_sequences(self, table: Table) -> None:
        for name, oid, ascends, least, most in self.connection.execute(_SEQUENCES, [self.oid]):
            if name in table.columns and self.columns[name].type.category == "N":
                end, is_past = ("max", ">=") if ascends else ("min", "<=")
                self.connection.execute(
                    f"""SELECT setval($1::oid, id::bigint) FROM (
                        SELECT {end}({quoted(name)}) AS id FROM {self.name}
                        WHERE {self._where} AND {quoted(name)} BETWEEN {least} AND {most}
                    ) AS written
                    WHERE id {is_past}
                        coalesce(pg_sequence_last_value($1::oid), nextval($1::oid))""",
                    [oid],
                )

    @contextmanager
    def scratch_copy(self, table: Table) -> Iterator["PostgresTable | None"]:
        run = self.connection.execute
        if not guards.may_create_temporary_tables(self.connection):
            yield None
            return
        with self.connection.transaction(force_rollback=True):
            if self.exists:
                # A default could advance a sequence, so the columns that need one are left out.
                run(
                    f"CREATE TABLE {_SCRATCH_TABLE} (LIKE {self.name} INCLUDING CONSTRAINTS "
                    "INCLUDING INDEXES INCLUDING GENERATED)"
                )
                for name in self.columns.keys() - table.columns.keys():
                    run(f"ALTER TABLE {_SCRATCH_TABLE} DROP IF EXISTS {quoted(name)} CASCADE")
            yield PostgresTable(self.connection, self.output, _SCRATCH_TABLE)


def _first_nul(values: pa.Array) -> int | None:
    """The first row whose text holds the character NUL."""
    if not is_text(values.type) or not len(values) or text_bytes(values)[1].all():
        return None
    return next(map(int, np.flatnonzero(as_mask(pc.match_substring(values, "\0")))), None)


def _has_nanoseconds(values: pa.Array) -> bool:
    if getattr(values.type, "unit", None) != "ns":
        return False
    return bool((values.view(pa.int64()).fill_null(0).to_numpy() % 1000).any())
