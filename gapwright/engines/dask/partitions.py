"""A table as pieces in the scratch folder, and the outline that stands for it meanwhile."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from gapwright.engines.dask.scratch import Arrays, Scratch
from gapwright.table import Column, Origin, Rows, Table
from gapwright.table.column import as_mask
from gapwright.table.origin import Spelling

NO_ROWS = np.empty(0, dtype=np.intp)
_ATTRIBUTES = ("values", "filled", "skipped")


@dataclass(frozen=True)
class Partition:
    """Consecutive rows. A step adds a layer with only the arrays that it changed."""

    layers: tuple[str, ...]
    """Newest first."""
    rows: int
    start: int = 0
    """Where it began among the source's rows."""

    def read(self, scratch: Scratch, wanted: set[str]) -> Arrays:
        found: Arrays = {}
        for layer in self.layers:
            if absent := wanted - found.keys():
                found |= scratch.read(layer, absent)
        return found

    def load(self, scratch: Scratch, shape: Table) -> Table:
        arrays = self.read(scratch, array_names(shape))
        arrays.setdefault("rows", np.arange(self.start, self.start + self.rows))
        return from_arrays(arrays, shape)

    def load_as_written(self, scratch: Scratch, shape: Table) -> Table:
        """With the source's spellings, and what its cells held."""
        table = self.load(scratch, shape)
        names = [name for name in shape.columns if name in shape.origin.spellings]
        wanted = {f"{what} {name}" for name in names for what in ("spelled", "quoted")}
        arrays = self.read(scratch, wanted | {f"held {name}" for name in shape.columns})
        held = {name: arrays[f"held {name}"] for name in shape.columns if f"held {name}" in arrays}
        spellings = {
            name: replace(
                shape.origin.spellings[name],
                cells=pa.chunked_array([arrays[f"spelled {name}"]]),
                quoted=as_mask(arrays[f"quoted {name}"]) if f"quoted {name}" in arrays else None,
            )
            for name in names
            if f"spelled {name}" in arrays
        }
        origin = replace(shape.origin, spellings=spellings, held=held, first_row=self.start)
        return replace(table, origin=origin)


def spelling_arrays(name: str, spelling: Spelling) -> Arrays:
    quoted = {} if spelling.quoted is None else {f"quoted {name}": pa.array(spelling.quoted)}
    return {f"spelled {name}": spelling.cells.combine_chunks(), **quoted}


def array_names(shape: Table) -> set[str]:
    return {"rows", *(name for column in shape for name, _ in _arrays_of(column))}


def _arrays_of(column: Column) -> Iterator[tuple[str, object]]:
    for attribute in _ATTRIBUTES:
        if (array := getattr(column, attribute)) is not None:
            yield f"{attribute} {column.name}", array


def to_arrays(table: Table, before: Table | None = None) -> Arrays:
    """All that is new since `before`."""
    old = dict(each for column in (() if before is None else before) for each in _arrays_of(column))
    new = dict(each for column in table for each in _arrays_of(column))
    if before is None or table.row_ids is not before.row_ids:
        new["rows"] = table.row_ids
    return {
        name: array if isinstance(array, pa.Array) else pa.array(array)
        for name, array in new.items()
        if array is not old.get(name)
    }


def from_arrays(arrays: Arrays, shape: Table) -> Table:
    rows, columns = np.asarray(arrays["rows"]), {}
    for name, column in shape.columns.items():
        # A piece may have no values to tell the type by, or only whole numbers among floats.
        values = arrays.get(f"values {name}")
        if values is None or values.null_count == len(values):
            values = pa.nulls(len(rows), column.values.type)
        elif values.type != column.values.type:
            values = values.cast(column.values.type)
        filled, skipped = (
            None if getattr(column, mask) is None else as_mask(arrays[f"{mask} {name}"])
            for mask in _ATTRIBUTES[1:]
        )
        columns[name] = replace(column, values=values, filled=filled, skipped=skipped)
    return Table(columns, rows, shape.origin)


def shape_of(table: Table) -> Table:
    """Its columns without any row, and without the source's facts, so that it is small to send."""
    return replace(table.take(NO_ROWS), origin=Origin(()))


class Counts(NamedTuple):
    gaps: int
    usable: int
    nulls: int

    @classmethod
    def of(cls, column: Column) -> "Counts":
        return cls(column.gap_count, column.usable_count, column.values.null_count)


@dataclass(frozen=True, eq=False)
class CountedColumn(Column):
    """Holds no cell, but knows the counts of all."""

    counts: Counts = field(kw_only=True)

    @property
    def gap_count(self) -> int:
        return self.counts.gaps

    @property
    def usable_count(self) -> int:
        return self.counts.usable


@dataclass(frozen=True, eq=False)
class Outline(Table):
    """What a step sees of a table in pieces: its names, types, counts and length."""

    partitions: Sequence[Partition] = ()
    counts: Sequence[dict[str, Counts]] = ()
    """Piece by piece."""

    @classmethod
    def of(
        cls, shape: Table, partitions: Sequence[Partition], counts: Sequence[dict[str, Counts]]
    ) -> Self:
        columns: dict[str, Column] = {}
        for name, column in shape.columns.items():
            totals = map(sum, zip(*(each.get(name, (0, 0, 0)) for each in counts), strict=True))
            columns[name] = CountedColumn(**_fields_of(column), counts=Counts(*totals))
        rows = unlisted_rows(sum(partition.rows for partition in partitions))
        return cls(columns, rows, shape.origin, partitions, counts)

    @property
    def shape(self) -> Table:
        return Table({each.name: Column(**_fields_of(each)) for each in self}, NO_ROWS, self.origin)

    def has_nulls(self, name: str) -> bool:
        return any(each[name].nulls for each in self.counts)


def unlisted_rows(count: int) -> Rows:
    """Gives a table its length, and takes no memory."""
    return np.broadcast_to(np.intp(0), count)


def _fields_of(column: Column) -> dict[str, Any]:
    return {each.name: getattr(column, each.name) for each in fields(Column)}


@dataclass(frozen=True)
class Lines:
    """`Origin.lines`, looked up only when a message needs one."""

    scratch: Scratch
    starts: Sequence[int]
    layers: Sequence[str]

    def __getitem__(self, row: int) -> int:
        at = bisect_right(self.starts, row) - 1
        return int(
            self.scratch.read(self.layers[at], ["lines"])["lines"][row - self.starts[at]].as_py()
        )
