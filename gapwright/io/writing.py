"""The one way out, for every kind of output."""

import gzip
from collections.abc import Callable
from contextlib import ExitStack
from typing import BinaryIO, cast

from gapwright.io.arrow_files import write_feather, write_parquet
from gapwright.io.csv_writer import write_csv
from gapwright.io.databases import write_database
from gapwright.io.excel_writer import write_workbook
from gapwright.io.json_lines import write_json_lines
from gapwright.io.locations import Output, suffix_of
from gapwright.io.storage import replacing_output
from gapwright.table import Table


def publish_output(
    table: Table, output: Output, tag: str, before_commit: Callable[[], None]
) -> None:
    """All or nothing. `before_commit` runs once the table is written, and may still call it off."""
    if output.url:
        write_database(table, output, before_commit)
    else:
        with replacing_output(output, tag, before_commit) as sink:
            write_file(table, sink, output)


def write_file(table: Table, sink: BinaryIO, output: Output) -> None:
    with ExitStack() as stack:
        if output.resolved.lower().endswith(".gz"):
            # No name or time in the header, so that the same table gives the same bytes.
            zipped = gzip.GzipFile("", "wb", compresslevel=3, fileobj=sink, mtime=0)
            sink = cast(BinaryIO, stack.enter_context(zipped))
        match output.file_format:
            case "parquet":
                write_parquet(table, sink)
            case "feather":
                write_feather(table, sink)
            case "jsonl":
                write_json_lines(table, sink)
            case "xlsx":
                write_workbook(table, sink, output)
            case _:
                sep = output.sep or ("\t" if suffix_of(output.resolved) == ".tsv" else ",")
                write_csv(table, sink, sep, output.decimal or ".", output.encoding)
