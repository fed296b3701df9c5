"""Whether cells that were read back from an output are those of a column."""

import json
from decimal import Context, Decimal
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.io.inference.markers import blank_where, is_among
from gapwright.table import (
    NUMERIC,
    TEMPORAL,
    Column,
    Kind,
    Table,
    as_mask,
    as_text,
    is_json,
    is_text,
    kind_of,
    parsing,
)
from gapwright.table.casting import equal_cells, exact_cast


class UnreadableCellError(ValueError):
    """A cell that was read back is no value of its column's type."""

    def __init__(self, position: int) -> None:
        super().__init__(position)
        self.position = position


def first_difference(
    column: Column, table: Table, found: pa.Array, tells_empty_text: bool = True
) -> int | None:
    """The first row in which `found` is neither the column's value nor its original marker."""
    # A blanked cell must be empty, even if what it held would be read as a gap.
    is_blanked = column.changed & column.nulls
    if is_blanked.any():
        is_blanked &= as_mask(found.is_valid())
        if not tells_empty_text and is_text(found.type):
            is_blanked &= as_mask(pc.not_equal(found, ""))
        if is_blanked.any():
            return int(is_blanked.argmax())
    try:
        expected, found = comparable(column, table, found)
    except UnreadableCellError as error:
        return error.position
    if not tells_empty_text and is_text(expected.type):
        expected, found = expected.fill_null(""), found.fill_null("")
    return next(map(int, np.flatnonzero(~equal_cells(expected, found))), None)


def comparable(column: Column, table: Table, found: pa.Array) -> tuple[pa.Array, pa.Array]:
    """What an output should hold and what it does, in one type. Their rows need not match up.

    Raises:
        UnreadableCellError: Converting a cell of `found` to that type would change it.
    """
    expected, originals = column.values, table.originals(column.name)
    if originals is not None and originals.type == expected.type:
        expected = pc.coalesce(expected, originals)
    if found.type == expected.type:
        return expected, found
    if pa.types.is_nested(expected.type) or is_json(expected.type):
        if not (is_text(found.type) or is_json(found.type)):
            return as_text(expected), as_text(found)
        return _as_json_values(
            as_text(expected if originals is None else originals), as_text(found)
        )
    if pa.types.is_floating(expected.type):
        expected = column.values  # Not every output has a NaN of its own.
    text = as_text(found)
    if originals is not None and is_text(originals.type) and not is_text(expected.type):
        markers = pc.unique(originals.filter(column.nulls)).drop_null()
        text = blank_where(text, is_among(text, markers))
    if kind_of(expected.type) not in {*NUMERIC, *TEMPORAL, Kind.BOOLEAN}:
        return as_text(expected), text
    parse = partial(_parsed, expected.type)
    if (values := parsing.first_parse(text, [parse])) is None:
        raise UnreadableCellError(parsing.first_failure(text, parse))
    return expected, values


def _parsed(arrow_type: pa.DataType, text: pa.Array) -> pa.Array:
    """Parse text as the type. Raises `ValueError` unless every cell is exactly a value of it."""
    if text.null_count == len(text):
        return pa.nulls(len(text), arrow_type)
    if pa.types.is_boolean(arrow_type):
        return parsing.lenient_booleans(text)
    if pa.types.is_floating(arrow_type):
        return parsing.without_nan(text.cast(arrow_type))
    if pa.types.is_decimal(arrow_type):
        return text.cast(pa.decimal256(76, arrow_type.scale)).cast(arrow_type)
    if pa.types.is_integer(arrow_type):
        whole = parsing.first_parse(text, [parsing.integers])
        return (text.cast(pa.decimal256(76, 0)) if whole is None else whole).cast(arrow_type)
    times = parsing.datetimes(text)
    if bool(times.type.tz) != bool(getattr(arrow_type, "tz", None)):
        raise ValueError("only one of them has a time zone")
    return exact_cast(times, arrow_type)


def _as_json_values(expected: pa.Array, found: pa.Array) -> tuple[pa.Array, pa.Array]:
    """JSON's text, in one spelling wherever two differ in their spaces or the order of keys."""
    if len(expected) == len(found) and equal_cells(expected, found).all():
        return expected, found
    return _canonical(expected), _canonical(found)


def _canonical(text: pa.Array) -> pa.Array:
    def number(digits: str) -> dict[str, str]:
        return {"": str(Decimal(digits).normalize(Context(len(digits))))}

    def respelled(cell: str) -> str:
        try:
            return json.dumps(
                json.loads(cell, parse_float=number, parse_int=number), sort_keys=True
            )
        except (ValueError, ArithmeticError):
            return cell

    return pa.array([cell and respelled(cell) for cell in text.to_pylist()], pa.large_string())
