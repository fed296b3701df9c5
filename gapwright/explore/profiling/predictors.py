"""Finding the columns that predict where another column's gaps are.

Each column is cut into a few bins, one of them for its own gaps. It predicts a column's gaps if a
G-test finds that their share differs between those bins, with a Bonferroni correction for the
number of columns.
"""

from collections.abc import Callable
from dataclasses import dataclass
from heapq import nlargest

import numpy as np
import pyarrow.compute as pc

from gapwright.report.distributions import is_quantitative
from gapwright.report.figures import position_label, value_labels
from gapwright.report.sampling import top_by_count
from gapwright.table import FREE_FORM, Column, Floats, Rows, Table
from gapwright.table.number_line import to_floats

_MAX_TARGETS, _MAX_PREDICTORS = 50, 3
_MAX_LEVELS, _QUANTILE_BINS = 12, 5
_FAMILYWISE_ERROR_RATE = 0.01
"""For a column whose gaps are random, the chance of naming any predictor."""
_MIN_CRAMERS_V = 0.05


@dataclass(frozen=True)
class GapPredictor:
    """A column that is associated with another's gaps, and the rows in which those gather."""

    column: str
    strength: float
    """Cramér's V, from 0 to 1."""
    condition: str
    """The rows in which the gaps gather, such as `is 3` or `is missing`."""
    share_there: float
    share_elsewhere: float


_Bins = tuple[Rows, Callable[[int], str]]
"""Each row's bin, 0 for an empty cell, and a function that words a bin as a condition."""


def gap_predictors(table: Table) -> dict[str, list[GapPredictor]]:
    """Find the predictors of the columns with the most gaps, the strongest first."""
    totals = table.gap_counts()
    partial = [name for name, count in totals.items() if 0 < count < len(table)]
    targets = top_by_count(partial, totals, _MAX_TARGETS)
    if not targets:
        return {}
    gaps = np.array([table.columns[name].gaps for name in targets], np.float32)
    found: dict[str, list[GapPredictor]] = {name: [] for name in targets}
    for column in table:
        bins, describe = _bin(column)
        present = np.flatnonzero(np.bincount(bins))
        if len(present) < 2:
            continue
        members = (present[:, None] == bins).astype(np.float32)
        sizes, missing = members.sum(axis=1).astype(float), (gaps @ members.T).astype(float)
        strengths, p_values = _g_test(missing, sizes)
        is_significant = p_values < _FAMILYWISE_ERROR_RATE / len(table.columns)
        for target in np.flatnonzero(is_significant & (strengths >= _MIN_CRAMERS_V)):
            if targets[target] != column.name:
                at, there, elsewhere = _most_affected_bin(missing[target], sizes)
                condition = describe(present[at]) if present[at] else "is missing"
                found[targets[target]].append(
                    GapPredictor(column.name, float(strengths[target]), condition, there, elsewhere)
                )
    return {name: nlargest(_MAX_PREDICTORS, found[name], lambda p: p.strength) for name in found}


def _g_test(missing: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """Return each target's Cramér's V, and the p-value of a G-test of independence.

    `missing` counts gaps by target and bin, and `sizes` counts rows by bin. The G-test is the
    likelihood-ratio test in Agresti, Categorical Data Analysis, chapter 3. Pearson's chi-squared
    would raise more false alarms where gaps are rare.
    """
    from scipy.special import chdtrc, rel_entr

    share = missing.sum(axis=1, keepdims=True) / sizes.sum()
    expected = share * sizes
    chi_squared = ((missing - expected) ** 2 / (expected * (1 - share))).sum(axis=1)
    g = 2 * (rel_entr(missing, expected) + rel_entr(sizes - missing, sizes - expected)).sum(axis=1)
    return np.sqrt(chi_squared / sizes.sum()), chdtrc(len(sizes) - 1, g)


def _most_affected_bin(missing: Floats, sizes: Floats) -> tuple[int, float, float]:
    """Find the bin with the clearest excess of gaps, and their share inside and outside it."""
    outside = sizes.sum() - sizes
    there, elsewhere = missing / sizes, (missing.sum() - missing) / outside
    at = int(((there - elsewhere) * np.sqrt(sizes * outside)).argmax())
    return at, float(there[at]), float(elsewhere[at])


def _bin(column: Column) -> _Bins:
    """Bin a column by quantile, by its commonest values or, for free text, by having a value."""
    if column.kind in FREE_FORM or column.is_untyped or column.is_opaque:
        return (~column.nulls).astype(np.intp), lambda _: "has a value"
    if is_quantitative(column) and pc.count_distinct(column.values).as_py() > _MAX_LEVELS:
        return _bin_by_quantile(column)
    encoded = column.values.dictionary_encode()
    codes = np.asarray(encoded.indices.fill_null(-1), np.intp)
    counts = np.bincount(codes[codes >= 0], minlength=len(encoded.dictionary))
    common = np.argsort(-counts, kind="stable")[:_MAX_LEVELS]
    group_of = np.append(np.full(len(counts), _MAX_LEVELS + 1), 0)
    group_of[common] = np.arange(1, len(common) + 1)

    def describe(group: int) -> str:
        names = value_labels(encoded.dictionary.take(common))
        return f"is {names[group - 1]}" if group <= len(names) else "has a rare value"

    return group_of[codes], describe


def _bin_by_quantile(column: Column) -> _Bins:
    numbers = to_floats(column, column.values)
    shares = np.arange(1, _QUANTILE_BINS) / _QUANTILE_BINS
    cuts = np.unique(np.quantile(numbers[np.isfinite(numbers)], shares, method="lower"))
    groups = np.where(np.isnan(numbers), 0, cuts.searchsorted(numbers) + 1)

    def describe(group: int) -> str:
        ends = [position_label(column, cut) for cut in cuts[max(group - 2, 0) : group]]
        if len(ends) == 2:
            return f"is over {ends[0]}, up to {ends[1]}"
        return f"is up to {ends[0]}" if group == 1 else f"is over {ends[0]}"

    return groups, describe
