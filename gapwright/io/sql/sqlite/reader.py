"""Opening and reading an SQLite database, through the standard library."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any, Literal, NamedTuple

import pyarrow as pa

from gapwright.errors import (
    ConfigError,
    DataError,
    GapwrightError,
    ResourceError,
    TransientError,
    explaining_os_errors,
)
from gapwright.io.locations import Location, Output, Source
from gapwright.io.sql.sqlite.values import column_of
from gapwright.io.sql.statements import quoted
from gapwright.table import Origin

_SECONDS_TO_WAIT_FOR_A_LOCK = 30


@contextmanager
def connected(
    location: Location, mode: Literal["ro", "rw", "rwc"] | None
) -> Iterator[sqlite3.Connection]:
    """One transaction, which is committed if the block ends well. `rwc` takes the write lock.

    Without a mode, the database is an empty one that vanishes afterwards.
    """
    file = location.sqlite_file
    assert file is not None
    with explaining_os_errors(f"read {location}"):
        if mode == "ro" and not file.is_file():
            raise location.address.error(
                f"There is no database at {location.url}. Correct the url."
            )
    address = f"{file.as_uri()}?mode={mode}" if mode else ""
    try:
        with closing(
            sqlite3.connect(
                address, timeout=_SECONDS_TO_WAIT_FOR_A_LOCK, isolation_level=None, uri=True
            )
        ) as connection:
            connection.execute("PRAGMA foreign_keys = OFF")  # No deletion cascades.
            connection.execute("BEGIN IMMEDIATE" if mode == "rwc" else "BEGIN")
            yield connection
            connection.execute("COMMIT")
    except sqlite3.Error as error:
        raise _explained(error, location) from None
    except UnicodeDecodeError:
        raise DataError(f"A name in {location} is not UTF-8. Rename it there.") from None


def _explained(error: sqlite3.Error, location: Location) -> GapwrightError:
    code, is_source = (
        getattr(error, "sqlite_errorname", "SQLITE_ERROR"),
        isinstance(location, Source),
    )
    kind: type[GapwrightError] = ResourceError
    fix = "Check the file, its permissions and the free space."
    if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        kind, fix = TransientError, "Run again when its other writer is done."
    elif code.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
        fix = "The file is no SQLite database, or is damaged. Correct the url, or restore it."
    elif code.startswith(("SQLITE_CONSTRAINT", "SQLITE_MISMATCH")) and not is_source:
        kind, fix = DataError, "Correct the rows, or the table's constraints."
    elif is_source and code.startswith(("SQLITE_ERROR", "SQLITE_MISMATCH")) | (
        code == "SQLITE_READONLY"
    ):
        kind, fix = ConfigError, "Check the table's name, or the query, which may only read."
    elif code.startswith("SQLITE_ERROR"):
        kind, fix = ConfigError, "Check the table's name, its definition and its triggers."
    return kind(f"SQLite refused {location} ({code}). {fix}", location.scrubbed(error))


def _query(source: Source) -> str:
    return (source.query or f"SELECT * FROM {quoted(source.table or '')}").strip().rstrip(";")


def read(source: Source, params: Mapping[str, str]) -> tuple[pa.Table, Origin]:
    with connected(source, "ro") as connection:
        names, cells = fetch_columns(connection, _query(source), params)
    columns = [column_of(name, own) for name, own in zip(names, cells, strict=True)]
    held = {name: own for name, (_, own) in zip(names, columns, strict=True) if own is not None}
    arrow = pa.table([values for values, _ in columns], names)
    return arrow, Origin((), held=held, has_dates_as_text=True)


def fetch_columns(
    connection: sqlite3.Connection, query: str, params: Mapping[str, str] | Sequence[Any]
) -> tuple[list[str], list[list[Any]]]:
    """The name and the cells of each column."""
    cursor = connection.execute(query, params)
    names = [each[0] for each in cursor.description or ()]
    try:
        rows = cursor.fetchall()
    except sqlite3.OperationalError as error:
        if not hasattr(error, "sqlite_errorname"):  # Python's own, from decoding a cell.
            connection.text_factory = _decoded
            _refuse_undecoded(names, connection.execute(query, params))
        raise
    return names, [[row[position] for row in rows] for position in range(len(names))]


def _decoded(cell: bytes) -> str | UnicodeDecodeError:
    try:
        return cell.decode()
    except UnicodeDecodeError as error:
        return error


def _refuse_undecoded(names: list[str], rows: sqlite3.Cursor) -> None:
    for number, row in enumerate(rows, start=1):
        for name, cell in zip(names, row, strict=True):
            if isinstance(cell, UnicodeDecodeError):
                raise DataError(
                    f"Column '{name}' holds text that is not UTF-8, first in row {number}. Correct "
                    "it in the database, or cast the column to BLOB in a query.",
                    f"The value is {cell.object[:200]!r}.",
                )


class Access(NamedTuple):
    """One thing that a statement would do, as SQLite tells its authorizer."""

    action: int
    table: str | None
    column: str | None
    database: str | None
    trigger: str | None


def explain(
    connection: sqlite3.Connection, statement: str, params: Mapping[str, str]
) -> tuple[list[Access], list[Any]]:
    """What a statement would reach, and its program. It is compiled, but not run."""
    accesses = []

    def note(*access: Any) -> int:
        accesses.append(Access(*access))
        return sqlite3.SQLITE_OK

    connection.set_authorizer(note)
    try:
        return accesses, connection.execute(f"EXPLAIN {statement}", params).fetchall()
    finally:
        connection.set_authorizer(None)


def reads_table(source: Source, output: Output, params: Mapping[str, str]) -> bool:
    """Whether the source reads the output's table, given that they are in one file."""
    with connected(source, "ro") as connection:
        own = "SELECT tbl_name, rootpage FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE"
        found = connection.execute(own, [str(output.table)]).fetchall()
        accesses, program = explain(connection, _query(source), params)
    names, pages = {name for name, _ in found}, {page for _, page in found}
    # The authorizer is not told of a table that is only joined by USING, or only counted.
    return any(each.table in names and each.column for each in accesses) or any(
        opcode in ("OpenRead", "ReopenIdx") and page in pages for _, opcode, _, page, *_ in program
    )
