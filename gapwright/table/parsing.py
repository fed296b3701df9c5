"""Text to typed values. Each parser takes a whole array, and raises `ValueError` if any cell fails.

Cells of a source and values in a config go through the same parsers, so they always agree.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.table.column import Mask, as_mask, text_bytes

Parser = Callable[[pa.Array], pa.Array]

_DIGITS_IN_ANY_FLOAT = 15
_SMALLEST_FULL_FLOAT = 1e-307
LARGEST_EXACT_WHOLE_FLOAT = 2**53
_TRUE = ("true", "t", "yes", "y", "on", "1")
_FALSE = ("false", "f", "no", "n", "off", "0")


def _any_match(text: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def integers(text: pa.Array) -> pa.Array:
    """Parse whole numbers, into the narrowest of int64, uint64 and decimal that holds them all."""
    _, content = text_bytes(text)  # A look at the bytes spares most columns a scan of each cell.
    if content.max(initial=0) > ord("9") and _any_match(text, "[xX]"):
        raise ValueError("Arrow would read these as hexadecimal")
    if content.min(initial=255) <= ord("+"):
        text = pc.replace_substring_regex(text, r"^\+(\d)", r"\1")
    for arrow_type in (pa.int64(), pa.uint64()):
        with suppress(pa.ArrowInvalid):
            return text.cast(arrow_type)
    if _any_match(text, r"[^\d-]"):
        raise ValueError("not whole numbers")
    return decimals(text)


def numbers(text: pa.Array) -> pa.Array:
    """Parse floats, or decimals where a float would lose digits. NaN becomes null."""
    floats = text.cast(pa.float64())
    if _would_lose_digits(text, floats):
        return decimals(pc.if_else(pc.is_nan(floats), None, text))
    return without_nan(floats)


def without_nan(floats: pa.Array) -> pa.Array:
    """Replace NaN with null."""
    nan = pc.is_nan(floats)
    return pc.if_else(nan, None, floats) if pc.any(nan).as_py() else floats


def _would_lose_digits(text: pa.Array, floats: pa.Array) -> bool:
    """Test whether any cell has digits that its float does not keep."""
    starts, content = text_bytes(text)
    is_suspect = np.diff(starts) > _DIGITS_IN_ANY_FLOAT
    if is_suspect.any():
        huge = text.filter(pc.greater_equal(pc.abs(floats), float(LARGEST_EXACT_WHOLE_FLOAT)))
        if _any_match(huge, r"^[+-]?\d+$"):
            return True
    if content.max(initial=0) > ord("9"):  # An exponent can overflow or underflow in few digits.
        is_extreme = pc.or_(pc.is_inf(floats), pc.less(pc.abs(floats), _SMALLEST_FULL_FLOAT))
        rows = np.flatnonzero(as_mask(is_extreme))
        is_suspect[rows] |= as_mask(pc.match_substring_regex(text.take(rows), "[1-9].*[eE]"))
    if not is_suspect.any():
        return False
    suspects = text.filter(is_suspect)
    shortest = floats.filter(is_suspect).cast(text.type)
    # Most long numbers are the shortest text of their float, but for zeros at the end.
    differs = pc.not_equal(*(pc.ascii_rtrim(each, "0.") for each in (suspects, shortest)))
    return not all(map(_fits_a_float, pc.unique(suspects.filter(differs)).to_pylist()))


def _fits_a_float(cell: str) -> bool:
    """Whether the cell is a float's shortest text, or a float that a program printed in full.

    An amount has too few decimals to be the second, and its last digit counts.

    >>> [_fits_a_float(each) for each in ("1e-05", "0.10000000000000001", "99999999999999.91")]
    [True, True, False]
    """
    try:
        written, number = Decimal(cell), float(cell)
    except ArithmeticError:
        return False
    if written == Decimal(repr(number)):
        return True
    digits = len(written.as_tuple().digits)
    is_printed = "e" in cell.lower() or (digits <= 17 and re.search(r"\.\d{9}", cell))
    return bool(is_printed) and written == Decimal(f"{number:.{digits - 1}e}")


def decimals(text: pa.Array) -> pa.Array:
    """Parse exact decimals, with the scale of the longest fraction."""
    if _any_match(text, r"[eE][+-]?0*[1-9]\d\d|\d{77}"):
        raise ValueError("no decimal type holds these")
    try:
        exact = pa.array([None if cell is None else Decimal(cell) for cell in text.to_pylist()])
    except (ArithmeticError, TypeError) as error:
        raise ValueError("no decimal type holds these") from error
    # The widest precision keeps the schema the same from day to day.
    widest = pa.decimal128(38, exact.type.scale) if exact.type.precision <= 38 else None
    return exact.cast(widest or pa.decimal256(76, exact.type.scale))


def whole_numbers(text: pa.Array) -> pa.Array:
    """Parse integers that may be written `3.0`, as pandas saves a column that has gaps."""
    return integers(pc.replace_substring_regex(text, r"\.0*$", ""))


def booleans(text: pa.Array) -> pa.Array:
    """Parse `true` and `false`, in any case."""
    return _booleans(text, _TRUE[:1], _FALSE[:1])


def lenient_booleans(text: pa.Array) -> pa.Array:
    """Parse booleans in all the spellings that a declared column may use."""
    return _booleans(text, _TRUE, _FALSE)


def booleans_or_nulls(text: pa.Array) -> pa.Array:
    """As `lenient_booleans`, with null for a cell that is none."""
    return pc.less(
        pc.index_in(pc.ascii_lower(text), pa.array(_TRUE + _FALSE, text.type)), len(_TRUE)
    )


def _booleans(text: pa.Array, true: tuple[str, ...], false: tuple[str, ...]) -> pa.Array:
    position = pc.index_in(pc.ascii_lower(text), pa.array(true + false, text.type))
    if position.null_count > text.null_count:
        raise ValueError("not booleans")
    return pc.less(position, len(true))


def dates(text: pa.Array) -> pa.Array:
    """Parse ISO 8601 dates."""
    return text.cast(pa.date32())


def datetimes(text: pa.Array) -> pa.Array:
    """Parse ISO 8601 times: all with an offset, which become instants in UTC, or all without."""
    for unit in ("us", "ns"):
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                return text.cast(pa.timestamp(unit, zone))
    if _any_match(text, " UTC$"):  # As BigQuery exports them.
        return datetimes(pc.replace_substring_regex(text, " UTC$", "Z"))
    raise ValueError("not times")


def durations(text: pa.Array) -> pa.Array:
    """Parse durations such as `1 day, 0:00:05`, `90 min` or `PT5S`, but no bare number."""
    spans = durations_or_nulls(text)
    if spans.null_count > text.null_count:
        raise ValueError("not durations")
    return spans


def durations_or_nulls(text: pa.Array) -> pa.Array:
    """As `durations`, with null for a cell that is none."""
    import pandas as pd

    def parse(cells: pa.Array) -> pa.Array:
        try:
            return pa.array(pd.to_timedelta(cells.to_pandas(), errors="coerce"), from_pandas=True)
        except OverflowError as error:
            raise ValueError("too long") from error

    text = pc.if_else(pc.match_substring_regex(text, "[:a-zA-Z]"), text, None)
    if (spans := first_parse(text, [parse])) is None:
        spans = parse(pc.if_else(where_parses(text, parse), text, None))
    return spans if spans.type.unit == "ns" else spans.cast(pa.duration("us"))


def first_parse(text: pa.Array, parsers: Iterable[Parser]) -> pa.Array | None:
    """Return the result of the first parser that takes every cell, or None if none does."""
    for parse in parsers:
        with suppress(ValueError):
            parse(text[:200])  # Arrow is slow to fail on a long array.
            return parse(text)
    return None


def first_failure(text: pa.Array, parse: Parser) -> int:
    """Bisect to the cell at which a parser, known to fail, begins to."""
    good, bad = 0, len(text)
    while bad - good > 1:
        middle = (good + bad) // 2
        if first_parse(text[:middle], [parse]) is None:
            bad = middle
        else:
            good = middle
    return good


def where_parses(cells: pa.Array, parse: Parser) -> Mask:
    """Which cells a parser takes, found by bisection. It is quick only if few fail."""
    if cells.null_count == len(cells) or first_parse(cells, [parse]) is not None:
        return as_mask(cells.is_valid())
    if len(cells) == 1:
        return np.zeros(1, bool)
    middle = len(cells) // 2
    return np.concatenate([where_parses(half, parse) for half in (cells[:middle], cells[middle:])])


def is_partly_numbers(text: pa.Array) -> bool:
    """Test whether some cells look like numbers, though not all parse as such."""
    return _any_match(text, r"^[+-]?[\d.,]+$") and first_parse(text, [numbers]) is None


def has_leading_zeros(text: pa.Array) -> bool:
    """Whether any cell is digits that would not survive as a number: `00731` or `+4722334455`."""
    starts, content = text_bytes(text)
    if not len(content):
        return False
    first = content.take(starts[:-1], mode="clip")
    rows = np.flatnonzero((first == ord("0")) | (first == ord("+")))
    suspect = rows[content.take(starts[rows] + 1, mode="clip") >= ord("0")]
    return _any_match(text.take(suspect), r"^(0\d[\d.]*|\+\d{9,})$")


def parse_value(text: str, arrow_type: pa.DataType) -> pa.Scalar:
    """Read one value from a config as a column of `arrow_type` would store it."""
    cell = pa.array([str(text)], pa.large_string())
    try:
        if pa.types.is_null(arrow_type):
            parsers = () if has_leading_zeros(cell) else (integers, numbers, booleans, dates)
            return (first_parse(cell, parsers) or cell)[0]
        if pa.types.is_boolean(arrow_type):
            return lenient_booleans(cell)[0]
        if pa.types.is_integer(arrow_type):
            return whole_numbers(cell).cast(arrow_type)[0]
        if pa.types.is_duration(arrow_type):
            return durations(cell).cast(arrow_type)[0]
        if pa.types.is_timestamp(arrow_type) and arrow_type.tz:
            moment = datetimes(cell)
            aware = moment if moment.type.tz else pc.assume_timezone(moment, arrow_type.tz)
            return aware.cast(arrow_type)[0]
        return cell.cast(arrow_type)[0]
    except pa.ArrowNotImplementedError as error:
        raise ValueError(f"no text stands for a {arrow_type}") from error


def parse_values(texts: Iterable[str], arrow_type: pa.DataType) -> pa.Array:
    """Read those values that a column of `arrow_type` could hold; the rest can match no cell."""
    values = []
    for text in texts:
        with suppress(ValueError):
            values.append(parse_value(text, arrow_type))
    return pa.array(values, arrow_type)
