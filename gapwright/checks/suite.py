"""A suite of expectations about one table, and its result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from gapwright._utils.garbage_collector import gc_paused
from gapwright.checks.compiled import CompiledExpectation, Metrics, Scope
from gapwright.errors import DataError
from gapwright.table import Rows, Table

_MOST_FAILURES_SHOWN = 20

GxResult = dict[str, Any]
"""GX's result for one expectation, as JSON."""


@dataclass(frozen=True)
class Failure:
    """An expectation that was not met."""

    message: str
    detail: str
    """Offending values or GX's own error, which stay on this machine."""
    row_ids: Callable[[], Rows] | None
    """Asks GX for the failing rows, ascending. None if the expectation does not judge rows."""


@dataclass(frozen=True)
class ValidationResult:
    """The result of one suite."""

    severity: str
    failures: list[Failure]
    report: dict[str, Any]
    """The GX suite and its results, as `validation.json` holds them."""

    def error(self) -> DataError:
        lines = [each.message for each in self.failures[:_MOST_FAILURES_SHOWN]]
        if hidden := len(self.failures) - len(lines):
            lines.append(f"{hidden:,} more failures are in validation.json.")
        details = [each.detail for each in self.failures if each.detail]
        return DataError("\n".join(lines), "\n".join(details[:_MOST_FAILURES_SHOWN]))


@dataclass
class Suite:
    """Expectations that were compiled on one table, and are validated together."""

    title: str
    table: Table
    severity: str = "fail"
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
        return self.summarise(self.expectations, self.evaluate(), self.failing_rows)

    def evaluate(self) -> list[GxResult]:
        with gc_paused():
            from gapwright.checks.gx import validator  # GX takes seconds to import.

        return validator.evaluate(self.expectations, self.table, self.severity)

    def failing_rows(self, position: int) -> Rows:
        """The ids of the rows that fail one of the expectations."""
        from gapwright.checks.gx import validator

        return self.table.row_ids[
            validator.unexpected_rows(self.expectations[position], self.table)
        ]

    def summarise(
        self,
        expectations: Sequence[CompiledExpectation],
        results: list[GxResult],
        failing_rows: Callable[[int], Rows],
    ) -> ValidationResult:
        failures = [
            _failure(expectation, result, partial(failing_rows, position))
            for position, (expectation, result) in enumerate(
                zip(expectations, results, strict=True)
            )
            if not result["success"]
        ]
        configs = [each["expectation_config"] for each in results]
        report = {
            "name": self.title,
            "severity": self.severity,
            "success": not failures,
            "failures": [each.message for each in failures],
            "suite": {"name": self.title, "expectations": configs},
            "results": results,
        }
        return ValidationResult(self.severity, failures, report)


def _failure(
    expectation: CompiledExpectation, result: GxResult, rows: Callable[[], Rows]
) -> Failure:
    name, metrics = expectation.type, result["result"]
    if raised := raised_in(result):
        message = f"{name} could not be evaluated. Check that it suits the column."
        return Failure(message, f"{name}: {raised}", None)
    found = expectation.shows_values and _offending(metrics)
    detail = f"{', '.join(expectation.data) or name}: found {found}" if found else ""
    judges_rows = "unexpected_count" in metrics and expectation.scope is not Scope.OWN_FIGURES
    return Failure(expectation.explain(metrics), detail, rows if judges_rows else None)


def raised_in(result: GxResult) -> str | None:
    """The text of any exception, which GX reports either flat or under the metric that raised."""
    exception_info = result["exception_info"]
    reports = [exception_info] if "raised_exception" in exception_info else exception_info.values()
    return next((each["exception_message"] for each in reports if each["raised_exception"]), None)


def _offending(metrics: Metrics) -> str:
    if examples := metrics.get("partial_unexpected_list"):
        return ", ".join(dict.fromkeys(map(repr, examples)))
    return str(metrics.get("observed_value", ""))[:200]
