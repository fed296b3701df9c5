"""The report's list of what was blanked, relabelled or set aside, with examples."""

from dataclasses import dataclass

import numpy as np

from gapwright._utils.phrases import counted
from gapwright.runs import Run
from gapwright.steps.events import Change, Tally, tallies_by_change
from gapwright.table.findings import RowLabel

_MAX_REASONS = 60


@dataclass(frozen=True)
class ChangeSummary:
    """One reason for changing cells or rows."""

    change: str
    count: str
    reason: str
    examples: list[tuple[str, str]]
    """The first rows, each with what the source had in the cells at fault."""


def summarise_changes(run: Run) -> list[ChangeSummary]:
    """Those with the highest counts, grouped by change."""
    found = [
        (change, tally)
        for change, tallies in tallies_by_change(run.events).items()
        for tally in tallies
        if change is not Change.DECLARED_MISSING  # Those are among the gaps.
    ]
    largest = sorted(range(len(found)), key=lambda at: -found[at][1].count)[:_MAX_REASONS]
    shown = [found[at] for at in sorted(largest)]
    if not shown:
        return []
    row_ids = np.concatenate([tally.first.row_ids for _, tally in shown])
    columns = list({name: None for _, tally in shown for name in tally.first.columns})
    labels = run.pipeline.source.label_rows(row_ids, run.config.key, columns)
    return [_summary(change, tally, labels) for change, tally in shown]


def _summary(change: Change, tally: Tally, labels: dict[int, RowLabel]) -> ChangeSummary:
    columns = tally.first.columns
    examples = [
        (str(label), ", ".join(label.cells.get(name) or "(empty)" for name in columns))
        for label in map(labels.__getitem__, tally.first.row_ids)
    ]
    return ChangeSummary(change, counted(tally.count, change.unit), tally.first.reason, examples)
