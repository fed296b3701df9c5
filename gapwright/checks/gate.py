"""The final gate, which every table passes before it is published."""

from collections.abc import Sequence

from gapwright.checks.claims import Claim, Scope, not_null_claim, row_count_claim, unique_claim
from gapwright.checks.suite import Suite
from gapwright.phrases import as_yaml
from gapwright.table import Column, Table
from gapwright.table.column import FREE_FORM, ORDERED


def final_gate(title: str, table: Table, key: Sequence[str], may_be_empty: bool) -> Suite:
    """Some rows, some columns, a unique key, and no gap except under `keep`."""
    suite = Suite(title, table)
    if not may_be_empty:
        fix = "Check the source, or allow this with the step `check: {rows: {min: 0}}`."
        suite.add(row_count_claim(1, None, fix))
    suite.add(
        Claim(
            "expect_table_column_count_to_be_between",
            {"min_value": 1},
            lambda _: "Every column was dropped. Check the source, or loosen drop_columns.",
            scope=Scope.COLUMN_NAMES,
        )
    )
    key_columns = [table[name] for name in key]
    for column in table:
        if column in key_columns:
            suite.add(not_null_claim(column, table, "Every row needs its key. Check the source."))
        elif column.methods[-1:] != ("keep",):
            suite.add(not_null_claim(column, table, _how_to_cover(column)))
    if key_columns:
        suite.add(unique_claim(key_columns, table, "Remove the repeats, or add a column to key."))
    return suite


def _how_to_cover(column: Column) -> str:
    if column.kind in FREE_FORM or column.is_untyped:
        method = "keep"
    else:
        method = "median" if column.kind in ORDERED else "mode"
    name = as_yaml(column.name)
    if not column.methods:
        return f"No rule covers it. Under impute, add `{name}: {method}`."
    fallback = "keep" if method in column.methods else method
    tried = " and ".join(column.methods)
    return f"{tried} could not fill them all. Add a fallback: `{name}: [..., {fallback}]`."
