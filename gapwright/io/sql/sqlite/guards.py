"""Guards that replacing rows in SQLite changes no other row, and orphans none."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from gapwright.errors import ConfigError, DataError
from gapwright.io.locations import Output
from gapwright.io.sql.output_tables import side_effect_error
from gapwright.io.sql.sqlite.connection import explain
from gapwright.io.sql.statements import quoted


def refuse_trigger_side_effects(
    connection: sqlite3.Connection, output: Output, statement: str
) -> None:
    """Stop if a trigger of this statement updates or deletes other rows. It may insert."""
    accesses, _ = explain(connection, statement, {})
    for each in accesses:
        is_own = _fold_case(each.table or "") == _fold_case(str(output.table))
        is_change = each.trigger and each.action in (sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)
        if is_change and (output.partition or not is_own):
            raise trigger_error(output, f"The trigger {each.trigger} changes rows of {each.table}.")


def trigger_error(output: Output, detail: str = "") -> ConfigError:
    """The error for a trigger that changes rows other than those being replaced."""
    return side_effect_error(output, "a trigger", "drop the trigger", detail)


def _fold_case(name: str) -> bytes:
    """A name as SQLite compares it, ignoring the case of ASCII letters only."""
    return name.encode().lower()


class _ForeignKey(NamedTuple):
    """A foreign key that refers to the output's table."""

    child: str
    columns: list[tuple[str, str]]
    """Each of the child's columns, and the one that it refers to."""


class ChildRows:
    """The rows whose foreign keys refer to the output's table.

    SQLite enforces no foreign key unless asked, so those that had no parent before are let be.
    """

    def __init__(
        self, connection: sqlite3.Connection, output: Output, changing: Collection[str]
    ) -> None:
        """`changing` are the columns whose values may go. A key to others is not looked at."""
        self._connection, self._table = connection, str(output.table)
        names = set(map(_fold_case, changing))
        self._before = [
            (key, _orphans(connection, key, self._table))
            for key in _keys_to(connection, self._table)
            if any(_fold_case(parent) in names for _, parent in key.columns)
        ]

    def refuse_orphans(self, reinserted: Collection[str] = ()) -> None:
        """Stop if a row has lost its parent, unless that key's columns are about to be written.

        Any other key would be made up anew, and so come back on another row.
        """
        written = set(map(_fold_case, reinserted))
        for key, earlier in self._before:
            can_return = all(_fold_case(parent) in written for _, parent in key.columns)
            if not can_return and _orphans(self._connection, key, self._table) - earlier:
                raise DataError(
                    f"Replacing rows of {self._table} would leave rows without the parent that "
                    "their foreign key names, so nothing was published. Keep those keys in the "
                    "output, or write to another table.",
                    f"They are rows of {key.child}.",
                )


def _keys_to(connection: sqlite3.Connection, table: str) -> Iterator[_ForeignKey]:
    references = connection.execute(
        """SELECT child.name, key.id, key."from", parent.name
        FROM sqlite_master AS child, pragma_foreign_key_list(child.name) AS key
        LEFT JOIN pragma_table_xinfo(:table) AS parent
            ON coalesce(parent.name = key."to" COLLATE NOCASE, parent.pk = key.seq + 1)
        WHERE child.type = 'table' AND key."table" = :table COLLATE NOCASE""",
        {"table": table},
    )
    columns = defaultdict(list)
    for child, number, column, parent in references.fetchall():
        columns[child, number].append((column, parent))
    for (child, _), pairs in columns.items():
        if all(parent is not None for _, parent in pairs):  # Otherwise it refers to nothing.
            yield _ForeignKey(child, pairs)


def _orphans(connection: sqlite3.Connection, key: _ForeignKey, table: str) -> set[tuple[Any, ...]]:
    """The values of a foreign key that no parent has."""
    children = [f"child.{quoted(name)}" for name, _ in key.columns]
    parents = [f"parent.{quoted(name)}" for _, name in key.columns]
    query = (
        f"SELECT DISTINCT {', '.join(f'hex({each})' for each in children)} "
        f"FROM {quoted(key.child)} AS child LEFT JOIN {quoted(table)} AS parent "
        f"ON ({', '.join(parents)}) = ({', '.join(children)}) "
        f"WHERE {parents[0]} IS NULL AND {' AND '.join(f'{each} NOT NULL' for each in children)}"
    )
    return set(connection.execute(query))
