"""From partitions to the output."""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import BinaryIO

import pyarrow as pa

from gapwright.engines.dask.executor import Executor
from gapwright.engines.dask.partitions import Partition, StoredTable
from gapwright.engines.dask.scratch import Scratch, new_name
from gapwright.io import Output, Publication
from gapwright.io.formats.csv.cell_format import CellFormat
from gapwright.io.formats.csv.writer import Dialect, csv_rows, write_csv
from gapwright.io.formats.parquet import write_parquet
from gapwright.io.proof import ExpectedRows
from gapwright.io.restoring import as_stored, table_to_arrow
from gapwright.io.storage.part_folders import Draft
from gapwright.table import Table
from gapwright.table.fingerprint import ColumnHash, combine_digests


def publish_partitions(executor: Executor, table: StoredTable, publication: Publication) -> None:
    """Write the output. Only this process commits, so a lost cluster leaves no half of one."""
    scratch, meta, output = executor.scratch, table.meta, publication.output
    partitions = [each for each in table.partitions if each.rows] or table.partitions[:1]
    expected = [ExpectedRows(p.rows, partial(p.load_as_written, scratch, meta)) for p in partitions]
    if output.is_delta:
        publication.write_delta(meta, expected)
        return
    if output.parts:
        with publication.writing_parts(meta, expected) as draft:
            writing = partial(_write_part, scratch, meta, _schema(table), draft)
            list(executor.workers.map(writing, enumerate(partitions)))
        return
    with publication.writing_file(meta, expected) as sink:
        write = _WRITERS[publication.file_format.name]
        write(executor, StoredTable(meta, partitions, table.counts), sink, output)


def _schema(table: StoredTable) -> pa.Schema:
    """The stored types, in which a column is nullable if any partition has a null."""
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


def _write_parquet(executor: Executor, table: StoredTable, sink: BinaryIO, _: Output) -> None:
    loaded = (each.load_as_written(executor.scratch, table.meta) for each in table.partitions)
    write_parquet(map(as_stored, loaded), _schema(table), sink)


def _write_csv(executor: Executor, table: StoredTable, sink: BinaryIO, output: Output) -> None:
    """Write delimited text, whose rows the workers spell and this process joins."""
    scratch, meta, partitions = executor.scratch, table.meta, table.partitions
    filled = meta.only(c.name for c in meta if c.is_covered and c.name in meta.hints.spellings)
    formats = reduce(
        lambda ours, later: {name: each.followed_by(later[name]) for name, each in ours.items()},
        executor.workers.map(partial(_cell_formats, scratch, filled), partitions),
    )
    spool = partial(_spool_rows, scratch, meta, Dialect.of(output), formats)

    def rows() -> Iterator[bytes]:
        for name in executor.workers.map(spool, partitions):
            with scratch.reading(name) as stream:
                yield stream.read()
            scratch.remove([name])

    write_csv(meta, sink, output, rows(), any(table.gap_counts().values()))


def _cell_formats(scratch: Scratch, meta: Table, partition: Partition) -> dict[str, CellFormat]:
    table = partition.load_as_written(scratch, meta)
    return {column.name: CellFormat.of(column, table) for column in table}


def _spool_rows(
    scratch: Scratch, meta: Table, dialect: Dialect, formats: dict[str, CellFormat], rows: Partition
) -> str:
    with scratch.writing(name := new_name()) as sink:
        sink.writelines(csv_rows(rows.load_as_written(scratch, meta), dialect, formats))
    return name


_WRITERS = {"csv": _write_csv, "parquet": _write_parquet}
"""For each format that `is_partitionable`."""


def hash_partitions(executor: Executor, table: StoredTable) -> str:
    """The SHA-256 of the values, as `hash_values` gives it. Each task takes a few columns."""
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
