"""The rows that are to be written, which are loaded one of the engine's partitions at a time."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Self

import numpy as np
import pyarrow as pa

from gapwright.errors import ConfigError, DataError
from gapwright.io.delta.snapshot import Definition
from gapwright.io.delta.types import HIVE_NULL, in_stored_types, is_misread
from gapwright.io.proof import ExpectedRows
from gapwright.io.restoring import with_source_spellings
from gapwright.table import Rows, Table, is_text
from gapwright.table.normalizing import normalized

PartitionRows = tuple[dict[str, pa.Array], Rows]
"""The one value of each partition column, and the positions of the rows that have them."""


@dataclass(frozen=True)
class IncomingRows:
    """A table's rows, on their way into a Delta table. A position counts through all of them."""

    meta: Table
    partitions: Sequence[ExpectedRows]
    definition: Definition

    def with_source_spellings(self, key: Sequence[str], compared: Sequence[str]) -> Self:
        """The rows as their source spelled them, in the columns that the table stores as text."""
        names = {each.name for each in self.definition.schema if is_text(each.type)}

        def load(rows: ExpectedRows) -> Table:
            return with_source_spellings(rows.load(), names, key, compared)

        spelled = [ExpectedRows(each.rows, partial(load, each)) for each in self.partitions]
        return replace(self, partitions=spelled)

    @cached_property
    def starts(self) -> list[int]:
        return [0, *accumulate(each.rows for each in self.partitions)]

    def __len__(self) -> int:
        return self.starts[-1]

    @property
    def lacking_columns(self) -> list[str]:
        return [name for name in self.definition.schema.names if name not in self.meta.columns]

    def tables(self) -> Iterator[tuple[int, Table]]:
        """Each partition's first position, and its rows."""
        return zip(self.starts, (each.load() for each in self.partitions), strict=False)

    def find(self, position: int) -> tuple[Table, int]:
        """The partition that has this row, and its position there."""
        number = bisect_right(self.starts, position) - 1
        return self.partitions[number].load(), position - self.starts[number]

    def row_ids(self, positions: Rows) -> Rows:
        """The ids of the rows at these ascending positions."""
        if not len(positions):
            return positions
        return np.concatenate(
            [table.row_ids[within(positions, first, len(table))] for first, table in self.tables()]
        )

    def in_stored_types(self, table: Table) -> pa.Table:
        return in_stored_types(table, self.definition.schema)

    def refuse_nested(self, names: Sequence[str]) -> None:
        """Stop unless rows can be compared by these columns."""
        for name in names:
            if pa.types.is_nested(self.definition.schema.field(name).type):
                raise ConfigError(
                    f"'{name}' holds lists or records, by which an upsert cannot compare rows. "
                    "Change key or order_by."
                )

    def by_partition(self, rows: pa.Table, table: Table) -> list[PartitionRows]:
        """Group the table's `rows` by the Delta table's partitions, keeping their order in each."""
        names = self.definition.partition_by
        if not names or not len(rows):
            return [({}, np.arange(len(rows)))] if len(rows) else []
        cells = {name: normalized(rows[name]) for name in names}
        codes = [each.dictionary_encode("encode").indices.to_numpy() for each in cells.values()]
        order = np.lexsort(codes[::-1])
        starts = np.flatnonzero(np.any([np.diff(each[order]) for each in codes], axis=0)) + 1
        groups = []
        for start, end in pairwise([0, *starts, len(rows)]):
            values = {name: rows[name].take([order[start]]).combine_chunks() for name in names}
            for name in filter(lambda name: is_misread(values[name]), names):
                raise DataError(
                    f"The partition column '{name}' at {table.locate(order[start])} "
                    f"{_why_misread(values[name])}. List that value under missing, or partition "
                    "the table by another column."
                )
            groups.append((values, order[start:end]))
        return groups


def _why_misread(value: pa.Array) -> str:
    if not is_text(value.type):
        return "has a year outside 1 to 9999, which readers cannot parse"
    text = f"{HIVE_NULL}, Hive's own marker" if value[0].as_py() else "empty text"
    return f"is {text}, which is read as null"


def within(positions: Rows, first: int, count: int) -> Rows:
    """Those of the ascending positions that fall in a stretch of rows, counted from its start."""
    start, end = positions.searchsorted([first, first + count])
    return positions[start:end] - first
