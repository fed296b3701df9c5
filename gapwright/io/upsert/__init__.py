"""The terms and the outcome of `replace: key`, for any output that takes it."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gapwright._utils.phrases import counted
from gapwright.errors import DataError
from gapwright.io.locations import Output
from gapwright.table import Mask, Rows, Table


@dataclass
class Upsert:
    """Rows whose key is new are inserted, and the others replace the stored row with their key.

    With `order_by`, a row that sorts before the stored one is superseded, and is not written. A
    null sorts before every value. In a backfill an equal row is superseded too, since a later day
    may have written the stored one.

    Without `order_by`, nothing tells which day wrote a stored row. A backfill then supersedes the
    rows that are stored as they are, and stops if it would change any other.

    The writer sets the outcome before it calls `Publication.before_commit`.
    """

    key: tuple[str, ...]
    """Like `order_by`, as the table spells its names. The gate has proven it whole and unique."""
    order_by: tuple[str, ...] = ()
    is_backfill: bool = False
    """Whether a later day has written the output, and this run was not told to overwrite it."""

    inserted: int = field(default=0, init=False)
    updated: int = field(default=0, init=False)
    superseded: Rows = field(default_factory=lambda: np.empty(0, np.intp), init=False)
    """The ids of the rows that were not written, ascending."""

    def is_superseded(self, signs: NDArray[np.int8]) -> Mask:
        """Which rows are, given -1, 0 or 1 as each sorts before, with or after the stored one."""
        return signs <= 0 if self.is_backfill else signs < 0

    def overwrites_later_day(self, output: Output, table: Table, rows: Rows) -> DataError:
        """The error for a backfill that would change stored rows. `rows` are their positions."""
        return DataError(
            f"A later day has written to {output}, and this backfill would change "
            f"{counted(len(rows), 'row')} there, the first from {table.locate(int(rows.min()))}. "
            "Give output the column that tells which version of a row is newer, as in `order_by: "
            "updated_at`; or run with --overwrite to replace them all the same."
        )
