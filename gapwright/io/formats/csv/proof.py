"""Reading a delimited output back, by the standard's rules and with no guess at all."""

import codecs
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.io import cell_comparison
from gapwright.io.formats.csv.quoting import record_ends, whole_records
from gapwright.io.formats.csv.reader import split_cells
from gapwright.io.formats.csv.writer import Dialect, is_translated, spelled_cells
from gapwright.io.inference.dates import parse_dates
from gapwright.io.inference.notation import to_plain_numbers
from gapwright.io.locations import Output
from gapwright.io.proof import Batch
from gapwright.io.storage import File
from gapwright.io.storage.decoding import text_chunks
from gapwright.table import NUMERIC, Column, Table, as_mask, kind_of
from gapwright.table.writer_hints import NumberFormat


def read_back_csv(stream: BinaryIO, file: File, meta: Table, output: Output) -> Iterator[Batch]:
    """A staged file's records in batches, which are counted without being split."""
    header, sep, chunks = None, Dialect.of(output).sep, text_chunks(stream, file, output.encoding)
    for records in filter(None, whole_records(chunks, sep, None, "double")):
        if header is None:
            records = records.removeprefix(codecs.BOM_UTF8)
            end = next(iter(record_ends(records, sep)), len(records))
            header, records = records[:end], records[end:]
        yield Batch(_count(records, sep), partial(_split, header, records, len(meta.columns), sep))


def _count(records: bytes, sep: str) -> int:
    if b'"' in records or b"\r" in records:
        return len(record_ends(records, sep)) + 1
    breaks = int(np.count_nonzero(np.frombuffer(records, np.uint8) == ord("\n")))
    return breaks + (records[-1:] not in (b"", b"\n"))


def _split(header: bytes, records: bytes, width: int, sep: str) -> pa.Table:
    content = header + records + b"\n" * (not (records or header).endswith((b"\n", b"\r")))
    cells = split_cells(content, sep, width, pa.large_string(), len(content) + 2)
    return pa.table([each[1:] for each in cells], [each[0].as_py() or "" for each in cells])


def first_difference(output: Output, column: Column, table: Table, found: pa.Array) -> int | None:
    """The first cell that has lost its spelling; or, having none, does not read as its value."""
    hints, dialect, rows = table.hints, Dialect.of(output), np.arange(len(table))
    if (spelled := spelled_cells(column, table)) is not None:
        is_new = ~column.nulls & (is_translated(column, hints, dialect) | column.changed)
        if (is_blanked := column.changed & column.nulls).any():
            spelled = pc.if_else(is_blanked, None, spelled)
        is_kept = as_mask(pc.equal(found.fill_null(""), spelled.fill_null("")))
        if not (is_kept | is_new).all():
            return int(np.argmin(is_kept | is_new))
        rows = np.flatnonzero(is_new)
        column, found = column.take(rows), found.take(rows)
        table = Table({column.name: column}, table.row_ids[rows], table.origin)
    style = hints.number_formats.get(column.name, NumberFormat())
    style = replace(NumberFormat() if spelled is None else style, mark=dialect.decimal)
    if spelled is not None and (date_format := hints.date_formats.get(column.name)):
        found = parse_dates(found, date_format)
    elif kind_of(column.values.type) in NUMERIC and style != NumberFormat():
        plain = to_plain_numbers(pc.utf8_trim_whitespace(found), style)
        found = pc.if_else(column.nulls, found, plain)
    row = cell_comparison.first_difference(column, table, found, tells_empty_text=False)
    return None if row is None else int(rows[row])
