"""What is asked of an output's table in any database, and how cells are written there as text."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import ConfigError
from gapwright.io.formats.held import held_text, with_markers
from gapwright.io.locations import Output
from gapwright.table import Column, Table, parsing
from gapwright.table.column import TEMPORAL, is_text, kind_of
from gapwright.table.formatting import as_text
from gapwright.table.precision import Precision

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


class OutputTable(Protocol):
    """An output's table in an open transaction. It was opened only if it can be replaced."""

    exists: bool
    has_triggers: bool
    """Or rules, or anything else by which the database could change any cell."""

    @property
    def columns(self) -> Mapping[str, StoredColumn]: ...

    def refuse_misfit(self, table: Table) -> None:
        """Stop on a name or a value that this kind of database cannot take."""

    def create(self, table: Table) -> None: ...

    def storable(self, table: Table) -> Table:
        """The table with only those markers and spellings that the columns can hold."""

    def replace_rows(self, table: Table, partition: PartitionValues) -> None:
        """Delete the partition and insert the rows. Stop if that reaches any other row."""

    def count_rows(self) -> int:
        """How many rows the partition that was replaced has now."""

    def read_back(self, table: Table, share: float = 1, seed: int = 0) -> list[pa.Array]:
        """These columns of that partition, or of about this share of its rows, in any order."""

    def comparable(
        self, column: Column, table: Table, found: pa.Array
    ) -> tuple[pa.Array, pa.Array]:
        """As `comparing.comparable`, with one spelling for each value."""

    def is_exact(self, column: Column, table: Table) -> bool:
        """Whether the stored type is that of a new table, which holds any such value."""

    def advance_sequences(self, table: Table) -> None:
        """Make the next generated id follow those written. It cannot be rolled back."""

    def scratch_copy(self, table: Table) -> AbstractContextManager["OutputTable | None"]:
        """An empty temporary table of the same definition; None without the right to make one."""


def harm_to_other_rows(output: Output, through: str, fix: str, detail: str = "") -> ConfigError:
    text = (
        f"Replacing rows of {output.table} would change other rows too, through {through}. Write "
        f"to another table, or {fix}."
    )
    return ConfigError.listing([output.address.problem(text)], detail)


def is_bytes(arrow_type: pa.DataType) -> bool:
    tests = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary)
    return any(test(arrow_type) for test in tests)


def text_cells(column: Column, table: Table) -> pa.Array:
    """Each cell as text. Markers, times and JSON are as the source held them."""
    if (held := held_text(column, table)) is None:
        return as_text(with_markers(table.only([column.name])).columns[column.name].values)
    text = as_text(column.values)
    if pa.types.is_timestamp(column.values.type):
        first = held.filter(column.observed).drop_null()[:1]
        if pc.match_substring(first, "T").true_count:
            text = pc.replace_substring(text, " ", "T")
    return pc.coalesce(held.cast(text.type), text)


def with_held(table: Table, held: Mapping[str, pa.Array | None]) -> Table:
    """With these in place of `Origin.held`."""
    kept = {name: cells for name, cells in held.items() if cells is not None}
    return replace(table, origin=replace(table.origin, held=kept))


def markers_in(column: Column, table: Table) -> list[str]:
    """The distinct markers of a column's unfilled gaps."""
    held = held_text(column, table)
    return [] if held is None else list(pc.unique(held.filter(column.nulls).drop_null()).tolist())


def as_instant(value: pa.Array, table: Table) -> pa.Array | None:
    """A partition's value as a timestamp, if it is a time. A table with no rows may not say."""
    if kind_of(value.type) in TEMPORAL or (is_text(value.type) and not len(table)):
        return parsing.first_parse(as_text(value), [parsing.datetimes])
    return None


def spellings_of(instant: pa.Array, stored: Iterable[str]) -> Collection[str]:
    """Those of a text column's values that are this time. Each night's source may spell it anew."""

    def is_same(text: str) -> bool:
        found = parsing.first_parse(pa.array([text], pa.large_string()), [parsing.datetimes])
        return found is not None and bool(found.equals(instant))

    return list(filter(is_same, stored))
