"""Keeping a backfill from overwriting what a later day wrote."""

from gapwright.io import Output
from gapwright.io.storage import filesystem
from gapwright.io.upsert import Upsert
from gapwright.runs.job import Job
from gapwright.table import Field, Schema


def refuse_backfill_over_later_day(job: Job, output: Output) -> None:
    """Stop unless the output is an upsert, which tells row by row."""
    if not output.is_upsert and (later := _later_day(job, output)):
        raise output.address.error(
            f"{output} was written for {later}, so a run for {job.config.run_date} may not replace "
            "it. Put ${run_date} in the output's path or partition, or give another with --output. "
            "To replace it all the same, run with --overwrite."
        )


def upsert_of(job: Job, output: Output, table: Schema[Field]) -> Upsert | None:
    """The terms of the output's upsert, if it is one."""
    if not output.is_upsert:
        return None
    key, order_by = (
        tuple(table[name].name for name in names)
        for names in (job.config.key, output.order_by or ())
    )
    return Upsert(key, order_by, _later_day(job, output) is not None)


def record_published_day(job: Job, output: Output) -> None:
    """Note this run's day, unless the output still holds rows of a later one."""
    state, day = job.state, job.config.run_date
    if not output.is_upsert or (state.read_published_day(output) or day) <= day:
        state.write_published_day(output, day)


def _later_day(job: Job, output: Output) -> str | None:
    """The later day for which the output was written, unless the run may overwrite it."""
    # A table that the run may not replace is refused anyway, and one that it may is taken to exist.
    exists = output.replace is not None if output.is_table else filesystem.exists(output)
    day = job.state.read_published_day(output) if exists and not job.overwrite else None
    return str(day) if day and day > job.config.run_date else None
