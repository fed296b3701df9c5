"""What a run records of its source, as it was read."""

from collections import Counter, defaultdict

import numpy as np

from gapwright._utils.parallel import map_in_threads
from gapwright._utils.phrases import counted, listed
from gapwright.runs.run import Run
from gapwright.steps import Noted, PartitionedTable, Warned
from gapwright.table import Column, Table
from gapwright.table.column import is_infinite
from gapwright.table.lookalikes import category_labels, find_lookalikes


def note_source(run: Run, table: PartitionedTable, notes: list[str]) -> None:
    record = run.record
    record.rows_in, record.missing_before = len(table), table.gaps_as_read()
    record.types = {column.name: column.kind.value for column in table}
    if shares := [name for name, each in table.hints.number_formats.items() if each.is_percentage]:
        notes.append(
            f"The percentages in {listed(sorted(shares))} are read as shares: 12% is 0.12."
        )
    infinite: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    labels: dict[str, set[str]] = defaultdict(set)
    for batch in table.map(_anomalies):
        for name, (infinities, skips, own_labels) in batch.items():
            infinite[name] += infinities
            skipped[name] += skips
            labels[name] |= own_labels
    record.infinite, record.not_applicable = dict(+infinite), dict(+skipped)
    for name, count in record.infinite.items():
        notes.append(
            f"'{name}' has {counted(count, 'infinite value')}, as read; infinity is no gap."
        )
    for name, count in record.not_applicable.items():
        notes.append(f"'{name}' does not apply to {counted(count, 'empty cell')}, as read.")
    for name in table.columns:
        if groups := find_lookalikes(labels[name]):
            record.lookalike_labels[name] = groups
            warning = (
                f"'{name}' has {counted(sum(map(len, groups)), 'label')} that differ from "
                "another only in case, spaces or Unicode form. They count as different, unless "
                "`aliases` joins them; run.json lists them."
            )
            run.events.append(Warned(warning))
    if run.model:
        if absent := [name for name in run.model.types if name not in table.columns]:
            notes.append(f"The model knows columns that the source lacks: {listed(absent)}.")
        if new := [name for name in table.columns if name not in run.model.types]:
            notes.append(f"The source has columns that the model does not know: {listed(new)}.")
    run.events.extend(map(Noted, notes))


def _anomalies(table: Table) -> dict[str, tuple[int, int, set[str]]]:
    """For each column: its infinite values, its empty cells that are no gaps, and its labels."""

    def look_at(column: Column) -> tuple[int, int, set[str]]:
        infinities = int(np.count_nonzero(is_infinite(column.values)))
        return infinities, column.values.null_count - column.gap_count, category_labels(column)

    return dict(zip(table.columns, map_in_threads(look_at, table, len(table)), strict=True))
