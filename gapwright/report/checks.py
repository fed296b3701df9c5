"""The suites that Great Expectations ran, in words."""

from dataclasses import dataclass
from typing import Any, Self

from gapwright.phrases import listed, percent

_MOST_LINES = 30


@dataclass(frozen=True)
class Outcome:
    held: bool
    subject: str
    claim: str

    @classmethod
    def of(cls, result: dict[str, Any]) -> Self:
        expectation = result["expectation_config"]
        arguments = dict(expectation["kwargs"])
        arguments.pop("batch_id", None)
        subject = str(arguments.pop("column", "The table"))
        return cls(result["success"], subject, _claim(expectation["type"], arguments, subject))


def _claim(expectation: str, arguments: dict[str, Any], subject: str) -> str:
    """
    >>> _claim("expect_table_row_count_to_be_between", {"min_value": 500}, "")
    'row count at least 500'
    """
    what, _, test = expectation.removeprefix("expect_").partition("_to_")
    what = what.removeprefix("table_").removeprefix("column_").replace("_", " ")
    slack = 1 - arguments.get("mostly", 1)
    but = f", but for up to {percent(slack)} of the rows" if slack else ""
    if test == "not_be_null":
        return f"no gaps{but}"
    if test == "be_in_set":
        allowed = arguments["value_set"]
        return (
            "never" if allowed == [False] else f"one of {listed(list(map(str, allowed)))}"
        ) + but
    if test == "be_between":
        if subject.endswith("(ranked)"):  # GX saw ranks, which would mean nothing to a reader.
            return "values within the limits"
        ends = {"at least": arguments.get("min_value"), "at most": arguments.get("max_value")}
        limits = [
            f"{word} {str(end).removesuffix('.0')}" for word, end in ends.items() if end is not None
        ]
        return f"{what} {' and '.join(limits)}{but}"
    details = [str(value)[:100] for key, value in arguments.items() if key != "mostly"]
    return " ".join([what, "should", test.replace("_", " "), *details]) + but


@dataclass(frozen=True)
class SuiteResult:
    title: str
    verdict: str
    """passed, warned or failed."""
    held: int
    total: int
    failures: list[str]
    outcomes: list[Outcome]
    """A few, those that failed first."""

    @classmethod
    def of(cls, validation: dict[str, Any]) -> Self:
        results = sorted(validation["results"], key=lambda result: bool(result["success"]))
        failing = "warned" if validation["severity"] == "warn" else "failed"
        return cls(
            validation["name"],
            "passed" if validation["success"] else failing,
            sum(bool(result["success"]) for result in results),
            len(results),
            validation["failures"][:_MOST_LINES],
            [Outcome.of(result) for result in results[:_MOST_LINES]],
        )
