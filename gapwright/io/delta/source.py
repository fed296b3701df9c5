"""A Delta table as a source."""

from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from gapwright._utils.memory import refuse_beyond_memory
from gapwright._utils.parallel import map_in_threads
from gapwright.io.delta.log import read_snapshot
from gapwright.io.delta.snapshot import DataFileReader, Snapshot
from gapwright.io.delta.types import map_nested
from gapwright.io.locations import Source
from gapwright.io.raw import RawTable
from gapwright.io.storage import File, SourceFiles


@dataclass(frozen=True)
class DeltaSource(SourceFiles):
    """The one version of a Delta table that a run reads. Only `snapshot` lists its files."""

    snapshot: Snapshot

    @classmethod
    def of(cls, source: Source) -> Self:
        if (snapshot := read_snapshot(source, source.version)) is None:
            raise source.address.error(
                f"There is no Delta Lake table at {source}. Give the folder that holds its "
                "_delta_log; in a config it is relative to the config file."
            )
        notes = [f"Read version {snapshot.version} of the Delta table."]
        return cls(source, [], "parquet", True, notes, {}, snapshot)

    @property
    def reader(self) -> DataFileReader:
        return DataFileReader(self.source, self.snapshot.definition)

    def first_changed(self) -> File | None:
        """None, since later commits leave a version as it is."""
        return None

    def read(self) -> RawTable:
        files, reader = self.snapshot.files, self.reader
        refuse_beyond_memory(sum(file.size for file in files), str(self.source))
        by_file = map_in_threads(lambda file: list(reader.batches(file, size=1 << 20)), files)
        return raw_table([rows for own in by_file for rows in own], reader.definition.schema)


def raw_table(batches: list[pa.Table], schema: pa.Schema) -> RawTable:
    """Rows of a Delta table, without what its log notes of each column."""
    schema = pa.schema(map(_without_metadata, schema))
    columns = [
        pa.chunked_array(
            [chunk.view(each.type) for rows in batches for chunk in rows[each.name].chunks],
            each.type,
        )
        for each in schema
    ]
    return RawTable.of_arrow(pa.table(columns, schema=schema))


def _without_metadata(column: pa.Field) -> pa.Field:
    return column.with_type(map_nested(column.type, _without_metadata)).remove_metadata()
