"""Columns from SQLite, where each cell has a type of its own."""

from contextlib import suppress
from typing import Any

import pyarrow as pa

from gapwright.errors import DataError
from gapwright.io.inference.markers import MARKERS
from gapwright.io.raw import CellTypes, mixed_types
from gapwright.table import as_text, parsing

_NUMBERS = {int, float}


def unify_cells(name: str, cells: list[Any]) -> tuple[pa.Array, pa.Array | None, CellTypes | None]:
    """The cells as one array; any text markers among other values; and their types, if mixed.

    Cells of several kinds are given as text, which only some declarations can read.
    """
    types, originals = _types_of(cells), None
    if str in types and len(types) > 1:
        markers = [c if type(c) is str and c.strip() in MARKERS else None for c in cells]
        cells = [c if m is None else None for c, m in zip(cells, markers, strict=True)]
        types, originals = _types_of(cells), pa.array(markers, pa.large_string())
    if len(types) <= 1 or types == _NUMBERS:
        with suppress(pa.ArrowException):  # Arrow refuses an integer that no float holds.
            return pa.array(cells), originals, None
    if types == _NUMBERS and (exact := parsing.first_parse(_text(cells), [parsing.numbers])):
        return exact, originals, None
    if (mixed := mixed_types(cells)) is None:
        raise DataError(
            f"No one type holds all the numbers of column '{name}'. Cast it in the query."
        )
    return _text(cells), originals, mixed


def values_or_text(cells: list[Any]) -> pa.Array:
    """The cells in their one type, or else each as text."""
    types = _types_of(cells)
    if len(types) > 1:
        return _text(cells)
    wide: dict[type, pa.DataType] = {str: pa.large_string(), bytes: pa.large_binary()}
    return pa.array(cells, wide.get(types.pop()) if types else None)


def other_storage_class(cell: str) -> str:
    """SQL for a number as text, and for that very text as the number. Other cells stay as they are.

    A column without a type may hold either, and SQLite does not take them for equal there.
    """
    number = f"CAST({cell} AS NUMERIC)"
    return (
        f"CASE WHEN typeof({cell}) IN ('integer', 'real') THEN CAST({cell} AS TEXT) "
        f"WHEN typeof({cell}) = 'text' AND CAST({number} AS TEXT) = {cell} THEN {number} "
        f"ELSE {cell} END"
    )


def _types_of(cells: list[Any]) -> set[type]:
    return set(map(type, cells)) - {type(None)}


def _text(cells: list[Any]) -> pa.Array:
    def spelled(cell: Any) -> str:
        return str(as_text(pa.array([cell]))[0] if isinstance(cell, bytes) else cell)

    return pa.array([None if cell is None else spelled(cell) for cell in cells], pa.large_string())
