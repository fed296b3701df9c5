"""`missing_drift` and `same_columns`: today's source against those of earlier runs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from statistics import median
from typing import Annotated

import pyarrow as pa
from pydantic import Field

from gapwright._utils.phrases import counted, percent
from gapwright._utils.settings import Ratio, Settings, ratio_text
from gapwright.checks.compiled import CompiledExpectation, Metrics, Scope

MOST_RUNS = 60
_MOST_SHOWN = 10
_FIX = "Correct the source; or, if this is the new normal, run once with --accept-drift."


@dataclass(frozen=True)
class Snapshot:
    """A source as one run read it."""

    rows: int
    gaps: dict[str, int]
    types: dict[str, str]
    dropped: list[str]

    def share(self, name: str) -> Fraction:
        return Fraction(self.gaps[name], self.rows or 1)

    @property
    def is_all_labels(self) -> bool:
        """Whether it had no numbers or dates, above which a header can be told from data."""
        return {*self.types.values()} <= {"category", "text", "id"}

    def has_values(self, name: str) -> bool:
        return self.gaps[name] < self.rows


@dataclass(frozen=True)
class Baseline:
    """Today's source, and those of the earlier runs with which it is compared."""

    today: Snapshot
    earlier: Sequence[Snapshot]
    """Oldest first."""

    @property
    def names(self) -> list[str]:
        return list(self.today.gaps | self.earlier[-1].gaps)


class MissingDrift(Settings):
    """Compares each column's missing share in the source with its median over recent runs."""

    above: Ratio
    """The rise that is allowed, in percentage points: with 10%, 3% may become 13%."""
    runs: Annotated[int, Field(ge=1, le=MOST_RUNS)] = 7
    """How many successful runs to look back over."""

    def moves(self, baseline: Baseline, ignored: Sequence[str]) -> tuple[dict[str, str], list[str]]:
        """In words, the columns that rose by more than the limit, and those that fell by more."""
        today, recent = baseline.today, baseline.earlier[-self.runs :]
        rises, falls = {}, []
        for name in today.gaps:
            shares = [each.share(name) for each in recent if name in each.gaps]
            if name in ignored or not shares:
                continue
            usual = median(shares)
            change = today.share(name) - usual
            if abs(change) > Fraction(self.above):
                words = (
                    f"'{name}' is {percent(today.gaps[name], today.rows)} missing, against a "
                    f"median of {percent(float(usual))} in {counted(len(shares), 'recent run')}: "
                    f"{'up' if change > 0 else 'down'} {_points(abs(change))} points, and the "
                    f"limit is {ratio_text(self.above).rstrip('%')}."
                )
                if change > 0:
                    rises[name] = words
                else:
                    falls.append(f"{words} Check that its gaps are not now written as a value.")
        return rises, falls


def _points(share: Fraction) -> str:
    """Percentage points, rounded up so that a change past the limit never reads as the limit."""
    return f"{math.ceil(share * 1000) / 10:g}"


def changed_columns(baseline: Baseline) -> Iterator[tuple[str, str]]:
    """Each column that differs from the last successful run, and how."""
    today, last = baseline.today, baseline.earlier[-1]
    for name in baseline.names:
        if name not in last.types:
            yield name, f"'{name}' is new since the last successful run."
        elif name not in today.types:
            yield name, f"'{name}' was in the last successful run's source, but is absent now."
        elif name in today.dropped and name not in last.dropped:
            yield name, f"'{name}' was dropped, but the last successful run kept it."
        # A column without any value shows no type.
        elif today.types[name] != last.types[name] and all(
            each.has_values(name) for each in (today, last)
        ):
            yield (
                name,
                f"'{name}' was {last.types[name]} in the last successful run, but is "
                f"{today.types[name]} now; declare its type if either will do.",
            )


def expect_no_change(
    label: str, changes: Mapping[str, str], baseline: Baseline
) -> CompiledExpectation:
    """Expect no column among `changes`. GX gets a row for each, so one expectation serves all."""
    changed = pa.array([name in changes for name in baseline.names], pa.bool_())
    lines = list(changes.values())
    if len(lines) > _MOST_SHOWN:
        lines[_MOST_SHOWN:] = [f"And {counted(len(lines) - _MOST_SHOWN, 'more column')}."]
    return CompiledExpectation(
        "expect_column_values_to_be_in_set",
        {"column": label, "value_set": [False]},
        partial(_said, [*lines, _FIX]),
        {label: changed},
        scope=Scope.OWN_FIGURES,
    )


def _said(lines: list[str], _: Metrics) -> str:
    return "\n".join(lines)
