"""The rows of an SQLite table that have an upsert's keys."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from gapwright.io.sql.output_tables import OutputTable, UpsertPlan
from gapwright.io.sql.sqlite.connection import fetch_columns
from gapwright.io.sql.sqlite.guards import ChildRows, refuse_trigger_side_effects, trigger_error
from gapwright.io.sql.sqlite.values import other_storage_class, values_or_text
from gapwright.io.sql.sqlite.writer import SqliteTable
from gapwright.io.sql.statements import equal_columns, every_nth, quoted, temporary_name
from gapwright.io.upsert.keys import has_spellings
from gapwright.table import Column, Rows, Table

_EQUAL_TO_A = {"NOCASE": "A", "RTRIM": "a "}
"""What each collation but BINARY holds equal to `a`."""


class SqliteKeyedRows:
    """`KeyedRows` in SQLite."""

    def __init__(self, stored: SqliteTable, key: Sequence[str]) -> None:
        self._stored, self._key = stored, key
        self._connection, self._run = stored.connection, stored.connection.execute
        self._keys, self._position = temporary_name(), temporary_name()
        self._collations = {name: self._collation(name) for name in key}
        self._untyped = [name for name in key if stored.columns[name].affinity == "BLOB"]
        self._locator = self._locating_columns()
        self._own_keys, self._respelled = list[str](), list[str]()
        self._found, self._locations = np.empty(0, np.intp), list[list[Any]]()
        columns = ", ".join(
            f"{quoted(name)} {stored.columns[name].affinity} COLLATE {collation}"
            for name, collation in self._collations.items()
        )
        self._run(f"CREATE TEMP TABLE {self._keys} ({columns}, {self._position} INTEGER)")
        self._run(f"CREATE INDEX {temporary_name()} ON {self._keys} ({self._listed(key)})")
        # CROSS JOIN fixes the outer loop: each key is looked up, or else the table is scanned once.
        tables = [f"{self._keys} AS staged", f"{stored.name} AS stored"]
        self._joined = " CROSS JOIN ".join(tables if self._is_indexed() else tables[::-1])
        self._joined += f" ON {equal_columns(key, 'stored', 'staged')}"

    @staticmethod
    def _listed(names: Sequence[str], prefix: str = "") -> str:
        return ", ".join(prefix + quoted(name) for name in names)

    def _collation(self, name: str) -> str:
        """A column's collation, which no pragma tells, but a UNION takes from its first SELECT."""
        query = f"SELECT {quoted(name)} FROM {self._stored.name} WHERE 0 UNION VALUES ('a'), (?)"
        for collation, text in _EQUAL_TO_A.items():
            if len(self._run(query, [text]).fetchall()) == 1:
                return collation
        return "BINARY"

    def _is_indexed(self) -> bool:
        """Whether SQLite can find a key by an index that is unique, or has all its columns."""
        if any(self._stored.columns[name].is_rowid for name in self._key):
            return True
        indexes = 'SELECT name, "unique" FROM pragma_index_list(?) WHERE NOT partial'
        for index, is_unique in self._run(indexes, [str(self._stored.output.table)]).fetchall():
            query = "SELECT name, upper(coll) FROM pragma_index_xinfo(?) WHERE key ORDER BY seqno"
            parts, wanted = self._run(query, [index]).fetchall(), set(self._collations.items())
            if set(parts[: len(wanted)]) == wanted or (is_unique and set(parts) <= wanted):
                return True
        return False

    def _locating_columns(self) -> list[str]:
        """What finds a stored row at once: its rowid, or the primary key of a table without."""
        stored = self._stored
        if any(row[4] for row in self._run(f"PRAGMA table_list({stored.name})")):
            return [row[1] for row in self._run(f"PRAGMA table_info({stored.name})") if row[5]]
        taken = {name.lower() for name in stored.columns}
        aliases = [name for name in ("rowid", "_rowid_", "oid") if name not in taken]
        return aliases[:1] or list(self._key)

    def stage(self, keys: Table, positions: Rows) -> None:
        if not self._own_keys:
            self._own_keys = list(keys.columns)
            self._respelled = [
                each.name
                for each in keys
                if self._collations[each.name] != "BINARY"
                or each.name in self._untyped
                or has_spellings(each.arrow_type)
            ]
        names, marks = self._listed(list(keys.columns)), "?, " * len(keys.columns)
        statement = f"INSERT INTO {self._keys} ({names}, {self._position}) VALUES ({marks}?)"
        self._stored.run_for_each(statement, keys, [positions.tolist()])

    def first_equal_keys(self) -> tuple[int, int] | None:
        pair: tuple[int, int] | None = self._run(
            f"SELECT min({self._position}), max({self._position}) FROM {self._keys} "
            f"GROUP BY {self._listed(self._key)} HAVING count(*) > 1 ORDER BY 1 LIMIT 1"
        ).fetchone()
        return pair

    def texts_between(
        self, name: str, least: str, most: str, others: Sequence[str]
    ) -> Iterator[pa.Array]:
        query = f"SELECT DISTINCT {quoted(name)} FROM {self._stored.name} "
        query += f"WHERE {quoted(name)} BETWEEN ? AND ?"
        if shared := self._listed(others):
            query += f" AND ({shared}) IN (SELECT DISTINCT {shared} FROM {self._keys})"
        cursor = self._run(query, [least, most])
        while batch := cursor.fetchmany(100_000):
            yield pa.array([text for (text,) in batch], pa.large_string())

    def _select(self, names: str, rest: str) -> tuple[Rows, list[list[Any]]]:
        """The staged positions in order, and these cells beside them."""
        query = f"SELECT {self._position}, {names} FROM {rest} ORDER BY 1, staged._rowid_"
        positions, *cells = fetch_columns(self._connection, query, ())[1]
        return np.array(positions, np.intp), cells

    def _stage_other_storage_classes(self) -> None:
        """Let 1 find a stored '1', and '1' a stored 1, in a column without a type."""
        for name in self._untyped:
            cells = [other_storage_class(quoted(n)) if n == name else quoted(n) for n in self._key]
            self._run(
                f"INSERT INTO {self._keys} SELECT {', '.join(cells)}, {self._position} "
                f"FROM {self._keys} EXCEPT SELECT * FROM {self._keys}"
            )

    def find(self, columns: Sequence[Column]) -> tuple[Rows, list[pa.Array]]:
        self._stage_other_storage_classes()
        names = self._listed([*self._locator, *(each.name for each in columns)], "stored.")
        self._found, cells = self._select(names, self._joined)
        self._locations = cells[: len(self._locator)]
        return self._found, list(map(values_or_text, cells[len(self._locator) :]))

    def staged_keys(self, rows: Rows) -> list[pa.Array]:
        # Each row's own spelling was staged first.
        positions, cells = self._select(self._listed(self._own_keys), f"{self._keys} AS staged")
        places = positions.searchsorted(rows).tolist()
        return [values_or_text([each[place] for place in places]) for each in cells]

    def _update_statement(self, table: Table) -> tuple[list[str], str]:
        """The columns that an update sets, and its SQL. A key is set if it may be respelled."""
        stored = self._stored
        names = [
            name
            for name in table.columns
            if not stored.columns[name].is_generated
            and (name not in self._key or name in self._respelled)
        ]
        values = ", ".join(f"{quoted(name)} = ?" for name in names)
        location = " AND ".join(f"{quoted(name)} = ?" for name in self._locator)
        # A table's own ON CONFLICT clause could otherwise delete another row.
        return names, f"UPDATE OR ABORT {stored.name} SET {values} WHERE {location}"

    def _refuse_side_effects(self, table: Table) -> None:
        if names := self._update_statement(table)[0]:
            values = ", ".join(f"{quoted(name)} = NULL" for name in names)
            statement = f"UPDATE {self._stored.name} SET {values} WHERE random()"
            refuse_trigger_side_effects(self._connection, self._stored.output, statement)

    def write(self, table: Table, plan: UpsertPlan) -> None:
        stored = self._stored
        self._refuse_side_effects(table)
        forget = f"DELETE FROM {self._keys} WHERE {self._position} IN "
        self._run(forget + "(SELECT value FROM json_each(?))", [str(plan.superseded.tolist())])
        names, statement = self._update_statement(table)
        children = ChildRows(self._connection, stored.output, names if len(plan.updated) else [])
        with self._refusing_changes_to_other_rows():
            if names:
                places = self._found.searchsorted(plan.updated).tolist()
                locations = [[each[place] for place in places] for each in self._locations]
                stored.run_for_each(statement, table.only(names).take(plan.updated), locations)
            stored.insert(table.take(plan.inserted))
        children.refuse_orphans()

    @contextmanager
    def _refusing_changes_to_other_rows(self) -> Iterator[None]:
        """Stop if a trigger reaches a row of the table whose key is not among those written."""
        stored, strays = self._stored, set[str]()
        if not stored.has_triggers or stored.is_virtual:
            yield
            return
        self._connection.create_function("gapwright_stray", 1, strays.add)
        events = {"INSERT": ["new"], "UPDATE": ["old", "new"], "DELETE": ["old"]}
        names = {event: temporary_name() for event in events}
        for event, versions in events.items():
            is_ours = " AND ".join(
                f"EXISTS (SELECT 1 FROM {self._keys} AS staged "
                f"WHERE {equal_columns(self._key, 'staged', version)})"
                for version in versions
            )
            self._run(
                f"CREATE TEMP TRIGGER {names[event]} AFTER {event} ON main.{stored.name} "
                f"WHEN NOT ({is_ours}) BEGIN SELECT gapwright_stray('{event.lower()}'); END"
            )
        yield
        for name in names.values():
            self._run(f"DROP TRIGGER {name}")
        if strays:
            raise trigger_error(stored.output, f"It would {min(strays)} rows with other keys.")

    def count_rows(self) -> int:
        return int(self._run(f"SELECT count(*) FROM {self._joined}").fetchone()[0])

    def read_back(self, table: Table, share: float = 1, seed: int = 0) -> list[pa.Array]:
        rest = f"{self._joined} WHERE {every_nth(self._position, share, seed)}"
        _, cells = self._select(self._listed(list(table.columns), "stored."), rest)
        return list(map(values_or_text, cells))

    @contextmanager
    def scratch_copy(self, table: Table) -> Iterator[OutputTable]:
        self._refuse_side_effects(table)
        names = [name for name, each in self._stored.columns.items() if not each.is_generated]
        rows = self._run(f"SELECT {self._listed(names, 'stored.')} FROM {self._joined}")
        with self._stored.scratch_copy(table) as copy:
            copy.connection.executemany(
                f"INSERT INTO {copy.name} ({self._listed(names)}) "
                f"VALUES ({', '.join('?' * len(names))})",
                rows,
            )
            yield copy
