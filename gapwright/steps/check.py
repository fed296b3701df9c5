"""The `check` step."""

from collections.abc import Iterator
from functools import partial
from typing import Literal, Self

from pydantic import NonNegativeInt, model_validator

from gapwright._utils.phrases import listed
from gapwright._utils.settings import Settings
from gapwright.checks import ColumnTests, Expectation, Suite, row_count_claim
from gapwright.checks.claims import Claim
from gapwright.checks.drift import MissingDrift, changed_columns, steady_claim
from gapwright.steps.base import Context
from gapwright.steps.drop_columns import BY_NAME
from gapwright.table import Selector, Table
from gapwright.table.selectors import no_such_column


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


class Check(Settings):
    """Test the table as it stands at this step, in Great Expectations."""

    rows: RowCount | None = None
    columns: dict[Selector, ColumnTests] = {}
    expect: tuple[Expectation, ...] = ()
    """Any Great Expectations expectation, as its `type` and its arguments."""
    missing_drift: MissingDrift | None = None
    same_columns: bool = False
    """Whether the source must have the names and types that it had in the last successful run."""
    severity: Literal["fail", "warn"] = "fail"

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
        return f"check: {listed(self._subjects, most=4)}"

    def operations(self) -> list[Self]:
        return [self]

    def fit(self, table: Table, context: Context) -> None:
        """A check's limits are configured, not learned."""

    def apply(self, learned: None, table: Table, context: Context) -> Table:
        title, dropped = context.titled(self.title), context.journal.dropped_columns
        build = partial(self._suite, title, dropped, list(self._history_claims(context)))
        context.journal.note_verdict(context.engine.validate(build, table))
        return table

    def _suite(
        self, title: str, dropped: dict[str, str], first: list[Claim], table: Table
    ) -> Suite:
        suite = Suite(title, table, self.severity)
        suite.add(*first)
        if self.rows:
            suite.add(row_count_claim(self.rows.min, self.rows.max))
        for selector in self.columns:
            if not selector.select(table):
                suite.add_absent(selector, _why_absent(selector, table, dropped))
        for name, tests in self._tests_by_column(table):
            suite.add(*tests.claims(table.columns[name], table))
        for expectation in self.expect:
            absent = [name for name in expectation.column_names() if table.find(name) is None]
            if absent:
                suite.add_absent(absent[0], _why_absent(Selector(absent[0]), table, dropped))
            else:
                suite.add(expectation.claim(table))
        return suite

    def _history_claims(self, context: Context) -> Iterator[Claim]:
        """These are about the source as it was read, so that no earlier fill can hide a drift."""
        baseline, journal = context.baseline, context.journal
        if not (self.missing_drift or self.same_columns):
            return
        if baseline is None or not baseline.earlier:
            journal.notes.append("There is no baseline of earlier runs, so drift was not checked.")
            return
        unwanted = [name for name, why in journal.dropped_columns.items() if why == BY_NAME]
        if self.missing_drift and baseline.today.rows:
            rises, falls = self.missing_drift.moves(baseline, unwanted)
            journal.warnings += falls
            yield steady_claim("missing share has risen", rises, baseline)
        if self.same_columns:
            changes = {name: how for name, how in changed_columns(baseline) if name not in unwanted}
            yield steady_claim("column has changed", changes, baseline)

    def _tests_by_column(self, table: Table) -> Iterator[tuple[str, ColumnTests]]:
        """Test by test, a column's own entry wins, and then the first pattern."""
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
    if reason := dropped.get(table.origin.resolve(selector) or ""):
        return f"'{selector}' cannot be checked, because it was dropped ({reason})."
    return no_such_column(selector, table.origin)
