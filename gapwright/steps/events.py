"""What steps report as they work. A run's record, fills and report are read from these."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from gapwright.checks import ValidationResult
from gapwright.checks.suite import ROWS_NAMED
from gapwright.table import Rows
from gapwright.table.findings import Finding, all_row_ids


class Event:
    """Something that a step did or found."""


@dataclass(frozen=True)
class Noted(Event):
    """A remark. It reaches Prefect, so it holds names, counts and limits, and no cell."""

    text: str


@dataclass(frozen=True)
class Warned(Event):
    """Something to look into, which did not stop the run. Like a note, it holds no cell."""

    text: str
    detail: str = ""
    """Cells and keys, which stay on this machine."""


@dataclass(frozen=True)
class ColumnsDropped(Event):
    """Columns left the table."""

    reasons: dict[str, str]


@dataclass(frozen=True)
class MethodsAssigned(Event):
    """A rule took columns: for each, the methods of its chain that can fill it."""

    methods: dict[str, list[str]]


@dataclass(frozen=True)
class MethodFitted(Event):
    """What a method says of its fit, by column."""

    method: str
    findings: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Validated(Event):
    """A suite was run, whether or not it passed."""

    result: ValidationResult


@dataclass(frozen=True)
class RowEvent(Event):
    """An event with a line for each row or cell. An engine may keep those out of memory."""

    lines: Callable[[], Iterable[pa.Table]]


class Change(StrEnum):
    """What became of a cell or a row, apart from filling."""

    BLANKED = "blanked"
    RELABELLED = "relabelled"
    DECLARED_MISSING = "declared missing"
    """A value under `missing` was read as a gap."""
    REJECTED = "rejected"
    DUPLICATE = "duplicate"
    DROPPED = "dropped"
    SUPERSEDED = "superseded"
    """An upsert did not write the row, since the output has it in a version that is no older."""

    @property
    def unit(self) -> str:
        """What it befalls: a `cell` or a `row`."""
        of_cells = (Change.BLANKED, Change.RELABELLED, Change.DECLARED_MISSING)
        return "cell" if self in of_cells else "row"


@dataclass(frozen=True)
class Tally:
    """How many cells or rows were changed for one reason."""

    count: int
    first: Finding
    """The reason, with the first few of its rows."""


@dataclass(frozen=True)
class Changed(RowEvent):
    """Cells or rows were changed. One that was for several reasons is in the tally of each."""

    change: Change
    count: int
    tallies: list[Tally]


@dataclass(frozen=True)
class RowsRemoved(Changed):
    """Rows left the table. The lines have each one's id as `row`, and its `reason`."""


@dataclass(frozen=True)
class CellsChanged(Changed):
    """Cells of one column were blanked or relabelled. The lines are `changes.parquet`'s."""

    column: str


@dataclass(frozen=True)
class CellsFilled(RowEvent):
    """One method filled cells, which are counted by column. The lines are `fills.parquet`'s."""

    filled: dict[str, int]
    fallbacks: dict[str, int]
    clipped: dict[str, int]


AnyEvent = TypeVar("AnyEvent", bound=Event)


def events_of(kind: type[AnyEvent], events: Iterable[Event]) -> Iterator[AnyEvent]:
    return (event for event in events if isinstance(event, kind))


def dropped_columns(events: Iterable[Event]) -> dict[str, str]:
    """Each column that was dropped, with the reason."""
    drops = events_of(ColumnsDropped, events)
    return {name: why for each in drops for name, why in each.reasons.items()}


def tallies_by_change(events: Iterable[Event]) -> dict[Change, list[Tally]]:
    """One tally for each reason, over all partitions and steps, the largest first."""
    found: dict[Change, dict[str, list[Tally]]] = {change: {} for change in Change}
    for event in events_of(Changed, events):
        for tally in event.tallies:
            found[event.change].setdefault(tally.first.reason, []).append(tally)
    return {
        change: sorted(map(_added_up, own.values()), key=lambda t: (-t.count, t.first.reason))
        for change, own in found.items()
        if own
    }


def _added_up(tallies: list[Tally]) -> Tally:
    firsts = [each.first for each in tallies]
    columns = tuple(dict.fromkeys(name for each in firsts for name in each.columns))
    first = Finding(firsts[0].reason, all_row_ids(firsts)[:ROWS_NAMED], columns)
    return Tally(sum(each.count for each in tallies), first)


def blanked_rows(events: Iterable[Event]) -> dict[str, Rows]:
    """By column, the ids of the rows in which a cell is on record as blanked, ascending."""
    found: dict[str, list[Rows]] = {}
    for event in events_of(CellsChanged, events):
        if event.change is Change.BLANKED:
            found.setdefault(event.column, []).extend(
                each["row"].to_numpy() for each in event.lines()
            )
    return {name: np.sort(np.concatenate(rows)) for name, rows in found.items()}


def findings_by_column(events: Iterable[Event]) -> dict[str, dict[str, Any]]:
    """For each column, by method, what is worth knowing about the fit."""
    found: dict[str, dict[str, Any]] = {}
    for event in events_of(MethodFitted, events):
        for column, findings in event.findings.items():
            found.setdefault(column, {})[event.method] = findings
    return found
