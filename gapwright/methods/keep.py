from collections.abc import Iterable

from gapwright.methods.base import Fills, Method, Request
from gapwright.table import ALL_KINDS, Field


class Keep(Method):
    """Leaves the gaps, and exempts the column from the final gate.

    Not for a column that a consumer needs complete: nothing will then say that it is not.
    """

    name = "keep"
    kinds = ALL_KINDS
    needs_observations = False

    def can_fill(self, column: Field) -> bool:
        return True

    def fill(self, learned: None, request: Request) -> Iterable[Fills]:
        return ()
