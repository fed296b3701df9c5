"""Writing JSON Lines, and reading them back."""

import json
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import DataError
from gapwright.io.formats.jsonl.reader import objects, whole_lines
from gapwright.io.formats.jsonl.values import as_written
from gapwright.io.locations import Output
from gapwright.io.proof import Batch
from gapwright.io.restoring import original_text
from gapwright.io.storage import File
from gapwright.io.storage.decoding import unzipped_chunks
from gapwright.io.unwritable import refuse_far_dates, unwritable
from gapwright.table import Column, Table
from gapwright.table.casting import leaves
from gapwright.table.column import as_mask, is_json, text_bytes
from gapwright.table.formatting import as_json, joined

_ROWS_PER_BATCH = 50_000
_NOT_FINITE = r'^(?:"(?:[^"\\]|\\.)*"|[^"NI])*[NI]'
"""NaN or Infinity, outside any string."""


def write_json_lines(table: Table, sink: BinaryIO, output: Output) -> None:
    """Write each row as one object. A gap whose key the source lacked stays without it."""
    for first in range(0, len(table), _ROWS_PER_BATCH):
        batch = table.slice(first, _ROWS_PER_BATCH)
        members = [_members(column, batch) for column in batch]
        lines = joined([*members, "}\n"], "")
        sink.write(text_bytes(joined(["{", pc.ascii_ltrim(lines, ",")], ""))[1].data)


def _members(column: Column, table: Table) -> pa.Array:
    """`,"name":value` for each row; or nothing, for a gap whose key the source lacked."""
    refuse_far_dates(column, table)
    text, originals = as_json(column.values), original_text(column, table)
    _refuse_non_finite(column, table, text)
    if originals is not None:
        text = pc.coalesce(originals if column.is_opaque else as_json(originals), text)
    key = json.dumps(column.name, ensure_ascii=False)
    members = joined([f",{key}:", text.fill_null("null")], "")
    if (absent := table.hints.absent.get(column.name)) is None:
        return members
    return pc.if_else(absent[table.row_ids] & column.nulls, None, members)


def _refuse_non_finite(column: Column, table: Table, text: pa.Array) -> None:
    may_hold_one = is_json(column.values.type) or any(
        pa.types.is_floating(each.type) and pc.is_finite(each.cast(pa.float64())).false_count
        for _, each in leaves(column.values)
    )
    if may_hold_one and (rows := as_mask(pc.match_substring_regex(text, _NOT_FINITE))).any():
        raise unwritable(column, table, int(np.argmax(rows)), "infinity or NaN", "JSON")


def read_back_json_lines(
    stream: BinaryIO, file: File, meta: Table, output: Output
) -> Iterator[Batch]:
    """A staged file's lines in batches, which are counted without being parsed."""
    for lines in filter(None, whole_lines(unzipped_chunks(stream, file))):
        rows = lines.count(b"\n") + (not lines.endswith(b"\n"))
        yield Batch(rows, partial(_as_text, lines, meta))


def _as_text(lines: bytes, table: Table) -> pa.Table:
    """Each string as it is, and any other value as its JSON."""
    try:
        rows = list(objects(lines, "the output", is_limited=False))
    except DataError as error:
        raise ValueError(error.detail) from None
    if not rows:
        raise ValueError("It has empty lines.")
    columns = {}
    for name in {**table.columns, **dict.fromkeys(key for row in rows for key in row)}:
        is_nested = name in table.columns and _is_written_nested(table.columns[name])
        cells = [row.get(name) for row in rows]
        strings = [cell if type(cell) is str and not is_nested else None for cell in cells]
        columns[name] = pc.coalesce(pa.array(strings, pa.large_string()), as_written(cells))
    return pa.table(columns)


def _is_written_nested(column: Column) -> bool:
    return pa.types.is_nested(column.values.type) or is_json(column.values.type)
