"""Starting Dask for a run, and reading its source."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property

from gapwright.config.engine import Dask
from gapwright.engines.dask.executor import Executor
from gapwright.engines.dask.reading.partitioning import read_partitions
from gapwright.engines.dask.scratch import Scratch
from gapwright.engines.dask.table import DaskTable
from gapwright.engines.dask.workers import Workers
from gapwright.errors import ConfigError
from gapwright.io import ColumnParser, ReadResult, Source, SourceFiles, list_source


class DaskEngine:
    """The `Engine` of `engine: dask`. It connects to the cluster when it first reads."""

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
        self, source: Source | SourceFiles, parser: ColumnParser, params: Mapping[str, str]
    ) -> ReadResult[DaskTable]:
        found = list_source(source)
        Dask.refuse_format(found.source, found.format)
        read = read_partitions(self._executor, found, parser)
        table = DaskTable(self._executor, read.table)
        return ReadResult(table, read.digest, read.notes, read.blank_rows)


def _size_for(workers: Workers) -> int:
    """Choose a partition size for the workers' memory.

    A task needs several times that size, the libraries 200 MB, and Dask pauses at 80%.
    """
    memory = workers.memory_per_thread
    if memory is None:
        return 32_000_000
    return min(max((memory * 4 // 5 - 200_000_000) // 12, 4_000_000), 64_000_000)
