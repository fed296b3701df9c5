"""Feather files."""

from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

import pyarrow as pa
from pyarrow import ipc

from gapwright.io.formats.arrow_format import ArrowFormat, validated
from gapwright.io.locations import Output
from gapwright.io.proof import Batch
from gapwright.io.restoring import as_stored
from gapwright.io.storage import File
from gapwright.io.storage.decoding import unzipped
from gapwright.table import Table

_ROWS_PER_BATCH = 1 << 16


class Feather(ArrowFormat):
    """Arrow's IPC format. A stream is read too; a file with LZ4 is written."""

    name = "feather"
    suffixes = (".feather", ".arrow")

    def read_arrow(self, content: bytes, file: File) -> pa.Table:
        open_reader = ipc.open_file if content.startswith(b"ARROW1") else ipc.open_stream
        return validated(open_reader(pa.BufferReader(content)).read_all())

    def read_schema(self, stream: BinaryIO) -> pa.Schema:
        return ipc.open_file(stream).schema

    def write(self, table: Table, sink: BinaryIO, output: Output) -> None:
        arrow, options = as_stored(table), ipc.IpcWriteOptions(compression="lz4")
        with ipc.new_file(sink, arrow.schema, options=options) as writer:
            writer.write_table(arrow, max_chunksize=_ROWS_PER_BATCH)

    def read_back(self, stream: BinaryIO, file: File, meta: Table, _: Output) -> Iterator[Batch]:
        reader = ipc.open_file(stream := unzipped(stream, file))
        # One column is enough to count a batch's rows.
        counting = ipc.open_file(stream, options=ipc.IpcReadOptions(included_fields=[0]))
        for number in range(reader.num_record_batches):
            read = partial(lambda at: pa.table(reader.get_batch(at)), number)
            yield Batch(len(counting.get_batch(number)), read)
