"""Checks compiled to GX expectations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum, auto
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from gapwright._utils.phrases import counted, listed
from gapwright.table import Column, Table
from gapwright.table.groups import value_codes

Metrics = dict[str, Any]
"""What GX measured for one expectation, such as `unexpected_count`."""


class Scope(Enum):
    """What GX must see at once to decide an expectation."""

    EACH_ROW = auto()
    """Any batch of rows, since failures add up."""
    EQUAL_ROWS = auto()
    """Any batch that holds all the rows that are equal in the expectation's `by`."""
    WHOLE_COLUMNS = auto()
    ROW_COUNT = auto()
    COLUMN_NAMES = auto()
    OWN_FIGURES = auto()
    """Only the expectation's data, which is not cells of the table."""


@dataclass(frozen=True)
class CompiledExpectation:
    """One GX expectation, with the data that it judges and the words for its failure."""

    type: str
    arguments: dict[str, Any]
    explain: Callable[[Metrics], str]
    """Words a failure with names, lines, counts and limits only, since it goes to Prefect."""
    data: dict[str, pa.Array] = field(default_factory=dict)
    """The arrays that GX is to see, under the names used in `arguments`."""
    scope: Scope = Scope.EACH_ROW
    shows_values: bool = False
    """Whether the values that GX finds at fault are the user's own, and so worth showing."""
    tolerance: Decimal = Decimal(0)
    """The share of the rows that may fail."""
    passes_over_gaps: bool = False
    """Whether it judges each value of its one array alone, and no null."""
    fault: str = ""
    """What is wrong with a row that fails, if the expectation judges rows one by one."""
    columns: tuple[str, ...] = ()
    """Those whose cells it judges."""
    by: tuple[str, ...] = ()
    order_by: tuple[str, ...] = ()
    recompile: Callable[[Table], "CompiledExpectation"] | None = None
    """Compiles it again on a table of its `needed_columns`, once rows are brought together."""

    @property
    def needed_columns(self) -> tuple[str, ...]:
        return (*self.columns, *self.by, *self.order_by)


def expect_row_count(least: int | None, most: int | None, fix: str = "") -> CompiledExpectation:
    def explain(result: Metrics) -> str:
        rows = result["observed_value"]
        too_few = least is not None and rows < least
        limit = f"at least {least:,}" if too_few else f"at most {most:,}"
        return f"The table has {counted(rows, 'row')}, but must have {limit}. {fix}".strip()

    limits = {"min_value": least, "max_value": most}
    return CompiledExpectation(
        "expect_table_row_count_to_be_between", limits, explain, scope=Scope.ROW_COUNT
    )


def expect_not_null(column: Column, table: Table, fix: str = "") -> CompiledExpectation:
    def explain(result: Metrics) -> str:
        gaps, first = counted(result["unexpected_count"], "gap"), int(column.gaps.argmax())
        return f"'{column.name}' has {gaps}, the first at {table.locate(first)}. {fix}".strip()

    label, values = with_gaps_as_nulls(column)
    return CompiledExpectation(
        "expect_column_values_to_not_be_null",
        {"column": label},
        explain,
        {label: values},
        fault=f"a gap in '{column.name}'",
        columns=(column.name,),
    )


def with_gaps_as_nulls(column: Column) -> tuple[str, pa.Array]:
    """A label, and an array that is null at the gaps: where pandas can hold it, the column."""
    if not column.applies_when and not (
        column.is_opaque or pa.types.is_temporal(column.values.type)
    ):
        return column.name, column.values
    label = f"{column.name} (where it applies)" if column.applies_when else column.name
    return label, pa.array(np.ones(len(column), np.int8), mask=column.gaps)


def expect_unique(key: Sequence[str], table: Table, fix: str = "") -> CompiledExpectation:
    """Expect distinct rows. GX gets a number for each, which is ten times faster than text."""
    columns = [table[name] for name in key]
    codes, complete = np.zeros(len(table), dtype=np.int64), np.ones(len(table), dtype=bool)
    for column in columns:
        own, count = value_codes(column)
        paired = codes * count + own
        codes = paired if column is columns[0] else np.unique(paired, return_inverse=True)[1]
        complete &= ~column.nulls
    names = listed([f"'{column.name}'" for column in columns])

    def explain(result: Metrics) -> str:
        first, second = np.flatnonzero(complete & (codes == result["partial_unexpected_list"][0]))[
            :2
        ]
        return (
            f"{names} must be unique, but {counted(result['unexpected_count'], 'row')} repeat, "
            f"such as {table.locate(first)} and {table.locate(second)}. {fix}"
        ).strip()

    label = f"{names} (numbered)"
    data = {label: pa.array(codes, mask=~complete)}
    return CompiledExpectation(
        "expect_column_values_to_be_unique",
        {"column": label},
        explain,
        data,
        Scope.EQUAL_ROWS,
        fault=f"{names} not unique",
        columns=tuple(column.name for column in columns),
        by=tuple(column.name for column in columns),
        recompile=partial(expect_unique, key, fix=fix),
    )
