"""The rows of a PostgreSQL table that have an upsert's keys."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
import psycopg
import pyarrow as pa

from gapwright.errors import DataError, TransientError
from gapwright.io.sql.output_tables import OutputTable, UpsertPlan
from gapwright.io.sql.postgres import guards
from gapwright.io.sql.postgres.comparison import selected_column
from gapwright.io.sql.postgres.connection import scalar
from gapwright.io.sql.postgres.copying import copy_in
from gapwright.io.sql.postgres.reader import copy_out, literal
from gapwright.io.sql.postgres.types import PostgresType
from gapwright.io.sql.postgres.writer import PostgresTable
from gapwright.io.sql.statements import equal_columns, every_nth, quoted, temporary_name
from gapwright.table import Column, Kind, Rows, Table

# Whether each index that finds a key at once, by its columns' own equality, is unique: it is
# unique and within the key, or else starts with the whole key.
_KEY_INDEXES = """
    SELECT indisunique AND indnkeyatts = shared FROM pg_index, LATERAL (
        SELECT count(*) AS shared
        FROM unnest(indkey, indcollation) WITH ORDINALITY AS part (number, collation_id, place)
        JOIN pg_attribute ON (attrelid, attnum, attcollation) = (indrelid, number, collation_id)
        WHERE attname = ANY ($2::name[]) AND place <= cardinality($2::name[])
    ) AS parts
    WHERE indrelid = $1::oid AND indisvalid AND indpred IS NULL
        AND (indisunique AND indnkeyatts = shared OR shared = cardinality($2::name[]))
        AND (SELECT amname IN ('btree', 'hash') FROM pg_class JOIN pg_am ON pg_am.oid = relam
            WHERE pg_class.oid = indexrelid)
"""
_REFERS_TO_ITSELF = """
    SELECT EXISTS (SELECT FROM pg_constraint WHERE conrelid = $1::oid AND confrelid = $1::oid)
"""
_LOOKUPS_ONLY = ("enable_hashjoin", "enable_mergejoin", "jit")


class PostgresKeyedRows:
    """`KeyedRows` in PostgreSQL. Its temporary tables go with the transaction, for a pooler."""

    def __init__(self, stored: PostgresTable, key: Sequence[str]) -> None:
        self._stored, self._key = stored, key
        self._connection, self._run = stored.connection, stored.connection.execute
        self._position = temporary_name()
        self._keys = self._temporary_table(key)
        self._joined = f"{self._keys} AS staged JOIN {stored.name} AS stored ON "
        self._joined += equal_columns(key, "stored", "staged")
        are_unique = [each for (each,) in self._run(_KEY_INDEXES, [stored.oid, list(key)])]
        self._is_indexed = bool(are_unique)
        self._own_keys, self._may_collide, self._has_other_spellings = list[Column](), True, False
        if stored.for_writing and not (any(are_unique) or stored.triggers.is_foreign_table):
            # Nothing else would keep another program from adding one of the keys meanwhile.
            self._run(f"LOCK TABLE {stored.name} IN SHARE ROW EXCLUSIVE MODE")

    def _temporary_table(self, names: Sequence[str]) -> str:
        """Create a table for rows' positions and these columns, in their types and collations."""
        name = f"pg_temp.{temporary_name()}"
        self._run(
            f"CREATE TEMP TABLE {name} ON COMMIT DROP AS SELECT {', '.join(map(quoted, names))}, "
            f"0::bigint AS {self._position} FROM {self._stored.name} WITH NO DATA"
        )
        return name

    @contextmanager
    def _using_the_index(self) -> Iterator[None]:
        """The planner would rather scan a table of fifty times the keys than look each one up."""
        if not self._is_indexed:
            yield
            return
        names = list(_LOOKUPS_ONLY)
        query = "SELECT array_agg(current_setting(name)) FROM unnest($1::text[]) AS name"
        before = scalar(self._connection, query, names)
        setting = "SELECT set_config(n, v, true) FROM unnest($1::text[], $2::text[]) AS t (n, v)"
        self._run(setting, [names, ["off"] * len(names)])
        yield
        self._run(setting, [names, before])

    def _copy(self, target: str, table: Table, positions: Rows) -> None:
        numbered = table.with_columns([Column(self._position, Kind.INTEGER, pa.array(positions))])
        types = self._stored.types | {self._position: PostgresType("bigint", "bigint", "N")}
        copy_in(self._connection, target, numbered, types, self._stored.output)

    def stage(self, keys: Table, positions: Rows) -> None:
        if self._own_keys:
            self._has_other_spellings = True
        else:
            self._own_keys = list(keys)
            self._may_collide = not all(
                pa.types.is_integer(each.values.type) and self._stored.is_exact(each, keys)
                for each in keys
            )
        self._copy(self._keys, keys, positions)
        if not self._is_indexed:
            self._run(f"ANALYZE {self._keys}")

    def first_equal_keys(self) -> tuple[int, int] | None:
        if not self._may_collide:
            return None
        return self._run(
            f"SELECT min({self._position}), max({self._position}) FROM {self._keys} "
            f"GROUP BY {', '.join(map(quoted, self._key))} HAVING count(*) > 1 ORDER BY 1 LIMIT 1"
        ).fetchone()

    def texts_between(
        self, name: str, least: str, most: str, others: Sequence[str]
    ) -> Iterator[pa.Array]:
        bounds = " AND ".join(literal(self._connection, each) for each in (least, most))
        query = f"SELECT DISTINCT {quoted(name)}::text FROM {self._stored.name} "
        query += f"WHERE {quoted(name)} BETWEEN {bounds}"
        if shared := ", ".join(map(quoted, others)):
            query += f" AND ({shared}) IN (SELECT {shared} FROM {self._keys})"
        with psycopg.RawServerCursor(self._connection, temporary_name()) as cursor:
            cursor.execute(query)
            while batch := cursor.fetchmany(100_000):
                yield pa.array([text for (text,) in batch], pa.large_string())

    def _select(
        self, alias: str, columns: Sequence[Column], rest: str
    ) -> tuple[Rows, list[pa.Array]]:
        """The staged positions in order, and these columns of the table that has the alias."""
        types = self._stored.types
        names = [f"{alias}.{selected_column(each, types[each.name])}" for each in columns]
        query = f"SELECT {', '.join([self._position, *names])} FROM {rest}"
        with self._using_the_index():
            positions, *cells = copy_out(self._connection, query, len(names) + 1)
        rows = np.asarray(positions.cast(pa.int64()), np.intp)
        order = np.argsort(rows, kind="stable")
        return rows[order], [each.take(order) for each in cells]

    def find(self, columns: Sequence[Column]) -> tuple[Rows, list[pa.Array]]:
        # Cells that decide are locked, which waits for any other writer and gives its version.
        lock = " FOR NO KEY UPDATE OF stored" * bool(columns and self._stored.for_writing)
        return self._select("stored", columns, self._joined + lock)

    def staged_keys(self, rows: Rows) -> list[pa.Array]:
        # Each row's own spelling was staged first.
        positions, cells = self._select("staged", self._own_keys, f"{self._keys} AS staged")
        return [each.take(positions.searchsorted(rows)) for each in cells]

    def write(self, table: Table, plan: UpsertPlan) -> None:
        stored, triggers = self._stored, self._stored.triggers
        if len(plan.superseded):
            self._run(
                f"DELETE FROM {self._keys} WHERE {self._position} IN (SELECT unnest($1::bigint[]))",
                [f"{{{','.join(map(str, plan.superseded.tolist()))}}}"],
            )
        is_watched = triggers.exist or guards.has_referential_actions(self._connection, stored.oid)
        changes = guards.RowChanges(self._connection, stored.oid, stored.output, is_watched)
        self._run("SET CONSTRAINTS ALL DEFERRED")
        # An update may free a unique value for a new row, or refer to a new row as its parent.
        inserts_first = scalar(self._connection, _REFERS_TO_ITSELF, stored.oid)
        if inserts_first:
            self._insert(table, plan)
        with changes.allowing_only_inserts():
            updated = self._update(table, plan.updated)
        if not inserts_first:
            self._insert(table, plan)
        with changes.allowing_only_inserts() if triggers.are_deferred_on_update else nullcontext():
            self._run("SET CONSTRAINTS ALL IMMEDIATE")
        changes.refuse_more_than_upserted(updated, len(plan.inserted))

    def _insert(self, table: Table, plan: UpsertPlan) -> None:
        if not len(plan.inserted):
            return
        try:
            with self._connection.transaction():
                self._stored.insert(table.take(plan.inserted))
        except DataError:
            if self.count_rows() > len(plan.updated):
                raise self._other_writer_error() from None
            raise

    def _other_writer_error(self) -> TransientError:
        return TransientError(
            f"Another program added or removed some of these keys in {self._stored.output} "
            "meanwhile, so nothing was published. Run again."
        )

    def _update(self, table: Table, rows: Rows) -> int:
        """Write these rows over the stored ones. Returns how many the server updated."""
        stored = self._stored
        # A key of text is set too, since the stored one may be equal but spelled otherwise.
        names = [
            name
            for name, each in stored.columns.items()
            if name in table.columns
            and not (each.is_generated or each.is_identity)
            and (name not in self._key or each.keeps_text)
        ]
        if not (names and len(rows)):
            return 0
        changed = table.only([*names, *self._key]).take(rows)
        values = self._temporary_table(list(changed.columns))
        self._copy(values, changed, rows)
        statement = (
            f"UPDATE {stored.name} AS stored "
            f"SET {', '.join(f'{quoted(name)} = new.{quoted(name)}' for name in names)} "
        )
        if self._has_other_spellings:
            self._run(
                f"ANALYZE {self._keys}, {values}; CREATE INDEX ON {values} ({self._position})"
            )
            statement += (
                f"FROM {self._keys} AS staged JOIN {values} AS new USING ({self._position})"
            )
        else:
            statement += f"FROM {values} AS new"
        alias = "staged" if self._has_other_spellings else "new"
        statement += f" WHERE {equal_columns(self._key, 'stored', alias)}"
        # A trigger's own queries need every kind of join.
        with nullcontext() if stored.triggers.exist else self._using_the_index():
            updated = self._run(statement).rowcount
        if updated < len(rows) and not stored.has_triggers:
            raise self._other_writer_error()
        return updated

    def count_rows(self) -> int:
        with self._using_the_index():
            return int(scalar(self._connection, f"SELECT count(*) FROM {self._joined}"))

    def read_back(self, table: Table, share: float = 1, seed: int = 0) -> list[pa.Array]:
        rest = f"{self._joined} WHERE {every_nth(self._position, share, seed)}"
        return self._select("stored", list(table), rest)[1]

    def scratch_copy(self, table: Table) -> AbstractContextManager[OutputTable | None]:
        return self._stored.scratch_copy(table)
