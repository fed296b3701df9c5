"""Parquet and Arrow (Feather) files, in and out."""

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
    try:
        if file_format == "parquet":
            return pq.ParquetFile(reader).read()
        table = (ipc.open_file if content.startswith(b"ARROW1") else ipc.open_stream)(
            reader
        ).read_all()
        table.validate(full=True)  # Nothing else checks this format's offsets.
        return table
    except (pa.ArrowException, OSError) as error:
        raise DataError(
            f"{file.label} is not a whole {file_format.capitalize()} file. Check the export that "
            "made it, or name its real format: `source: {path: ..., format: csv}`.",
            str(error),
        ) from None


def write_parquet(table: Table, sink: BinaryIO) -> None:
    arrow = table_to_arrow(table)
    # Floats seldom repeat, so a dictionary would only cost time.
    repeating = [each.name for each in arrow.schema if not pa.types.is_floating(each.type)]
    pq.write_table(arrow, sink, use_dictionary=repeating)


def write_feather(table: Table, sink: BinaryIO) -> None:
    arrow = table_to_arrow(table)
    with ipc.new_file(sink, arrow.schema, options=ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(arrow, max_chunksize=1 << 16)
