"""What a method is: its declaration, `fit` and `fill`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from gapwright._utils.settings import ColumnName, Settings, find_all
from gapwright.methods.randomness import Hashes, RandomStream
from gapwright.table import Column, Field, Kind, Mask, Rows, Table


@dataclass(frozen=True)
class Training:
    """What a method learns from."""

    table: Table
    columns: list[Column]
    """The rule's columns that this method can fill."""
    targets: list[Column]
    """Those that it must be ready to fill."""
    for_reuse: bool
    """Whether what is learned will meet other rows than these."""
    random_stream: RandomStream
    row_count: int
    """The length of the whole table, of which `table` may hold only the `essential_rows`."""


def union_of(row_sets: Iterable[Rows], count: int) -> Rows:
    """The rows that are in any of the sets, ascending, of a table with `count` rows."""
    wanted = np.zeros(count, dtype=bool)
    for rows in row_sets:
        wanted[rows] = True
    return np.flatnonzero(wanted)


@dataclass(frozen=True)
class Request:
    """The cells that a method is asked to fill."""

    table: Table
    gaps: dict[str, Rows]
    """Ascending rows, by column."""
    random_stream: RandomStream

    def rows_with_gaps(self) -> Rows:
        return union_of(self.gaps.values(), len(self.table))

    def identities(self) -> Hashes:
        """The hashes for `RandomStream.uniform`, set for the rows with a requested cell."""
        rows = self.rows_with_gaps()
        identities = np.zeros(len(self.table), dtype=np.uint64)
        identities[rows] = self.random_stream.identities(self.table, rows)
        return identities


@dataclass(frozen=True)
class Fills:
    """A method's answer for some cells of one column. The rest go to the next in the chain."""

    column: str
    rows: Rows
    values: pa.Array
    """Of the column's type. A null declines that cell."""
    fallback: Mask | None = None
    """Where the method had to settle for a cruder estimate than it was asked for."""
    clipped: int = 0


class Distribution(Enum):
    """How a method works on a table that is held in partitions."""

    STATELESS = auto()
    """It learns nothing, and fills each partition alone."""
    ESSENTIAL_ROWS = auto()
    """It learns from the rows that `essential_rows` keeps, and fills each partition alone."""
    GROUPED = auto()
    """It learns from one whole group at a time, as a `Statistic` does."""
    ORDERED = auto()
    """It fills from a row's neighbours in a series, as a `SeriesMethod` does."""


class Method(Settings, ABC):
    """A way of filling gaps. Its fields are its parameters, and its docstring is its manual."""

    name: ClassVar[str]
    kinds: ClassVar[frozenset[Kind]]
    """The column types that it can fill."""
    needs_observations: ClassVar[bool] = True

    @property
    def distribution(self) -> Distribution:
        learns = type(self).fit is not Method.fit
        return Distribution.ESSENTIAL_ROWS if learns else Distribution.STATELESS

    def can_fill(self, column: Field) -> bool:
        return column.is_untyped or (column.kind in self.kinds and not column.is_opaque)

    def why_not(self, column: Field) -> str:
        """Explain a refusal by `can_fill`."""
        kinds = ", ".join(kind for kind in Kind if kind in self.kinds)
        held = "holds nested values" if column.is_opaque else f"is of type {column.kind}"
        return f"{self.name} fills {kinds}, but '{column.name}' {held}."

    def fit(self, training: Training) -> Any:
        """Learn from the `usable` cells.

        Args:
            training: The table, and the columns to learn for.

        Returns:
            What `fill` will need. To be stored in a model, that must be JSON values, NumPy or
            Arrow arrays, or `storable` classes.

        Raises:
            DataError: If the cells do not allow this method.
        """
        return None

    def essential_rows(self, training: Training) -> Rows:
        """The ascending rows without which `fit` would learn something else.

        Under Dask this is asked of each batch, and again of what they leave, and `fit` is given the
        rest. So it must keep every row that it would keep from the whole table.
        """
        return np.arange(len(training.table))

    @abstractmethod
    def fill(self, learned: Any, request: Request) -> Iterable[Fills]:
        """Give values for the requested cells.

        Args:
            learned: What `fit` returned.
            request: The table, or a partition of it, and its gaps.

        Returns:
            Fills for any of those gaps. The rest go to the next method in the chain.
        """

    def needed_columns(self, learned: Any) -> list[str]:
        """The columns without which `fill` cannot work."""
        return list(find_all(ColumnName, self))

    def describe(self, learned: Any) -> dict[str, dict[str, Any]]:
        """For the run's record: by column, what is worth knowing about the fit, as JSON values."""
        return {}

    def for_multiple_imputation(self) -> Self | None:
        """The method as it must run there, or None if it would make intervals too narrow."""
        return None if self.needs_observations else self

    def __str__(self) -> str:
        by = getattr(self, "by", ())
        return self.name + (f" by {', '.join(by)}" if by else "")
