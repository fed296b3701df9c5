"""A batch of rows, and where each came from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from gapwright._utils.parallel import map_in_threads
from gapwright.errors import DataError
from gapwright.table.column import Column, Mask, Rows
from gapwright.table.origin import Origin


@dataclass(frozen=True, eq=False)
class Table:
    """An immutable table. Iterating gives its columns; its length is its number of rows."""

    columns: dict[str, Column]
    row_ids: Rows
    """Each row's 0-based position among the source's data rows."""
    origin: Origin

    def __len__(self) -> int:
        return len(self.row_ids)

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
        return self.origin.locate(int(self.row_ids[row]))

    def held(self, name: str) -> pa.Array | None:
        """What the source held in a column's unfilled cells, where their values do not tell it."""
        if (held := self.origin.held.get(name)) is None:
            return None
        filled, rows = self.columns[name].filled, self.row_ids - self.origin.first_row
        return held.take(pa.array(rows, mask=filled))

    def gap_counts(self) -> dict[str, int]:
        return {column.name: column.gap_count for column in self}

    def with_columns(self, columns: Iterable[Column]) -> Self:
        """Replace the columns of the same names, and append the others."""
        return replace(self, columns=self.columns | {column.name: column for column in columns})

    def without(self, names: Iterable[str]) -> Self:
        gone = set(names)
        return replace(self, columns={each.name: each for each in self if each.name not in gone})

    def only(self, names: Iterable[str]) -> Self:
        return self.without(self.columns.keys() - names)

    def slice(self, first: int, count: int) -> Self:
        """Up to `count` consecutive rows, without a copy."""
        rows = slice(first, first + count)
        columns = {column.name: column.take(rows) for column in self}
        return replace(self, columns=columns, row_ids=self.row_ids[rows])

    def take(self, rows: Rows) -> Self:
        taken = map_in_threads(lambda column: column.take(rows), self, rows=len(rows))
        return replace(self.with_columns(taken), row_ids=self.row_ids[rows])


def concatenate(tables: Sequence[Table]) -> Table:
    """Batches with the same columns, one after another."""
    columns = {}
    for name, column in tables[0].columns.items():
        batches = [table.columns[name] for table in tables]
        columns[name] = replace(
            column,
            values=pa.concat_arrays([batch.values for batch in batches]),
            filled=_joined([batch.filled for batch in batches]),
            skipped=_joined([batch.skipped for batch in batches]),
        )
    return Table(columns, np.concatenate([each.row_ids for each in tables]), tables[0].origin)


def _joined(masks: list[Mask | None]) -> Mask | None:
    present = [mask for mask in masks if mask is not None]
    return np.concatenate(present) if present else None
