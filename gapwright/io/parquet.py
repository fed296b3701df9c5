"""Parquet, in and out."""

from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from gapwright.errors import DataError
from gapwright.io.locations import Source
from gapwright.io.tables import table_to_arrow
from gapwright.table import Table


def read_parquet(content: bytes, source: Source) -> pa.Table:
    try:
        return pq.ParquetFile(pa.BufferReader(content)).read()
    except (pa.ArrowException, OSError) as error:
        raise DataError(
            f"{source.path} is not a whole Parquet file. Check the export that made it, or name "
            "its real format: `source: {path: ..., format: csv}`.",
            str(error),
        ) from None


def write_parquet(table: Table, sink: BinaryIO) -> None:
    arrow = table_to_arrow(table)
    # Floats seldom repeat, so a dictionary would only cost time.
    repeating = [each.name for each in arrow.schema if not pa.types.is_floating(each.type)]
    pq.write_table(arrow, sink, use_dictionary=repeating)
