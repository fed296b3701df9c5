"""Amputation: hiding observed cells in the table's own missingness patterns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from gapwright.table import Mask, Table

MASKED_SHARE = 0.3
"""The share of the rows in which cells are hidden, in each round."""


def choose_cells(
    table: Table, names: Sequence[str], random: np.random.Generator
) -> dict[str, Mask]:
    """Choose the observed cells to hide, as a mask for each column.

    Each chosen row takes the gaps of a donor row, so columns that go missing together do so here
    too. The named columns take turns to pick donors, which gives rare gaps as many trials as common
    ones.
    """
    gaps = np.column_stack([column.gaps for column in table])
    usable = np.column_stack([column.usable for column in table])
    hidden = np.zeros(gaps.shape, dtype=bool)
    chosen = random.permutation(len(table))[: max(int(MASKED_SHARE * len(table)), 1)]
    positions = {name: position for position, name in enumerate(table.columns)}
    for turn, name in enumerate(random.permutation(names).tolist()):
        rows, donors = chosen[turn :: len(names)], np.flatnonzero(gaps[:, positions[name]])
        if len(donors):
            hidden[rows] = gaps[random.choice(donors, len(rows))]
        hidden[rows, positions[name]] = True
    hidden &= usable
    hidden[:, ~(usable & ~hidden).any(axis=0)] = False  # Something must be left to learn from.
    return dict(zip(table.columns, hidden.T, strict=True))


def hide(table: Table, cells: dict[str, Mask]) -> Table:
    """Empty the chosen cells.

    `applies_when` is removed: a hidden cell is known to apply, so it need not wait for its deciding
    column.
    """
    return table.with_columns(
        replace(column, values=pc.if_else(cells[column.name], None, column.values), applies_when=())
        for column in table
        if not (column.is_opaque or column.is_untyped)
    )
