"""Which other columns tell where a column's gaps are.

Each column is cut into a few groups of rows, its own gaps among them. It predicts a column's gaps
if their share differs between those groups by more than chance allows.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from gapwright.report.distributions import is_on_a_scale
from gapwright.report.figures import labels, position_label
from gapwright.report.sampling import top_by_count
from gapwright.table import Column, Floats, Rows, Table
from gapwright.table.column import FREE_FORM
from gapwright.table.number_line import to_floats

_MOST_TARGETS, _MOST_PREDICTORS = 50, 3
_MOST_LEVELS, _RANGES = 12, 5
_FALSE_ALARMS = 0.01
"""For a column whose gaps are random, the chance of naming any predictor."""
_WEAKEST = 0.05


@dataclass(frozen=True)
class Predictor:
    column: str
    strength: float
    """Cramér's V, from 0 to 1."""
    condition: str
    """The rows in which the gaps gather, such as `is 3` or `is missing`."""
    share_there: float
    share_elsewhere: float


@dataclass(frozen=True)
class _Grouping:
    groups: Rows
    """Group 0 holds the empty cells."""
    describe: Callable[[int], str]


def gap_predictors(table: Table) -> dict[str, list[Predictor]]:
    """For the columns with the most gaps, the strongest first."""
    counts = table.gap_counts()
    partial = [name for name, count in counts.items() if 0 < count < len(table)]
    targets = top_by_count(partial, counts, _MOST_TARGETS)
    if not targets:
        return {}
    from scipy.special import chdtrc

    gaps = np.array([table.columns[name].gaps for name in targets], np.float32)
    found: dict[str, list[Predictor]] = {name: [] for name in targets}
    for column in table:
        grouping = _grouping(column)
        present = np.flatnonzero(np.bincount(grouping.groups))
        if len(present) < 2:
            continue
        members = (present[:, None] == grouping.groups).astype(np.float32)
        sizes, hits = members.sum(axis=1).astype(float), (gaps @ members.T).astype(float)
        strengths, g_statistics = _association(hits, sizes)
        is_real = chdtrc(len(present) - 1, g_statistics) < _FALSE_ALARMS / len(table.columns)
        for target in np.flatnonzero(is_real & (strengths >= _WEAKEST)):
            if targets[target] != column.name:
                at, there, elsewhere = _densest(hits[target], sizes)
                condition = grouping.describe(present[at]) if present[at] else "is missing"
                found[targets[target]].append(
                    Predictor(column.name, float(strengths[target]), condition, there, elsewhere)
                )
    return {
        name: sorted(own, key=lambda each: -each.strength)[:_MOST_PREDICTORS]
        for name, own in found.items()
    }


def _association(hits: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """For each target, Cramér's V, and the G statistic, which unlike χ² stays calm at rare gaps."""
    from scipy.special import rel_entr

    share = hits.sum(axis=1, keepdims=True) / sizes.sum()
    expected = share * sizes
    chi_squared = ((hits - expected) ** 2 / (expected * (1 - share))).sum(axis=1)
    g = 2 * (rel_entr(hits, expected) + rel_entr(sizes - hits, sizes - expected)).sum(axis=1)
    return np.sqrt(chi_squared / sizes.sum()), g


def _densest(hits: Floats, sizes: Floats) -> tuple[int, float, float]:
    """The group whose excess of gaps is clearest, with their share inside it and outside."""
    outside = sizes.sum() - sizes
    there, elsewhere = hits / sizes, (hits.sum() - hits) / outside
    at = int(((there - elsewhere) * np.sqrt(sizes * outside)).argmax())
    return at, float(there[at]), float(elsewhere[at])


def _grouping(column: Column) -> _Grouping:
    if column.kind in FREE_FORM or column.is_untyped or column.is_opaque:
        return _Grouping((~column.nulls).astype(np.intp), lambda _: "has a value")
    if is_on_a_scale(column) and pc.count_distinct(column.values).as_py() > _MOST_LEVELS:
        return _by_range(column)
    encoded = column.values.dictionary_encode()
    codes = np.asarray(encoded.indices.fill_null(-1), np.intp)
    tally = np.bincount(codes[codes >= 0], minlength=len(encoded.dictionary))
    common = np.argsort(-tally, kind="stable")[:_MOST_LEVELS]
    group_of = np.append(np.full(len(tally), _MOST_LEVELS + 1), 0)
    group_of[common] = np.arange(1, len(common) + 1)

    def describe(group: int) -> str:
        names = labels(encoded.dictionary.take(common))
        return f"is {names[group - 1]}" if group <= len(names) else "has a rare value"

    return _Grouping(group_of[codes], describe)


def _by_range(column: Column) -> _Grouping:
    numbers = to_floats(column, column.values)
    shares = np.arange(1, _RANGES) / _RANGES
    cuts = np.unique(np.quantile(numbers[np.isfinite(numbers)], shares, method="lower"))
    groups = np.where(np.isnan(numbers), 0, cuts.searchsorted(numbers) + 1)

    def describe(group: int) -> str:
        ends = [position_label(column, cut) for cut in cuts[max(group - 2, 0) : group]]
        if len(ends) == 2:
            return f"is over {ends[0]}, up to {ends[1]}"
        return f"is up to {ends[0]}" if group == 1 else f"is over {ends[0]}"

    return _Grouping(groups, describe)
