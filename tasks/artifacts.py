"""A run's summary in the Prefect UI. It holds names, counts and limits, and no cell."""

import re
from collections.abc import Iterable

from prefect.artifacts import create_markdown_artifact

from gapwright.runs import RunRecord
from gapwright.runs.job import short_hash
from gapwright.runs.summary import HEADINGS, before_and_after

_MOST_ROWS = 200


def publish_summary(record: RunRecord, failure: str | None) -> None:
    """`failure` is the public part of the error, if the run failed."""
    if failure is None:
        verdict, reasons = f"Succeeded. {record.achievement}", []
    else:
        at = f" at '{record.failed_stage}'" if record.failed_stage else ""
        verdict, reasons = f"Failed{at}.", failure.splitlines()
    create_markdown_artifact(
        markdown=_markdown(record, verdict, reasons),
        key=_key(record.name),
        description=_escaped(" ".join([verdict, *reasons[:1]])),
    )


def _key(name: str) -> str:
    """Prefect allows only lowercase letters, digits and dashes."""
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:100]
    return f"{slug}-summary" if slug == name else f"{slug}-{short_hash(name)}-summary".lstrip("-")


def _markdown(record: RunRecord, verdict: str, reasons: list[str]) -> str:
    rows, left_out = before_and_after(record, _MOST_ROWS)
    table = [_table_row(HEADINGS), "|:--|--:|--:|:--|", *map(_table_row, rows)] if rows else []
    remarks = [*(f"Warning: {warning}" for warning in record.warnings), *record.notes]
    if left_out:
        remarks.append(f"{left_out:,} more columns had gaps; run.json lists them.")
    remarks.append(f"Output: {record.output if record.published else 'not written'}")
    remarks.append(f"Record: {record.run_dir}")
    blocks = [[f"**{_escaped(verdict)}**"], _bullets(reasons), table, _bullets(remarks)]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _bullets(lines: list[str]) -> list[str]:
    return [f"- {_escaped(line)}" for line in lines]


def _table_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_escaped, cells))} |"


def _escaped(text: str) -> str:
    """Keep text literal: no emphasis, tag, link, table cell or line break."""
    text = re.sub(r"[\\`*_\[\]<>|~&#$!]", r"\\\g<0>", " ".join(text.split()))
    # Markdown would make a link of a bare address, backslashes or not; a word joiner stops it.
    return re.sub(r"(?i)(?<=www)(?=\.)|(?<=:)(?=//)|(?=@)", "\u2060", text)
