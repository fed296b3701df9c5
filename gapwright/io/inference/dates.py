"""Dates as people write them, such as with the day before the month."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from gapwright._utils.warning_filters import ignoring_warnings

LOOKS_LIKE_A_DATE = (
    r"^(\d{4}[/.-]\d\d?[/.-]\d\d?|\d\d?[/.-]\d\d?[/.-]\d{4}|\d\d?/\d\d?/\d\d|"
    r"\d\d?[ -]MONTH[ -]\d\d(\d\d)?|MONTH \d\d?,? \d{4})($|,?[T ]\d\d?:\d\d)"
).replace("MONTH", r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}")


def date_formats(cells: pa.Array) -> list[str]:
    """The formats that some of these cells could be in."""
    formats: dict[str, None] = {}
    sample = cells.drop_null()
    with ignoring_warnings():
        for cell in sample[:: len(sample) // 20 + 1].to_pylist():
            for day_first in (False, not re.match(r"\d{4}", cell)):
                if guess := guess_datetime_format(cell, dayfirst=day_first):
                    formats |= dict.fromkeys(
                        [guess, guess.replace("%B", "%b"), guess.replace("%b", "%B")]
                    )
    return [each for each in formats if "%Y" in each and "%Z" not in each]


def is_day_first(date_format: str) -> bool | None:
    """Whether the day precedes the month; None if the year leads, or the month is a word."""
    if date_format.startswith("%Y") or "%d" not in date_format or "%m" not in date_format:
        return None
    return date_format.index("%d") < date_format.index("%m")


def in_other_order(date_format: str) -> str:
    """The format with its day and month swapped."""
    return date_format.replace("%d", "%_").replace("%m", "%d").replace("%_", "%m")


def proves_format(values: pa.Array, date_format: str) -> bool:
    """Whether no other format fits these dates, as one would 01/01/2027, or any all in May."""
    if values.null_count == len(values) or date_format.startswith("%Y"):
        return True
    month = pc.month(values)
    other = 5 if "%b" in date_format.lower() else pc.day(values)
    return bool(pc.not_equal(month, other).true_count)


def parse_dates(cells: pa.Array, date_format: str) -> pa.Array:
    """Parse dates in a `strftime` format, with null where a cell does not fit.

    pandas does it, since it refuses 30 February, which Arrow would roll over.
    """
    # pandas would read `now` and `today` as the clock's time, and cut digits past nanoseconds.
    is_readable = pc.invert(pc.match_substring_regex(cells, r"^\D*$|\.\d{9}0*[1-9]"))
    times = pd.to_datetime(
        pc.if_else(is_readable, cells, None).to_pandas(),
        format=date_format,
        errors="coerce",
        utc="%z" in date_format,
    )
    unit = "ns" if times.dt.nanosecond.any() else "us"
    parsed = pa.array(times.dt.as_unit(unit), from_pandas=True)
    return parsed if re.search("%[HIc]", date_format) else parsed.cast(pa.date32())


def write_dates(values: pa.Array, date_format: str) -> pa.Array:
    """Spell dates in a `strftime` format."""
    written = values.to_pandas(date_as_object=False).dt.strftime(date_format)
    return pa.array(written.tolist(), pa.large_string(), from_pandas=True)


def round_to_format(values: pa.Array, date_format: str) -> pa.Array:
    """The nearest times that the format can write."""
    if not pa.types.is_timestamp(values.type):
        return values
    units = {"%f": "microsecond", "%S": "second", "%M": "minute", "%[HI]": "hour", "": "day"}
    unit = next(unit for code, unit in units.items() if re.search(code, date_format))
    return pc.round_temporal(values, unit=unit)
