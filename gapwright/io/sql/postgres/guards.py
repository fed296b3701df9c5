"""Whether a PostgreSQL table can be replaced, and without a change to any other row."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from gapwright.errors import ResourceError
from gapwright.io.locations import Output
from gapwright.io.sql.output_tables import side_effect_error
from gapwright.io.sql.postgres.connection import Connection, scalar
from gapwright.io.sql.postgres.reader import name_parts

MAX_NAME_BYTES = 63

_KINDS = {"v": "a view", "m": "a materialized view", "S": "a sequence", "c": "a type"}
_TREE = "(SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid))"
# A table's key to itself stays inside a partition if it pairs each of its columns with itself.
_CASCADING_KEYS = f"""
    SELECT conrelid::regclass::text, conrelid IN {_TREE}, ARRAY(
        SELECT own.attname::text FROM unnest(conkey, confkey) AS key (own, other)
        JOIN pg_attribute AS own ON (own.attrelid, own.attnum) = (conrelid, key.own)
        JOIN pg_attribute AS other ON (other.attrelid, other.attnum) = (confrelid, key.other)
        WHERE own.attname = other.attname
    )
    FROM pg_constraint WHERE confrelid IN {_TREE} AND confdeltype IN ('c', 'n', 'd')
"""
_CHANGES = f"""
    SELECT relid IN {_TREE}, relid::regclass::text, n_tup_ins, n_tup_upd, n_tup_del,
        (relid IN (
            SELECT relation FROM pg_locks
            WHERE pid = pg_backend_pid() AND mode = 'AccessExclusiveLock' AND relation IS NOT NULL
        ))::integer
    FROM pg_stat_xact_user_tables WHERE schemaname !~ '^pg_temp'
"""


def refuse_bad_name(output: Output) -> None:
    """Stop if PostgreSQL would truncate the name of the table or its schema."""
    if not all(0 < len(each.encode()) <= MAX_NAME_BYTES for each in name_parts(output)):
        raise output.address.error(
            f"PostgreSQL takes names of 1 to {MAX_NAME_BYTES} bytes, and would cut a longer one to "
            "what may be another table's. Shorten the name of the table or its schema."
        )


def refuse_standby(connection: Connection, output: Output) -> None:
    """Stop if the server is a read-only standby."""
    if scalar(connection, "SELECT pg_is_in_recovery()"):
        raise ResourceError(f"{output.url} is a read-only standby. Name the primary server.")


def refuse_uncreatable(connection: Connection, output: Output) -> None:
    """Stop unless the schema exists and the user may create a table in it."""
    schema = [None, *name_parts(output)][-2]
    found = connection.execute(
        """SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace
        WHERE nspname = coalesce($1, current_schema())""",
        [schema],
    ).fetchone()
    if found is None:
        raise output.address.error(
            f"There is no schema in which to create {output.table}. Create it, or name one that "
            "the user may use, as in schema.name."
        )
    if not found[0]:
        raise ResourceError(
            f"The user may not create {output}. Grant it CREATE on the schema, or create the table."
        )


def refuse_irreplaceable(connection: Connection, oid: int, output: Output) -> None:
    """Stop unless it is a table whose rows the user may all see and replace."""
    ((kind, has_row_security, *rights),) = connection.execute(
        """SELECT relkind::text, row_security_active(oid), has_any_column_privilege(oid, 'SELECT'),
            has_any_column_privilege(oid, 'INSERT'),
            CASE WHEN $2 THEN has_any_column_privilege(oid, 'UPDATE')
                ELSE has_table_privilege(oid, 'DELETE') END
        FROM pg_class WHERE oid = $1::oid""",
        [oid, output.is_upsert],
    )
    if kind not in "rpf":
        raise output.address.error(
            f"{output.table} is {_KINDS.get(kind, 'an index')}, which has no rows of its own to "
            "replace. Name a table."
        )
    if output.replace is None:  # That is the first thing to say.
        return
    needed = zip(
        ("SELECT", "INSERT", "UPDATE" if output.is_upsert else "DELETE"), rights, strict=True
    )
    if lacking := ", ".join(right for right, is_granted in needed if not is_granted):
        raise ResourceError(f"The user may not replace {output}. Grant it {lacking} on the table.")
    if has_row_security:
        raise ResourceError(
            f"{output.table} has row-level security, which may hide rows that must be replaced. "
            "Write as a user that it does not apply to, such as one with BYPASSRLS."
        )
    _refuse_cascades(connection, oid, output)


def _refuse_cascades(connection: Connection, oid: int, output: Output) -> None:
    """Stop if a deletion would reach other rows, by inheritance or a foreign key."""
    for (child,) in connection.execute(
        """SELECT oid::regclass::text FROM pg_inherits JOIN pg_class ON oid = inhrelid
        WHERE inhparent = $1::oid AND NOT relispartition""",
        [oid],
    ):
        detail = f"It would reach rows of {child}."
        raise side_effect_error(output, "inheritance", "detach its children", detail)
    if output.is_upsert:  # It deletes nothing, and `RowChanges` sees what its updates reach.
        return
    partition = {name.strip().casefold() for name in output.partition}
    for other, is_own, shared in connection.execute(_CASCADING_KEYS, [oid]):
        if not is_own or partition - {name.strip().casefold() for name in shared}:
            fix, detail = "make that key NO ACTION and deferred", f"It would reach rows of {other}."
            raise side_effect_error(output, "a foreign key", fix, detail)


def refuse_without_temporary_tables(connection: Connection, output: Output) -> None:
    """Stop unless the user may create the temporary tables in which an upsert stages its rows."""
    if not may_create_temporary_tables(connection):
        raise ResourceError(
            f"An upsert into {output} needs temporary tables, which the user may not create. Grant "
            "it TEMPORARY on the database."
        )


def may_create_temporary_tables(connection: Connection) -> bool:
    return bool(scalar(connection, "SELECT has_database_privilege(current_database(), 'TEMP')"))


def has_referential_actions(connection: Connection, oid: int) -> bool:
    """Whether a foreign key changes its own rows when those of this table change."""
    query = f"""SELECT count(*) > 0 FROM pg_constraint WHERE confrelid IN {_TREE}
        AND (confupdtype IN ('c', 'n', 'd') OR confdeltype IN ('c', 'n', 'd'))"""
    return bool(scalar(connection, query, oid))


class Triggers(NamedTuple):
    """What else happens when a table's rows are replaced."""

    exist: bool
    """True of rules too."""
    are_deferred_on_delete: bool
    are_deferred_on_update: bool
    is_foreign_table: bool
    """Its own server may have triggers that cannot be seen from here."""

    @classmethod
    def of(cls, connection: Connection, oid: int) -> "Triggers":
        query = f"""
            SELECT count(*) > 0 OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class IN {_TREE}),
                bool_or(tginitdeferred AND tgtype & 8 > 0) IS TRUE,
                bool_or(tginitdeferred AND tgtype & 16 > 0) IS TRUE,
                (SELECT relkind = 'f' FROM pg_class WHERE oid = $1::oid)
            FROM pg_trigger WHERE tgrelid IN {_TREE} AND NOT tgisinternal"""
        return cls(*connection.execute(query, [oid]).fetchall()[0])


class RowChanges:
    """What triggers and rules do, as the server counts it for the transaction."""

    def __init__(self, connection: Connection, oid: int, output: Output, is_needed: bool) -> None:
        self._connection, self._oid, self._output = connection, oid, output
        self._is_needed = is_needed
        self._at_start = self._counts()

    def _counts(self) -> Counter[tuple[str | None, str]]:
        """Changed rows by table and kind of change. The output and its partitions are None."""
        counts: Counter[tuple[str | None, str]] = Counter()
        if self._is_needed:
            for is_own, name, *numbers in self._connection.execute(_CHANGES, [self._oid]):
                kinds = ("insert", "update", "delete", "truncate")
                for kind, number in zip(kinds, numbers, strict=True):
                    counts[None if is_own else name, kind] += number
        return counts

    @contextmanager
    def allowing_only_inserts(self) -> Iterator[None]:
        """Stop if the block updates or deletes other rows. It may log a deletion."""
        before = self._counts()
        yield
        for table, kind in self._counts() - before:
            is_outside = table is not None or (self._output.partition and kind == "update")
            if is_outside and kind != "insert":
                raise self._error(f"It would {kind} rows of {table or self._output.table}.")

    def refuse_more_than(self, deleted: int, inserted: int) -> None:
        """Stop if more rows than these came or went, and so outside the partition."""
        changes = self._counts() - self._at_start
        is_more = changes[None, "delete"] > deleted or changes[None, "insert"] > inserted
        if self._output.partition and is_more:
            raise self._error("It adds or deletes rows of its own.")

    def refuse_more_than_upserted(self, updated: int, inserted: int) -> None:
        """Stop if more rows than these changed. Changing partition deletes and inserts a row."""
        changes = self._counts() - self._at_start
        moved = changes[None, "delete"]
        is_more = changes[None, "update"] + moved > updated
        if is_more or changes[None, "insert"] > inserted + moved or changes[None, "truncate"]:
            raise self._error("It adds, updates or deletes rows of its own.")

    def _error(self, detail: str) -> Exception:
        cause = (
            "a trigger, a rule or a foreign key"
            if self._output.is_upsert
            else "a trigger or a rule"
        )
        return side_effect_error(self._output, cause, "drop that", detail)
