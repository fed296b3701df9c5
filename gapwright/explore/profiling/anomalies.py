"""Heuristics that find likely sentinels, outliers and codes, to be reported but not acted on."""

import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.io.inference.dates import parse_dates
from gapwright.report.figures import position_label
from gapwright.table import NUMERIC, TEMPORAL, Column, Floats, Kind, as_text, is_text
from gapwright.table.keys import is_named_as_code
from gapwright.table.number_line import to_floats

_NUMERIC_SENTINELS = re.compile(r"-?(9+|9+[78]|8{3,}|7{3,})(\.9+)?|-[1-9]")
_DATE_SENTINELS = re.compile(r"(0001|1753|1900|1970)-01-01|1899-12-3[01]|(2099|2999|9999)-12-31")
_TEXT_SENTINELS = r"(?i)^(\?+|-+|\.|unknown|missing|undefined|n\.a\.?|n/d|not available|-9{2,})$"
_MAX_CODES = 10
_MAX_SENTINELS_PER_END = 3
_QUANTILE_CELLS = 50_000


@dataclass(frozen=True)
class Extremes:
    """A column's outliers: how many there are, and the farthest."""

    count: int
    farthest: str
    usual: tuple[str, str]
    """The range of the middle nine tenths."""


@dataclass(frozen=True)
class Anomalies:
    """The suspicious values of one column."""

    sentinels: dict[str, int] = field(default_factory=dict)
    """Values that probably mean "missing", with their counts."""
    extremes: Extremes | None = None


def find_anomalies(column: Column) -> Anomalies:
    """Find a column's likely sentinels, and the outliers among its other values."""
    if is_text(column.values.type):
        return Anomalies(_text_sentinels(column.values) if column.kind is Kind.CATEGORY else {})
    if column.kind not in NUMERIC | TEMPORAL or not column.is_measurable:
        return Anomalies()
    cells = to_floats(column, column.values)
    numbers = cells[np.isfinite(cells)]
    sentinels: dict[str, int] = {}

    def text_of(number: float) -> str:
        return str(as_text(column.values.take([(cells == number).argmax()]))[0])

    for end in (np.min, np.max):
        # A survey may have several, such as 97, 98 and 99, which only together stand apart.
        rest, candidates = numbers, {}
        for _ in range(_MAX_SENTINELS_PER_END):
            if not (len(rest) and _is_sentinel(text := text_of(value := end(rest)), column)):
                break
            others = rest[rest != value]
            candidates[text], rest = len(rest) - len(others), others
            if len(rest) and _is_outlying(value, sum(candidates.values()), rest, column):
                numbers, sentinels = rest, sentinels | candidates
    return Anomalies(sentinels, _extremes(numbers, column))


def _text_sentinels(labels: pa.Array) -> dict[str, int]:
    """Count the labels that commonly stand for a missing value, such as `?` or `unknown`."""
    counts = pc.value_counts(labels)
    found = counts.filter(pc.match_substring_regex(counts.field("values"), _TEXT_SENTINELS))
    return {each["values"]: each["counts"] for each in found.to_pylist()}


def _is_sentinel(text: str, column: Column) -> bool:
    """Test whether a value is spelled like a common sentinel, such as -999 or 1900-01-01."""
    if column.kind in TEMPORAL:
        return bool(_DATE_SENTINELS.match(text))
    return text == "0" or bool(_NUMERIC_SENTINELS.fullmatch(text))


def _is_outlying(value: float, count: int, rest: Floats, column: Column) -> bool:
    """Test whether a value, seen `count` times, is too far from the rest to be one of them."""
    low, high = float(rest.min()), float(rest.max())
    distance = max(low - value, value - high)
    sample = _subsample(rest)
    cardinality = len(np.unique(sample))
    if column.kind in NUMERIC and value == 0:  # As in a blood pressure of 0.
        first, third = np.quantile(sample, [0.25, 0.75])
        is_rare = 1 < count < len(rest) / 10
        return bool(is_rare and cardinality > 2 * _MAX_CODES and distance > third - first > 0)
    if column.kind in NUMERIC and value < 0 <= low and cardinality > 2:
        return count > 1 or value <= -9
    is_large = abs(value) >= (9 if count > 1 else 99) or column.kind in TEMPORAL
    return is_large and distance > max((high - low) / 2, 2)


def _subsample(numbers: Floats) -> Floats:
    """Take every nth number, so that quantiles cost little."""
    return numbers[:: len(numbers) // _QUANTILE_CELLS + 1]


def _extremes(numbers: Floats, column: Column) -> Extremes | None:
    """Find the values that are far outside the 5th to 95th percentiles.

    These are Tukey's outer fences, three widths out, but around the middle nine tenths and not the
    quartiles, so that skew alone seldom reaches them.
    """
    if len(numbers) < 2 * _MAX_CODES:
        return None
    low, high = np.quantile(_subsample(numbers), [0.05, 0.95], method="nearest").tolist()
    margin = 3 * (high - low)
    outliers = numbers[(numbers < low - margin) | (numbers > high + margin)]
    if not margin or not len(outliers):
        return None
    least, most = outliers.min(), outliers.max()
    farthest = least if low - least > most - high else most
    usual = position_label(column, low), position_label(column, high)
    return Extremes(len(outliers), position_label(column, farthest), usual)


def looks_like_codes(column: Column) -> bool:
    """Whether integers may be labels: by their name, or for being few and often repeated."""
    if column.kind is not Kind.INTEGER:
        return False
    distinct = pc.count_distinct(column.values).as_py()
    is_repetitive = len(column) - column.gap_count >= 5 * distinct
    return is_named_as_code(column.name) or bool(1 < distinct <= _MAX_CODES and is_repetitive)


def may_be_padded_codes(column: Column) -> bool:
    """Whether integers without a gap all have the same three or more digits, and are no years."""
    low, high = pc.min_max(column.values).as_py().values()
    if column.gap_count or column.is_flag or low is None:
        return False
    return bool(low >= 100 and len(str(low)) == len(str(high)) and not 1800 <= low <= high < 2200)


def is_digits_of_dates(column: Column) -> bool:
    """Whether integers are all dates, such as 20270131."""
    if column.kind is not Kind.INTEGER:
        return False
    low, high = pc.min_max(column.values).as_py().values()
    if low is None or not 1900_00_00 < low <= high < 2200_00_00:
        return False
    distinct = as_text(pc.unique(column.values).drop_null())
    return not parse_dates(distinct, "%Y%m%d").null_count
