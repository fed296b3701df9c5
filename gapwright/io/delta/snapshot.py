"""One version of a Delta table, and the rows of its data files."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gapwright.errors import DataError
from gapwright.io.delta.types import map_nested
from gapwright.io.locations import Location
from gapwright.io.storage.filesystem import open_filesystem
from gapwright.table import Rows

ROWS_PER_BATCH = 1 << 18


@dataclass(frozen=True)
class DataFile:
    """A Parquet file that holds live rows, as the log describes it."""

    uri: str
    """Relative to the table, and spelled exactly as in the log, where it is the file's identity."""
    size: int
    partition: Mapping[str, pa.Array] = field(default_factory=dict, compare=False)
    """The one value of each partition column."""
    deletion_vector: Mapping[str, Any] | None = field(default=None, hash=False)
    deleted_rows: Rows | None = field(default=None, compare=False)
    """The positions that the deletion vector marks, ascending."""
    ranges: Mapping[str, tuple[int, int]] = field(default_factory=dict, compare=False)
    """The least and greatest value of those integer columns that have statistics."""

    @property
    def path(self) -> str:
        return unquote(self.uri)


@dataclass(frozen=True)
class Definition:
    """What the log says of a table apart from its rows."""

    schema: pa.Schema
    partition_by: tuple[str, ...] = ()
    properties: Mapping[str, str] = field(default_factory=dict)
    writer_features: frozenset[str] = field(default=frozenset(), compare=False)

    @property
    def maps_columns(self) -> bool:
        """Whether the data files have other names for the columns."""
        return self.properties.get("delta.columnMapping.mode", "none").lower() != "none"

    def is_enabled(self, table_property: str) -> bool:
        return self.properties.get(table_property, "").lower() == "true"


@dataclass(frozen=True)
class Snapshot:
    """One version of a table. Its files are in the order in which they were written."""

    version: int
    definition: Definition
    files: Sequence[DataFile]


@dataclass(frozen=True)
class DataFileReader:
    """Reads a table's data files as rows of its schema. It needs no `deltalake`."""

    location: Location
    definition: Definition

    @contextmanager
    def opened(self, file: DataFile) -> Iterator[pq.ParquetFile]:
        with open_filesystem(self.location, "read") as (fs, root):
            path = f"{root.rstrip('/')}/{file.path}"
            try:
                with pa.OSFile(path) if self.location.is_local else fs.open(path) as stream:
                    # Buffered, so that a large row group is read a little at a time.
                    yield pq.ParquetFile(
                        stream,
                        buffer_size=1 << 20,
                        pre_buffer=False,
                        coerce_int96_timestamp_unit="us",
                    )
            except (pa.ArrowException, OSError) as error:
                is_of_storage = getattr(error, "errno", None) or isinstance(error, PermissionError)
                if is_of_storage and not isinstance(error, FileNotFoundError):
                    raise
                raise DataError(
                    f"A data file of the Delta table {self.location} is missing or damaged. If it "
                    "was vacuumed, read a later version; otherwise restore it.",
                    self.location.scrubbed(f"It is {file.path}: {error}"),
                ) from None

    def batches(
        self,
        file: DataFile,
        columns: Sequence[str] | None = None,
        row_groups: Sequence[int] | None = None,
        size: int = ROWS_PER_BATCH,
    ) -> Iterator[pa.Table]:
        """The file's live rows in order; by default, those of every column and row group."""
        schema = self.definition.schema
        fields = [schema.field(name) for name in (schema.names if columns is None else columns)]
        with self.opened(file) as parquet:
            wanted = {self._stored(each).name for each in fields if each.name not in file.partition}
            present = [name for name in parquet.schema_arrow.names if name in wanted]
            earlier = range(row_groups[0] if row_groups else 0)
            first = sum(parquet.metadata.row_group(number).num_rows for number in earlier)
            for batch in parquet.iter_batches(size, row_groups, present):
                batch.validate(full=True)
                cells = {each.name: self._cells(each, batch, file) for each in fields}
                yield _without_deleted(pa.table(cells), first, file)
                first += len(batch)

    def _cells(self, column: pa.Field, batch: pa.RecordBatch, file: DataFile) -> pa.Array:
        if column.name in file.partition:
            return pa.repeat(file.partition[column.name][0], len(batch))
        stored = self._stored(column)
        if stored.name not in batch.schema.names:  # The column was added after the file.
            return pa.nulls(len(batch), column.type)
        cells = batch[stored.name].cast(stored.type)
        return cells if stored.type == column.type else cells.view(column.type)

    def _stored(self, column: pa.Field) -> pa.Field:
        """The field under the names that the data files have for it and for those inside it."""
        if not self.definition.maps_columns:
            return column
        name = (column.metadata or {}).get(b"delta.columnMapping.physicalName", column.name)
        return column.with_name(name).with_type(map_nested(column.type, self._stored))


def _without_deleted(rows: pa.Table, first: int, file: DataFile) -> pa.Table:
    if file.deleted_rows is None:
        return rows
    start, end = file.deleted_rows.searchsorted([first, first + len(rows)])
    is_live = np.ones(len(rows), bool)
    is_live[file.deleted_rows[start:end] - first] = False
    return rows.filter(is_live)
