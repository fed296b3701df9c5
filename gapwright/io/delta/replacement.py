"""Which stored rows a write replaces: all of them, or those of one partition."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.io.delta.snapshot import DataFile, DataFileReader
from gapwright.io.partition_values import equal_timestamps
from gapwright.table import Mask, Rows, as_mask, is_text


@dataclass
class Replacement:
    """What a write does to the stored rows, and with its own."""

    removed: list[DataFile] = field(default_factory=list)
    """The files that hold a replaced row."""
    replaced_rows: dict[DataFile, Rows] = field(default_factory=dict)
    """For those that hold other rows too, the replaced ones' positions among the live rows."""
    skipped: Rows = field(default_factory=lambda: np.empty(0, np.intp))
    """The positions of the write's own rows that are not written, ascending."""
    kept_cells: pa.Table | None = None
    """For an upsert, the updated rows' stored cells in the columns that the write lacks."""
    updated: Rows = field(default_factory=lambda: np.empty(0, np.intp))
    """The position of the write's row for each row of `kept_cells`, ascending."""

    def remove(self, file: DataFile, rows: Rows, live_rows: int) -> None:
        if len(rows):
            self.removed.append(file)
        if 0 < len(rows) < live_rows:
            self.replaced_rows[file] = np.sort(rows)


def files_that_may_hold(
    files: Iterable[DataFile], values: Mapping[str, pa.Array]
) -> list[DataFile]:
    """Those that the log does not rule out having, in each column, one of its values."""
    distinct = {name: pc.unique(own) for name, own in values.items()}
    integers = {
        name: np.sort(own.drop_null().to_numpy())
        for name, own in distinct.items()
        if pa.types.is_integer(own.type)
    }

    def may_hold(file: DataFile, name: str) -> bool:
        if name in file.partition:
            return bool(distinct[name].index(file.partition[name][0]).as_py() >= 0)
        if name not in file.ranges or name not in integers:
            return True
        (least, greatest), own = file.ranges[name], integers[name]
        return bool(own.searchsorted(least) < own.searchsorted(greatest, "right"))

    return [file for file in files if all(may_hold(file, name) for name in values)]


def files_of_partition(
    files: Iterable[DataFile], partition: Mapping[str, pa.Array]
) -> list[DataFile]:
    """Those that the log does not rule out having a row with these values."""
    exact = {name: value for name, value in partition.items() if pa.types.is_integer(value.type)}
    return [
        file
        for file in files_that_may_hold(files, exact)
        if all(_equals(own, partition[n])[0] for n, own in file.partition.items() if n in partition)
    ]


def _equals(cells: pa.Array, value: pa.Array) -> Mask:
    """Which cells are the value. A time that is kept as text may be in any ISO spelling."""
    if is_text(cells.type) and not is_text(value.type):
        spellings = equal_timestamps(value, pc.unique(cells).drop_null().to_pylist())
        return as_mask(pc.is_in(cells, pa.array(spellings, cells.type)))
    return as_mask(pc.equal(cells, value[0]))


def replacing_partition(
    reader: DataFileReader, files: Sequence[DataFile], partition: Mapping[str, pa.Array]
) -> Replacement:
    """Replace the rows that have these values; without any, all rows."""
    replacement = Replacement()
    for file in files_of_partition(files, partition):
        if not (names := [name for name in partition if name not in file.partition]):
            replacement.removed.append(file)
            continue
        masks = [
            np.all([_equals(rows[name], partition[name]) for name in names], axis=0)
            for rows in reader.batches(file, names)
        ]
        is_replaced = np.concatenate([np.zeros(0, bool), *masks])
        replacement.remove(file, np.flatnonzero(is_replaced), len(is_replaced))
    return replacement
