"""Parquet and Arrow (Feather) files, in and out."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import ipc

from gapwright.errors import DataError
from gapwright.io.locations import Format
from gapwright.io.storage import File
from gapwright.io.tables import table_to_arrow
from gapwright.table import Table


def read_arrow_file(content: bytes, file_format: Format, file: File) -> pa.Table:
    reader = pa.BufferReader(content)
    with explaining_damage(file, file_format):
        if file_format == "parquet":
            return pq.ParquetFile(reader).read()
        open_reader = ipc.open_file if content.startswith(b"ARROW1") else ipc.open_stream
        table = open_reader(reader).read_all()
        table.validate(full=True)  # Nothing else checks this format's offsets.
        return table


@contextmanager
def explaining_damage(file: File, file_format: Format) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None):  # The storage is at fault, not the file.
            raise
        raise DataError(
            f"{file.label} is not a whole {file_format.capitalize()} file. Check the export that "
            "made it, or name its real format: `source: {path: ..., format: csv}`.",
            str(error),
        ) from None


def write_parquet(batches: Iterable[pa.Table], schema: pa.Schema, sink: BinaryIO) -> None:
    # Floats seldom repeat, so a dictionary would only cost time.
    repeating = [each.name for each in schema if not pa.types.is_floating(each.type)]
    with pq.ParquetWriter(sink, schema, use_dictionary=repeating) as writer:
        for batch in batches:
            writer.write_table(batch.cast(schema))


def write_feather(table: Table, sink: BinaryIO) -> None:
    arrow = table_to_arrow(table)
    with ipc.new_file(sink, arrow.schema, options=ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(arrow, max_chunksize=1 << 16)
