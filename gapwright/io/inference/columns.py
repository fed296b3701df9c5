"""Parsing one column of a source. Both engines read every column through `ColumnParser`."""

from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from gapwright.io.inference.before import text_before
from gapwright.io.inference.declarations import ColumnSettings, Declarations
from gapwright.io.inference.markers import MARKERS, WORDS, blank_sentinels, is_among
from gapwright.io.inference.text import clean_numbers, parse_text
from gapwright.io.inference.text_column import ParsedColumn, TextColumn
from gapwright.io.raw import RawColumn
from gapwright.table import MEASURED, Kind, as_mask, as_text, is_text, kind_of, parsing
from gapwright.table.normalizing import normalized


@dataclass(frozen=True)
class ColumnParser:
    """Turns a column's raw cells into typed values, in which every missing one is null."""

    declarations: Declarations
    keep_spelling: bool = False
    """Doubles the memory, and lets a CSV output spell its cells as the source did."""
    is_lenient: bool = False
    """Whether an ambiguous column is kept as it is written, rather than refused."""

    def parse(self, raw: RawColumn, settings: ColumnSettings) -> ParsedColumn:
        """Parse a column as the stored model types it, else as declared, else as its cells allow.

        Raises:
            DataError: A cell does not fit the type, or the column can be read in several ways.
        """
        fitted = self.declarations.fixed_type(raw.name)
        has_fitted_type = fitted is not None and not settings.kind
        settings = fitted.for_reading(settings) if fitted else settings
        if (numbers := clean_numbers(raw, settings)) is not None:
            parsed = ParsedColumn(numbers, spelling=raw.spelling if self.keep_spelling else None)
        else:
            cells = normalized(raw.cells)
            column = TextColumn(raw, cells, settings, has_fitted_type, self.is_lenient)
            parsed = _parse_typed(column, cells) if raw.is_typed else parse_text(column)
            if settings.missing:
                parsed = replace(parsed, values=blank_sentinels(parsed.values, settings.missing))
            parsed = self.with_hints(parsed, raw, cells, settings)
        return replace(parsed, values=fitted.conform(raw.name, parsed.values)) if fitted else parsed

    def with_hints(
        self, parsed: ParsedColumn, raw: RawColumn, cells: pa.Array, settings: ColumnSettings
    ) -> ParsedColumn:
        """Add the spelling and the original cells. `cells` are those of `raw`, in one array.

        Only this config knows its sentinels, so one that is left unfilled is written as missing.
        """
        values, hints = parsed.values, raw.origin.hints
        originals = hints.originals.get(raw.name)
        has_offsets = raw.spelling and getattr(values.type, "tz", None)
        if originals is None and (raw.is_typed or has_offsets or raw.name in hints.sheet_cells):
            originals = _originals(cells, parsed, settings)
        spelling = raw.spelling if self.keep_spelling else None
        if spelling and values is cells:  # One copy serves as both.
            spelling = replace(spelling, cells=pa.chunked_array([cells]))
        elif spelling and settings.missing:
            is_sentinel = as_mask(values.is_null()) & ~as_mask(is_among(raw.cells, MARKERS))
            spelling = replace(spelling, cells=pc.if_else(is_sentinel, None, raw.cells))
        before = text_before(raw, cells, parsed)
        return replace(parsed, originals=originals, spelling=spelling, before=before)


def _originals(cells: pa.Array, parsed: ParsedColumn, settings: ColumnSettings) -> pa.Array | None:
    """The markers and NaN that were read as gaps, and the text of times. Other cells are null."""
    values = parsed.values
    is_time = kind_of(values.type) is Kind.DATETIME and not parsed.date_format
    if values.null_count == cells.null_count and not (is_time and is_text(cells.type)):
        return None
    if is_text(cells.type):
        trimmed, markers = pc.utf8_trim_whitespace(cells), (MARKERS | WORDS) - {*settings.missing}
        marked = pc.if_else(is_among(trimmed, markers), cells, None)
        return pc.if_else(values.is_null(), marked, trimmed if is_time else None)
    is_floats = pa.types.is_floating(cells.type) and cells.type == values.type
    return pc.if_else(pc.is_nan(cells), cells, None) if is_floats else None


def _parse_typed(column: TextColumn, values: pa.Array) -> ParsedColumn:
    """Keep a typed source's values, unless their declared type needs them parsed from text."""
    settings, kind, stored_kind = column.settings, column.settings.kind, kind_of(values.type)
    if pa.types.is_floating(values.type):
        values = parsing.without_nan(values)
    if kind is Kind.INTEGER and stored_kind is Kind.FLOAT:
        return ParsedColumn(values)
    if settings.format and not is_text(values.type):
        settings = settings.model_copy(update={"format": None})
    needs_converting = kind in MEASURED | {Kind.BOOLEAN} and kind is not stored_kind
    if needs_converting or settings.format or (kind and pa.types.is_null(values.type)):
        return parse_text(replace(column, text=as_text(values), settings=settings))
    if not is_text(values.type):
        return ParsedColumn(values)
    parsed = column.without_markers(values)
    text = parsed.values
    if column.raw.has_dates_as_text and kind is None and text.null_count < len(text):
        text = parsing.first_parse(text, [parsing.dates, parsing.datetimes]) or text
    return replace(parsed, values=text)
