"""Cells' states and rows' identities."""

from dataclasses import replace
from datetime import date

import numpy as np
import pyarrow as pa
import pytest

from gapwright.io import Declarations
from gapwright.io.inference.tables import table_from_arrow
from gapwright.table import CellState, Column, Kind
from gapwright.table.rows import RowKind
from gapwright.table.table import concatenate


def test_what_each_state_means():
    column = (
        Column("x", Kind.INTEGER, pa.array([1, None, None, None, None, None]))
        .with_state([2], CellState.BLANKED)
        .with_fills(np.array([3]), pa.array([4]), CellState.DEDUCED)
        .with_fills(np.array([4]), pa.array([5]))
        .with_state([5], CellState.NOT_APPLICABLE)
    )
    masks = {
        name: np.flatnonzero(getattr(column, name)).tolist()
        for name in ("observed", "gaps", "filled", "usable")
    }
    assert masks == {"observed": [0], "gaps": [1, 2], "filled": [3, 4], "usable": [0, 3]}
    assert (column.gap_count, column.usable_count) == (2, 2)


def test_states_and_identities_follow_their_rows():
    read = table_from_arrow(pa.table({"x": [1, None]}), Declarations())
    filled = read.with_columns([read["x"].with_fills(np.array([1]), pa.array([2]))])
    added = replace(filled, row_ids=RowKind.ADDED.ids(np.arange(2)))
    history = replace(read, row_ids=RowKind.HISTORY.ids(np.arange(2)))
    table = concatenate([read, added, history]).take(np.array([4, 3, 1]))
    assert [table.locate(row) for row in range(3)] == ["history row 1", "added row 2", "row 2"]
    assert table["x"].filled.tolist() == [False, True, False]
    assert read["x"].states is None


@pytest.mark.parametrize("offset", [0, 3])
@pytest.mark.parametrize(
    "make", [float, int, str, lambda n: n % 2 == 0, lambda n: [n], lambda n: date(2027, 1, n + 1)]
)
def test_blanking_empties_cells_of_any_type_and_keeps_what_they_held(make, offset):
    cells = [None if n == 7 else make(n) for n in range(13)][offset:]
    values = pa.array([make(0)] * offset + cells)[offset:]
    rows = np.array([0, 5, len(cells) - 1])
    column = Column("x", Kind.TEXT, values).with_blanks(rows, pa.array(["é", "", "last"]))
    column = column.with_blanks(np.array([2]), pa.array(["again"]))
    held = {0: "é", 2: "again", 5: "", len(cells) - 1: "last"}
    for each in (column.values, column.before):
        each.validate(full=True)
    assert column.values.to_pylist() == [None if at in held else c for at, c in enumerate(cells)]
    assert column.before.to_pylist() == [held.get(at) for at in range(len(cells))]
    assert np.flatnonzero(column.changed).tolist() == sorted(held)
