"""The `check` step."""

from collections.abc import Iterator
from functools import partial
from typing import Literal, Self

from pydantic import NonNegativeInt, model_validator

from gapwright._utils.phrases import listed
from gapwright._utils.settings import Ratio, Settings
from gapwright.checks import ColumnTests, Expectation, Suite
from gapwright.checks.compiled import CompiledExpectation, expect_row_count
from gapwright.checks.drift import (
    Baseline,
    MissingDrift,
    Snapshot,
    changed_columns,
    expect_no_change,
)
from gapwright.checks.limits import held_to_limit
from gapwright.steps.base import Context, Step
from gapwright.steps.drop_columns import dropped_by_name
from gapwright.steps.events import Change, Noted, Warned, dropped_columns
from gapwright.steps.partitioned_table import PartitionedTable
from gapwright.steps.retyping import retyped
from gapwright.table import Selector, Table
from gapwright.table.selectors import no_such_column
from gapwright.table.series import Series

_NO_BASELINE = "There is no baseline of earlier runs, so drift was not checked."


class RowCount(Settings):
    """Limits on the number of rows."""

    min: NonNegativeInt | None = None
    """0 also lets an empty table through the final gate."""
    max: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("Give min, max or both.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max. Swap them.")
        return self


class Check(Step):
    """Test the table as it stands at this step, in Great Expectations."""

    name = "check"

    rows: RowCount | None = None
    columns: dict[Selector, ColumnTests] = {}
    expect: tuple[Expectation, ...] = ()
    """Any Great Expectations expectation, as its `type` and its arguments."""
    missing_drift: MissingDrift | None = None
    same_columns: bool = False
    """Whether the source must have the names and types that it had in the last successful run."""
    severity: Literal["fail", "warn"] = "fail"
    on_fail: Literal["blank", "reject"] | None = None
    """Turn the failing cells into gaps, or set the failing rows aside, and go on."""
    at_most: Ratio | None = None
    """The share of a column's cells, or of the rows, past which `severity` applies: 5% if unset."""

    @model_validator(mode="after")
    def _can_act_on_failures(self) -> Self:
        if not self.on_fail:
            if self.at_most is not None:
                raise ValueError("at_most limits on_fail. Add `on_fail: blank` or `reject`.")
            return self
        tests = {test for each in self.columns.values() for test in each.stated()}
        of_whole = [
            *(key for key in ("rows", "missing_drift", "same_columns") if getattr(self, key)),
            *sorted(tests & {"missing_at_most", "filled_at_most"}),
            *(each.type for each in self.expect if not each.judges_rows),
        ]
        if of_whole:
            raise ValueError(
                f"{of_whole[0]} judges no single cell or row, so on_fail has nothing to "
                f"{self.on_fail}. Move it to a check of its own."
            )
        if any("mostly" in each.arguments for each in self.expect):
            raise ValueError("With on_fail, at_most takes the place of mostly. Remove mostly.")
        if self.on_fail == "blank" and any(each.not_null for each in self.columns.values()):
            raise ValueError(
                "A gap cannot be blanked. Move not_null to a check with `on_fail: reject`."
            )
        return self

    @property
    def only_checks(self) -> bool:  # type: ignore[override]
        return self.on_fail is None

    @property
    def drops_rows(self) -> bool:  # type: ignore[override]
        return self.on_fail == "reject"

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not self._subjects:
            raise ValueError(
                "Say what to check, with rows, columns, expect, missing_drift or same_columns."
            )
        return self

    @property
    def _subjects(self) -> list[str]:
        stated = [key for key in ("missing_drift", "same_columns", "rows") if getattr(self, key)]
        return [*stated, *self.columns, *(each.type for each in self.expect)]

    @property
    def title(self) -> str:
        verb = f"check and {self.on_fail}" if self.on_fail else "check"
        return f"{verb}: {listed(self._subjects, most=4)}"

    def apply(self, learned: None, table: PartitionedTable, context: Context) -> PartitionedTable:
        title, dropped = context.titled(self.title), dropped_columns(context.events)
        drift = list(self._drift_expectations(context, dropped))
        result = table.validate(partial(self._suite, title, dropped, drift, context.series))
        if not self.on_fail:
            context.conclude(result)
            return table
        context.conclude(held_to_limit(result, self.on_fail, self.at_most, table))
        findings = [each.finding for each in result.failures if each.finding]
        if self.on_fail == "blank":
            table = table.blank_cells(findings, context.key, context.events)
        else:
            table = table.remove_rows(Change.REJECTED, findings, context.events)
        return retyped(table, context.source) if findings else table

    def _suite(
        self,
        title: str,
        dropped: dict[str, str],
        first: list[CompiledExpectation],
        series: Series | None,
        table: Table,
    ) -> Suite:
        suite = Suite(title, table, self.severity, finds_rows=bool(self.on_fail))
        suite.add(*first)
        if self.rows:
            suite.add(expect_row_count(self.rows.min, self.rows.max))
        for selector in self.columns:
            if not selector.select(table):
                suite.add_absent(selector, _why_absent(selector, table, dropped))
        for name, tests in self._tests_by_column(table):
            suite.add(*tests.compile(table.columns[name], table, series))
        for expectation in self.expect:
            absent = [name for name in expectation.column_names() if table.find(name) is None]
            if absent:
                suite.add_absent(absent[0], _why_absent(Selector(absent[0]), table, dropped))
            else:
                suite.add(expectation.compile(table))
        return suite

    def _drift_expectations(
        self, context: Context, dropped: dict[str, str]
    ) -> Iterator[CompiledExpectation]:
        """Those about the source as it was read, so that no earlier fill can hide a drift."""
        if not (self.missing_drift or self.same_columns):
            return
        if not context.baseline:
            context.events.append(Noted(_NO_BASELINE))
            return
        source = context.source
        types = {column.name: column.kind.value for column in source}
        today = Snapshot(len(source), source.gaps_as_read(), types, list(dropped))
        baseline = Baseline(today, context.baseline)
        unwanted = dropped_by_name(context.events)
        if self.missing_drift and today.rows:
            rises, falls = self.missing_drift.moves(baseline, unwanted)
            context.events.extend(map(Warned, falls))
            yield expect_no_change("missing share has risen", rises, baseline)
        if self.same_columns:
            changes = {name: how for name, how in changed_columns(baseline) if name not in unwanted}
            yield expect_no_change("column has changed", changes, baseline)

    def _tests_by_column(self, table: Table) -> Iterator[tuple[str, ColumnTests]]:
        """Each column's tests. For each test its own entry wins, and then the first pattern."""
        taken: set[tuple[str, str]] = set()
        for selector in sorted(self.columns, key=lambda each: each.is_pattern(table)):
            tests = self.columns[selector]
            for column in selector.select(table):
                wanted = {test for test in tests.stated() if (column.name, test) not in taken}
                taken |= {(column.name, test) for test in wanted}
                yield column.name, tests.only(wanted)


def _why_absent(selector: Selector, table: Table, dropped: dict[str, str]) -> str:
    if selector.is_pattern(table):
        return f"No column matches '{selector}', so nothing was checked. Correct the pattern."
    if reason := dropped.get(table.header.resolve(selector) or ""):
        return f"'{selector}' cannot be checked, because it was dropped ({reason})."
    return no_such_column(selector, table.header)
