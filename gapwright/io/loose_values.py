"""Columns from SQLite, where each cell has a type of its own."""

from contextlib import suppress
from decimal import Decimal
from typing import Any

import pyarrow as pa

from gapwright.errors import DataError
from gapwright.io.markers import MARKERS
from gapwright.table import parsing

_NUMBERS = {int, float, Decimal}


def column_of(name: str, cells: list[Any]) -> pa.Array:
    types = set(map(type, cells)) - {type(None)}
    if str in types and len(types) > 1:
        cells = [None if type(cell) is str and cell.strip() in MARKERS else cell for cell in cells]
        types = set(map(type, cells)) - {type(None)}
    # Arrow would quietly take true for 1, and refuses what it cannot hold exactly.
    if len(types) <= 1 or types == {int, float}:
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(cells)
    if types <= _NUMBERS:
        text = pa.array([None if cell is None else str(cell) for cell in cells], pa.large_string())
        if (exact := parsing.first_parse(text, [parsing.integers, parsing.numbers])) is not None:
            return exact
    sorts = [None if cell is None else type(cell) in _NUMBERS or type(cell) for cell in cells]
    usual = max(set(sorts) - {None}, key=sorts.count)
    row = next((row for row, sort in enumerate(sorts) if sort not in (None, usual)), None)
    where = "" if row is None else f", first in row {row + 1}"
    raise DataError(
        f"Column '{name}' mixes kinds of value{where}. Give its cells one kind at the source, or "
        "cast it in the query.",
        "" if row is None else f"The value is {cells[row]!r}.",
    )
