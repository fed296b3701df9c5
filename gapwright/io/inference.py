"""Typing a column of text: as declared, or as all of its cells allow."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import DataError
from gapwright.io.declarations import ColumnSettings
from gapwright.io.markers import WORDS, blank_markers, blank_where, is_among
from gapwright.phrases import as_yaml, percent
from gapwright.table import Kind, Origin, parsing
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
_LOOKS_LIKE_A_NUMBER = r"^[+-]?(\d+|\d{1,3}([,.' \x{a0}\x{202f}]\d{3})+)?[.,]?\d+([eE][+-]?\d+)?$"
_LOOKS_LIKE_A_DATE = r"^\d{4}-\d\d-\d\d($|[T ]\d\d:)"


@dataclass(frozen=True)
class TextColumn:
    """A column that is still text, with what is needed to type it and to explain a refusal."""

    name: str
    text: pa.Array
    settings: ColumnSettings
    origin: Origin

    def typed(self) -> pa.Array:
        kind = self.settings.kind
        if kind is None and not self.settings.missing and not self.settings.literal:
            # Most large columns are clean numbers, which need no search for markers.
            numbers = self._as_numbers(self.text)
            if numbers is not None and numbers.null_count < len(numbers):
                return numbers
        cells = self._unpadded(blank_markers(self.name, self.text, self.settings))
        if kind is None:
            return self._inferred(cells)
        if kind in _DECLARED:
            return self._declared(self._without_words(cells), kind)
        return cells if kind is Kind.TEXT else self._as_labels(cells)

    def _unpadded(self, cells: pa.Array) -> pa.Array:
        """Spaces around a cell are layout, unless they are inside its quotes."""
        trimmed = pc.utf8_trim_whitespace(cells)
        spelling = self.origin.spellings.get(self.name)
        if spelling is None or spelling.quoted is None:
            return trimmed
        return pc.if_else(spelling.quoted, cells, trimmed)

    def _without_words(self, cells: pa.Array) -> pa.Array:
        cells = pc.utf8_trim_whitespace(cells)
        return blank_where(cells, is_among(cells, WORDS - set(self.settings.literal)))

    def _with_decimal_points(self, cells: pa.Array) -> pa.Array:
        if self.origin.layout.decimal == ".":
            return cells
        # A point is no decimal mark here, so it must not parse as one.
        return pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")

    def _as_numbers(self, cells: pa.Array) -> pa.Array | None:
        numbers = first_parse(self._with_decimal_points(cells), _NUMBERS)
        return None if numbers is None or has_leading_zeros(cells) else numbers

    def _declared(self, cells: pa.Array, kind: Kind) -> pa.Array:
        if kind in (Kind.INTEGER, Kind.FLOAT):
            cells = self._with_decimal_points(cells)
        values = first_parse(cells, [_DECLARED[kind]])
        if values is None:
            row = first_failure(cells, _DECLARED[kind])
            raise self._refusal(f"is declared as {kind}", row)
        return values

    def _as_labels(self, cells: pa.Array) -> pa.Array:
        """Labels are stored as numbers only if that keeps them all, and keeps them apart."""
        levels = pa.array(self.settings.levels or (), cells.type)
        values = self._as_numbers(cells)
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
        values = self._as_numbers(plain)
        if values is None:
            values = first_parse(plain, _OTHERS)
        if values is None:
            self._refuse_near_miss(plain)
        return cells if values is None else values

    def _holds_literal(self, cells: pa.Array) -> bool:
        literal = self.settings.literal
        return bool(literal and pc.any(is_among(cells, literal)).as_py())

    def _refuse_near_miss(self, cells: pa.Array) -> None:
        """Stop where a few odd cells would otherwise turn numbers or dates into strings."""
        tally = pc.value_counts(cells.drop_null())
        distinct, counts = tally.field("values"), tally.field("counts")
        if has_leading_zeros(distinct):
            return
        present = len(cells) - cells.null_count
        for what, pattern, parse, text in (
            ("numbers", _LOOKS_LIKE_A_NUMBER, parsing.numbers, self._with_decimal_points(cells)),
            ("dates", _LOOKS_LIKE_A_DATE, parsing.datetimes, cells),
        ):
            alike = pc.sum(counts.filter(pc.match_substring_regex(distinct, pattern))).as_py() or 0
            if alike >= _SHARE_THAT_SHOWS_THE_TYPE * present:
                claim = f"looks {percent(alike, present)} like {what}"
                raise self._refusal(claim, first_failure(text, parse))

    def _refusal(self, claim: str, row: int) -> DataError:
        cell, key = self.text[row].as_py(), as_yaml(self.name)
        is_comma = "," in cell and self.origin.layout.decimal == "."
        return DataError(
            f"Column '{self.name}' {claim}, but {self.origin.locate(row)} cannot be read that way. "
            f"Correct the cell; or under columns write `{key}: {{missing: [THE VALUE]}}` if it "
            f"means a gap, or `{key}: {{type: text}}` to keep the column as it is written.",
            f"The value is '{cell}'."
            + (' If the file has decimal commas, add decimal: "," to source.' if is_comma else ""),
        )
