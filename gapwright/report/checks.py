"""The suites that Great Expectations ran, in words."""

from dataclasses import dataclass
from typing import Any, Self

from gapwright._utils.phrases import counted, listed

_MOST_LINES = 30
# What the checks call the columns that they make up for GX.
_FILLED = " (is filled)"
_STEADY = ("missing share has risen", "column has changed")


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
        rows = (result.get("result") or {}).get("element_count") or 0
        spared = int((1 - arguments.pop("mostly", 1)) * rows)
        if subject.endswith(_FILLED):
            claim = f"at most {spared:,} of {counted(rows, 'row')} filled"
            return cls(result["success"], subject.removesuffix(_FILLED), claim)
        if subject in _STEADY:
            return cls(result["success"], "Against earlier runs", f"no {subject}")
        claim = _claim(expectation["type"], arguments, subject)
        claim += f", except in up to {spared:,} of {counted(rows, 'row')}" if spared else ""
        return cls(result["success"], subject, claim)


def _claim(expectation: str, arguments: dict[str, Any], subject: str) -> str:
    """
    >>> _claim("expect_table_row_count_to_be_between", {"min_value": 500}, "")
    'row count at least 500'
    """
    what, _, test = expectation.removeprefix("expect_").partition("_to_")
    what = what.removeprefix("column_").removeprefix("table_").replace("_", " ")
    if test == "not_be_null":
        return "no gaps"
    if test == "be_in_set":
        return f"one of {listed(list(map(str, arguments['value_set'])))}"
    if test == "be_between":
        if subject.endswith("(ranked)"):  # GX saw ranks, which would mean nothing to a reader.
            return "values within the limits"
        ends = {"at least": arguments.get("min_value"), "at most": arguments.get("max_value")}
        limits = [
            f"{word} {str(end).removesuffix('.0')}" for word, end in ends.items() if end is not None
        ]
        return f"{what} {' and '.join(limits)}"
    details = [str(value)[:100] for value in arguments.values()]
    return " ".join([what, "should", test.replace("_", " "), *details])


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
