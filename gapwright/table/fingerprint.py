"""A hash of a table's values, the same whichever format or batches they are written in."""

import hashlib
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from gapwright._utils.parallel import map_in_threads
from gapwright.table.column import Column, text_bytes
from gapwright.table.formatting import as_text
from gapwright.table.table import Table


def hash_values(table: Table) -> str:
    """Hash a table's names, types and values with SHA-256."""
    digests = map_in_threads(lambda column: ColumnHash().add(column).digest(), table, len(table))
    return combine_digests(digests)


def combine_digests(column_digests: Iterable[bytes]) -> str:
    """Combine the digests of the columns, in order, into the table's hash."""
    return hashlib.sha256(b"".join(column_digests)).hexdigest()


class ColumnHash:
    """An incremental hash of one column, which does not depend on how its rows are batched."""

    def __init__(self) -> None:
        self._gaps, self._lengths, self._content = (hashlib.sha256() for _ in range(3))
        self._header, self._rows = "", 0

    def add(self, batch: Column) -> "ColumnHash":
        """Add the next rows, and return this hash."""
        values = batch.values.drop_null()
        if batch.values.null_count:
            self._gaps.update((np.flatnonzero(batch.nulls) + self._rows).data)
        self._header, self._rows = f"{batch.name}\0{values.type}", self._rows + len(batch)
        if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
            self._content.update(values.to_numpy().data)
        elif len(values):
            starts, content = text_bytes(as_text(values))
            self._lengths.update(np.diff(starts).astype(np.uint32).data)
            self._content.update(content.data)
        return self

    def digest(self) -> bytes:
        """Return the digest of the rows so far."""
        parts = (each.digest() for each in (self._gaps, self._lengths, self._content))
        return hashlib.sha256(f"{self._header}\0{self._rows}\0".encode() + b"".join(parts)).digest()
