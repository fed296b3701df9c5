"""From what a reader found to a typed `Table`, and from a `Table` back to Arrow."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.parallel import map_in_threads
from gapwright.errors import withholding
from gapwright.io.formats.grid import refuse_unusable_names
from gapwright.io.inference.declarations import ColumnInMemory, ColumnSettings, Declarations
from gapwright.io.inference.markers import MARKERS, WORDS, blank_markers, blank_sentinels, is_among
from gapwright.io.inference.text import clean_numbers, typed_text
from gapwright.table import Column, Kind, Origin, Table, parsing
from gapwright.table.applicability import (
    refuse_misspelled_conditions,
    where_conditions_hold,
    with_applicability,
)
from gapwright.table.column import MEASURED, as_mask, is_opaque, is_text, kind_of
from gapwright.table.formatting import as_text
from gapwright.table.levels import joint_levels
from gapwright.table.origin import Spelling
from gapwright.table.parsing import without_nan
from gapwright.table.workable import workable

ValuesOf = Callable[[str, ColumnSettings], pa.Array]
"""Reads one column of a source."""


def withholding_names(origin: Origin, declarations: Declarations) -> AbstractContextManager[None]:
    """Keep the names out of errors' messages, unless they are known to be no row of data."""
    return withholding({} if declarations.are_found_in(origin) else origin.stand_ins)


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
            if name in origin.sheet_cells or getattr(values.type, "tz", None):
                note_held(name, text, values, settings, origin)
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


def note_held(
    name: str, cells: pa.Array, values: pa.Array, settings: ColumnSettings, origin: Origin
) -> None:
    """Remember the markers and NaN that were read as gaps, and the text of times.

    Only this config knows its sentinels, so one that is left unfilled is written as missing.
    """
    is_time = kind_of(values.type) is Kind.DATETIME and name not in origin.date_formats
    if values.null_count == cells.null_count and not (is_time and is_text(cells.type)):
        return
    if is_text(cells.type):
        trimmed = pc.utf8_trim_whitespace(cells)
        markers = pc.if_else(
            is_among(trimmed, (MARKERS | WORDS) - set(settings.missing)), cells, None
        )
        origin.held[name] = pc.if_else(values.is_null(), markers, trimmed if is_time else None)
    elif pa.types.is_floating(cells.type) and cells.type == values.type:
        origin.held[name] = pc.if_else(pc.is_nan(cells), cells, None)


def table_from_arrow(
    arrow: pa.Table,
    declarations: Declarations,
    untyped: Collection[str] = (),
    origin: Origin | None = None,
) -> Table:
    """Take over a typed source. Its columns keep their types, but for the text of `untyped`.

    `origin` has whatever else its reader found.
    """
    origin = arrow_origin(arrow, origin)
    return _typed_table(arrow_reader(arrow, untyped, origin), arrow.num_rows, origin, declarations)


def arrow_origin(arrow: pa.Table, found: Origin | None = None) -> Origin:
    refuse_unusable_names(arrow.column_names)
    dictionaries = {
        name: _levels_of(values)
        for name, values in zip(arrow.column_names, arrow.columns, strict=True)
        if pa.types.is_dictionary(values.type)
    }
    names = tuple(arrow.column_names)
    return replace(found or Origin(()), names=names, schema=arrow.schema, dictionaries=dictionaries)


def _levels_of(encoded: pa.ChunkedArray) -> pa.Array:
    own = [each.dictionary for each in encoded.chunks] or [pa.nulls(0, encoded.type.value_type)]
    return joint_levels([workable(pa.chunked_array([each])) for each in own], encoded.type.ordered)


def arrow_reader(arrow: pa.Table, untyped: Collection[str], origin: Origin) -> ValuesOf:
    def values_of(name: str, settings: ColumnSettings) -> pa.Array:
        read, cells = typed_text if name in untyped else _from_typed, workable(arrow[name])
        values = blank_sentinels(read(name, cells, settings, origin), settings.missing)
        if name not in untyped and name not in origin.held:
            note_held(name, cells, values, settings, origin)
        return values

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
        return declarations.declare(name, values, settings[name], origin, ColumnInMemory(values))

    columns = map_in_threads(typed_column, origin.names, rows)
    table = with_applicability(
        Table({column.name: column for column in columns}, np.arange(rows), origin)
    )
    refuse_misspelled_conditions([where_conditions_hold(table)])
    return table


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
    if not is_text(values.type):
        return values
    text = blank_markers(name, values, settings)
    if origin.has_dates_as_text and kind is None and text.null_count < len(text):
        return parsing.first_parse(text, [parsing.dates, parsing.datetimes]) or text
    return text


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
