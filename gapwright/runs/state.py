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

    def day_file(self, output: Output) -> Path:
        is_whole_file = output.is_local and not output.partition
        place = str(output.real_file) if is_whole_file else output.identity
        return self.folder / f"output-{short_hash(place)}.json"

    def read_published_day(self, output: Output) -> WrittenFor | None:
        path = self.day_file(output)
        if not path.exists():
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
            write_atomically(self.day_file(output), json.dumps(stored))


def _is_consistent(run: PastRun) -> bool:
    source = run.source
    return (
        date.fromisoformat(run.run_date).isoformat() == run.run_date
        and source.gaps.keys() == source.types.keys()
        and 0 <= source.rows < 2**63
        and all(0 <= gaps <= source.rows for gaps in source.gaps.values())
    )


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
