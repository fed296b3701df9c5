"""Arrow's types as Delta Lake's. A value is converted exactly, or stops the run."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pyarrow as pa

from gapwright.errors import DataError
from gapwright.io.restoring import text_cells, with_markers
from gapwright.table import NUMERIC, TEMPORAL, Column, Precision, Table, as_text, is_text, kind_of
from gapwright.table.casting import equal_cells, exact_cast
from gapwright.table.parsing import first_failure

_MOST_DIGITS = 38
_WIDER = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
    pa.large_binary(): pa.binary(),
    pa.binary_view(): pa.binary(),
}
_NOT_NULL = b"gapwright.notNull"
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def map_nested(arrow_type: pa.DataType, change: Callable[[pa.Field], pa.Field]) -> pa.DataType:
    """A record, map or list with each field that is directly inside it changed."""
    if pa.types.is_struct(arrow_type):
        return pa.struct(map(change, arrow_type))
    if pa.types.is_map(arrow_type):
        key = change(arrow_type.key_field).with_nullable(False)
        return pa.map_(key, change(arrow_type.item_field))
    if hasattr(arrow_type, "value_field"):
        return pa.list_(change(arrow_type.value_field))
    return arrow_type


def delta_type(arrow_type: pa.DataType) -> pa.DataType:
    """The type of a new table's column. What Delta Lake has no type for is text.

    >>> [str(delta_type(each)) for each in (pa.uint8(), pa.timestamp("ns", "CET"), pa.time32("s"))]
    ['int16', 'timestamp[us, tz=UTC]', 'string']
    """
    if pa.types.is_dictionary(arrow_type):
        return delta_type(arrow_type.value_type)
    if pa.types.is_timestamp(arrow_type):
        return pa.timestamp("us", arrow_type.tz and "UTC")
    if pa.types.is_decimal(arrow_type):
        scale = min(max(arrow_type.scale, 0), _MOST_DIGITS)
        digits = arrow_type.precision - arrow_type.scale + scale
        return pa.decimal128(min(max(digits, scale, 1), _MOST_DIGITS), scale)
    if pa.types.is_nested(arrow_type) and arrow_type.num_fields:
        return map_nested(arrow_type, lambda inner: pa.field(inner.name, delta_type(inner.type)))
    if pa.types.is_fixed_size_binary(arrow_type):
        return pa.binary()
    is_same = kind_of(arrow_type) in NUMERIC or arrow_type in (pa.bool_(), pa.date32(), pa.binary())
    return _WIDER.get(arrow_type, arrow_type if is_same else pa.string())


def with_nullable_fields(arrow_type: pa.DataType) -> pa.DataType:
    """The type with NOT NULL inside it as a mere mark. Arrow would mind a null record's fields."""

    def relaxed(inner: pa.Field) -> pa.Field:
        metadata = (inner.metadata or {}) | ({} if inner.nullable else {_NOT_NULL: b""})
        return pa.field(inner.name, with_nullable_fields(inner.type), metadata=metadata)

    return map_nested(arrow_type, relaxed)


def _refuse_inner_nulls(values: pa.Array, stored: pa.DataType) -> None:
    """Raise `ValueError` for a null where `with_nullable_fields` has left its mark."""
    if not pa.types.is_nested(stored):
        return
    if pa.types.is_map(stored):
        values = values.cast(pa.list_(stored.field(0)))
    inner = values.drop_null().flatten()
    for at, cells in enumerate(inner if pa.types.is_struct(stored) else [inner]):
        if cells.null_count and _NOT_NULL in (stored.field(at).metadata or ()):
            raise ValueError("it has a null where the table allows none")
        _refuse_inner_nulls(cells, stored.field(at).type)


def precision_of(stored: pa.DataType) -> Precision | None:
    """How finely a column of this type stores a fill, if it could round one."""
    if pa.types.is_integer(stored) or pa.types.is_decimal(stored):
        return Precision(decimals=getattr(stored, "scale", 0))
    if pa.types.is_timestamp(stored):
        return Precision(decimals=6)
    return Precision(digits=6) if pa.types.is_float32(stored) else None


def converted(values: pa.Array, stored: pa.DataType) -> pa.Array:
    """Values in a stored type. Raises `ValueError` if that would change any."""
    if values.null_count == len(values):
        return pa.nulls(len(values), stored)
    if is_text(stored):
        return as_text(values).cast(stored)
    kinds = {kind_of(values.type), kind_of(stored)}
    is_zoned = {bool(getattr(each, "tz", None)) for each in (values.type, stored)}
    if len(is_zoned) > 1 or not (len(kinds) == 1 or kinds in (NUMERIC, TEMPORAL)):
        raise ValueError("they are of different kinds")
    if kinds <= NUMERIC and values.type != stored:
        return _converted_numbers(values, stored)
    values = exact_cast(values, stored)
    _refuse_inner_nulls(values, stored)
    return values


def _converted_numbers(values: pa.Array, stored: pa.DataType) -> pa.Array:
    """Numbers keep their digits, as 0.1 does in a decimal or in four bytes; or else their bits."""
    if not pa.types.is_decimal(stored):
        with suppress(ValueError):
            return exact_cast(values, stored)
    if not pa.types.is_floating(stored):
        return as_text(values).cast(pa.decimal256(76, getattr(stored, "scale", 0))).cast(stored)
    numbers = as_text(values).cast(stored)
    if not equal_cells(as_text(numbers).cast(values.type), values).all():
        raise ValueError("it has more digits")
    return numbers


def in_stored_types(table: Table, schema: pa.Schema) -> pa.Table:
    """The rows, each column in the type that the schema has for it."""
    return pa.table(
        {each.name: _stored_cells(each, table, schema.field(each.name)) for each in table}
    )


def _with_markers(column: Column, table: Table) -> pa.Array:
    return with_markers(replace(table, columns={column.name: column})).columns[column.name].values


def _stored_cells(column: Column, table: Table, stored: pa.Field) -> pa.Array:
    values = column.values
    if is_text(stored.type):
        values = text_cells(column, table)
    elif pa.types.is_floating(stored.type) and pa.types.is_floating(values.type):
        values = _with_markers(column, table)
    if values.null_count and not stored.nullable:
        raise DataError(
            f"The Delta table needs a value for '{column.name}', which is empty at "
            f"{table.locate(int(column.nulls.argmax()))}. Fill it, or drop such rows."
        )
    try:
        return converted(values, stored.type)
    except ValueError as error:
        row = first_failure(values, partial(converted, stored=stored.type))
        kind = "a list or a record" if pa.types.is_nested(stored.type) else stored.type
        raise DataError(
            f"Delta Lake stores '{column.name}' as {kind}, which cannot hold the cell at "
            f"{table.locate(row)} exactly, so nothing was published. Correct the source, declare "
            "the column's type under columns, or drop the column.",
            f"The value is {as_text(values[row : row + 1])[0].as_py()!r:.200}: {error}",
        ) from None


def can_partition(stored: pa.DataType) -> bool:
    """Whether every reader agrees on how a partition's value of this type is spelled."""
    is_plain = is_text(stored) or pa.types.is_integer(stored) or pa.types.is_boolean(stored)
    return is_plain or kind_of(stored) in TEMPORAL


def partition_text(value: pa.Array) -> str | None:
    """A partition's value, as the log spells it.

    >>> partition_text(pa.array([1_500_000], pa.timestamp("us", "UTC")))
    '1970-01-01T00:00:01.500000Z'
    """
    text: str | None = value.cast(pa.string())[0].as_py()
    return text.replace(" ", "T") if text and getattr(value.type, "tz", None) else text


def partition_folder_text(value: pa.Array) -> str:
    text = partition_text(value)
    return HIVE_NULL if text is None else text


def is_misread(value: pa.Array) -> bool:
    """Whether readers take a partition's value for null, or cannot parse its year."""
    if (text := partition_text(value)) is None or is_text(value.type):
        return text in ("", HIVE_NULL)
    return kind_of(value.type) in TEMPORAL and not re.match(r"(?!0000)\d{4}-", text)
