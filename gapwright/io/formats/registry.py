"""The registry of file formats: how each is written, read back, and compared with a table."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

from gapwright.io import cell_comparison
from gapwright.io.formats import arrow_files
from gapwright.io.formats.csv import proof as csv_proof
from gapwright.io.formats.csv.writer import Dialect, write_csv
from gapwright.io.formats.excel import writer as excel_writer
from gapwright.io.formats.jsonl import writer as json_writer
from gapwright.io.locations import Format, Output
from gapwright.io.proof import Batch, Difference
from gapwright.io.storage.files import File
from gapwright.io.storage.unpacking import text_chunks, unzipped_chunks
from gapwright.table import Table


@dataclass(frozen=True)
class FileFormat:
    write: Callable[[Table, BinaryIO, Output], None]
    read_back: Callable[[BinaryIO, File, Table, Output], Iterator[Batch]]
    """From the staged bytes, given a table with the columns that were written."""
    difference: Callable[[Output], Difference] = lambda _: cell_comparison.first_difference


def _seekable(stream: BinaryIO, file: File) -> BinaryIO:
    return io.BytesIO(b"".join(unzipped_chunks(stream, file))) if file.is_zipped else stream


FORMATS: dict[Format, FileFormat] = {
    "csv": FileFormat(
        lambda table, sink, output: write_csv(table, sink, Dialect.of(output)),
        lambda stream, file, table, output: csv_proof.read_back_csv(
            text_chunks(stream, file, output.encoding), table, Dialect.of(output).sep
        ),
        lambda output: partial(csv_proof.first_difference, Dialect.of(output)),
    ),
    "parquet": FileFormat(
        arrow_files.write_parquet_file,
        lambda stream, file, *_: arrow_files.read_back_parquet(_seekable(stream, file)),
    ),
    "feather": FileFormat(
        arrow_files.write_feather,
        lambda stream, file, *_: arrow_files.read_back_feather(_seekable(stream, file)),
    ),
    "jsonl": FileFormat(
        json_writer.write_json_lines,
        lambda stream, file, table, _: json_writer.read_back_json_lines(
            unzipped_chunks(stream, file), table
        ),
    ),
    "xlsx": FileFormat(
        excel_writer.write_workbook,
        lambda stream, file, *_: excel_writer.read_back_workbook(_seekable(stream, file)),
        lambda _: partial(cell_comparison.first_difference, tells_empty_text=False),
    ),
}
