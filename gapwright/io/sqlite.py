"""SQLite, through the standard library."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import (
    ConfigError,
    DataError,
    ResourceError,
    TransientError,
    explaining_os_errors,
)
from gapwright.io.databases import quoted
from gapwright.io.locations import Location
from gapwright.io.loose_values import column_of
from gapwright.table import Table
from gapwright.table.formatting import as_text

_SECONDS_TO_WAIT_FOR_A_LOCK = 30


@contextmanager
def open_sqlite(location: Location, for_writing: bool) -> Iterator["Sqlite"]:
    file = location.sqlite_file
    assert file is not None
    if for_writing:
        with explaining_os_errors(f"write {location}"):
            file.parent.mkdir(parents=True, exist_ok=True)
    elif not file.is_file():
        raise location.address.error(f"There is no database at {location.url}. Correct the url.")
    address = f"{file.as_uri()}?mode={'rwc' if for_writing else 'ro'}"
    try:
        with closing(
            sqlite3.connect(
                address, timeout=_SECONDS_TO_WAIT_FOR_A_LOCK, isolation_level=None, uri=True
            )
        ) as connection:
            connection.execute("BEGIN IMMEDIATE" if for_writing else "BEGIN")
            yield Sqlite(connection)
            connection.execute("COMMIT")
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorname", "SQLITE_ERROR")
        kind, fix = ResourceError, "Check the file, its permissions and the free space."
        if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            kind, fix = TransientError, "Run again when its other writer is done."
        elif code.startswith(("SQLITE_CONSTRAINT", "SQLITE_MISMATCH")):
            kind, fix = DataError, "Correct the rows, or the table's constraints."  # type: ignore[assignment]
        elif code == "SQLITE_ERROR" or (code == "SQLITE_READONLY" and not for_writing):
            kind, fix = ConfigError, "Check the table's name, or the query, which may only read."  # type: ignore[assignment]
        raise kind(f"SQLite refused {location} ({code}). {fix}", location.scrubbed(error)) from None


class Sqlite:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._turns_text_into_numbers: set[str] = set()

    def select(self, query: str, params: Mapping[str, str]) -> pa.Table:
        cursor = self._connection.execute(query, dict(params))
        names, rows = [each[0] for each in cursor.description or ()], cursor.fetchall()
        cells = zip(*rows, strict=True) if rows else [()] * len(names)
        columns = [column_of(name, list(own)) for name, own in zip(names, cells, strict=True)]
        return pa.table(columns, names)

    def take_table(self, table: str) -> dict[str, pa.DataType | None] | None:
        described = self._connection.execute(f"PRAGMA table_info({table})").fetchall()
        self._turns_text_into_numbers = {
            name for _, name, declared, *_ in described if _is_numeric(declared)
        }
        return {
            name: pa.float64() if _is_real(declared) else None
            for _, name, declared, *_ in described
        } or None

    def create(self, table: str, columns: Mapping[str, pa.DataType]) -> None:
        definitions = ", ".join(
            f"{quoted(name)} {_declared(each)}" for name, each in columns.items()
        )
        self._connection.execute(f"CREATE TABLE {table} ({definitions})")

    def delete(self, table: str, where: Mapping[str, str]) -> None:
        conditions = " AND ".join(f"{quoted(name)} = ?" for name in where) or "1"
        values = [
            {"true": 1, "false": 0}.get(value, value)
            if name in self._turns_text_into_numbers
            else value
            for name, value in where.items()
        ]
        self._connection.execute(f"DELETE FROM {table} WHERE {conditions}", values)

    def insert(self, table: str, rows: Table) -> None:
        for column in rows:
            if column.name in self._turns_text_into_numbers and _would_lose_as_numbers(
                column.values
            ):
                raise DataError(
                    f"The column '{column.name}' of {table} is numeric, and would change values "
                    "such as 007, or those with many digits. Make that column TEXT."
                )
        names, marks = ", ".join(map(quoted, rows.columns)), ", ".join("?" * len(rows.columns))
        cells = zip(*(_bound(column.values) for column in rows), strict=True)
        # A table's own ON CONFLICT clause could otherwise drop rows without a word.
        self._connection.executemany(
            f"INSERT OR ABORT INTO {table} ({names}) VALUES ({marks})", cells
        )


def _declared(arrow_type: pa.DataType) -> str:
    """Text holds exactly what SQLite's numbers cannot: decimals, unsigned 64 bits, and times."""
    if pa.types.is_boolean(arrow_type) or (
        pa.types.is_integer(arrow_type) and arrow_type != pa.uint64()
    ):
        return "INTEGER"
    if pa.types.is_floating(arrow_type):
        return "REAL"
    return (
        "BLOB" if pa.types.is_binary(arrow_type) or pa.types.is_large_binary(arrow_type) else "TEXT"
    )


def _bound(values: pa.Array) -> list[Any]:
    return list((as_text(values) if _declared(values.type) == "TEXT" else values).to_pylist())


def _is_numeric(declared: str) -> bool:
    """By SQLite's rules of affinity."""
    return "INT" in declared.upper() or not (
        declared == "" or any(word in declared.upper() for word in ("CHAR", "CLOB", "TEXT", "BLOB"))
    )


def _is_real(declared: str) -> bool:
    return "INT" not in declared.upper() and any(
        word in declared.upper() for word in ("REAL", "FLOA", "DOUB")
    )


def _would_lose_as_numbers(values: pa.Array) -> bool:
    if _declared(values.type) != "TEXT":
        return False
    return bool(
        pc.match_substring_regex(as_text(values), r"^(0\d+|\+\d+|-?(\d\.?){16,})$").true_count
    )
