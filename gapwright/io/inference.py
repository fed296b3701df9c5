"""Typing a column of text: as declared, or as all of its cells allow."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import DataError
from gapwright.io import notation
from gapwright.io.declarations import ColumnSettings
from gapwright.io.doubts import Doubt, refusing, settling_doubts
from gapwright.io.markers import WORDS, blank_markers, blank_where, is_among
from gapwright.phrases import as_yaml, percent
from gapwright.table import Kind, Origin, parsing
from gapwright.table.column import NUMERIC, TEMPORAL, as_mask, is_text, kind_of
from gapwright.table.parsing import Parser, first_failure, first_parse, has_leading_zeros

_DECLARED: dict[Kind, Parser] = {
    Kind.INTEGER: parsing.whole_numbers,
    Kind.FLOAT: parsing.numbers,
    Kind.BOOLEAN: parsing.yes_or_no,
    Kind.DATE: parsing.dates,
    Kind.DATETIME: parsing.datetimes,
}
_NUMBERS = (parsing.integers, parsing.numbers)
_OTHERS = (parsing.booleans, parsing.dates, parsing.datetimes)

_SHARE_THAT_SHOWS_THE_TYPE = 0.95
_SAMPLE = 2000
_MOST_SENTINELS = 10


def clean_numbers(
    name: str, text: pa.ChunkedArray, settings: ColumnSettings, origin: Origin
) -> pa.Array | None:
    """The short way for most large columns: no copy of the text, and no search for markers."""
    if (
        settings.kind not in (None, *NUMERIC)
        or settings.format
        or name in origin.text_columns
        or settings.missing
        or settings.literal
        or text.null_count == len(text)
    ):
        return None
    parts: list[pa.Array] = []
    for chunk in text.chunks:
        part = _Cells(name, chunk, settings, origin).as_plain_numbers(chunk)
        if (
            part is None
            or part.null_count > chunk.null_count
            or (parts and part.type != parts[0].type)
        ):
            return None
        parts.append(part)
    return pa.concat_arrays(parts) if settings.kind in (None, kind_of(parts[0].type)) else None


def typed_text(name: str, text: pa.Array, settings: ColumnSettings, origin: Origin) -> pa.Array:
    """The values that a column of text stands for, with every missing one null."""
    return settling_doubts(lambda own: _typed_text(name, text, own, origin), settings)


def _typed_text(name: str, text: pa.Array, settings: ColumnSettings, origin: Origin) -> pa.Array:
    cells = _Cells(name, text, settings, origin)
    if len(pc.unique(text[:_SAMPLE])) > _SAMPLE / 2:
        values = cells.typed()
    else:
        encoded = text.dictionary_encode()
        distinct = replace(cells, text=encoded.dictionary, codes=encoded.indices).typed()
        values = text if distinct.equals(encoded.dictionary) else distinct.take(encoded.indices)
    return keeping_quoted_spaces(name, text, values, origin)


def keeping_quoted_spaces(name: str, text: pa.Array, values: pa.Array, origin: Origin) -> pa.Array:
    """Spaces around a cell are layout, unless they are inside its quotes."""
    quoted = origin.spellings[name].quoted if name in origin.spellings else None
    if quoted is None or values is text or not is_text(values.type):
        return values
    return pc.if_else(quoted & as_mask(values.is_valid()), text, values)


@dataclass(frozen=True)
class _Cells:
    """Text to be typed, with what is needed to explain a refusal."""

    name: str
    text: pa.Array
    settings: ColumnSettings
    origin: Origin
    codes: pa.Array | None = None
    """Each row's position in `text`, when that holds each spelling only once."""

    def typed(self) -> pa.Array:
        kind = self.settings.kind
        cells = blank_markers(self.name, pc.utf8_trim_whitespace(self.text), self.settings)
        if self.settings.format:
            return self._in_format(self._without_words(cells), self.settings.format)
        if kind is None:
            return cells if self.name in self.origin.text_columns else self._inferred(cells)
        if kind in _DECLARED:
            return self._declared(self._without_words(cells), kind)
        return cells if kind is Kind.TEXT else self._as_labels(cells)

    def _without_words(self, cells: pa.Array) -> pa.Array:
        return blank_where(cells, is_among(cells, WORDS - set(self.settings.literal)))

    def as_plain_numbers(self, cells: pa.Array) -> pa.Array | None:
        """Numbers with no thousands separator, and a point if the file may have one."""
        layout = self.origin.layout
        # Files with semicolons mostly have decimal commas, so there 1.234 needs more thought.
        takes_points = layout.decimal == "." or (layout.decimal is None and layout.sep != ";")
        numbers = first_parse(cells, _NUMBERS if takes_points else _NUMBERS[:1])
        return None if numbers is None or has_leading_zeros(cells) else numbers

    def _respelled_numbers(self, cells: pa.Array) -> pa.Array | None:
        """The cells with a point and no separators, if they are all numbers."""
        marks = [
            each
            for each in notation.possible_marks(cells)
            if self.origin.layout.decimal in (None, each)
        ]
        if len(marks) > 1:
            doubtful = pc.match_substring_regex(cells, notation.EITHER_WAY)
            if doubtful.true_count:
                raise self._error(
                    pc.index(doubtful, True).as_py(),
                    "has a number at {place} whose mark could be a decimal one or separate "
                    "thousands. "
                    'Add `decimal: "."` or `decimal: ","` to source.',
                    Doubt.kept_as_text(
                        "its mark may be a decimal one, or separate thousands",
                        {"decimal": "."},
                        {"decimal": ","},
                    ),
                )
        if not marks:
            return None
        if self.settings.kind is None and notation.may_be_codes(cells):
            key = as_yaml(self.name)
            raise self._error(
                pc.index(cells.is_valid(), True).as_py(),
                "could hold large numbers, or codes such as telephone numbers, as at {place}. "
                f"Under columns, write `{key}: {{type: integer}}` or `{key}: {{type: text}}`.",
                Doubt.kept_as_text("it may hold large numbers, or codes", {"type": "integer"}),
            )
        self.origin.decimal_marks[self.name] = marks[0]
        return notation.to_plain_numbers(cells, marks[0])

    def _respelled_dates(self, cells: pa.Array) -> pa.Array | None:
        """Dates in the one format that fits them all, if they all look like dates."""
        looks = (
            pc.match_substring_regex(some, notation.LOOKS_LIKE_A_DATE)
            for some in (cells[:200], cells)
        )
        if any(each.false_count for each in looks):
            return None
        readings = {
            each: notation.parse_dates(cells, each) for each in notation.date_formats(cells)
        }
        whole = {
            each: dates for each, dates in readings.items() if dates.null_count == cells.null_count
        }
        if not whole and readings:
            return self._in_format(cells, min(readings, key=lambda each: readings[each].null_count))
        key, first = as_yaml(self.name), pc.index(cells.is_valid(), True).as_py()
        if not whole:
            raise self._error(
                first,
                "has dates, as at {place}, whose century or layout cannot be told. Under "
                "columns, write "
                f'`{key}: {{format: "%d/%m/%y"}}` to match them, or `{key}: {{type: text}}`.',
                Doubt.kept_as_text("its dates' layout is unclear", {"format": "%d/%m/%y"}),
            )
        (date_format, dates), *others = whole.items()
        for other_format, other in others:
            if not other.equals(dates):
                raise self._error(
                    pc.index(pc.not_equal(dates, other), True).as_py(),
                    "has dates that fit both day first and month first, as at {place}. Under "
                    "columns, "
                    f'write `{key}: {{format: "{date_format}"}}` or '
                    f'`{key}: {{format: "{other_format}"}}`.',
                    Doubt.kept_as_text(
                        "its dates fit both day first and month first",
                        {"format": date_format},
                        {"format": other_format},
                    ),
                )
        self.origin.date_formats[self.name] = date_format
        return dates

    def _in_format(self, cells: pa.Array, date_format: str) -> pa.Array:
        dates = notation.parse_dates(cells, date_format)
        if dates.null_count > cells.null_count:
            raise self._misfits(f"has dates in the format {date_format}", cells, dates.is_valid())
        self.origin.date_formats[self.name] = date_format
        return dates

    def _declared(self, cells: pa.Array, kind: Kind) -> pa.Array:
        parse, values = _DECLARED[kind], None
        if kind in NUMERIC and self.as_plain_numbers(cells) is None:
            plain = self._respelled_numbers(cells)
            if plain is None and self.origin.layout.decimal == ",":
                misfit = pc.index(notation.fits(cells, ","), False).as_py()
                raise self._refusal(f"is declared as {kind}", misfit)
            cells = cells if plain is None else plain
        values = first_parse(cells, [parse])
        if (
            values is None
            and kind in TEMPORAL
            and (dates := self._respelled_dates(cells)) is not None
        ):
            values = first_parse(parsing.as_text(dates), [parse])
        if values is None:
            raise self._refusal(f"is declared as {kind}", first_failure(cells, parse))
        return values

    def _as_labels(self, cells: pa.Array) -> pa.Array:
        """Labels are stored as numbers only if that keeps them all, and keeps them apart."""
        levels = pa.array(self.settings.levels or (), cells.type)
        values = self.as_plain_numbers(cells)
        if values is None or values.null_count > cells.null_count:
            return cells
        if len(levels):
            numeric_levels = None if has_leading_zeros(levels) else first_parse(levels, _NUMBERS)
            if numeric_levels is None or len(pc.unique(numeric_levels)) < len(levels):
                return cells
            is_fractional = pa.types.is_floating(numeric_levels.type)
            return values.cast(pa.float64()) if is_fractional else values
        stay_apart = pc.count_distinct(values) == pc.count_distinct(cells)
        return values if stay_apart and values.null_count < len(values) else cells

    def _inferred(self, cells: pa.Array) -> pa.Array:
        if cells.null_count == len(cells):
            return pa.nulls(len(cells))
        plain = self._without_words(cells)
        if plain.null_count == len(plain) or self._holds_literal(cells):
            return cells
        values = self.as_plain_numbers(plain)
        if values is None:
            values = first_parse(plain, _OTHERS)
        if values is None:
            values = self._respelled_dates(plain)
        if values is None and not has_leading_zeros(plain):
            numbers = self._respelled_numbers(plain)
            values = None if numbers is None else first_parse(numbers, _NUMBERS)
        if values is None:
            self._refuse_near_miss(plain)
        return cells if values is None else values

    def _holds_literal(self, cells: pa.Array) -> bool:
        literal = self.settings.literal
        return bool(literal and pc.any(is_among(cells, literal)).as_py())

    def _refuse_near_miss(self, cells: pa.Array) -> None:
        """Stop where a few odd cells would otherwise turn numbers or dates into strings."""
        present = self._rows_where(cells.is_valid())
        looks = {"dates": notation.LOOKS_LIKE_A_DATE}
        if not has_leading_zeros(cells):
            looks["numbers"] = notation.LOOKS_LIKE_A_NUMBER
        for what, pattern in looks.items():
            alike = pc.match_substring_regex(cells, pattern)
            count = self._rows_where(alike)
            if count >= _SHARE_THAT_SHOWS_THE_TYPE * present:
                if not alike.false_count:  # Each is a number, but not all by the same rules.
                    alike = notation.fits(cells, self.origin.layout.decimal or ".")
                claim = f"looks {percent(count, present)} like {what}"
                raise self._misfits(claim, cells, alike)

    def _rows_where(self, mask: pa.Array) -> int:
        needs_expanding = self.codes is not None and mask.true_count
        rows, repeats = mask.take(self.codes) if needs_expanding else mask, self.origin.repeats
        return int(
            rows.true_count if repeats is None else repeats[np.flatnonzero(as_mask(rows))].sum()
        )

    def _misfits(self, claim: str, cells: pa.Array, fits: pa.Array) -> DataError:
        is_odd = pc.and_(cells.is_valid(), pc.invert(fits))
        odd = pc.unique(cells.filter(is_odd)).to_pylist()
        others = [{"missing": odd}] if 0 < len(odd) <= _MOST_SENTINELS else []
        return self._refusal(
            claim,
            max(pc.index(is_odd, True).as_py(), 0),
            Doubt.kept_as_text(f"it {claim}, but not every cell fits", *others),
        )

    def _refusal(self, claim: str, position: int, doubt: Doubt | None = None) -> DataError:
        key = as_yaml(self.name)
        return self._error(
            position,
            f"{claim}, but {{place}} cannot be read that way. Correct the cell; or under columns "
            f"write `{key}: {{missing: [THE VALUE]}}` if it means a gap, or `{key}: {{type: "
            "text}` to keep the column as it is written.",
            doubt,
        )

    def _error(self, position: int, complaint: str, doubt: Doubt | None = None) -> DataError:
        row = position if self.codes is None else pc.index(self.codes, position).as_py()
        error = DataError(
            f"Column '{self.name}' " + complaint.replace("{place}", self.origin.locate(row), 1),
            f"The value is '{self.text[position].as_py()[:200]}'.",
        )
        is_undeclared = self.settings.kind is None and not self.settings.format
        return refusing(doubt, error) if doubt and is_undeclared else error
