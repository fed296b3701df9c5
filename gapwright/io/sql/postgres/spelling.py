"""Comparing cells with PostgreSQL's text for them, which may be another spelling of the value."""

import re
from collections.abc import Callable
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from gapwright.io.cell_comparison import comparable
from gapwright.io.sql.output_tables import text_cells
from gapwright.io.sql.postgres.connection import Connection
from gapwright.io.sql.postgres.types import PostgresType, typed
from gapwright.table import Column, Table, parsing
from gapwright.table.column import is_text

_CELLS_PER_QUERY = 100_000
_NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,4})?")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_NANOSECONDS = r"\.\d{6}\d*[1-9]"


def selected(column: Column, own: PostgresType) -> str:
    """The cast with which to read a column back. Money's own text follows the locale."""
    return "::numeric" if own.base == "money" and not is_text(column.values.type) else ""


def comparable_cells(
    connection: Connection, own: PostgresType, column: Column, table: Table, found: pa.Array
) -> tuple[pa.Array, pa.Array]:
    """As `comparing.comparable`, where `found` is the text of a column of this type."""
    arrow_type = column.values.type
    is_verbatim = is_text(arrow_type) or column.is_opaque or column.name in table.origin.held
    if own.keeps_text and is_verbatim:
        expected = text_cells(column, table)
        # char(n) pads with spaces, which are no part of its value.
        width = own.modifiers[0] if own.base == "bpchar" and own.modifiers else 0
        return pc.utf8_rpad(expected, width) if width else expected, found
    if own.keeps_text:
        return comparable(column, table, pc.utf8_rtrim(found, " "))
    is_number = own.category == "N" and (own.base != "money" or selected(column, own))
    if is_number and (is_text(arrow_type) or own.base == "numeric" or own.arrow_type is None):
        return comparable(column, table, found)
    if own.arrow_type and own.base != "bytea":
        values = parsing.first_parse(found, [lambda text: typed(text, own)])
        if values is not None and own.base == "boolean" and pa.types.is_integer(arrow_type):
            values = values.cast(arrow_type)
        return comparable(column, table, found if values is None else values)
    return _respelled(connection, own, text_cells(column, table), found), found


def _respelled(
    connection: Connection, own: PostgresType, text: pa.Array, found: pa.Array
) -> pa.Array:
    """Each cell as PostgreSQL would print it, unless storing it changes its value."""
    if len(found) < len(text) and not pc.is_in(found, text).false_count:
        return text  # A sample shows no other spelling.
    cells = pc.unique(text.filter(pc.invert(pc.is_in(text, found))).drop_null()).to_pylist()
    spelled = f"format('%s', cell::{own.name})"
    if own.name != own.base:
        spelled = f"CASE WHEN cell::{own.name} = cell::{own.base} THEN {spelled} ELSE cell END"
    query = f"SELECT {spelled} FROM unnest($1::text[]) WITH ORDINALITY AS t (cell, n) ORDER BY n"
    printed = [
        each
        for first in range(0, len(cells), _CELLS_PER_QUERY)
        for (each,) in connection.execute(query, [cells[first : first + _CELLS_PER_QUERY]])
    ]
    loses = _LOSSES.get(own.base) or _LOSSES.get(own.base.removesuffix("[]"))
    if loses:
        printed = [a if loses(a, b) else b for a, b in zip(cells, printed, strict=True)]
    positions = pc.index_in(text, pa.array(cells, text.type))
    return pc.coalesce(pa.array(printed, text.type).take(positions), text)


def _matching(pattern: str) -> Callable[[str, str], bool]:
    return lambda given, _: re.search(pattern, given, re.I) is not None


def _has_other_numbers(given: str, printed: str) -> bool:
    ours, theirs = (list(map(Decimal, _NUMBER.findall(each))) for each in (given, printed))
    return ours != theirs


def _is_another_amount(given: str, printed: str) -> bool:
    ours, theirs = (each.replace(",", "") for each in (given, printed))
    return re.match(r"0\d", given) is not None or _has_other_numbers(ours, theirs)


def _has_fewer_keys(given: str, printed: str) -> bool:
    return len(_JSON_STRING.findall(printed)) < len(_JSON_STRING.findall(given))


_LOSSES: dict[str, Callable[[str, str], bool]] = {
    "time without time zone": _matching(rf"{_NANOSECONDS}|[-+/]|[b-z](?<![ap]m)(?<!p)(?<!^t)"),
    "time with time zone": _matching(rf"{_NANOSECONDS}|\d-\d+-\d"),
    "timestamp without time zone": _matching(rf"{_NANOSECONDS}|:\d\d(\.\d+)? ?[-+z]"),
    "date": _matching(r"\d:\d"),
    **dict.fromkeys(
        ["interval", "timestamp with time zone", "tsrange", "tstzrange"], _matching(_NANOSECONDS)
    ),
    **dict.fromkeys(["real", "double precision", "point"], _has_other_numbers),
    "money": _is_another_amount,
    "jsonb": _has_fewer_keys,
}
"""Types, and so their arrays, that drop part of a value as they parse it, with no modifier."""
