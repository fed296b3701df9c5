"""The record of what each dataset has published for which date, by which `after` goes.

A date's file holds the latest attempt at each output and `run_time`. Only the holder of the
dataset's lock writes it.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from gapwright.errors import ResourceError, explaining_os_errors
from gapwright.io.storage import write_atomically
from gapwright.runs.job import Job
from gapwright.runs.state import short_hash

Status = Literal["waiting", "held back", "running", "failed", "published"]


@dataclass(frozen=True)
class Citation:
    """Where to find an attempt of another dataset, and which run made it."""

    file: str
    key: str
    run_id: str


@dataclass(frozen=True)
class Attempt:
    """One run's try at publishing a dataset's own output. A killed run stays `running`."""

    run_id: str
    status: Status
    lineage: str
    run_time: datetime | None = None
    previous_time: datetime | None = None
    upstream: list[Citation] = field(default_factory=list)
    """The publications that it has read."""

    @property
    def is_current(self) -> bool:
        """Whether it has published, and nothing that it has read was run again since."""
        return self.status == "published" and all(map(_is_current, self.upstream))

    def covers(self, time: datetime | None) -> bool:
        """Whether a time lies after its `previous_time`, and up to its `run_time`."""
        start, end = self.previous_time, self.run_time
        return bool(time and start and end and start < time <= end)


class _Day(BaseModel, defer_build=True):
    format_version: Literal[1] = 1
    attempts: dict[str, Attempt]


@dataclass(frozen=True)
class Attempts:
    """A dataset's attempts for a job's date, and the place of the job's own among them."""

    job: Job
    file: Path
    key: str

    @classmethod
    def of(cls, job: Job) -> Self:
        config = job.config
        time = f" {config.run_time.timestamp():.0f}" if config.run_time else ""
        file = job.state.attempts_file(config.run_date)
        return cls(job, file, short_hash(config.output.identity) + time)

    def latest(self) -> Attempt | None:
        """The latest attempt at this job."""
        return _read(self.file).get(self.key)

    def at_other_times(self) -> list[Attempt]:
        """The date's attempts with the same parameters, for each other `run_time`."""
        lineage = short_hash(self.job.config.lineage)
        others = (each for key, each in _read(self.file).items() if key != self.key)
        return [each for each in others if each.run_time and each.lineage == lineage]

    def last_published_time(self) -> datetime | None:
        """The latest `run_time` that was published with the same parameters, up to this date."""
        lineage = short_hash(self.job.config.lineage)
        for file in sorted(self.file.parent.glob("[0-9]*.json"), reverse=True):
            attempts = _read(file).values() if file <= self.file else ()
            own = (a.run_time for a in attempts if a.status == "published" and a.lineage == lineage)
            if times := list(filter(None, own)):
                return max(times)
        return None

    def cite(self, attempt: Attempt) -> Citation:
        return Citation(str(self.file), self.key, attempt.run_id)

    def record(self, run_id: str, status: Status, upstream: list[Citation] | None = None) -> None:
        """Replace the job's attempt. A publication also makes good the failures in its window."""
        config, timing = self.job.config, self.job.config.timing
        lineage = short_hash(config.lineage)
        own = Attempt(
            run_id, status, lineage, timing.run_time, timing.previous_time, upstream or []
        )
        mends = status == "published"
        kept = {
            key: each
            for key, each in _read(self.file).items()
            if each.status == "published"
            or not (mends and each.lineage == lineage and own.covers(each.run_time))
        }
        with explaining_os_errors(f"write {self.file}"):
            write_atomically(self.file, _Day(attempts=kept | {self.key: own}).model_dump_json())


def _read(file: Path) -> dict[str, Attempt]:
    with explaining_os_errors(f"read {file}"):
        if not file.exists():
            return {}
        content = file.read_bytes()
    with suppress(ValueError):
        return _Day.model_validate_json(content).attempts
    raise ResourceError(
        f"{file} is damaged, or from a newer Gapwright, so it is not known what was published for "
        "that date. Restore it, or delete it and run that date again."
    )


def _is_current(cited: Citation) -> bool:
    attempt = _read(Path(cited.file)).get(cited.key)
    return attempt is not None and attempt.run_id == cited.run_id and attempt.is_current
