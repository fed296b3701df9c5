"""PostgreSQL, through psycopg. Rows travel by COPY, and Arrow reads and writes their text."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from gapwright import limits
from gapwright.errors import ConfigError, DataError, GapwrightError, ResourceError, TransientError
from gapwright.io.csv_writer import Dialect, write_csv
from gapwright.io.databases import quoted, with_placeholders
from gapwright.io.locations import Location
from gapwright.parallel import map_in_threads
from gapwright.table import Column, Origin, Table, parsing

try:
    import psycopg
except ImportError:
    raise ConfigError(
        "PostgreSQL needs its driver. Install Gapwright with that extra: `pip install "
        "'.[postgres]'`."
    ) from None

_ARROW_TYPES = {
    "bool": pa.bool_(),
    "int2": pa.int16(),
    "int4": pa.int32(),
    "int8": pa.int64(),
    "float4": pa.float32(),
    "float8": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}
_SESSION = (
    "SET LOCAL DateStyle = ISO; SET LOCAL TimeZone = UTC; SET LOCAL extra_float_digits = 3; "
    "SET LOCAL bytea_output = hex"
)
_LONGEST_NAME = 63


@contextmanager
def open_postgres(location: Location, for_writing: bool) -> Iterator["Postgres"]:
    url = re.sub(r"^(\w+)\+\w+", r"\1", location.resolved)
    try:
        waiting = {} if "connect_timeout" in url else {"connect_timeout": 20}
        with psycopg.connect(url, client_encoding="utf8", **waiting) as connection:  # type: ignore[arg-type]
            connection.read_only = not for_writing
            connection.execute(_SESSION)
            yield Postgres(connection)
    except psycopg.Error as error:
        raise _explained(error, location) from None


def _explained(error: psycopg.Error, location: Location) -> GapwrightError:
    """The server's own text may quote a cell, so only its code goes in the message."""
    state, detail = error.sqlstate or "", location.scrubbed(error)
    what = f"PostgreSQL refused {location} ({type(error).__name__})."
    if state == "42501" or re.search(
        "authentication failed|no password|FATAL:.*does not exist", detail
    ):
        return ResourceError(
            f"{what} Check the user, the password, the database and the grants.", detail
        )
    if state.startswith(("22", "23")):
        return DataError(
            f"{what} Check the values against the columns' types and constraints.", detail
        )
    if isinstance(error, psycopg.OperationalError) and not state.startswith(("53", "54")):
        return TransientError(
            f"The connection to {location} failed. Check that its server is up.", detail
        )
    if isinstance(error, psycopg.ProgrammingError | psycopg.NotSupportedError) or state == "25006":
        return ConfigError(
            f"{what} Check the url, the table's name, or the query, which may only read.", detail
        )
    return ResourceError(f"{what} Check the server's log.", detail)


class Postgres:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection

    def _describe(self, query: str, params: Mapping[str, str]) -> list[psycopg.Column]:
        # Preparing on the server proves that this is one statement, with each parameter a value.
        return (
            self._connection.execute(
                f"SELECT * FROM ({query}\n) AS q LIMIT 0", params, prepare=True
            ).description
            or []
        )

    def select(self, query: str, params: Mapping[str, str]) -> pa.Table:
        query = with_placeholders(query.replace("%", "%%"), lambda name: f"%({name})s")
        columns, content = self._describe(query, params), bytearray(b"")
        # COPY takes no parameters on the server, so the driver quotes them.
        bound = psycopg.ClientCursor(self._connection).mogrify(query, params)
        with self._connection.cursor().copy(
            f"COPY ({bound}\n) TO STDOUT (FORMAT csv, HEADER)"
        ) as copy:
            for row in copy:
                content += row
        labels = [str(position) for position in range(len(columns))]
        text = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(content)),
            arrow_csv.ReadOptions(column_names=labels, block_size=8 * limits.CELL_BYTES),
            arrow_csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(labels, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )[1:]
        typed = map_in_threads(
            lambda pair: _typed(*pair), zip(columns, text.columns, strict=True), len(text)
        )
        return pa.table(typed, [column.name for column in columns])

    def take_table(self, table: str) -> dict[str, pa.DataType | None] | None:
        run = self._connection.execute
        run(
            "SELECT pg_advisory_xact_lock(hashtext(%s))", [table]
        )  # Readers need not wait for this.
        if run("SELECT to_regclass(%s) IS NULL", [table]).fetchall()[0][0]:
            return None
        cascade = (
            "SELECT conrelid::regclass::text FROM pg_constraint WHERE confrelid = %s::regclass "
            "AND conrelid <> confrelid AND confdeltype IN ('c', 'n', 'd')"
        )
        for (other,) in run(cascade, [table]):
            raise ConfigError(
                f"Replacing rows of {table} would delete or change rows of {other}, through its "
                "foreign key. Write to another table, or make that key NO ACTION and deferred."
            )
        return {
            each.name: _arrow_type(each)
            for each in self._describe(f"SELECT * FROM {table}".replace("%", "%%"), {})
        }

    def create(self, table: str, columns: Mapping[str, pa.DataType]) -> None:
        for name in columns:
            if not 0 < len(name.encode()) <= _LONGEST_NAME:
                raise DataError(
                    f"PostgreSQL takes names of 1 to {_LONGEST_NAME} bytes. Rename the column "
                    f"'{name}'."
                )
        definitions = ", ".join(
            f"{quoted(name)} {_declared(each)}" for name, each in columns.items()
        )
        self._connection.execute(f"CREATE TABLE {table} ({definitions})")

    def delete(self, table: str, where: Mapping[str, str]) -> None:
        conditions = (
            " AND ".join(f"{quoted(name).replace('%', '%%')} = %s" for name in where) or "true"
        )
        self._connection.execute(
            f"DELETE FROM {table.replace('%', '%%')} WHERE {conditions}", list(where.values())
        )

    def insert(self, table: str, rows: Table) -> None:
        for column in rows:
            _refuse_nanoseconds(column)
        names = ", ".join(map(quoted, rows.columns))
        # Without its source's spellings, the table is written as plain values.
        plain = replace(rows, origin=Origin(tuple(rows.columns)))
        with self._connection.cursor().copy(
            f"COPY {table} ({names}) FROM STDIN (FORMAT csv, HEADER)"
        ) as copy:
            write_csv(plain, copy, Dialect(for_database=True))  # type: ignore[arg-type]


def _arrow_type(column: psycopg.Column) -> pa.DataType | None:
    known = psycopg.postgres.types.get(column.type_code)
    name = known.name if known and known.oid == column.type_code else ""
    if name == "numeric" and column.precision and column.precision <= 76:
        return (pa.decimal128 if column.precision <= 38 else pa.decimal256)(
            column.precision, column.scale or 0
        )
    if name.startswith("timestamp") and column.precision is not None and column.precision < 6:
        return (
            pa.timestamp("s" if column.precision < 3 else "ms", _ARROW_TYPES[name].tz)
            if column.precision in (0, 3)
            else _ARROW_TYPES[name]
        )
    return _ARROW_TYPES.get(name)


def _typed(column: psycopg.Column, text: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """A type that Arrow lacks stays in its text form, which PostgreSQL reads back the same."""
    arrow_type, is_numeric = (
        _arrow_type(column),
        column.type_code == psycopg.postgres.types["numeric"].oid,
    )
    try:
        if is_numeric:
            text = pc.if_else(pc.equal(text, "NaN"), None, text)
            if arrow_type is None:
                return (
                    parsing.decimals(text)
                    if text.null_count < len(text)
                    else text.cast(pa.decimal128(38, 0))
                )
        if arrow_type == pa.bool_():
            return pc.equal(text, "t")
        return text if arrow_type is None else text.cast(arrow_type)
    except ValueError as error:
        raise DataError(
            f"Column '{column.name}' holds a value, such as an infinite date, that no table file "
            "can. Cast the column to text in a query, or make that value NULL there.",
            str(error),
        ) from None


def _declared(arrow_type: pa.DataType) -> str:
    if pa.types.is_decimal(arrow_type):
        return f"numeric({arrow_type.precision}, {arrow_type.scale})"
    if pa.types.is_timestamp(arrow_type):
        return "timestamptz" if arrow_type.tz else "timestamp"
    if pa.types.is_binary(arrow_type) or pa.types.is_large_binary(arrow_type):
        return "bytea"
    others = {
        pa.int8(): "int2",
        pa.uint8(): "int2",
        pa.uint16(): "int4",
        pa.uint32(): "int8",
        pa.uint64(): "numeric(20, 0)",
    }
    return ({each: name for name, each in _ARROW_TYPES.items()} | others).get(arrow_type, "text")


def _refuse_nanoseconds(column: Column) -> None:
    if pa.types.is_timestamp(column.values.type) and column.values.type.unit == "ns":
        observed = column.values.filter(column.observed)
        if not observed.equals(pc.floor_temporal(observed, unit="microsecond")):
            raise DataError(
                f"'{column.name}' has nanoseconds, which PostgreSQL would round. Round them at the "
                "source, or write a file."
            )
