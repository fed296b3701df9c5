"""The first promise, verified on every run: an observed cell changes only on record."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from gapwright._utils.parallel import map_in_threads
from gapwright.errors import GapwrightError
from gapwright.table import Column, Rows, Table
from gapwright.table.casting import equal_cells
from gapwright.table.findings import positions_of


def verify_observed_cells(blanked: Mapping[str, Rows], source: Table, cleaned: Table) -> None:
    """Compare the cleaned table with the source itself.

    `blanked` has, by column, the ids of the rows whose cells are on record as blanked. Those must
    be empty or filled, and every other observed cell must be as it was.
    """
    kept = [column for column in source if column.name in cleaned.columns]
    in_order = list(cleaned.columns)[: len(kept)] == [column.name for column in kept]
    if not in_order or np.any(np.diff(cleaned.row_ids) <= 0):
        raise _change_error("the order of the rows or columns")
    remains = np.zeros(len(source), bool)
    remains[positions_of(cleaned.row_ids, source)] = True
    filtering = pa.array(remains) if len(cleaned) < len(source) else None

    def verify(column: Column) -> None:
        before, after = column.values, cleaned.columns[column.name]
        if after.values is before or column.is_untyped:
            return
        is_observed = ~column.nulls
        if column.name in blanked:
            is_observed[positions_of(blanked[column.name], source)] = False
        if filtering is not None:
            before, is_observed = before.filter(filtering), is_observed[remains]
        is_alike = len(before) == len(after) and before.type == after.arrow_type
        if not is_alike or not (equal_cells(before, after.values) | ~is_observed).all():
            raise _change_error(f"observed cells of '{column.name}'")
        if not np.array_equal(after.observed, is_observed):
            raise _change_error(f"gaps of '{column.name}' without a record")

    map_in_threads(verify, kept, rows=len(cleaned))


def _change_error(what: str) -> GapwrightError:
    """The error for a step that changed `what`, which no step may."""
    return GapwrightError(
        f"A step changed {what}, so nothing was published. This is a fault in Gapwright or in a "
        "method or step that another package added; please report it."
    )
