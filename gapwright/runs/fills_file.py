"""`fills.parquet`: one row for each filled cell."""

from collections.abc import Sequence
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from gapwright.steps.journal import FilledCells
from gapwright.table.parsing import as_text

_ROWS_PER_GROUP = 100_000
_TEXT = pa.dictionary(pa.int32(), pa.large_string())
_SCHEMA = pa.schema(
    {"row": pa.int64(), "column": _TEXT, "value": _TEXT, "method": _TEXT, "fallback": pa.bool_()}
)


def write_fills(fills: Sequence[FilledCells], sink: BinaryIO, has_imputations: bool) -> None:
    schema = _SCHEMA.append(pa.field("imputation", pa.int64())) if has_imputations else _SCHEMA
    # Without Arrow's own schema, the dictionaries read back as the plain text that they are.
    with pq.ParquetWriter(
        sink,
        schema,
        store_schema=False,
        use_dictionary=["column", "value", "method"],
        write_statistics=False,
    ) as writer:
        pending: list[pa.RecordBatch] = []
        rows = 0
        for cells in fills:
            pending.append(_batch(cells, schema))
            rows += len(cells.values)
            if rows >= _ROWS_PER_GROUP or cells is fills[-1]:
                writer.write_table(pa.Table.from_batches(pending))
                pending, rows = [], 0


def _batch(cells: FilledCells, schema: pa.Schema) -> pa.RecordBatch:
    def repeated(text: str) -> pa.Array:
        first = pa.repeat(pa.scalar(0, pa.int32()), len(cells.values))
        return pa.DictionaryArray.from_arrays(first, pa.array([text], pa.large_string()))

    encoded = cells.values.dictionary_encode()
    values = pa.DictionaryArray.from_arrays(encoded.indices, as_text(encoded.dictionary))
    columns = [cells.source_rows, repeated(cells.column), values, repeated(cells.method)]
    numbers = [pa.repeat(cells.imputation, len(values))] if cells.imputation else []
    return pa.record_batch([*columns, cells.fallback, *numbers], schema=schema)
