"""A run's summary in the Prefect UI. It holds names, counts and limits, and no cell."""

import re
from dataclasses import replace
from typing import Any

from prefect.artifacts import create_markdown_artifact

from gapwright._utils.phrases import percent
from gapwright.runs import Run, RunRecord
from gapwright.runs.history import RUNS_IN_TREND, PastRun, most_variable_columns
from gapwright.runs.state import short_hash
from gapwright.runs.summary import CHANGE_HEADINGS, HEADINGS, before_and_after, changes

from .charts import MAX_LINES, before_and_after_chart, trend_chart
from .markdown import bullets, escape_markdown, table

_MAX_ROWS = 200


def publish_summary(run: Run, failure: str | None) -> None:
    """Create the run's Markdown artifact. `failure` is the error's `message`, if it failed."""
    record = run.record
    if failure is None:
        verdict, reasons = f"Succeeded. {record.achievement}", []
    else:
        at = f" at '{record.failed_stage}'" if record.failed_stage else ""
        verdict, reasons = f"Failed{at}.", failure.splitlines()
    create_markdown_artifact(
        markdown=_markdown(run, verdict, reasons),
        key=_key(record.name),
        description=escape_markdown(" ".join([verdict, *reasons[:1]])),
    )


def _key(name: str) -> str:
    """Return a dataset's artifact key, which may hold only lowercase letters, digits and dashes."""
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:100]
    return f"{slug}-summary" if slug == name else f"{slug}-{short_hash(name)}-summary".lstrip("-")


def _redacted_keys(by_column: dict[str, Any], run: Run) -> dict[str, Any]:
    return {run.stand_ins.get(name, name): item for name, item in by_column.items()}


def _redacted_record(run: Run) -> RunRecord:
    """Return the record with a stand-in for each name or path that may be a cell."""
    record = run.record
    by_column: dict[str, Any] = {
        name: _redacted_keys(facts, run)
        for name, facts in vars(record).items()
        if isinstance(facts, dict) and name != "reasons"
    }
    return replace(
        record,
        **by_column,
        dropped_columns=list(by_column["drop_reasons"]),
        reasons={
            change: {run.public(reason): count for reason, count in reasons.items()}
            for change, reasons in record.reasons.items()
        },
        notes=list(map(run.public, record.notes)),
        warnings=list(map(run.public, record.warnings)),
    )


def _redacted_past_run(past: PastRun, run: Run) -> PastRun:
    return replace(past, source=replace(past.source, gaps=_redacted_keys(past.source.gaps, run)))


def _markdown(run: Run, verdict: str, reasons: list[str]) -> str:
    record = _redacted_record(run)
    rows, left_out = before_and_after(record, _MAX_ROWS)
    remarks = [*(f"Warning: {warning}" for warning in record.warnings), *record.notes]
    if record.types.keys() != run.record.types.keys():
        remarks.append(
            "Columns are numbered here, since nothing shows that the first line is a header and "
            "no row of data. Name any of them in the config to see their names."
        )
    if left_out:
        remarks.append(f"{left_out:,} more columns had gaps; run.json lists them.")
    change_rows, reasons_left_out = changes(record, _MAX_ROWS)
    if reasons_left_out:
        remarks.append(f"There were {reasons_left_out:,} more reasons; run.json lists them.")
    remarks.append(f"Output: {record.output if record.published else 'not written'}")
    if record.rejects:
        remarks.append(f"Rejects: {record.rejects}")
    remarks.append(f"Record: {record.run_dir}")
    blocks = [
        f"**{escape_markdown(verdict)}**",
        bullets(reasons),
        table(HEADINGS, rows, numeric=(1, 2)),
        before_and_after_chart(record),
        table(CHANGE_HEADINGS, change_rows, numeric=(1,)),
        *_trend([_redacted_past_run(each, run) for each in run.history[-RUNS_IN_TREND:]]),
        bullets(remarks),
    ]
    return "\n\n".join(filter(None, blocks))


def _trend(runs: list[PastRun]) -> list[str]:
    """Return the heading, chart and table of the missing shares in recent runs."""
    if len(runs) < 2:
        return []
    names = most_variable_columns(runs)[:MAX_LINES]
    rows = [_trend_row(each, names) for each in reversed(runs)]
    headings = ("Day", "Run", "Rows", *names)
    return [
        "### Missing shares in recent runs",
        trend_chart(runs, names),
        table(headings, rows, range(2, len(headings))),
    ]


def _trend_row(past: PastRun, names: list[str]) -> tuple[str, ...]:
    gaps, rows = past.source.gaps, past.source.rows
    shares = (percent(gaps[name], rows) if name in gaps else "" for name in names)
    return past.run_date, "succeeded" if past.succeeded else "failed", f"{rows:,}", *shares
