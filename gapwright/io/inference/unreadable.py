"""`unreadable`: making a gap of each cell that is no value of its column's type."""

from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.io.inference.column_settings import ColumnSettings
from gapwright.io.inference.dates import parse_dates
from gapwright.io.inference.markers import is_among
from gapwright.io.inference.text_column import ParsedColumn, TextColumn
from gapwright.io.inference.text_numbers import numeric_levels, takes_points
from gapwright.io.inference.tolerant_dates import tolerant_dates
from gapwright.io.inference.tolerant_numbers import tolerant_numbers
from gapwright.table import MEASURED, NUMERIC, TEMPORAL, Kind, Mask, as_mask, kind_of, parsing
from gapwright.table.casting import equal_cells, exact_cast
from gapwright.table.column import is_infinite, is_opaque
from gapwright.table.parsing import parse_values, where_parses


def parse_tolerantly(column: TextColumn) -> ParsedColumn:
    """Parse text as its declared numbers, dates, booleans or durations, cell by cell."""
    kind, date_format = column.settings.kind, column.settings.format
    if kind in NUMERIC and not date_format:
        return tolerant_numbers(column)
    cells = column.present(column.text)
    if date_format:
        parsed = ParsedColumn(parse_dates(cells, date_format), date_format=date_format)
    elif kind in TEMPORAL:
        parsed = tolerant_dates(column, cells)
    elif kind is Kind.BOOLEAN:
        parsed = ParsedColumn(parsing.booleans_or_nulls(cells))
    else:
        parsed = ParsedColumn(parsing.durations_or_nulls(cells))
    return parsed.blanking(as_mask(cells.is_valid()) & as_mask(parsed.values.is_null()))


def stray_text(column: TextColumn, cells: pa.Array) -> Mask:
    """The cells that are no level, as they are written or as numbers."""
    levels = column.settings.levels or ()
    is_stray = as_mask(cells.is_valid()) & ~as_mask(is_among(cells, levels))
    if numeric_levels(levels) is None:
        return is_stray
    fraction = r"(\.\d*)?" * takes_points(column.layout)
    others = pc.unique(cells.filter(is_stray))
    others = others.filter(pc.match_substring_regex(others, rf"^[+-]?(0|[1-9]\d*){fraction}$"))
    numbers = set(map(Decimal, levels))
    equal = [each for each in others.to_pylist() if Decimal(each) in numbers]
    return is_stray & ~as_mask(is_among(cells, equal))


def without_misfits(
    parsed: ParsedColumn, settings: ColumnSettings, fitted: pa.DataType | None
) -> ParsedColumn:
    """Blank the typed values that are no level, no whole number, or none of a model's type."""
    values = parsed.values
    if values.null_count == len(values) or is_opaque(values.type):
        return parsed
    fits = np.ones(len(values), bool)
    if settings.levels:
        fits &= as_mask(pc.is_in(values, parse_values(settings.levels, values.type)))
    if settings.kind is Kind.INTEGER and kind_of(values.type) is Kind.FLOAT:
        fits &= as_mask(pc.equal(pc.trunc(values), values)) & ~is_infinite(values)
    if fitted is not None and _are_comparable(values.type, fitted):
        fits &= _casts_exactly(values, fitted)
    if not (is_misfit := ~fits & as_mask(values.is_valid())).any():
        return parsed
    return replace(parsed, values=pc.if_else(is_misfit, None, values)).blanking(is_misfit)


def _are_comparable(ours: pa.DataType, theirs: pa.DataType) -> bool:
    """Whether they are different types, of which some values are the same."""
    kinds = {kind_of(ours), kind_of(theirs)}
    has_zones = {bool(getattr(each, "tz", None)) for each in (ours, theirs)}
    is_one_family = kinds <= NUMERIC or (len(kinds) == 1 and kinds <= MEASURED)
    return bool(ours != theirs) and is_one_family and len(has_zones) == 1


def _casts_exactly(values: pa.Array, arrow_type: pa.DataType) -> Mask:
    # A round trip finds nearly all misfits at once, which spares a search for each.
    if not (pa.types.is_decimal(values.type) and pa.types.is_floating(arrow_type)):
        with suppress(pa.ArrowException):
            back = values.cast(arrow_type, safe=False).cast(values.type, safe=False)
            values = pc.if_else(equal_cells(back, values), values, None)
    return where_parses(values, lambda some: exact_cast(some, arrow_type))
