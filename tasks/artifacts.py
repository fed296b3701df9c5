"""A run's summary in the Prefect UI. It holds names, counts and limits, and no cell."""

import re
from dataclasses import replace
from typing import Any, TypeVar

from prefect.artifacts import create_markdown_artifact

from gapwright._utils.phrases import percent
from gapwright.runs import Run, RunRecord
from gapwright.runs.history import RUNS_IN_TREND, PastRun, restless_columns
from gapwright.runs.state import short_hash
from gapwright.runs.summary import HEADINGS, before_and_after

from .charts import MOST_LINES, before_and_after_chart, trend_chart
from .markdown import as_markdown, bullets, table

_MOST_ROWS = 200

Item = TypeVar("Item")


def publish_summary(run: Run, failure: str | None) -> None:
    """`failure` is the public part of the error, if the run failed."""
    record = run.record
    if failure is None:
        verdict, reasons = f"Succeeded. {record.achievement}", []
    else:
        at = f" at '{record.failed_stage}'" if record.failed_stage else ""
        verdict, reasons = f"Failed{at}.", failure.splitlines()
    create_markdown_artifact(
        markdown=_markdown(run, verdict, reasons),
        key=_key(record.name),
        description=as_markdown(" ".join([verdict, *reasons[:1]])),
    )


def _key(name: str) -> str:
    """Prefect allows only lowercase letters, digits and dashes."""
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:100]
    return f"{slug}-summary" if slug == name else f"{slug}-{short_hash(name)}-summary".lstrip("-")


def _renamed(by_column: dict[str, Item], run: Run) -> dict[str, Item]:
    return {run.stand_ins.get(name, name): item for name, item in by_column.items()}


def _public_record(run: Run) -> RunRecord:
    """With a stand-in for each name or path that may be a cell."""
    record = run.record
    by_column: dict[str, Any] = {
        name: _renamed(facts, run)
        for name, facts in vars(record).items()
        if isinstance(facts, dict)
    }
    return replace(
        record,
        **by_column,
        dropped_columns=list(by_column["drop_reasons"]),
        notes=list(map(run.public, record.notes)),
        warnings=list(map(run.public, record.warnings)),
    )


def _public_past(past: PastRun, run: Run) -> PastRun:
    return replace(past, source=replace(past.source, gaps=_renamed(past.source.gaps, run)))


def _markdown(run: Run, verdict: str, reasons: list[str]) -> str:
    record = _public_record(run)
    rows, left_out = before_and_after(record, _MOST_ROWS)
    remarks = [*(f"Warning: {warning}" for warning in record.warnings), *record.notes]
    if record.types.keys() != run.record.types.keys():
        remarks.append(
            "Columns are numbered here, since nothing shows that the first line is a header and "
            "no row of data. Name any of them in the config to see their names."
        )
    if left_out:
        remarks.append(f"{left_out:,} more columns had gaps; run.json lists them.")
    remarks.append(f"Output: {record.output if record.published else 'not written'}")
    remarks.append(f"Record: {record.run_dir}")
    blocks = [
        f"**{as_markdown(verdict)}**",
        bullets(reasons),
        table(HEADINGS, rows, numeric=(1, 2)),
        before_and_after_chart(record),
        *_trend([_public_past(each, run) for each in run.history[-RUNS_IN_TREND:]]),
        bullets(remarks),
    ]
    return "\n\n".join(filter(None, blocks))


def _trend(runs: list[PastRun]) -> list[str]:
    if len(runs) < 2:
        return []
    names = restless_columns(runs)[:MOST_LINES]
    rows = [
        (
            each.run_date,
            "succeeded" if each.succeeded else "failed",
            f"{each.source.rows:,}",
            *(
                percent(each.source.gaps[name], each.source.rows)
                if name in each.source.gaps
                else ""
                for name in names
            ),
        )
        for each in reversed(runs)
    ]
    headings = ("Day", "Run", "Rows", *names)
    return [
        "### Missing shares in recent runs",
        trend_chart(runs, names),
        table(headings, rows, range(2, len(headings))),
    ]
