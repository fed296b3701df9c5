"""Parsing a column of text: as declared, or as all of its cells allow."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.phrases import as_yaml, percent
from gapwright.errors import DataError
from gapwright.io.inference import near_misses, notation
from gapwright.io.inference.column_settings import ColumnSettings
from gapwright.io.inference.markers import WORDS, blank_where, is_among
from gapwright.io.inference.text_column import ParsedColumn, TextColumn
from gapwright.io.inference.text_dates import dates_in_format, respelled_dates
from gapwright.io.inference.text_numbers import (
    NUMBERS,
    fit_one_rule,
    numeric_levels,
    plain_numbers,
    respelled_numbers,
)
from gapwright.io.inference.unreadable import parse_tolerantly, stray_text
from gapwright.io.raw import RawColumn
from gapwright.table import NUMERIC, TEMPORAL, Kind, as_mask, as_text, is_text, kind_of, parsing
from gapwright.table.keys import is_named_as_code
from gapwright.table.parsing import Parser, first_failure, first_parse, has_leading_zeros
from gapwright.table.writer_hints import NumberFormat

_DECLARED: dict[Kind, Parser] = {
    Kind.INTEGER: parsing.whole_numbers,
    Kind.FLOAT: parsing.numbers,
    Kind.BOOLEAN: parsing.lenient_booleans,
    Kind.DATE: parsing.dates,
    Kind.DATETIME: parsing.datetimes,
    Kind.DURATION: parsing.durations,
}
_OTHERS = (parsing.booleans, parsing.dates, parsing.datetimes)

_SAMPLE = 2000


def clean_numbers(raw: RawColumn, settings: ColumnSettings) -> pa.Array | None:
    """Parse plain numbers without copying the text or looking for markers, if that is all it is."""
    text, hints = raw.cells, raw.origin.hints
    is_declared = settings.format or settings.missing or settings.literal or settings.is_tolerant
    if raw.is_typed or is_declared or settings.kind not in (None, *NUMERIC):
        return None
    if raw.name in hints.sheet_cells or text.null_count == len(text):
        return None
    parts: list[pa.Array] = []
    for chunk in text.chunks:
        part = plain_numbers(chunk, hints.layout)
        if (
            part is None
            or (pa.types.is_floating(part.type) and notation.may_be_exponent_codes(chunk))
            or part.null_count > chunk.null_count
            or (parts and part.type != parts[0].type)
        ):
            return None
        parts.append(part)
    return pa.concat_arrays(parts) if settings.kind in (None, kind_of(parts[0].type)) else None


def parse_text(column: TextColumn) -> ParsedColumn:
    """The values that a column of text stands for. Repeated cells are parsed only once."""
    text, raw = column.text, column.raw
    if len(pc.unique(text[:_SAMPLE])) > _SAMPLE / 2 or raw.name in raw.origin.hints.sheet_cells:
        parsed = column.with_fallback(_parse)
    else:
        encoded = text.dictionary_encode()
        distinct = encoded.dictionary
        parsed = replace(column, text=distinct, codes=encoded.indices).with_fallback(_parse)
        is_unchanged = parsed.values.equals(distinct)
        parsed = replace(parsed, values=text) if is_unchanged else parsed.take(encoded.indices)
    return replace(parsed, values=keeping_quoted_spaces(raw, text, parsed.values))


def keeping_quoted_spaces(raw: RawColumn, text: pa.Array, values: pa.Array) -> pa.Array:
    """Put back the spaces around strings that were quoted. Any others are only layout."""
    quoted = raw.spelling.quoted if raw.spelling else None
    if quoted is None or values is text or not is_text(values.type):
        return values
    return pc.if_else(quoted & as_mask(values.is_valid()), text, values)


def _parse(column: TextColumn) -> ParsedColumn:
    settings = column.settings
    if settings.is_tolerant and (settings.format or settings.kind in _DECLARED):
        return parse_tolerantly(column)
    blanked = column.without_markers(pc.utf8_trim_whitespace(column.text))
    cells, kind = blanked.values, column.settings.kind
    if column.settings.format:
        parsed = dates_in_format(column, _without_words(column, cells), column.settings.format)
    elif kind is None:
        sheet_cells = column.raw.origin.hints.sheet_cells.get(column.name)
        parsed = _infer(column, cells) if sheet_cells is None else _infer_in_sheet(column, cells)
    elif kind in _DECLARED:
        parsed = _parse_declared(column, _without_words(column, cells), kind)
    elif settings.is_tolerant and settings.levels:
        is_stray = stray_text(column, cells)
        labels = _as_labels(column, blank_where(cells, pa.array(is_stray)))
        parsed = ParsedColumn(labels).blanking(is_stray)
    else:
        parsed = ParsedColumn(cells if kind is Kind.TEXT else _as_labels(column, cells))
    return replace(parsed, ambiguities=blanked.ambiguities)


def _without_words(column: TextColumn, cells: pa.Array) -> pa.Array:
    return blank_where(cells, is_among(cells, WORDS - set(column.settings.literal)))


def _parse_declared(column: TextColumn, cells: pa.Array, kind: Kind) -> ParsedColumn:
    parse, claim = _DECLARED[kind], f"is declared as {kind}"
    if column.has_fitted_type:
        claim = f"was {kind} when the model was fitted"
        if kind in NUMERIC and has_leading_zeros(cells):
            raise _unlike_model(column, claim, first_failure(cells, _no_leading_zeros), Kind.TEXT)
    parsed = ParsedColumn(cells)
    if kind in NUMERIC and plain_numbers(cells, column.layout) is None:
        respelled = respelled_numbers(column, cells)
        if respelled is None and (column.layout.decimal == "," or _are_amounts(cells)):
            position = pc.index(fit_one_rule(column, cells), False).as_py()
            raise column.refusal(claim, max(position, 0))
        parsed = respelled or parsed
    cells = parsed.values
    values = first_parse(cells, [parse])
    if values is None and kind in TEMPORAL and (dates := respelled_dates(column, cells)):
        parsed, values = dates, first_parse(as_text(dates.values), [parse])
    if values is not None:
        return replace(parsed, values=values)
    position = first_failure(cells, parse)
    if kind is not Kind.INTEGER or first_parse(cells, [parsing.numbers]) is None:
        raise column.refusal(claim, position)
    if column.has_fitted_type:
        raise _unlike_model(column, claim, position, Kind.FLOAT)
    fix = (
        f"Correct the cell; or under columns write `{as_yaml(column.name)}: {{type: float}}`, or "
        f"{column.tolerating()}."
    )
    raise column.error(position, f"{claim}, but {{place}} is no whole number. {fix}")


def _no_leading_zeros(text: pa.Array) -> pa.Array:
    if has_leading_zeros(text):
        raise ValueError("a number would lose them")
    return text


def _unlike_model(column: TextColumn, claim: str, position: int, wider: Kind) -> DataError:
    return column.error(
        position,
        f"{claim}, which would change the cell at {{place}}. Correct it; or under columns "
        f"write {column.tolerating()}, or `{as_yaml(column.name)}: {{type: {wider}}}`, and refit.",
    )


def _are_amounts(cells: pa.Array) -> bool:
    return notation.format_of_amounts(cells) != NumberFormat()


def _as_labels(column: TextColumn, cells: pa.Array) -> pa.Array:
    """Store labels as numbers if that keeps them all, and keeps them apart; else as text."""
    values = plain_numbers(cells, column.layout)
    if values is None or values.null_count > cells.null_count:
        return cells
    if column.settings.levels:
        if (levels := numeric_levels(column.settings.levels)) is None:
            return cells
        return values.cast(pa.float64()) if pa.types.is_floating(levels.type) else values
    stay_apart = pc.count_distinct(values) == pc.count_distinct(cells)
    return values if stay_apart and values.null_count < len(values) else cells


def _infer(column: TextColumn, cells: pa.Array) -> ParsedColumn:
    """Try plain numbers, booleans, dates, and numbers as people write them; else keep strings."""
    if cells.null_count == len(cells):
        return ParsedColumn(pa.nulls(len(cells)))
    plain = _without_words(column, cells)
    if plain.null_count == len(plain) or _has_literal(column, cells):
        return ParsedColumn(cells)
    if notation.may_be_exponent_codes(plain) and not has_leading_zeros(plain):
        raise column.numbers_or_text(
            pc.index(pc.match_substring(plain, "E"), True).as_py(),
            "could hold codes, or numbers with an exponent",
            "it may hold codes, or numbers with an exponent",
            Kind.FLOAT,
        )
    if (values := plain_numbers(plain, column.layout) or first_parse(plain, _OTHERS)) is not None:
        return ParsedColumn(values)
    if dates := respelled_dates(column, plain):
        return dates
    respelled = respelled_numbers(column, plain)
    if respelled and (values := first_parse(respelled.values, NUMBERS)) is not None:
        return replace(respelled, values=values)
    return ParsedColumn(cells, may_be_near_miss=_check_near_miss(column, plain, "dates", "numbers"))


def _infer_in_sheet(column: TextColumn, cells: pa.Array) -> ParsedColumn:
    """Infer a sheet's column that has text cells. Of those, only amounts become numbers unasked."""
    plain, stored = _without_words(column, cells), column.raw.origin.hints.sheet_cells[column.name]
    texts = blank_where(plain, pa.array([type(each) is not str for each in stored], pa.bool_()))
    if texts.null_count == len(texts) or _are_amounts(texts):
        return _infer(column, cells)
    is_all_text = texts.null_count == plain.null_count
    are_numbers = not pc.match_substring_regex(plain, notation.LOOKS_LIKE_A_NUMBER).false_count
    if not are_numbers and not is_all_text:
        return _infer(column, cells)
    if has_leading_zeros(plain) or is_named_as_code(column.name) or _has_literal(column, cells):
        return ParsedColumn(cells)
    if not are_numbers:
        return ParsedColumn(cells, may_be_near_miss=_check_near_miss(column, plain, "numbers"))
    raise column.numbers_or_text(
        pc.index(texts.is_valid(), True).as_py(),
        "has numbers that are stored as text",
        "the sheet stores its numbers as text",
        Kind.FLOAT,
    )


def _has_literal(column: TextColumn, cells: pa.Array) -> bool:
    literal = column.settings.literal
    return bool(literal and is_among(cells, literal).true_count)


def _check_near_miss(column: TextColumn, cells: pa.Array, *candidates: str) -> bool:
    """Stop where odd cells turn numbers or dates into strings. Returns whether more rows might."""
    may_become_one = False
    for what in candidates:
        match = near_misses.TypeMatch.of(cells, what, column.count_rows)
        may_become_one |= match.may_grow_into_a_near_miss
        if not match.is_near_miss:
            continue
        alike = match.alike
        if what == "numbers" and not alike.false_count:
            if column.layout.sep == "," and notation.are_lists(cells):
                break
            alike = fit_one_rule(column, cells)  # Each is a number, but not by the same rules.
        share = percent(match.rows, column.count_rows(cells.is_valid()))
        claim = f"looks {share} like {what}" if match.rows else "holds numbers with remarks"
        has_times = what == "dates" and pc.match_substring(cells, ":").true_count
        kind = Kind.FLOAT if what == "numbers" else Kind.DATETIME if has_times else Kind.DATE
        raise column.misfits(claim, cells, alike, f"type: {kind}")
    return may_become_one
