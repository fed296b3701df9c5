"""The one loop over steps: for a run, for `Imputer` and for `compare`.

It takes a table and returns one, and knows of no source file, output or run folder.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa

from gapwright._utils.memory import release_freed_memory
from gapwright.checks import FinalGate
from gapwright.checks.drift import Snapshot
from gapwright.checks.unchanged import verify_observed_cells
from gapwright.config import Config
from gapwright.engines import InMemoryTable
from gapwright.errors import ConfigError, DataError
from gapwright.methods import RandomStream
from gapwright.steps import Context, Event, PartitionedTable, Step
from gapwright.steps.base import refuse_unknown_columns
from gapwright.steps.events import RowsRemoved, blanked_rows, dropped_columns, events_of
from gapwright.steps.indicators import AddIndicators
from gapwright.steps.reading_changes import record_reading
from gapwright.table import Column, Kind, Table
from gapwright.table.series import Series
from gapwright.table.table import concatenate

FINAL_GATE = "final gate"
StepCaller = Callable[[str, Callable[[], None]], None]
"""Is given each step's title and its work, and calls that: as a Prefect task, for instance."""


@dataclass
class Pipeline:
    """Steps, and what one pass of a table through them has done so far."""

    steps: Sequence[Step]
    seed: int = 0
    key: tuple[str, ...] = ()
    structural: tuple[str, ...] = ()
    imputations: int | None = None
    allows_no_rows: bool = False
    series: Series | None = None
    for_reuse: bool = False
    """Whether to learn for rows that are yet to come, and keep that in `learned`."""
    stored: list[list[Any]] | None = None
    """A model's `learned`, which is applied in place of fitting."""
    baseline: Sequence[Snapshot] = ()
    progress: Callable[[str], None] = lambda _: None

    source: PartitionedTable = field(init=False)
    tables: list[PartitionedTable] = field(init=False, default_factory=list)
    """The table as the steps have left it; with `imputations`, one for each until the gate."""
    events: list[Event] = field(init=False, default_factory=list)
    learned: list[list[Any]] = field(init=False, default_factory=list)
    """For each step that learns, what each of its operations learned."""

    @classmethod
    def of(cls, config: Config) -> Self:
        steps = [*config.steps, *[AddIndicators()] * config.indicators]
        return cls(
            steps,
            config.seed,
            config.key,
            config.structural_columns,
            config.imputations,
            config.allows_no_rows,
            config.series,
        )

    @property
    def titles(self) -> Iterator[str]:
        """Those of the steps, with a number on any that repeats."""
        seen: Counter[str] = Counter()
        for title in (step.title for step in self.steps):
            seen[title] += 1
            yield title if seen[title] == 1 else f"{title} ({seen[title]})"

    def start(self, source: PartitionedTable) -> Self:
        """Take the table to work on, unless it lacks a column that a step needs."""
        self.source, self.tables = source, [source]
        # A stored model does without some columns, and says itself which it needs.
        fitted = [each for each in self.steps if self.stored is None or not each.learns]
        changing = [each for each in fitted if not each.only_checks]
        refuse_unknown_columns([*changing, self.series], source.header)
        record_reading(source, self.key, self.events)
        return self

    def run_steps(self, call: StepCaller = lambda _, work: work()) -> PartitionedTable:
        for position, title in enumerate(self.titles):
            call(title, partial(self._run_step, position, title))
        return self.tables[0]

    def _run_step(self, position: int, title: str) -> None:
        step, earlier = self.steps[position], self.steps[:position]
        if step.imputes and self.imputations and len(self.tables) == 1:
            self.tables *= self.imputations
        stored = None
        if self.stored is not None and step.learns:
            stored = self.stored[sum(each.learns for each in earlier)]
        # Only the steps that impute are counted, so that adding a check changes no draw.
        for index, context in self._contexts(title, sum(each.imputes for each in earlier)):
            table, kept, first_event = self.tables[index], [], len(self.events)
            for number, operation in enumerate(step.operations()):
                learned = operation.fit(table, context) if stored is None else stored[number]
                release_freed_memory(len(self.source))
                table = operation.apply(learned, table, context)
                if self.for_reuse:
                    kept.append(learned)
                del learned  # A large fit is freed before the next one is made.
                release_freed_memory(len(self.source))
            if fault := _fault(step, self.tables[index], table, self.events[first_event:]):
                raise ConfigError(f"The step '{title}' {fault}. Correct its package.")
            self.tables[index] = table
            if step.learns:
                self.learned.append(kept)

    def _contexts(self, title: str, label: int = 0) -> Iterator[tuple[int, Context]]:
        """The index of each table, with its context."""
        stream = RandomStream((self.seed, label), self.key)
        context = Context(
            self.source,
            stream,
            self.events,
            self.structural,
            self.for_reuse,
            baseline=self.baseline,
            series=self.series,
        )
        if len(self.tables) == 1:
            yield 0, context
            return
        for number in range(1, len(self.tables) + 1):
            self.progress(f"{title}, imputation {number} of {len(self.tables)}")
            own = stream.spawn("imputation", number)
            yield number - 1, replace(context, random_stream=own, imputation=number)

    def run_gate(self) -> PartitionedTable:
        """Check that no gap remains and no observed cell changed. Stack any imputations."""
        verify = partial(verify_observed_cells, blanked_rows(self.events))
        for index, context in self._contexts(FINAL_GATE):
            table, title = self.tables[index], context.titled(FINAL_GATE)
            context.validate(table, FinalGate.of(table, title, self.key, self.allows_no_rows).suite)
            table.map_with_source(verify, self.source)
        if len(self.tables) > 1:
            self.tables = [InMemoryTable(_stacked([each.collect() for each in self.tables]))]
        return self.tables[0]


def _fault(step: Step, before: PartitionedTable, after: object, events: list[Event]) -> str | None:
    """How a step's result breaks its declaration, or disagrees with the events that it reported."""
    if not isinstance(after, PartitionedTable) or not all(isinstance(e, Event) for e in events):
        return "must return a table, and report only events such as `Noted(text)`"
    rows = sum(event.count for event in events_of(RowsRemoved, events))
    columns = before.columns.keys() - after.columns.keys()
    if len(before) - len(after) != rows or columns != dropped_columns(events).keys():
        return "returned a table that lacks other rows or columns than `context.events` says"
    return "drops rows, so it needs `drops_rows = True`" if rows and not step.drops_rows else None


def _stacked(tables: Sequence[Table]) -> Table:
    """Imputations as one long table, headed by `.imp` (from 1) and `.id` (the row's id)."""
    whole = concatenate(tables)
    imputation = np.repeat(np.arange(1, len(tables) + 1), len(tables[0]))
    numbers = {".imp": imputation, ".id": whole.row_ids}
    for name in numbers.keys() & whole.header.names:
        raise DataError(f"The source has a column '{name}', which imputations needs. Rename it.")
    columns = {name: Column(name, Kind.ID, pa.array(each)) for name, each in numbers.items()}
    return replace(whole, columns=columns | whole.columns)
