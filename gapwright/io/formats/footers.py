"""Last rows that are no data: totals, and notes."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow.compute as pc

from gapwright.errors import DataError
from gapwright.io.formats.grid import Grid
from gapwright.io.locations import Source
from gapwright.table import NUMERIC, Column, Field, Schema, as_mask
from gapwright.table.number_line import to_floats

_TOTAL = re.compile(r"(grand |sub)?(totals?|totalt|totaal|sum|summe|gesamt):?", re.I)
_MARGINS = ("All", "Overall")
_NOTE = re.compile(r"[*†©]|\(\d\)|[^\W\d][\w ]{2,30}:\s")
_MOST_NOTES = 100


def refuse_footer(grid: Grid, source: Source, label: str) -> None:
    """Stop at last rows that are notes, or are labelled as totals."""
    if source.footer is not None:
        return
    if notes := _count_notes(grid):
        raise DataError(
            f"Line {grid.lines[-notes]} of {label} looks like a note below the table. Add "
            f"`footer: {notes}` to source; or `footer: 0` if it is data."
        )
    for position, spelling in enumerate(grid.spellings.values()):
        last = spelling.cells[-1]
        text = (last.as_py() or "").strip()
        is_total = _TOTAL.fullmatch(text) or (not position and text in _MARGINS)
        if is_total and pc.index(spelling.cells, last).as_py() == len(spelling.cells) - 1:
            raise _totals_error(
                f"Line {grid.lines[-1]} of {label}", f"its label in column {position + 1} says so"
            )


def _count_notes(grid: Grid) -> int:
    """Last rows of one cell, from the first that is worded as a note or follows an empty row."""
    first, *others = (each.cells[-_MOST_NOTES:] for each in grid.spellings.values())
    has_more = np.zeros(len(first), bool)
    for cells in others:
        has_more |= as_mask(pc.match_substring_regex(cells, r"\S"))
        if has_more[-1]:
            return 0
    lines = grid.lines[-_MOST_NOTES:]
    last_row_of_data = np.flatnonzero(has_more)[-1] if has_more.any() else len(first)
    for row in range(last_row_of_data + 1, len(first)):
        text = (first[row].as_py() or "").strip()
        is_set_apart = grid.blank_rows and lines[row] > lines[row - 1] + 1
        if _NOTE.match(text) or (is_set_apart and " " in text):
            return len(first) - row
    return 0


def refuse_unlabelled_totals(
    table: Schema[Field], source: Source, cells_of: Callable[[str], Column]
) -> None:
    """Stop at a grid's last row if it has a gap where no other row has, and two columns' sums."""
    if source.footer is not None or table.origin.locator.lines is None:
        return
    if len(table) < 4 or not any(
        column.gap_count == 1 and not cells_of(column.name).values[-1].is_valid for column in table
    ):
        return
    summed = []
    for column in table:
        if column.kind in NUMERIC:
            numbers = to_floats(column, cells_of(column.name).values)
            if np.count_nonzero(np.nan_to_num(numbers[:-1])) > 2 and np.isclose(
                np.nansum(numbers[:-1]), numbers[-1], rtol=1e-6, atol=0
            ):
                summed.append(column.name)
    if len(summed) > 1:
        raise _totals_error(
            f"The last row, {table.origin.locator.locate(len(table) - 1)},",
            f"it holds the sum of '{summed[0]}'",
        )


def _totals_error(where: str, why: str) -> DataError:
    return DataError(
        f"{where} looks like totals: {why}. Add `footer: 1` to source; or `footer: 0` if it is "
        "data."
    )
