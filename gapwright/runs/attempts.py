"""The record of what each dataset has published for which date, by which `after` goes.

A date's file holds the latest attempt at each output and `run_time`. Only the holder of the
dataset's lock writes it.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from gapwright.errors import ResourceError, explaining_os_errors
from gapwright.io.storage import write_atomically
from gapwright.runs.job import Job
from gapwright.runs.places import destination_of, place_of
from gapwright.runs.state import output_key, short_hash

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
    """What the attempts with the same parameters and the same destination share."""
    run_time: datetime | None = None
    previous_time: datetime | None = None
    upstream: list[Citation] = field(default_factory=list)
    """The publications that it has read."""
    published_since: datetime | None = None
    """The start of the widest window that this or an earlier attempt at the job has published."""
    spelling: str = ""
    """A hash of the output as the config spells it."""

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
    """A dataset's attempts, and the place of a job's own among them."""

    job: Job
    file: Path
    output_key: str
    lineage: str

    @classmethod
    def of(cls, job: Job) -> Self:
        config, file = job.config, job.state.attempts_file(job.config.run_date)
        if place_of(config.output):
            lineage = short_hash(config.lineage + destination_of(config))
            return cls(job, file, output_key(config.output), lineage)
        # A downstream run may lack the variables, and then goes by where the output last was.
        for key, each in reversed(_read(file).items()):
            if each.spelling == short_hash(config.output.identity):
                return cls(job, file, key.split()[0], each.lineage)
        return cls(job, file, output_key(config.output), short_hash(config.lineage))

    @property
    def key(self) -> str:
        time = self.job.config.run_time
        return f"{self.output_key} {time.timestamp():.0f}" if time else self.output_key

    def latest(self) -> Attempt | None:
        """The latest attempt at this job."""
        return _read(self.file).get(self.key)

    def since(self, first: date) -> Iterator[tuple[date, Attempt]]:
        """The attempts of the job's lineage for this date and all later ones, by date."""
        for file in self._files(first):
            yield from ((date.fromisoformat(file.stem), each) for each in self._own_in(file))

    def last_published_time(self, until: datetime | None = None) -> datetime | None:
        """The latest `run_time` that was published, up to the job's date and any time given."""
        for file in reversed(self._files(date.min)):
            attempts = self._own_in(file) if file <= self.file else []
            times = filter(None, (each.run_time for each in attempts if each.published_since))
            if found := [time for time in times if until is None or time <= until]:
                return max(found)
        return None

    def gaps(self, start: datetime, end: datetime) -> Iterator[tuple[datetime, datetime]]:
        """The spans between published windows that reach `start`, and end by `end`."""
        reached = self.last_published_time(start)
        windows = [
            (each.published_since, each.run_time)
            for _, each in self.since((reached or start).date())
            if each.published_since and each.run_time
        ]
        for since, until in sorted([*windows, (end, end)]):
            if reached and reached < since and start <= since <= end:
                yield reached, since
            reached = max(reached or until, until)

    def cite(self, attempt: Attempt) -> Citation:
        return Citation(str(self.file), self.key, attempt.run_id)

    def record(self, run_id: str, status: Status, upstream: list[Citation] | None = None) -> None:
        """Replace the job's attempt. A publication also makes good the failures in its window."""
        config, attempts = self.job.config, _read(self.file)
        start, end = config.timing.previous_time, config.timing.run_time
        since = earlier.published_since if (earlier := attempts.pop(self.key, None)) else None
        if status == "published":
            since = min(filter(None, (since, start, end)), default=None)
        spelling = short_hash(config.output.identity)
        own = Attempt(run_id, status, self.lineage, end, start, upstream or [], since, spelling)
        _write(self.file, attempts | {self.key: own})
        if start and status == "published" and config.resolution.reads_window:
            for file in self._files(start.date()):
                self._drop_failures(file, own)

    def _drop_failures(self, file: Path, published: Attempt) -> None:
        attempts = _read(file)
        kept = {
            key: each
            for key, each in attempts.items()
            if each.status == "published"
            or not (each.lineage == self.lineage and published.covers(each.run_time))
        }
        if kept != attempts:
            _write(file, kept)

    def _files(self, first: date) -> list[Path]:
        files = self.file.parent.glob("????-??-??.json")
        return sorted(each for each in files if each.stem >= first.isoformat())

    def _own_in(self, file: Path) -> list[Attempt]:
        return [each for each in _read(file).values() if each.lineage == self.lineage]


def _write(file: Path, attempts: dict[str, Attempt]) -> None:
    with explaining_os_errors(f"write {file}"):
        write_atomically(file, _Day(attempts=attempts).model_dump_json())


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
