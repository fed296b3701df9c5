"""Connecting to PostgreSQL through psycopg, and translating its errors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import psycopg
from psycopg import pq
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from gapwright.errors import ConfigError, DataError, GapwrightError, ResourceError, TransientError
from gapwright.io.environment import HOW_TO_ENCODE
from gapwright.io.locations import Location, Output, Source
from gapwright.io.sql.transactions import OpenTransactions

Connection = psycopg.Connection[Any]

_WRITING = OpenTransactions[Connection]()
_SESSION = (
    "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; SET LOCAL TimeZone = UTC; "
    "SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex"
)
_RUN_AGAIN = "Run again when the server is less busy."
_CHECK_LOGIN = "Check the user, the password, the database and the grants."
_CONNECTION_FAILED = "The connection to {} failed. Check that its server is up."
_BY_SQLSTATE: dict[tuple[str, ...], tuple[type[GapwrightError], str]] = {
    ("40001", "40P01", "55P03", "53300"): (TransientError, _RUN_AGAIN),
    ("57014", "25P03", "25P04"): (
        ResourceError,
        "It was cancelled, or ran past a time limit such as statement_timeout. Raise the limit.",
    ),
    ("42501", "28"): (ResourceError, _CHECK_LOGIN),
    ("53", "54"): (ResourceError, "It is past a limit of the server's, such as its free space."),
}
_WHEN_READING: dict[tuple[str, ...], tuple[type[GapwrightError], str]] = {
    ("22021", "22P05"): (DataError, "It holds text that is not UTF-8. Correct that there."),
    ("21", "22", "P0"): (DataError, "Check the query and its parameters against the values."),
    ("0A", "25006", "3F", "42", "08P01"): (
        ConfigError,
        "Check the table's name, or the query, which must be one statement and may only read.",
    ),
}
_WHEN_WRITING: dict[tuple[str, ...], tuple[type[GapwrightError], str]] = {
    ("23503", "23001"): (
        DataError,
        "A foreign key would be broken. Check the rows against the constraints. A key to this "
        "table must be NO ACTION and deferred, since its rows are deleted first.",
    ),
    ("22", "23"): (DataError, "Check the values against the columns' types and constraints."),
    ("09", "27", "P0"): (DataError, "A trigger raised an error. Correct the rows, or the trigger."),
    ("25006",): (ResourceError, "The server is read-only. Correct the url."),
    ("0A", "3F", "42", "55000"): (ConfigError, "Check the table's definition and its triggers."),
}
_WHEN_UPSERTING: dict[tuple[str, ...], tuple[type[GapwrightError], str]] = _WHEN_WRITING | {
    ("23503", "23001"): (
        DataError,
        "A foreign key would be broken. Check the rows against the constraints.",
    ),
}
# libpq gives only text for a failure to connect. A wrong password, an absent database and a full
# server have the same exception, flags and ping, and no SQLSTATE; only the last is worth a retry.
_TRANSIENT_TEXT = re.compile(
    "Connection refused|timeout|timed out|closed (the connection )?unexpectedly|SYSCALL|too many"
    "|connection slots|no more connections|database system is|server_login_retry"
)
_SSL_TEXT = re.compile("SSL|certificate|encryption|channel binding")


@contextmanager
def connected(location: Location, for_writing: bool = False) -> Iterator[Connection]:
    """Open a transaction, and commit it if the block ends well. Parameters are `$1`, `$2`.

    A writer joins the transaction in which this thread is already writing through the same URL.
    """
    options = _options(location)
    identity = frozenset(options.items()) if for_writing else None
    if joined := _WRITING.get(identity):
        with _translating_errors(location), joined.transaction():
            joined.execute("SET CONSTRAINTS ALL DEFERRED")  # The first write made them immediate.
            yield joined
        return
    try:
        # Behind a pooler, a named prepared statement would outlive the run and meet the next.
        connection = psycopg.connect(
            make_conninfo("", **options), prepare_threshold=None, cursor_factory=psycopg.RawCursor
        )
    except (psycopg.Error, UnicodeError) as error:
        raise _connection_error(error, options, location) from None
    offering = _WRITING.holding(identity, connection) if identity else nullcontext()
    with _translating_errors(location), connection, offering:
        connection.read_only = not for_writing
        if for_writing:  # It must see the rows of a run that it waited for.
            connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
        connection.execute(_SESSION)
        yield connection


@contextmanager
def _translating_errors(location: Location) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise translate_error(error, location) from None


def scalar(connection: Connection, query: str, *params: object) -> Any:
    """The first value of a query's first row."""
    return connection.execute(query, params).fetchall()[0][0]


def _options(location: Location) -> dict[str, Any]:
    """Parse the URL into connection options, with libpq's own parser.

    SQLAlchemy's refuses a list of hosts with ports, and misreads a socket's folder or a `+` in an
    option. libpq's complaints quote the URL, so none is passed on.
    """
    url = re.sub(r"^(\w+)\+\w+(?=://)", r"\1", location.resolved)
    try:
        options = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        options = None
    # The rest of a password with `/` or `@` would be sent out as a host's or a database's name.
    is_misread = re.match(r"\w+://(?:[^@/]*@)?+[^?]*@", url)
    ports = str((options or {}).get("port", "")).split(",")
    if options is None or is_misread or not all(map(_is_port, filter(None, ports))):
        raise location.address.error(
            f"{location.url} does not give a valid URL. Expected sqlite:///file.db, or "
            "postgresql://user@host:port/name with options that libpq knows. " + HOW_TO_ENCODE
        )
    return {"connect_timeout": 20, **options, "client_encoding": "utf8"}


def _is_port(text: str) -> bool:
    return re.fullmatch("[0-9]{1,5}", text) is not None and 0 < int(text) < 2**16


def _connection_error(
    error: Exception, options: dict[str, Any], location: Location
) -> GapwrightError:
    """Classify a failure to connect by its class, by libpq's text, and else by pinging."""
    text, detail = str(error), location.scrubbed(error)
    refused = f"PostgreSQL refused the connection to {location}."
    if not isinstance(error, psycopg.OperationalError):
        status = pq.Ping.NO_ATTEMPT
    elif isinstance(error, psycopg.errors.ConnectionTimeout):
        status = pq.Ping.NO_RESPONSE
    elif getattr(error.pgconn, "needs_password", False) or "authentication failed" in text:
        status = pq.Ping.OK
    elif _SSL_TEXT.search(text) and not re.search("SYSCALL|unexpectedly", text):
        return ResourceError(
            f"{refused} Check sslmode and the certificates against the server's SSL settings and "
            "its pg_hba.conf.",
            detail,
        )
    elif _TRANSIENT_TEXT.search(text):
        status = pq.Ping.REJECT
    else:  # A server that is up has refused for good, in whichever language it said so.
        conninfo = make_conninfo("", **options | {"connect_timeout": 5})
        status = pq.Ping(pq.PGconn.ping(conninfo.encode()))
    if status == pq.Ping.NO_ATTEMPT:
        problem = location.address.problem(f"Check the host and the options of {location.url}.")
        return ConfigError.listing([problem], detail)
    if status == pq.Ping.OK:
        return ResourceError(f"{refused} {_CHECK_LOGIN}", detail)
    return TransientError(_CONNECTION_FAILED.format(location), detail)


def translate_error(error: psycopg.Error, location: Location, what: str = "") -> GapwrightError:
    """The error to raise for a failed statement, chosen by its SQLSTATE.

    The server's text may quote a cell, so only the name of the code goes in the message.
    """
    state, detail = error.sqlstate or "", location.scrubbed(error)
    refused = f"PostgreSQL refused {what}{location} ({type(error).__name__})."
    by_role = _WHEN_READING if isinstance(location, Source) else _WHEN_WRITING
    if isinstance(location, Output) and location.is_upsert:
        by_role = _WHEN_UPSERTING
    is_fatal = error.diag.severity_nonlocalized == "FATAL"  # As a pooler's own errors are.
    for states, (kind, fix) in (_BY_SQLSTATE | ({} if is_fatal else by_role)).items():
        if state.startswith(states):
            return kind(f"{refused} {fix}", detail)
    if isinstance(error, psycopg.OperationalError) and state[:2] in ("", "08", "57"):
        return TransientError(_CONNECTION_FAILED.format(location), detail)
    return ResourceError(f"{refused} Check the server's log.", detail)
