"""Arrow's types as Delta Lake's. A value is converted exactly, or stops the run."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import pyarrow as pa

from gapwright.errors import DataError
from gapwright.io.restoring import with_markers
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
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def map_nested(arrow_type: pa.DataType, change: Callable[[pa.Field], pa.Field]) -> pa.DataType:
    """A record, map or list with each field that is directly inside it changed."""
    if pa.types.is_struct(arrow_type):
        return pa.struct(map(change, arrow_type))
    if pa.types.is_map(arrow_type):
        return pa.map_(change(arrow_type.key_field), change(arrow_type.item_field))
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
        return map_nested(arrow_type, _delta_field)
    if pa.types.is_fixed_size_binary(arrow_type):
        return pa.binary()
    is_same = kind_of(arrow_type) in NUMERIC or arrow_type in (pa.bool_(), pa.date32(), pa.binary())
    return _WIDER.get(arrow_type, arrow_type if is_same else pa.string())


def _delta_field(inner: pa.Field) -> pa.Field:
    is_key = inner.name == "key" and not inner.nullable  # A map's must stay so.
    return pa.field(inner.name, delta_type(inner.type), nullable=not is_key)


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
    return exact_cast(values, stored)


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
    marked = with_markers(table)
    return pa.table(
        {each.name: _stored_cells(each, marked, schema.field(each.name)) for each in table}
    )


def _stored_cells(column: Column, marked: Table, stored: pa.Field) -> pa.Array:
    holds_markers = is_text(stored.type) or pa.types.is_floating(stored.type)
    is_alike = is_text(column.arrow_type) == is_text(stored.type)
    values = marked.columns[column.name].values if holds_markers and is_alike else column.values
    if values.null_count and not stored.nullable:
        raise DataError(
            f"The Delta table needs a value for '{column.name}', which is empty at "
            f"{marked.locate(int(column.nulls.argmax()))}. Fill it, or drop such rows."
        )
    try:
        return converted(values, stored.type)
    except ValueError as error:
        row = first_failure(values, partial(converted, stored=stored.type))
        kind = "a list or a record" if pa.types.is_nested(stored.type) else stored.type
        raise DataError(
            f"Delta Lake stores '{column.name}' as {kind}, which cannot hold the cell at "
            f"{marked.locate(row)} exactly, so nothing was published. Correct the source, declare "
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
    return _HIVE_NULL if text is None else text


def reads_as_null(value: pa.Array) -> bool:
    """Whether a partition's value is text that readers take for null."""
    return partition_text(value) in ("", _HIVE_NULL)
