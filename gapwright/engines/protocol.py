"""What an engine is. All that is done to a table goes through the one that it returns."""

from collections.abc import Mapping
from typing import Protocol

from gapwright.io import Declarations, Source
from gapwright.io.storage.source_files import SourceFiles
from gapwright.steps import PartitionedTable


class Engine(Protocol):
    """Reads a source into a `PartitionedTable` of its own kind."""

    def read(
        self,
        source: Source | SourceFiles,
        declarations: Declarations,
        keep_spelling: bool,
        params: Mapping[str, str],
        /,
    ) -> tuple[PartitionedTable, str]:
        """The typed table, and the SHA-256 of what it was read from."""

    def close(self) -> None:
        """Release all that it holds. After this, its tables can no longer be read."""
