"""Numbers and dates as people write them: decimal commas, thousands, and days before months."""

import re
import warnings
from collections.abc import Iterable

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

ROWS_THAT_SETTLE_THE_MARK = 500
_SPACES = "' \N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_SIGN = "[+\N{MINUS SIGN}-]?"
_OTHER_MARK = {".": ",", ",": "."}

LOOKS_LIKE_A_NUMBER = (
    rf"^{_SIGN}((\d+|\d{{1,3}}([,.{_SPACES}]\d{{3}})+)([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?$"
    r"|^\(\d[\d.,]*\)$|^\d[\d.,]*-$"  # An accountant's negatives.
)
EITHER_WAY = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
"""Such as 1,234, which is a thousand and more in one country, and little over one in the next."""
LOOKS_LIKE_A_DATE = (
    r"^(\d{4}[/.-]\d\d?[/.-]\d\d?|\d\d?[/.-]\d\d?[/.-]\d{4}|\d\d?/\d\d?/\d\d|"
    r"\d\d?[ -]MONTH[ -]\d\d(\d\d)?|MONTH \d\d?,? \d{4})($|,?[T ]\d\d?:\d\d)"
).replace("MONTH", r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}")


def _pattern(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{_OTHER_MARK[mark]}{_SPACES}]\d{{3}})+"
    number = rf"((\d+|{grouped})([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?"
    return rf"^{_SIGN}({number}|(?i:inf|infinity))$"


def fits(cells: pa.Array, mark: str) -> pa.Array:
    """Which cells are numbers if `mark` is the decimal mark."""
    return pc.match_substring_regex(cells, _pattern(mark))


def possible_marks(cells: pa.Array) -> list[str]:
    """The decimal marks under which every cell is a number."""
    return [
        mark
        for mark in ".,"
        if not any(fits(some, mark).false_count for some in (cells[:200], cells))
    ]


def may_be_codes(cells: pa.Array) -> bool:
    """Whether all have the same three or more groups, as 192.168.100.200 and 555 123 456 do."""
    if pc.match_substring_regex(cells, r"^\d{1,3}([. ]\d{3}){2,}$").false_count:
        return False
    return bool(pc.count_distinct(pc.count_substring_regex(cells, "[. ]")).as_py() == 1)


def to_plain_numbers(cells: pa.Array, mark: str) -> pa.Array:
    """With a decimal point and no thousands separators."""
    cells = pc.replace_substring_regex(cells, f"[{_OTHER_MARK[mark]}{_SPACES}]", "")
    return pc.replace_substring(pc.replace_substring(cells, mark, "."), "\N{MINUS SIGN}", "-")


def settle_decimal_mark(columns: Iterable[pa.ChunkedArray]) -> str | None:
    """The mark that the first rows of some column prove, by fitting it and not the other."""
    proven = set()
    for cells in columns:
        head = pc.utf8_trim_whitespace(cells[:ROWS_THAT_SETTLE_THE_MARK].combine_chunks())
        head = head.filter(pc.match_substring_regex(head, r"\d"))
        if len(marks := possible_marks(head)) == 1 and not may_be_codes(head):
            proven.add(marks[0])
            if "." in proven:
                return "."
    return "," if proven else None


def date_formats(cells: pa.Array) -> list[str]:
    """The formats that some of these cells could be in."""
    formats: dict[str, None] = {}
    sample = cells.drop_null()
    with warnings.catch_warnings(action="ignore"):
        for cell in sample[:: len(sample) // 20 + 1].to_pylist():
            for day_first in (False, not re.match(r"\d{4}", cell)):
                if guess := guess_datetime_format(cell, dayfirst=day_first):
                    formats |= dict.fromkeys(
                        [guess, guess.replace("%B", "%b"), guess.replace("%b", "%B")]
                    )
    return [each for each in formats if "%Y" in each and "%Z" not in each]


def parse_dates(cells: pa.Array, date_format: str) -> pa.Array:
    """Null where a cell does not fit. pandas refuses 30 February, which Arrow would roll over."""
    times = pd.to_datetime(
        cells.to_pandas(), format=date_format, errors="coerce", utc="%z" in date_format
    )
    parsed = pa.array(times.dt.as_unit("us"), from_pandas=True)
    return parsed if re.search("%[HIc]", date_format) else parsed.cast(pa.date32())


def write_dates(values: pa.Array, date_format: str) -> pa.Array:
    written = values.to_pandas(date_as_object=False).dt.strftime(date_format)
    return pa.array(written.tolist(), pa.large_string(), from_pandas=True)
