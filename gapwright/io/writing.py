"""The one way out, for every kind of output."""

import gzip
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

from gapwright.io.arrow_files import write_feather, write_parquet
from gapwright.io.csv_writer import Dialect, write_csv
from gapwright.io.databases import write_database
from gapwright.io.excel_writer import write_workbook
from gapwright.io.json_lines import write_json_lines
from gapwright.io.locations import Output, suffix_of
from gapwright.io.part_folders import replacing_parts
from gapwright.io.storage import replacing_output
from gapwright.io.tables import table_to_arrow
from gapwright.table import Table


def publish_output(
    table: Table, output: Output, tag: str, before_commit: Callable[[], None]
) -> None:
    """All or nothing. `before_commit` runs once the table is written, and may still call it off."""
    if output.url:
        write_database(table, output, before_commit)
    elif output.parts:
        with replacing_parts(output, before_commit) as draft, draft.writing(0) as sink:
            write_file(table, sink, output)
    else:
        with writing_output(output, tag, before_commit) as sink:
            write_file(table, sink, output)


@contextmanager
def writing_output(
    output: Output, tag: str, before_commit: Callable[[], None]
) -> Iterator[BinaryIO]:
    with replacing_output(output, tag, before_commit) as sink:
        if output.resolved.lower().endswith(".gz"):
            # No name or time in the header, so that the same table gives the same bytes.
            with gzip.GzipFile("", "wb", compresslevel=3, fileobj=sink, mtime=0) as zipped:
                yield cast(BinaryIO, zipped)
        else:
            yield sink


def write_file(table: Table, sink: BinaryIO, output: Output) -> None:
    match output.file_format:
        case "parquet":
            arrow = table_to_arrow(table)
            write_parquet([arrow], arrow.schema, sink)
        case "feather":
            write_feather(table, sink)
        case "jsonl":
            write_json_lines(table, sink)
        case "xlsx":
            write_workbook(table, sink, output)
        case _:
            write_csv(table, sink, dialect_of(output))


def dialect_of(output: Output) -> Dialect:
    sep = output.sep or ("\t" if suffix_of(output.resolved) == ".tsv" else ",")
    return Dialect(sep, output.decimal or ".", output.encoding)
