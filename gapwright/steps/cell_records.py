"""`fills.parquet` and `changes.parquet`: one line for each cell that was filled, or changed."""

from collections.abc import Iterable, Sequence
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from gapwright.methods import Fills
from gapwright.table import Column, Field, Rows, Schema, Table, as_text
from gapwright.table.schema import AnyField

TEXT = pa.dictionary(pa.int32(), pa.large_string())
"""The type of text that repeats."""
FILLS = pa.schema(
    {"row": pa.int64(), "column": TEXT, "value": TEXT, "method": TEXT, "fallback": pa.bool_()}
)
IMPUTATION, BEFORE = pa.field("imputation", pa.int64()), pa.field("before", TEXT)
CHANGES = pa.schema(
    {"row": pa.int64(), "column": TEXT, "change": TEXT, "value": TEXT, "reason": TEXT}
)
_OWN_NAMES = {*FILLS.names, *CHANGES.names, IMPUTATION.name, BEFORE.name}
_ROWS_PER_GROUP = 100_000


class KeyCells:
    """The ids and the key of a partition's rows. It holds on to none of its other columns."""

    def __init__(self, table: Table, key: Sequence[str]) -> None:
        self.row_ids = table.row_ids
        self._columns = {heading: each.values for heading, each in _key_columns(table, key).items()}

    def at(self, rows: Rows) -> dict[str, pa.Array]:
        return {heading: values.take(rows) for heading, values in self._columns.items()}


def _key_columns(table: Schema[AnyField], key: Sequence[str]) -> dict[str, AnyField]:
    """The key's columns under their own names, but with `key_` before any that the files use."""
    columns = [each for each in map(table.find, key) if each is not None]
    return {"key_" * (each.name.casefold() in _OWN_NAMES) + each.name: each for each in columns}


def with_before_and_key(
    schema: pa.Schema, source: Schema[Field] | None, key: Sequence[str]
) -> pa.Schema:
    """A file's whole schema. A run that could not read its source knows no key."""
    columns = {} if source is None else _key_columns(source, key)
    types = {h: pa.string() if each.is_untyped else each.arrow_type for h, each in columns.items()}
    return pa.schema([*schema, BEFORE, *types.items()])


def fill_lines(
    method: str, imputation: int | None, keys: KeyCells, fills: Fills, before: pa.Array | None
) -> pa.Table:
    """The lines for one method's fills of one column, whose `before` is given."""
    count = len(fills.rows)
    lines = {
        "row": keys.row_ids[fills.rows],
        "column": repeated(fills.column, count),
        "value": _encoded(fills.values),
        "method": repeated(method, count),
        "fallback": fills.fallback,
        "before": pa.nulls(count, TEXT) if before is None else _encoded(before.take(fills.rows)),
    }
    numbers = {"imputation": pa.repeat(imputation, count)} if imputation else {}
    return pa.table(lines | numbers | keys.at(fills.rows))


def change_lines(
    change: str, column: Column, keys: KeyCells, rows: Rows, before: pa.Array, reasons: pa.Array
) -> pa.Table:
    """The lines for some cells of a column, which is given as it is after the change."""
    lines = {
        "row": keys.row_ids[rows],
        "column": repeated(column.name, len(rows)),
        "change": repeated(change, len(rows)),
        "value": _encoded(as_text(column.values.take(rows))),
        "reason": reasons,
        "before": _encoded(before),
    }
    return pa.table(lines | keys.at(rows))


def repeated(text: str, count: int) -> pa.Array:
    first = pa.repeat(pa.scalar(0, pa.int32()), count)
    return pa.DictionaryArray.from_arrays(first, pa.array([text], pa.large_string()))


def _encoded(values: pa.Array) -> pa.Array:
    encoded = values.dictionary_encode()
    text = as_text(encoded.dictionary).cast(pa.large_string())
    return pa.DictionaryArray.from_arrays(encoded.indices, text)


def write_lines(lines: Iterable[pa.Table], schema: pa.Schema, sink: BinaryIO) -> None:
    # Without Arrow's own schema, the dictionaries read back as the plain text that they are.
    with pq.ParquetWriter(
        sink,
        schema,
        store_schema=False,
        use_dictionary=[each.name for each in schema if each.type == TEXT],
        write_statistics=False,
    ) as writer:
        pending: list[pa.Table] = []
        rows = 0
        for batch in lines:
            pending.append(_in_schema(batch, schema))
            rows += len(batch)
            if rows >= _ROWS_PER_GROUP:
                writer.write_table(pa.concat_tables(pending))
                pending, rows = [], 0
        if pending:
            writer.write_table(pa.concat_tables(pending))


def _in_schema(lines: pa.Table, schema: pa.Schema) -> pa.Table:
    """A step may have dropped a column of the key, or given it its first values."""
    absent = [name for name in schema.names if name not in lines.column_names]
    for name in absent:
        lines = lines.append_column(name, pa.nulls(len(lines)))
    return lines.select(schema.names).cast(schema)
