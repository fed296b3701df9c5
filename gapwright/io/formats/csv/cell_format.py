"""How a delimited file spelled a column, so that its fills can be spelled alike."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.table import Column, Table

_EXAMPLES = 10_000


@dataclass(frozen=True)
class CellFormat:
    """Examples of how a column's observed cells are spelled, and whether they are quoted."""

    values: pa.Array
    spelled: pa.Array
    """The first observed values, and how they were written."""
    has_quotes: bool = False
    has_bare_values: bool = False

    @classmethod
    def of(cls, column: Column, table: Table) -> Self:
        """From the column's first unchanged values. It is empty if no spelling was kept."""
        if (spelling := table.hints.spellings.get(column.name)) is None:
            return cls(column.values[:0], pa.array([], pa.large_string()))
        observed = ~(column.nulls | column.changed)
        rows = np.flatnonzero(observed)[:_EXAMPLES]
        places, quoted = table.row_ids - table.hints.first_row, spelling.quoted
        row_ids = places[rows]
        spelled = spelling.cells[: row_ids.max(initial=0) + 1].take(row_ids)
        return cls(
            column.values.take(rows),
            spelled.cast(pa.large_string()).combine_chunks(),
            has_quotes=quoted is not None,
            has_bare_values=len(rows) > 0 if quoted is None else not quoted[places[observed]].all(),
        )

    def followed_by(self, later: Self) -> Self:
        """Combine with that of the next partition."""
        room = _EXAMPLES - len(self.values)
        return type(self)(
            pa.concat_arrays([self.values, later.values[:room]]),
            pa.concat_arrays([self.spelled, later.spelled[:room]]),
            self.has_quotes or later.has_quotes,
            self.has_bare_values or later.has_bare_values,
        )

    @property
    def is_always_quoted(self) -> bool:
        return self.has_quotes and not self.has_bare_values

    def shows(self, pattern: str) -> bool:
        """Whether any example matches the regular expression."""
        return bool(pc.any(pc.match_substring_regex(self.spelled, pattern)).as_py())
