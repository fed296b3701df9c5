"""An output's table in SQLite."""

import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from operator import length_hint
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import DataError, ResourceError, explaining_os_errors
from gapwright.io.cell_comparison import comparable
from gapwright.io.inference.markers import MARKERS, WORDS, blank_where, is_among
from gapwright.io.locations import Output
from gapwright.io.partition_values import as_timestamp, equal_timestamps
from gapwright.io.restoring import markers_in, original_text, text_cells, with_originals
from gapwright.io.sql.output_tables import OutputTable, PartitionValues, StoredColumn, is_bytes
from gapwright.io.sql.sqlite.connection import connected, fetch_columns
from gapwright.io.sql.sqlite.guards import ChildRows, refuse_trigger_side_effects, trigger_error
from gapwright.io.sql.sqlite.values import other_storage_class, values_or_text
from gapwright.io.sql.statements import primary_key, quoted
from gapwright.io.storage import Readers
from gapwright.table import TEMPORAL, Column, Field, Precision, Table, as_text, is_text, kind_of
from gapwright.table.parsing import parse_value

_CELLS_PER_BATCH = 1_000_000
_SAMPLED_CELLS = 1000
_OWN_DATE = re.compile(r"\d{4}-\d\d-\d\d( \d.*)?")
_AFFINITY_KEYWORDS = {
    "INTEGER": ("INT",),
    "TEXT": ("CHAR", "CLOB", "TEXT"),
    "BLOB": ("BLOB",),
    "REAL": ("REAL", "FLOA", "DOUB"),
}


@contextmanager
def open_sqlite_table(output: Output, for_writing: bool, readers: Readers) -> Iterator[OutputTable]:
    """Open the output's table in a transaction. `readers` may read a new database."""
    file = output.sqlite_file
    assert file is not None
    with explaining_os_errors(f"write {output}"):
        exists, folder = file.exists(), next(filter(os.path.lexists, file.resolve().parents))
        # The journal is a file of its own, beside the database.
        if not (folder.is_dir() and all(os.access(p, os.W_OK) for p in [folder, *[file] * exists])):
            raise ResourceError(
                f"Could not write {output}: the database or its folder is not writable. Check the "
                "path and its permissions."
            )
        if for_writing and not exists:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch(0o644 & readers.mode_in(file.parent))  # To SQLite, an empty database.
    try:
        # Even to look, since only a writer can roll back the journal of one that was killed.
        with connected(output, "rwc" if for_writing else "rw" if exists else None) as connection:
            yield SqliteTable(connection, output)
    except BaseException:
        with suppress(OSError):
            if for_writing and not exists and not file.stat().st_size:
                file.resolve().unlink()
        raise


@dataclass(frozen=True)
class _SqliteColumn(StoredColumn):
    affinity: str
    takes_text: bool
    is_rowid: bool
    """SQLite makes up a number for its NULL."""


class SqliteTable:
    """An `OutputTable` in SQLite."""

    def __init__(
        self, connection: sqlite3.Connection, output: Output, is_scratch: bool = False
    ) -> None:
        self.connection, self.output, self._is_scratch = connection, output, is_scratch
        self.name = quoted(str(output.table))
        self._where, self._bound = "1", list[Any]()
        self._describe()
        if self.has_triggers and not output.is_upsert:
            statement = f"DELETE FROM {self.name} WHERE random()"
            refuse_trigger_side_effects(connection, output, statement)

    def _definitions(self) -> list[tuple[str, str]]:
        """The kind and the SQL of the table, its indexes and its triggers."""
        return self.connection.execute(
            "SELECT type, sql FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE "
            "AND sql NOT NULL ORDER BY type <> 'table'",
            [str(self.output.table)],
        ).fetchall()

    def _describe(self) -> None:
        """Load the table's columns and triggers from the schema."""
        run, definitions = self.connection.execute, self._definitions()
        kinds = {kind for kind, _ in definitions}
        if "view" in kinds:
            raise self.output.address.error(
                f"{self.output.table} is a view, which has no rows of its own to replace. Name "
                "a table."
            )
        self.exists = "table" in kinds
        self.is_virtual = any(sql.startswith("CREATE VIRTUAL") for _, sql in definitions)
        self.has_triggers = "trigger" in kinds or self.is_virtual
        is_strict = any(row[5] for row in run(f"PRAGMA table_list({self.name})"))
        described = run(f"PRAGMA table_xinfo({self.name})").fetchall() if self.exists else []
        keys = sum(bool(row[5]) for row in described)
        self.columns: dict[str, _SqliteColumn] = {}
        for _, name, declared, is_not_null, default, is_key, hidden in described:
            affinity = "BLOB" if is_strict and declared == "ANY" else _affinity(declared)
            is_rowid = bool(is_key) and keys == 1 and declared.upper() == "INTEGER"
            is_typed = is_rowid or (is_strict and declared.upper() not in ("TEXT", "ANY"))
            precision = Precision(digits=15) if affinity == "TEXT" else None
            self.columns[name] = _SqliteColumn(
                declared,
                Precision(decimals=0) if is_typed and affinity == "INTEGER" else precision,
                is_generated=hidden > 1,
                is_required=is_not_null and default is None and not (is_rowid or hidden),
                keeps_text=True,
                affinity=affinity,
                takes_text=not is_typed,
                is_rowid=is_rowid,
            )

    def check_compatible(self, table: Table) -> None:
        if len(table.columns) > (most := self.connection.getlimit(sqlite3.SQLITE_LIMIT_COLUMN)):
            raise DataError(f"SQLite takes at most {most:,} columns. Drop some, or write a file.")
        by_folded: dict[bytes, str] = {}
        for name in table.columns:
            if (other := by_folded.setdefault(name.encode().lower(), name)) != name:
                raise DataError(
                    f"SQLite takes '{other}' and '{name}' for one name, since it ignores case. "
                    "Rename or drop one."
                )

    def create(self, table: Table, key: Sequence[str] = ()) -> None:
        # A column without a type stores each later value in that value's own.
        types = {c.name: "" if c.is_untyped else _declared_type(c.arrow_type) for c in table}
        parts = [f"{quoted(n)} {each}" + " NOT NULL" * (n in key) for n, each in types.items()]
        self.connection.execute(f"CREATE TABLE {self.name} ({', '.join(parts)}{primary_key(key)})")
        self._describe()

    def takes_spelling(self, column: Field, is_key: bool) -> bool:
        own, target = _declared_type(column.arrow_type), self.columns.get(column.name)
        affinity = target.affinity if target else own
        is_time = kind_of(column.arrow_type) in TEMPORAL
        if affinity == "TEXT" and not is_time:
            return is_key or own != "TEXT"
        if target is None or affinity not in ("TEXT", "BLOB"):
            return False
        # TEXT is SQLite's type for dates too, so there only the cells tell, as without a type.
        cells = self._first_values(column.name)
        texts = [cell for cell in cells if isinstance(cell, str)]
        if is_time:
            return not all(map(_OWN_DATE.fullmatch, texts))
        return bool(texts) and (is_key or len(texts) == len(cells))

    def _first_values(self, name: str) -> list[Any]:
        """A column's first cells that are neither NULL nor a marker."""
        query = f"SELECT {quoted(name)} FROM {self.name} WHERE {quoted(name)} NOT NULL LIMIT ?"
        cells, markers = self.connection.execute(query, [_SAMPLED_CELLS]), MARKERS | WORDS
        return [cell for (cell,) in cells if str(cell).strip() not in markers]

    def storable(self, table: Table) -> Table:
        def kept(column: Column) -> pa.Array | None:
            if original_text(column, table) is None:  # SQLite has no NaN.
                return None
            originals = table.hints.originals[column.name]
            if self.columns[column.name].takes_text or not is_text(originals.type):
                return originals
            return blank_where(originals, is_among(originals, markers_in(column, table)))

        return with_originals(table, {column.name: kept(column) for column in table})

    def replace_rows(self, table: Table, partition: PartitionValues) -> None:
        for name, value in partition.items():
            values = self._stored_forms(value, table.columns[name], table)
            marks = ", ".join("?" * len(values))
            self._where += f" AND {quoted(name)} COLLATE BINARY IN ({marks})"
            self._bound += values
        run, outside = self.connection.execute, self._count_outside()
        children = ChildRows(self.connection, self.output, self.columns)
        run(f"DELETE FROM {self.name} WHERE {self._where}", self._bound)
        children.refuse_orphans(reinserted=table.columns)
        self.insert(table)
        if not self._is_scratch:  # That lacks the parents in other partitions.
            children.refuse_orphans()
        if self._count_outside() != outside:
            raise trigger_error(self.output)

    def ranks(self, name: str, cells: pa.Array) -> None:
        """None, since SQLite has no type of its own to sort by."""

    def _stored_forms(self, value: pa.Array, column: Column, table: Table) -> list[Any]:
        """Each way in which this run, or an earlier one, may have stored a partition's value."""
        values = (as_text(value) if _declared_type(value.type) == "TEXT" else value).to_pylist()
        if not len(table) and is_text(value.type) and self.columns[column.name].affinity != "TEXT":
            inferred = pa.repeat(parse_value(values[0], pa.null()), 1)  # No row tells the type.
            values += inferred.to_pylist() * (_declared_type(inferred.type) != "TEXT")
        if self.columns[column.name].affinity == "BLOB":
            query = f"SELECT {other_storage_class('cell')} FROM (SELECT ? AS cell)"
            values += self.connection.execute(query, values[:1]).fetchone()
        if (timestamp := as_timestamp(value, len(table) > 0)) is not None:
            name = quoted(column.name)
            query = f"SELECT DISTINCT {name} FROM {self.name} WHERE typeof({name}) = 'text'"
            values += equal_timestamps(timestamp, fetch_columns(self.connection, query, ())[1][0])
            values += pc.unique(text_cells(column, table)).to_pylist()
        return list(dict.fromkeys(values))

    def _count_outside(self) -> int:
        """The number of rows outside the partition, if a trigger could change it."""
        return self._count(f"({self._where}) IS NOT 1") if self.has_triggers and self._bound else 0

    def _count(self, condition: str) -> int:
        query = f"SELECT count(*) FROM {self.name} WHERE {condition}"
        return int(self.connection.execute(query, self._bound).fetchone()[0])

    def insert(self, table: Table) -> None:
        """Add the rows, but for the columns that the database generates."""
        table = table.without(name for name, each in self.columns.items() if each.is_generated)
        names, marks = ", ".join(map(quoted, table.columns)), ", ".join("?" * len(table.columns))
        # A table's own ON CONFLICT clause could otherwise drop rows without a word.
        self.run_for_each(f"INSERT OR ABORT INTO {self.name} ({names}) VALUES ({marks})", table)

    def run_for_each(self, statement: str, table: Table, more: Sequence[list[Any]] = ()) -> None:
        """Run a statement with each row's cells bound, and then its value in each of `more`."""
        size = max(_CELLS_PER_BATCH // len(table.columns), 1)
        for first in range(0, len(table), size):
            batch = table.slice(first, size)
            cells = [iter(_cells(column, batch)) for column in batch]
            cells += [iter(each[first : first + size]) for each in more]
            try:
                self.connection.executemany(statement, zip(*cells, strict=True))
            except sqlite3.IntegrityError as error:
                place = batch.locate(len(batch) - length_hint(cells[0]) - 1)
                raise DataError(
                    f"SQLite refused {place} for {self.output} ({error.sqlite_errorname}). "
                    "Correct the rows, or the table's types and constraints.",
                    self.output.scrubbed(error),
                ) from None

    def count_rows(self) -> int:
        return self._count(self._where)

    def read_back(self, table: Table, share: float = 1, seed: int = 0) -> list[pa.Array]:
        names = ", ".join(map(quoted, table.columns))
        query = f"SELECT {names} FROM {self.name} WHERE {self._where}"
        if share < 1:
            query += " AND gapwright_is_drawn()"
            draws = iter((np.random.default_rng(seed).random(len(table)) < share).tolist())
            self.connection.create_function("gapwright_is_drawn", 0, partial(next, draws, False))
        return list(map(values_or_text, fetch_columns(self.connection, query, self._bound)[1]))

    def comparable(
        self, column: Column, table: Table, found: pa.Array
    ) -> tuple[pa.Array, pa.Array]:
        is_verbatim = column.is_opaque or column.name in table.hints.originals
        if is_verbatim and _declared_type(column.values.type) == "TEXT":
            return text_cells(column, table), as_text(found)
        return comparable(column, table, found)

    def is_exact(self, column: Column, table: Table) -> bool:
        target = self.columns[column.name]
        is_made_up = target.is_generated or (target.is_rowid and column.values.null_count > 0)
        return target.affinity == _declared_type(column.values.type) and not is_made_up

    def advance_sequences(self, table: Table) -> None:
        """Do nothing, since SQLite advances its row ids by itself."""

    @contextmanager
    def scratch_copy(self, table: Table) -> Iterator["SqliteTable"]:
        definitions = [sql for kind, sql in self._definitions() if kind != "trigger"]
        with connected(self.output, None) as connection:
            for statement in definitions:
                connection.execute(statement)
            yield SqliteTable(connection, self.output, is_scratch=True)


def _affinity(declared: str) -> str:
    """The type to which SQLite converts what it can: https://sqlite.org/datatype3.html, 3.1."""
    for affinity, words in _AFFINITY_KEYWORDS.items():
        if any(word in declared.upper() for word in words):
            return affinity
    return "NUMERIC" if declared else "BLOB"


def _declared_type(arrow_type: pa.DataType) -> str:
    """The type for a new column. TEXT holds decimals, unsigned 64 bits and times exactly."""
    is_whole = pa.types.is_integer(arrow_type) and arrow_type != pa.uint64()
    if is_whole or pa.types.is_boolean(arrow_type):
        return "INTEGER"
    if pa.types.is_floating(arrow_type):
        return "REAL"
    return "BLOB" if is_bytes(arrow_type) else "TEXT"


def _cells(column: Column, table: Table) -> list[Any]:
    """The column as Python values to bind."""
    if _declared_type(column.values.type) == "TEXT":
        return list(text_cells(column, table).to_pylist())
    cells: list[Any] = column.values.to_pylist()
    if (originals := original_text(column, table)) is None:
        return cells
    return [c if m is None else m for c, m in zip(cells, originals.to_pylist(), strict=True)]
