"""Values that deserve a second look. They are only ever pointed out, never acted on."""

import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.io.inference.dates import parse_dates
from gapwright.report.figures import position_label
from gapwright.table import Column, Floats, Kind
from gapwright.table.column import NUMERIC, TEMPORAL, as_mask, is_text
from gapwright.table.formatting import as_text
from gapwright.table.keys import is_named_as_code
from gapwright.table.number_line import to_floats

_NINES = re.compile(r"-?(9+|9+[78]|8{3,}|7{3,})(\.9+)?|-[1-9]")
_EPOCHS = re.compile(r"(0001|1753|1900|1970)-01-01|1899-12-3[01]|(2099|2999|9999)-12-31")
_PLACEHOLDERS = r"(?i)^(\?+|-+|\.|unknown|missing|undefined|n\.a\.?|n/d|not available|-9{2,})$"
_MOST_CODES = 10
_ENDS_EXAMINED = 3
_QUANTILE_CELLS = 50_000


@dataclass(frozen=True)
class Extremes:
    count: int
    farthest: str
    usual: tuple[str, str]
    """The range of the middle nine tenths."""


@dataclass(frozen=True)
class Anomalies:
    sentinels: dict[str, int] = field(default_factory=dict)
    """Values that probably mean "missing", with their counts."""
    extremes: Extremes | None = None


def find_anomalies(column: Column) -> Anomalies:
    if is_text(column.values.type):
        tally = pc.value_counts(column.values) if column.kind is Kind.CATEGORY else None
        return Anomalies(_placeholders(tally) if tally else {})
    if column.kind not in NUMERIC | TEMPORAL or not column.is_measurable:
        return Anomalies()
    everything = to_floats(column, column.values)
    numbers = everything[np.isfinite(everything)]
    sentinels: dict[str, int] = {}

    def spelled(number: float) -> str:
        return str(as_text(column.values.take([(everything == number).argmax()]))[0])

    for end in (np.min, np.max):
        # A survey may have several, such as 97, 98 and 99, which only together stand apart.
        rest, suspects = numbers, {}
        for _ in range(_ENDS_EXAMINED):
            if not len(rest) or not _looks_made_up(text := spelled(value := end(rest)), column):
                break
            others = rest[rest != value]
            suspects[text], rest = len(rest) - len(others), others
            if len(rest) and _stands_apart(value, sum(suspects.values()), rest, column):
                numbers, sentinels = rest, sentinels | suspects
    return Anomalies(sentinels, _extremes(numbers, column))


def _placeholders(tally: pa.StructArray) -> dict[str, int]:
    found = tally.filter(as_mask(pc.match_substring_regex(tally.field("values"), _PLACEHOLDERS)))
    return {each["values"]: each["counts"] for each in found.to_pylist()}


def _looks_made_up(text: str, column: Column) -> bool:
    if column.kind in TEMPORAL:
        return bool(_EPOCHS.match(text))
    return text == "0" or bool(_NINES.fullmatch(text))


def _stands_apart(value: float, count: int, rest: Floats, column: Column) -> bool:
    low, high = float(rest.min()), float(rest.max())
    distance = max(low - value, value - high)
    some = _thinned(rest)
    cardinality = len(np.unique(some))
    if column.kind in NUMERIC and value == 0:  # As in a blood pressure of 0.
        first, third = np.quantile(some, [0.25, 0.75])
        is_rare = 1 < count < len(rest) / 10
        return bool(is_rare and cardinality > 2 * _MOST_CODES and distance > third - first > 0)
    if column.kind in NUMERIC and value < 0 <= low and cardinality > 2:
        return count > 1 or value <= -9
    is_striking = abs(value) >= (9 if count > 1 else 99) or column.kind in TEMPORAL
    return is_striking and distance > max((high - low) / 2, 2)


def _thinned(numbers: Floats) -> Floats:
    return numbers[:: len(numbers) // _QUANTILE_CELLS + 1]


def _extremes(numbers: Floats, column: Column) -> Extremes | None:
    """Those beyond the middle nine tenths by over three times its width, which skew seldom is."""
    if len(numbers) < 2 * _MOST_CODES:
        return None
    low, high = np.quantile(_thinned(numbers), [0.05, 0.95], method="nearest").tolist()
    reach = 3 * (high - low)
    far = numbers[(numbers < low - reach) | (numbers > high + reach)]
    if not reach or not len(far):
        return None
    farthest = far.min() if low - far.min() > far.max() - high else far.max()
    usual = position_label(column, low), position_label(column, high)
    return Extremes(len(far), position_label(column, farthest), usual)


def looks_like_codes(column: Column) -> bool:
    """Whether integers may be labels: by their name, or for being few and often repeated."""
    if column.kind is not Kind.INTEGER:
        return False
    distinct = pc.count_distinct(column.values).as_py()
    is_repetitive = len(column) - column.gap_count >= 5 * distinct
    return is_named_as_code(column.name) or bool(1 < distinct <= _MOST_CODES and is_repetitive)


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
