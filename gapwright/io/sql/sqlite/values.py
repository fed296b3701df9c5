"""Columns from SQLite, where each cell has a type of its own."""

from contextlib import suppress
from typing import Any

import pyarrow as pa

from gapwright.errors import DataError
from gapwright.io.inference.markers import MARKERS
from gapwright.table import as_text, parsing

_NUMBERS = {int, float}


def unify_cells(name: str, cells: list[Any]) -> tuple[pa.Array, pa.Array | None]:
    """The cells as an array of one type, and any text markers that stood among other values."""
    types, originals = _types_of(cells), None
    if str in types and len(types) > 1:
        markers = [c if type(c) is str and c.strip() in MARKERS else None for c in cells]
        cells = [c if m is None else None for c, m in zip(cells, markers, strict=True)]
        types, originals = _types_of(cells), pa.array(markers, pa.large_string())
    if len(types) <= 1 or types == _NUMBERS:
        with suppress(pa.ArrowException):  # Arrow refuses an integer that no float holds.
            return pa.array(cells), originals
    if types == _NUMBERS and (exact := parsing.first_parse(_text(cells), [parsing.numbers])):
        return exact, originals
    kinds = [None if cell is None else type(cell) in _NUMBERS or type(cell) for cell in cells]
    usual = max(dict.fromkeys(filter(None, kinds)), key=kinds.count)
    row = next((row for row, kind in enumerate(kinds) if kind not in (None, usual)), None)
    where = "" if row is None else f", first in row {row + 1}"
    raise DataError(
        f"Column '{name}' mixes kinds of value{where}. Give its cells one kind at the source, or "
        "cast it in the query.",
        "" if row is None else f"The value is {repr(cells[row])[:200]}.",
    )


def values_or_text(cells: list[Any]) -> pa.Array:
    """The cells in their one type, or else each as text."""
    types = _types_of(cells)
    if len(types) > 1:
        return _text(cells)
    wide: dict[type, pa.DataType] = {str: pa.large_string(), bytes: pa.large_binary()}
    return pa.array(cells, wide.get(types.pop()) if types else None)


def _types_of(cells: list[Any]) -> set[type]:
    return set(map(type, cells)) - {type(None)}


def _text(cells: list[Any]) -> pa.Array:
    def spelled(cell: Any) -> str:
        return str(as_text(pa.array([cell]))[0] if isinstance(cell, bytes) else cell)

    return pa.array([None if cell is None else spelled(cell) for cell in cells], pa.large_string())
