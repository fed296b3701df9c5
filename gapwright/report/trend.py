"""The report's charts of the source over recent runs."""

from collections.abc import Callable, Sequence

from gapwright._utils.phrases import percent
from gapwright.runs.history import RUNS_IN_TREND, PastRun, most_variable_columns

_MAX_COLUMNS = 11


class BarChart:
    """One figure of the source, with a bar for each run: its height, tooltip and success.

    A value is None where the run had no such column, and `top` is the value of a full bar.
    """

    def __init__(
        self,
        name: str,
        runs: Sequence[PastRun],
        values: Sequence[float | None],
        top: float,
        formatter: Callable[[float], str],
    ) -> None:
        def label(value: float | None) -> str:
            return "absent" if value is None else formatter(value)

        heights = [round(100 * (value or 0) / (top or 1), 1) for value in values]
        self.bars = [
            (height, f"{run.run_date}: {label(value)}", run.succeeded)
            for run, value, height in zip(runs, values, heights, strict=True)
        ]
        earlier = [value for value in values[:-1] if value is not None]
        ends = map(label, (min(earlier, default=None), max(earlier, default=None)))
        self.name, self.latest = name, label(values[-1])
        self.earlier_range = " to ".join(dict.fromkeys(ends))


class Trend:
    """Charts of recent runs: the row count, then the columns whose missing share varied most."""

    def __init__(self, history: Sequence[PastRun]) -> None:
        self.runs = runs = history[-RUNS_IN_TREND:]
        sources = [run.source for run in runs]
        shares = {
            name: [s.gaps[name] / (s.rows or 1) if name in s.gaps else None for s in sources]
            for name in most_variable_columns(runs)[:_MAX_COLUMNS]
        }
        top = max((share or 0 for each in shares.values() for share in each), default=0)
        sizes = [source.rows for source in sources]
        self.charts = [BarChart("Rows", runs, sizes, max(sizes), "{:,}".format)]
        self.charts += [BarChart(name, runs, each, top, percent) for name, each in shares.items()]
