"""Keeping a backfill from overwriting what a later day, or a later hour, wrote."""

from gapwright.errors import DataError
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
    resolution = job.config.resolution
    is_dated = ("rejects" if output is job.config.rejects else "output") in resolution.dated_outputs
    if is_dated and _is_repeated_hour(written, own):
        raise output.address.error(
            f"{output} was written for {written}, and the clocks went back, so the run for {own} "
            "has the same name. Add %z to the time's format, or give the schedule the timezone UTC."
        )
    if is_dated and resolution.reads_window and (start := _lost_start(written, own)):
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
    _refuse_dropped_columns(output, table)
    if not output.is_upsert:
        return None
    key, order_by = (
        tuple(table[name].name for name in names)
        for names in (job.config.key, output.order_by or ())
    )
    written = _guarded_day(job, output)
    return Upsert(key, order_by, written is not None and written.is_after(_own_day(job)))


def _refuse_dropped_columns(output: Output, table: Schema[Field]) -> None:
    """Stop if a step has dropped a column by which the output's rows are replaced."""
    uses = dict.fromkeys(output.partition, "the output's `replace` names a partition by it")
    uses |= dict.fromkeys(
        output.order_by or (),
        "the upsert tells a row's newer version by it (the output's order_by, which by default is "
        "that of drop_duplicates)",
    )
    for name, use in uses.items():
        if table.find(name) is None:
            raise DataError(
                f"The output needs the column '{name}', since {use}. Keep it: take it out of "
                "drop_columns."
            )


def record_published_day(job: Job, output: Output) -> None:
    """Note this run's day, or the later one of which the output still holds rows."""
    state, own = job.state, _own_day(job)
    written = (state.read_published_day(output) if output.is_upsert else None) or own
    state.write_published_day(output, written if written.is_after(own) else own)


def replaced_for(job: Job, output_key: str) -> WrittenFor | None:
    """The other day or time whose rows have taken the place of the job's, if there is one."""
    output = job.config.output
    written, own = job.state.read_published_day(output, output_key), _own_day(job)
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
