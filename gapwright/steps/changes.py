"""Blanking cells and removing rows in one partition, on record."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from gapwright._utils.parallel import map_in_threads
from gapwright.checks.suite import ROWS_NAMED
from gapwright.steps.cell_records import KeyCells, change_lines
from gapwright.steps.events import CellsChanged, Change, Event, RowsRemoved, Tally
from gapwright.table import Column, Rows, Table, as_text
from gapwright.table.applicability import decided_anew
from gapwright.table.findings import Finding, all_row_ids, positions_of


def without_rows(
    change: Change, findings: Sequence[Finding], table: Table, events: list[Event]
) -> Table:
    """The partition without the rows of these findings."""
    findings = [own for each in findings if len((own := each.within(table)).row_ids)]
    if not findings:
        return table
    row_ids, reasons = _reasons_by_row(findings)
    lines = partial(iter, [pa.table({"row": row_ids, "reason": reasons})])
    events.append(RowsRemoved(lines, change, len(row_ids), list(map(_tally, findings))))
    return table.without_rows(positions_of(row_ids, table))


def with_blanks(
    findings: Sequence[Finding], key: Sequence[str], table: Table, events: list[Event]
) -> Table:
    """The partition with a gap in each cell of these findings."""
    by_column = defaultdict(list)
    for finding in (each.within(table) for each in findings):
        for name in finding.columns:
            by_column[name].append(finding)
    keys = KeyCells(table, key)

    def blank(name: str) -> tuple[Column, Rows, CellsChanged]:
        column = table.columns[name]
        # A test of several columns can fail a row in which one of them is empty already.
        has_value = ~column.nulls
        own = [
            replace(each, row_ids=each.row_ids[has_value[positions_of(each.row_ids, table)]])
            for each in by_column[name]
        ]
        rows = positions_of(all_row_ids(own), table)
        held = as_text(column.values.take(rows))
        column = column.with_blanks(rows, held) if len(rows) else column
        return column, rows, cells_changed(Change.BLANKED, column, keys, own, held)

    blanked = map_in_threads(blank, by_column, len(table))
    events.extend(event for _, _, event in blanked if event.count)
    table = table.with_columns(column for column, _, _ in blanked)
    return decided_anew(table, {column.name: rows for column, rows, _ in blanked})


def cells_changed(
    change: Change, column: Column, keys: KeyCells, findings: Sequence[Finding], before: pa.Array
) -> CellsChanged:
    """The event for a column's changed cells. `before` has what they held, in the rows' order."""
    row_ids, reasons = _reasons_by_row(findings)
    rows = keys.row_ids.searchsorted(row_ids)
    lines = [change_lines(change, column, keys, rows, before, reasons)]
    tallies = [
        _tally(replace(each, columns=(column.name,))) for each in findings if len(each.row_ids)
    ]
    return CellsChanged(partial(iter, lines), change, len(rows), tallies, column.name)


def _tally(finding: Finding) -> Tally:
    return Tally(
        len(finding.row_ids), replace(finding, row_ids=finding.row_ids[:ROWS_NAMED].copy())
    )


def _reasons_by_row(findings: Sequence[Finding]) -> tuple[Rows, pa.Array]:
    """The ids of all the findings' rows, and for each one all of its reasons."""
    row_ids = all_row_ids(findings)
    codes, labels = np.zeros(len(row_ids), np.int32), [""]
    for finding in findings:
        rows = row_ids.searchsorted(finding.row_ids)
        earlier, numbers = np.unique(codes[rows], return_inverse=True)
        codes[rows] = len(labels) + numbers
        labels += [f"{labels[code]}; " * bool(code) + finding.reason for code in earlier]
    return row_ids, pa.DictionaryArray.from_arrays(codes, pa.array(labels, pa.large_string()))
