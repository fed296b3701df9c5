"""Connecting to SQLite, running statements, and translating its errors."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from typing import Any, Literal, NamedTuple

from gapwright.errors import (
    ConfigError,
    DataError,
    GapwrightError,
    ResourceError,
    TransientError,
    explaining_os_errors,
)
from gapwright.io.locations import Location, Source
from gapwright.io.sql.transactions import OpenTransactions

_LOCK_SECONDS = 30
_WRITING = OpenTransactions[sqlite3.Connection]()


@contextmanager
def connected(
    location: Location, mode: Literal["ro", "rw", "rwc"] | None
) -> Iterator[sqlite3.Connection]:
    """Open a transaction, and commit it if the block ends well. `rwc` takes the write lock.

    Without a mode, the database is an empty one that vanishes afterwards. A writer joins the
    transaction in which this thread is already writing to the file, by whichever path.
    """
    file = location.sqlite_file
    assert file is not None
    with explaining_os_errors(f"read {location}"):
        if mode == "ro" and not file.is_file():
            raise location.address.error(
                f"There is no database at {location.url}. Correct the url."
            )
        identity = file.stat()[1:3] if mode == "rwc" else None  # Its inode and device.
    address = f"{file.as_uri()}?mode={mode}" if mode else ""
    try:
        if joined := _WRITING.get(identity):
            with _savepoint(joined):
                yield joined
            return
        connection = sqlite3.connect(address, timeout=_LOCK_SECONDS, isolation_level=None, uri=True)
        with (
            closing(connection),
            _WRITING.holding(identity, connection) if identity else nullcontext(),
        ):
            connection.execute("PRAGMA foreign_keys = OFF")  # No deletion cascades.
            connection.execute("BEGIN IMMEDIATE" if mode == "rwc" else "BEGIN")
            yield connection
            connection.execute("COMMIT")
    except sqlite3.Error as error:
        raise _translate_error(error, location) from None
    except UnicodeDecodeError:
        raise DataError(f"A name in {location} is not UTF-8. Rename it there.") from None


@contextmanager
def _savepoint(connection: sqlite3.Connection) -> Iterator[None]:
    connection.execute("SAVEPOINT joined")
    try:
        yield
    except BaseException:
        if connection.in_transaction:  # After some errors, SQLite has rolled back all of it.
            connection.execute("ROLLBACK TO joined")
        raise
    connection.execute("RELEASE joined")


def _translate_error(error: sqlite3.Error, location: Location) -> GapwrightError:
    """The error to raise for one of SQLite's, chosen by its result code."""
    code = getattr(error, "sqlite_errorname", "SQLITE_ERROR")
    name, is_source = code.removeprefix("SQLITE_"), isinstance(location, Source)
    kind: type[GapwrightError] = ResourceError
    fix = "Check the file, its permissions and the free space."
    if name.startswith(("BUSY", "LOCKED")):
        kind, fix = TransientError, "Run again when its other writer is done."
    elif name.startswith(("NOTADB", "CORRUPT")):
        fix = "The file is no SQLite database, or is damaged. Correct the url, or restore it."
    elif not is_source and name.startswith(("CONSTRAINT", "MISMATCH")):
        kind, fix = DataError, "Correct the rows, or the table's constraints."
    elif is_source and (name.startswith(("ERROR", "MISMATCH")) or name == "READONLY"):
        kind, fix = ConfigError, "Check the table's name, or the query, which may only read."
    elif name.startswith("ERROR"):
        kind, fix = ConfigError, "Check the table's name, its definition and its triggers."
    return kind(f"SQLite refused {location} ({code}). {fix}", location.scrubbed(error))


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


class AuthorizerCall(NamedTuple):
    """One thing that a statement would do, as SQLite tells its authorizer."""

    action: int
    table: str | None
    column: str | None
    database: str | None
    trigger: str | None


def explain(
    connection: sqlite3.Connection, statement: str, params: Mapping[str, str]
) -> tuple[list[AuthorizerCall], list[Any]]:
    """What a statement would reach, and its program. It is compiled, but not run."""
    accesses = []

    def note(*access: Any) -> int:
        accesses.append(AuthorizerCall(*access))
        return sqlite3.SQLITE_OK

    connection.set_authorizer(note)
    try:
        return accesses, connection.execute(f"EXPLAIN {statement}", params).fetchall()
    finally:
        connection.set_authorizer(None)
