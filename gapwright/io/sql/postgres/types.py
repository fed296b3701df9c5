"""PostgreSQL's types, and what they are in Arrow."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from gapwright.io.sql.output_tables import is_bytes
from gapwright.io.sql.postgres.connection import Connection
from gapwright.table import Precision, is_json, parsing

_ARROW_TYPES = {
    "boolean": pa.bool_(),
    "smallint": pa.int16(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "real": pa.float32(),
    "double precision": pa.float64(),
    "date": pa.date32(),
    "timestamp without time zone": pa.timestamp("us"),
    "timestamp with time zone": pa.timestamp("us", "UTC"),
    "bytea": pa.large_binary(),
}
_DECLARED = {each: name for name, each in _ARROW_TYPES.items()} | {
    pa.int8(): "smallint",
    pa.uint8(): "smallint",
    pa.uint16(): "integer",
    pa.uint32(): "bigint",
    pa.uint64(): "numeric(20,0)",
    pa.uuid(): "uuid",
}
_PLAIN_TEXT = ("text", "character varying", "bpchar", "name", '"char"')


@dataclass(frozen=True)
class PostgresType:
    """The type of a column, with any domain resolved."""

    name: str
    """Such as `numeric(5,1)`."""
    base: str
    """Without the modifier, such as `numeric`."""
    category: str
    """As in `pg_type.typcategory`."""

    @property
    def modifiers(self) -> list[int]:
        """The numbers in parentheses, such as precision and scale."""
        inside = re.search(r"\(([-\d,]+)\)", self.name) if self.name != self.base else None
        return [int(each) for each in inside[1].split(",")] if inside else []

    @property
    def arrow_type(self) -> pa.DataType | None:
        """The matching Arrow type; None if there is none, or the values decide it."""
        arrow_type = _ARROW_TYPES.get(self.base)
        if self.base == "numeric" and self.modifiers:
            digits, scale = self.modifiers
            if 0 <= scale <= digits <= 76:
                return (pa.decimal128 if digits <= 38 else pa.decimal256)(digits, scale)
        if arrow_type and self.modifiers in ([0], [3]):
            return pa.timestamp("ms" if self.modifiers[0] else "s", arrow_type.tz)
        return arrow_type

    @property
    def keeps_text(self) -> bool:
        """Whether a value is the very text that was written."""
        return self.category in "SE" or self.base in (*_PLAIN_TEXT, "json")

    @property
    def is_portable(self) -> bool:
        """Whether a new table should declare this type, where Arrow holds it as text."""
        is_unportable = self.category in "NPX" and self.base != "money"  # Such as oid and record.
        return self.base not in (*_PLAIN_TEXT, *_ARROW_TYPES) and not is_unportable

    def precision(self, money_scale: int) -> Precision | None:
        """The precision to which a stored value is rounded, if any."""
        if self.base in ("smallint", "integer", "bigint"):
            return Precision(decimals=0)
        if self.base == "real":
            return Precision(digits=6)
        if self.base == "money":
            return Precision(decimals=money_scale)
        if self.base == "numeric" and self.modifiers:
            return Precision(decimals=max(self.modifiers[1], 0))
        if self.category in "DT" and self.base != "date":
            return Precision(decimals=[*self.modifiers, 6][0])
        return None


def describe(
    connection: Connection, query: str, params: Sequence[str] = ()
) -> list[tuple[str, PostgresType]]:
    """The names and types of a query's columns."""
    # Asking for binary makes the server prove that it is one statement, each parameter a value.
    cursor = connection.execute(f"SELECT * FROM ({query}\n) AS q LIMIT 0", params, binary=True)
    names, result = [each.name for each in cursor.description or ()], cursor.pgresult
    assert result is not None
    types = connection.execute(
        """SELECT format_type(id, modifier), format_type(id, -1), typcategory::text
        FROM unnest($1::oid[], $2::integer[]) WITH ORDINALITY AS given (id, modifier, place)
        JOIN pg_type ON pg_type.oid = id ORDER BY place""",
        [list(map(each, range(len(names)))) for each in (result.ftype, result.fmod)],
    )
    return [(name, PostgresType(*each)) for name, each in zip(names, types, strict=True)]


def parse_column(text: pa.Array, pg_type: PostgresType) -> pa.Array:
    """PostgreSQL's text as values. It stays text if Arrow lacks the type. Numeric NaN is null.

    Raises:
        ValueError: A value, such as an infinite date, is beyond Arrow's type.
    """
    arrow_type = pg_type.arrow_type
    if pg_type.base == "numeric":
        text = pc.if_else(pc.equal(text, "NaN"), None, text)
        if arrow_type is None and text.null_count < len(text):
            return parsing.decimals(text)
        return text.cast(arrow_type or pa.decimal128(38, 0))
    if pg_type.base == "boolean":
        return pc.equal(text, "t")
    if pg_type.base == "bytea":
        return pa.array([cell and bytes.fromhex(cell[2:]) for cell in text.to_pylist()], arrow_type)
    return text if arrow_type is None else text.cast(arrow_type)


def declared_type(arrow_type: pa.DataType) -> str:
    """The type for a new column, as PostgreSQL spells it."""
    if pa.types.is_decimal(arrow_type):
        return f"numeric({arrow_type.precision},{arrow_type.scale})"
    if pa.types.is_timestamp(arrow_type):
        return f"timestamp {'with' if arrow_type.tz else 'without'} time zone"
    if pa.types.is_time(arrow_type):
        return "time without time zone"
    if pa.types.is_duration(arrow_type):
        return "interval"
    if pa.types.is_nested(arrow_type) or is_json(arrow_type):
        return "json"
    if is_bytes(arrow_type):
        return "bytea"
    return next((name for known, name in _DECLARED.items() if known == arrow_type), "text")
