"""What steps report as they work. A run's record, fills and report are read from these."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import pyarrow as pa

from gapwright.checks import ValidationResult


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


@dataclass(frozen=True)
class RowsDropped(RowEvent):
    """Rows left the table. The lines have their ids, under `row`."""

    count: int
    reason: str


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


def findings_by_column(events: Iterable[Event]) -> dict[str, dict[str, Any]]:
    """For each column, by method, what is worth knowing about the fit."""
    found: dict[str, dict[str, Any]] = {}
    for event in events_of(MethodFitted, events):
        for column, findings in event.findings.items():
            found.setdefault(column, {})[event.method] = findings
    return found
