"""The table as a step sees it, whichever engine holds its rows."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa

from gapwright._utils.phrases import counted
from gapwright.checks import Suite, ValidationResult
from gapwright.errors import ConfigError
from gapwright.io import Publication
from gapwright.methods import Fills, Method, RandomStream, Request, Training
from gapwright.steps.events import ColumnsDropped, Event, Noted, RowsDropped
from gapwright.table import Field, Mask, Schema, Table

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

    @abstractmethod
    def map(self, work: Callable[[Table], Result]) -> list[Result]:
        """Call `work` on each partition, and give its results in the order of the rows."""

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
    if not is_dropped.any():
        return table
    lines = pa.table({"row": table.row_ids[is_dropped]})
    events.append(RowsDropped(partial(iter, [lines]), len(lines), reason))
    return table.take(np.flatnonzero(~is_dropped))
