"""Summaries of Great Expectations' validation results, for the report."""

from dataclasses import dataclass
from typing import Any, Self

from gapwright._utils.phrases import counted, listed
from gapwright.checks import ValidationResult

_MAX_LINES = 30
# The names of the derived columns that the checks give to GX.
_FILLED_SUFFIX = " (is filled)"
_STUCK_SUFFIX = " (equal in a row)"
_DRIFT_COLUMNS = ("missing share has risen", "column has changed")


@dataclass(frozen=True)
class ExpectationSummary:
    """One expectation in words: whether it was met, what it tested, and what it asked."""

    success: bool
    target: str
    description: str

    @classmethod
    def of(cls, result: dict[str, Any]) -> Self:
        """Summarise one result of a validation."""
        expectation = result["expectation_config"]
        arguments = dict(expectation["kwargs"])
        arguments.pop("batch_id", None)
        target = str(arguments.pop("column", "The table"))
        rows = (result.get("result") or {}).get("element_count") or 0
        tolerated = int((1 - arguments.pop("mostly", 1)) * rows)
        if target.endswith(_FILLED_SUFFIX):
            description = f"at most {tolerated:,} of {counted(rows, 'row')} filled"
            return cls(result["success"], target.removesuffix(_FILLED_SUFFIX), description)
        if target.endswith(_STUCK_SUFFIX):
            description = (
                f"at most {counted(int(arguments['max_value']), 'equal reading')} in a row"
            )
            return cls(result["success"], target.removesuffix(_STUCK_SUFFIX), description)
        if target in _DRIFT_COLUMNS:
            return cls(result["success"], "Against earlier runs", f"no {target}")
        description = _describe(expectation["type"], arguments, target)
        description += (
            f", except in up to {tolerated:,} of {counted(rows, 'row')}" if tolerated else ""
        )
        return cls(result["success"], target, description)


def _describe(expectation: str, arguments: dict[str, Any], target: str) -> str:
    """Put an expectation's type and arguments into words.

    >>> _describe("expect_table_row_count_to_be_between", {"min_value": 500}, "")
    'row count at least 500'
    """
    metric, _, test = expectation.removeprefix("expect_").partition("_to_")
    metric = metric.removeprefix("column_").removeprefix("table_").replace("_", " ")
    if test == "not_be_null":
        return "no gaps"
    if test == "be_in_set":
        return f"one of {listed(list(map(str, arguments['value_set'])))}"
    if test == "be_between":
        if target.endswith("(ranked)"):  # GX saw ranks, which would mean nothing to a reader.
            return "values within the limits"
        ends = {"at least": arguments.get("min_value"), "at most": arguments.get("max_value")}
        limits = [
            f"{word} {str(end).removesuffix('.0')}" for word, end in ends.items() if end is not None
        ]
        return f"{metric} {' and '.join(limits)}"
    details = [str(value)[:100] for value in arguments.values()]
    return " ".join([metric, "should", test.replace("_", " "), *details])


class SuiteSummary:
    """One validation: its status, its counts, and its first expectations, failures first."""

    def __init__(self, validation: ValidationResult) -> None:
        failed_first = sorted(validation.results, key=lambda result: bool(result["success"]))
        self.title = validation.title
        self.status = "passed"
        if validation.failures:
            self.status = "warned" if validation.severity == "warn" else "failed"
        self.handled = 0 if validation.failures else len(validation.handled)
        self.badge = f"{validation.on_fail}ed" if self.handled else self.status
        self.met = sum(bool(result["success"]) for result in failed_first)
        self.total = len(failed_first)
        self.failures = [
            line
            for each in validation.failures[:_MAX_LINES]
            for line in (each.message, *each.full_detail.splitlines())
        ]
        self.expectations = [ExpectationSummary.of(each) for each in failed_first[:_MAX_LINES]]
