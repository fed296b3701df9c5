"""The one way in and the one way out, for every format."""

import gzip
import hashlib
import os
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import BinaryIO, cast

from gapwright.errors import DataError, TransientError, explaining_os_errors
from gapwright.io.csv_reader import split_csv
from gapwright.io.csv_writer import write_csv
from gapwright.io.declarations import Declarations
from gapwright.io.locations import Output, Source
from gapwright.io.parquet import read_parquet, write_parquet
from gapwright.io.tables import table_from_arrow, table_from_text
from gapwright.table import Table


def read_source(
    source: Source, declarations: Declarations, keep_spelling: bool = False
) -> tuple[Table, str]:
    """The typed table, and the SHA-256 of the very bytes that it was read from.

    `keep_spelling` doubles the memory, and lets a CSV output spell its cells as the source did.
    """
    content = _read_bytes(source)
    with ThreadPoolExecutor(1) as background:
        digest = background.submit(hashlib.sha256, content)
        if source.is_gzipped:
            content = _gunzipped(content, source)
        if source.file_format == "parquet":
            table = table_from_arrow(read_parquet(content, source), declarations)
        else:
            origin = split_csv(content, source)
            del content  # Typing is when memory peaks.
            table = table_from_text(origin, declarations, keep_spelling)
    return table, digest.result().hexdigest()


def _read_bytes(source: Source) -> bytes:
    with explaining_os_errors(f"read {source.path}"):
        if not source.file.exists() or source.file.is_dir():
            raise source.path.error(
                f"There is no file at {source.path}. Put it there, or correct the path; "
                "in a config it is relative to the config file."
            )
        with source.file.open("rb") as file:
            before = os.fstat(file.fileno())
            content = file.read()
            after = os.fstat(file.fileno())
    if source.file.is_file() and (before.st_mtime_ns, before.st_size) != (
        after.st_mtime_ns,
        len(content),
    ):
        raise TransientError(
            f"{source.path} changed while it was being read. Run again once it is fully written."
        )
    return content


def _gunzipped(content: bytes, source: Source) -> bytes:
    try:
        return gzip.decompress(content)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise DataError(
            f"{source.path} is not a whole gzip file. Check the export that made it, "
            "or remove .gz from its name if it is not compressed."
        ) from None


def write_output(table: Table, sink: BinaryIO, output: Output) -> None:
    with ExitStack() as stack:
        if output.is_gzipped:
            # No name or time in the header, so that the same table gives the same bytes.
            zipped = gzip.GzipFile("", "wb", compresslevel=3, fileobj=sink, mtime=0)
            sink = cast(BinaryIO, stack.enter_context(zipped))
        if output.file_format == "parquet":
            write_parquet(table, sink)
        else:
            write_csv(table, sink, output)
