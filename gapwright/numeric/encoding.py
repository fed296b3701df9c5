"""The one place where a table becomes a matrix of numbers, and numbers become cells again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.errors import DataError
from gapwright.storable import storable
from gapwright.table import Column, Floats, Kind, Mask, Rows
from gapwright.table.groups import sorted_codes
from gapwright.table.number_line import from_numbers, to_floats, to_numbers

_LARGEST_THAT_CAN_BE_SQUARED = 1e100


@storable(tag="Feature")
class Feature:
    """One column as numbers: a category as codes, anything else on its number line."""

    name: str
    is_predictor: bool
    is_whole: bool
    is_ordinal: bool
    levels: pa.Array | None
    """A category's levels, commonest first. A level unseen at fit gets the code after the last."""
    offset: int
    """Subtracted exactly from numbers that are too large for a float to tell apart."""
    centre: float
    """The median, or the mode's code."""
    low: float
    high: float
    """The observed range; for an ordinal, `span` has the declared one."""
    span: float

    @classmethod
    def fit(cls, column: Column, is_predictor: bool) -> Self:
        if column.kind in (Kind.CATEGORY, Kind.BOOLEAN):
            codes, levels = sorted_codes(column, column.values.drop_null())
            counts = np.bincount(codes[column.usable[~column.nulls]], minlength=len(levels))
            levels = levels.take(np.argsort(-counts, kind="stable"))
            return cls(column.name, is_predictor, True, False, levels, 0, 0, 0, len(levels) - 1, 1)
        # A predictor may be nothing but an earlier rule's fills.
        values = column.values.filter(column.usable if column.usable.any() else column.finite)
        is_exact = not pa.types.is_floating(values.type)
        offset = int(to_numbers(column, values[:1])[0]) if is_exact else 0
        offset = offset if abs(offset) > 2**52 else 0
        numbers = _shifted(column, values, offset)
        low, high = float(numbers.min()), float(numbers.max())
        if max(-low, high) > _LARGEST_THAT_CAN_BE_SQUARED:
            raise DataError(
                f"Column '{column.name}' holds numbers too large for a model to work with. If they "
                "stand for gaps, list them under its `missing`; else rescale the column.",
                f"Its values run from {low} to {high}.",
            )
        return cls(
            column.name,
            is_predictor,
            is_whole=is_exact or column.kind is Kind.INTEGER,
            is_ordinal=column.levels is not None,
            levels=None,
            offset=offset,
            centre=float(np.median(numbers)),
            low=low,
            high=high,
            span=(high - low if column.levels is None else len(column.levels) - 1) or 1,
        )

    @property
    def is_category(self) -> bool:
        return self.levels is not None

    def encode(self, column: Column, rows: Rows) -> Floats:
        """NaN stands for a gap, and for infinity, which nothing can be learned from."""
        values = column.values if len(rows) == len(column) else column.values.take(rows)
        if self.levels is None:
            numbers = _shifted(column, values, self.offset)
            return np.where(np.isfinite(numbers), numbers, np.nan)
        codes = pc.index_in(values, self.levels).fill_null(len(self.levels))
        return np.where(values.is_null(), np.nan, codes)

    def decode(self, column: Column, numbers: Floats) -> pa.Array:
        if self.levels is not None:
            return self.levels.take(numbers.astype(np.intp))
        if self.offset:
            numbers = np.array([self.offset + round(each) for each in numbers.tolist()], object)
        return from_numbers(column, numbers)


def _shifted(column: Column, values: pa.Array, offset: int) -> Floats:
    if not offset:
        return to_floats(column, values)
    numbers = np.full(len(values), np.nan)
    numbers[values.is_valid()] = to_numbers(column, values.drop_null()) - offset
    return numbers


@dataclass(frozen=True)
class Design:
    """Some rows of a table as numbers."""

    features: Sequence[Feature]
    values: Floats
    """Rows by features, earlier rules' fills included."""
    known: Mask
    """The cells that may be learned from: not the earlier fills of a column to be filled."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def known_values(self) -> Floats:
        return np.where(self.known, self.values, np.nan)

    def take(self, rows: Rows) -> "Design":
        return Design(self.features, self.values[rows], self.known[rows])

    def select(self, positions: Sequence[int]) -> "Design":
        features = [self.features[position] for position in positions]
        return Design(features, self.values[:, positions], self.known[:, positions])
