"""The table as a step sees it, whichever engine holds its rows."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np

from gapwright._utils.phrases import counted
from gapwright.checks import Suite, ValidationResult
from gapwright.errors import ConfigError
from gapwright.io import Publication
from gapwright.methods import Fills, Method, RandomStream, Request, Training
from gapwright.steps.changes import with_blanks, without_rows
from gapwright.steps.events import Change, ColumnsDropped, Event, Noted
from gapwright.table import Field, Mask, Rows, Schema, Table
from gapwright.table.column import CellState
from gapwright.table.findings import Finding, RowLabel, label_rows

Result = TypeVar("Result")
Transform = Callable[[Table, list[Event]], Table]
"""Changes one partition, and appends what it did to the list."""
Filler = Callable[[Request], Iterable[Fills]]
"""A fitted method, ready to fill any one partition."""


@dataclass(frozen=True)
class FitTask:
    """A method's `Training` without the rows, which the engine supplies."""

    columns: list[str]
    targets: list[str]
    for_reuse: bool
    random_stream: RandomStream
    row_count: int

    def on(self, table: Table) -> Training:
        columns = [table.columns[name] for name in self.columns]
        targets = [table.columns[name] for name in self.targets]
        return Training(table, columns, targets, self.for_reuse, self.random_stream, self.row_count)


class PartitionedTable(Schema[Field]):
    """An immutable table that shows its names, types and counts, and none of its cells.

    Those are reached by functions that are given one partition at a time, as a `Table`. In memory
    there is one partition. Under Dask the functions are pickled, and sent to the workers.
    """

    def __init__(self, schema: Schema[Field]) -> None:
        self.columns, self.origin, self._row_count = schema.columns, schema.origin, len(schema)

    def __len__(self) -> int:
        return self._row_count

    def map(self, work: Callable[[Table], Result]) -> list[Result]:
        """Call `work` on each partition, and give its results in the order of the rows."""
        return list(self.stream(work))

    def with_spellings(self) -> Self:
        """The table, whose partitions also have the source's text of their cells in their hints."""
        return self

    @abstractmethod
    def stream(self, work: Callable[[Table], Result]) -> Iterator[Result]:
        """Like `map`, but holds only a few of the results at a time."""

    @abstractmethod
    def map_groups(
        self, work: Callable[[Table], Result], by: Sequence[str], with_gaps: bool = False
    ) -> list[Result]:
        """Call `work` on batches in which the rows that are equal in `by` are together, in order.

        Rows with an empty cell in `by` may be left out, unless `with_gaps`.
        """

    def label_rows(
        self, row_ids: Rows, key: Sequence[str], shown: Sequence[str] = ()
    ) -> dict[int, RowLabel]:
        """For each of a few of the source's rows: its line, its key, and the `shown` cells."""
        key = [column.name for column in map(self.find, key) if column is not None]
        shown = [name for name in shown if name in self.columns]
        labelling = partial(label_rows, np.unique(row_ids), key, shown)
        return {row: label for own in self.map(labelling) for row, label in own.items()}

    def gaps_as_read(self) -> dict[str, int]:
        """The source's own gaps by column, apart from the cells that were unreadable."""
        gaps = Counter(self.gap_counts())
        if names := [column.name for column in self if column.unreadable is not None]:
            for blanks in self.map(partial(_blank_counts, names)):
                gaps.subtract(blanks)
        return dict(gaps)

    def drop_columns(self, reasons: Mapping[str, str], events: list[Event]) -> Self:
        """Drop columns, on record.

        Args:
            reasons: Why each is dropped, by its name as a config could spell it.
            events: Where this is reported.

        Returns:
            The table without them.

        Raises:
            DataError: If the table has no such column.
        """
        reasons = {self[name].name: why for name, why in reasons.items()}
        events.append(ColumnsDropped(reasons))
        return self.with_fields(lambda table: table.without(reasons))

    def drop_rows(
        self, condition: Callable[[Table], Mask], reason: str, events: list[Event]
    ) -> Self:
        """Drop rows, on record.

        Args:
            condition: Gives a boolean for each row of a partition: true if it is to go.
            reason: Words that follow "Dropped 2 rows", and hold no cell.
            events: Where this is reported.

        Returns:
            The table without them.
        """
        kept = self.transform(partial(_without_rows, condition, reason), events)
        if dropped := len(self) - len(kept):
            events.append(Noted(f"Dropped {counted(dropped, 'row')} {reason}."))
        return kept

    def remove_rows(self, change: Change, findings: Sequence[Finding], events: list[Event]) -> Self:
        """The table without the findings' rows, which go on record with their reasons."""
        return self.transform(partial(without_rows, change, findings), events) if findings else self

    def blank_cells(
        self, findings: Sequence[Finding], key: Sequence[str], events: list[Event]
    ) -> Self:
        """The table with a gap in each of the findings' cells, which go on record with `key`."""
        return self.transform(partial(with_blanks, findings, key), events) if findings else self

    @abstractmethod
    def transform(self, work: Transform, events: list[Event]) -> Self:
        """The table with each partition as `work` leaves it. Its events are added to `events`."""

    @abstractmethod
    def fit(self, method: Method, task: FitTask) -> Any:
        """What the method learns from the whole table."""

    def filler(self, method: Method, learned: Any, targets: list[str]) -> Filler:
        return partial(method.fill, learned)

    @abstractmethod
    def validate(self, build: Callable[[Table], Suite]) -> ValidationResult:
        """Run the suite that `build` makes, as if it had been given the whole table."""

    @abstractmethod
    def map_with_source(self, work: Callable[[Table, Table], Result], source: Self) -> list[Result]:
        """Call `work` on each partition as it was read, and as it is in this table."""

    @abstractmethod
    def collect(self) -> Table:
        """All the rows, in this process's memory."""

    @abstractmethod
    def hash(self) -> str:
        """The SHA-256 of the values, which is the same for any partitions."""

    @abstractmethod
    def publish(self, publication: Publication) -> None:
        """Write and prove the output, and then commit it."""

    @abstractmethod
    def with_fields(self, change: Callable[[Table], Table]) -> Self:
        """Apply a change that reads and sets no value, such as removing a column, at no cost."""


def _without_rows(
    condition: Callable[[Table], Mask], reason: str, table: Table, events: list[Event]
) -> Table:
    is_dropped = np.asarray(condition(table))
    if is_dropped.shape != (len(table),) or (len(table) and is_dropped.dtype != bool):
        raise ConfigError(
            "A step must mark each row true or false to drop it. Correct its package."
        )
    finding = Finding(reason, table.row_ids[np.flatnonzero(is_dropped)])
    return without_rows(Change.DROPPED, [finding], table, events)


def _blank_counts(names: Sequence[str], table: Table) -> dict[str, int]:
    return {name: int(table.columns[name].has_state(CellState.BLANKED).sum()) for name in names}
