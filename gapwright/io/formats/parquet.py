"""Parquet files."""

import struct
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from functools import partial
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gapwright._utils.memory import refuse_beyond_memory
from gapwright.errors import DataError
from gapwright.io.formats.arrow_format import ArrowFormat, validated
from gapwright.io.locations import Output
from gapwright.io.proof import Batch
from gapwright.io.restoring import as_stored
from gapwright.io.storage import File
from gapwright.io.storage.decoding import unzipped
from gapwright.table import Table
from gapwright.table.casting import leaves

_ROWS_PER_GROUP = 1 << 18


class Parquet(ArrowFormat):
    """Apache Parquet, with Spark's INT96 times and DuckDB's intervals."""

    name = "parquet"
    suffixes = (".parquet", ".pq")
    is_partitionable = True

    def read_arrow(self, content: bytes, file: File) -> pa.Table:
        opening = partial(pq.ParquetFile, pa.BufferReader(content))
        metadata = opening().metadata
        refuse_beyond_memory(metadata.num_rows * metadata.num_columns, file.label)
        table = opening(coerce_int96_timestamp_unit=int96_unit(opening, file)).read()
        return with_intervals(validated(table), metadata.schema)

    def read_schema(self, stream: BinaryIO) -> pa.Schema:
        return pq.read_schema(stream)

    def write(self, table: Table, sink: BinaryIO, output: Output) -> None:
        arrow = as_stored(table)
        write_parquet([arrow], arrow.schema, sink)

    def read_back(self, stream: BinaryIO, file: File, meta: Table, _: Output) -> Iterator[Batch]:
        parquet = pq.ParquetFile(unzipped(stream, file))
        for group in range(parquet.num_row_groups):
            rows = parquet.metadata.row_group(group).num_rows
            yield Batch(rows, partial(parquet.read_row_group, group))


def int96_unit(opening: Callable[..., pq.ParquetFile], file: File) -> str:
    """The unit that holds the file's INT96 times, as Spark writes them, exactly.

    Microseconds reach the year 9999. Nanoseconds wrap around outside 1677 to 2262.
    """
    stored = opening().schema
    paths = [each.path for each in stored if each.physical_type == "INT96"]
    has_nanoseconds = is_far = False
    readings = (
        opening(coerce_int96_timestamp_unit=unit).iter_batches(columns=paths) if paths else ()
        for unit in ("us", "ns")
    )
    for batches in zip(*readings, strict=True):
        for coarse, fine in zip(*map(_ticks, batches), strict=True):
            has_nanoseconds |= bool((coarse * 1000 != fine).any())
            is_far |= bool((coarse != fine // 1000).any())
    if has_nanoseconds and is_far:
        raise DataError(
            f"{file.label} has INT96 times with nanoseconds, and others outside the years 1677 to "
            "2262. No one unit holds both. Export them in microseconds."
        )
    return "ns" if has_nanoseconds else "us"


def _ticks(batch: pa.RecordBatch) -> Iterator[np.ndarray]:
    for column in batch.columns:
        for _, times in leaves(column):
            if pa.types.is_timestamp(times.type):
                yield times.drop_null().view(pa.int64()).to_numpy()


def with_intervals(table: pa.Table, stored: pq.ParquetSchema) -> pa.Table:
    """With Parquet's INTERVAL columns, which Arrow reads as twelve bytes, as text."""
    intervals = {each.path for each in stored if each.converted_type == "INTERVAL"}
    for position, name in enumerate(table.column_names):
        if name in intervals:
            spelled = [cell and _interval(cell) for cell in table[position].to_pylist()]
            table = table.set_column(position, name, pa.array(spelled, pa.string()))
    return table


def _interval(cell: bytes) -> str:
    """Spell an interval as DuckDB and PostgreSQL read it.

    >>> _interval(struct.pack("<3I", 1, 2, 90_000_500))
    '1 months 2 days 25:00:00.500'
    """
    months, days, milliseconds = struct.unpack("<3I", cell)
    hours, rest = divmod(milliseconds, 3_600_000)
    clock = str(timedelta(milliseconds=rest))[1:11]
    return f"{months} months {days} days {hours:02}{clock}"


def empty_columns(metadata: pq.FileMetaData) -> set[str]:
    """The columns that have no value, by the file's statistics."""
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    return {
        column.path
        for position, column in enumerate(metadata.schema)
        if all(
            getattr(group.column(position).statistics, "null_count", None) == group.num_rows
            for group in groups
        )
    }


def write_parquet(batches: Iterable[pa.Table], schema: pa.Schema, sink: BinaryIO) -> None:
    """Write batches of one schema as one file."""
    schema = pa.schema(map(_for_parquet, schema))
    # Floats seldom repeat, so a dictionary would only cost time.
    repeating = [each.name for each in schema if not pa.types.is_floating(each.type)]
    try:
        with pq.ParquetWriter(sink, schema, use_dictionary=repeating) as writer:
            for batch in batches:
                writer.write_table(batch.cast(schema), _ROWS_PER_GROUP)
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
        raise DataError(
            "Parquet cannot hold one of the table's columns. Drop it, or write Feather.", str(error)
        ) from None


def _for_parquet(column: pa.Field) -> pa.Field:
    """The field in a type that the writer takes, which Polars' dictionaries of views are not."""
    stored = column.type
    if pa.types.is_dictionary(stored) and pa.types.is_string_view(stored.value_type):
        return column.with_type(pa.dictionary(stored.index_type, pa.large_string(), stored.ordered))
    return column
