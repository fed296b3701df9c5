"""Rows sorted into numbered buckets, in files that have one batch for each bucket."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from pyarrow import ipc

from gapwright.engines.dask.partitions import array_names, from_arrays, to_arrays
from gapwright.engines.dask.scratch import Scratch, new_name
from gapwright.table import Rows, Table
from gapwright.table.groups import sort_order
from gapwright.table.table import concatenate

NO_BUCKET = -1
"""The bucket of a row that is not wanted."""
MOST_FILES = 64


@dataclass(frozen=True)
class Buckets:
    """The result of a shuffle."""

    scratch: Scratch
    files: Sequence[str]
    meta: Table
    count: int

    def __len__(self) -> int:
        return self.count

    def batches(self, number: int) -> Iterator[Table]:
        wanted = array_names(self.meta)
        for file in self.files:
            # Mapping a sliver of each file would hold far more memory than the slivers do.
            yield from_arrays(self.scratch.read(file, wanted, number, mapped=False), self.meta)

    def load(self, number: int) -> Table:
        return concatenate(list(self.batches(number)))

    def only(self, names: Sequence[str]) -> "Buckets":
        return replace(self, meta=self.meta.only(names))


@dataclass(frozen=True)
class BucketFile:
    """One partition's share of a shuffle."""

    name: str
    largest: int
    """The cells in its fullest bucket."""

    @classmethod
    def write(
        cls, scratch: Scratch, table: Table, buckets: Rows, count: int, with_before: bool = False
    ) -> "BucketFile":
        # Files are merged, so all must have the same arrays.
        table = table.with_columns(
            replace(each, states=each.all_states, before=each.all_before if with_before else None)
            for each in table
        )
        if np.any(buckets[:-1] > buckets[1:]):
            order = sort_order([buckets])
            table, buckets = table.take(order), buckets[order]
        cuts = buckets.searchsorted(np.arange(count + 1))
        largest = int(np.diff(cuts).max(initial=0)) * len(table.columns)
        return cls(scratch.write(to_arrays(table), cuts), largest)


def mergeable_runs(files: Sequence[BucketFile], most_cells: int) -> list[list[str]]:
    """Consecutive files that can be merged without a batch of over `most_cells`."""
    merges: list[list[str]] = []
    cells = 0
    for file in files:
        if not merges or cells + file.largest > most_cells or len(merges[-1]) == MOST_FILES:
            merges.append([])
            cells = 0
        merges[-1].append(file.name)
        cells += file.largest
    return merges


def merge(scratch: Scratch, files: Sequence[str]) -> str:
    if len(files) == 1:
        return files[0]
    name = new_name()
    with ExitStack() as stack:
        streams = [stack.enter_context(scratch.reading(each, mapped=False)) for each in files]
        readers = list(map(ipc.open_file, streams))
        with scratch.writing(name) as sink, ipc.new_file(sink, readers[0].schema) as writer:
            for number in range(readers[0].num_record_batches):
                writer.write_batch(pa.concat_batches([each.get_batch(number) for each in readers]))
    return name
