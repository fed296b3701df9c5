"""The test `stuck_after`: a sensor that goes on repeating its last reading."""

from functools import partial

import numpy as np
import pyarrow as pa

from gapwright._utils.phrases import counted
from gapwright.checks.compiled import CompiledExpectation, Metrics, Scope
from gapwright.table import Column, Table
from gapwright.table.groups import value_codes
from gapwright.table.series import Series


def expect_not_stuck(
    name: str, most: int, series: Series | None, table: Table
) -> CompiledExpectation:
    """Expect no more than `most` equal readings in a row, within a series."""
    fault, label = f"stuck after {counted(most, 'equal reading')}", f"{name} (equal in a row)"

    def explain(result: Metrics) -> str:
        return f"'{name}' has {counted(result['unexpected_count'], 'value')} {fault}."

    return CompiledExpectation(
        "expect_column_values_to_be_between",
        {"column": label, "max_value": most},
        explain,
        {label: _equal_so_far(table.columns[name], series, table)},
        Scope.EQUAL_ROWS,
        fault=f"'{name}' {fault}",
        columns=(name,),
        by=tuple(table[each].name for each in series.by) if series else (),
        order_by=tuple(table[each].name for each in series.time) if series else (),
        recompile=partial(expect_not_stuck, name, most, series),
    )


def _equal_so_far(column: Column, series: Series | None, table: Table) -> pa.Array:
    """Each reading's place in its run of equal ones, from 1. A gap does not end a run."""
    rows = np.flatnonzero(~column.nulls)
    rows, groups = series.arrange(table, rows) if series else (rows, np.zeros_like(rows))
    codes, places = value_codes(column)[0][rows], np.arange(len(rows))
    begins = (np.diff(codes, prepend=-1) != 0) | (np.diff(groups, prepend=-1) != 0)
    counts = np.zeros(len(column), np.int64)
    counts[rows] = places - np.maximum.accumulate(places * begins) + 1
    return pa.array(counts)
