"""Observed values against filled ones: a histogram for numbers and dates, and bars for levels."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.report.figures import labels, position_label
from gapwright.report.sampling import Cells
from gapwright.table import Column, Floats
from gapwright.table.column import MEASURED
from gapwright.table.number_line import to_floats

_BINS = 32
_MOST_COUNTED = 1000
_MOST_LEVELS = 6


def is_on_a_scale(column: Column) -> bool:
    return column.kind in MEASURED and column.is_measurable


def finite_numbers(column: Column) -> Floats:
    numbers = to_floats(column, column.values)
    return numbers[np.isfinite(numbers)]


@dataclass(frozen=True)
class Histogram:
    """SVG paths in a box that is `bins` wide and 100 high. Each side has its own scale."""

    bins: int
    observed: str
    filled: str
    low: str
    high: str
    """The ends of the axis."""
    extent: str

    @classmethod
    def of(cls, cells: Cells) -> Self | None:
        observed, filled = finite_numbers(cells.observed), finite_numbers(cells.filled)
        both = np.concatenate([observed, filled])
        if not len(both):
            return None
        low, high = _window(both)
        # Halved, since the span of two floats can be too large for one.
        bins, half_width = _BINS, (high / 2 - low / 2) / _BINS or 1
        if high - low < _MOST_COUNTED and not (both % 1).any():
            # Every bar covers as many whole numbers as the next, or the picture would have teeth.
            width = int(high - low) // (_BINS + _BINS // 2) + 1
            bins, half_width = int(high - low) // width + 1, width / 2
        margin = max(8 - bins, 0) // 2  # So that a few bars do not grow fat.

        def bars(numbers: Floats) -> str:
            along = (np.clip(numbers, low, high) / 2 - low / 2) / half_width
            counts = np.bincount(np.minimum(along, bins - 1).astype(int))
            return "".join(
                f"M{margin + at}.5 0v{max(round(100 * count / counts.max()), 2)}"
                for at, count in enumerate(counts.tolist())
                if count
            )

        column = cells.observed if len(observed) else cells.filled
        return cls(
            bins + 2 * margin,
            bars(observed),
            bars(filled),
            "≤ " * bool(both.min() < low) + position_label(column, low),
            "≥ " * bool(both.max() > high) + position_label(column, high),
            " to ".join(dict.fromkeys(position_label(column, f(both)) for f in (np.min, np.max))),
        )


def _window(numbers: Floats) -> tuple[float, float]:
    """The range, short of a few far values that would squeeze the rest into one bar."""
    least, low, high, most = np.quantile(numbers, [0, 0.01, 0.99, 1], method="nearest").tolist()
    reach = (high - low) / 2 or np.inf
    return (low if low - least > reach else least), (high if most - high > reach else most)


def variance_change(cells: Cells) -> float | None:
    """The variance after filling, relative to that of the observed cells: -0.2 is a fifth less."""
    observed, filled = finite_numbers(cells.observed), finite_numbers(cells.filled)
    if len(observed) < 2 or not len(filled) or observed.min() == observed.max():
        return None
    scale = max(np.abs(observed).max(), np.abs(filled).max())
    observed, filled = observed / scale, filled / scale
    # Each sample stands for its own part of the column.
    seen = cells.observed_count * len(observed) / len(cells.observed)
    share = cells.filled_count / (cells.filled_count + seen)
    within = (1 - share) * observed.var() + share * filled.var()
    between = share * (1 - share) * (observed.mean() - filled.mean()) ** 2
    return float((within + between) / observed.var() - 1) if observed.var() else None


@dataclass(frozen=True)
class Level:
    label: str
    observed: float
    filled: float
    """Shares of each side's own cells."""


def commonest(values: pa.Array, most: int) -> tuple[Counter[str], int]:
    """The commonest values' counts by their labels, and how many distinct values there are."""
    tally = pc.value_counts(values)
    top = tally.take(np.argsort(-np.asarray(tally.field("counts")), kind="stable")[:most])
    counts: Counter[str] = Counter()
    for label, count in zip(labels(top.field("values")), top.field("counts"), strict=True):
        counts[label] += count.as_py()
    return counts, len(tally)


def level_shares(cells: Cells) -> list[Level]:
    """The levels that matter most on either side, and then the rest as one."""
    sides = []
    for column in (cells.observed, cells.filled):
        counts = commonest(column.values, 100)[0] if len(column) else Counter()
        sides.append(Counter({label: count / len(column) for label, count in counts.items()}))
    observed, filled = sides
    shown = [label for label, _ in (observed | filled).most_common(_MOST_LEVELS)]
    if cells.observed.levels is not None:
        shown.sort(key=labels(cells.observed.levels).index)
    levels = [Level(label, observed[label], filled[label]) for label in shown]
    if len(observed | filled) > len(shown):
        rest = [max(bool(side) - sum(side[label] for label in shown), 0) for side in sides]
        levels.append(Level("(all others)", *(round(share, 9) for share in rest)))
    return levels
