"""Hiding observed cells in the patterns in which the table's own cells go missing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from gapwright.table import Mask, Table

_SHARE_OF_ROWS = 0.3


def choose_cells(
    table: Table, names: Sequence[str], random: np.random.Generator
) -> dict[str, Mask]:
    """Give some rows the gaps of another row, so that columns that vanish together do so here too.

    The named columns take turns to lead, which gives rare gaps as many trials as common ones.
    """
    gaps = np.column_stack([column.gaps for column in table])
    usable = np.column_stack([column.usable for column in table])
    hidden = np.zeros(gaps.shape, dtype=bool)
    chosen = random.permutation(len(table))[: max(int(_SHARE_OF_ROWS * len(table)), 1)]
    positions = {name: position for position, name in enumerate(table.columns)}
    for turn, name in enumerate(random.permutation(names).tolist()):
        rows, examples = chosen[turn :: len(names)], np.flatnonzero(gaps[:, positions[name]])
        if len(examples):
            hidden[rows] = gaps[random.choice(examples, len(rows))]
        hidden[rows, positions[name]] = True
    hidden &= usable
    hidden[:, ~(usable & ~hidden).any(axis=0)] = False  # Something must be left to learn from.
    return dict(zip(table.columns, hidden.T, strict=True))


def hide(table: Table, cells: dict[str, Mask]) -> Table:
    """A hidden cell is known to apply, so it need not wait for its deciding column."""
    return table.with_columns(
        replace(column, values=pc.if_else(cells[column.name], None, column.values), applies_when=())
        for column in table
        if not (column.is_opaque or column.is_untyped)
    )
