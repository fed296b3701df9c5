"""Reading a delimited output back, by the standard's rules and with no guess at all."""

import codecs
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from gapwright._utils.memory import pool_for_splitting
from gapwright.io import cell_comparison
from gapwright.io.formats.csv.quoting import record_ends, whole_records
from gapwright.io.formats.csv.writer import Dialect, is_translated, spelled_cells
from gapwright.io.inference.dates import parse_dates
from gapwright.io.inference.notation import to_plain_numbers
from gapwright.io.proof import Batch
from gapwright.table import Column, Table
from gapwright.table.column import NUMERIC, as_mask, kind_of
from gapwright.table.origin import NumberFormat


def read_back_csv(chunks: Iterator[bytes], table: Table, sep: str) -> Iterator[Batch]:
    header = None
    for records in filter(None, whole_records(chunks, sep, None, "double")):
        if header is None:
            records = records.removeprefix(codecs.BOM_UTF8)
            end = next(iter(record_ends(records, sep)), len(records))
            header, records = records[:end], records[end:]
        yield Batch(_count(records, sep), partial(_split, header, records, table, sep))


def _count(records: bytes, sep: str) -> int:
    if b'"' in records or b"\r" in records:
        return len(record_ends(records, sep)) + 1
    breaks = int(np.count_nonzero(np.frombuffer(records, np.uint8) == ord("\n")))
    return breaks + (records[-1:] not in (b"", b"\n"))


def _split(header: bytes, records: bytes, table: Table, sep: str) -> pa.Table:
    labels, content = list(map(str, range(len(table.columns)))), header + records
    cells = arrow_csv.read_csv(
        pa.BufferReader(content if content.endswith((b"\n", b"\r")) else content + b"\n"),
        arrow_csv.ReadOptions(column_names=labels, block_size=len(content) + 2),
        arrow_csv.ParseOptions(delimiter=sep, newlines_in_values=True, ignore_empty_lines=False),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(labels, pa.large_string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
        pool_for_splitting(len(labels)),
    )
    return cells[1:].rename_columns([column[0].as_py() or "" for column in cells.columns])


def first_difference(dialect: Dialect, column: Column, table: Table, found: pa.Array) -> int | None:
    """A cell that has a spelling must have kept it. Any other must read as its value."""
    origin, rows = table.origin, np.arange(len(table))
    if (spelled := spelled_cells(column, table)) is not None:
        is_new = column.filled
        if is_translated(column, origin, dialect):
            is_new = ~column.nulls
        is_kept = as_mask(pc.equal(found.fill_null(""), spelled.fill_null("")))
        if not (is_kept | is_new).all():
            return int(np.argmin(is_kept | is_new))
        rows = np.flatnonzero(is_new)
        table, found = table.only([column.name]).take(rows), found.take(rows)
        column = table.columns[column.name]
    style = origin.number_formats.get(column.name, NumberFormat())
    style = replace(NumberFormat() if spelled is None else style, mark=dialect.decimal)
    if spelled is not None and (date_format := origin.date_formats.get(column.name)):
        found = parse_dates(found, date_format)
    elif kind_of(column.values.type) in NUMERIC and style != NumberFormat():
        plain = to_plain_numbers(pc.utf8_trim_whitespace(found), style)
        found = pc.if_else(column.nulls, found, plain)
    row = cell_comparison.first_difference(column, table, found, tells_empty_text=False)
    return None if row is None else int(rows[row])
