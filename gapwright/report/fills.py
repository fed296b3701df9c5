"""The report's summary of each filled column."""

from collections.abc import Iterator
from typing import Any

from gapwright._utils.phrases import counted, percent
from gapwright.report.distributions import (
    Histogram,
    finite_numbers,
    is_quantitative,
    level_shares,
    top_value_counts,
    variance_change,
)
from gapwright.report.figures import format_number, position_label
from gapwright.report.sampling import ColumnSample
from gapwright.runs.record import RunRecord

Fact = tuple[str, str]
"""A label and its value."""

_MAX_VALUES = 4
_NOTABLE_CHANGE = 0.15


class FillSummary:
    """One filled column: its method, what that learned, and how the distribution changed."""

    def __init__(self, name: str, sample: ColumnSample, record: RunRecord) -> None:
        quantitative = is_quantitative(sample.filled)
        self.name = name
        self.method = ", then ".join(record.methods.get(name, ()))
        self.count = f"{sample.filled_count:,} filled"
        self.histogram = Histogram.of(sample) if quantitative else None
        self.levels = [] if quantitative else level_shares(sample)

        bars_show_values = sum(bool(level.filled) for level in self.levels) > 1
        self.facts = [] if bars_show_values else [_values_used(sample)]
        self.facts += [*_learned(name, record), *_fallbacks(name, record)]
        self.facts += [_means(sample)] if quantitative else []

        change = variance_change(sample) if quantitative else None
        about = "about " if sample.is_sample else ""
        self.variance = "" if change is None else about + _describe_change(change)
        self.is_distorted = abs(change or 0) > _NOTABLE_CHANGE


def _describe_change(change: float) -> str:
    if abs(change) < 0.001:
        return "unchanged"
    return f"{percent(abs(change))} {'higher' if change > 0 else 'lower'}"


def _values_used(sample: ColumnSample) -> Fact:
    """List the commonest fills, or count them where there are many."""
    counts, distinct = top_value_counts(sample.filled.values, _MAX_VALUES)
    is_whole = len(sample.filled) == sample.filled_count
    if distinct == 1:
        return "Filled with", next(iter(counts))
    if distinct > 3 * _MAX_VALUES:
        return "Filled with", "at least " * (not is_whole) + counted(distinct, "different value")
    values = [
        label + f" (\N{MULTIPLICATION SIGN}{count:,})" * (count > 1)
        if is_whole
        else f"{label} ({count / len(sample.filled):.0%})"
        for label, count in counts.items()
    ]
    rest = distinct - len(values)
    return "Filled with", ", ".join(values) + (f" and {rest} more" if rest else "")


def _means(sample: ColumnSample) -> Fact:
    means = [
        f"{position_label(column, float((numbers / len(numbers)).sum()))} {side}"
        for side, column in (("observed", sample.observed), ("filled", sample.filled))
        if len(numbers := finite_numbers(column))
    ]
    return "Mean", ", ".join(means)


def _learned(name: str, record: RunRecord) -> Iterator[Fact]:
    """Yield what each method reported of its fit."""
    for description in record.learned.get(name, {}).values():
        fields = dict(description)
        if rows := fields.pop("fit_rows", None):
            yield "Learned from", "a sample of " * fields.pop("is_sample") + counted(rows, "row")
        if (error := fields.pop("estimated_error", None)) is not None:
            baseline = fields["baseline_error"]
            yield "Error", f"{error:.2f}, against {baseline:.2f} for the mean or mode"
        for key, value in fields.items():
            if value is not None and key != "baseline_error":
                yield key.replace("_", " ").capitalize(), _format_value(key, value)


def _format_value(key: str, value: Any) -> str:
    """Format any JSON value, since methods from other packages report what they like."""
    if key == "blend":
        return ", ".join(f"{method} {share:.0%}" for method, share in value.items())
    if isinstance(value, dict):
        return ", ".join(f"{k} {_format_value(k, each)}" for k, each in value.items())[:200]
    if isinstance(value, list):
        return ", ".join(_format_value("", each) for each in value)[:200]
    if isinstance(value, float):
        return format_number(value)
    return f"{value:,}" if type(value) is int else str(value)[:200]


def _fallbacks(name: str, record: RunRecord) -> Iterator[Fact]:
    """Yield the counts of the cells that fell back, and of those that were clipped."""
    scope = f" in {record.imputations} imputations" if record.imputations else ""
    count = record.fallbacks.get(name, 0)
    yield "Fallbacks", counted(count, "cell") + scope if count else "none"
    if name in record.clipped:
        yield "Clipped", counted(record.clipped[name], "cell") + scope
