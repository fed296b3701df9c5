"""`report.html`: one page from which to judge a run."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import PurePath

from gapwright._utils.phrases import counted, percent
from gapwright._utils.settings import find_all
from gapwright.io.locations import Location
from gapwright.io.storage.atomic import write_whole
from gapwright.report.checks import SuiteResult
from gapwright.report.figures import full_scale
from gapwright.report.fills import Card
from gapwright.report.gap_map import GapMap
from gapwright.report.pages import render
from gapwright.report.sampling import SAMPLE_CELLS, Glimpse, Looking, top_by_count
from gapwright.report.shares import column_shares, thresholds
from gapwright.report.trend import Trend
from gapwright.runs import Run, RunRecord
from gapwright.steps.drop_rows import DropRows

_MOST_CARDS = 48
_LONGEST_CONFIG = 30_000


def write_report(run: Run) -> list[str]:
    """Report on a run that has ended. What goes wrong is returned as notes, and never raised."""
    notes: list[str] = []
    glimpse = None
    with _noting("The report has no pictures", notes):
        glimpse = _look_at_cells(run)
    with _noting("The report could not be written", notes):
        write_whole(run.record.report, _page(run, glimpse, notes), run.readers)
    return notes


@contextmanager
def _noting(consequence: str, notes: list[str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Its text may quote a cell, and notes go to Prefect.
        notes.append(f"{consequence} ({type(error).__name__}). The data is not affected.")


def _look_at_cells(run: Run) -> Glimpse | None:
    record = run.record
    if not record.rows_in:
        return None
    kept = [name for name in record.missing_after if name in record.filled]
    fill_counts = {
        name: record.filled[name] // (record.imputations or 1)
        for name in top_by_count(kept, record.filled, _MOST_CARDS)
    }
    parts = run.map_with_source(Looking(record.rows_in, record.missing_before, fill_counts))
    return Glimpse.joined(parts) if parts else None


def _page(run: Run, glimpse: Glimpse | None, notes: list[str]) -> str:
    record = run.record
    shares, limits = column_shares(record), thresholds(run.config)
    suites = [SuiteResult.of(validation) for validation in run.validations]
    cells = {n: each for n, each in (glimpse.cells if glimpse else {}).items() if len(each.filled)}
    started = datetime.fromisoformat(record.started_at)
    # A report gets passed around, and a webhook's URL is enough to post to it.
    config = run.config.model_copy(update={"notify": None}).to_yaml()
    return render(
        "run.html",
        record=record,
        about=run.config,
        when=f"{started.day} {started:%B %Y, %H:%M} UTC",
        route=" → ".join(map(_short, (run.config.source, run.config.output))),
        verdict=_verdict(record),
        tiles=_tiles(record, suites),
        notes=[*record.notes, *notes],
        shares=shares,
        limits=limits,
        scale=full_scale([*(share.total for share in shares), *limits.values()]),
        complete=[name for name, gaps in record.missing_before.items() if not gaps],
        gap_map=glimpse and GapMap.of(glimpse, {share.name: share.tone for share in shares}),
        rows_dropped=int((glimpse.rows_read - glimpse.rows_kept).sum()) if glimpse else 0,
        row_filters=[
            each.title.removeprefix("drop rows ") for each in find_all(DropRows, run.config.steps)
        ],
        cards=[Card.of(name, each, record) for name, each in cells.items()],
        sample_size=SAMPLE_CELLS if any(each.is_sample for each in cells.values()) else 0,
        suites=suites,
        trend=Trend.of(run.history),
        folder=shlex.quote(record.run_dir),
        config=config if len(config) < _LONGEST_CONFIG else "",
    )


def _short(location: Location) -> str:
    """A file with its own folder only."""
    if location.path:
        return "/".join(PurePath(location.path).parts[1:][-2:])
    return location.table or "a query"


def _verdict(record: RunRecord) -> tuple[str, str, str]:
    """A tone, a word and a sentence."""
    if record.status == "succeeded":
        word = "Published" if record.published else "Checked"
        return "warned" if record.warnings else "passed", word, record.achievement
    at = f" at “{record.failed_stage}”" if record.failed_stage else ""
    fate = "The output was published." if record.published else "Nothing was published."
    return "failed", "Failed", f"Stopped{at}. {fate}"


def _tiles(record: RunRecord, suites: list[SuiteResult]) -> list[tuple[str, str, str]]:
    """The headline figures, each with a label and a remark."""
    if record.rows_in is None:
        return []
    cells, gaps = record.rows_in * len(record.types), sum(record.missing_before.values())
    left = [name for name, count in record.missing_after.items() if count]
    fallbacks = sum(record.fallbacks.values())
    held, total = sum(each.held for each in suites), sum(each.total for each in suites)
    return [
        ("Rows read", f"{record.rows_in:,}", counted(len(record.types), "column")),
        ("Gaps before", f"{gaps:,}", f"{percent(gaps, cells)} of the cells"),
        (
            "Filled",
            f"{sum(record.filled.values()):,}",
            f"{fallbacks:,} by fallback"
            if fallbacks
            else f"in {counted(len(record.filled), 'column')}",
        ),
        (
            "Gaps after",
            f"{sum(record.missing_after.values()):,}",
            f"in {counted(len(left), 'column')}" if left else "none remains",
        ),
        ("Expectations met", f"{held:,} of {total:,}", f"in {counted(len(suites), 'check')}"),
    ]
