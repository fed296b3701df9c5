"""The shape that every step has."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

from gapwright._utils.settings import ColumnName, find_all
from gapwright.checks.drift import Baseline
from gapwright.errors import Problem
from gapwright.methods.randomness import RandomStream
from gapwright.steps.engine import Engine
from gapwright.steps.journal import Journal
from gapwright.table import Origin, Selector, Table
from gapwright.table.selectors import no_such_column


@dataclass(frozen=True)
class Context:
    """What an operation knows beyond its own settings."""

    random_stream: RandomStream
    journal: Journal
    structural: tuple[str, ...] = ()
    """The columns on which others depend: the key, and those in `by`, `order_by` and the like."""
    for_reuse: bool = False
    """Whether to learn for every column, since other rows will come, or only for today's gaps."""
    imputation: int | None = None
    """Which of several imputations this is, from 1."""
    baseline: Baseline | None = None
    engine: Engine = field(default_factory=Engine)

    def titled(self, title: str) -> str:
        return title if self.imputation is None else f"{title} (imputation {self.imputation})"


class Operation(Protocol):
    def fit(self, table: Table, context: Context) -> Any:
        """Learn from the whole table. The result is plain data."""

    def apply(self, learned: Any, table: Table, context: Context) -> Table:
        """Use what was learned on any rows, and write what happened in the journal."""


class Step(Protocol):
    @property
    def title(self) -> str:
        """A name that reads as the config does."""

    def operations(self) -> Iterable[Operation]:
        """The parts, each fitted on what the one before it leaves."""


def unknown_columns(settings: object, origin: Origin) -> list[Problem]:
    """Every column that the settings name and the source lacks."""
    return [
        name.problem(no_such_column(name, origin))
        for name in (*find_all(Selector, settings), *find_all(ColumnName, settings))
        if origin.resolve(name) is None
        and not (isinstance(name, Selector) and name.looks_like_a_pattern)
    ]
