"""Giving cells back the form that their source had: its types, its markers and its text."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.table import NUMERIC, Column, Table, kind_of
from gapwright.table.column import is_json, is_opaque, is_text
from gapwright.table.normalizing import normalized


def with_markers(table: Table) -> Table:
    """With each unfilled marker among strings, and NaN among floats, back in its cell."""
    return table.with_columns(
        replace(column, values=pc.coalesce(column.values, originals))
        for column in table
        if (originals := table.originals(column.name)) is not None
        and originals.type == column.values.type
    )


def original_text(column: Column, table: Table) -> pa.Array | None:
    """The text of unfilled markers, of times that were read from text, and of nested JSON.

    It is for outputs that take text in any cell. The other cells are null.
    """
    originals = table.originals(column.name)
    if originals is not None and is_json(originals.type):
        return originals.storage
    return originals if originals is not None and is_text(originals.type) else None


def is_spelled(arrow_type: pa.DataType) -> bool:
    """Whether a column of text takes such values as the source spelled them: 1.10 is not 1.1."""
    return kind_of(arrow_type) in NUMERIC or bool(pa.types.is_boolean(arrow_type))


def observed_spellings(column: Column, table: Table) -> pa.Array | None:
    """The source's text of each unchanged value, if that was kept. The other cells are null."""
    if (spelling := table.hints.spellings.get(column.name)) is None:
        return None
    rows = pa.array(table.row_ids - table.hints.first_row, mask=column.changed | column.nulls)
    return normalized(spelling.cells.take(rows))


def as_stored(table: Table) -> pa.Table:
    """The table with its source's types, and with the markers that are not filled."""
    return table_to_arrow(with_markers(table))


def table_to_arrow(table: Table) -> pa.Table:
    """The table with each column stored as its source stored it."""
    stored = {each.name: each for each in table.hints.schema or ()}
    arrays, fields = [], []
    for column in table:
        values = column.values
        arrow_field = stored.get(column.name, pa.field(column.name, values.type))
        if _keeps_its_type(column, arrow_field.type):
            values = _restored(values, arrow_field.type, table.hints.dictionaries.get(column.name))
        arrays.append(values)
        is_nullable = arrow_field.nullable or values.null_count > 0
        fields.append(arrow_field.with_type(values.type).with_nullable(is_nullable))
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def _keeps_its_type(column: Column, stored_type: pa.DataType) -> bool:
    """False where a declared type converted the column."""
    return bool(normalized(pa.chunked_array([], stored_type)).type == column.values.type)


def _restored(values: pa.Array, stored_type: pa.DataType, encoded: pa.Array | None) -> pa.Array:
    if values.type == stored_type or (is_opaque(values.type) and encoded is not None):
        return values
    if encoded is None:
        return values.cast(stored_type)
    # A constant may have brought a new level.
    levels = pc.unique(pa.concat_arrays([encoded.dictionary, values.drop_null()]))
    codes = pc.index_in(values, levels)
    if len(levels) <= np.iinfo(stored_type.index_type.to_pandas_dtype()).max:
        codes = codes.cast(stored_type.index_type)
    return pa.DictionaryArray.from_arrays(
        codes, levels.cast(stored_type.value_type), ordered=encoded.type.ordered
    )
