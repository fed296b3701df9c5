"""One card for each filled column: the method, what it learned, and what that did to the column."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from gapwright._utils.phrases import counted, percent
from gapwright.report.distributions import (
    Histogram,
    Level,
    commonest,
    finite_numbers,
    is_on_a_scale,
    level_shares,
    variance_change,
)
from gapwright.report.figures import figure, position_label
from gapwright.report.sampling import Cells
from gapwright.runs.record import RunRecord

Fact = tuple[str, str]

_MOST_VALUES = 4
_NOTABLE_CHANGE = 0.15


@dataclass(frozen=True)
class Card:
    name: str
    method: str
    fills: str
    histogram: Histogram | None
    levels: list[Level]
    facts: list[Fact]
    variance: str
    is_distorted: bool

    @classmethod
    def of(cls, name: str, cells: Cells, record: RunRecord) -> Self:
        has_scale = is_on_a_scale(cells.filled)
        change = variance_change(cells) if has_scale else None
        levels = [] if has_scale else level_shares(cells)
        is_told_by_bars = sum(bool(level.filled) for level in levels) > 1
        facts = [] if is_told_by_bars else [_values_used(cells)]
        facts += [*_learned(name, record), *_fallbacks(name, record)]
        return cls(
            name,
            ", then ".join(record.methods.get(name, ())),
            f"{cells.filled_count:,} filled",
            Histogram.of(cells) if has_scale else None,
            levels,
            facts + (_means(cells) if has_scale else []),
            "" if change is None else "about " * cells.is_sample + _signed(change),
            abs(change or 0) > _NOTABLE_CHANGE,
        )


def _signed(change: float) -> str:
    if abs(change) < 0.001:
        return "unchanged"
    return f"{percent(abs(change))} {'higher' if change > 0 else 'lower'}"


def _values_used(cells: Cells) -> Fact:
    counts, distinct = commonest(cells.filled.values, _MOST_VALUES)
    is_whole = len(cells.filled) == cells.filled_count
    if distinct == 1:
        return "Filled with", next(iter(counts))
    if distinct > 3 * _MOST_VALUES:
        return "Filled with", "at least " * (not is_whole) + counted(distinct, "different value")
    values = [
        label + f" (\N{MULTIPLICATION SIGN}{count:,})" * (count > 1)
        if is_whole
        else f"{label} ({count / len(cells.filled):.0%})"
        for label, count in counts.items()
    ]
    rest = distinct - len(values)
    return "Filled with", ", ".join(values) + (f" and {rest} more" if rest else "")


def _means(cells: Cells) -> list[Fact]:
    means = [
        f"{position_label(column, float((numbers / len(numbers)).sum()))} {side}"
        for side, column in (("observed", cells.observed), ("filled", cells.filled))
        if len(numbers := finite_numbers(column))
    ]
    return [("Mean", ", ".join(means))]


def _learned(name: str, record: RunRecord) -> Iterator[Fact]:
    for findings in record.learned.get(name, {}).values():
        found = dict(findings)
        if rows := found.pop("fit_rows", None):
            yield "Learned from", "a sample of " * found.pop("is_sample") + counted(rows, "row")
        if (error := found.pop("estimated_error", None)) is not None:
            yield (
                "Error",
                f"{error:.2f}, against {found['baseline_error']:.2f} for the mean or mode",
            )
        for key, value in found.items():
            if value is not None and key != "baseline_error":
                yield key.replace("_", " ").capitalize(), _worded(key, value)


def _worded(key: str, value: Any) -> str:
    """Methods from other packages report what they like, so every JSON value needs words."""
    if key == "blend":
        return ", ".join(f"{method} {share:.0%}" for method, share in value.items())
    if isinstance(value, dict):
        return ", ".join(f"{name} {_worded(name, each)}" for name, each in value.items())[:200]
    if isinstance(value, list):
        return ", ".join(_worded("", each) for each in value)[:200]
    if isinstance(value, float):
        return figure(value)
    return f"{value:,}" if type(value) is int else str(value)[:200]


def _fallbacks(name: str, record: RunRecord) -> Iterator[Fact]:
    scope = f" in {record.imputations} imputations" if record.imputations else ""
    count = record.fallbacks.get(name, 0)
    yield "Fallbacks", counted(count, "cell") + scope if count else "none"
    if name in record.clipped:
        yield "Clipped", counted(record.clipped[name], "cell") + scope
