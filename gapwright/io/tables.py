"""From what a reader found to a typed `Table`, and from a `Table` back to Arrow."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.io.declarations import ColumnSettings, Declarations, Variety
from gapwright.io.grid import refuse_duplicate_names
from gapwright.io.inference import clean_numbers, typed_text
from gapwright.io.markers import MARKERS, blank_markers, blank_sentinels, is_among
from gapwright.parallel import map_in_threads
from gapwright.table import Column, Kind, Origin, Table
from gapwright.table.applicability import (
    refuse_misspelled_conditions,
    where_conditions_hold,
    with_applicability,
)
from gapwright.table.column import MEASURED, as_mask, is_text, kind_of
from gapwright.table.origin import Spelling
from gapwright.table.parsing import as_text, without_nan

ValuesOf = Callable[[str, ColumnSettings], pa.Array]
"""Reads one column of a source."""


def table_from_text(origin: Origin, declarations: Declarations, keep_spelling: bool) -> Table:
    assert origin.lines is not None
    return _typed_table(text_reader(origin, keep_spelling), len(origin.lines), origin, declarations)


def text_reader(origin: Origin, keep_spelling: bool) -> ValuesOf:
    """Types a delimited file's cells. Spellings that are not kept leave `origin` as it goes."""

    def values_of(name: str, settings: ColumnSettings) -> pa.Array:
        spelling = origin.spellings[name]
        text, values = None, clean_numbers(name, spelling.cells, settings, origin)
        if values is None:
            text = workable(spelling.cells)
            values = blank_sentinels(typed_text(name, text, settings, origin), settings.missing)
        if not keep_spelling:
            del origin.spellings[name]
        elif values is text:  # One copy serves as both.
            origin.spellings[name] = replace(spelling, cells=pa.chunked_array([text]))
        elif settings.missing:
            origin.spellings[name] = without_sentinels(spelling, values)
        return values

    return values_of


def without_sentinels(spelling: Spelling, values: pa.Array) -> Spelling:
    """Only this config knows its sentinels, so one left unfilled is written as an empty cell."""
    is_sentinel = as_mask(values.is_null()) & ~as_mask(is_among(spelling.cells, MARKERS))
    return replace(spelling, cells=pc.if_else(is_sentinel, None, spelling.cells))


def table_from_arrow(
    arrow: pa.Table,
    declarations: Declarations,
    untyped: Collection[str] = (),
    files: tuple[tuple[int, str], ...] = (),
) -> Table:
    """Take over a typed source. Its columns keep their types, but for the text of `untyped`."""
    arrow = arrow.unify_dictionaries()
    origin = replace(arrow_origin(arrow), files=files)
    return _typed_table(arrow_reader(arrow, untyped, origin), arrow.num_rows, origin, declarations)


def arrow_origin(arrow: pa.Table) -> Origin:
    refuse_duplicate_names(arrow.column_names)
    dictionaries = {
        name: values.combine_chunks()[:0]
        for name, values in zip(arrow.column_names, arrow.columns, strict=True)
        if pa.types.is_dictionary(values.type)
    }
    return Origin(tuple(arrow.column_names), schema=arrow.schema, dictionaries=dictionaries)


def arrow_reader(arrow: pa.Table, untyped: Collection[str], origin: Origin) -> ValuesOf:
    def values_of(name: str, settings: ColumnSettings) -> pa.Array:
        read = typed_text if name in untyped else _from_typed
        values = read(name, workable(arrow[name]), settings, origin)
        return blank_sentinels(values, settings.missing)

    return values_of


def read_column(
    values_of: ValuesOf, name: str, settings: ColumnSettings, declarations: Declarations
) -> pa.Array:
    if fixed := declarations.fixed_type(name):
        return fixed.conform(name, values_of(name, fixed.for_reading(settings)))
    return values_of(name, settings)


def _typed_table(
    values_of: ValuesOf, rows: int, origin: Origin, declarations: Declarations
) -> Table:
    settings = declarations.by_name(origin)

    def typed_column(name: str) -> Column:
        values = read_column(values_of, name, settings[name], declarations)
        variety = partial(_variety, values)
        return declarations.declare(name, values, settings[name], origin, variety)

    columns = map_in_threads(typed_column, origin.names, rows)
    table = with_applicability(
        Table({column.name: column for column in columns}, np.arange(rows), origin)
    )
    refuse_misspelled_conditions([where_conditions_hold(table)])
    return table


def _variety(values: pa.Array) -> Variety:
    return Variety(pc.count_distinct(values).as_py(), len(values) - values.null_count)


def workable(cells: pa.ChunkedArray) -> pa.Array:
    """One array, of a type that all of Arrow's functions take."""
    arrow_type = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    cells = cells.cast(arrow_type)
    if is_text(arrow_type) or pa.types.is_string_view(arrow_type):
        cells = cells.cast(pa.large_string())
    elif pa.types.is_float16(arrow_type):
        cells = cells.cast(pa.float32())
    elif pa.types.is_date64(arrow_type):
        cells = cells.cast(pa.date32())
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def _from_typed(name: str, values: pa.Array, settings: ColumnSettings, origin: Origin) -> pa.Array:
    kind, stored_kind = settings.kind, kind_of(values.type)
    if pa.types.is_floating(values.type):
        values = without_nan(values)
    if kind is Kind.INTEGER and stored_kind is Kind.FLOAT:
        return values
    needs_converting = kind in MEASURED | {Kind.BOOLEAN} and kind is not stored_kind
    if not is_text(values.type):
        settings = settings.model_copy(update={"format": None}) if settings.format else settings
    needs_converting |= bool(settings.format)
    if needs_converting or (kind and pa.types.is_null(values.type)):
        return typed_text(name, as_text(values), settings, origin)
    return blank_markers(name, values, settings) if is_text(values.type) else values


def table_to_arrow(table: Table) -> pa.Table:
    """The table with each column stored as its source stored it."""
    schema = table.origin.schema
    stored = {} if schema is None else {each.name: each for each in schema}
    arrays, fields = [], []
    for column in table:
        values = column.values
        arrow_field = stored.get(column.name, pa.field(column.name, values.type))
        if _keeps_its_type(column, arrow_field.type):
            values = _restored(values, arrow_field.type, table.origin.dictionaries.get(column.name))
        arrays.append(values)
        is_nullable = arrow_field.nullable or values.null_count > 0
        fields.append(arrow_field.with_type(values.type).with_nullable(is_nullable))
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def _keeps_its_type(column: Column, stored_type: pa.DataType) -> bool:
    """False where a declared type converted the column."""
    return bool(workable(pa.chunked_array([], stored_type)).type == column.values.type)


def _restored(values: pa.Array, stored_type: pa.DataType, encoded: pa.Array | None) -> pa.Array:
    if encoded is None:
        return values.cast(stored_type)
    # A constant may have brought a new level.
    levels = pc.unique(pa.concat_arrays([encoded.dictionary.cast(values.type), values.drop_null()]))
    codes = pc.index_in(values, levels)
    if len(levels) <= np.iinfo(stored_type.index_type.to_pandas_dtype()).max:
        codes = codes.cast(stored_type.index_type)
    return pa.DictionaryArray.from_arrays(
        codes, levels.cast(stored_type.value_type), ordered=stored_type.ordered
    )
