"""JSON Lines, in and out."""

import io
import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from gapwright import limits
from gapwright.errors import DataError
from gapwright.io.loose_values import column_of, with_iso_dates
from gapwright.io.storage import File
from gapwright.table import Table
from gapwright.table.column import text_bytes
from gapwright.table.parsing import as_text, joined

_ROWS_PER_BATCH = 50_000
# Sixteen digits without a point may be an integer that no float holds; eighteen in all, anything.
_MAY_OUTGROW_A_FLOAT = r"[:,\[]\s*-?(\d{16}|[0.]*[1-9](\.?\d){17})"


def read_json_lines(content: bytes, file: File) -> pa.Table:
    if not content.strip():
        raise DataError(f"{file.label} is empty. Check the export that made it.")
    whole = pa.array([content], pa.large_binary())
    try:
        table = _through_arrow(content)
        has_floats = "double" in str(pa.struct(table.schema))
        if has_floats and pc.match_substring_regex(whole, _MAY_OUTGROW_A_FLOAT).true_count:
            table = _through_python(content, file)
    except pa.ArrowException:
        table = _through_python(content, file)
    return pa.table([with_iso_dates(column) for column in table.columns], table.column_names)


def _through_arrow(content: bytes) -> pa.Table:
    def read(schema: pa.Schema | None) -> pa.Table:
        blocks = arrow_json.ReadOptions(block_size=2 * limits.CELL_BYTES)
        return arrow_json.read_json(
            pa.BufferReader(content), blocks, arrow_json.ParseOptions(schema)
        )

    table = read(None)
    table.validate(full=True)
    # Arrow reads text such as a date as a time, and drops its offset.
    as_written = pa.schema(list(_without_times(pa.struct(table.schema))))
    return table if as_written == table.schema else read(as_written)


def _without_times(arrow_type: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(arrow_type):
        return pa.struct([each.with_type(_without_times(each.type)) for each in arrow_type])
    if pa.types.is_list(arrow_type):
        return pa.list_(_without_times(arrow_type.value_type))
    return pa.string() if pa.types.is_timestamp(arrow_type) else arrow_type


def _through_python(content: bytes, file: File) -> pa.Table:
    """Slow, but exact, and able to name the line at fault."""
    rows = list(_objects(content, file))
    names = list(dict.fromkeys(name for row in rows for name in row))
    return pa.table([column_of(name, [row.get(name) for row in rows]) for name in names], names)


def _objects(content: bytes, file: File) -> Iterator[dict[str, Any]]:
    def number(text: str) -> float | Decimal:
        return (
            float(text)
            if Decimal(repr(float(text))) == Decimal(text) or len(text) < 19
            else Decimal(text)
        )

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(row := dict(pairs)) < len(pairs):
            raise ValueError("a key is given twice")
        return row

    for line, text in enumerate(io.BytesIO(content), start=1):
        if len(text) > 2 * limits.CELL_BYTES:
            raise DataError(
                f"Line {line} of {file.label} is over the limit of "
                f"{limits.megabytes(2 * limits.CELL_BYTES)}. Put each row on a line of its own."
            )
        try:
            row = (
                json.loads(text, parse_float=number, object_pairs_hook=without_repeats)
                if text.strip()
                else None
            )
            if text.strip() and not isinstance(row, dict):
                raise ValueError("it is not an object")
        except (ValueError, RecursionError) as error:
            raise DataError(
                f"Line {line} of {file.label} is not one JSON object in UTF-8. Correct or remove "
                "it.",
                str(error),
            ) from None
        if row is not None:
            yield row


def write_json_lines(table: Table, sink: BinaryIO) -> None:
    for first in range(0, len(table), _ROWS_PER_BATCH):
        parts: list[pa.Array | str] = []
        for column in table:
            key = json.dumps(column.name, ensure_ascii=False)
            values = _as_json(column.values[first : first + _ROWS_PER_BATCH])
            parts += [f"{',' if parts else '{'}{key}:", values.fill_null("null")]
        sink.write(text_bytes(joined([*parts, "}\n"], ""))[1].data)


def _as_json(values: pa.Array) -> pa.Array:
    arrow_type = values.type
    if pa.types.is_floating(arrow_type):
        return pc.replace_substring(
            pc.replace_substring_regex(as_text(values), r"^(-?\d+)$", r"\1.0"), "inf", "Infinity"
        )
    if (
        pa.types.is_integer(arrow_type)
        or pa.types.is_decimal(arrow_type)
        or pa.types.is_boolean(arrow_type)
    ):
        return as_text(values)
    if pa.types.is_temporal(arrow_type):
        return pc.replace_substring_regex(
            pc.replace_substring(as_text(values), " ", "T"), "^(.+)$", r'"\1"'
        )
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode
    return pa.array([encode(cell) for cell in values.to_pylist()], pa.large_string())
