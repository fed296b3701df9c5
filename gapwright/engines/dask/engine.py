"""What a step or a stage asks of its engine, done on pieces."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

import pyarrow as pa

from gapwright.checks import Suite, Verdict
from gapwright.config.engine import Dask
from gapwright.engines.dask.executor import Executor
from gapwright.engines.dask.partitions import Outline, Partition
from gapwright.engines.dask.publishing import hash_pieces, publish_pieces
from gapwright.engines.dask.reading.loading import load_pieces
from gapwright.engines.dask.scratch import Scratch
from gapwright.engines.dask.series import bridged
from gapwright.engines.dask.statistics import learn_statistic
from gapwright.engines.dask.validation import validate_pieces
from gapwright.engines.dask.workers import Workers
from gapwright.errors import ConfigError
from gapwright.io import Declarations, Publication, Source
from gapwright.io.storage.source_files import SourceFiles
from gapwright.methods import Method, Training
from gapwright.methods.series import SeriesMethod
from gapwright.methods.statistic import Statistic
from gapwright.steps import Context, Engine, Journal
from gapwright.table import Table

Result = TypeVar("Result")


class DaskEngine(Engine):
    def __init__(self, settings: Dask, scratch_folder: str) -> None:
        self._settings, self._stack = settings, ExitStack()
        self._scratch = Scratch(Source.parse({"path": scratch_folder}))

    @cached_property
    def _executor(self) -> Executor:
        self._stack.callback(self._scratch.clear)
        workers = Workers(self._settings.address, self._stack)
        self._scratch.create()
        if not workers.all_agree(self._scratch.is_reachable):
            raise ConfigError(
                f"A Dask worker cannot see {self._scratch.location}. Name a folder or bucket that "
                "this machine and all the workers share: `engine: {dask: ..., scratch: PATH}`."
            )
        return Executor(workers, self._scratch, self._settings.partition_size or _size_for(workers))

    def close(self) -> None:
        self._stack.close()

    def read(
        self,
        source: Source | SourceFiles,
        declarations: Declarations,
        keep_spelling: bool,
        params: Mapping[str, str],
    ) -> tuple[Table, str]:
        found = SourceFiles.of(source) if isinstance(source, Source) else source
        Dask.refuse_format(found.source, found.format)
        return load_pieces(self._executor, found, declarations, keep_spelling)

    def map(self, work: Callable[[Table], Result], table: Table) -> Iterator[Result]:
        return self._executor.map(work, _outline(table))

    def visit(
        self, work: Callable[[Table, Table], Result], source: Table, table: Table
    ) -> list[Result]:
        source, table = _outline(source), _outline(table)
        visiting = partial(_on_both, self._scratch, source.shape, table.shape, work)
        return list(
            self._executor.workers.map(
                visiting, zip(source.partitions, table.partitions, strict=True)
            )
        )

    def transform(
        self, work: Callable[[Table, Context], Table], table: Table, context: Context
    ) -> Table:
        portable = replace(context, journal=Journal(), baseline=None, engine=Engine())
        table, journals = self._executor.rewrite(
            partial(_journalled, self._scratch, work, portable), _outline(table)
        )
        for journal in journals:
            context.journal.absorb(journal)
        return table

    def learn(self, method: Method, training: Training) -> Any:
        table, targets = _outline(training.table), [each.name for each in training.targets]
        if isinstance(method, Statistic):
            return learn_statistic(self._executor, method, table, targets, training.for_reuse)
        if type(method).fit is Method.fit:
            return None
        essential = partial(_essential_rows, method, training.on(table.shape))
        return method.fit(training.on(self._executor.reduce(essential, table)))

    def prepare(self, method: Method, targets: list[str], table: Table) -> Method:
        gappy = [
            name for name in targets if name in table.columns and table.columns[name].gap_count
        ]
        if isinstance(method, SeriesMethod) and gappy:
            return bridged(self._executor, method, _outline(table), gappy)
        return method

    def validate(self, build: Callable[[Table], Suite], table: Table) -> Verdict:
        return validate_pieces(self._executor, build, _outline(table))

    def hash(self, table: Table) -> str:
        return hash_pieces(self._executor, _outline(table))

    def publish(self, table: Table, publication: Publication) -> None:
        Dask.refuse_format(publication.output, publication.output.file_format)
        publish_pieces(self._executor, _outline(table), publication)


def _size_for(workers: Workers) -> int:
    """A task needs several times its partition, the libraries 200 MB, and Dask pauses at 80%."""
    memory = workers.memory_per_thread
    return (
        32_000_000
        if memory is None
        else min(max((memory * 4 // 5 - 200_000_000) // 12, 4_000_000), 64_000_000)
    )


def _outline(table: Table) -> Outline:
    assert isinstance(table, Outline)
    return table


def _on_both(
    scratch: Scratch,
    source: Table,
    table: Table,
    work: Callable[[Table, Table], Result],
    partitions: tuple[Partition, Partition],
) -> Result:
    return work(partitions[0].load(scratch, source), partitions[1].load(scratch, table))


def _essential_rows(method: Method, training: Training, table: Table) -> Table:
    return table.take(method.essential_rows(training.on(table)))


def _journalled(
    scratch: Scratch, work: Callable[[Table, Context], Table], context: Context, table: Table
) -> tuple[Table, Journal]:
    """The record of the fills stays in the scratch folder until it is wanted."""
    journal = Journal()
    table = work(table, replace(context, journal=journal))
    if journal.fills:
        rows = pa.concat_tables(each() for each in journal.fills)
        name = scratch.write({name: rows[name].combine_chunks() for name in rows.column_names})
        journal.fills = [partial(_spooled_fills, scratch, name)]
    return table, journal


def _spooled_fills(scratch: Scratch, name: str) -> pa.Table:
    return pa.table(scratch.read(name))
