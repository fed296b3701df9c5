"""Parquet files as blocks of row groups."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

import pyarrow as pa
import pyarrow.parquet as pq

from gapwright.engines.dask.executor import Executor
from gapwright.engines.dask.reading.scanning import SourceBlocks
from gapwright.io import Declarations, Source, SourceFiles
from gapwright.io.formats import concatenation
from gapwright.io.formats.arrow_format import validated
from gapwright.io.formats.parquet import Parquet, empty_columns, int96_unit, with_intervals
from gapwright.io.raw import RawTable
from gapwright.io.storage import File, opened


@dataclass(frozen=True)
class ParquetBlock:
    """Consecutive row groups of one file."""

    found: SourceFiles
    """With only that file."""
    row_groups: list[int]
    first_row: int
    rows_per_partition: int
    schema: pa.Schema
    """Which all the files are brought to."""
    int96_unit: str

    @property
    def file(self) -> File:
        return self.found.files[0]

    def read(self) -> Iterator[RawTable]:
        first_row, size = self.first_row, self.rows_per_partition
        with _opened(self.found.source, self.file) as opening:
            parquet = opening(coerce_int96_timestamp_unit=self.int96_unit)
            for batch in parquet.iter_batches(size, self.row_groups, use_threads=False):
                arrow = with_intervals(validated(pa.table(batch), first_row), parquet.schema)
                yield self.to_raw(arrow, first_row)
                first_row += len(batch)
        if first_row == self.first_row:
            yield self.to_raw(pa.Table.from_batches([], self.schema), first_row)

    def to_raw(self, arrow: pa.Table, first_row: int) -> RawTable:
        """Rows of the file, in the joint schema and with its folders' columns."""
        label = "" if self.found.is_one_file else self.file.label
        arrow = concatenation.in_schema(arrow, self.schema, self.file) if label else arrow
        return concatenation.raw_table(
            arrow, self.found, [len(arrow)], files=((-first_row, label),)
        )


@contextmanager
def _opened(source: Source, file: File) -> Iterator[Callable[..., pq.ParquetFile]]:
    with opened(source, file) as stream, Parquet.explaining_damage(file):
        # Buffered, so that a row group larger than memory is read a little at a time.
        yield partial(pq.ParquetFile, stream, buffer_size=1 << 18, pre_buffer=False)


def parquet_blocks(executor: Executor, found: SourceFiles, _: Declarations) -> SourceBlocks:
    """Cut Parquet files into blocks, by their metadata alone."""
    alone = [replace(found, files=[file], notes=[], stand_ins={}) for file in found.files]
    by_file = list(executor.workers.map(partial(_cut_file, executor.partition_size), alone))

    def empty_in(position: int) -> set[str]:
        with _opened(found.source, found.files[position]) as opening:
            return empty_columns(opening().metadata)

    schema, notes = concatenation.joint_schema(found, [own[0].schema for own in by_file], empty_in)
    concatenation.partition_columns(found.files, [0] * len(found.files), schema.names)
    blocks = [replace(block, schema=schema) for own in by_file for block in own]
    meta = blocks[0].to_raw(pa.Table.from_batches([], schema), 0)
    return blocks, replace(meta, notes=notes)


def _cut_file(size: int, found: SourceFiles) -> list[ParquetBlock]:
    source, file = found.source, found.files[0]
    if file.is_gzipped:
        raise source.address.error(f"Dask cannot read {file.label} while it is zipped. Unzip it.")
    with _opened(source, file) as opening:
        unit = int96_unit(opening, file)
        parquet = opening(coerce_int96_timestamp_unit=unit)
        schema, metadata = parquet.schema_arrow, parquet.metadata
    schema = with_intervals(validated(pa.Table.from_batches([], schema)), metadata.schema).schema
    return [ParquetBlock(found, *cut, schema, unit) for cut in cut_row_groups(metadata, size)]


def cut_row_groups(metadata: pq.FileMetaData, size: int) -> list[tuple[list[int], int, int]]:
    """For each block of about `size` bytes: its row groups, first row, and rows per partition."""
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    stored = sum(group.total_byte_size for group in groups) // max(metadata.num_rows, 1)
    # Repeated values take more room in memory than in the file.
    most_rows = max(size // max(stored, 8 * metadata.num_columns, 1), 1)

    ranges: list[list[int]] = [[]]
    sizes = [0]
    for number, group in enumerate(groups):
        if sizes[-1] and sizes[-1] + group.num_rows > most_rows:
            ranges.append([])
            sizes.append(0)
        ranges[-1].append(number)
        sizes[-1] += group.num_rows
    return [
        (numbers, first, _evenly(rows, most_rows))
        for numbers, rows, first in zip(ranges, sizes, accumulate([0, *sizes]), strict=False)
    ]


def _evenly(rows: int, most: int) -> int:
    """The size of as few equal partitions as will do."""
    return max(math.ceil(rows / max(math.ceil(rows / most), 1)), 1)
