"""A row's identity: its kind and its number among that kind, in one integer.

The id of a source row is its position among the source's data rows, from 0.
"""

from enum import IntEnum

from gapwright.table.column import Rows

_ROWS_PER_KIND = 1 << 48


class RowKind(IntEnum):
    """Where a row came from."""

    SOURCE = 0
    ADDED = 1
    """A step inserted it."""
    HISTORY = 2
    """It was read only to be learned from."""

    def ids(self, numbers: Rows) -> Rows:
        """The ids of the rows of this kind that have these numbers."""
        return numbers + self.value * _ROWS_PER_KIND


def split_row_id(row_id: int) -> tuple[RowKind, int]:
    """The row's kind, and its number among that kind."""
    kind, number = divmod(row_id, _ROWS_PER_KIND)
    return RowKind(kind), number
