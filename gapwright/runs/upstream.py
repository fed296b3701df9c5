"""Holding a run back until the datasets under its `after` have published for the same date."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import starmap
from pathlib import Path
from typing import Self

from gapwright.config.times import in_zone, start_of
from gapwright.errors import ConfigError, DataError, explaining_os_errors
from gapwright.runs.attempts import Attempt, Attempts, Citation, Status
from gapwright.runs.backfill import replaced_for
from gapwright.runs.job import Job
from gapwright.runs.run import Run
from gapwright.steps.events import Warned

_STAGE = "after"
_SECOND = timedelta(seconds=1)
_ENDINGS = {"failed": "failed", "held back": "was held back", "running": "was killed"}


@dataclass
class Upstream:
    """How the datasets under a job's `after` stand, for its date."""

    published: list[Citation] = field(default_factory=list)
    pending: list[str] = field(default_factory=list)
    """A sentence on each that may yet publish by itself."""
    failed: dict[str, str] = field(default_factory=dict)
    """A sentence on each that will not, by a text that tells this failure from any other."""

    @classmethod
    def of(cls, job: Job) -> Self:
        upstream = cls()
        files = job.config.resolution.upstream if job.usual_source is None else {}
        for name, file in files.items():
            if name in job.failed_upstream:
                upstream.failed[name] = f"'{name}' did not succeed. Correct that, and run both."
            else:
                upstream._add(name, file, job)
        return upstream

    @property
    def reasons(self) -> list[str]:
        """Why the job cannot run; empty if it can."""
        return [*self.failed.values(), *self.pending]

    def _add(self, name: str, file: Path, job: Job) -> None:
        try:
            other = job.for_same_time(file)
        except ConfigError as error:
            reason = f"'{name}' cannot run for {job.config.timing}. {error.message}"
            self.failed[reason] = reason
            return
        attempts, when = Attempts.of(other), other.config.timing
        attempt, is_running = _latest(attempts)
        subject = f"'{name}' for {when}"
        if is_running:
            self.pending.append(f"{subject} is still running. Let it finish.")
        elif attempt is None or attempt.status == "waiting":
            self.pending.append(f"'{name}' has not published for {when}. Run it first.")
        elif attempt.status != "published":
            self.failed[attempt.run_id] = f"{subject} {_ENDINGS[attempt.status]}. Run it again."
        elif missed := next(_missed_runs(attempts, job), None):
            tick, earlier = missed
            if earlier.status == "waiting":
                self.pending.append(f"'{name}' has not published for {tick}. Run it first.")
            else:
                self.failed[earlier.run_id] = f"'{name}' for {tick} did not publish. Run it again."
        elif gap := next(_gaps_in_window(attempts, job), None):
            self.failed[f"{name} {gap}"] = f"'{name}' is incomplete. {gap}"
        elif later := replaced_for(other, attempts.output_key):
            self.failed[attempt.run_id] = (
                f"The output of {subject} has been replaced by that for {later}. Run '{name}' "
                "again with --overwrite, or put the date in its output's path."
            )
        elif not attempt.is_current:
            self.pending.append(f"{subject} is older than what it runs after. Run it again.")
        else:
            self.published.append(attempts.cite(attempt))


def _latest(attempts: Attempts) -> tuple[Attempt | None, bool]:
    """The latest attempt, and whether it is still going. A killed run has let go of its lock."""
    attempt = attempts.latest()
    if attempt is None or attempt.status != "running":
        return attempt, False
    with _lock_if_free(attempts.job) as is_free:
        return attempts.latest() if is_free else attempt, not is_free


def _window_start(attempts: Attempts, job: Job) -> datetime:
    """The time, in the upstream's zone, after which its ticks fall in a job's window or day."""
    timing, zone = job.config.timing, attempts.job.config.timing.zone
    start = timing.previous_time or start_of(timing.run_date, zone) - _SECOND
    return in_zone(start, zone)


def _missed_runs(attempts: Attempts, job: Job) -> Iterator[tuple[str, Attempt]]:
    """The earlier runs of a more frequent dataset in the job's window that have not published."""
    upstream, start = attempts.job.config, _window_start(attempts, job)
    for day, each in attempts.since(start.date()) if upstream.keeps_earlier_runs else ():
        if each.run_time and upstream.run_time:
            is_within = start < each.run_time < upstream.run_time
        else:
            is_within = start.date() < day < upstream.run_date
        if is_within and each.status != "published":
            yield (each.run_time or day).isoformat(), each


def _gaps_in_window(attempts: Attempts, job: Job) -> Iterator[str]:
    """Say which rows of the job's window are missing, since no run was even started for them."""
    upstream = attempts.job.config
    if upstream.run_time and upstream.resolution.reads_window and upstream.keeps_earlier_runs:
        gaps = attempts.gaps(_window_start(attempts, job) + _SECOND, upstream.run_time)
        yield from starmap(_unpublished, gaps)


def _unpublished(start: datetime, end: datetime) -> str:
    since, until = start.isoformat(), end.isoformat()
    return (
        f"No run has published the rows from {since} to {until}. Run with previous_time={since} "
        f"and run_time={until}."
    )


@contextmanager
def _lock_if_free(job: Job) -> Iterator[bool]:
    with explaining_os_errors(f"write in {job.state.folder}"):
        lock = job.state.lock
        with suppress(TimeoutError):
            lock.acquire(timeout=0)
    try:
        yield lock.is_locked
    finally:
        lock.release()


@contextmanager
def attempting(run: Run) -> Iterator[Callable[[], None]]:
    """Stop unless the upstream datasets have published, and record this run's own attempt.

    Yields:
        What to call once the source is read, since an upstream run may have replaced it meanwhile.
    """
    job = run.job

    def record(status: Status, read: list[Citation] | None = None) -> None:
        if job.publishes_own_output:
            Attempts.of(job).record(run.record.run_id, status, read)

    def hold_back(upstream: Upstream, reasons: list[str]) -> None:
        run.record.failed_stage = _STAGE
        record("held back" if upstream.failed else "waiting")
        raise DataError("Held back: " + "\n".join(reasons))

    def confirm() -> None:
        if not job.dry_run and (now := Upstream.of(job)).published != found.published:
            hold_back(now, now.reasons or ["What it runs after ran again meanwhile. Run it again."])

    record("running")  # First, so that whatever stops this run outdates an earlier publication.
    found = Upstream.of(job)
    if found.reasons and (job.failed_upstream or not job.dry_run):
        hold_back(found, found.reasons)
    run.events.extend(Warned(f"A real run would be held back: {each}") for each in found.reasons)
    run.events.extend(map(Warned, _unread_windows(job)))
    try:
        yield confirm
    finally:
        if run.record.published:
            record("published", found.published)
        elif run.record.failed_stage != _STAGE:
            record("failed")


def _unread_windows(job: Job) -> Iterator[str]:
    """Say if this run's window does not begin where the last published one ended."""
    start = job.config.timing.previous_time
    if start and job.config.resolution.reads_window and job.publishes_own_output:
        yield from starmap(_unpublished, Attempts.of(job).gaps(start, start))


def wait_unless_ready(job: Job, run_id: str) -> list[str]:
    """Leave a job to be started later if it only has to wait, and return what it waits for."""
    if not _is_pending(Upstream.of(job)):
        return []
    with explaining_os_errors(f"write in {job.state.folder}"), job.state.lock:
        Attempts.of(job).record(run_id, "waiting")
    # An upstream run that has ended since the first look may not have seen this one wait.
    return upstream.pending if _is_pending(upstream := Upstream.of(job)) else []


def _is_pending(upstream: Upstream) -> bool:
    return bool(upstream.pending and not upstream.failed)


def record_failure(job: Job, run_id: str) -> None:
    """Record that a run has failed, in case it was killed, or ended before it could."""
    with _lock_if_free(job) as is_free:
        attempts = Attempts.of(job)
        attempt = attempts.latest()
        if is_free and (attempt is None or attempt.status in ("running", "published")):
            attempts.record(run_id, "failed")
