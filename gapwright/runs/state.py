"""The `.state` folder: all that runs must agree on, apart from the run folders."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import date, datetime
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from gapwright.checks.drift import MOST_RUNS
from gapwright.errors import ResourceError, explaining_os_errors
from gapwright.io import Output
from gapwright.io.storage import write_atomically
from gapwright.runs.history import RUNS_IN_TREND, PastRun, baseline_runs
from gapwright.runs.places import place_of

FORMAT_VERSION = 1


class _Version(BaseModel, strict=True, defer_build=True):
    format_version: int


class _History(_Version):
    runs: list[PastRun]


@dataclass(frozen=True)
class WrittenFor:
    """The day for which an output was written, and the times if its config uses them."""

    run_date: date
    run_time: datetime | None = None
    previous_time: datetime | None = None

    def __str__(self) -> str:
        return (self.run_time or self.run_date).isoformat()

    def is_after(self, other: "WrittenFor") -> bool:
        if self.run_time and other.run_time:
            return self.run_time > other.run_time
        return self.run_date > other.run_date


@dataclass(frozen=True)
class StateStore:
    """One dataset's lock, history and attempts, and the day for which each output was written."""

    folder: Path
    dataset: str
    lineage: str

    @property
    def lock(self) -> FileLock:
        """The lock that is held for a whole run. The system releases it if the process dies."""
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / f"{self.dataset}.lock")

    @property
    def history_file(self) -> Path:
        return self.folder / f"{self.dataset}-{short_hash(self.lineage)}.json"

    def read_history(self) -> list[PastRun]:
        """The recent runs, in the order in which they ran."""
        path = self.history_file
        with explaining_os_errors(f"read {path}"):
            if not path.exists():
                return []
            content = path.read_bytes()
        with suppress(ValueError):
            if _Version.model_validate_json(content).format_version > FORMAT_VERSION:
                fix = "Upgrade, or delete it to start a new baseline."
                raise ResourceError(f"A newer Gapwright wrote {path}. {fix}")
            runs = _History.model_validate_json(content).runs
            if all(map(_is_consistent, runs)):
                return runs
        raise ResourceError(
            f"{path} is damaged, so there is no baseline. Restore it, or delete it to start anew."
        )

    def write_history(self, runs: Sequence[PastRun]) -> None:
        wanted = [*runs[-RUNS_IN_TREND:], *baseline_runs(runs)[-MOST_RUNS:]]
        kept = [asdict(each) for each in runs if each in wanted]
        write_atomically(
            self.history_file, json.dumps({"format_version": FORMAT_VERSION, "runs": kept})
        )

    def attempts_file(self, day: date) -> Path:
        return self.folder / f"{self.dataset}.attempts" / f"{day}.json"

    def _day_file(self, key: str) -> Path:
        return self.folder / f"output-{key}.json"

    def read_published_day(self, output: Output, key: str | None = None) -> WrittenFor | None:
        """The day for which an output was written. `key` stands in for its `output_key`."""
        # Version 0.1.0 named the file after the output as it is spelled.
        keys = key or output_key(output), short_hash(output.identity)
        if not (path := next(filter(Path.exists, map(self._day_file, keys)), None)):
            return None
        try:
            with explaining_os_errors(f"read {path}"):
                stored = json.loads(path.read_bytes())
            day = date.fromisoformat(stored["run_date"])
            texts = stored.get("run_time"), stored.get("previous_time")
            times = (datetime.strptime(t, "%Y-%m-%dT%H:%M:%S%z") if t else None for t in texts)
            return WrittenFor(day, *times)
        except (ValueError, KeyError, TypeError, RecursionError):
            raise ResourceError(
                f"{path} is damaged, so it is not known which day the output was written for. "
                "Restore it, or delete it to replace the output all the same."
            ) from None

    def write_published_day(self, output: Output, written: WrittenFor) -> None:
        stored = {name: value.isoformat() for name, value in vars(written).items() if value}
        with explaining_os_errors(f"write in {self.folder}"):
            write_atomically(self._day_file(output_key(output)), json.dumps(stored))


def _is_consistent(run: PastRun) -> bool:
    source = run.source
    return (
        date.fromisoformat(run.run_date).isoformat() == run.run_date
        and source.gaps.keys() == source.types.keys()
        and 0 <= source.rows < 2**63
        and all(0 <= gaps <= source.rows for gaps in source.gaps.values())
    )


def output_key(output: Output) -> str:
    """What is equal for two outputs in one place, and tells nothing of it."""
    return short_hash(place_of(output) or output.identity)


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
