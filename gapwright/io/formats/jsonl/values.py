"""The values under one key of JSON objects, as an Arrow array that holds each exactly."""

from itertools import chain
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from orjson import Fragment

from gapwright.errors import DataError
from gapwright.io.inference.markers import MARKERS
from gapwright.io.raw import CellTypes, mixed_types
from gapwright.table import parsing

JSON = pa.json_(pa.large_string())
NAN = Fragment("NaN")
_MOST_LEVELS, _MOST_KEYS = 30, 1000
_FEW_CELLS, _CELLS_PER_VALUE = 100_000, 20


def column_of(name: str, cells: list[Any]) -> tuple[pa.Array, pa.Array | None, CellTypes | None]:
    """A key's values; its original cells where those do not tell them; and their types, if mixed.

    The originals are markers and nested JSON. Lists and objects that no one type holds exactly are
    kept as JSON, and plain values of several kinds as text.
    """
    try:
        name.encode()
        originals, cell_types = None, set(map(type, cells)) - {type(None)}
        if (
            Fragment in cell_types and len(cell_types) > 1
        ):  # Python writes a gap among strings as NaN.
            cells = [None if cell is NAN else cell for cell in cells]
            cell_types = set(map(type, cells)) - {type(None)}
        if cell_types & {list, dict}:
            originals = pa.ExtensionArray.from_storage(JSON, as_written(cells))
            try:
                return _array_of(cells, _MOST_LEVELS), originals, None
            except ValueError:
                return originals, None, None
        if str in cell_types and len(cell_types) > 1:
            markers = [c if type(c) is str and c.strip() in MARKERS else None for c in cells]
            cells = [c if m is None else None for c, m in zip(cells, markers, strict=True)]
            originals = pa.array(markers, pa.large_string())
        if len(cell_types) > 1 and (mixed := mixed_types(cells)) is not None:
            strings = pa.array([c if type(c) is str else None for c in cells], pa.large_string())
            return pc.coalesce(strings, as_written(cells)), originals, mixed
        return _array_of(cells, 1), originals, None
    except (ValueError, orjson.JSONEncodeError) as error:
        raise DataError(
            f"Column {name!r} holds what no table can: a number beyond any type, broken Unicode, "
            "or hundreds of levels. Correct it at the source.",
            str(error),
        ) from None


def as_written(cells: list[Any]) -> pa.Array:
    """Each of one or more cells as compact JSON, and None as null."""
    # All in one call, between line breaks, of which compact JSON has none.
    spaced: list[Any] = [Fragment(b"\n")] * (2 * len(cells) - 1)
    spaced[::2] = cells
    listed = pa.array([orjson.dumps(spaced)[1:-1]], pa.large_string())
    text = pc.split_pattern(listed, ",\n,").flatten()
    return pc.if_else(pc.equal(text, "null"), None, text)


def _array_of(cells: list[Any], levels: int) -> pa.Array:
    """The cells in one Arrow type. Raises `ValueError` if there is none, or only a sparse one."""
    cell_types = set(map(type, cells)) - {type(None)}
    if len(cell_types) > 1 or not levels:
        raise ValueError("no one type")
    if cell_types == {Fragment}:
        return _numbers(cells)
    if not cell_types & {list, dict}:
        return pa.array(cells, pa.large_string() if cell_types == {str} and levels == 1 else None)
    is_null = pa.array([cell is None for cell in cells], pa.bool_())
    sizes = [len(cell or ()) for cell in cells]
    inside = chain.from_iterable(filter(None, cells))
    if cell_types == {list}:
        offsets = pa.array(np.cumsum([0, *sizes]), pa.int32())
        return pa.ListArray.from_arrays(offsets, _array_of(list(inside), levels - 1), mask=is_null)
    keys = list(dict.fromkeys(inside))
    is_sparse = len(keys) * len(cells) > max(_FEW_CELLS, _CELLS_PER_VALUE * sum(sizes))
    if not 0 < len(keys) <= _MOST_KEYS or is_sparse:
        raise ValueError("no record type suits them")
    members = [_array_of([c.get(key) if c else None for c in cells], levels - 1) for key in keys]
    return pa.StructArray.from_arrays(members, keys, mask=is_null)


def _numbers(cells: list[Any]) -> pa.Array:
    text = as_written(cells)
    exact = parsing.first_parse(text, [parsing.integers, parsing.numbers])
    if exact is None:
        raise ValueError("no type of number holds them all")
    return text.cast(exact.type) if pa.types.is_floating(exact.type) else exact  # NaN stays.
