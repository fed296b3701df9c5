"""From pieces to the output."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce

import pyarrow as pa

from gapwright.io import Publication
from gapwright.io.arrow_files import as_stored, write_parquet
from gapwright.io.csv_manner import Manner
from gapwright.io.csv_writer import Dialect, csv_rows, write_csv
from gapwright.io.part_folders import Draft
from gapwright.io.proof import Partition
from gapwright.io.tables import table_to_arrow
from gapwright.partitioned.pieces import Outline, Piece
from gapwright.partitioned.scratch import Scratch, new_name
from gapwright.partitioned.site import Site
from gapwright.table import Table
from gapwright.table.fingerprint import ColumnHash, combined


def publish_pieces(site: Site, table: Outline, publication: Publication) -> None:
    """Only this process commits, so that losing the cluster cannot leave half an output."""
    scratch, shape, output = site.scratch, table.shape, publication.output
    pieces = [piece for piece in table.pieces if piece.rows] or table.pieces[:1]
    partitions = [
        Partition(piece.rows, partial(piece.load_as_written, scratch, shape)) for piece in pieces
    ]
    if output.parts:
        with publication.writing_parts(shape, partitions) as draft:
            writing = partial(_write_part, scratch, shape, _schema(table), draft)
            list(site.workers.map(writing, enumerate(pieces)))
        return
    with publication.writing_file(shape, partitions) as sink:
        if output.file_format == "parquet":
            write_parquet((as_stored(each.load()) for each in partitions), _schema(table), sink)
        else:
            dialect = Dialect.of(output)
            write_csv(table, sink, dialect, _csv_rows(site, shape, pieces, dialect))


def _schema(table: Outline) -> pa.Schema:
    fields = table_to_arrow(table.shape).schema
    return pa.schema(
        each.with_nullable(each.nullable or table.has_nulls(each.name)) for each in fields
    )


def _write_part(
    scratch: Scratch, shape: Table, schema: pa.Schema, draft: Draft, numbered: tuple[int, Piece]
) -> None:
    number, piece = numbered
    with draft.writing(number) as sink:
        write_parquet([as_stored(piece.load_as_written(scratch, shape))], schema, sink)


def _csv_rows(
    site: Site, shape: Table, pieces: Sequence[Piece], dialect: Dialect
) -> Iterator[bytes]:
    scratch = site.scratch
    filled = shape.only(
        each.name
        for each in shape
        if each.filled is not None and each.name in shape.origin.spellings
    )
    manners = reduce(
        lambda ours, later: {name: each.followed_by(later[name]) for name, each in ours.items()},
        site.workers.map(partial(_manners, scratch, filled), pieces),
    )
    for name in site.workers.map(partial(_spool_rows, scratch, shape, dialect, manners), pieces):
        with scratch.reading(name) as stream:
            yield stream.read()
        scratch.remove([name])


def _manners(scratch: Scratch, shape: Table, piece: Piece) -> dict[str, Manner]:
    table = piece.load_as_written(scratch, shape)
    return {column.name: Manner.of(column, table) for column in table}


def _spool_rows(
    scratch: Scratch, shape: Table, dialect: Dialect, manners: Mapping[str, Manner], piece: Piece
) -> str:
    name = new_name()
    with scratch.writing(name) as sink:
        for rows in csv_rows(piece.load_as_written(scratch, shape), dialect, manners):
            sink.write(rows)
    return name


def hash_pieces(site: Site, table: Outline) -> str:
    names = list(table.columns)
    step = -(-len(names) // (2 * site.workers.threads))
    shapes = [table.shape.only(names[at : at + step]) for at in range(0, len(names), step)]
    digests = site.workers.map(partial(_hash_columns, site.scratch, table.pieces), shapes)
    return combined(digest for each in digests for digest in each)


def _hash_columns(scratch: Scratch, pieces: Sequence[Piece], shape: Table) -> list[bytes]:
    hashes = [ColumnHash() for _ in shape]
    for piece in pieces:
        for own, column in zip(hashes, piece.load(scratch, shape), strict=True):
            own.add(column)
    return [each.digest() for each in hashes]
