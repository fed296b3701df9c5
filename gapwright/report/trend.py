"""The source over recent runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from gapwright._utils.phrases import percent
from gapwright.runs.history import RUNS_IN_TREND, PastRun, most_variable_columns

_MOST_COLUMNS = 11


@dataclass(frozen=True)
class Series:
    name: str
    latest: str
    span: str
    bars: list[tuple[float, str, bool]]
    """For each run: a height out of 100, a tooltip, and whether the run succeeded."""

    @classmethod
    def of(
        cls,
        name: str,
        runs: Sequence[PastRun],
        values: Sequence[float | None],
        top: float,
        wording: Callable[[float], str],
    ) -> Self:
        """A value is None where the run had no such column."""

        def worded(value: float | None) -> str:
            return "absent" if value is None else wording(value)

        bars = [
            (
                round(100 * (value or 0) / (top or 1), 1),
                f"{run.run_date}: {worded(value)}",
                run.succeeded,
            )
            for run, value in zip(runs, values, strict=True)
        ]
        earlier = [value for value in values[:-1] if value is not None]
        ends = map(worded, (min(earlier, default=None), max(earlier, default=None)))
        return cls(name, worded(values[-1]), " to ".join(dict.fromkeys(ends)), bars)


@dataclass(frozen=True)
class Trend:
    runs: Sequence[PastRun]
    series: list[Series]
    """The row count, and then the columns whose missing share moved most."""

    @classmethod
    def of(cls, history: Sequence[PastRun]) -> Self | None:
        runs = history[-RUNS_IN_TREND:]
        if len(runs) < 2:
            return None
        sources = [run.source for run in runs]
        shown = most_variable_columns(runs)[:_MOST_COLUMNS]
        shares = {
            name: [
                each.gaps[name] / (each.rows or 1) if name in each.gaps else None
                for each in sources
            ]
            for name in shown
        }
        top = max((share or 0 for name in shown for share in shares[name]), default=0)
        sizes = [each.rows for each in sources]
        rows = Series.of("Rows", runs, sizes, max(sizes), "{:,}".format)
        return cls(runs, [rows, *(Series.of(n, runs, shares[n], top, percent) for n in shown)])
