"""A batch of rows, and where each came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from gapwright._utils.parallel import map_in_threads
from gapwright.table.column import Column, Rows
from gapwright.table.origin import Origin
from gapwright.table.rows import RowKind, split_row_id
from gapwright.table.schema import Schema


@dataclass(frozen=True, eq=False)
class Table(Schema[Column]):
    """An immutable table in memory: the whole of one, or one partition."""

    columns: dict[str, Column]
    row_ids: Rows
    """Each row's identity, which no step changes. See `RowKind`."""
    origin: Origin

    def __len__(self) -> int:
        return len(self.row_ids)

    def locate(self, row: int) -> str:
        """Point to the row at this position, in the way its owner would look for it."""
        kind, number = split_row_id(int(self.row_ids[row]))
        if kind is RowKind.SOURCE:
            return self.origin.locator.locate(number)
        return f"{kind.name.lower()} row {number + 1}"

    def originals(self, name: str) -> pa.Array | None:
        """What the source had in a column's unchanged cells, where their values do not tell it."""
        if (originals := self.hints.originals.get(name)) is None:
            return None
        changed, rows = self.columns[name].changed, self.row_ids - self.hints.first_row
        return originals.take(pa.array(rows, mask=changed))

    def with_hints(self, **changes: Any) -> Self:
        """Replace fields of its `WriterHints`."""
        return replace(self, origin=replace(self.origin, hints=replace(self.hints, **changes)))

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

    def without_rows(self, rows: Rows) -> Self:
        """The table without the rows at these positions."""
        return self.take(np.delete(np.arange(len(self)), rows)) if len(rows) else self

    def take(self, rows: Rows) -> Self:
        taken = map_in_threads(lambda column: column.take(rows), self, rows=len(rows))
        return replace(self.with_columns(taken), row_ids=self.row_ids[rows])


def concatenate(tables: Sequence[Table]) -> Table:
    """Join batches with the same columns, one after another."""
    columns = {name: _joined([each.columns[name] for each in tables]) for name in tables[0].columns}
    return Table(columns, np.concatenate([each.row_ids for each in tables]), tables[0].origin)


def _joined(batches: list[Column]) -> Column:
    has_states = any(each.states is not None for each in batches)
    states = np.concatenate([each.all_states for each in batches]) if has_states else None
    values = pa.concat_arrays([each.values for each in batches])
    before = None
    if any(each.before is not None for each in batches):
        before = pa.concat_arrays([each.all_before for each in batches])
    return replace(batches[0], values=values, states=states, before=before)
