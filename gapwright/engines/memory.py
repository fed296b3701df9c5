"""The default engine, which holds the whole table as one partition in this process."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

from gapwright.checks import Suite, ValidationResult
from gapwright.io import (
    ColumnParser,
    Publication,
    ReadResult,
    Source,
    SourceFiles,
    publish_output,
    read_source,
)
from gapwright.methods import Method
from gapwright.steps import Event, PartitionedTable
from gapwright.steps.partitioned_table import FitTask, Result, Transform
from gapwright.table import Table
from gapwright.table.fingerprint import hash_values


class InMemoryTable(PartitionedTable):
    """A `Table`, as a step sees it."""

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self._table = table

    def stream(self, work: Callable[[Table], Result]) -> Iterator[Result]:
        yield work(self._table)

    def map_groups(
        self, work: Callable[[Table], Result], by: Sequence[str], with_gaps: bool = False
    ) -> list[Result]:
        return self.map(work)

    def transform(self, work: Transform, events: list[Event]) -> Self:
        return type(self)(work(self._table, events))

    def fit(self, method: Method, task: FitTask) -> Any:
        return method.fit(task.on(self._table))

    def validate(self, build: Callable[[Table], Suite]) -> ValidationResult:
        return build(self._table).validate()

    def map_with_source(self, work: Callable[[Table, Table], Result], source: Self) -> list[Result]:
        return [work(source._table, self._table)]

    def collect(self) -> Table:
        return self._table

    def hash(self) -> str:
        return hash_values(self._table)

    def publish(self, publication: Publication) -> None:
        publish_output(self._table, publication)

    def with_fields(self, change: Callable[[Table], Table]) -> Self:
        return type(self)(change(self._table))


class MemoryEngine:
    """The `Engine` of `engine: memory`."""

    def read(
        self, source: Source | SourceFiles, parser: ColumnParser, params: Mapping[str, str]
    ) -> ReadResult[InMemoryTable]:
        read = read_source(source, parser, params)
        return ReadResult(InMemoryTable(read.table), read.digest, read.notes, read.blank_rows)

    def close(self) -> None:
        """Nothing is held but memory."""
