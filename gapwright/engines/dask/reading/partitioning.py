"""From a source to typed partitions."""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain

import pyarrow as pa

from gapwright.engines.dask.executor import Executor
from gapwright.engines.dask.partitions import StoredLines, StoredTable
from gapwright.engines.dask.publishing import hash_partitions
from gapwright.engines.dask.reading.csv_blocks import csv_blocks
from gapwright.engines.dask.reading.declaring import declare_partitions
from gapwright.engines.dask.reading.delta_blocks import delta_blocks
from gapwright.engines.dask.reading.parquet_blocks import parquet_blocks
from gapwright.engines.dask.reading.scanning import (
    Block,
    ScannedBlock,
    Scanner,
    SourceBlocks,
    count_cells,
)
from gapwright.engines.dask.reading.type_unification import (
    InferredType,
    ValueMap,
    agreed_type,
    merge_counts,
    proven_date_format,
)
from gapwright.io import ColumnParser, ReadResult, SourceFiles
from gapwright.io.delta.source import DeltaSource
from gapwright.io.formats.footers import refuse_unlabelled_totals
from gapwright.io.inference.tables import undeclared_table, withholding_names
from gapwright.io.raw import RawColumn, RawTable
from gapwright.io.storage.filesystem import changed_while_read, opened
from gapwright.table import Origin
from gapwright.table.levels import unify_dictionaries
from gapwright.table.row_locator import RowLocator
from gapwright.table.writer_hints import Spelling

_BLOCKS = {"csv": csv_blocks, "parquet": parquet_blocks}
"""For each format that `is_partitionable`."""


def read_partitions(
    executor: Executor, found: SourceFiles, parser: ColumnParser
) -> ReadResult[StoredTable]:
    """Read a source into the scratch folder, with the types that `read_source` would give."""
    if isinstance(found, DeltaSource):
        table, _ = _typed_partitions(executor, found, parser, delta_blocks(executor, found))
        return ReadResult(table, hash_partitions(executor, table), tuple(found.notes))
    with ThreadPoolExecutor(1) as background:
        digest = background.submit(list, executor.workers.map(_digest, [found]))
        try:
            blocks = _BLOCKS[found.format](executor, found, parser.declarations)
            table, meta = _typed_partitions(executor, found, parser, blocks)
            notes = (*meta.notes, *found.notes)
            return ReadResult(table, digest.result()[0], notes, meta.blank_rows)
        finally:
            if file := found.first_changed():
                raise changed_while_read(file)


def _typed_partitions(
    executor: Executor, found: SourceFiles, parser: ColumnParser, source_blocks: SourceBlocks
) -> tuple[StoredTable, RawTable]:
    """The source's table, and what reading it has to report."""
    blocks, meta = source_blocks
    with withholding_names(meta.origin.header, parser.declarations):
        scanner = Scanner(executor.scratch, parser)
        scanned = list(_scan(executor, scanner, blocks))
        meta = _whole_meta(executor, meta, found, scanned)
        table = _unify_types(executor, scanner, meta, scanned)
        table = declare_partitions(executor, table, parser.declarations)
        refuse_unlabelled_totals(
            table, found.source, lambda name: executor.gather(table.only([name]))[name]
        )
    return table, meta


def _digest(found: SourceFiles) -> str:
    digest = hashlib.sha256()
    for file in found.files:
        digest.update(found.hash_prefix(file))
        with opened(found.source, file) as stream:
            while chunk := stream.read(1 << 22):
                digest.update(chunk)
    return digest.hexdigest()


def _scan(executor: Executor, scanner: Scanner, blocks: Sequence[Block]) -> Iterator[ScannedBlock]:
    """Parse every block, and give each partition its first row in the source."""
    start = 0
    for block, scans in zip(blocks, executor.workers.map(scanner.scan, blocks), strict=True):
        for position, scan in enumerate(scans):
            scans[position] = replace(scan, partition=replace(scan.partition, start=start))
            start += scan.partition.rows
        yield block, scans


def _whole_meta(
    executor: Executor, meta: RawTable, found: SourceFiles, scanned: Sequence[ScannedBlock]
) -> RawTable:
    """`meta` with the names, the places of rows, and the levels of all the partitions."""
    header, hints = meta.origin.header, meta.origin.hints
    scans = [each for _, own in scanned for each in own]
    first_rows = {block.file: own[0].partition.start for block, own in reversed(scanned)}
    files = () if found.is_one_file else tuple((first_rows[f], f.label) for f in found.files)
    lines = StoredLines(executor.scratch, [each.partition for each in scans])
    # A column without a name counts only in the partitions where it has cells.
    names = _merge_names([header.names, *(tuple(each.types) for each in scans)])
    dictionaries = {
        name: unify_dictionaries([each.dictionaries[name] for each in scans], empty.type.ordered)
        for name, empty in hints.dictionaries.items()
    }
    locator = RowLocator(None if meta.origin.locator.lines is None else lines, files)
    origin = Origin(
        replace(header, names=names), locator, replace(hints, dictionaries=dictionaries)
    )
    cells = pa.chunked_array([], pa.string())
    nameless = RawColumn("", cells, origin, spelling=Spelling("", False, cells, None))
    columns = {n: replace(meta.columns.get(n, nameless), name=n, origin=origin) for n in names}
    return RawTable(origin, 0, columns, meta.notes, sum(each.blank_rows for each in scans))


def _merge_names(orders: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """Every name, each after those that it follows anywhere."""
    names = list(orders[0])
    for order in dict.fromkeys(orders):
        known = set(names)
        for position, name in enumerate(order):
            if name not in known:
                names.insert(names.index(order[position - 1]) + 1 if position else 0, name)
    return tuple(names)


def _unify_types(
    executor: Executor, scanner: Scanner, meta: RawTable, scanned: Sequence[ScannedBlock]
) -> StoredTable:
    """Find each column's one type, and parse again the columns whose partitions differ from it."""
    scans = [each for _, own in scanned for each in own]
    settings = scanner.parser.declarations.by_name(meta.origin.header)
    types: dict[str, InferredType] = {}
    fixes: dict[str, ValueMap | str] = {}
    refused = []
    for name in settings:
        own = [each.type_of(name) for each in scans]
        if whole := agreed_type(own, settings[name]):
            types[name] = whole
        elif whole := proven_date_format(own):
            types[name], fixes[name] = whole, str(whole.date_format)
        elif any(each.is_refused for each in own):
            refused.append(name)

    def value_maps(names: list[str], is_sampled: bool) -> Iterator[tuple[str, ValueMap]]:
        counts: dict[str, list[pa.Table]] = {name: [] for name in names}
        counting = partial(count_cells, names, is_sampled)
        for block in executor.workers.map(counting, scanned if names else ()):
            for name, own in counts.items():
                own += [partition[name] for partition in block]
                if sum(map(len, own[1:])) > len(own[0]):
                    own[:] = [merge_counts(own)]
        for name, own in counts.items():
            column = meta.columns[name]
            yield name, ValueMap.of(merge_counts(own), column, settings[name], scanner.parser)

    # A stray word among many numbers is refused here, before all the numbers are gathered.
    list(value_maps(refused, is_sampled=True))
    for name, value_map in value_maps([each for each in settings if each not in types], False):
        types[name] = InferredType.of(value_map.parsed)
        if any(each.type_of(name).differs_from(types[name]) for each in scans):
            fixes[name] = value_map
    partitions = [each.partition for each in scans]
    if fixes:
        partitions = [*chain(*executor.workers.map(partial(scanner.rescan, fixes), scanned))]
    parsed = {name: types[name].without_rows(meta.columns[name]) for name in settings}
    return StoredTable(undeclared_table(parsed, 0, meta.origin), partitions, [{}] * len(partitions))
