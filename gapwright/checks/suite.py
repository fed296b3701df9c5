"""A list of claims about one table, and the verdict on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gapwright._utils.startup import collector_paused
from gapwright.checks.claims import Claim, Scope
from gapwright.errors import DataError
from gapwright.table import Table

_MOST_FAILURES_SHOWN = 20

Outcome = dict[str, Any]
"""GX's result for one claim."""


@dataclass(frozen=True)
class Verdict:
    title: str
    severity: str
    failures: list[str]
    details: list[str]
    """Offending values and GX's own errors, which stay on this machine."""
    report: dict[str, Any]
    """The GX suite and its results."""

    def error(self) -> DataError:
        lines = self.failures[:_MOST_FAILURES_SHOWN]
        if hidden := len(self.failures) - len(lines):
            lines.append(f"{hidden:,} more failures are in validation.json.")
        return DataError("\n".join(lines), "\n".join(self.details[:_MOST_FAILURES_SHOWN]))


class Suite:
    def __init__(self, title: str, table: Table, severity: str = "fail") -> None:
        self._title, self._table, self.severity = title, table, severity
        self.claims: list[Claim] = []

    def add(self, *claims: Claim) -> None:
        self.claims += claims

    def add_absent(self, name: str, why: str) -> None:
        """Claim that a column exists, which is known not to."""
        arguments = {"column": f"{name} (absent)"}
        self.add(
            Claim("expect_column_to_exist", arguments, lambda _: why, scope=Scope.COLUMN_NAMES)
        )

    def validate(self) -> Verdict:
        return self.verdict(self.claims, self.outcomes(self.claims))

    def outcomes(self, claims: Sequence[Claim]) -> list[Outcome]:
        with collector_paused():
            from gapwright.checks.gx import run_claims  # GX takes seconds to import.

        return run_claims(claims, self._table, self.severity)

    def verdict(self, claims: Sequence[Claim], outcomes: list[Outcome]) -> Verdict:
        failures, details = [], []
        for claim, outcome in zip(claims, outcomes, strict=True):
            if outcome["success"]:
                continue
            if raised := raised_in(outcome):
                failures.append(
                    f"{claim.type} could not be evaluated. Check that it suits the column."
                )
                details.append(f"{claim.type}: {raised}")
                continue
            failures.append(claim.explain(outcome["result"]))
            if claim.shows_values and (found := _offending(outcome["result"])):
                details.append(f"{', '.join(claim.data) or claim.type}: found {found}")
        report = {
            "name": self._title,
            "severity": self.severity,
            "success": not failures,
            "failures": failures,
            "suite": {
                "name": self._title,
                "expectations": [each["expectation_config"] for each in outcomes],
            },
            "results": outcomes,
        }
        return Verdict(self._title, self.severity, failures, details, report)


def raised_in(outcome: Outcome) -> str | None:
    """GX reports an exception either flat or under the metric that raised it."""
    exception_info = outcome["exception_info"]
    reports = [exception_info] if "raised_exception" in exception_info else exception_info.values()
    return next((each["exception_message"] for each in reports if each["raised_exception"]), None)


def _offending(result: dict[str, Any]) -> str:
    if examples := result.get("partial_unexpected_list"):
        return ", ".join(dict.fromkeys(map(repr, examples)))
    return str(result.get("observed_value", ""))[:200]
