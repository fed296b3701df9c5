"""`fills.parquet`: one row for each filled cell."""

from collections.abc import Iterable
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from gapwright.methods import Fills
from gapwright.table import as_text

_ROWS_PER_GROUP = 100_000
_TEXT = pa.dictionary(pa.int32(), pa.large_string())
_SCHEMA = pa.schema(
    {"row": pa.int64(), "column": _TEXT, "value": _TEXT, "method": _TEXT, "fallback": pa.bool_()}
)


def as_lines(method: str, imputation: int | None, fills: Fills) -> pa.Table:
    """The file's lines for one method's fills of one column. `fills.rows` are the rows' ids."""

    def repeated(text: str) -> pa.Array:
        first = pa.repeat(pa.scalar(0, pa.int32()), len(fills.values))
        return pa.DictionaryArray.from_arrays(first, pa.array([text], pa.large_string()))

    encoded = fills.values.dictionary_encode()
    values = pa.DictionaryArray.from_arrays(encoded.indices, as_text(encoded.dictionary))
    columns = [fills.rows, repeated(fills.column), values, repeated(method), fills.fallback]
    numbers = [pa.repeat(imputation, len(values))] if imputation else []
    return pa.table([*columns, *numbers], schema=_schema(bool(numbers)))


def write_fills(lines: Iterable[pa.Table], sink: BinaryIO, has_imputations: bool) -> None:
    # Without Arrow's own schema, the dictionaries read back as the plain text that they are.
    with pq.ParquetWriter(
        sink,
        _schema(has_imputations),
        store_schema=False,
        use_dictionary=["column", "value", "method"],
        write_statistics=False,
    ) as writer:
        pending: list[pa.Table] = []
        rows = 0
        for batch in lines:
            pending.append(batch)
            rows += len(batch)
            if rows >= _ROWS_PER_GROUP:
                writer.write_table(pa.concat_tables(pending))
                pending, rows = [], 0
        if pending:
            writer.write_table(pa.concat_tables(pending))


def _schema(has_imputations: bool) -> pa.Schema:
    return _SCHEMA.append(pa.field("imputation", pa.int64())) if has_imputations else _SCHEMA
