"""`at_most`: how much a check may blank or reject before it counts as failed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

from gapwright._utils.phrases import counted, percent
from gapwright._utils.settings import ratio_text
from gapwright.checks.suite import Failure, ValidationResult
from gapwright.table import Field, Schema
from gapwright.table.findings import all_row_ids

DEFAULT_LIMIT = Decimal("0.05")
_FIX = "Check the source for a change, such as of units; or, if this is right, raise at_most."

_Excess = tuple[Sequence[Failure], str]
"""Failures that together pass the limit, and a sentence that says so."""


def held_to_limit(
    result: ValidationResult, on_fail: str, at_most: Decimal | None, table: Schema[Field]
) -> ValidationResult:
    """The result in which only those failures remain that are past the limit, or find no rows."""
    by_row = [each for each in result.failures if each.finding]
    excesses = list((_of_cells if on_fail == "blank" else _of_rows)(by_row, at_most, table))
    past = {id(each) for failures, _ in excesses for each in failures}
    return replace(
        result,
        on_fail=on_fail,
        handled=[each for each in by_row if id(each) not in past],
        failures=[
            *(Failure(f"{sentence} {_FIX}") for _, sentence in excesses),
            *(each for each in result.failures if not each.finding or id(each) in past),
        ],
    )


def _of_rows(
    failures: Sequence[Failure], at_most: Decimal | None, table: Schema[Field]
) -> Iterator[_Excess]:
    count, limit = _row_count(failures), DEFAULT_LIMIT if at_most is None else at_most
    if count > limit * len(table):
        yield (
            failures,
            f"The check would reject too many rows: {_share(count, table, 'row', limit)}",
        )


def _of_cells(
    failures: Sequence[Failure], at_most: Decimal | None, table: Schema[Field]
) -> Iterator[_Excess]:
    by_column = defaultdict(list)
    for failure in failures:
        for name in failure.finding.columns if failure.finding else ():
            by_column[name].append(failure)
    limit = DEFAULT_LIMIT if at_most is None else at_most
    for name, own in by_column.items():
        count, values = _row_count(own), len(table) - table.columns[name].null_count
        start = f"The check would blank too much of '{name}'"
        if count > limit * len(table):
            yield own, f"{start}: {_share(count, table, 'cell', limit)}"
        elif at_most is None and is_most_of(count, values):
            yield own, f"{start}: {count:,} of its {counted(values, 'value')}."


def is_most_of(count: int, values: int) -> bool:
    """Whether most values fail, as all of a sparse column's could within a share of its cells."""
    return count > max(values / 2, 1)


def _row_count(failures: Sequence[Failure]) -> int:
    return len(all_row_ids([each.finding for each in failures if each.finding]))


def _share(count: int, table: Schema[Field], noun: str, limit: Decimal) -> str:
    return (
        f"{percent(count, len(table))} ({count:,} of {counted(len(table), noun)}), where at_most "
        f"is {ratio_text(limit)}."
    )
