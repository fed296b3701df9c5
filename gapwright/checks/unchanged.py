"""The first promise, verified on every run: observed cells never change."""

import numpy as np
import pyarrow as pa

from gapwright._utils.parallel import map_in_threads
from gapwright.errors import GapwrightError
from gapwright.table import Column, Table, as_mask
from gapwright.table.casting import equal_cells


def verify_observed_cells(source: Table, cleaned: Table) -> None:
    """Compare the cleaned table with the source itself, trusting no record of the steps."""
    rows = cleaned.row_ids
    kept = [column for column in source if column.name in cleaned.columns]
    in_order = list(cleaned.columns)[: len(kept)] == [column.name for column in kept]
    if not in_order or np.any(np.diff(rows) <= 0):
        raise _change_error("the order of the rows or columns")

    def verify(column: Column) -> None:
        before, after = column.values, cleaned.columns[column.name].values
        if after is before or column.is_untyped:
            return
        if len(rows) < len(source):
            before = before.take(rows - source.row_ids[0])
        if not _agrees_where_observed(before, after):
            raise _change_error(f"observed cells of '{column.name}'")
        if cleaned.columns[column.name].observed.sum() != len(before) - before.null_count:
            raise _change_error(f"gaps of '{column.name}' without a record")

    map_in_threads(verify, kept, rows=len(rows))


def _agrees_where_observed(before: pa.Array, after: pa.Array) -> bool:
    if before.type != after.type:
        return False
    return bool((equal_cells(before, after) | as_mask(before.is_null())).all())


def _change_error(what: str) -> GapwrightError:
    """The error for a step that changed `what`, which no step may."""
    return GapwrightError(
        f"A step changed {what}, so nothing was published. This is a fault in Gapwright or in a "
        "method or step that another package added; please report it."
    )
