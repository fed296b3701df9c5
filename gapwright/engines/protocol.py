"""What an engine is. All that is done to a table goes through the one that it returns."""

from collections.abc import Mapping
from typing import Protocol

from gapwright.io import ColumnParser, ReadResult, Source, SourceFiles
from gapwright.steps import PartitionedTable


class Engine(Protocol):
    """Reads a source into a `PartitionedTable` of its own kind."""

    def read(
        self, source: Source | SourceFiles, parser: ColumnParser, params: Mapping[str, str]
    ) -> ReadResult[PartitionedTable]:
        """Read and type a source. The arguments and errors are those of `read_source`."""

    def close(self) -> None:
        """Release all that it holds. After this, its tables can no longer be read."""
