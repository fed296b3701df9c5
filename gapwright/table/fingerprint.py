"""A hash of a table's values, the same whichever format they are written in."""

import hashlib

import numpy as np
import pyarrow as pa

from gapwright.parallel import map_in_threads
from gapwright.table.column import Column, text_bytes
from gapwright.table.parsing import as_text
from gapwright.table.table import Table


def hash_values(table: Table) -> str:
    return hashlib.sha256(b"".join(map_in_threads(_hash_column, table, len(table)))).hexdigest()


def _hash_column(column: Column) -> bytes:
    values = column.values.drop_null()
    digest = hashlib.sha256(f"{column.name}\0{values.type}\0{len(column)}\0".encode())
    digest.update(np.packbits(column.nulls).data)
    if not len(values):
        return digest.digest()
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        digest.update(values.to_numpy().data)
    else:
        for part in text_bytes(as_text(values)):
            digest.update(part.data)
    return digest.digest()
