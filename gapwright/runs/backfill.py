"""Keeping a backfill from overwriting what a later day, or a later hour, wrote."""

from gapwright.io import Output
from gapwright.io.storage import filesystem
from gapwright.io.upsert import Upsert
from gapwright.runs.job import Job
from gapwright.runs.state import WrittenFor
from gapwright.table import Field, Schema


def refuse_backfill_over_later_day(job: Job, output: Output) -> None:
    """Stop unless the output is an upsert, which tells row by row."""
    written, own = _guarded_day(job, output), _own_day(job)
    if output.is_upsert or written is None:
        return
    if _is_repeated_hour(written, own) and job.config.resolution.output_has_time:
        raise output.address.error(
            f"{output} was written for {written}, and the clocks went back, so the run for {own} "
            "has the same name. Add %z to the time's format, or give the schedule the timezone UTC."
        )
    resolution = job.config.resolution
    if (
        resolution.output_has_time
        and resolution.reads_window
        and (start := _lost_start(written, own))
    ):
        raise output.address.error(
            f"{output} has the rows since {start}, and this run would leave the first of them out. "
            f"Run with previous_time={start}, or with --overwrite."
        )
    if written.is_after(own):
        name = "run_time" if own.run_time else "run_date"
        raise output.address.error(
            f"{output} was written for {written}, so a run for {own} may not replace it. Put "
            f"${{{name}}} in the output's path or partition, or give another with --output. To "
            "replace it all the same, run with --overwrite."
        )


def upsert_of(job: Job, output: Output, table: Schema[Field]) -> Upsert | None:
    """The terms of the output's upsert, if it is one."""
    if not output.is_upsert:
        return None
    key, order_by = (
        tuple(table[name].name for name in names)
        for names in (job.config.key, output.order_by or ())
    )
    written = _guarded_day(job, output)
    return Upsert(key, order_by, written is not None and written.is_after(_own_day(job)))


def record_published_day(job: Job, output: Output) -> None:
    """Note this run's day, unless the output still holds rows of a later one."""
    state, own = job.state, _own_day(job)
    if not (output.is_upsert and (state.read_published_day(output) or own).is_after(own)):
        state.write_published_day(output, own)


def replaced_for(job: Job, output: Output) -> WrittenFor | None:
    """The other day or time whose rows have taken the place of the job's, if there is one."""
    written, own = job.state.read_published_day(output), _own_day(job)
    is_other = written and (written.is_after(own) or own.is_after(written))
    return written if is_other and not output.is_upsert else None


def _own_day(job: Job) -> WrittenFor:
    return WrittenFor(job.config.run_date, job.config.run_time, job.config.timing.previous_time)


def _guarded_day(job: Job, output: Output) -> WrittenFor | None:
    """The day for which the output was written, unless the run may overwrite it."""
    # A table that the run may not replace is refused anyway, and one that it may is taken to exist.
    exists = output.replace is not None if output.is_table else filesystem.exists(output)
    return job.state.read_published_day(output) if exists and not job.overwrite else None


def _lost_start(written: WrittenFor, own: WrittenFor) -> str | None:
    """Where the output's window starts, if this run repeats it with a shorter one."""
    theirs, ours = written.previous_time, own.previous_time
    is_shorter = written.run_time == own.run_time and theirs and ours and theirs < ours
    return theirs.isoformat() if theirs and is_shorter else None


def _is_repeated_hour(one: WrittenFor, other: WrittenFor) -> bool:
    """Whether two different times read the same on the clock."""
    times = {one.run_time, other.run_time}
    return len(times) == 2 and len({each and each.replace(tzinfo=None) for each in times}) == 1
