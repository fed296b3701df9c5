"""A run's summary in the Prefect UI. It holds names, counts and limits, and no cell."""

import re

from prefect.artifacts import create_markdown_artifact

from gapwright.phrases import percent
from gapwright.records.history import RUNS_IN_TREND, PastRun, restless_columns
from gapwright.records.summary import HEADINGS, before_and_after
from gapwright.runs import Run
from gapwright.runs.job import short_hash

from .charts import MOST_LINES, before_and_after_chart, trend_chart
from .markdown import as_markdown, bullets, table

_MOST_ROWS = 200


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


def _markdown(run: Run, verdict: str, reasons: list[str]) -> str:
    record = run.record
    rows, left_out = before_and_after(record, _MOST_ROWS)
    remarks = [*(f"Warning: {warning}" for warning in record.warnings), *record.notes]
    if left_out:
        remarks.append(f"{left_out:,} more columns had gaps; run.json lists them.")
    remarks.append(f"Output: {record.output if record.published else 'not written'}")
    remarks.append(f"Record: {record.run_dir}")
    blocks = [
        f"**{as_markdown(verdict)}**",
        bullets(reasons),
        table(HEADINGS, rows, numeric=(1, 2)),
        before_and_after_chart(record),
        *_trend(run.history[-RUNS_IN_TREND:]),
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
