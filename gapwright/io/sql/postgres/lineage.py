"""Whether a PostgreSQL source reads an output's table. The server is asked, through its locks."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from gapwright.io.locations import Output, Source
from gapwright.io.sql.postgres.connection import Connection, connected, scalar
from gapwright.io.sql.postgres.reader import bound_query, table_name

_TABLES_SHARING_ROWS = """
    WITH RECURSIVE above (id) AS (
        SELECT to_regclass($1)::oid
        UNION SELECT inhparent FROM pg_inherits, above WHERE inhrelid = id
    ), below (id) AS (
        SELECT to_regclass($1)::oid
        UNION SELECT inhrelid FROM pg_inherits, below WHERE inhparent = id
    )
    SELECT id FROM (TABLE above UNION TABLE below) AS related WHERE id IS NOT NULL
"""
_CALLS_A_FUNCTION = """
    SELECT EXISTS (
        SELECT FROM pg_proc JOIN pg_language ON pg_language.oid = prolang
        WHERE (provolatile <> 'i' OR lanname NOT IN ('c', 'internal'))
            AND (pronamespace <> 'pg_catalog'::regnamespace OR proname ~ '_to_xml')
            AND strpos($1, quote_ident(proname) || '(') > 0
    )
"""
# A materialized view is read without its tables, but would lose their rows at its next refresh.
_TABLES_READ = """
    WITH RECURSIVE used (id) AS (
        SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation'
        UNION
        SELECT refobjid FROM used
        JOIN pg_rewrite ON ev_class = id AND ev_type = '1'
        JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = pg_rewrite.oid
        WHERE refclassid = 'pg_class'::regclass
    )
    TABLE used
"""


class _DatabaseIdentity(NamedTuple):
    """What tells one database from another, whichever URL leads to it."""

    oid: int
    server_started: datetime
    is_standby: bool
    system: int | None
    """Shared by a server, its standbys, and any copy that was restored from its files."""

    @classmethod
    def of(cls, connection: Connection) -> "_DatabaseIdentity":
        ((oid, started, is_standby, may_ask),) = connection.execute(
            """SELECT oid, pg_postmaster_start_time(), pg_is_in_recovery(),
                has_function_privilege('pg_control_system()', 'EXECUTE')
            FROM pg_database WHERE datname = current_database()"""
        )
        system = "SELECT system_identifier FROM pg_control_system()" if may_ask else "SELECT NULL"
        return cls(oid, started, is_standby, scalar(connection, system))

    def is_same_or_standby_of(self, other: "_DatabaseIdentity") -> bool:
        follows = self.is_standby and self.system is not None and self.system == other.system
        return self.oid == other.oid and (self.server_started == other.server_started or follows)


def reads_table(source: Source, output: Output, params: Mapping[str, str]) -> bool:
    """Whether the source reads the output's table, or one that shares its rows."""
    # One connection at a time, since a pool may have no more.
    with connected(output) as connection:
        if not (related := set(connection.execute(_TABLES_SHARING_ROWS, [table_name(output)]))):
            return False
        written = _DatabaseIdentity.of(connection)
    with connected(source) as connection:
        if not _DatabaseIdentity.of(connection).is_same_or_standby_of(written):
            return False
        # A worker's locks would be its own, and a constraint's check would lock the parent table.
        connection.execute(
            "SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL constraint_exclusion = off"
        )
        query, _ = bound_query(connection, source, params)
        plan = [line for (line,) in connection.execute(f"EXPLAIN (VERBOSE) ({query}\n)")]
        if scalar(connection, _CALLS_A_FUNCTION, "\n".join([query, *plan])):
            # A function takes its locks only when it runs.
            connection.execute(f"EXPLAIN (ANALYZE, TIMING off) ({query}\n)")
        return not related.isdisjoint(connection.execute(_TABLES_READ))
