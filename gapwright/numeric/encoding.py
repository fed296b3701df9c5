"""Encoding a table's columns as a matrix of floats, and decoding floats as cells again."""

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

_MAX_MAGNITUDE = 1e100
"""Sums of the squares of larger numbers could overflow."""


@storable(tag="Feature")
class Feature:
    """The encoding of one column: a category as codes, anything else on its number line."""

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
    """With `low`, the observed range."""
    span: float
    """The width of that range, or of an ordinal's declared one; never 0."""

    @classmethod
    def fit(cls, column: Column, is_predictor: bool) -> Self:
        """Learn a column's levels, or its centre and range.

        Raises:
            DataError: If its numbers are too large to be squared.
        """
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
        if max(-low, high) > _MAX_MAGNITUDE:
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
        """Encode some ascending rows of a column. A gap or an infinity becomes NaN."""
        values = column.values if len(rows) == len(column) else column.values.take(rows)
        if self.levels is None:
            numbers = _shifted(column, values, self.offset)
            return np.where(np.isfinite(numbers), numbers, np.nan)
        codes = pc.index_in(values, self.levels).fill_null(len(self.levels))
        return np.where(values.is_null(), np.nan, codes)

    def clip(self, prediction: Floats) -> Floats:
        """Clip predicted numbers to the observed range. A category's shares are left alone."""
        return prediction if self.is_category else np.clip(prediction, self.low, self.high)

    def point_estimate(self, prediction: Floats) -> Floats:
        """Reduce a prediction to one value per row: the number, or the likeliest level's code."""
        return prediction.argmax(axis=1).astype(float) if self.is_category else prediction[:, 0]

    def decode(self, column: Column, numbers: Floats) -> pa.Array:
        """Turn numbers or codes back into values of the column's type."""
        if self.levels is not None:
            return self.levels.take(numbers.astype(np.intp))
        if self.offset:
            numbers = np.array([self.offset + round(each) for each in numbers.tolist()], object)
        return from_numbers(column, numbers)


def _shifted(column: Column, values: pa.Array, offset: int) -> Floats:
    """Return values as floats, less an offset that is subtracted exactly."""
    if not offset:
        return to_floats(column, values)
    numbers = np.full(len(values), np.nan)
    numbers[values.is_valid()] = to_numbers(column, values.drop_null()) - offset
    return numbers


@dataclass(frozen=True)
class DesignMatrix:
    """Some rows of a table, encoded as floats."""

    features: Sequence[Feature]
    values: Floats
    """Rows by features, earlier rules' fills included."""
    known: Mask
    """The cells that may be learned from: not the earlier fills of a column to be filled."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def known_values(self) -> Floats:
        """The values, with NaN in every cell that may not be learned from."""
        return np.where(self.known, self.values, np.nan)

    def take(self, rows: Rows) -> "DesignMatrix":
        """Keep some of the rows."""
        return DesignMatrix(self.features, self.values[rows], self.known[rows])

    def select(self, positions: Sequence[int]) -> "DesignMatrix":
        """Keep some of the features. If that is all of them, nothing is copied."""
        if list(positions) == list(range(len(self.features))):
            return self
        features = [self.features[position] for position in positions]
        return DesignMatrix(features, self.values[:, positions], self.known[:, positions])
