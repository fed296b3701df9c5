"""The final gate, which every table passes before it is published."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from gapwright._utils.phrases import as_yaml
from gapwright.checks.compiled import (
    CompiledExpectation,
    Scope,
    expect_not_null,
    expect_row_count,
    expect_unique,
)
from gapwright.checks.suite import Suite
from gapwright.table import Column, Field, Schema, Table
from gapwright.table.column import ORDERED

_MOST_SINGLE_EXPECTATIONS = 100


@dataclass(frozen=True)
class FinalGate:
    """The last check: some rows, some columns, a unique key, and no gap except under `keep`."""

    title: str
    key: list[str]
    may_be_empty: bool
    singly: list[str]
    together: list[str]
    """The columns of a wide table that share one expectation, since each takes GX milliseconds."""

    @classmethod
    def of(cls, table: Schema[Field], title: str, key: Sequence[str], may_be_empty: bool) -> Self:
        key = [table[name].name for name in key]
        gated = [each for each in table if each.methods[-1:] != ("keep",) or each.name in key]
        suspects_first = [each.name for each in sorted(gated, key=lambda each: not each.gap_count)]
        together = set(suspects_first[_MOST_SINGLE_EXPECTATIONS:])
        singly = [each.name for each in gated if each.name not in together]
        return cls(title, key, may_be_empty, singly, sorted(together))

    def suite(self, table: Table) -> Suite:
        suite = Suite(self.title, table)
        if not self.may_be_empty:
            fix = "Check the source, or allow this with the step `check: {rows: {min: 0}}`."
            suite.add(expect_row_count(1, None, fix))
        suite.add(
            CompiledExpectation(
                "expect_table_column_count_to_be_between",
                {"min_value": 1},
                lambda _: "Every column was dropped. Check the source, or loosen drop_columns.",
                scope=Scope.COLUMN_NAMES,
            )
        )
        for name in self.singly:
            column = table.columns[name]
            fix = (
                "Every row needs its key. Check the source."
                if name in self.key
                else _how_to_cover(column)
            )
            suite.add(expect_not_null(column, table, fix))
        if self.together:
            suite.add(self._expect_complete_rows(table))
        if self.key:
            suite.add(expect_unique(self.key, table, "Remove the repeats, or add a column to key."))
        return suite

    def _expect_complete_rows(self, table: Table) -> CompiledExpectation:
        gaps = np.zeros(len(table), dtype=bool)
        for name in self.together:
            gaps |= table.columns[name].gaps
        label = f"the other {len(self.together):,} columns"
        return CompiledExpectation(
            "expect_column_values_to_not_be_null",
            {"column": label},
            lambda _: f"Some of {label} have gaps too.",
            {label: pa.array(np.ones(len(table), np.int8), mask=gaps)},
        )


def _how_to_cover(column: Column) -> str:
    if column.is_never_invented or column.is_untyped:
        method = "keep"
    else:
        method = "median" if column.kind in ORDERED else "mode"
    name = as_yaml(column.name)
    if not column.methods:
        return f"No rule covers it. Under impute, add `{name}: {method}`."
    fallback = "keep" if method in column.methods else method
    tried = " and ".join(column.methods)
    why = ", and no fill may be a value that means missing" * bool(column.sentinels)
    return f"{tried} could not fill them all{why}. Add a fallback: `{name}: [..., {fallback}]`."
