"""Where a table's rows are worked on. This engine holds them all; Dask's holds them in parts.

A step looks at a table's names, types and counts by itself, and at its cells only through these.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from gapwright.checks import Suite, Verdict
from gapwright.io import Declarations, Publication, Source, publish_output, read_source
from gapwright.io.storage.source_files import SourceFiles
from gapwright.methods import Method, Training
from gapwright.table import Table
from gapwright.table.fingerprint import hash_values

if TYPE_CHECKING:
    from gapwright.steps.base import Context

Result = TypeVar("Result")


class Engine:
    """Each `work` and `build` must be picklable."""

    def read(
        self,
        source: Source | SourceFiles,
        declarations: Declarations,
        keep_spelling: bool,
        params: Mapping[str, str],
    ) -> tuple[Table, str]:
        return read_source(source, declarations, keep_spelling, params)

    def map(self, work: Callable[[Table], Result], table: Table) -> Iterator[Result]:
        """What `work` finds in each batch of rows, in order."""
        yield work(table)

    def visit(
        self, work: Callable[[Table, Table], Result], source: Table, table: Table
    ) -> list[Result]:
        """What `work` finds in each batch as it was read, beside the same batch of `table`."""
        return [work(source, table)]

    def transform(
        self, work: Callable[[Table, "Context"], Table], table: Table, context: "Context"
    ) -> Table:
        """The table, with each batch as `work` leaves it."""
        return work(table, context)

    def learn(self, method: Method, training: Training) -> Any:
        return method.fit(training)

    def prepare(self, method: Method, targets: list[str], table: Table) -> Method:
        """The method, made ready to fill one batch without seeing the others."""
        return method

    def validate(self, build: Callable[[Table], Suite], table: Table) -> Verdict:
        return build(table).validate()

    def hash(self, table: Table) -> str:
        return hash_values(table)

    def publish(self, table: Table, publication: Publication) -> None:
        publish_output(table, publication)

    def close(self) -> None:
        """After this, its tables can no longer be read."""
