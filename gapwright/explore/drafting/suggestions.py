"""The method that `init` proposes for a column: a quick one, whose fills anyone can explain."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.explore.profiling.anomalies import is_digits_of_dates, looks_like_codes
from gapwright.explore.profiling.loading import Reading
from gapwright.table import Column, Floats, Kind, Rows
from gapwright.table.column import CATEGORICAL, NUMERIC, TEMPORAL
from gapwright.table.keys import is_named_as_key
from gapwright.table.number_line import to_floats

_MOST_GROUPS, _MOST_GROUPINGS, _ROWS_PER_GROUP = 50, 20, 10
_WORTH_GROUPING = 0.1
"""The share of a column's variance that groups must explain."""
_WORTH_A_NEIGHBOUR = 0.3
_MOST_PREDICTORS, _MOST_COLUMNS_FOR_KNN, _MOST_ROWS_FOR_KNN = 3, 40, 200_000
_HUGE = 1e50
_SMOOTH = 0.7
"""The correlation of consecutive values from which a line between them is a good guess."""
_TOO_MANY_FOR_THE_MODE = 0.05
_LONGEST_GAP_TO_BRIDGE = 6
_ROWS_TO_JUDGE_A_SERIES = 20_000


@dataclass(frozen=True)
class Suggestion:
    rule: Any
    reason: str = ""


@dataclass(frozen=True)
class _Timeline:
    settings: dict[str, str]
    rows: Rows
    """A stretch of the table, series after series, each in order of time."""


class MethodSuggester:
    def __init__(self, reading: Reading, dropped: Collection[str]) -> None:
        self._table, self._sample, self._dropped = reading.table, reading.sample, dropped

    def suggest(self, column: Column) -> Suggestion:
        """For a column with gaps."""
        if column.kind is Kind.ID or is_named_as_key(column.name):
            return Suggestion("keep", "an id is never invented")
        if column.kind is Kind.TEXT or column.is_opaque:
            return Suggestion("keep", "text is never invented")
        if not column.usable.any():
            return Suggestion("keep", "no value to learn from")
        if column.kind in TEMPORAL or is_digits_of_dates(column):
            return Suggestion("keep", "a typical date is seldom the right one")
        sampled = self._sample.columns[column.name]
        if column.kind is Kind.DURATION:
            return Suggestion("median")
        if column.kind not in NUMERIC or column.is_flag or looks_like_codes(sampled):
            if column.gap_count > _TOO_MANY_FOR_THE_MODE * len(column):
                return Suggestion("sample", "draws keep its proportions")
            return Suggestion("mode")
        if self._timeline and _is_smooth(column, self._timeline.rows):
            line = {"method": "interpolate", **self._timeline.settings}
            rule = [line | {"max_gap": _LONGEST_GAP_TO_BRIDGE}, "median"]
            return Suggestion(rule, "it moves smoothly in time")
        return self._from_other_columns(sampled)

    def _from_other_columns(self, column: Column) -> Suggestion:
        numbers = to_floats(column, column.values)
        explained = {name: _explained(numbers, groups) for name, groups in self._groupings.items()}
        by = max(explained, key=explained.__getitem__, default="")
        by_groups = explained.get(by, 0)
        # A predictor is of use only where it is there when this column is not.
        gaps = np.flatnonzero(column.gaps)
        shared = {
            name: _shared_variance(numbers, other)
            for name, other in self._measures.items()
            if column.name in self._measures and 2 * np.isfinite(other[gaps]).sum() > len(gaps)
        }
        close = sorted(shared, key=lambda name: -shared[name])[:_MOST_PREDICTORS]
        close = [name for name in close if shared[name] > _WORTH_A_NEIGHBOUR]
        if close and shared[close[0]] > by_groups + _WORTH_GROUPING:
            return Suggestion({"method": "knn", "predictors": close}, "similar rows tell it well")
        if by_groups > _WORTH_GROUPING:
            return Suggestion(
                {"method": "median", "by": by}, f"groups explain {by_groups:.0%} of it"
            )
        return Suggestion("median")

    @cached_property
    def _measures(self) -> dict[str, Floats]:
        """The sample's numeric columns that will stay, unless a search for each would be slow."""
        columns = [c for c in self._sample if c.kind in NUMERIC and c.name not in self._dropped]
        if len(columns) > _MOST_COLUMNS_FOR_KNN or len(self._table) > _MOST_ROWS_FOR_KNN:
            return {}
        measures = {column.name: to_floats(column, column.values) for column in columns}
        return {name: each for name, each in measures.items() if not (abs(each) > _HUGE).any()}

    @cached_property
    def _groupings(self) -> dict[str, Rows]:
        """Complete columns of a few labels, as each sampled row's group."""
        groupings: dict[str, Rows] = {}
        most = min(_MOST_GROUPS, len(self._sample) // _ROWS_PER_GROUP)
        for column in self._sample:
            is_complete = not self._table.columns[column.name].values.null_count
            if is_complete and (column.kind in CATEGORICAL or looks_like_codes(column)):
                encoded = column.values.dictionary_encode()
                if 1 < len(encoded.dictionary) <= most:
                    groupings[column.name] = np.asarray(encoded.indices, np.intp)
            if len(groupings) == _MOST_GROUPINGS:
                break
        return groupings

    @cached_property
    def _timeline(self) -> _Timeline | None:
        """The first complete column of times, if it never repeats, alone or within some groups."""
        times = (each for each in self._table if each.kind in TEMPORAL)
        time = next((each for each in times if not each.values.null_count), None)
        if time is None:
            return None
        for by in (None, *self._groupings):
            keys = [time] if by is None else [self._table.columns[by], time]
            table = pa.table({str(at): each.values for at, each in enumerate(keys)})
            head = table[:_ROWS_TO_JUDGE_A_SERIES]
            if _never_repeats(head) and _never_repeats(table):
                order = pc.sort_indices(head, [(each, "ascending") for each in head.column_names])
                settings = {"order_by": time.name} | ({} if by is None else {"by": by})
                return _Timeline(settings, np.asarray(order, np.intp))
        return None


def _never_repeats(table: pa.Table) -> bool:
    return bool(len(table.group_by(table.column_names).aggregate([])) == len(table))


def _ranks(numbers: Floats) -> Floats:
    """Centred. Judged by rank, a sentinel or an outlier cannot decide the method."""
    ordered = np.sort(numbers)
    ranks = ordered.searchsorted(numbers, "left") + ordered.searchsorted(numbers, "right")
    return np.asarray(ranks - ranks.mean())


def _is_smooth(column: Column, rows: Rows) -> bool:
    numbers = to_floats(column, column.values.take(rows))
    known = numbers[np.isfinite(numbers)]
    if len(known) < _ROWS_PER_GROUP:
        return False
    ranks = _ranks(known)
    return bool(ranks[1:] @ ranks[:-1] > _SMOOTH * (ranks @ ranks))


def _explained(numbers: Floats, groups: Rows) -> float:
    """The share of the variance that lies between groups, less what chance would put there."""
    known = np.isfinite(numbers)
    sizes = np.bincount(groups[known])
    count = int(np.count_nonzero(sizes))
    if known.sum() < _ROWS_PER_GROUP * max(count, 1):
        return 0
    ranks = _ranks(numbers[known])
    between = (np.bincount(groups[known], ranks) ** 2 / np.maximum(sizes, 1)).sum()
    share = between / (ranks @ ranks or 1)
    return float(1 - (1 - share) * (len(ranks) - 1) / (len(ranks) - count))


def _shared_variance(numbers: Floats, other: Floats) -> float:
    both = np.isfinite(numbers) & np.isfinite(other)
    if both.sum() < 3 * _ROWS_PER_GROUP:
        return 0
    ours, theirs = _ranks(numbers[both]), _ranks(other[both])
    return float((ours @ theirs) ** 2 / ((ours @ ours) * (theirs @ theirs) or 1))
