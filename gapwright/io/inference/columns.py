"""Parsing one column of a source. Both engines read every column through `ColumnParser`."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.phrases import as_yaml
from gapwright.errors import DataError
from gapwright.io.inference.aliases import relabelled_column
from gapwright.io.inference.before import text_before
from gapwright.io.inference.declarations import ColumnSettings, Declarations
from gapwright.io.inference.markers import MARKERS, WORDS, blank_sentinels, is_among
from gapwright.io.inference.text import clean_numbers, keeping_quoted_spaces, parse_text
from gapwright.io.inference.text_column import ParsedColumn, TextColumn
from gapwright.io.inference.tolerant_dates import refuse_other_order
from gapwright.io.inference.unreadable import without_misfits
from gapwright.io.raw import NULL, STRING, CellTypes, RawColumn
from gapwright.table import (
    MEASURED,
    NUMERIC,
    CellState,
    Kind,
    as_mask,
    as_text,
    is_text,
    kind_of,
    parsing,
)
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
        fitted, declared = self.declarations.fixed_type(raw.name), settings
        settings = fitted.for_reading(settings) if fitted else settings
        is_plain = not settings.aliases and raw.cell_types is None
        if is_plain and (numbers := clean_numbers(raw, settings)) is not None:
            parsed = ParsedColumn(numbers, spelling=raw.spelling if self.keep_spelling else None)
        else:
            cells = normalized(raw.cells)
            parsed = self._parse_cells(raw, cells, settings, declared)
            parsed = self._finished(parsed, raw, cells, declared)
        if fitted and fitted.date_format and not declared.format:
            refuse_other_order(raw, parsed, fitted.date_format)
        if declared.kind in (None, Kind.ID) and self._is_key(raw) and not raw.is_typed:
            parsed = self._with_keys_apart(parsed, raw, declared)
        return replace(parsed, values=fitted.conform(raw.name, parsed.values)) if fitted else parsed

    def adopt(
        self, parsed: ParsedColumn, raw: RawColumn, cells: pa.Array, settings: ColumnSettings
    ) -> ParsedColumn:
        """Complete values that were looked up for `cells`, which are those of `raw`."""
        values, text = parsed.values, cells
        if parsed.states is not None and values.type == cells.type:
            text = pc.if_else(parsed.states > 0, values, cells)
        parsed = replace(parsed, values=keeping_quoted_spaces(raw, text, values))
        return self._finished(parsed, raw, cells, settings)

    def _is_key(self, raw: RawColumn) -> bool:
        return raw.name in map(raw.origin.header.resolve, self.declarations.key)

    def _with_keys_apart(
        self, parsed: ParsedColumn, raw: RawColumn, declared: ColumnSettings
    ) -> ParsedColumn:
        """A key's numbers; or its text, if it spells one in two ways, as 250.1 and 250.10."""
        values = parsed.values
        if kind_of(values.type) not in NUMERIC or values.null_count == len(values):
            return parsed
        cells = normalized(raw.cells)
        if not pc.not_equal(values.cast(cells.type), cells).true_count:
            return parsed
        is_as_written = as_mask(values.is_valid())
        if parsed.states is not None:
            is_as_written &= parsed.states == 0
        cells = pc.utf8_trim_whitespace(cells.filter(is_as_written))
        if pc.count_distinct(values.filter(is_as_written)) == pc.count_distinct(cells):
            return replace(parsed, may_merge_keys=True)
        if self.declarations.fixed_type(raw.name):
            raise DataError(
                f"The key '{raw.name}' was numbers when the model was fitted, and these rows spell "
                "one number in two ways, which would become one key. Correct them; or under "
                f"columns write `{as_yaml(raw.name)}: {{type: text}}`, and refit."
            )
        return self.parse(raw, declared.model_copy(update={"type": Kind.TEXT}))

    def _parse_cells(
        self, raw: RawColumn, cells: pa.Array, settings: ColumnSettings, declared: ColumnSettings
    ) -> ParsedColumn:
        """Labels such as 0.5 get the file's decimal comma, unless the column proves to be text."""
        has_commas = settings.aliases and raw.origin.hints.layout.decimal == ","
        if has_commas and settings.kind in (None, *NUMERIC):
            parsed = self._parse_relabelled(raw, cells, settings, declared, ",")
            if not is_text(parsed.values.type):
                return parsed
        return self._parse_relabelled(raw, cells, settings, declared, ".")

    def _parse_relabelled(
        self,
        raw: RawColumn,
        cells: pa.Array,
        settings: ColumnSettings,
        declared: ColumnSettings,
        mark: str,
    ) -> ParsedColumn:
        has_fitted_type = bool(self.declarations.fixed_type(raw.name) and not declared.kind)
        is_relabelled = None
        if settings.aliases:
            stays_text = declared.kind or (raw.is_typed and raw.cell_types is None)
            are_codes = declared.kind not in NUMERIC and bool(stays_text or self._is_key(raw))
            raw, is_relabelled = relabelled_column(raw, cells, settings, are_codes, mark)
            cells = normalized(raw.cells)
            markers = [label for label in settings.aliases if label in MARKERS | WORDS]
            settings = settings.model_copy(update={"literal": (*settings.literal, *markers)})
        if raw.cell_types is not None:
            raw = _of_one_kind(raw, raw.cell_types, settings)
        column = TextColumn(raw, cells, settings, has_fitted_type, self.is_lenient)
        parsed = _parse_typed(column, cells) if raw.is_typed else parse_text(column)
        if settings.missing:
            parsed = replace(parsed, values=blank_sentinels(parsed.values, settings.missing))
        if is_relabelled is None:
            return parsed
        is_relabelled &= as_mask(parsed.values.is_valid())
        return parsed.with_state(is_relabelled, CellState.RELABELLED)

    def _finished(
        self, parsed: ParsedColumn, raw: RawColumn, cells: pa.Array, settings: ColumnSettings
    ) -> ParsedColumn:
        """Blank the typed values that do not fit, and add how the source wrote its cells."""
        if settings.is_tolerant:
            fitted = self.declarations.fixed_type(raw.name)
            parsed = without_misfits(parsed, settings, fitted.storage.type if fitted else None)
        values, hints = parsed.values, raw.origin.hints
        originals = hints.originals.get(raw.name)
        has_offsets = raw.spelling and getattr(values.type, "tz", None)
        if originals is None and (raw.is_typed or has_offsets or raw.name in hints.sheet_cells):
            originals = _originals(cells, parsed, settings)
        spelling = raw.spelling if self.keep_spelling else None
        if spelling and values is cells:  # One copy serves as both.
            spelling = replace(spelling, cells=pa.chunked_array([cells]))
        before = text_before(raw, cells, parsed)
        return replace(parsed, originals=originals, spelling=spelling, before=before)


def _of_one_kind(raw: RawColumn, cell_types: CellTypes, settings: ColumnSettings) -> RawColumn:
    """A column that mixes kinds of value, to be read as its declared or its usual kind."""
    counts = np.bincount(cell_types, minlength=STRING + 1)
    counts[NULL] = 0
    is_odd = (cell_types != NULL) & (cell_types != counts.argmax())
    is_converted = settings.format or settings.kind in MEASURED | {Kind.BOOLEAN}
    may_mix = settings.aliases or (settings.is_tolerant and (is_converted or settings.levels))
    if is_odd.any() and not may_mix:
        row = int(is_odd.argmax())
        cell = raw.cells[row].as_py()[:200]
        raise DataError(
            f"Column '{raw.name}' mixes kinds of value, first in {raw.locate(row)}. Give its cells "
            "one kind at the source; or under columns declare its type with `unreadable: 1%`, to "
            "make gaps of the others.",
            f'The value is "{cell}".' if cell_types[row] == STRING else f"The value is {cell}.",
        )
    return replace(raw, is_typed=bool(is_converted or counts.argmax() <= STRING))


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
