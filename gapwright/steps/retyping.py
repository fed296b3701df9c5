"""Inferring again whether a column of floats is of flags or of whole numbers.

One bad 9 among flags, or -0.5 among counts, would otherwise give every fill a fraction.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from gapwright.io.inference.declarations import ColumnStatistics
from gapwright.steps.partitioned_table import PartitionedTable
from gapwright.table import Column, Kind, Table
from gapwright.table.column import has_fractions


class _Values(NamedTuple):
    """What all of a column's values are, in one partition or in the whole."""

    are_whole: bool
    are_flags: bool


def retyped(cleaned: PartitionedTable, source: PartitionedTable) -> PartitionedTable:
    """The table with the types that its source would have had without the bad values."""
    names = [
        column.name
        for column in cleaned
        if column.is_inferred_float
        and column.kind is Kind.FLOAT
        and not (column.is_flag or column.is_covered)
        and column.null_count < len(cleaned)
    ]
    now = {name: values for name, values in _values_of(cleaned, names).items() if values.are_whole}
    # Text such as 2.0, or a source that stores floats, gives floats even without a bad value.
    then = _values_of(source, list(now)) if source.hints.schema is None else {}
    whole = {name for name, values in then.items() if not values.are_whole}
    flags = {name for name, values in now.items() if values.are_flags} - whole
    return cleaned.with_fields(partial(_with_types, whole, flags)) if whole or flags else cleaned


def with_types_of(cleaned: PartitionedTable, source: PartitionedTable) -> PartitionedTable:
    """The source with the types that `retyped` gave its columns, which a model must keep."""
    floats = [column for column in cleaned if column.is_inferred_float]
    whole = {column.name for column in floats if column.kind is Kind.INTEGER}
    flags = {column.name for column in floats if column.is_flag}
    return source.with_fields(partial(_with_types, whole, flags))


def _values_of(table: PartitionedTable, names: list[str]) -> dict[str, _Values]:
    by_partition = table.map(partial(_look_at, names)) if names else []
    return {
        name: _Values(*map(all, zip(*(each[name] for each in by_partition), strict=True)))
        for name in names
    }


def _look_at(names: list[str], table: Table) -> dict[str, _Values]:
    return {name: _values_in(table.columns[name]) for name in names}


def _values_in(column: Column) -> _Values:
    are_whole = not has_fractions(column.values)
    return _Values(are_whole, are_whole and ColumnStatistics().is_zeros_and_ones(column))


def _with_types(whole: set[str], flags: set[str], table: Table) -> Table:
    return table.with_columns(
        replace(each, kind=Kind.INTEGER) if each.name in whole else replace(each, is_flag=True)
        for each in table
        if each.name in whole | flags
    )
