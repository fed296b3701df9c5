"""From partitions to the output."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce

import pyarrow as pa

from gapwright.engines.dask.executor import Executor
from gapwright.engines.dask.partitions import Partition, StoredTable
from gapwright.engines.dask.scratch import Scratch, new_name
from gapwright.io import Publication
from gapwright.io.formats.arrow_files import as_stored, write_parquet
from gapwright.io.formats.csv.cell_format import CellFormat
from gapwright.io.formats.csv.writer import Dialect, csv_rows, write_csv
from gapwright.io.inference.tables import table_to_arrow
from gapwright.io.proof import ExpectedRows
from gapwright.io.storage.part_folders import Draft
from gapwright.table import Table
from gapwright.table.fingerprint import ColumnHash, combine_digests


def publish_partitions(executor: Executor, table: StoredTable, publication: Publication) -> None:
    """Write the output. Only this process commits, so a lost cluster leaves no half of one."""
    scratch, meta, output = executor.scratch, table.meta, publication.output
    partitions = [
        partition for partition in table.partitions if partition.rows
    ] or table.partitions[:1]
    expected = [
        ExpectedRows(partition.rows, partial(partition.load_as_written, scratch, meta))
        for partition in partitions
    ]
    if output.parts:
        with publication.writing_parts(meta, expected) as draft:
            writing = partial(_write_part, scratch, meta, _schema(table), draft)
            list(executor.workers.map(writing, enumerate(partitions)))
        return
    with publication.writing_file(meta, expected) as sink:
        if output.file_format == "parquet":
            write_parquet((as_stored(each.load()) for each in expected), _schema(table), sink)
        else:
            dialect = Dialect.of(output)
            rows = _csv_rows(executor, meta, partitions, dialect)
            write_csv(meta, sink, dialect, rows, any(table.gap_counts().values()))


def _schema(table: StoredTable) -> pa.Schema:
    fields = table_to_arrow(table.meta).schema
    return pa.schema(
        each.with_nullable(each.nullable or table.columns[each.name].counts.nulls > 0)
        for each in fields
    )


def _write_part(
    scratch: Scratch, meta: Table, schema: pa.Schema, draft: Draft, numbered: tuple[int, Partition]
) -> None:
    number, partition = numbered
    with draft.writing(number) as sink:
        write_parquet([as_stored(partition.load_as_written(scratch, meta))], schema, sink)


def _csv_rows(
    executor: Executor, meta: Table, partitions: Sequence[Partition], dialect: Dialect
) -> Iterator[bytes]:
    scratch = executor.scratch
    filled = meta.only(
        each.name for each in meta if each.is_covered and each.name in meta.origin.spellings
    )
    manners = reduce(
        lambda ours, later: {name: each.followed_by(later[name]) for name, each in ours.items()},
        executor.workers.map(partial(_manners, scratch, filled), partitions),
    )
    for name in executor.workers.map(
        partial(_spool_rows, scratch, meta, dialect, manners), partitions
    ):
        with scratch.reading(name) as stream:
            yield stream.read()
        scratch.remove([name])


def _manners(scratch: Scratch, meta: Table, partition: Partition) -> dict[str, CellFormat]:
    table = partition.load_as_written(scratch, meta)
    return {column.name: CellFormat.of(column, table) for column in table}


def _spool_rows(
    scratch: Scratch,
    meta: Table,
    dialect: Dialect,
    manners: Mapping[str, CellFormat],
    partition: Partition,
) -> str:
    name = new_name()
    with scratch.writing(name) as sink:
        for rows in csv_rows(partition.load_as_written(scratch, meta), dialect, manners):
            sink.write(rows)
    return name


def hash_partitions(executor: Executor, table: StoredTable) -> str:
    names = list(table.columns)
    step = -(-len(names) // (2 * executor.workers.threads))
    metas = [table.meta.only(names[at : at + step]) for at in range(0, len(names), step)]
    digests = executor.workers.map(
        partial(_hash_columns, executor.scratch, table.partitions), metas
    )
    return combine_digests(digest for each in digests for digest in each)


def _hash_columns(scratch: Scratch, partitions: Sequence[Partition], meta: Table) -> list[bytes]:
    hashes = [ColumnHash() for _ in meta]
    for partition in partitions:
        for own, column in zip(hashes, partition.load(scratch, meta), strict=True):
            own.add(column)
    return [each.digest() for each in hashes]
