"""The tests that `check` offers for a column."""

import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Annotated, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field, PositiveInt, WithJsonSchema, field_validator, model_validator

from gapwright._utils.phrases import counted, listed, percent
from gapwright._utils.settings import OneOrMore, Ratio, Settings, Text, ratio_text
from gapwright.checks.compiled import (
    CompiledExpectation,
    Metrics,
    expect_not_null,
    expect_unique,
    with_gaps_as_nulls,
)
from gapwright.checks.stuck import expect_not_stuck
from gapwright.table import Column, Table, as_text, is_text
from gapwright.table.number_line import parse_limit, to_numbers
from gapwright.table.parsing import LARGEST_EXACT_WHOLE_FLOAT, parse_values
from gapwright.table.series import Series

_End = Annotated[Text, WithJsonSchema({"type": ["number", "string", "null"]})]


class ColumnTests(Settings):
    """The tests of one column. All but `not_null` and `missing_at_most` pass over gaps."""

    not_null: bool | None = None
    missing_at_most: Ratio | None = None
    filled_at_most: Ratio | None = None
    between: tuple[_End, _End] | None = None
    """The least and the greatest allowed value, both included; `null` leaves an end open."""
    in_: Annotated[OneOrMore[Text], Field(min_length=1)] | None = Field(None, alias="in")
    """The allowed values."""
    unique: bool | None = None
    matches: str | None = None
    """A regular expression to be found in each value; anchor it with ^ and $ to match it all."""
    stuck_after: PositiveInt | None = None
    """The readings after this many equal ones in a row fail, within a series."""

    @field_validator("between", mode="before")
    @classmethod
    def _is_a_pair(cls, given: Any) -> Any:
        if not isinstance(given, list | tuple) or len(given) != 2:
            raise ValueError("Expected [least, greatest], such as [0, 100] or [0, null].")
        if all(end in _OPEN for end in given):
            raise ValueError("Both ends are open, so nothing would be checked. Give a limit.")
        with suppress(TypeError, ArithmeticError):
            if Decimal(given[0]) > Decimal(given[1]):
                raise ValueError("The least is above the greatest. Swap them.")
        return given

    @field_validator("matches")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"This is not a regular expression: {error}.") from None
        return pattern

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if not self.stated():
            raise ValueError("Name a test, such as not_null: true.")
        return self

    def stated(self) -> set[str]:
        return {test for test, setting in self if setting is not None}

    def only(self, tests: set[str]) -> Self:
        return self.model_copy(update=dict.fromkeys(self.stated() - tests))

    def compile(
        self, column: Column, table: Table, series: Series | None = None
    ) -> Iterator[CompiledExpectation]:
        if self.not_null:
            yield expect_not_null(column, table)
        if self.missing_at_most is not None:
            yield _expect_share(column, "missing", self.missing_at_most)
        if self.filled_at_most is not None:
            yield _expect_share(column, "filled", self.filled_at_most)
        if column.is_untyped:
            return  # There is no value to test.
        if self.between:
            yield _expect_between(column, *self.between)
        if self.in_:
            yield _expect_in(column, self.in_)
        if self.unique:
            yield expect_unique([column.name], table)
        if self.matches is not None:
            label = column.name if is_text(column.values.type) else f"{column.name} (as text)"
            data, complaint = {label: as_text(column.values)}, f"not matching {self.matches}"
            yield _expect_values("match_regex", {"regex": self.matches}, column, data, complaint)
        # A series repeats its own name, which a pattern may well match.
        if self.stuck_after and not (series and column in map(table.find, series.columns)):
            yield expect_not_stuck(column.name, self.stuck_after, series, table)


_OPEN = ("null", "~")


def as_mostly(limit: Decimal, rows: int) -> float:
    """GX's `mostly` for a share that may fail, with half a row of slack against its rounding."""
    return max(1 - (int(limit * rows) + 0.5) / max(rows, 1), 0)


def _expect_share(column: Column, state: str, limit: Decimal) -> CompiledExpectation:
    mostly = as_mostly(limit, len(column))

    def explain(result: Metrics) -> str:
        count, rows = result["unexpected_count"], result["element_count"]
        return (
            f"'{column.name}' is {percent(count, rows)} {state} "
            f"({count:,} of {counted(rows, 'row')}), above the limit of {ratio_text(limit)}."
        )

    if state == "missing":
        label, values = with_gaps_as_nulls(column)
        arguments, data = {"column": label, "mostly": mostly}, {label: values}
        return CompiledExpectation(
            "expect_column_values_to_not_be_null", arguments, explain, data, tolerance=limit
        )
    label = f"{column.name} (is filled)"
    arguments = {"column": label, "value_set": [False], "mostly": mostly}
    return CompiledExpectation(
        "expect_column_values_to_be_in_set",
        arguments,
        explain,
        {label: pa.array(column.filled)},
        tolerance=limit,
    )


def _expect_values(
    test: str, arguments: dict[str, Any], column: Column, data: dict[str, pa.Array], complaint: str
) -> CompiledExpectation:
    def explain(result: Metrics) -> str:
        return f"'{column.name}' has {counted(result['unexpected_count'], 'value')} {complaint}."

    (label,) = data
    return CompiledExpectation(
        f"expect_column_values_to_{test}",
        {"column": label, **arguments},
        explain,
        data,
        shows_values=not label.endswith("(ranked)"),
        passes_over_gaps=True,
        fault=f"'{column.name}' {complaint}",
        columns=(column.name,),
    )


def _is_plain(values: pa.Array) -> bool:
    return bool(pa.types.is_integer(values.type) or pa.types.is_floating(values.type))


def _as_64_bits(values: pa.Array) -> pa.Array | None:
    """Numbers in a type that GX compares all at once, unless floats could not hold them exactly."""
    if pa.types.is_floating(values.type):
        return values.cast(pa.float64())
    if not pa.types.is_integer(values.type):
        return None
    largest = max(abs(end or 0) for end in pc.min_max(values).as_py().values())
    return values.cast(pa.int64()) if largest < LARGEST_EXACT_WHOLE_FLOAT else None


def _expect_between(column: Column, least: Text, most: Text) -> CompiledExpectation:
    try:
        if column.levels is None and not column.is_measurable:
            raise ValueError("no order")
        limits = [
            None if least in _OPEN else parse_limit(least, column, "min"),
            None if most in _OPEN else parse_limit(most, column, "max"),
        ]
    except ValueError:
        raise least.error(
            f"'{column.name}', of type {column.kind}, cannot be compared with [{least}, {most}]. "
            "between takes numbers, ISO dates or an ordinal's levels."
        ) from None
    label, values = column.name, column.values
    if column.levels is None and (widened := _as_64_bits(values)) is not None:
        values = widened
    else:
        numbers = to_numbers(column, values.drop_null())
        # GX compares in floats and is particular about dates, but ranks always compare exactly.
        label, ladder = f"{column.name} (ranked)", np.unique(numbers)
        ranks = np.zeros(len(column), dtype=np.int64)
        ranks[~column.nulls] = ladder.searchsorted(numbers)
        values = pa.array(ranks, mask=column.nulls)
        low, high = limits
        limits = [
            None if low is None else int(ladder.searchsorted(low, "left")) - 0.5,
            None if high is None else int(ladder.searchsorted(high, "right")) - 0.5,
        ]
    arguments = {"min_value": limits[0], "max_value": limits[1]}
    return _expect_values(
        "be_between", arguments, column, {label: values}, f"outside [{least}, {most}]"
    )


def _expect_in(column: Column, allowed: tuple[Text, ...]) -> CompiledExpectation:
    label, values = column.name, column.values
    value_set = parse_values(allowed, values.type)
    if not (_is_plain(values) or is_text(values.type)):
        label, values, value_set = f"{column.name} (as text)", as_text(values), as_text(value_set)
    arguments = {"value_set": value_set.to_pylist()}
    return _expect_values(
        "be_in_set", arguments, column, {label: values}, f"not in [{listed(allowed)}]"
    )
