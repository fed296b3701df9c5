"""Giving cells back the form that their source had: its types, its markers and its text."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.table import (
    NUMERIC,
    TEMPORAL,
    Column,
    Field,
    Kind,
    Table,
    as_mask,
    as_text,
    kind_of,
    parsing,
)
from gapwright.table.column import is_json, is_opaque, is_text
from gapwright.table.normalizing import normalized
from gapwright.table.writer_hints import WriterHints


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


def text_cells(column: Column, table: Table) -> pa.Array:
    """Each cell as text. Markers, times and JSON are as the source held them."""
    if (originals := original_text(column, table)) is None:
        return as_text(with_markers(table.only([column.name])).columns[column.name].values)
    text = as_text(column.values)
    if pa.types.is_timestamp(column.values.type):
        first = originals.filter(column.observed).drop_null()[:1]
        if pc.match_substring(first, "T").true_count:
            text = pc.replace_substring(text, " ", "T")
    return pc.coalesce(originals.cast(text.type), text)


def with_originals(table: Table, originals: Mapping[str, pa.Array | None]) -> Table:
    """The table with these cells in place of `WriterHints.originals`."""
    kept = {name: cells for name, cells in originals.items() if cells is not None}
    return table.with_hints(originals=kept)


def markers_in(column: Column, table: Table) -> list[str]:
    """The distinct markers of a column's unfilled gaps."""
    originals = original_text(column, table)
    return (
        []
        if originals is None
        else list(pc.unique(originals.filter(column.nulls).drop_null()).tolist())
    )


def is_spelled(arrow_type: pa.DataType) -> bool:
    """Whether a column of text takes such values as the source spelled them: 1.10 is not 1.1."""
    return kind_of(arrow_type) in NUMERIC or bool(pa.types.is_boolean(arrow_type))


def observed_spellings(column: Column, table: Table) -> pa.Array | None:
    """The source's text of each unchanged value, if that was kept. The other cells are null."""
    if (spelling := table.hints.spellings.get(column.name)) is None:
        return None
    rows = pa.array(table.row_ids - table.hints.first_row, mask=column.changed | column.nulls)
    return normalized(spelling.cells.take(rows))


def loses_spelling(column: Field, hints: WriterHints) -> bool:
    """Whether only the source's spellings tell how it wrote the column's values."""
    is_local_time = pa.types.is_timestamp(column.arrow_type) and not column.arrow_type.tz
    return is_spelled(column.arrow_type) or is_local_time or column.name in hints.date_formats


def with_source_spellings(
    table: Table, names: Collection[str], key: Collection[str], compared: Collection[str]
) -> Table:
    """The table with its source's spellings in these columns, which an output stores as text.

    They become text, but for the times of `key`, which are found by value too, and the columns
    that runs have `compared` by value, which keep only a spelling that a later one cannot misread.
    """
    originals, respelled = dict(table.hints.originals), []
    for column in table.only([name for name in table.columns if name in names]):
        spelled = observed_spellings(column, table) if loses_spelling(column, table.hints) else None
        if spelled is None:
            continue
        spelled, name = pc.utf8_trim_whitespace(spelled), column.name
        is_time = kind_of(column.arrow_type) in TEMPORAL
        if name in compared and (is_time or name not in key):
            originals[name] = _by_source_row(_unambiguous(spelled, column), column, table)
        elif name in key and is_time:
            originals[name] = _by_source_row(spelled, column, table)
        else:
            text = pc.coalesce(spelled, text_cells(column, table))
            respelled.append(replace(column, kind=Kind.TEXT, values=text, levels=None))
            originals.pop(name, None)
    return with_originals(table.with_columns(respelled), originals)


def _unambiguous(spelled: pa.Array, column: Column) -> pa.Array:
    """The spellings that mean their value to any reader, unlike `1.200`, `$5` or `01/02/2027`."""
    if kind_of(column.arrow_type) in TEMPORAL:
        is_iso = parsing.first_parse(spelled, [parsing.datetimes]) is not None
        return spelled if is_iso else pa.nulls(len(spelled), spelled.type)
    if pa.types.is_boolean(column.arrow_type):
        return spelled
    plain = pc.if_else(pc.match_substring_regex(spelled, r"^-?\d+(\.\d+)?$"), spelled, None)
    both = (each.cast(pa.float64()) for each in (plain, as_text(column.values)))
    return pc.if_else(pc.equal(*both), plain, None)


def _by_source_row(cells: pa.Array, column: Column, table: Table) -> pa.Array:
    """A column's cells as `WriterHints.originals` has them, over any that it has already."""
    is_given = as_mask(cells.is_valid())
    positions = np.full(len(table.hints.spellings[column.name].cells), -1)
    positions[table.row_ids[is_given] - table.hints.first_row] = np.flatnonzero(is_given)
    cells = cells.take(pa.array(positions, mask=positions < 0))
    return pc.coalesce(cells, table.hints.originals.get(column.name, cells))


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
