"""The last stage: the output and its rejects, neither before the record of the changes is safe."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from gapwright.engines import InMemoryTable
from gapwright.errors import GapwrightError, explaining_os_errors
from gapwright.io import Output, Publication
from gapwright.io.formats.base import format_named
from gapwright.io.proof import Proof
from gapwright.io.storage import ANYONE
from gapwright.io.upsert import Upsert
from gapwright.runs import guards
from gapwright.runs.backfill import record_published_day, upsert_of
from gapwright.runs.outputs import fit_to_lake, notes_on_new_table, rehearse
from gapwright.runs.rejected_windows import RejectedWindows
from gapwright.runs.rejects import naming_own_columns, rejected_rows
from gapwright.runs.run import Run
from gapwright.runs.state import short_hash
from gapwright.steps import Event, Noted, PartitionedTable
from gapwright.steps.events import Change
from gapwright.table.findings import Finding


def hash_output(run: Run) -> None:
    run.record.hashes["output"] = run.pipeline.tables[0].hash()


def rehearse_publishing(run: Run) -> None:
    """For a dry run: stop if the output or the rejects could not be written."""
    output, rejects = run.config.output, run.config.rejects
    table = fit_to_lake(run.pipeline.tables[0], output, run.config)
    rehearse(table, output, upsert_of(run.job, output, table))
    if rejects:
        with _about_the_rejects(run):
            rehearse(rejected_rows(run, rejects), rejects, None)


def publish(run: Run) -> None:
    """Write and prove the output, publish the rejects, and only then commit the output.

    A crash between the two commits thus loses no row, and a rerun replaces both.
    """
    output, rejects = run.config.output, run.config.rejects
    table = fit_to_lake(run.pipeline.tables[0], output, run.config)
    proof = Proof(len(run.pipeline.source), run.config.seed, run.config.imputations, run.started)
    upsert, kept = upsert_of(run.job, output, table), table
    superseded: list[Event] = []
    notes = notes_on_new_table(output, table)
    with ThreadPoolExecutor(1) as background:
        pending = [background.submit(run.save_changes), background.submit(hash_output, run)]

        def before_commit() -> None:
            nonlocal kept
            for each in pending:
                each.result()
            with explaining_os_errors(f"read {run.fills_file}"):
                proof.check_fills(run.fills_file)
            if upsert and len(upsert.superseded):
                kept = _without_superseded(table, upsert, superseded)
                run.save_removed_rows(superseded)
            if run.files:
                guards.refuse_changed_source(run.files)
            if rejects:
                _publish_rejects(run, rejects)
            _last_guards(run, output)

        try:
            _publish(run, table, output, proof, before_commit, upsert)
        except Exception:
            if superseded:  # They were not, after all.
                run.save_removed_rows()
            raise
    run.record.published, run.record.rows_compared = True, proof.rows_compared
    if upsert:
        run.record.upserted = {"inserted": upsert.inserted, "updated": upsert.updated}
        run.pipeline.tables = [kept]
        run.events += superseded
    if windows := RejectedWindows.of(run.job):  # Until now, clearing them could be rolled back.
        windows.forget_within_own()
    run.events.extend(map(Noted, notes))
    if output.file_format:
        run.events.extend(map(Noted, format_named(output.file_format).notes(table, output)))


def _without_superseded(
    table: PartitionedTable, upsert: Upsert, events: list[Event]
) -> PartitionedTable:
    version = "the same or a newer version" if upsert.is_backfill else "a newer version"
    finding = Finding(f"the output has {version}", upsert.superseded, upsert.order_by)
    return table.remove_rows(Change.SUPERSEDED, [finding], events)


def _publish_rejects(run: Run, rejects: Output) -> None:
    """Publish them even if there are none, so that those of an earlier attempt go."""
    new_proof = partial(Proof, len(run.pipeline.source), run.config.seed, run_started=run.started)
    with _about_the_rejects(run):
        rows, windows = rejected_rows(run, rejects), RejectedWindows.of(run.job)
        if windows and len(rows):
            windows.add_own()
        _publish(run, rows, rejects, new_proof(), lambda: _last_guards(run, rejects))
        # Only now, so that a crash can repeat a row, but never lose one.
        if windows and (outdated := windows.within_own()):
            no_rows = InMemoryTable(
                rows.collect().slice(0, 0).with_hints(spellings={}, originals={})
            )
            for partition in outdated:
                _publish(run, no_rows, partition, new_proof(), lambda: None)
    run.record.rejects = str(rejects)


@contextmanager
def _about_the_rejects(run: Run) -> Iterator[None]:
    """Say so in any error, since a writer calls whatever it writes the output."""
    try:
        yield
    except GapwrightError as error:
        message = (
            f"The rejects cannot be published. {naming_own_columns(error.message, run.config)}"
        )
        error.args = (error.args[0].replace(error.message, message, 1),)
        error.message = message
        raise


def _last_guards(run: Run, output: Output) -> None:
    if not output.parts:
        guards.refuse_losing_other_data(output)
    record_published_day(run.job, output)


def _publish(
    run: Run,
    table: PartitionedTable,
    output: Output,
    proof: Proof,
    before_commit: Callable[[], None],
    upsert: Upsert | None = None,
) -> None:
    # Runs that share this tag hold one lock, so they never write at once.
    tag = short_hash(str(run.folder.parent))
    readers = run.job.readers(through_folders=False) or ANYONE  # As a copy would have.
    table.publish(Publication(output, proof, tag, readers, before_commit, upsert))
