"""Typing a column of text: as declared, or as all of its cells allow."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import DataError
from gapwright.io import dates as date_notation
from gapwright.io import near_misses, notation
from gapwright.io.declarations import ColumnSettings, FittedSettings
from gapwright.io.doubts import Doubt, refusing, settling_doubts
from gapwright.io.markers import WORDS, blank_markers, blank_where, is_among
from gapwright.phrases import as_yaml, percent
from gapwright.table import Kind, Origin, parsing
from gapwright.table.column import NUMERIC, TEMPORAL, as_mask, is_text, kind_of
from gapwright.table.formatting import as_text
from gapwright.table.keys import is_named_as_code
from gapwright.table.origin import NumberFormat
from gapwright.table.parsing import Parser, first_failure, first_parse, has_leading_zeros

_DECLARED: dict[Kind, Parser] = {
    Kind.INTEGER: parsing.whole_numbers,
    Kind.FLOAT: parsing.numbers,
    Kind.BOOLEAN: parsing.yes_or_no,
    Kind.DATE: parsing.dates,
    Kind.DATETIME: parsing.datetimes,
    Kind.DURATION: parsing.durations,
}
_NUMBERS = (parsing.integers, parsing.numbers)
_OTHERS = (parsing.booleans, parsing.dates, parsing.datetimes)

_SAMPLE = 2000
_MOST_SENTINELS = 10


def clean_numbers(
    name: str, text: pa.ChunkedArray, settings: ColumnSettings, origin: Origin
) -> pa.Array | None:
    """The short way for most large columns: no copy of the text, and no search for markers."""
    if (
        settings.kind not in (None, *NUMERIC)
        or settings.format
        or name in origin.sheet_cells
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
            or (pa.types.is_floating(part.type) and notation.may_be_exponent_codes(chunk))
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
    if len(pc.unique(text[:_SAMPLE])) > _SAMPLE / 2 or name in origin.sheet_cells:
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


def _no_leading_zeros(text: pa.Array) -> pa.Array:
    if has_leading_zeros(text):
        raise ValueError("a number would lose them")
    return text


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
            return self._of_sheet(cells) if self._has_text_cells else self._inferred(cells)
        if kind in _DECLARED:
            return self._declared(self._without_words(cells), kind)
        return cells if kind is Kind.TEXT else self._as_labels(cells)

    @property
    def _has_text_cells(self) -> bool:
        return self.name in self.origin.sheet_cells

    def _of_sheet(self, cells: pa.Array) -> pa.Array:
        """A sheet says which cells are text. Of those, only amounts are read as numbers unasked."""
        plain = self._without_words(cells)
        is_text_cell = np.array([type(each) is str for each in self.origin.sheet_cells[self.name]])
        texts = blank_where(plain, pa.array(~is_text_cell, pa.bool_()))
        if texts.null_count == len(texts) or notation.format_of_amounts(texts) != NumberFormat():
            return self._inferred(cells)
        is_all_text = texts.null_count == plain.null_count
        are_numbers = not pc.match_substring_regex(plain, notation.LOOKS_LIKE_A_NUMBER).false_count
        if not are_numbers and not is_all_text:
            return self._inferred(cells)
        if has_leading_zeros(plain) or is_named_as_code(self.name) or self._holds_literal(cells):
            return cells
        if not are_numbers:
            self._refuse_near_miss(plain, ["numbers"])
            return cells
        raise self._numbers_or_text(
            pc.index(texts.is_valid(), True).as_py(),
            "has numbers that are stored as text",
            "the sheet stores its numbers as text",
            Kind.FLOAT,
        )

    def _numbers_or_text(self, position: int, claim: str, reason: str, kind: Kind) -> DataError:
        key = as_yaml(self.name)
        return self._error(
            position,
            f"{claim}, as at {{place}}. Under columns, write `{key}: {{type: {kind}}}` or "
            f"`{key}: {{type: text}}`.",
            Doubt.kept_as_text(reason, {"type": kind.value}),
        )

    def _without_words(self, cells: pa.Array) -> pa.Array:
        return blank_where(cells, is_among(cells, WORDS - set(self.settings.literal)))

    def as_plain_numbers(self, cells: pa.Array) -> pa.Array | None:
        """Numbers with no thousands separator, and a point if the file may have one."""
        layout = self.origin.layout
        # Files with semicolons mostly have decimal commas, so there 1.234 needs more thought.
        takes_points = layout.decimal == "." or (
            layout.decimal is None and layout.sep not in (";", "")
        )
        numbers = first_parse(cells, _NUMBERS if takes_points else _NUMBERS[:1])
        return None if numbers is None or has_leading_zeros(cells) else numbers

    def _respelled_numbers(self, cells: pa.Array) -> pa.Array | None:
        """The cells with a point, and no separators or signs of a unit, if they are all numbers."""
        number_format = notation.format_of_amounts(cells)
        bare = notation.without_symbol(cells, number_format)
        if self.settings.kind is None and has_leading_zeros(bare):
            return None
        mark = self._decimal_mark(bare, number_format)
        if mark is None:
            return None
        if self.settings.kind is None and notation.may_be_codes(cells):
            raise self._numbers_or_text(
                pc.index(cells.is_valid(), True).as_py(),
                "could hold large numbers, or codes such as telephone numbers",
                "it may hold large numbers, or codes",
                Kind.INTEGER,
            )
        self.origin.number_formats[self.name] = number_format = replace(number_format, mark=mark)
        return notation.to_plain_numbers(cells, number_format)

    def _decimal_mark(self, cells: pa.Array, number_format: NumberFormat) -> str | None:
        """The mark under which all the cells are numbers. It is never a guess."""
        layout = self.origin.layout
        marks = [each for each in notation.possible_marks(cells) if layout.decimal in (None, each)]
        if layout.decimal or not marks:
            return marks[0] if marks else None
        is_in_dollars = layout.sep == "," and number_format.prefix.strip() in ("$", "£")
        if "." in marks and (is_in_dollars or self.as_plain_numbers(cells) is not None):
            return "."
        # One file's cells say nothing of a file with another separator.
        if len(marks) > 1 or not layout.sep:
            doubtful = pc.match_substring_regex(cells, notation.EITHER_WAY)
            if doubtful.true_count:
                raise self._error(
                    pc.index(doubtful, True).as_py(),
                    "has a number at {place} whose mark could be a decimal one or separate "
                    'thousands. Add `decimal: "."` or `decimal: ","` to source'
                    + ("." if layout.sep else ", if that holds for all of its files."),
                    Doubt.kept_as_text(
                        "its mark may be a decimal one, or separate thousands",
                        {"decimal": "."},
                        {"decimal": ","},
                    ),
                )
        if marks == [","] and layout.sep == "," and self.settings.kind is None:
            if notation.are_lists(cells):
                return None
            raise self._error(
                max(pc.index(notation.fits(cells, "."), False).as_py(), 0),
                "has a comma at {place} that could be a decimal mark, in a file of commas. Add "
                '`decimal: ","` to source; or under columns write '
                f"`{as_yaml(self.name)}: {{type: text}}`.",
                Doubt.kept_as_text("its commas may be decimal marks", {"decimal": ","}),
            )
        return marks[0]

    def _respelled_dates(self, cells: pa.Array) -> pa.Array | None:
        """Dates in the one format that fits them all, if they all look like dates."""
        looks = (
            pc.match_substring_regex(some, date_notation.LOOKS_LIKE_A_DATE)
            for some in (cells[:200], cells)
        )
        if any(each.false_count for each in looks):
            return None
        readings = {
            each: date_notation.parse_dates(cells, each)
            for each in date_notation.date_formats(cells)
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
        dates = date_notation.parse_dates(cells, date_format)
        if dates.null_count > cells.null_count:
            raise self._misfits(f"has dates in the format {date_format}", cells, dates.is_valid())
        self.origin.date_formats[self.name] = date_format
        return dates

    def _declared(self, cells: pa.Array, kind: Kind) -> pa.Array:
        parse, claim = _DECLARED[kind], f"is declared as {kind}"
        if isinstance(self.settings, FittedSettings):
            claim = f"was {kind} when the model was fitted"
            if kind in NUMERIC and has_leading_zeros(cells):
                raise self._unlike_model(claim, first_failure(cells, _no_leading_zeros), Kind.TEXT)
        if kind in NUMERIC and self.as_plain_numbers(cells) is None:
            plain = self._respelled_numbers(cells)
            if plain is None and (self.origin.layout.decimal == "," or self._are_amounts(cells)):
                raise self._refusal(
                    claim, max(pc.index(self._fit_one_rule(cells), False).as_py(), 0)
                )
            cells = cells if plain is None else plain
        values = first_parse(cells, [parse])
        if (
            values is None
            and kind in TEMPORAL
            and (dates := self._respelled_dates(cells)) is not None
        ):
            values = first_parse(as_text(dates), [parse])
        if values is not None:
            return values
        position = first_failure(cells, parse)
        is_fraction = kind is Kind.INTEGER and first_parse(cells, [parsing.numbers]) is not None
        if is_fraction and isinstance(self.settings, FittedSettings):
            raise self._unlike_model(claim, position, Kind.FLOAT)
        if is_fraction:
            fix = (
                f"Correct the cell, or under columns write `{as_yaml(self.name)}: {{type: float}}`."
            )
            raise self._error(position, f"{claim}, but {{place}} is no whole number. {fix}")
        raise self._refusal(claim, position)

    def _unlike_model(self, claim: str, position: int, wider: Kind) -> DataError:
        return self._error(
            position,
            f"{claim}, which would change the cell at {{place}}. Correct it; or under columns "
            f"write `{as_yaml(self.name)}: {{type: {wider}}}`, and refit.",
        )

    @staticmethod
    def _are_amounts(cells: pa.Array) -> bool:
        return notation.format_of_amounts(cells) != NumberFormat()

    def _fit_one_rule(self, cells: pa.Array) -> pa.Array:
        """Which cells are numbers by the file's mark and the column's first sign of a unit."""
        bare = notation.without_symbol(cells, notation.format_of_amounts(cells))
        fits = notation.fits(bare, self.origin.layout.decimal or ".")
        if not fits.false_count and first_parse(bare, [parsing.numbers]) is None:
            return pa.array(np.arange(len(bare)) != first_failure(bare, parsing.numbers))
        return fits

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
        if notation.may_be_exponent_codes(plain) and not has_leading_zeros(plain):
            raise self._numbers_or_text(
                pc.index(pc.match_substring(plain, "E"), True).as_py(),
                "could hold codes, or numbers with an exponent",
                "it may hold codes, or numbers with an exponent",
                Kind.FLOAT,
            )
        values = self.as_plain_numbers(plain)
        if values is None:
            values = first_parse(plain, _OTHERS)
        if values is None:
            values = self._respelled_dates(plain)
        if values is None and (numbers := self._respelled_numbers(plain)) is not None:
            values = first_parse(numbers, _NUMBERS)
        if values is None:
            self.origin.number_formats.pop(self.name, None)
            self._refuse_near_miss(plain, ["dates", "numbers"])
        return cells if values is None else values

    def _holds_literal(self, cells: pa.Array) -> bool:
        literal = self.settings.literal
        return bool(literal and pc.any(is_among(cells, literal)).as_py())

    def _refuse_near_miss(self, cells: pa.Array, sorts: list[str]) -> None:
        """Stop where odd cells would otherwise turn numbers or dates into strings."""
        for what in sorts:
            mix = near_misses.Mix.of(cells, what, self._rows_where)
            if mix.may_grow_into_a_near_miss:
                self.origin.near_misses.add(self.name)
            if not mix.is_near_miss:
                continue
            alike = mix.alike
            if what == "numbers" and not alike.false_count:
                if self.origin.layout.sep == "," and notation.are_lists(cells):
                    return
                alike = self._fit_one_rule(cells)  # Each is a number, but not by the same rules.
            share = percent(mix.rows, self._rows_where(cells.is_valid()))
            claim = f"looks {share} like {what}" if mix.rows else "holds numbers with remarks"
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
