"""What recent runs of a dataset found: the baseline for drift, and the trend.

It is kept apart from the run folders, so that pruning them never lets a drifted source pass as a
first run.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from gapwright.checks.drift import MOST_RUNS, Snapshot
from gapwright.errors import ResourceError, explaining_os_errors
from gapwright.io.storage.atomic import write_whole
from gapwright.runs.record import RunRecord

FORMAT_VERSION = 1
RUNS_IN_TREND = 14


@dataclass(frozen=True)
class PastRun:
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


class _Version(BaseModel, strict=True, defer_build=True):
    format_version: int


class _History(_Version):
    runs: list[PastRun]


def read_history(path: Path) -> list[PastRun]:
    """In the order in which they ran."""
    with explaining_os_errors(f"read {path}"):
        if not path.exists():
            return []
        content = path.read_bytes()
    with suppress(ValueError):
        if _Version.model_validate_json(content).format_version > FORMAT_VERSION:
            raise ResourceError(
                f"A newer Gapwright wrote {path}. Upgrade, or delete it to start a new baseline."
            )
        runs = _History.model_validate_json(content).runs
        if all(map(_is_consistent, runs)):
            return runs
    raise ResourceError(
        f"{path} is damaged, so there is no baseline. Restore it, or delete it to start anew."
    )


def _is_consistent(run: PastRun) -> bool:
    source = run.source
    return (
        date.fromisoformat(run.run_date).isoformat() == run.run_date
        and source.gaps.keys() == source.types.keys()
        and 0 <= source.rows < 2**63
        and all(0 <= gaps <= source.rows for gaps in source.gaps.values())
    )


def write_history(path: Path, runs: Sequence[PastRun]) -> None:
    wanted = {each.run_id for each in (*runs[-RUNS_IN_TREND:], *baseline_runs(runs)[-MOST_RUNS:])}
    kept = [asdict(each) for each in runs if each.run_id in wanted]
    write_whole(path, json.dumps({"format_version": FORMAT_VERSION, "runs": kept}))


def baseline_runs(runs: Sequence[PastRun]) -> list[PastRun]:
    """The successful runs since drift was last accepted, by day, so a backfill is not the last."""
    good = [each for each in runs if each.succeeded and each.source.rows]
    start = max((at for at, each in enumerate(good) if each.accepted_drift), default=0)
    return sorted(good[start:], key=lambda each: each.run_date)


def restless_columns(runs: Sequence[PastRun]) -> list[str]:
    """The columns that have had gaps, those whose missing share varied most first."""
    shares: dict[str, list[float]] = defaultdict(list)
    for source in (each.source for each in runs):
        for name, gaps in source.gaps.items():
            shares[name].append(gaps / (source.rows or 1))
    spread = {name: (max(own) - min(own), max(own)) for name, own in shares.items() if any(own)}
    return sorted(spread, key=spread.__getitem__, reverse=True)
