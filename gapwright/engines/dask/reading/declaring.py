"""Giving typed partitions their kinds, levels and bounds."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from gapwright.engines.dask.executor import Executor
from gapwright.engines.dask.partitions import StoredTable
from gapwright.io import Declarations
from gapwright.io.inference.declarations import Cardinality, ColumnInMemory
from gapwright.table import Table
from gapwright.table.applicability import (
    refuse_misspelled_conditions,
    where_conditions_hold,
    with_applicability,
)

_FEW = 5000


@dataclass(frozen=True)
class _WholeColumn:
    name: str
    cardinalities: Mapping[str, Cardinality]
    flags: Mapping[str, bool]

    def cardinality(self) -> Cardinality:
        return self.cardinalities[self.name]

    def is_zeros_and_ones(self) -> bool:
        return self.flags[self.name]


def declared(executor: Executor, table: StoredTable, declarations: Declarations) -> StoredTable:
    # Declaring the columns without their rows shows what must be found out about which.
    cardinalities: dict[str, Cardinality] = defaultdict(lambda: Cardinality(0, 0))
    flags: dict[str, bool] = defaultdict(bool)
    _declare(declarations, cardinalities, flags, table.meta)
    cardinalities, flags = (
        _cardinalities(executor, table.only(cardinalities)),
        _flags(executor, table.only(flags)),
    )
    table, holds = executor.rewrite(partial(_declare, declarations, cardinalities, flags), table)
    refuse_misspelled_conditions(holds)
    return table


def _declare(
    declarations: Declarations,
    cardinalities: Mapping[str, Cardinality],
    flags: Mapping[str, bool],
    table: Table,
) -> tuple[Table, dict[str, bool]]:
    columns = [
        declarations.declare(
            name,
            table.columns[name].values,
            settings,
            table.origin,
            _WholeColumn(name, cardinalities, flags),
        )
        for name, settings in declarations.by_name(table.origin).items()
    ]
    table = with_applicability(table.with_columns(columns))
    return table, where_conditions_hold(table)


def _flags(executor: Executor, table: StoredTable) -> dict[str, bool]:
    """The first partition rules out nearly every column, which spares a pass over the others."""
    names = _zeros_and_ones(table.partitions[0].load(executor.scratch, table.meta))
    if names:
        names.intersection_update(*executor.map(_zeros_and_ones, table.only(names)))
    return {name: name in names for name in table.columns}


def _zeros_and_ones(table: Table) -> set[str]:
    return {each.name for each in table if ColumnInMemory(each.values).is_zeros_and_ones()}


def _cardinalities(executor: Executor, table: StoredTable) -> dict[str, Cardinality]:
    present = dict.fromkeys(table.columns, 0)
    few = {column.name: column.values for column in table.meta}
    for found in executor.map(_few_values, table) if table.columns else ():
        for name, (count, values) in found.items():
            present[name] += count
            if values is None or name not in few or len(few[name]) > _FEW * 20:
                few.pop(name, None)
            else:
                few[name] = pc.unique(pa.concat_arrays([few[name], values]))
    return {
        name: Cardinality(
            len(few[name]) if name in few else _count_many(executor, table.only([name])),
            present[name],
        )
        for name in table.columns
    }


def _few_values(table: Table) -> dict[str, tuple[int, pa.Array | None]]:
    """Each column's number of values, and the distinct ones unless its first rows have many."""
    return {
        column.name: (
            len(column) - column.values.null_count,
            pc.unique(column.values).drop_null()
            if len(pc.unique(column.values[: 2 * _FEW])) <= _FEW
            else None,
        )
        for column in table
    }


def _count_many(executor: Executor, table: StoredTable) -> int:
    with executor.equal_rows(table) as batches:
        return sum(executor.map_batches(_count_distinct, batches))


def _count_distinct(table: Table) -> int:
    return sum(pc.count_distinct(column.values).as_py() for column in table)
