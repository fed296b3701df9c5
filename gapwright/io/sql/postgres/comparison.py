"""Comparing cells with PostgreSQL's text for them, which may be another spelling of the value."""

import re
from collections.abc import Callable
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from gapwright.io.cell_comparison import comparable
from gapwright.io.restoring import text_cells
from gapwright.io.sql.postgres.connection import Connection
from gapwright.io.sql.postgres.types import PostgresType, parse_column
from gapwright.io.sql.statements import quoted
from gapwright.table import Column, Table, is_text, parsing

_CELLS_PER_QUERY = 100_000
_NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,4})?")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_NANOSECONDS = r"\.\d{6}\d*[1-9]"


def selected_column(column: Column, pg_type: PostgresType) -> str:
    """The SQL that reads a column back. Money is cast, since its text follows the locale."""
    is_amount = pg_type.base == "money" and not is_text(column.values.type)
    return quoted(column.name) + "::numeric" * is_amount


def comparable_cells(
    connection: Connection, pg_type: PostgresType, column: Column, table: Table, found: pa.Array
) -> tuple[pa.Array, pa.Array]:
    """The expected and the found cells in one type, where `found` is PostgreSQL's text."""
    arrow_type = column.values.type
    is_verbatim = is_text(arrow_type) or column.is_opaque or column.name in table.hints.originals
    if pg_type.keeps_text and is_verbatim:
        expected = text_cells(column, table)
        # char(n) pads with spaces, which are no part of its value.
        width = pg_type.modifiers[0] if pg_type.base == "bpchar" and pg_type.modifiers else 0
        return pc.utf8_rpad(expected, width) if width else expected, found
    if pg_type.keeps_text:
        return comparable(column, table, pc.utf8_rtrim(found, " "))
    is_money_text = pg_type.base == "money" and is_text(arrow_type)
    is_parsed_later = is_text(arrow_type) or pg_type.base == "numeric" or pg_type.arrow_type is None
    if pg_type.category == "N" and is_parsed_later and not is_money_text:
        return comparable(column, table, found)
    if pg_type.arrow_type and pg_type.base != "bytea":
        values = parsing.first_parse(found, [lambda text: parse_column(text, pg_type)])
        if values is not None and pg_type.base == "boolean" and pa.types.is_integer(arrow_type):
            values = values.cast(arrow_type)
        return comparable(column, table, found if values is None else values)
    return _canonical_text(connection, pg_type, text_cells(column, table), found), found


def _canonical_text(
    connection: Connection, pg_type: PostgresType, text: pa.Array, found: pa.Array
) -> pa.Array:
    """Each cell as PostgreSQL would print it, unless storing it changes its value."""
    if len(found) < len(text) and not pc.is_in(found, text).false_count:
        return text  # A sample shows no other spelling.
    cells = pc.unique(text.filter(pc.invert(pc.is_in(text, found))).drop_null()).to_pylist()
    stored, unrounded = f"cell::{pg_type.name}", f"cell::{pg_type.base}"
    spelled = f"format('%s', {stored})"
    if stored != unrounded:
        spelled = f"CASE WHEN {stored} = {unrounded} THEN {spelled} ELSE cell END"
    query = f"SELECT {spelled} FROM unnest($1::text[]) WITH ORDINALITY AS t (cell, n) ORDER BY n"
    printed = [
        each
        for first in range(0, len(cells), _CELLS_PER_QUERY)
        for (each,) in connection.execute(query, [cells[first : first + _CELLS_PER_QUERY]])
    ]
    loses = _LOSS_CHECKS.get(pg_type.base) or _LOSS_CHECKS.get(pg_type.base.removesuffix("[]"))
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


_LOSS_CHECKS: dict[str, Callable[[str, str], bool]] = {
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
