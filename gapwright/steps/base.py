"""What a step is: its declaration, `fit` and `apply`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol

import numpy as np

from gapwright._utils.settings import ColumnName, Settings, find_all
from gapwright.checks import Suite, ValidationResult
from gapwright.checks.drift import Snapshot
from gapwright.checks.suite import ROWS_NAMED
from gapwright.errors import ConfigError
from gapwright.methods import RandomStream
from gapwright.steps.events import Event, Validated, Warned
from gapwright.steps.partitioned_table import PartitionedTable
from gapwright.table import Header, Selector, Table
from gapwright.table.selectors import no_such_column
from gapwright.table.series import Series


@dataclass(frozen=True)
class Context:
    """What a step knows beyond its own settings."""

    source: PartitionedTable
    """The table as it was read."""
    random_stream: RandomStream
    events: list[Event] = field(default_factory=list)
    """What has happened so far. A step appends to it as it goes, so a failed run has a record."""
    structural: tuple[str, ...] = ()
    """The columns on which others depend: the key, and those in `by`, `order_by` and the like."""
    for_reuse: bool = False
    """Whether to learn for every column, since other rows will come, or only for today's gaps."""
    imputation: int | None = None
    """Which of several imputations this is, from 1."""
    baseline: Sequence[Snapshot] = ()
    """The sources of earlier runs, oldest first."""
    series: Series | None = None

    @property
    def key(self) -> tuple[str, ...]:
        """The columns that identify a row, if the config names any."""
        return self.random_stream.key

    def titled(self, title: str) -> str:
        return title if self.imputation is None else f"{title} (imputation {self.imputation})"

    def validate(self, table: PartitionedTable, build: Callable[[Table], Suite]) -> None:
        """Run a suite, put its result on record, and stop the run if it failed."""
        self.conclude(table.validate(build))

    def conclude(self, result: ValidationResult) -> None:
        """Put a suite's result on record, and stop the run if it failed."""
        result = self._with_rows_named(result)
        self.events.append(Validated(result))
        if result.severity == "warn":
            self.events.extend(Warned(each.message, each.full_detail) for each in result.failures)
        elif result.failures:
            raise result.error()

    def _with_rows_named(self, result: ValidationResult) -> ValidationResult:
        firsts = {
            at: each.finding.row_ids[:ROWS_NAMED]
            for at, each in enumerate(result.shown_failures)
            if each.finding
        }
        if not firsts:
            return result
        labels = self.source.label_rows(np.concatenate(list(firsts.values())), self.key)
        failures = [
            replace(each, first_rows=tuple(str(labels[row]) for row in firsts.get(at, ())))
            for at, each in enumerate(result.failures)
        ]
        return replace(result, failures=failures)


class Operation(Protocol):
    """A step, or one part of it, that is fitted and then applied."""

    def fit(self, table: PartitionedTable, context: Context) -> Any: ...

    def apply(
        self, learned: Any, table: PartitionedTable, context: Context
    ) -> PartitionedTable: ...


class Step(Settings):
    """One entry of a config's `steps`. Its fields are its keys, and its docstring is its manual."""

    name: ClassVar[str]
    learns: ClassVar[bool] = False
    """Whether a stored model holds what it learns. That is so of any step that has a `fit`."""
    imputes: ClassVar[bool] = False
    """Whether it fills gaps, and so runs once for each of several imputations."""
    drops_rows: ClassVar[bool] = False
    only_checks: ClassVar[bool] = False
    """Whether it changes nothing, and reports an absent column as a failure of its own."""

    def __init_subclass__(cls) -> None:
        cls.learns |= cls.fit is not Step.fit

    @property
    def title(self) -> str:
        """The name of its task in Prefect, which reads as the config does."""
        return self.name.replace("_", " ")

    def operations(self) -> Iterable[Operation]:
        """Its parts, each fitted on what the one before it leaves. Most have one."""
        return [self]

    def fit(self, table: PartitionedTable, context: Context) -> Any:
        """Learn from the whole table. By default, nothing is learned.

        Args:
            table: As the earlier steps left it.
            context: The run so far.

        Returns:
            What `apply` will need. To be stored in a model, that must be JSON values, NumPy or
            Arrow arrays, or `storable` classes.
        """

    def apply(self, learned: Any, table: PartitionedTable, context: Context) -> PartitionedTable:
        """Do the step's work, and report it in `context.events`.

        Args:
            learned: What `fit` returned, perhaps for other rows.
            table: As the earlier steps left it.
            context: The run so far.

        Returns:
            The table for the next step.

        Raises:
            DataError: If the data must not be published.
        """
        raise ConfigError(f"The step '{self.title}' has no `apply`. Correct its package.")


def refuse_unknown_columns(steps: Sequence[Settings | None], header: Header) -> None:
    """Stop at the columns that the steps name and the source lacks, listing them all."""
    problems = [
        name.problem(no_such_column(name, header))
        for name in (*find_all(Selector, steps), *find_all(ColumnName, steps))
        if header.resolve(name) is None
        and not (isinstance(name, Selector) and name.looks_like_a_pattern)
    ]
    if problems:
        raise ConfigError.listing(problems)
