"""Reading from PostgreSQL. Rows travel by COPY, and Arrow parses their text."""

from collections.abc import Callable, Mapping
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from psycopg import sql
from pyarrow import csv as arrow_csv

from gapwright._utils import limits
from gapwright._utils.parallel import map_in_threads
from gapwright.errors import DataError
from gapwright.io.locations import Location, Source
from gapwright.io.raw import RawTable
from gapwright.io.sql.postgres.connection import Connection, connected
from gapwright.io.sql.postgres.types import PostgresType, describe, parse_column
from gapwright.io.sql.statements import quoted, with_placeholders
from gapwright.table import parsing


def name_parts(location: Location) -> list[str]:
    """The table's name, after its schema's if that is given."""
    return str(location.table).split(".", 1)


def table_name(location: Location) -> str:
    """The table's name as SQL, quoted and with any schema."""
    return ".".join(map(quoted, name_parts(location)))


def literal(connection: Connection, value: object) -> str:
    """A value as an SQL literal in parentheses."""
    return f"({sql.Literal(value).as_string(connection)})"


def bound_query(
    connection: Connection, source: Source, params: Mapping[str, str]
) -> tuple[str, list[tuple[str, PostgresType]]]:
    """The source's query with its parameters quoted, since COPY binds none; and its columns."""
    query = source.query or f"SELECT * FROM {table_name(source)}"
    escapes = connection.info.parameter_status("standard_conforming_strings") == "off"

    def written(placeholder: Callable[[str], str]) -> str:
        return with_placeholders(query, params, placeholder, escapes)

    numbers: dict[str, int] = {}
    numbered = written(lambda name: f"(${numbers.setdefault(name, len(numbers) + 1)})")
    columns = describe(connection, numbered, [params[name] for name in numbers])
    return written(lambda name: literal(connection, params[name])), columns


def read(source: Source, params: Mapping[str, str]) -> RawTable:
    """Read a source's table or query in a read-only transaction."""
    with connected(source) as connection:
        query, columns = bound_query(connection, source, params)
        texts = copy_out(connection, query, len(columns)) if columns else []
    pairs = list(zip(columns, texts, strict=True))
    rows = len(texts[0]) if texts else 0
    arrays = map_in_threads(lambda pair: _values(*pair[0], pair[1]), pairs, rows)
    originals = {
        name: pc.if_else(values.is_null(), text, None)
        for ((name, _), text), values in zip(pairs, arrays, strict=True)
        if values.null_count > text.null_count  # Numeric NaN.
    }
    types = {name: pg_type.name for name, pg_type in columns if pg_type.is_portable}
    arrow = pa.table(arrays, [name for name, _ in columns])
    return RawTable.of_arrow(arrow, originals=originals, database_types=types)


def _values(name: str, pg_type: PostgresType, text: pa.Array) -> pa.Array:
    """Parse a column's text, or stop at the first value that Arrow cannot hold."""
    try:
        return parse_column(text, pg_type)
    except ValueError:
        row = parsing.first_failure(text, partial(parse_column, pg_type=pg_type))
        what = "a number that is infinite, or makes it wider than 76 digits"
        if pg_type.base != "numeric":
            what = "a date that is infinite, or outside the years 1 to 9999"
        raise DataError(
            f"Column '{name}' holds {what}, first in row {row + 1}. Cast the column to text in a "
            "query, or make that value NULL there.",
            f"The value is {str(text[row])[:200]}.",
        ) from None


def copy_out(connection: Connection, query: str, width: int) -> list[pa.Array]:
    """The text of each of a query's columns."""
    content = bytearray()
    # The header keeps a first cell's byte-order mark from being taken for the file's.
    with connection.cursor().copy(f"COPY ({query}\n) TO STDOUT (FORMAT csv, HEADER)") as copy:
        for row in copy:
            content += row
    labels = list(map(str, range(width)))

    def parsed(block_size: int) -> pa.Table:
        return arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(content)),
            arrow_csv.ReadOptions(column_names=labels, block_size=block_size),
            arrow_csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(labels, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )

    try:
        text = parsed(8 * limits.CELL_BYTES)
    except pa.ArrowInvalid:  # A row is longer than a block. PostgreSQL sends none over 1 GB.
        text = parsed(min(len(content), 1 << 30))
    return [each.combine_chunks()[1:] for each in text.columns]
