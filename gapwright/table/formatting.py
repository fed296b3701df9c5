"""Formatting typed values as text that reads back the same: plain, or as JSON."""

import json
import uuid
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapwright.table.column import is_json, is_text

COMPACT, SPACED = (",", ":"), (", ", ": ")
"""What separates JSON's items, and its keys from their values."""
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def as_text(values: pa.Array) -> pa.Array:
    """Format each value as text, and leave nulls null. Lists and records are written as JSON."""
    arrow_type = values.type
    if pa.types.is_timestamp(arrow_type):
        return _format_timestamps(values)
    if pa.types.is_duration(arrow_type):
        ticks = values.view(pa.int64()).to_pylist()
        return _map_to_text(lambda each: _format_duration(each, arrow_type.unit), ticks)
    if pa.types.is_dictionary(arrow_type):
        return as_text(values.dictionary).take(values.indices)
    if pa.types.is_nested(arrow_type):
        return as_json(values, SPACED)
    if _is_period(arrow_type):
        periods = values.to_pandas().astype("str")
        return pc.if_else(values.is_valid(), pa.array(periods, pa.large_string()), None)
    if isinstance(arrow_type, pa.BaseExtensionType) and not isinstance(arrow_type, pa.UuidType):
        return as_text(values.storage)
    is_plain = pa.types.is_primitive(arrow_type) and not pa.types.is_interval(arrow_type)
    if is_plain or is_text(arrow_type) or pa.types.is_decimal(arrow_type):
        return values.cast(pa.large_string())
    return _map_to_text(_scalar_text, values.to_pylist())


def _is_period(arrow_type: pa.DataType) -> bool:
    """Test for pandas' period type, which stores a value such as 2027-01 as a count since 1970."""
    return getattr(arrow_type, "extension_name", "") == "pandas.period"


def _map_to_text(to_text: Callable[[Any], str], cells: list[Any]) -> pa.Array:
    return pa.array([None if cell is None else to_text(cell) for cell in cells], pa.large_string())


def _scalar_text(cell: bytes | uuid.UUID | str) -> str:
    return f"\\x{cell.hex()}" if isinstance(cell, bytes) else str(cell)  # As PostgreSQL has it.


def _format_timestamps(values: pa.Array) -> pa.Array:
    """Format timestamps in ISO 8601 with a space, and without a fraction that is zero."""
    written = values.cast(pa.large_string())
    if values.type.tz not in (None, "UTC"):
        # Local mean time was off by seconds, which an ISO offset cannot say.
        in_utc = values.cast(pa.timestamp(values.type.unit, "UTC"))
        is_exact = pc.equal(pc.second(pc.local_timestamp(values)), pc.second(in_utc))
        if is_exact.false_count:
            written = pc.if_else(is_exact, written, in_utc.cast(pa.large_string()))
    written = pc.replace_substring_regex(written, r"\.0+($|[Z+-])", r"\1")
    return pc.replace_substring_regex(written, r"([+-]\d\d)(\d\d)$", r"\1:\2")


def _format_duration(ticks: int, unit: str) -> str:
    """Format a duration as Python does a timedelta, but to the nanosecond and of any length.

    >>> _format_duration(86405, "s"), _format_duration(-1500, "ms"), _format_duration(1, "ns")
    ('1 day, 0:00:05', '-1 day, 23:59:58.500000', '0:00:00.000000001')
    """
    seconds, nanoseconds = divmod(ticks * 10**9 // _TICKS_PER_SECOND[unit], 10**9)
    days, seconds = divmod(seconds, 86400)
    whole_days = f"{days} day{'' if abs(days) == 1 else 's'}, " if days else ""
    fraction = f".{nanoseconds:09}".removesuffix("000") if nanoseconds else ""
    return f"{whole_days}{timedelta(seconds=seconds)}{fraction}"


def as_json(values: pa.Array, separators: tuple[str, str] = COMPACT) -> pa.Array:
    """Format each value as JSON, and leave nulls null. Infinity and NaN are as in Python."""
    arrow_type = values.type
    if is_json(arrow_type):
        return as_text(values)
    if _is_period(arrow_type):
        return _json_strings(as_text(values))
    if isinstance(arrow_type, pa.BaseExtensionType) and not isinstance(arrow_type, pa.UuidType):
        return as_json(values.storage, separators)
    if pa.types.is_dictionary(arrow_type):
        return as_json(values.dictionary, separators).take(values.indices)
    if pa.types.is_nested(arrow_type):
        return pc.if_else(values.is_valid(), _nested_as_json(values, separators), None)
    text = as_text(values)
    if pa.types.is_floating(arrow_type):
        text = with_decimal_point(text)
        if pc.is_finite(values.cast(pa.float64())).false_count:
            text = pc.replace_substring(pc.replace_substring(text, "inf", "Infinity"), "nan", "NaN")
        return text
    if pa.types.is_integer(arrow_type) or pa.types.is_decimal(arrow_type):
        return text
    if pa.types.is_timestamp(arrow_type):
        text = pc.replace_substring(text, " ", "T")
    return text if pa.types.is_boolean(arrow_type) else _json_strings(text)


def _json_strings(text: pa.Array) -> pa.Array:
    quoted = pc.if_else(text.is_valid(), joined(['"', text, '"'], ""), None)
    needs_escapes = pc.match_substring_regex(text, r'["\\\x00-\x1f]').fill_null(False)
    if not needs_escapes.true_count:
        return quoted
    encode = json.JSONEncoder(ensure_ascii=False).encode
    escaped = _map_to_text(encode, text.filter(needs_escapes).to_pylist())
    return pc.replace_with_mask(quoted, needs_escapes, escaped)


def _nested_as_json(values: pa.Array, separators: tuple[str, str]) -> pa.Array:
    """Format records, maps and lists. The result for a null one is undefined."""
    comma, colon = separators

    def inner(items: pa.Array) -> pa.Array:
        return as_json(items, separators).fill_null("null")

    if pa.types.is_union(values.type):
        cells = (each.value for each in values)
        texts = [str(inner(pa.repeat(each or pa.NA, 1))[0]) for each in cells]
        return pa.array(texts, pa.large_string())
    if pa.types.is_struct(values.type):
        members = [
            joined([json.dumps(each.name, ensure_ascii=False), inner(child)], colon)
            for each, child in zip(values.type, values.flatten(), strict=True)
        ]
        nothing = pa.repeat(pa.scalar("", pa.large_string()), len(values))
        return joined(["{", joined(members, comma) if members else nothing, "}"], "")
    if is_map := pa.types.is_map(values.type):
        values = values.cast(pa.list_(values.type.field(0).type))
        keys, items = values.flatten().flatten()
        items = joined([_json_strings(as_text(keys)), inner(items)], colon)
    else:
        items = inner(values.flatten())
    ends = np.cumsum(pc.list_value_length(values).fill_null(0), dtype=np.int64)
    lists = pa.LargeListArray.from_arrays(np.append(0, ends), items)
    opening, closing = "{}" if is_map else "[]"
    return joined([opening, pc.binary_join(lists, pa.scalar(comma, items.type)), closing], "")


def with_decimal_point(text: pa.Array) -> pa.Array:
    """Write `28` as `28.0`, so that floats read back as floats."""
    is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
    return pc.if_else(is_whole, joined([text, ".0"], ""), text)


def joined(parts: list[pa.Array | str], sep: str) -> pa.Array:
    """Join text row by row, with a null as the empty string."""
    texts = [pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in [*parts, sep]]
    return pc.binary_join_element_wise(*texts, null_handling="replace")
