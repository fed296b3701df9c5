"""What recent runs of a dataset found: the baseline for drift, and the trend.

It is kept apart from the run folders, so that pruning them never lets a drifted source pass as a
first run.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from gapwright.checks.drift import Snapshot
from gapwright.runs.record import RunRecord

RUNS_IN_TREND = 14


@dataclass(frozen=True)
class PastRun:
    """What is kept of one run."""

    run_id: str
    run_date: str
    succeeded: bool
    accepted_drift: bool
    source: Snapshot

    @classmethod
    def of(cls, record: RunRecord) -> Self:
        return cls(
            record.run_id,
            record.params["run_date"],
            record.status == "succeeded",
            record.accepted_drift,
            Snapshot(
                record.rows_in or 0, record.missing_before, record.types, record.dropped_columns
            ),
        )


def baseline_runs(runs: Sequence[PastRun]) -> list[PastRun]:
    """The successful runs since drift was last accepted, by day, so a backfill is not the last."""
    good = [each for each in runs if each.succeeded and each.source.rows]
    start = max((at for at, each in enumerate(good) if each.accepted_drift), default=0)
    return sorted(good[start:], key=lambda each: each.run_date)


def most_variable_columns(runs: Sequence[PastRun]) -> list[str]:
    """The columns that have had gaps, those whose missing share varied most first."""
    shares: dict[str, list[float]] = defaultdict(list)
    for source in (each.source for each in runs):
        for name, gaps in source.gaps.items():
            shares[name].append(gaps / (source.rows or 1))
    spread = {name: (max(own) - min(own), max(own)) for name, own in shares.items() if any(own)}
    return sorted(spread, key=spread.__getitem__, reverse=True)
