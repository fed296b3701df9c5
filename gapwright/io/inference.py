"""Typing a column of text: as declared, or as all of its cells allow."""

from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import DataError
from gapwright.io.declarations import ColumnSettings
from gapwright.io.markers import WORDS, blank_markers, blank_where, is_among
from gapwright.phrases import as_yaml, percent
from gapwright.table import Kind, Origin, parsing
from gapwright.table.column import NUMERIC, as_mask, is_text, kind_of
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


_SAMPLE = 2000


def clean_numbers(
    name: str, text: pa.ChunkedArray, settings: ColumnSettings, origin: Origin
) -> pa.Array | None:
    """The short way for most large columns: no copy of the text, and no search for markers."""
    if (
        settings.kind not in (None, *NUMERIC)
        or settings.missing
        or settings.literal
        or text.null_count == len(text)
    ):
        return None
    parts: list[pa.Array] = []
    for chunk in text.chunks:
        part = _Cells(name, chunk, settings, origin).as_numbers(chunk)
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
    cells = _Cells(name, text, settings, origin)
    if len(pc.unique(text[:_SAMPLE])) > _SAMPLE / 2:
        values = cells.typed()
    else:
        encoded = text.dictionary_encode()
        distinct = replace(cells, text=encoded.dictionary, codes=encoded.indices).typed()
        values = text if distinct.equals(encoded.dictionary) else distinct.take(encoded.indices)
    quoted = origin.spellings[name].quoted if name in origin.spellings else None
    if quoted is None or values is text or not is_text(values.type):
        return values
    # Spaces around a cell are layout, unless they are inside its quotes.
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
        if kind is None:
            return self._inferred(cells)
        if kind in _DECLARED:
            return self._declared(self._without_words(cells), kind)
        return cells if kind is Kind.TEXT else self._as_labels(cells)

    def _without_words(self, cells: pa.Array) -> pa.Array:
        return blank_where(cells, is_among(cells, WORDS - set(self.settings.literal)))

    def _with_decimal_points(self, cells: pa.Array) -> pa.Array:
        if self.origin.layout.decimal == ".":
            return cells
        # A point is no decimal mark here, so it must not parse as one.
        return pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")

    def as_numbers(self, cells: pa.Array) -> pa.Array | None:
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
        values = self.as_numbers(cells)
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
        values = self.as_numbers(plain)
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
        if has_leading_zeros(cells):
            return
        present = self._rows_where(cells.is_valid())
        for what, pattern, parse, text in (
            ("numbers", _LOOKS_LIKE_A_NUMBER, parsing.numbers, self._with_decimal_points(cells)),
            ("dates", _LOOKS_LIKE_A_DATE, parsing.datetimes, cells),
        ):
            alike = self._rows_where(pc.match_substring_regex(cells, pattern))
            if alike >= _SHARE_THAT_SHOWS_THE_TYPE * present:
                claim = f"looks {percent(alike, present)} like {what}"
                raise self._refusal(claim, first_failure(text, parse))

    def _rows_where(self, mask: pa.Array) -> int:
        needs_expanding = self.codes is not None and mask.true_count
        return int((mask.take(self.codes) if needs_expanding else mask).true_count)

    def _refusal(self, claim: str, position: int) -> DataError:
        row = position if self.codes is None else pc.index(self.codes, position).as_py()
        cell, key = self.text[position].as_py(), as_yaml(self.name)
        is_comma = "," in cell and self.origin.layout.decimal == "."
        return DataError(
            f"Column '{self.name}' {claim}, but {self.origin.locate(row)} cannot be read that way. "
            f"Correct the cell; or under columns write `{key}: {{missing: [THE VALUE]}}` if it "
            f"means a gap, or `{key}: {{type: text}}` to keep the column as it is written.",
            f"The value is '{cell}'."
            + (' If the file has decimal commas, add decimal: "," to source.' if is_comma else ""),
        )
