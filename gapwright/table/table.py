"""A batch of rows, and where each came from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

from gapwright.errors import DataError
from gapwright.parallel import map_in_threads
from gapwright.table.column import Column, Rows
from gapwright.table.origin import Origin


@dataclass(frozen=True, eq=False)
class Table:
    """An immutable table. Iterating gives its columns; its length is its number of rows."""

    columns: dict[str, Column]
    source_rows: Rows
    """Each row's 0-based position among the source's data rows."""
    origin: Origin

    def __len__(self) -> int:
        return len(self.source_rows)

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns.values())

    def find(self, name: str) -> Column | None:
        """The column that a name in a config means, unless it is absent or was dropped."""
        return self.columns.get(self.origin.resolve(name) or name)

    def __getitem__(self, name: str) -> Column:
        column = self.find(name)
        if column is None:
            raise DataError(
                f"A step needs the column '{name}', which is not in the table by then. "
                "Drop it after that step, or change the step."
            )
        return column

    def locate(self, row: int) -> str:
        return self.origin.locate(int(self.source_rows[row]))

    def gap_counts(self) -> dict[str, int]:
        return {column.name: column.gap_count for column in self}

    def with_columns(self, columns: Iterable[Column]) -> Self:
        """Replace the columns of the same names, and append the others."""
        return replace(self, columns=self.columns | {column.name: column for column in columns})

    def without(self, names: Iterable[str]) -> Self:
        gone = set(names)
        return replace(self, columns={each.name: each for each in self if each.name not in gone})

    def take(self, rows: Rows) -> Self:
        taken = map_in_threads(lambda column: column.take(rows), self, rows=len(rows))
        return replace(self.with_columns(taken), source_rows=self.source_rows[rows])
