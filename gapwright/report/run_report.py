"""`report.html`: one page from which to judge a run."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import PurePath

from gapwright._utils.phrases import counted, percent
from gapwright.io.locations import Location
from gapwright.io.storage import write_atomically
from gapwright.report.changes import ChangeSummary, summarise_changes
from gapwright.report.checks import SuiteSummary
from gapwright.report.figures import axis_limit
from gapwright.report.fills import FillSummary
from gapwright.report.gap_map import GapMap
from gapwright.report.pages import render
from gapwright.report.sampling import SAMPLE_CELLS, TableSample, TableSampler, top_by_count
from gapwright.report.shares import all_gaps, column_shares, thresholds
from gapwright.report.trend import Trend
from gapwright.runs import Run, RunRecord
from gapwright.steps.events import Validated, events_of

_MAX_FILL_SUMMARIES = 48
_MAX_CONFIG_LENGTH = 30_000


def write_report(run: Run) -> list[str]:
    """Write the report of a run that has ended. Failures are returned as notes, never raised."""
    notes: list[str] = []
    sample, changes = None, []
    with _note_failure("The report has no pictures", notes):
        sample = _sample_table(run)
    with _note_failure("The report has no examples", notes):
        changes = summarise_changes(run)
    with _note_failure("The report could not be written", notes):
        page = _render_page(run, sample, changes, notes)
        write_atomically(run.record.report, page, run.readers)
    return notes


@contextmanager
def _note_failure(consequence: str, notes: list[str]) -> Iterator[None]:
    """Turn any exception into a note that names its class and its consequence."""
    try:
        yield
    except Exception as error:  # Its text may quote a cell, and notes go to Prefect.
        notes.append(f"{consequence} ({type(error).__name__}). The data is not affected.")


def _sample_table(run: Run) -> TableSample | None:
    """Sample the source's gaps and the most-filled columns, if any row was read."""
    record = run.record
    if not record.rows_in:
        return None
    kept = [name for name in record.missing_after if name in record.filled]
    fill_counts = {
        name: record.filled[name] // (record.imputations or 1)
        for name in top_by_count(kept, record.filled, _MAX_FILL_SUMMARIES)
    }
    parts = run.map_with_source(TableSampler(record.rows_in, record.missing_before, fill_counts))
    return TableSample.concatenate(parts) if parts else None


def _render_page(
    run: Run, sample: TableSample | None, changes: list[ChangeSummary], notes: list[str]
) -> str:
    record = run.record
    shares, limits = column_shares(record), thresholds(run.config)
    suites = [SuiteSummary(event.result) for event in events_of(Validated, run.events)]
    filled = {n: each for n, each in sample.columns.items() if len(each.filled)} if sample else {}
    started = datetime.fromisoformat(record.started_at)
    # A report gets passed around, and a webhook's URL is enough to post to it.
    config = run.config.model_copy(update={"notify": None}).to_yaml()
    return render(
        "run.html",
        record=record,
        about=run.config,
        when=f"{started.day} {started:%B %Y, %H:%M} UTC",
        route=" → ".join(map(_short_name, (run.config.source, run.config.output))),
        verdict=_verdict(record),
        tiles=_tiles(record, suites),
        notes=[*record.notes, *notes],
        shares=shares,
        limits=limits,
        scale=axis_limit([*(share.total for share in shares), *limits.values()]),
        complete=[name for name in record.types if not all_gaps(record, name)],
        gap_map=sample and GapMap(sample, {share.name: share.css_class for share in shares}),
        changes=changes,
        fills=[FillSummary(name, each, record) for name, each in filled.items()],
        sample_size=SAMPLE_CELLS if any(each.is_sample for each in filled.values()) else 0,
        suites=suites,
        trend=Trend(run.history) if len(run.history) > 1 else None,
        folder=shlex.quote(record.run_dir),
        config=config if len(config) < _MAX_CONFIG_LENGTH else "",
    )


def _short_name(location: Location) -> str:
    """Name a file with its own folder only, or a database's table."""
    if location.path:
        return "/".join(PurePath(location.path).parts[1:][-2:])
    return location.table or "a query"


def _verdict(record: RunRecord) -> tuple[str, str, str]:
    """Return the CSS class, the badge and the sentence that head the report."""
    if record.status == "succeeded":
        word = "Published" if record.published else "Checked"
        return "warned" if record.warnings else "passed", word, record.achievement
    at = f" at “{record.failed_stage}”" if record.failed_stage else ""
    publication = "The output was published." if record.published else "Nothing was published."
    return "failed", "Failed", f"Stopped{at}. {publication}"


def _tiles(record: RunRecord, suites: list[SuiteSummary]) -> list[tuple[str, str, str]]:
    """List the headline figures, each between its label and a remark."""
    if record.rows_in is None:
        return []
    cells, gaps = record.rows_in * len(record.types), sum(record.missing_before.values())
    filled, fallbacks = sum(record.filled.values()), sum(record.fallbacks.values())
    where = f"in {counted(len(record.filled), 'column')}"
    left = [count for count in record.missing_after.values() if count]
    where_left = f"in {counted(len(left), 'column')}" if left else "none remains"
    met, total = sum(each.met for each in suites), sum(each.total for each in suites)
    handled = sum(each.handled for each in suites)
    where_met = f"{handled:,} acted on" if handled else f"in {counted(len(suites), 'check')}"
    blanked, removed = sum(record.blanked.values()), sum(record.removed.values())
    changes = [
        ("Blanked", f"{blanked:,}", f"in {counted(len(record.blanked), 'column')}"),
        ("Rows removed", f"{removed:,}", f"{percent(removed, record.rows_in)} of rows"),
    ]
    return [
        ("Rows read", f"{record.rows_in:,}", counted(len(record.types), "column")),
        ("Gaps before", f"{gaps:,}", f"{percent(gaps, cells)} of cells"),
        *(tile for tile in changes if tile[1] != "0"),
        ("Filled", f"{filled:,}", f"{fallbacks:,} by fallback" if fallbacks else where),
        ("Gaps after", f"{sum(left):,}", where_left),
        ("Expectations met", f"{met:,} of {total:,}", where_met),
    ]
