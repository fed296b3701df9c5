"""A Delta table's data files as blocks of row groups."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain

from gapwright.engines.dask.executor import Executor
from gapwright.engines.dask.reading.parquet_blocks import cut_row_groups
from gapwright.engines.dask.reading.scanning import SourceBlocks
from gapwright.io.delta.snapshot import DataFile, DataFileReader
from gapwright.io.delta.source import DeltaSource, raw_table
from gapwright.io.raw import RawTable
from gapwright.io.storage import File


@dataclass(frozen=True)
class DeltaBlock:
    """Consecutive row groups of one data file, or the nothing that an empty table holds."""

    reader: DataFileReader
    data_file: DataFile | None = None
    row_groups: tuple[int, ...] = ()
    rows_per_partition: int = 1

    @property
    def file(self) -> File:
        return File("", str(self.reader.location))

    def read(self) -> Iterator[RawTable]:
        schema = self.reader.definition.schema
        if self.data_file is None:
            yield raw_table([], schema)
            return
        size = self.rows_per_partition
        for rows in self.reader.batches(self.data_file, None, self.row_groups, size):
            yield raw_table([rows], schema)


def delta_blocks(executor: Executor, found: DeltaSource) -> SourceBlocks:
    """Cut the live files into blocks, by their metadata alone."""
    cutting = partial(_cut_file, found.reader, executor.partition_size)
    blocks = list(chain.from_iterable(executor.workers.map(cutting, found.snapshot.files)))
    return blocks or [DeltaBlock(found.reader)], raw_table([], found.snapshot.definition.schema)


def _cut_file(reader: DataFileReader, size: int, file: DataFile) -> list[DeltaBlock]:
    with reader.opened(file) as parquet:
        cuts = cut_row_groups(parquet.metadata, size) if parquet.metadata.num_rows else []
    return [DeltaBlock(reader, file, tuple(groups), rows) for groups, _, rows in cuts]
