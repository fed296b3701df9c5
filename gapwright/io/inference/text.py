"""Typing a column of text: as declared, or as all of its cells allow."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.phrases import as_yaml, percent
from gapwright.errors import DataError
from gapwright.io.inference import near_misses, notation
from gapwright.io.inference.ambiguity import settling_doubts
from gapwright.io.inference.declarations import ColumnSettings, FittedSettings
from gapwright.io.inference.markers import WORDS, blank_markers, blank_where, is_among
from gapwright.io.inference.text_column import TextColumn
from gapwright.io.inference.text_dates import dates_in_format, respelled_dates
from gapwright.io.inference.text_numbers import (
    NUMBERS,
    fit_one_rule,
    plain_numbers,
    respelled_numbers,
)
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
_OTHERS = (parsing.booleans, parsing.dates, parsing.datetimes)

_SAMPLE = 2000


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
        part = plain_numbers(TextColumn(name, chunk, settings, origin), chunk)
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
    cells = _Typing(name, text, settings, origin)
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


class _Typing(TextColumn):
    """The readings that a column is tried under, in their order."""

    def typed(self) -> pa.Array:
        kind = self.settings.kind
        cells = blank_markers(self.name, pc.utf8_trim_whitespace(self.text), self.settings)
        if self.settings.format:
            return dates_in_format(self, self._without_words(cells), self.settings.format)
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
        raise self.numbers_or_text(
            pc.index(texts.is_valid(), True).as_py(),
            "has numbers that are stored as text",
            "the sheet stores its numbers as text",
            Kind.FLOAT,
        )

    def _without_words(self, cells: pa.Array) -> pa.Array:
        return blank_where(cells, is_among(cells, WORDS - set(self.settings.literal)))

    def _declared(self, cells: pa.Array, kind: Kind) -> pa.Array:
        parse, claim = _DECLARED[kind], f"is declared as {kind}"
        if isinstance(self.settings, FittedSettings):
            claim = f"was {kind} when the model was fitted"
            if kind in NUMERIC and has_leading_zeros(cells):
                raise self._unlike_model(claim, first_failure(cells, _no_leading_zeros), Kind.TEXT)
        if kind in NUMERIC and plain_numbers(self, cells) is None:
            plain = respelled_numbers(self, cells)
            if plain is None and (self.origin.layout.decimal == "," or self._are_amounts(cells)):
                raise self.refusal(
                    claim, max(pc.index(fit_one_rule(self, cells), False).as_py(), 0)
                )
            cells = cells if plain is None else plain
        values = first_parse(cells, [parse])
        if (
            values is None
            and kind in TEMPORAL
            and (dates := respelled_dates(self, cells)) is not None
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
            raise self.error(position, f"{claim}, but {{place}} is no whole number. {fix}")
        raise self.refusal(claim, position)

    def _unlike_model(self, claim: str, position: int, wider: Kind) -> DataError:
        return self.error(
            position,
            f"{claim}, which would change the cell at {{place}}. Correct it; or under columns "
            f"write `{as_yaml(self.name)}: {{type: {wider}}}`, and refit.",
        )

    @staticmethod
    def _are_amounts(cells: pa.Array) -> bool:
        return notation.format_of_amounts(cells) != NumberFormat()

    def _as_labels(self, cells: pa.Array) -> pa.Array:
        """Labels are stored as numbers only if that keeps them all, and keeps them apart."""
        levels = pa.array(self.settings.levels or (), cells.type)
        values = plain_numbers(self, cells)
        if values is None or values.null_count > cells.null_count:
            return cells
        if len(levels):
            numeric_levels = None if has_leading_zeros(levels) else first_parse(levels, NUMBERS)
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
            raise self.numbers_or_text(
                pc.index(pc.match_substring(plain, "E"), True).as_py(),
                "could hold codes, or numbers with an exponent",
                "it may hold codes, or numbers with an exponent",
                Kind.FLOAT,
            )
        values = plain_numbers(self, plain)
        if values is None:
            values = first_parse(plain, _OTHERS)
        if values is None:
            values = respelled_dates(self, plain)
        if values is None and (numbers := respelled_numbers(self, plain)) is not None:
            values = first_parse(numbers, NUMBERS)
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
            mix = near_misses.Mix.of(cells, what, self.rows_where)
            if mix.may_grow_into_a_near_miss:
                self.origin.near_misses.add(self.name)
            if not mix.is_near_miss:
                continue
            alike = mix.alike
            if what == "numbers" and not alike.false_count:
                if self.origin.layout.sep == "," and notation.are_lists(cells):
                    return
                alike = fit_one_rule(self, cells)  # Each is a number, but not by the same rules.
            share = percent(mix.rows, self.rows_where(cells.is_valid()))
            claim = f"looks {share} like {what}" if mix.rows else "holds numbers with remarks"
            raise self.misfits(claim, cells, alike)
