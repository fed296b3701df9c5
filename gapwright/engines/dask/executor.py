"""Working on all the partitions of a table."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from gapwright.engines.dask.buckets import (
    MOST_FILES,
    NO_BUCKET,
    BucketFile,
    Buckets,
    merge,
    mergeable_runs,
)
from gapwright.engines.dask.partitions import Counts, Partition, StoredTable, meta_of, to_arrays
from gapwright.engines.dask.scratch import Scratch
from gapwright.engines.dask.workers import Workers
from gapwright.methods.randomness import cell_hashes
from gapwright.table import Column, Origin, Rows, Table, as_text
from gapwright.table.table import concatenate

Result = TypeVar("Result")


class Batches(Protocol):
    """Numbered tables, any of which a worker can load."""

    def __len__(self) -> int: ...

    def load(self, number: int) -> Table: ...


@dataclass(frozen=True)
class _StoredPartitions:
    scratch: Scratch
    partitions: Sequence[Partition]
    meta: Table

    def __len__(self) -> int:
        return len(self.partitions)

    def load(self, number: int) -> Table:
        return self.partitions[number].load(self.scratch, self.meta)


@dataclass(frozen=True)
class Executor:
    """Maps, reduces and shuffles the partitions of stored tables, on the workers."""

    workers: Workers
    scratch: Scratch
    partition_size: int

    @property
    def most_cells(self) -> int:
        """How many cells one task may bring together."""
        return max(self.partition_size // 16, 4)

    def map(self, work: Callable[[Table], Result], table: StoredTable) -> Iterator[Result]:
        return self.map_batches(work, self.partitions(table))

    def map_batches(self, work: Callable[[Table], Result], batches: Batches) -> Iterator[Result]:
        return self.workers.map(partial(_on_batch, batches, work), range(len(batches)))

    def partitions(self, table: StoredTable) -> Batches:
        return _StoredPartitions(self.scratch, table.partitions, table.meta)

    def gather(self, table: StoredTable) -> Table:
        """All the table's rows, in this process."""
        return concatenate([each.load(self.scratch, table.meta) for each in table.partitions])

    def reduce(self, keep: Callable[[Table], Table], table: StoredTable) -> Table:
        """What `keep` leaves of each partition, and then of what it left."""
        kept: list[Table] = []
        for batch in self.map(partial(_without_origin, keep), table):
            kept.append(replace(batch, origin=table.origin))
            if sum(map(len, kept[1:])) > len(kept[0]):
                kept = [keep(concatenate(kept))]
        return concatenate(kept)

    def rewrite(
        self, work: Callable[[Table], tuple[Table, Result]], table: StoredTable
    ) -> tuple[StoredTable, list[Result]]:
        """The table with each partition as `work` leaves it, and whatever else that returned."""
        rewriting = partial(_rewritten, self.scratch, table.meta, work)
        partitions, counts, results = [], [], []
        columns: dict[str, Column] = {}
        for old, (partition, meta, changed, result) in zip(
            table.counts, self.workers.map(rewriting, table.partitions), strict=True
        ):
            partitions.append(partition)
            counts.append(old | changed)
            results.append(result)
            for column in meta:  # A constant gives a type only to the partitions that it fills.
                if column.name not in columns or columns[column.name].is_untyped:
                    columns[column.name] = column
        return StoredTable(replace(table.meta, columns=columns), partitions, counts), results

    @contextmanager
    def shuffled(
        self,
        sort: Callable[[Table], tuple[Table, Rows]],
        count: int,
        table: StoredTable,
        with_before: bool = False,
    ) -> Iterator[Buckets]:
        """The rows in `count` buckets. `sort` gives the columns to keep, and each row's bucket."""
        sorting = partial(_sorted, self.scratch, sort, count, with_before)
        files, metas = zip(*self.map(sorting, table), strict=True)
        buckets = self.buckets(files, replace(metas[0], origin=table.origin), count)
        yield buckets
        self.scratch.remove(buckets.files)

    def buckets(self, files: Sequence[BucketFile], meta: Table, count: int) -> Buckets:
        """The files' buckets, merged since reading each from every file takes quadratic time."""
        names = [file.name for file in files]
        if len(files) <= MOST_FILES:
            return Buckets(self.scratch, names, meta, count)
        runs = mergeable_runs(files, 2 * self.most_cells)
        merged = list(self.workers.map(partial(merge, self.scratch), runs))
        self.scratch.remove(set(names) - set(merged))
        return Buckets(self.scratch, merged, meta, count)

    def equal_rows(
        self,
        table: StoredTable,
        by: Sequence[str] | None = None,
        with_gaps: bool = False,
        with_before: bool = False,
    ) -> AbstractContextManager[Batches]:
        """Batches in which the rows that are equal in `by`, or else in all columns, are together.

        Rows with a null there are left out, unless `with_gaps`.
        """
        by = list(table.columns) if by is None else by
        count = 4 * len(table) * len(table.columns) // self.most_cells + 1 if by else 1
        return self.shuffled(partial(_by_hash, by, with_gaps, count), count, table, with_before)


def _on_batch(batches: Batches, work: Callable[[Table], Result], number: int) -> Result:
    return work(batches.load(number))


def _without_origin(work: Callable[[Table], Table], table: Table) -> Table:
    return replace(work(table), origin=Origin())


def _rewritten(
    scratch: Scratch,
    meta: Table,
    work: Callable[[Table], tuple[Table, Result]],
    partition: Partition,
) -> tuple[Partition, Table, dict[str, Counts], Result]:
    before = partition.load(scratch, meta)
    after, result = work(before)
    if arrays := to_arrays(after, before):
        partition = replace(
            partition, layers=(scratch.write(arrays), *partition.layers), rows=len(after)
        )
    counts = {
        each.name: Counts.of(each) for each in after if each is not before.columns.get(each.name)
    }
    return partition, meta_of(after), counts, result


def _sorted(
    scratch: Scratch,
    sort: Callable[[Table], tuple[Table, Rows]],
    count: int,
    with_before: bool,
    table: Table,
) -> tuple[BucketFile, Table]:
    table, buckets = sort(table)
    return BucketFile.write(scratch, table, buckets, count, with_before), meta_of(table)


def _by_hash(by: Sequence[str], with_gaps: bool, count: int, table: Table) -> tuple[Table, Rows]:
    hashes, has_gap = np.zeros(len(table), np.uint64), np.zeros(len(table), bool)
    for column in (table.columns[name] for name in by):
        has_gap |= column.nulls
        if count > 1 and len(rows := np.flatnonzero(~column.nulls)):
            plain = replace(column, values=as_text(column.values)) if column.is_opaque else column
            hashes[rows] += cell_hashes(plain, rows)
    buckets = (hashes % count).astype(np.intp)
    return table, buckets if with_gaps else np.where(has_gap, NO_BUCKET, buckets)
