"""Parquet and Arrow (Feather) files, in and out."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import ipc

from gapwright._utils.memory import refuse_beyond_memory
from gapwright.errors import DataError
from gapwright.io.formats.arrow_extras import interval_columns, with_extras
from gapwright.io.formats.grid import refuse_unusable_names
from gapwright.io.formats.held import with_markers
from gapwright.io.inference.tables import table_to_arrow
from gapwright.io.locations import Format, Output
from gapwright.io.proof import Batch
from gapwright.io.storage.files import File
from gapwright.table import Table
from gapwright.table.casting import leaves

_ROWS_PER_GROUP = 1 << 18
_ROWS_PER_FEATHER_BATCH = 1 << 16


def read_arrow_file(content: bytes, file_format: Format, file: File) -> pa.Table:
    with explaining_damage(file, file_format):
        if file_format == "parquet":
            opening = partial(pq.ParquetFile, pa.BufferReader(content))
            metadata = opening().metadata
            refuse_beyond_memory(metadata.num_rows * metadata.num_columns, file.label)
            table = opening(coerce_int96_timestamp_unit=int96_unit(opening, file)).read()
            intervals = interval_columns(metadata.schema)
        else:
            open_reader = ipc.open_file if content.startswith(b"ARROW1") else ipc.open_stream
            table, intervals = open_reader(pa.BufferReader(content)).read_all(), []
        table.validate(full=True)  # Nothing else checks its offsets, or that its text is UTF-8.
        refuse_unusable_names(table.column_names)
        return with_extras(table, intervals)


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


@contextmanager
def explaining_damage(file: File, file_format: Format) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if getattr(error, "errno", None):  # The storage is at fault, not the file.
            raise
        raise DataError(
            f"{file.label} is not a whole {file_format.capitalize()} file. Check the export that "
            "made it, or name its real format: `source: {path: ..., format: csv}`.",
            str(error),
        ) from None


def as_stored(table: Table) -> pa.Table:
    """With its source's types, and the markers that are not filled."""
    return table_to_arrow(with_markers(table))


def write_parquet_file(table: Table, sink: BinaryIO, output: Output) -> None:
    arrow = as_stored(table)
    write_parquet([arrow], arrow.schema, sink)


def write_parquet(batches: Iterable[pa.Table], schema: pa.Schema, sink: BinaryIO) -> None:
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
    """Its writer takes no dictionary of views, which is how Polars stores categories."""
    stored = column.type
    if pa.types.is_dictionary(stored) and pa.types.is_string_view(stored.value_type):
        return column.with_type(pa.dictionary(stored.index_type, pa.large_string(), stored.ordered))
    return column


def write_feather(table: Table, sink: BinaryIO, output: Output) -> None:
    arrow = as_stored(table)
    with ipc.new_file(sink, arrow.schema, options=ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(arrow, max_chunksize=_ROWS_PER_FEATHER_BATCH)


def read_back_parquet(stream: BinaryIO) -> Iterator[Batch]:
    file = pq.ParquetFile(stream)
    for group in range(file.num_row_groups):
        yield Batch(file.metadata.row_group(group).num_rows, partial(file.read_row_group, group))


def read_back_feather(stream: BinaryIO) -> Iterator[Batch]:
    file = ipc.open_file(stream)
    # One column is enough to count a batch's rows.
    counting = ipc.open_file(stream, options=ipc.IpcReadOptions(included_fields=[0]))

    def read(number: int) -> pa.Table:
        return pa.table(file.get_batch(number))

    for number in range(file.num_record_batches):
        yield Batch(len(counting.get_batch(number)), partial(read, number))
