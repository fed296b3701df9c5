"""Values for which a format of text has no spelling at all."""

from bisect import bisect_left
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import DataError
from gapwright.table import Column, Table
from gapwright.table.casting import leaves

_FIRST_DAY, _LAST_DAY = ((each - date(1970, 1, 1)).days for each in (date.min, date.max))
_TICKS_PER_DAY = {"s": 86400, "ms": 86400 * 10**3, "us": 86400 * 10**6, "ns": 86400 * 10**9}


def unwritable(column: Column, table: Table, row: int, what: str, kind: str) -> DataError:
    """The error for a cell that holds `what`, for which this `kind` of output has no spelling."""
    return DataError(
        f"Column '{column.name}' holds {what} at {table.locate(row)}, which {kind} cannot. Write "
        "Parquet, or drop the column; or, if the value means a gap, list it under missing."
    )


def refuse_far_dates(column: Column, table: Table) -> None:
    """Stop at a date outside the years 1 to 9999, which other programs cannot read."""
    if _has_far_date(values := column.values):
        row = bisect_left(range(len(column)), True, key=lambda n: _has_far_date(values[: n + 1]))
        raise unwritable(column, table, row, "a date outside the years 1 to 9999", "this output")


def _has_far_date(values: pa.Array) -> bool:
    for _, times in leaves(values):
        is_dated = pa.types.is_date(times.type) or pa.types.is_timestamp(times.type)
        if is_dated and times.null_count < len(times):
            is_days = pa.types.is_date32(times.type)
            per_day = 1 if is_days else _TICKS_PER_DAY[getattr(times.type, "unit", "ms")]
            ends = pc.min_max(times.view(pa.int32() if is_days else pa.int64())).as_py()
            if ends["min"] // per_day < _FIRST_DAY or ends["max"] // per_day > _LAST_DAY:
                return True
    return False
