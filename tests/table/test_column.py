"""Cells' states and rows' identities."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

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
