"""Giving typed partitions their kinds, levels and bounds."""

from dataclasses import dataclass, field, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from gapwright.engines.dask.executor import Executor
from gapwright.engines.dask.partitions import StoredTable
from gapwright.io import Declarations
from gapwright.io.inference.column_selectors import ColumnEntries
from gapwright.io.inference.declarations import Cardinality, ColumnStatistics
from gapwright.io.inference.tables import declare_columns, with_declared_dictionaries
from gapwright.table import Column, Kind, Table
from gapwright.table.applicability import refuse_misspelled_conditions

_FEW = 5000


@dataclass(frozen=True)
class _GatheredStatistics(ColumnStatistics):
    """Statistics over all the partitions. One that is asked for and absent is entered as wanted."""

    cardinalities: dict[str, Cardinality] = field(default_factory=dict)
    flags: dict[str, bool] = field(default_factory=dict)

    def cardinality(self, column: Column) -> Cardinality:
        return self.cardinalities.setdefault(column.name, Cardinality(0, 0))

    def is_zeros_and_ones(self, column: Column) -> bool:
        return self.flags.setdefault(column.name, False)


def declare_partitions(
    executor: Executor, table: StoredTable, declarations: Declarations
) -> StoredTable:
    """Run `declare_columns` on each partition, with the statistics of the whole table."""
    meta = with_declared_dictionaries(table.meta, declarations.by_name(table.header))
    table = StoredTable(meta, table.partitions, table.counts)
    # Declaring the columns without their rows shows what must be found out about which.
    declare_columns(declarations, wanted := _GatheredStatistics(), table.meta)
    cardinalities = _cardinalities(executor, table.only(wanted.cardinalities))
    flags = _flags(executor, table.only(wanted.flags), declarations)
    statistics = _GatheredStatistics(cardinalities, flags)
    table, holds = executor.rewrite(partial(declare_columns, declarations, statistics), table)
    refuse_misspelled_conditions(holds)
    return table


def _flags(executor: Executor, table: StoredTable, declarations: Declarations) -> dict[str, bool]:
    """Whether each column is all zeros and ones. The first partition rules out nearly all."""
    finding = partial(_zeros_and_ones, declarations)
    names = finding(table.partitions[0].load(executor.scratch, table.meta))
    if names:
        names.intersection_update(*executor.map(finding, table.only(names)))
    return {name: name in names for name in table.columns}


def _zeros_and_ones(declarations: Declarations, table: Table) -> set[str]:
    entries = ColumnEntries(declarations.columns, table.header)
    floats = (declarations.with_type_selectors(replace(c, kind=Kind.FLOAT), entries) for c in table)
    return {each.name for each, _ in floats if ColumnStatistics().is_zeros_and_ones(each)}


def _cardinalities(executor: Executor, table: StoredTable) -> dict[str, Cardinality]:
    """Count each column's distinct values: by merging sets if they are few, else by a shuffle."""
    present = dict.fromkeys(table.columns, 0)
    few = {column.name: column.values for column in table.meta}
    for found in executor.map(_few_values, table) if table.columns else ():
        for name, (count, values) in found.items():
            present[name] += count
            if values is None or name not in few or len(few[name]) > _FEW * 20:
                few.pop(name, None)
            else:
                few[name] = pc.unique(pa.concat_arrays([few[name], values]))
    distinct = {name: len(values) for name, values in few.items()}
    distinct |= {name: _count_many(executor, table.only([name])) for name in present.keys() - few}
    return {name: Cardinality(distinct[name], present[name]) for name in present}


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
