"""The distributions of observed and filled values: histograms, and the shares of levels."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright._utils.phrases import counted
from gapwright.report.figures import position_label, value_labels
from gapwright.report.sampling import ColumnSample
from gapwright.table import MEASURED, Column, Floats
from gapwright.table.number_line import to_floats

_BINS = 32
_MAX_INTEGER_RANGE = 1000
_MAX_LEVELS = 6


def is_quantitative(column: Column) -> bool:
    """Test whether a column holds numbers, dates or durations, which a histogram can show."""
    return column.kind in MEASURED and column.is_measurable


def finite_numbers(column: Column) -> Floats:
    """Return a column's finite values, on its number line."""
    numbers = to_floats(column, column.values)
    return numbers[np.isfinite(numbers)]


@dataclass(frozen=True)
class Histogram:
    """Histograms of observed and of filled values, with shared bins.

    Each is an SVG path in a box that is `bins` wide and 100 high, and has its own vertical scale.
    """

    bins: int
    observed: str
    filled: str
    low: str
    high: str
    """The ends of the axis."""
    extent: str
    """The range of the values, which may be wider than the axis."""

    @classmethod
    def of(cls, sample: ColumnSample) -> Self | None:
        """Bin a sample, or return None if it has no finite value."""
        observed, filled = finite_numbers(sample.observed), finite_numbers(sample.filled)
        both = np.concatenate([observed, filled])
        if not len(both):
            return None
        low, high = _axis_range(both)
        # Halved, since the span of two floats can be too large for one.
        bins, half_width = _BINS, (high / 2 - low / 2) / _BINS or 1
        if high - low < _MAX_INTEGER_RANGE and not (both % 1).any():
            # Every bar covers as many whole numbers as the next, or the heights would alternate.
            width = int(high - low) // (_BINS + _BINS // 2) + 1
            bins, half_width = int(high - low) // width + 1, width / 2
        margin = max(8 - bins, 0) // 2  # So that a few bars are not drawn too wide.

        def bars(numbers: Floats) -> str:
            positions = (np.clip(numbers, low, high) / 2 - low / 2) / half_width
            counts = np.bincount(np.minimum(positions, bins - 1).astype(int))
            return "".join(
                f"M{margin + at}.5 0v{max(round(100 * count / counts.max()), 2)}"
                for at, count in enumerate(counts.tolist())
                if count
            )

        column = sample.observed if len(observed) else sample.filled
        return cls(
            bins + 2 * margin,
            bars(observed),
            bars(filled),
            "≤ " * bool(both.min() < low) + position_label(column, low),
            "≥ " * bool(both.max() > high) + position_label(column, high),
            " to ".join(dict.fromkeys(position_label(column, f(both)) for f in (np.min, np.max))),
        )


def _axis_range(numbers: Floats) -> tuple[float, float]:
    """Find the range, less a few outliers that would squeeze the rest into one bar."""
    least, low, high, most = np.quantile(numbers, [0, 0.01, 0.99, 1], method="nearest").tolist()
    reach = (high - low) / 2 or np.inf
    return (low if low - least > reach else least), (high if most - high > reach else most)


def variance_change(sample: ColumnSample) -> float | None:
    """Estimate the relative change in variance that filling made: -0.2 is a fifth less.

    The observed and the filled cells are combined by the law of total variance. It is None where
    the observed cells do not vary.
    """
    observed, filled = finite_numbers(sample.observed), finite_numbers(sample.filled)
    if len(observed) < 2 or not len(filled) or observed.min() == observed.max():
        return None
    scale = max(np.abs(observed).max(), np.abs(filled).max())
    observed, filled = observed / scale, filled / scale
    # Each sample stands for its own part of the column.
    observed_count = sample.observed_count * len(observed) / len(sample.observed)
    share = sample.filled_count / (sample.filled_count + observed_count)
    within = (1 - share) * observed.var() + share * filled.var()
    between = share * (1 - share) * (observed.mean() - filled.mean()) ** 2
    return float((within + between) / observed.var() - 1) if observed.var() else None


@dataclass(frozen=True)
class LevelShare:
    """One level's share of the observed cells, and of the filled ones."""

    label: str
    observed: float
    filled: float


def top_value_counts(values: pa.Array, limit: int) -> tuple[Counter[str], int]:
    """Count the commonest values by label, and the distinct values."""
    distinct = pc.value_counts(values)
    top = distinct.take(np.argsort(-np.asarray(distinct.field("counts")), kind="stable")[:limit])
    counts: Counter[str] = Counter()
    for label, count in zip(value_labels(top.field("values")), top.field("counts"), strict=True):
        counts[label] += count.as_py()
    return counts, len(distinct)


def summarise_values(sample: ColumnSample | None) -> tuple[Histogram | None, str]:
    """Summarise observed values: as a histogram and its range, or else in words alone."""
    if sample is None or not len(sample.observed):
        return None, ""
    if is_quantitative(sample.observed) and (histogram := Histogram.of(sample)):
        return histogram, histogram.extent
    counts, distinct = top_value_counts(sample.observed.values, 3)
    if distinct > max(len(sample.observed) / 2, 3):
        return None, "at least " * sample.is_sample + counted(distinct, "different value")
    top = [f"{label} {count / len(sample.observed):.0%}" for label, count in counts.items()]
    rest = [f"{distinct - len(top):,} more"] * (distinct > len(top))
    return None, " · ".join(top + rest)


def level_shares(sample: ColumnSample) -> list[LevelShare]:
    """List the shares of the commonest levels on either side, and then of the rest as one."""
    sides = []
    for column in (sample.observed, sample.filled):
        counts = top_value_counts(column.values, 100)[0] if len(column) else Counter()
        sides.append(Counter({label: count / len(column) for label, count in counts.items()}))
    observed, filled = sides
    shown = [label for label, _ in (observed | filled).most_common(_MAX_LEVELS)]
    if sample.observed.levels is not None:
        shown.sort(key=value_labels(sample.observed.levels).index)
    levels = [LevelShare(label, observed[label], filled[label]) for label in shown]
    if len(observed | filled) > len(shown):
        rest = [max(bool(side) - sum(side[label] for label in shown), 0) for side in sides]
        levels.append(LevelShare("(all others)", *(round(share, 9) for share in rest)))
    return levels
