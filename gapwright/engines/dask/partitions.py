"""A table as partitions in the scratch folder.

As in Dask, a table's `meta` is a `Table` with its columns and no row.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gapwright.engines.dask.scratch import Arrays, Scratch
from gapwright.table import Column, Field, Origin, Schema, Table, as_mask
from gapwright.table.writer_hints import Spelling

NO_ROWS = np.empty(0, dtype=np.intp)
_ATTRIBUTES = ("values", "states", "before")
_HINTS = ("spelled", "quoted", "originals")


@dataclass(frozen=True)
class Partition:
    """Consecutive rows in the scratch folder. A step adds a layer with the arrays it changed."""

    layers: tuple[str, ...]
    """Newest first."""
    rows: int
    start: int = 0
    """Where it began among the source's rows."""
    loads_spellings: bool = False
    """Whether `load` does as `load_as_written`."""

    def read(self, scratch: Scratch, wanted: set[str]) -> Arrays:
        """The newest version of each wanted array that any layer has."""
        found: Arrays = {}
        for layer in self.layers:
            if absent := wanted - found.keys():
                found |= scratch.read(layer, absent)
        return found

    def load(self, scratch: Scratch, meta: Table) -> Table:
        """The partition's rows, in the columns of `meta`."""
        return (self.load_as_written if self.loads_spellings else self._load_values)(scratch, meta)

    def _load_values(self, scratch: Scratch, meta: Table) -> Table:
        arrays = self.read(scratch, array_names(meta))
        arrays.setdefault("rows", np.arange(self.start, self.start + self.rows))
        return from_arrays(arrays, meta)

    def load_as_written(self, scratch: Scratch, meta: Table) -> Table:
        """The partition's rows with their spellings and original cells, which a writer needs."""
        wanted = {f"{what} {name}" for name in meta.columns for what in _HINTS}
        arrays, spellings, originals = self.read(scratch, wanted), {}, {}
        for name in meta.columns:
            text, quoted, original = (arrays.get(f"{what} {name}") for what in _HINTS)
            if text is not None:
                cells, quoted = (
                    pa.chunked_array([text]),
                    None if quoted is None else as_mask(quoted),
                )
                spellings[name] = replace(meta.hints.spellings[name], cells=cells, quoted=quoted)
            if original is not None:
                originals[name] = original
        table = self._load_values(scratch, meta)
        return table.with_hints(spellings=spellings, originals=originals, first_row=self.start)


def hint_arrays(name: str, spelling: Spelling | None, originals: pa.Array | None) -> Arrays:
    """A column's arrays for `load_as_written`, by their names in a file."""
    text = None if spelling is None else spelling.cells.combine_chunks()
    quoted = None if spelling is None or spelling.quoted is None else pa.array(spelling.quoted)
    arrays = zip(_HINTS, (text, quoted, originals), strict=True)
    return {f"{what} {name}": array for what, array in arrays if array is not None}


def array_names(meta: Table) -> set[str]:
    """The names under which a table's arrays are stored."""
    return {"rows", *(f"{what} {name}" for name in meta.columns for what in _ATTRIBUTES)}


def _arrays_of(column: Column) -> Iterator[tuple[str, object]]:
    for attribute in _ATTRIBUTES:
        if (array := getattr(column, attribute)) is not None:
            yield f"{attribute} {column.name}", array


def to_arrays(table: Table, before: Table | None = None) -> Arrays:
    """The table's arrays by their names in a file, but for those that `before` has too."""
    old = dict(each for column in (() if before is None else before) for each in _arrays_of(column))
    new = dict(each for column in table for each in _arrays_of(column))
    for name, column in table.columns.items():  # An older layer would show through an absent one.
        if column.states is None and f"states {name}" in old:
            new[f"states {name}"] = column.all_states
        if column.before is None and f"before {name}" in old:
            new[f"before {name}"] = column.all_before
    if before is None or table.row_ids is not before.row_ids:
        new["rows"] = table.row_ids
    return {
        name: array if isinstance(array, pa.Array) else pa.array(array)
        for name, array in new.items()
        if array is not old.get(name)
    }


def from_arrays(arrays: Arrays, meta: Table) -> Table:
    """The table that `to_arrays` stored, in the columns and types of `meta`."""
    rows, columns = np.asarray(arrays["rows"]), {}
    for name, column in meta.columns.items():
        # A partition may have no values to tell the type by, or only whole numbers among floats.
        values = arrays.get(f"values {name}")
        if values is None or values.null_count == len(values):
            values = pa.nulls(len(rows), column.values.type)
        elif values.type != column.values.type:
            values = values.cast(column.values.type)
        # Only the partitions that need them have these.
        states, before = arrays.get(f"states {name}"), arrays.get(f"before {name}")
        states = None if states is None else np.asarray(states)
        columns[name] = replace(column, values=values, states=states, before=before)
    return Table(columns, rows, meta.origin)


def meta_of(table: Table) -> Table:
    """The table without any row or `Origin`, so that it is small to send."""
    return replace(table.take(NO_ROWS), origin=Origin())


class Counts(NamedTuple):
    """A column's numbers of gaps, of cells to learn from, and of nulls."""

    gaps: int
    usable: int
    nulls: int

    @classmethod
    def of(cls, column: Column) -> "Counts":
        return cls(column.gap_count, column.usable_count, column.values.null_count)


@dataclass(frozen=True, eq=False)
class StoredField(Field):
    """A column whose cells are in the scratch folder."""

    stored_type: pa.DataType
    counts: Counts

    @property
    def arrow_type(self) -> pa.DataType:
        return self.stored_type

    @property
    def null_count(self) -> int:
        return self.counts.nulls

    @property
    def gap_count(self) -> int:
        return self.counts.gaps

    @property
    def usable_count(self) -> int:
        return self.counts.usable


class StoredTable(Schema[StoredField]):
    """A table whose cells are in the scratch folder. `counts` has an entry for each partition."""

    def __init__(
        self, meta: Table, partitions: Sequence[Partition], counts: Sequence[dict[str, Counts]]
    ) -> None:
        self.meta, self.partitions, self.counts, self.origin = meta, partitions, counts, meta.origin
        self.columns = {column.name: self._field(column) for column in meta}

    def _field(self, column: Column) -> StoredField:
        by_partition = (each.get(column.name, (0, 0, 0)) for each in self.counts)
        counts = Counts(*map(sum, zip(*by_partition, strict=True)))
        declared = {each.name: getattr(column, each.name) for each in fields(Field)}
        return StoredField(**declared, stored_type=column.arrow_type, counts=counts)

    def __len__(self) -> int:
        return sum(partition.rows for partition in self.partitions)

    def only(self, names: Iterable[str]) -> "StoredTable":
        """The table with only these columns, so that no other is loaded."""
        return StoredTable(self.meta.only(names), self.partitions, self.counts)


@dataclass(frozen=True)
class StoredLines:
    """The source's `LineNumbers`, read from the scratch folder only when a message needs one."""

    scratch: Scratch
    partitions: Sequence[Partition]

    def __getitem__(self, row: int) -> int:
        partition = self.partitions[bisect_right(self.partitions, row, key=lambda p: p.start) - 1]
        return int(partition.read(self.scratch, {"lines"})["lines"][row - partition.start].as_py())
