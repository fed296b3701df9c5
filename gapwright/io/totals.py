"""A last row of totals, which is no data."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow.compute as pc

from gapwright.errors import DataError
from gapwright.io.locations import Source
from gapwright.table import Column, Origin, Table
from gapwright.table.column import NUMERIC
from gapwright.table.number_line import to_floats

_TOTAL = re.compile(r"(grand |sub)?(totals?|totalt|totaal|sum|summe|gesamt):?", re.I)


def refuse_totals(origin: Origin, source: Source, label: str) -> None:
    assert origin.lines is not None
    for position, spelling in enumerate(origin.spellings.values() if source.footer is None else ()):
        last = spelling.cells[-1]
        if (
            _TOTAL.fullmatch((last.as_py() or "").strip())
            and pc.index(spelling.cells, last).as_py() == len(spelling.cells) - 1
        ):
            raise _totals_error(
                f"Line {origin.lines[-1]} of {label}", f"its label in column {position + 1} says so"
            )


def refuse_unlabelled_totals(table: Table, cells_of: Callable[[str], Column]) -> None:
    """A last row with a gap where no other row has one, and with the sums of two columns."""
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
            f"The last row, {table.origin.locate(len(table) - 1)},",
            f"it holds the sum of '{summed[0]}'",
        )


def _totals_error(where: str, why: str) -> DataError:
    return DataError(
        f"{where} looks like totals: {why}. Add `footer: 1` to source; or `footer: 0` if it is "
        "data."
    )
