"""The interface of an output's table, which each database implements."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import pyarrow as pa

from gapwright.errors import ConfigError
from gapwright.io.locations import Output
from gapwright.table import Column, Field, Precision, Rows, Table

PartitionValues = Mapping[str, pa.Array]
"""The one value that each of the partition's columns has. Without any, it is the whole table."""


@dataclass(frozen=True)
class StoredColumn:
    """A column of a table in a database."""

    declared: str
    precision: Precision | None
    is_generated: bool
    is_required: bool
    """Whether it takes no NULL and has no default."""
    keeps_text: bool
    """Whether a date, a time or a decimal may stay the text that was written."""
    is_identity: bool = field(default=False, kw_only=True)
    """Whether it takes a value in a new row, but no update."""


class UpsertPlan(NamedTuple):
    """What becomes of each row of an upsert, by its position."""

    inserted: Rows
    updated: Rows
    """In the order of their keys. The others are in the table's."""
    superseded: Rows


class WrittenRows(Protocol):
    """The stored rows that a write is answerable for: a partition, or those with its keys."""

    def count_rows(self) -> int:
        """How many there are now."""

    def read_back(self, table: Table, share: float = 1, seed: int = 0) -> list[pa.Array]:
        """These columns of them, or of about this share of them, in any order."""


class KeyedRows(WrittenRows, Protocol):
    """The stored rows that have an upsert's keys, by the database's own equality."""

    def stage(self, keys: Table, positions: Rows) -> None:
        """Store the keys of the rows at these positions. A later call adds other spellings."""

    def first_equal_keys(self) -> tuple[int, int] | None:
        """The positions of two rows whose keys the database holds equal, if there are any."""

    def texts_between(
        self, name: str, least: str, most: str, others: Sequence[str]
    ) -> Iterator[pa.Array]:
        """Batches of a column's distinct texts in a range, where `others` are as in some key."""

    def find(self, columns: Sequence[Column]) -> tuple[Rows, list[pa.Array]]:
        """For each stored row with a key, that key's position, ascending; and the row's cells."""

    def staged_keys(self, rows: Rows) -> list[pa.Array]:
        """The keys at these positions, as the columns' types hold them."""

    def write(self, table: Table, plan: UpsertPlan) -> None:
        """Update and insert, and forget the superseded keys. Stop if that reaches another row."""

    def scratch_copy(self, table: Table) -> AbstractContextManager["OutputTable | None"]:
        """A temporary table of the same definition, in which the upsert can be rehearsed."""


class OutputTable(WrittenRows, Protocol):
    """An output's table in an open transaction. It was opened only if it can be replaced."""

    exists: bool
    has_triggers: bool
    """Whether a trigger, a rule or anything else could change a cell as it is written."""

    @property
    def columns(self) -> Mapping[str, StoredColumn]:
        """The table's columns by name; none if it does not exist."""

    def check_compatible(self, table: Table) -> None:
        """Stop on a name or a value that this kind of database cannot take."""

    def create(self, table: Table, key: Sequence[str] = ()) -> None:
        """Create the table, with a column for each of these, and any primary key."""

    def takes_spelling(self, column: Field, is_key: bool) -> bool:
        """Whether the column is one of text, which takes numbers and times as they were spelled."""

    def storable(self, table: Table) -> Table:
        """The table with only those markers and spellings that the columns can hold."""

    def replace_rows(self, table: Table, partition: PartitionValues) -> None:
        """Delete the partition and insert the rows. Stop if that reaches any other row."""

    def ranks(self, name: str, cells: pa.Array) -> pa.Array | None:
        """Each text's rank as a value of the column's type; None if that only sorts as text."""

    def comparable(
        self, column: Column, table: Table, found: pa.Array
    ) -> tuple[pa.Array, pa.Array]:
        """The expected and the found cells in one type, with one spelling for each value."""

    def is_exact(self, column: Column, table: Table) -> bool:
        """Whether the stored type is that of a new table, which holds any such value."""

    def advance_sequences(self, table: Table) -> None:
        """Make the next generated id follow those written. It cannot be rolled back."""

    def scratch_copy(self, table: Table) -> AbstractContextManager["OutputTable | None"]:
        """An empty temporary table of the same definition; None without the right to make one."""


def side_effect_error(output: Output, through: str, fix: str, detail: str = "") -> ConfigError:
    """The error for a replacement that would change other rows too."""
    text = (
        f"Replacing rows of {output.table} would change other rows too, through {through}. Write "
        f"to another table, or {fix}."
    )
    return ConfigError.listing([output.address.problem(text)], detail)


def is_bytes(arrow_type: pa.DataType) -> bool:
    """Whether the type is one of Arrow's binary types."""
    tests = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary)
    return any(test(arrow_type) for test in tests)
