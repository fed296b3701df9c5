import math
from collections.abc import Iterable

import pyarrow as pa
from pydantic import field_validator

from gapwright._utils.settings import Text
from gapwright.io.inference.markers import MARKERS
from gapwright.methods.base import Fills, Method, Request
from gapwright.table import ALL_KINDS, Field, Kind
from gapwright.table.number_line import beyond_bounds
from gapwright.table.parsing import parse_value


class Constant(Method):
    """One given value, such as 0 for "no discount", or a new level such as `unknown`.

    Not for a measurement that was merely lost: the constant will be read as real.
    """

    name = "constant"
    kinds = ALL_KINDS
    needs_observations = False

    value: Text
    """The fill, which is read as the column's type."""

    @field_validator("value")
    @classmethod
    def _is_a_value(cls, value: Text) -> Text:
        if value.strip() in MARKERS:
            raise ValueError(
                f"'{value}' is itself read as a gap. Use a word such as unknown, or use keep."
            )
        return value

    def can_fill(self, column: Field) -> bool:
        return self._value_for(column) is not None

    def why_not(self, column: Field) -> str:
        return (
            f"'{column.name}' is of type {column.kind}, and cannot hold '{self.value}': a constant "
            "must suit the way the column is stored, its levels, and its min and max."
        )

    def _value_for(self, column: Field) -> pa.Scalar | None:
        try:
            if column.kind is Kind.INTEGER and not float(self.value).is_integer():
                return None
            value = parse_value(self.value, column.arrow_type)
        except ValueError:
            return None
        if pa.types.is_floating(value.type) and not math.isfinite(value.as_py()):
            return None
        if column.levels is not None and value not in column.levels:
            return None
        return None if beyond_bounds(column, pa.repeat(value, 1)).any() else value

    def fill(self, learned: None, request: Request) -> Iterable[Fills]:
        for name, rows in request.gaps.items():
            yield Fills(name, rows, pa.repeat(self._value_for(request.table[name]), len(rows)))
