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
from gapwright.engines.dask.reading.blocks import Cells, Plan
from gapwright.io import Source
from gapwright.io.formats import concatenation
from gapwright.io.formats.arrow_extras import empty_columns, interval_columns, with_extras
from gapwright.io.formats.arrow_files import explaining_damage, int96_unit
from gapwright.io.formats.grid import refuse_unusable_names
from gapwright.io.inference.tables import arrow_origin
from gapwright.io.storage.files import File
from gapwright.io.storage.filesystem import opened
from gapwright.io.storage.source_files import SourceFiles


@dataclass(frozen=True)
class ParquetBlock:
    source: Source
    file: File
    is_one_file: bool
    row_groups: list[int]
    first_row: int
    rows_per_partition: int
    schema: pa.Schema
    """Which all the files are brought to."""
    int96_unit: str

    def read(self) -> Iterator[Cells]:
        first_row = self.first_row
        with _opened(self.source, self.file) as opening:
            parquet = opening(coerce_int96_timestamp_unit=self.int96_unit)
            for batch in parquet.iter_batches(
                self.rows_per_partition, self.row_groups, use_threads=False
            ):
                batch.validate(full=True)
                arrow = with_extras(pa.table(batch), interval_columns(parquet.schema), first_row)
                yield self.cells(arrow, first_row)
                first_row += len(batch)
        if first_row == self.first_row:
            yield self.cells(_without_rows(self.schema), first_row)

    def cells(self, arrow: pa.Table, first_row: int) -> Cells:
        keys: list[str] = []
        if not self.is_one_file:
            arrow = concatenation.in_schema(arrow, self.schema, self.file)
            arrow, keys = concatenation.with_partition_columns(arrow, [self.file], [len(arrow)])
        place = (-first_row, "" if self.is_one_file else self.file.label)
        return Cells(replace(arrow_origin(arrow), files=(place,)), len(arrow), arrow, keys)


@contextmanager
def _opened(source: Source, file: File) -> Iterator[Callable[..., pq.ParquetFile]]:
    with opened(source, file) as stream, explaining_damage(file, "parquet"):
        # Buffered, so that a row group larger than memory is read a little at a time.
        yield partial(pq.ParquetFile, stream, buffer_size=1 << 18, pre_buffer=False)


def plan_parquet(executor: Executor, found: SourceFiles) -> Plan:
    planning = partial(_blocks_of, found.source, found.is_one_file, executor.partition_size)
    by_file = list(executor.workers.map(planning, found.files))
    schemas = [blocks[0].schema for blocks in by_file]

    def lacking_values(position: int) -> set[str]:
        with _opened(found.source, found.files[position]) as opening:
            return empty_columns(opening().metadata)

    union = found.source.union_by_name
    schema, notes = concatenation.joint_schema(found.files, schemas, union, lacking_values)
    concatenation.partition_columns(found.files, [0] * len(found.files), schema.names)
    blocks = [replace(block, schema=schema) for blocks in by_file for block in blocks]
    empty = blocks[0].cells(_without_rows(schema), 0)
    empty.origin.notes.extend(notes)
    return Plan(list(blocks), empty)


def _without_rows(schema: pa.Schema) -> pa.Table:
    return pa.Table.from_batches([], schema)


def _blocks_of(source: Source, is_one_file: bool, size: int, file: File) -> list[ParquetBlock]:
    if file.is_zipped:
        raise source.address.error(f"Dask cannot read {file.label} while it is zipped. Unzip it.")
    with _opened(source, file) as opening:
        unit = int96_unit(opening, file)
        parquet = opening(coerce_int96_timestamp_unit=unit)
        schema, metadata = parquet.schema_arrow, parquet.metadata
    refuse_unusable_names(schema.names)
    schema = with_extras(_without_rows(schema), interval_columns(metadata.schema)).schema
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
        ParquetBlock(
            source, file, is_one_file, numbers, first, _evenly(rows, most_rows), schema, unit
        )
        for numbers, rows, first in zip(ranges, sizes, accumulate([0, *sizes]), strict=False)
    ]


def _evenly(rows: int, most: int) -> int:
    """The size of as few equal partitions as will do."""
    return max(math.ceil(rows / max(math.ceil(rows / most), 1)), 1)
