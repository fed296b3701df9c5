"""The method that `init` proposes for a column: a quick one, whose fills anyone can explain."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from gapwright.explore.profiling.anomalies import is_digits_of_dates, looks_like_codes
from gapwright.explore.profiling.dataset import Dataset
from gapwright.table import Column, Floats, Kind, Rows
from gapwright.table.column import CATEGORICAL, NUMERIC, TEMPORAL
from gapwright.table.groups import sort_order
from gapwright.table.keys import is_named_as_key
from gapwright.table.number_line import to_floats

_MAX_GROUPS, _MAX_GROUPINGS, _ROWS_PER_GROUP = 50, 20, 10
_MIN_ETA_SQUARED = 0.1
"""The share of a column's variance that groups must explain."""
_MIN_RHO_SQUARED = 0.3
_MAX_PREDICTORS, _MAX_KNN_COLUMNS, _MAX_KNN_ROWS = 3, 40, 200_000
_MAX_KNN_MAGNITUDE = 1e50
_MIN_AUTOCORRELATION = 0.7
"""The correlation of consecutive values from which a line between them is a good guess."""
_MAX_SHARE_FOR_MODE = 0.05
_MAX_INTERPOLATED_GAP = 6
_TIME_SERIES_ROWS = 20_000


@dataclass(frozen=True)
class Suggestion:
    """A column's rule, as data for a config, and the reason for the comment beside it."""

    rule: Any
    reason: str = ""


@dataclass(frozen=True)
class _TimeOrder:
    """The `order_by` and `by` that make the table a time series."""

    settings: dict[str, str]
    rows: Rows
    """The first rows of the table, series after series, each in order of time."""


class MethodSuggester:
    """Suggests a rule for each column from its type, and from how it relates to the others."""

    def __init__(self, dataset: Dataset, dropped: Collection[str]) -> None:
        self._table, self._sample, self._dropped = dataset.table, dataset.sample, dropped

    def suggest(self, column: Column) -> Suggestion:
        """Suggest a rule for a column with gaps."""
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
            if column.gap_count > _MAX_SHARE_FOR_MODE * len(column):
                return Suggestion("sample", "draws keep its proportions")
            return Suggestion("mode")
        if self._time_order and _is_smooth(column, self._time_order.rows):
            interpolate = {"method": "interpolate", **self._time_order.settings}
            rule = [interpolate | {"max_gap": _MAX_INTERPOLATED_GAP}, "median"]
            return Suggestion(rule, "it moves smoothly in time")
        return self._from_other_columns(sampled)

    def _from_other_columns(self, column: Column) -> Suggestion:
        """Choose between knn, a median by group and the plain median, by variance explained."""
        numbers = to_floats(column, column.values)
        explained = {name: _adjusted_eta_squared(numbers, g) for name, g in self._groupings.items()}
        by = max(explained, key=explained.__getitem__, default="")
        by_groups = explained.get(by, 0)
        # A predictor is of use only where it is there when this column is not.
        gaps, numeric = np.flatnonzero(column.gaps), self._numeric_columns
        rho_squared = {
            name: _spearman_squared(numbers, other)
            for name, other in numeric.items()
            if column.name in numeric and 2 * np.isfinite(other[gaps]).sum() > len(gaps)
        }
        best = sorted(rho_squared, key=lambda name: -rho_squared[name])[:_MAX_PREDICTORS]
        best = [name for name in best if rho_squared[name] > _MIN_RHO_SQUARED]
        if best and rho_squared[best[0]] > by_groups + _MIN_ETA_SQUARED:
            return Suggestion({"method": "knn", "predictors": best}, "similar rows tell it well")
        if by_groups > _MIN_ETA_SQUARED:
            rule = {"method": "median", "by": by}
            return Suggestion(rule, f"groups explain {by_groups:.0%} of it")
        return Suggestion("median")

    @cached_property
    def _numeric_columns(self) -> dict[str, Floats]:
        """The sample's numeric columns that knn may use; none, if knn would be slow."""
        columns = [c for c in self._sample if c.kind in NUMERIC and c.name not in self._dropped]
        if len(columns) > _MAX_KNN_COLUMNS or len(self._table) > _MAX_KNN_ROWS:
            return {}
        numeric = {column.name: to_floats(column, column.values) for column in columns}
        return {name: x for name, x in numeric.items() if not (abs(x) > _MAX_KNN_MAGNITUDE).any()}

    @cached_property
    def _groupings(self) -> dict[str, Rows]:
        """Complete columns of a few labels, as each sampled row's group."""
        groupings: dict[str, Rows] = {}
        most = min(_MAX_GROUPS, len(self._sample) // _ROWS_PER_GROUP)
        for column in self._sample:
            is_complete = not self._table.columns[column.name].values.null_count
            if is_complete and (column.kind in CATEGORICAL or looks_like_codes(column)):
                encoded = column.values.dictionary_encode()
                if 1 < len(encoded.dictionary) <= most:
                    groupings[column.name] = np.asarray(encoded.indices, np.intp)
            if len(groupings) == _MAX_GROUPINGS:
                break
        return groupings

    @cached_property
    def _time_order(self) -> _TimeOrder | None:
        """The order of the first complete time column, if it is unique overall or within groups."""
        times = (each for each in self._table if each.kind in TEMPORAL)
        time = next((each for each in times if not each.values.null_count), None)
        if time is None:
            return None
        for by in (None, *self._groupings):
            keys = [time] if by is None else [self._table.columns[by], time]
            table = pa.table({str(at): each.values for at, each in enumerate(keys)})
            head = table[:_TIME_SERIES_ROWS]
            if _is_unique(head) and _is_unique(table):
                settings = {"order_by": time.name} | ({} if by is None else {"by": by})
                return _TimeOrder(settings, sort_order(head.columns))
        return None


def _is_unique(table: pa.Table) -> bool:
    return bool(len(table.group_by(table.column_names).aggregate([])) == len(table))


def _centred_ranks(numbers: Floats) -> Floats:
    """Compute twice the midranks, less their mean.

    With ranks, a sentinel or an outlier cannot decide the method.
    """
    ordered = np.sort(numbers)
    ranks = ordered.searchsorted(numbers, "left") + ordered.searchsorted(numbers, "right")
    return np.asarray(ranks - ranks.mean())


def _is_smooth(column: Column, rows: Rows) -> bool:
    """Test whether the ranks of consecutive values have a high lag-1 autocorrelation."""
    numbers = to_floats(column, column.values.take(rows))
    known = numbers[np.isfinite(numbers)]
    if len(known) < _ROWS_PER_GROUP:
        return False
    ranks = _centred_ranks(known)
    return bool(ranks[1:] @ ranks[:-1] > _MIN_AUTOCORRELATION * (ranks @ ranks))


def _adjusted_eta_squared(numbers: Floats, groups: Rows) -> float:
    """Estimate the share of the ranks' variance that lies between groups.

    This is eta squared, adjusted for the number of groups as R squared is: the epsilon squared of
    Kelley (1935), "An unbiased correlation ratio measure".
    """
    known = np.isfinite(numbers)
    sizes = np.bincount(groups[known])
    count = int(np.count_nonzero(sizes))
    if known.sum() < _ROWS_PER_GROUP * max(count, 1):
        return 0
    ranks = _centred_ranks(numbers[known])
    between = (np.bincount(groups[known], ranks) ** 2 / np.maximum(sizes, 1)).sum()
    share = between / (ranks @ ranks or 1)
    return float(1 - (1 - share) * (len(ranks) - 1) / (len(ranks) - count))


def _spearman_squared(numbers: Floats, other: Floats) -> float:
    """Compute the square of Spearman's rank correlation, over the rows that have both values."""
    both = np.isfinite(numbers) & np.isfinite(other)
    if both.sum() < 3 * _ROWS_PER_GROUP:
        return 0
    x, y = _centred_ranks(numbers[both]), _centred_ranks(other[both])
    return float((x @ y) ** 2 / ((x @ x) * (y @ y) or 1))
