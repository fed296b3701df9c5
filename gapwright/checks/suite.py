"""A suite of expectations about one table, and its result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gapwright._utils.garbage_collector import gc_paused
from gapwright._utils.parallel import map_in_threads
from gapwright.checks.compiled import CompiledExpectation, Metrics, Scope
from gapwright.errors import DataError
from gapwright.table import Rows, Table
from gapwright.table.findings import Finding

ROWS_NAMED = 3
"""How many of a failure's rows are named."""
_MOST_FAILURES_SHOWN = 20

GxResult = dict[str, Any]
"""GX's result for one expectation, as JSON."""


class Verdict(NamedTuple):
    """GX's result for one expectation, and the ids of the failing rows that were asked for."""

    result: GxResult
    row_ids: Rows = np.empty(0, np.intp)


@dataclass(frozen=True)
class Failure:
    """An expectation that was not met."""

    message: str
    detail: str = ""
    """Offending values or GX's own error, which stay on this machine."""
    finding: Finding | None = None
    """The failing rows, if it judges rows: all where the suite `finds_rows`, and else the first."""
    row_count: int = 0
    first_rows: tuple[str, ...] = ()
    """The first of them by key and line, which stay on this machine too."""

    @property
    def full_detail(self) -> str:
        """The offending values, and on a line of their own the first rows."""
        if not (self.finding and self.first_rows):
            return self.detail
        more = self.row_count - len(self.first_rows)
        rows = ", ".join(self.first_rows) + f" and {more:,} more" * bool(more)
        return f"{self.detail}\n{self.finding.reason}: {rows}".lstrip("\n")


@dataclass(frozen=True)
class ValidationResult:
    """The result of one suite."""

    title: str
    severity: str
    results: list[GxResult]
    failures: list[Failure]
    on_fail: str | None = None
    handled: Sequence[Failure] = ()
    """The failures that `on_fail` dealt with, within its limit."""

    @property
    def shown_failures(self) -> list[Failure]:
        return self.failures[:_MOST_FAILURES_SHOWN]

    @property
    def report(self) -> dict[str, Any]:
        """The GX suite and its results, as `validation.json` holds them."""
        configs = [each["expectation_config"] for each in self.results]
        handled = {"on_fail": self.on_fail, "handled": [each.message for each in self.handled]}
        return {
            "name": self.title,
            "severity": self.severity,
            "success": not self.failures,
            "failures": [each.message for each in self.failures],
            **(handled if self.on_fail else {}),
            "suite": {"name": self.title, "expectations": configs},
            "results": self.results,
        }

    def error(self) -> DataError:
        lines = [each.message for each in self.shown_failures]
        if hidden := len(self.failures) - len(lines):
            lines.append(f"{hidden:,} more failures are in validation.json.")
        details = [each.full_detail for each in self.shown_failures if each.full_detail]
        return DataError("\n".join(lines), "\n".join(details))


@dataclass
class Suite:
    """Expectations that were compiled on one table, and are validated together."""

    title: str
    table: Table
    severity: str = "fail"
    finds_rows: bool = False
    """Whether every failing row is wanted, rather than the first few."""
    expectations: list[CompiledExpectation] = field(default_factory=list)

    def add(self, *expectations: CompiledExpectation) -> None:
        self.expectations += expectations

    def add_absent(self, name: str, why: str) -> None:
        """Expect a column that is known to be absent, so that its failure is on record."""
        arguments, scope = {"column": f"{name} (absent)"}, Scope.COLUMN_NAMES
        self.add(
            CompiledExpectation("expect_column_to_exist", arguments, lambda _: why, scope=scope)
        )

    def validate(self) -> ValidationResult:
        return self.summarise(self.expectations, self.evaluate())

    def evaluate(self) -> list[Verdict]:
        with gc_paused():
            from gapwright.checks.gx import validator  # GX takes seconds to import.

        def with_rows(position: int) -> Verdict:
            expectation = self.expectations[position]
            result, rows = validator.evaluate_rows(expectation, position, self.table, self.severity)
            return Verdict(result, self.table.row_ids[rows])

        if self.finds_rows:
            return map_in_threads(with_rows, range(len(self.expectations)), len(self.table))
        results = validator.evaluate(self.expectations, self.table, self.severity)
        verdicts = list(map(Verdict, results))
        failed = [at for at, each in enumerate(results) if not each["success"]]
        for at in failed[:_MOST_FAILURES_SHOWN]:
            if self.expectations[at].fault:
                verdicts[at] = Verdict(results[at], with_rows(at).row_ids[:ROWS_NAMED])
        return verdicts

    def summarise(
        self, expectations: Sequence[CompiledExpectation], verdicts: Sequence[Verdict]
    ) -> ValidationResult:
        pairs = zip(expectations, verdicts, strict=True)
        wanted = None if self.finds_rows else ROWS_NAMED
        failures = [
            _failure(each, result, row_ids[:wanted])
            for each, (result, row_ids) in pairs
            if not result["success"]
        ]
        results = [each.result for each in verdicts]
        return ValidationResult(self.title, self.severity, results, failures)


def _failure(expectation: CompiledExpectation, result: GxResult, row_ids: Rows) -> Failure:
    name, metrics = expectation.type, result["result"]
    if raised := raised_in(result):
        message = f"{name} could not be evaluated. Check that it suits the column."
        return Failure(message, f"{name}: {raised}")
    found = expectation.shows_values and _offending(metrics)
    detail = f"{', '.join(expectation.data) or name}: found {found}" if found else ""
    finding = Finding(expectation.fault, row_ids, expectation.columns) if len(row_ids) else None
    return Failure(
        expectation.explain(metrics), detail, finding, metrics.get("unexpected_count") or 0
    )


def raised_in(result: GxResult) -> str | None:
    """The text of any exception, which GX reports either flat or under the metric that raised."""
    exception_info = result["exception_info"]
    reports = [exception_info] if "raised_exception" in exception_info else exception_info.values()
    return next((each["exception_message"] for each in reports if each["raised_exception"]), None)


def _offending(metrics: Metrics) -> str:
    if examples := metrics.get("partial_unexpected_list"):
        return ", ".join(dict.fromkeys(map(repr, examples)))
    return str(metrics.get("observed_value", ""))[:200]
