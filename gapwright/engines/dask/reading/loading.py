"""From a source to typed partitions."""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import cast

import pyarrow as pa

from gapwright.engines.dask.executor import Executor
from gapwright.engines.dask.partitions import NO_ROWS, Lines, Partition, StoredTable
from gapwright.engines.dask.reading.blocks import Cells, Plan
from gapwright.engines.dask.reading.csv_blocks import plan_csv
from gapwright.engines.dask.reading.declaring import declared
from gapwright.engines.dask.reading.parquet_blocks import plan_parquet
from gapwright.engines.dask.reading.scanning import Survey, Surveyed, Surveyor
from gapwright.engines.dask.reading.type_unification import (
    Reading,
    ValueMap,
    agreed,
    merged,
    proven_date_format,
)
from gapwright.io import Declarations
from gapwright.io.formats import footers
from gapwright.io.inference.tables import withholding_names
from gapwright.io.storage.filesystem import changed_while_read, opened
from gapwright.io.storage.source_files import SourceFiles
from gapwright.table import Column, Kind, Origin, Rows, Table
from gapwright.table.levels import joint_levels
from gapwright.table.origin import Spelling


def load_partitions(
    executor: Executor, found: SourceFiles, declarations: Declarations, keep_spelling: bool
) -> tuple[StoredTable, str]:
    """The typed table, and the SHA-256 of the bytes that it came from."""
    with ThreadPoolExecutor(1) as background:
        digest = background.submit(list, executor.workers.map(_digest, [found]))
        try:
            if found.format == "csv":
                plan = plan_csv(executor, found, declarations)
            else:
                plan = plan_parquet(executor, found)
            with withholding_names(plan.empty.origin, declarations):
                table = _typed(executor, plan, found, declarations, keep_spelling)
            return table, digest.result()[0]
        finally:
            if file := found.first_changed():
                raise changed_while_read(file)


def _digest(found: SourceFiles) -> str:
    digest = hashlib.sha256()
    for file in found.files:
        digest.update(found.hashed_before(file))
        with opened(found.source, file) as stream:
            while chunk := stream.read(1 << 22):
                digest.update(chunk)
    return digest.hexdigest()


def _typed(
    executor: Executor,
    plan: Plan,
    found: SourceFiles,
    declarations: Declarations,
    keep_spelling: bool,
) -> StoredTable:
    surveyor = Surveyor(executor.scratch, declarations, keep_spelling)
    surveyed = list(_placed(plan, executor.workers.map(surveyor.survey, plan.blocks)))
    origin = _whole_origin(executor, plan, found, surveyed)
    readings, partitions = _settled(
        executor, surveyor, replace(plan.empty, origin=origin), surveyed
    )
    for name, reading in readings.items():
        if reading.number_format:
            origin.number_formats[name] = reading.number_format
        if reading.date_format:
            origin.date_formats[name] = reading.date_format

    columns = {
        name: Column(name, Kind.TEXT, pa.nulls(0, each.type)) for name, each in readings.items()
    }
    undeclared = StoredTable(Table(columns, NO_ROWS, origin), partitions, [{}] * len(partitions))
    table = declared(executor, undeclared, declarations)
    if found.format == "csv" and found.source.footer is None:
        footers.refuse_unlabelled_totals(
            table, lambda name: executor.gather(table.only([name])).columns[name]
        )
    return table


def _placed(plan: Plan, by_block: Iterator[list[Survey]]) -> Iterator[Surveyed]:
    start = 0
    for block, surveys in zip(plan.blocks, by_block, strict=True):
        *starts, start = accumulate([start, *(each.partition.rows for each in surveys)])
        partitions = (
            replace(each.partition, start=at) for each, at in zip(surveys, starts, strict=True)
        )
        yield block, [replace(each, partition=next(partitions)) for each in surveys]


def _whole_origin(
    executor: Executor, plan: Plan, found: SourceFiles, surveyed: Sequence[Surveyed]
) -> Origin:
    origin = plan.empty.origin
    surveys = [each for _, own in surveyed for each in own]
    first_rows = {block.file: own[0].partition.start for block, own in reversed(surveyed)}
    lines = Lines(
        executor.scratch,
        [each.partition.start for each in surveys],
        [each.partition.layers[0] for each in surveys],
    )
    # A column without a name counts only in the partitions where it has cells.
    names = _merged([origin.names, *(tuple(each.readings) for each in surveys)])
    nameless = Spelling("", False, pa.chunked_array([], pa.string()), None)
    return replace(
        origin,
        names=names,
        lines=None if origin.lines is None else cast(Rows, lines),
        blank_rows=sum(each.blank_rows for each in surveys),
        spellings=origin.spellings
        and {name: origin.spellings.get(name, nameless) for name in names},
        dictionaries={
            name: joint_levels([each.dictionaries[name] for each in surveys], empty.type.ordered)
            for name, empty in origin.dictionaries.items()
        },
        files=()
        if found.is_one_file
        else tuple((first_rows[each], each.label) for each in found.files),
        notes=[*origin.notes, *found.notes],
    )


def _merged(orders: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """Every name, each after those that it follows anywhere."""
    names = list(orders[0])
    for order in dict.fromkeys(orders):
        known = set(names)
        for position, name in enumerate(order):
            if name not in known:
                names.insert(names.index(order[position - 1]) + 1 if position else 0, name)
    return tuple(names)


def _settled(
    executor: Executor, surveyor: Surveyor, empty: Cells, surveyed: Sequence[Surveyed]
) -> tuple[dict[str, Reading], list[Partition]]:
    surveys = [each for _, own in surveyed for each in own]
    settings = surveyor.declarations.by_name(empty.origin)
    readings: dict[str, Reading] = {}
    ways: dict[str, ValueMap | str] = {}
    refused = []
    for name in settings:
        own = [each.reading(name) for each in surveys]
        if reading := agreed(own, settings[name]):
            readings[name] = reading
        elif reading := proven_date_format(own):
            readings[name], ways[name] = reading, str(reading.date_format)
        elif any(each.is_refused for each in own):
            refused.append(name)

    def glossaries(names: list[str], is_sampled: bool) -> Iterator[tuple[str, ValueMap]]:
        tallies: dict[str, list[pa.Table]] = {name: [] for name in names}
        for block in executor.workers.map(
            partial(surveyor.tally, names, is_sampled), surveyed if names else ()
        ):
            for name, own in tallies.items():
                own += [partition[name] for partition in block]
                if sum(map(len, own[1:])) > len(own[0]):
                    own[:] = [merged(own)]
        for name, own in tallies.items():
            yield name, ValueMap.of(name, merged(own), empty, settings[name], surveyor.declarations)

    # A stray word among many numbers is refused here, before all the numbers are gathered.
    list(glossaries(refused, is_sampled=True))
    for name, glossary in glossaries([each for each in settings if each not in readings], False):
        readings[name] = glossary.reading
        if any(each.reading(name).differs_from(glossary.reading) for each in surveys):
            ways[name] = glossary
    partitions = [each.partition for each in surveys]
    if ways:
        partitions = [
            each
            for own in executor.workers.map(partial(surveyor.retype, ways), surveyed)
            for each in own
        ]
    return {name: readings[name] for name in settings}, partitions
