"""What a step asks of a table, done on the partitions in the scratch folder."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self, cast

import pyarrow as pa

from gapwright.checks import Suite, ValidationResult
from gapwright.config.engine import Dask
from gapwright.engines.dask.executor import Executor
from gapwright.engines.dask.partitions import Partition, StoredTable
from gapwright.engines.dask.publishing import hash_partitions, publish_partitions
from gapwright.engines.dask.scratch import Scratch
from gapwright.engines.dask.series import fill_in_order
from gapwright.engines.dask.statistics import learn_statistic
from gapwright.engines.dask.validation import PartitionedSuite
from gapwright.io import Publication
from gapwright.methods import Method
from gapwright.methods.base import Distribution
from gapwright.methods.series import SeriesMethod
from gapwright.methods.statistic import Statistic
from gapwright.steps import Event, PartitionedTable
from gapwright.steps.events import RowEvent
from gapwright.steps.partitioned_table import Filler, FitTask, Result, Transform
from gapwright.table import Table


class DaskTable(PartitionedTable):
    """A `StoredTable`, as a step sees it."""

    def __init__(self, executor: Executor, table: StoredTable) -> None:
        super().__init__(table)
        self._executor, self._table = executor, table

    def stream(self, work: Callable[[Table], Result]) -> Iterator[Result]:
        return self._executor.map(work, self._table)

    def map_groups(
        self, work: Callable[[Table], Result], by: Sequence[str], with_gaps: bool = False
    ) -> list[Result]:
        with self._executor.equal_rows(self._table, by, with_gaps, with_before=True) as batches:
            return list(self._executor.map_batches(work, batches))

    def transform(self, work: Transform, events: list[Event]) -> Self:
        spooling = partial(_spooling_events, self._executor.scratch, work)
        table, by_partition = self._executor.rewrite(spooling, self._table)
        events.extend(event for own in by_partition for event in own)
        return type(self)(self._executor, table)

    def fit(self, method: Method, task: FitTask) -> Any:
        executor, table = self._executor, self._table
        match method.distribution:
            case Distribution.GROUPED:
                statistic = cast(Statistic, method)
                return learn_statistic(executor, statistic, table, task.targets, task.for_reuse)
            case Distribution.ESSENTIAL_ROWS:
                rows = executor.reduce(partial(_essential_rows, method, task), table)
                return method.fit(task.on(rows))
        return None

    def filler(self, method: Method, learned: Any, targets: list[str]) -> Filler:
        gappy = [name for name in targets if name in self.columns and self.columns[name].gap_count]
        if method.distribution is Distribution.ORDERED and gappy:
            return fill_in_order(self._executor, cast(SeriesMethod, method), self._table, gappy)
        return super().filler(method, learned, targets)

    def validate(self, build: Callable[[Table], Suite]) -> ValidationResult:
        return PartitionedSuite(self._executor, build, self._table).validate()

    def map_with_source(self, work: Callable[[Table, Table], Result], source: Self) -> list[Result]:
        before, after = source._table, self._table
        on_both = partial(_on_both, self._executor.scratch, before.meta, after.meta, work)
        pairs = zip(before.partitions, after.partitions, strict=True)
        return list(self._executor.workers.map(on_both, pairs))

    def with_spellings(self) -> Self:
        old = self._table
        partitions = [replace(each, loads_spellings=True) for each in old.partitions]
        return type(self)(self._executor, StoredTable(old.meta, partitions, old.counts))

    def collect(self) -> Table:
        return self._executor.gather(self._table)

    def hash(self) -> str:
        return hash_partitions(self._executor, self._table)

    def publish(self, publication: Publication) -> None:
        Dask.refuse_format(publication.output, publication.output.file_format)
        publish_partitions(self._executor, self._table, publication)

    def with_fields(self, change: Callable[[Table], Table]) -> Self:
        old = self._table
        return type(self)(self._executor, StoredTable(change(old.meta), old.partitions, old.counts))


def _on_both(
    scratch: Scratch,
    source: Table,
    table: Table,
    work: Callable[[Table, Table], Result],
    partitions: tuple[Partition, Partition],
) -> Result:
    return work(partitions[0].load(scratch, source), partitions[1].load(scratch, table))


def _essential_rows(method: Method, task: FitTask, table: Table) -> Table:
    return table.take(method.essential_rows(task.on(table)))


def _spooling_events(scratch: Scratch, work: Transform, table: Table) -> tuple[Table, list[Event]]:
    """Transform a partition, leaving its events' lines in the scratch folder until wanted."""
    events: list[Event] = []
    table = work(table, events)
    for position, event in enumerate(events):
        if isinstance(event, RowEvent) and (batches := list(event.lines())):
            lines = pa.concat_tables(batches)
            name = scratch.write(
                {each: lines[each].combine_chunks() for each in lines.column_names}
            )
            events[position] = replace(event, lines=partial(_spooled_lines, scratch, name))
    return table, events


def _spooled_lines(scratch: Scratch, name: str) -> list[pa.Table]:
    return [pa.table(scratch.read(name))]
